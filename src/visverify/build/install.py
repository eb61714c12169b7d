"""Replace the dataset and the report of a results directory, and keep a dataset that would lose items."""

import fcntl
import filecmp
import re
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import IO

import msgspec

from visverify import files
from visverify.dataset.card import is_user_document
from visverify.exceptions import UserError
from visverify.files import OWNERSHIP_MARKER
from visverify.manifest import (
    CARD,
    CROISSANT_FILE,
    LICENSE_FILE,
    MANIFEST,
    QUESTIONS,
    Manifest,
    compute_shard_digest,
)
from visverify.results import (
    REPORT_COUNTS,
    REPORT_ERROR_MIX,
    REPORT_IMAGES,
    REPORT_PAGE,
    REPORT_SUMMARY,
    ResultPaths,
)

#: In the order of writing; the manifest is last.
DATASET_DOCUMENTS = (CARD, LICENSE_FILE, CROISSANT_FILE, QUESTIONS, MANIFEST)
REPORT_DOCUMENTS = (REPORT_COUNTS, REPORT_SUMMARY, REPORT_PAGE)

_SHARD_NAME = re.compile(r"[a-z]+-\d{5}-of-\d{5}\.parquet")
_REPORT_ASSET_PATH = re.compile(r".+/[0-9a-f]+-[0-9a-f]{8}\.(jpg|js)")  #: named after the file's content


def lock_results(results: ResultPaths) -> IO[str]:
    """Return an open file that keeps other builds out of `results` until it closes, or its process dies."""
    results.work.mkdir(parents=True, exist_ok=True)
    lock_file = (results.work / "lock").open("a")
    try:
        fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        lock_file.close()
        raise UserError(
            f"{results.root}: another build is running here; wait, or choose other results"
        ) from error
    return lock_file


def is_installed(results: ResultPaths, installed_manifest: Path) -> bool:
    """Return whether `results` holds every file of the build that wrote the copy `installed_manifest`."""
    paths = [results.dataset / name for name in DATASET_DOCUMENTS]
    paths += [results.report / name for name in (*REPORT_DOCUMENTS, REPORT_IMAGES)]
    if not all(path.exists() for path in (installed_manifest, *paths)):
        return False
    data = installed_manifest.read_bytes()
    shards = msgspec.json.decode(data, type=Manifest).shards
    return (results.dataset / MANIFEST).read_bytes() == data and all(
        (results.dataset / name).exists() for name in shards
    )


def install_results(new_dataset: Path, new_report: Path, results: ResultPaths) -> None:
    """Replace the dataset and the report in `results`. Files that no build wrote stay where they are."""
    _archive_dataset(results, new_dataset)
    _install_dataset(new_dataset, results.dataset)
    _install_report(new_report, results.report)


def _archive_dataset(results: ResultPaths, new_dataset: Path) -> None:
    """Link the installed dataset into `results.previous` if `new_dataset` drops a non-excluded item."""
    excluded_ids = _read_manifest(new_dataset).retired_ids
    shards = _list_shards(results.dataset)
    old_ids, new_ids = _read_ids(shards), _read_ids(_list_shards(new_dataset))
    if old_ids is not None and old_ids.difference(excluded_ids) <= (new_ids or set()):
        return
    shard_names = [path.relative_to(results.dataset).as_posix() for path in shards]
    archive = _choose_archive_directory(results, shard_names)
    for name in (OWNERSHIP_MARKER, *shard_names, *DATASET_DOCUMENTS):
        if (results.dataset / name).exists() and not (archive / name).exists():
            files.link_file(results.dataset / name, archive / name)


def _choose_archive_directory(results: ResultPaths, shard_names: list[str]) -> Path:
    """Return a directory under `results.previous` in which none of `shard_names` exists with other content.

    Its name is the digest in the installed dataset's card. The manifest may be missing or stale, so a name
    that other content has taken gets a number.
    """
    try:
        digest = compute_shard_digest(_read_manifest(results.dataset).shards)
    except OSError, msgspec.DecodeError:
        digest = "unknown"
    archive, number = results.previous / digest, 1
    while any(
        (archive / name).exists() and not filecmp.cmp(results.dataset / name, archive / name, shallow=False)
        for name in shard_names
    ):
        number += 1
        archive = results.previous / f"{digest}-{number}"
    return archive


def _read_manifest(dataset: Path) -> Manifest:
    return msgspec.json.decode((dataset / MANIFEST).read_bytes(), type=Manifest)


def _install_dataset(new_dataset: Path, destination: Path) -> None:
    """Replace the files that a build wrote in `destination` with those of `new_dataset`."""
    files.create_output_directory(destination)
    (destination / MANIFEST).unlink(missing_ok=True)
    files.remove_files(_list_shards(destination))
    for path in _list_shards(new_dataset):
        files.link_file(path, destination / path.relative_to(new_dataset))
    for name in DATASET_DOCUMENTS:
        path = destination / name
        if not (path.exists() and is_user_document(name, path.read_bytes())):
            files.write_file(path, (new_dataset / name).read_bytes())


def _install_report(new_report: Path, destination: Path) -> None:
    """Replace the files that a build wrote in `destination` with those of `new_report`."""
    files.create_output_directory(destination)
    new_assets = _list_assets(new_report)
    old_assets = set(filter(_REPORT_ASSET_PATH.fullmatch, _list_assets(destination)))
    for asset in new_assets - old_assets:
        files.link_file(new_report / asset, destination / asset)
    # A later build leaves an earlier `error_mix.yaml` in place, since it may be that build's config.
    for name in (
        *([REPORT_ERROR_MIX] if (new_report / REPORT_ERROR_MIX).exists() else []),
        *REPORT_DOCUMENTS,
    ):
        files.write_file(destination / name, (new_report / name).read_bytes())
    files.remove_files(destination / asset for asset in old_assets - new_assets)


def _list_assets(report: Path) -> set[str]:
    """Return the relative path of each file in a subdirectory of `report`."""
    return {"/".join(path.parts[-2:]) for path in report.glob("*/*")}


def remove_stale_phases(current_directories: Collection[Path]) -> None:
    """Delete the intermediate files of other builds: the siblings of `current_directories`."""
    for parent in {directory.parent for directory in current_directories}:
        for path in parent.glob("*/"):
            if path not in current_directories:
                shutil.rmtree(path)


def _list_shards(dataset: Path) -> list[Path]:
    return sorted(path for path in dataset.glob("*/*.parquet") if _SHARD_NAME.fullmatch(path.name))


def _read_ids(shards: list[Path]) -> set[str] | None:
    """Return the item ids in `shards`, or None if one of them is unreadable."""
    import pyarrow.parquet as pq  # The Snakefile imports this module, and needs no pyarrow.

    try:
        return {id for path in shards for id in pq.ParquetFile(path).read(["id"])["id"].to_pylist()}
    except ValueError, KeyError, OSError:
        return None
