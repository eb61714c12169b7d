"""Read a dataset in one pass, running the checks of single items as each row streams by."""

import hashlib
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from visverify.audit.image_writer import ImageWriter
from visverify.audit.item_checks import ITEM_CHECKS, CheckContext
from visverify.audit.items import StoredItem, parse_item
from visverify.dataset.read import Dataset, Row
from visverify.dataset.schema import IMAGE_COLUMNS
from visverify.exceptions import UserError
from visverify.hashing import compute_sha256
from visverify.manifest import ErrorSpec
from visverify.parallel import MAX_PROCESSES, process_map, thread_map

#: About this many `train` items are kept complete for the report. More would cost memory and disk space.
TRAIN_SAMPLE_SIZE = 3000

type Violation = tuple[str, str]  #: the problem, and the id of the item or the path of the shard


@dataclass
class StoredShard:
    items: list[StoredItem] = field(default_factory=list)
    malformed_rows: list[Violation] = field(default_factory=list)
    #: By the name of a check in `ITEM_CHECKS`.
    violations: dict[str, list[Violation]] = field(default_factory=lambda: defaultdict(list))
    sha256: str = ""
    read_error: str = ""  #: why the shard could not be read to its end


@dataclass
class StoredDataset:
    dataset: Dataset
    shards: dict[str, StoredShard]  #: by path
    items: list[StoredItem]
    error_types: dict[str, ErrorSpec]


def read_stored_dataset(
    dataset: Dataset,
    cores: int = 1,
    image_writer: ImageWriter | None = None,
    while_waiting: Callable[[], object] | None = None,
) -> StoredDataset:
    """Return the items of `dataset`, with the violations of single items.

    With `image_writer`, the `image` of each complete item is also written, as `<fingerprint>.jpg`.
    `while_waiting` is passed to `process_map`.
    """
    context = CheckContext(dataset.manifest, dataset.error_types())
    read_shard = partial(_read_shard, dataset, context, image_writer)
    paths = list(dataset.shards)
    results = (
        thread_map(read_shard, paths, min(cores, MAX_PROCESSES))  # Reading from the Hub is I/O-bound.
        if dataset.repo
        else process_map(read_shard, paths, cores, while_waiting=while_waiting)
    )
    shards = dict(zip(paths, results, strict=True))
    items = [item for shard in shards.values() for item in shard.items]
    return StoredDataset(dataset, shards, items, context.error_types)


def _read_shard(
    dataset: Dataset, context: CheckContext, image_writer: ImageWriter | None, path: str
) -> StoredShard:
    shard = StoredShard()
    train_shard_count = sum(split == "train" for _, split in dataset.shards.values())
    for row in _iter_rows(dataset, path, shard):
        try:
            item = parse_item(row)
        except ValueError as error:
            shard.malformed_rows.append((str(error), str(row.get("id"))))
            continue
        for name, find_problems in ITEM_CHECKS.items():
            shard.violations[name] += [(problem, item.id) for problem in find_problems(item, context)]
        if item.split == "train" and len(shard.items) * train_shard_count >= TRAIN_SAMPLE_SIZE:
            _compact_item(item)
        elif image_writer:
            image_writer.write_image(f"{item.image.fingerprint}.jpg", row["image"]["bytes"])
        shard.items.append(item)
    return shard


def _compact_item(item: StoredItem) -> None:
    """Free the fields of `item` that only the gallery and the checks of single items read."""
    item.is_complete = False
    item.proposed_mask = item.gt_mask = item.proposed_bbox = item.gt_bbox = item.choice_options = None
    item.attribution = item.class_description = item.choice_answer = item.notes = None
    item.gt_bboxes, item.expected = None, {}
    for column in (
        "domain",
        "source_dataset",
        "license",
        "proposed_class",
        "gt_class",
        "error_type",
        "severity",
    ):
        if value := getattr(item, column):
            setattr(item, column, sys.intern(value))


def _iter_rows(dataset: Dataset, path: str, shard: StoredShard) -> Iterator[Row]:
    """Yield the readable rows of the shard at `path`. Set the checksum and any read error on `shard`."""
    try:
        if dataset.manifest:
            shard.sha256 = _get_sha256(dataset, path)
        yield from replace(dataset, shards={path: dataset.shards[path]}).rows(images=IMAGE_COLUMNS)
    except (OSError, UserError) as error:
        shard.read_error = str(error)


def _get_sha256(dataset: Dataset, path: str) -> str:
    if not dataset.repo:
        return compute_sha256(Path(dataset.name, path))
    entry = dataset.repo.files.get(path)  # The Hub lists a large file's checksum, which saves a download.
    return entry.lfs.sha256 if entry and entry.lfs else hashlib.sha256(dataset.read(path) or b"").hexdigest()
