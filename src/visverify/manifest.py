"""The schema of `manifest.json`, and the names of a dataset's files."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from visverify.comparison import REAL_ERROR_TYPES
from visverify.hashing import compute_digest
from visverify.records import Dropped, Provenance, Review
from visverify.tasks import NO_ERROR, OBJECT_TASKS, Split, Task

#: The newest format that this release reads. Version 2 adds the `train` split, the completeness task and real
#: errors, so a dataset with none of them is written as version 1, which earlier releases open.
FORMAT_VERSION = 2
#: A dataset's bytes depend on their versions.
LIBRARIES = ("numpy", "opencv-python-headless", "pillow", "pyarrow", "pycocotools", "simplejpeg")
CARD, MANIFEST, QUESTIONS = "README.md", "manifest.json", "questions.json"  #: a dataset's small files
LICENSE_FILE, CROISSANT_FILE = "LICENSE", "croissant.json"  #: absent from a dataset of release 0.1


class Count(Struct):
    """One line of `counts.tsv`."""

    task: Task
    domain: str
    split: Split
    error_type: str
    planned: int
    built: int
    reason: str = ""  #: why `built` differs from `planned`


class RaisedCap(Struct):
    """A ground-truth class that the planner allowed more than `CLASS_SHARE` of a domain's items."""

    domain: str
    name: str
    items: int
    share: float
    limit: int | None = None  #: the item count that the planner granted; None in datasets of release 0.1
    cause: str = ""


class ErrorSpec(Struct):
    """An error type as a dataset describes it, so that an audit or a score needs none of its code."""

    tasks: list[Task]
    severity: str
    group: Literal["none", "class", "geometry", "both", "box_set"]
    description: str
    band: tuple[float, float] | None = None  #: [low, high) of the IoU; (0, 0) is exactly 0
    same_object: bool = True  #: False where the proposal lies on another object, or on none
    needs_pixels: bool = True  #: False where the error shows without the image, by design
    weight: float = 1.0  #: from `error_mix`: multiplies the type's default share; 0 adds no item


class Shard(Struct):
    task: Task
    split: Split
    rows: int
    sha256: str


class Parent(Struct):
    """The dataset that `extend` named, whose rows this one keeps."""

    name: str  #: a Hub id, or a directory's name without its path
    shard_digest: str  #: `compute_shard_digest` of its shards


def compute_shard_digest(shards: Mapping[str, Shard]) -> str:
    """Return 16 hex digits that identify the content of `shards`."""
    return compute_digest({path: shard.sha256 for path, shard in shards.items()})


class Manifest(Struct, kw_only=True):
    """`manifest.json`: what a dataset holds and what it was made from."""

    format_version: int = 1
    visverify: str
    seed: int
    config: dict[str, Any]  #: without local paths
    libraries: dict[str, str]
    sources: dict[str, Provenance]
    exports: list[str]  #: the sources that are the user's own
    error_types: dict[str, ErrorSpec]
    counts: list[Count]
    raised_caps: list[RaisedCap]
    dropped: dict[str, Dropped]
    notes: list[str]  #: what the build left out or could not do, in sentences
    shards: dict[str, Shard]  #: by path within the dataset
    parent: Parent | None = None
    retired_ids: list[str] = []  #: of the items that `exclude` removed, here or in an ancestor
    excluded_annotations: list[str] = []  #: the keys of their source annotations, which `extend` keeps out

    @property
    def reviews(self) -> dict[str, Review]:
        """By export with real errors, how it differs from its original version."""
        return {name: source.review for name, source in self.sources.items() if source.review}

    @property
    def has_synthetic_errors(self) -> bool:
        """False only if every incorrect item is a real error."""
        built_types = {count.error_type for count in self.counts if count.built}
        return not (self.reviews and built_types.issubset([NO_ERROR, *REAL_ERROR_TYPES]))

    def __post_init__(self) -> None:
        entries: list[Count | Shard] = [*self.counts, *self.shards.values()]
        tasks = {entry.task for entry in entries}.union(*(spec.tasks for spec in self.error_types.values()))
        has_train_split = any(entry.split == "train" for entry in entries)
        if has_train_split or self.reviews or not tasks.issubset(OBJECT_TASKS):
            self.format_version = max(self.format_version, 2)
