"""Which classes are certain to be labelled in full on an image, with few enough boxes to see."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations

from visverify.classes import Classes, ClassRow
from visverify.classes.relations import ANYTHING
from visverify.geometry import boxes
from visverify.plan.eligibility import EXCLUDED, SAME_REGION_IOU, TOO_SMALL
from visverify.plan.records import ExhaustiveLabel
from visverify.records import AnnotatedImage, Annotation, LabelledObject, Photo, get_source_name
from visverify.tasks import MAX_BOXES_PER_ITEM, SAME_OBJECT_IOU

#: These ask their annotators for every instance, but nobody verified it. COCO lacks 9% of LVIS's objects.
UNVERIFIED_SOURCES = frozenset({"coco", "rf100_vl"})
#: By subset and label. Their annotators put adjacent objects in one box, so a box count is arbitrary.
_GROUPED_CLASSES = frozenset({("doclaynet", "Formula")})

#: Of `min_object_px`. Lower values admit more images, with boxes that a judge cannot verify.
_MIN_SIZE_FACTOR = 0.5
_MIN_SIDE_PX = 6
#: Of a box's area. With more inside another box of its class, it may be a second box of that object.
_MAX_NESTED_SHARE = 0.9


def list_promising_labels(photo: Photo, rows: Mapping[tuple[str, str], ClassRow]) -> list[ClassRow]:
    """Return the classes of `photo` that may pass `list_exhaustive_labels` once the image is fetched."""
    return [
        row
        for label, members in _group_by_label(photo.annotations).items()
        if (row := rows.get((photo.subset, label))) and _may_be_exhaustive(row, members)
    ]


def list_exhaustive_labels(
    image: AnnotatedImage, domain: str, classes: Classes, min_object_px: int
) -> list[ExhaustiveLabel]:
    """Return the classes of `domain` whose annotations on `image` can be shown as correct and complete.

    Call it before `select_targets`, which overwrites `unfit` and `complete`.
    """
    if _has_excluded_annotation(image):
        return []
    by_subset = defaultdict(list)
    for annotation in image.objects:
        by_subset[annotation.subset].append(annotation)
    labels: dict[str, ExhaustiveLabel] = {}  # by class name, which several labels can share
    for subset, annotations in by_subset.items():
        for label, members in _group_by_label(annotations).items():
            row = classes.rows.get((subset, label))
            if (
                row
                and row.domain == domain
                and _may_be_exhaustive(row, members)
                and _are_boxes_distinct(members, min_object_px)
                and (members[0].complete or _is_confirmed(row, members, image, classes))
                and not any(_find_contradictions(row, members, image, classes))
            ):
                labels.setdefault(row.name, ExhaustiveLabel(subset, label))
    return list(labels.values())


def _has_excluded_annotation(image: AnnotatedImage) -> bool:
    """Return whether `exclude` names an annotation of `image`. Its true class could be any."""
    return any(annotation.unfit == EXCLUDED for annotation in image.objects)


def _group_by_label[T: (Annotation, LabelledObject)](annotations: Sequence[T]) -> dict[str, list[T]]:
    groups = defaultdict(list)
    for annotation in annotations:
        groups[annotation.label].append(annotation)
    return groups


def _may_be_exhaustive(row: ClassRow, members: Sequence[Annotation | LabelledObject]) -> bool:
    """Return whether the class `row`, its source and the flags of `members` allow an item."""
    return (
        row.keep
        and not (row.partial or row.fuzzy or (row.subset, row.label) in _GROUPED_CLASSES)
        and ANYTHING not in row.overlaps  # Unboxed regions, such as captions, would pass for text blocks.
        and get_source_name(row.subset) not in UNVERIFIED_SOURCES
        and len(members) <= MAX_BOXES_PER_ITEM
        and all(member.complete is not False and member.unfit in ("", TOO_SMALL) for member in members)
        and any(not member.unfit for member in members)
    )


def _are_boxes_distinct(members: Sequence[LabelledObject], min_object_px: int) -> bool:
    """Return whether each of `members` is large enough to see, and none could be a duplicate of another."""
    member_boxes, min_area = [member.box for member in members], (_MIN_SIZE_FACTOR * min_object_px) ** 2
    are_visible = all(
        min(box[2:]) >= _MIN_SIDE_PX and boxes.compute_area(box) >= min_area for box in member_boxes
    )
    return are_visible and all(
        boxes.iou(box, other) < SAME_OBJECT_IOU and boxes.compute_coverage(box, other) < _MAX_NESTED_SHARE
        for box, other in permutations(member_boxes, 2)
    )


def _is_confirmed(
    row: ClassRow, members: Sequence[LabelledObject], image: AnnotatedImage, classes: Classes
) -> bool:
    """Return whether another source, which labels every instance of the class, has each of `members`."""
    other_source_members = [
        other
        for other in image.objects
        if other.complete and other.subset != row.subset and _get_name(other, classes) == row.name
    ]
    return len(other_source_members) == len(members) and all(
        _has_match(member, other_source_members) for member in members
    )


def _find_contradictions(
    row: ClassRow, members: Sequence[LabelledObject], image: AnnotatedImage, classes: Classes
) -> Iterator[LabelledObject]:
    """Yield each annotation that may be an instance that `members` lack, or gives one another class."""
    lineage = classes.get_ancestors_and_descendants(row.name)
    for other in image.objects:
        if (other.subset, other.label) == (row.subset, row.label):
            continue
        if _get_name(other, classes) in lineage:
            if other.unfit == "crowd" or not _has_match(other, members):
                yield other
        elif _has_match(other, members, SAME_REGION_IOU):
            yield other


def _has_match(
    annotation: LabelledObject, others: Sequence[LabelledObject], min_iou: float = SAME_OBJECT_IOU
) -> bool:
    return any(boxes.iou(annotation.box, other.box) >= min_iou for other in others)


def _get_name(annotation: LabelledObject, classes: Classes) -> str:
    row = classes.rows.get((annotation.subset, annotation.label))
    return row.name if row else ""
