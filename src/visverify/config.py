"""The schema of the settings. Defaults and meanings are in `config/config.yaml`.

Each class adds the keys of one phase of the build to those of the phases before it. A job receives only the
class of its phase, and that phase runs again when any value of the class changes.
"""

import math
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from visverify.export_settings import ExportSettings
from visverify.tasks import CORRECT_IOU, ITEMS_PER_PHOTO, OBJECT_TASKS, SPLITS, Split, Task

Style = Literal["crop_context", "crop_tight", "overlay_full", "side_by_side"]
Name = Annotated[str, Meta(pattern=r"^\w[\w.-]*$", max_length=80)]

#: Smaller shard groups spread a build over more cores, but make more files.
ITEMS_PER_SHARD_GROUP = 450
#: Larger batches pay for fewer job start-ups, but give a cluster fewer jobs.
_ITEMS_PER_BATCH = 8 * ITEMS_PER_SHARD_GROUP
#: Jobs are scheduled before it is known how many items the sources give, and an empty job still starts up.
_MAX_BATCHES = 4


class SourceSettings(Struct, forbid_unknown_fields=True, kw_only=True):
    """The settings under `sources.NAME`."""

    files: dict[str, str] = {}  #: the URL of each annotation file, by its role
    photos: str | None = None  #: the base URL of the images
    sha256: dict[str, str] = {}  #: pins for `files`, by role
    repo: str | None = None  #: a Hub dataset
    revision: str | None = None  #: a pin for `repo`
    splits: list[str] = []  #: the upstream splits of `repo` to read
    subsets: dict[str, list[str]] = {}  #: by domain
    module: str | None = None  #: a Python file, for a source that the package does not have


class IndexSettings(Struct, forbid_unknown_fields=True, kw_only=True):
    """The settings that locate the sources."""

    sources: dict[Name, SourceSettings | None]
    exports: dict[Name, ExportSettings]
    cache: str
    mirror: str | None
    connections: Annotated[int, Meta(ge=1, le=64)]

    @property
    def source_names(self) -> list[str]:
        """The public sources and exports, in the order in which every stage reads them."""
        return sorted([name for name, source in self.sources.items() if source] + list(self.exports))

    @property
    def reviewed_exports(self) -> frozenset[str]:
        """The exports that have an `original`, and so real errors."""
        return frozenset(name for name, export in self.exports.items() if export.original)

    @property
    def mirror_directory(self) -> Path | None:
        """The mirror, unless it is a URL."""
        return Path(self.mirror) if self.mirror and "://" not in self.mirror else None


class ClassSettings(IndexSettings, kw_only=True):
    """The settings that decide the class table."""

    domains: dict[Name, list[Task] | None]
    classes: list[str]

    @property
    def tasks(self) -> dict[str, list[Task]]:
        """The tasks of each domain. An export is a domain, by default with every task about one object."""
        names = sorted(filter(self.has_domain, {*self.domains, *self.exports}))
        return {name: self.domains.get(name) or list(OBJECT_TASKS) for name in names}

    def list_domains(self, task: Task) -> list[str]:
        """Return the domains that have `task`."""
        return [name for name, tasks in self.tasks.items() if task in tasks]

    def has_domain(self, name: str) -> bool:
        return name in self.exports or bool(self.domains.get(name) and any(self.sources.values()))


class SamplingSettings(ClassSettings, kw_only=True):
    """The settings that decide which images are fetched, and their splits."""

    seed: Annotated[int, Meta(ge=0)]
    test_per_cell: Annotated[int, Meta(ge=2, le=100_000, multiple_of=2)]
    dev_per_cell: Annotated[int, Meta(ge=0, le=100_000, multiple_of=2)]
    train_per_cell: Annotated[int, Meta(ge=0, le=1_000_000, multiple_of=2)]
    train_items_per_photo: Annotated[int, Meta(ge=1, le=1000)]
    extend: str | None
    max_side: Annotated[int, Meta(ge=128, le=4096)]
    min_object_px: Annotated[int, Meta(ge=4)]

    def per_cell(self, split: Split) -> int:
        return {"test": self.test_per_cell, "dev": self.dev_per_cell, "train": self.train_per_cell}[split]

    def get_items_per_photo(self, split: Split) -> int:
        return self.train_items_per_photo if split == "train" else ITEMS_PER_PHOTO


class ErrorMixEntry(Struct, forbid_unknown_fields=True, kw_only=True):
    """The settings under `error_mix.NAME`."""

    weight: Annotated[float, Meta(ge=0, le=1_000_000)] = 1.0  #: multiplies the type's default share
    band: tuple[float, float] | None = None  #: replaces the type's [low, high) of the IoU

    def __post_init__(self) -> None:
        if self.band and not 0 <= self.band[0] < self.band[1] <= CORRECT_IOU:
            raise ValueError(
                f"`band` is {list(self.band)}; expected [low, high] with 0 <= low < high <= {CORRECT_IOU}"
            )


class DatasetSettings(SamplingSettings, kw_only=True):
    """All settings that decide the dataset."""

    error_types: list[str]
    error_mix: dict[str, ErrorMixEntry]
    exclude: list[str]
    style: Style
    font: str | None

    @property
    def batches(self) -> list[str]:
        """The names of the render jobs. The items built, not these, decide the shards."""
        item_count = sum(map(len, self.tasks.values())) * sum(map(self.per_cell, SPLITS))
        return [str(index) for index in range(min(_MAX_BATCHES, math.ceil(item_count / _ITEMS_PER_BATCH)))]


class Settings(DatasetSettings, kw_only=True):
    """Defaults and meanings are in `config/config.yaml`."""

    results: str
    repo: str | None
    public: bool
    allowed_licenses: list[str]
    tag: str | None

    def extract_phase[T: IndexSettings](self, phase: type[T]) -> T:
        """Return a copy that has only the keys of `phase`."""
        return phase(**{field.name: getattr(self, field.name) for field in msgspec.structs.fields(phase)})
