"""The records that the planning steps pass on."""

from typing import NamedTuple, TypedDict

from msgspec import Struct

from visverify.manifest import Count, ErrorSpec, RaisedCap
from visverify.records import (
    AnnotatedImage,
    Box,
    Dropped,
    ImageFile,
    Point,
    Provenance,
    Review,
    Rle,
    get_source_name,
)
from visverify.tasks import Split, Task

NEAR_DUPLICATE_OF_OTHER_SPLIT = "near-duplicate of a photo in another split"
DUPLICATE_IMAGE = "another copy of the photo is used"  #: a reason in `Dropped`


class CountKey(NamedTuple):
    """Identifies a line of `counts.tsv` within a domain."""

    task: Task
    split: Split
    error_type: str


class ImageRole(Struct, array_like=True, frozen=True):
    """The purpose for which an image was sampled."""

    domain: str
    is_train_only: bool = False


class ClassStatistics(Struct):
    """How many annotations one class of a user's export has, and why some are not targets."""

    annotation_count: int = 0
    rejection_counts: dict[str, int] = {}  #: by reason
    too_small_sizes_px: list[int] = []  #: the largest `min_object_px` that admits each too-small annotation


class SamplingSummary(Struct):
    roles: dict[str, dict[str, ImageRole]]  #: by subset, then image id
    provenance: dict[str, Provenance]
    dropped: dict[str, Dropped]
    class_statistics: dict[str, dict[str, ClassStatistics]]  #: by export, then label


class ExhaustiveLabel(NamedTuple):
    """A class whose annotations on one image are known to cover each of its objects exactly once."""

    subset: str
    label: str


class DomainImages(Struct):
    """The images of one domain, each with its split. Objects with no `unfit` reason are the targets."""

    domain: str
    tasks: list[Task]
    annotated_images: list[AnnotatedImage]
    #: For cross-domain swaps: each class of another domain, that domain, and the class's share of it.
    cross_domain_classes: dict[str, tuple[str, float]]
    min_object_px: int = 0
    min_option_count: int = 4  #: of the choice question; an export may have too few classes for four
    #: By `photo_id`. Empty unless `tasks` has completeness.
    exhaustive_labels: dict[str, list[ExhaustiveLabel]] = {}
    #: By class name, the related names that the review of an export with an `original` changed it to or from.
    confused_names: dict[str, list[str]] = {}


class SplitSummary(Struct):
    dropped: dict[str, Dropped]
    class_statistics: dict[str, dict[str, ClassStatistics]]  #: by export, then label
    notes: list[str]
    reviews: dict[str, Review] = {}  #: by export with an `original`


class ImageFields(TypedDict):
    """The fields of an `Item` that are copied from its image."""

    split: Split
    image_file: ImageFile
    group_id: str
    license: str
    attribution: str


def get_image_fields(image: AnnotatedImage) -> ImageFields:
    """Return the keyword arguments that every `Item` on `image` shares."""
    return ImageFields(
        split=image.split,
        image_file=image.image_file,
        group_id=image.group,
        license=image.license,
        attribution=image.attribution,
    )


class Item(Struct, kw_only=True, gc=False):
    """A dataset row without its images."""

    id: str = ""
    pair_id: str = ""
    task: Task
    split: Split
    domain: str
    subset: str
    source_id: str
    image_file: ImageFile
    group_id: str
    license: str
    attribution: str
    gt_class: str
    proposed_class: str
    description: str
    gt_box: Box
    box: Box  #: like `gt_box`, the whole image if the task proposes a box set
    gt_boxes: list[Box] = []
    boxes: list[Box] = []  #: the proposed box set
    gt_mask: Rle | None = None
    mask: Rle | None = None
    point: Point | None = None
    depth: float = 0  #: of `point`, as a fraction of the greatest depth inside the proposed mask
    error_type: str
    band_fraction: float = 0  #: the target IoU's position in the error type's band, from 0 to 1
    iou: float = 1
    options: list[str] = []
    tags: list[str] = []
    is_real: bool = False  #: a real error, or the unchanged label that matches one; never jittered

    @property
    def source(self) -> str:
        return get_source_name(self.subset)


class Pair(Struct, gc=False):
    """An incorrect item, and the correct item that is its matched control."""

    incorrect: Item
    correct: Item

    @property
    def items(self) -> tuple[Item, Item]:
        return self.incorrect, self.correct


class PlanSummary(Struct):
    """The manifest's fields that the plan decides. All of them cover the parent's rows too."""

    error_specs: dict[str, ErrorSpec]
    counts: list[Count]
    raised_caps: list[RaisedCap]
    notes: list[str]
    retired_ids: list[str]
    excluded_annotations: list[str]
    dropped: dict[str, Dropped]
