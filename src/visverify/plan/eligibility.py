"""Which annotations can be targets, and the reason for each that cannot."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import compress

from visverify.classes import Classes, ClassRow
from visverify.comparison import REAL_BOX, REAL_CLASS, REAL_MASK, find_comparison
from visverify.config import SamplingSettings
from visverify.geometry import boxes
from visverify.hashing import compute_digest
from visverify.plan.agreement import is_disputed, is_verified, match_annotations
from visverify.plan.identity import compute_annotation_key
from visverify.plan.records import ClassStatistics
from visverify.records import AnnotatedImage, Dropped, LabelledObject, get_source_name
from visverify.tasks import SAME_OBJECT_IOU

# Values of `Object.unfit`. The manifest publishes them as drop reasons.
CLASS_LEFT_OUT = "class is left out by the class table"
CLASS_WITHOUT_TABLE = "class has no row in a class table"
CLASS_WITHOUT_DOMAIN = "class is in no domain of this build"
TOO_SMALL = "too small to judge"
CONFLICTING_CLASS = "its region has another class too"
DUPLICATE_ANNOTATION = "second label of one object"
EXCLUDED = "listed in `exclude`"
RESERVE = "reserve"  #: eligible, but not one of its image's targets; not a drop reason

SAME_REGION_IOU = 0.7
_MIN_SIDE_PX = 8
_CHECKS_PER_TARGET = 3  #: bounds the overlap checks on an image with hundreds of annotations


class RejectionLog:
    """Counts rejected annotations by source, and for exports also by class."""

    def __init__(
        self, dropped: dict[str, Dropped], class_statistics: dict[str, dict[str, ClassStatistics]]
    ) -> None:
        self.dropped, self.class_statistics = dropped, class_statistics

    def add_rejection(self, subset: str, label: str, reason: str, size: tuple[float, float]) -> None:
        """Count an annotation whose box has `size` (width, height) in the stored image."""
        self.dropped[get_source_name(subset)].object(reason)
        if statistics := self.class_statistics.get(subset, {}).get(label):
            statistics.rejection_counts[reason] = statistics.rejection_counts.get(reason, 0) + 1
            if reason == TOO_SMALL:
                statistics.too_small_sizes_px.append(int(_measure_size(*size)))


def get_rejection_reason(
    row: ClassRow | None, width: float, height: float, settings: SamplingSettings
) -> str:
    """Return why an annotation of class `row` and this size in the stored image is no target, or ""."""
    if row is None or not row.keep:
        return CLASS_LEFT_OUT if row and row.reviewed else CLASS_WITHOUT_TABLE
    if not settings.has_domain(row.domain):
        return CLASS_WITHOUT_DOMAIN
    return get_size_rejection(width, height, settings.min_object_px)


def get_size_rejection(width: float, height: float, min_object_px: int) -> str:
    """Return `TOO_SMALL` if a box of this size in the stored image is, or else ""."""
    return TOO_SMALL if _measure_size(width, height) < min_object_px else ""


def _measure_size(width: float, height: float) -> float:
    """Return the value that `min_object_px` bounds: the root of the area, or a thin box's short side."""
    short_side = max(0, min(width, height))
    return short_side if short_side < _MIN_SIDE_PX else math.sqrt(width * height)


def select_targets(
    annotated_image: AnnotatedImage,
    domain: str,
    max_count: int,
    classes: Classes,
    settings: SamplingSettings,
    log: RejectionLog,
) -> list[LabelledObject]:
    """Return at most `max_count` targets of `domain` on `annotated_image`, best first.

    Sets `unfit` on all other annotations. Real errors, verified objects and masks come first, disputed
    objects last. Classes alternate, two objects at a time.
    """
    was_eligible = [not annotation.unfit for annotation in annotated_image.objects]
    for annotation in annotated_image.objects:
        row = classes.rows.get((annotation.subset, annotation.label))
        annotation.unfit = annotation.unfit or get_rejection_reason(row, *annotation.box[2:], settings)
    if len({annotation.subset for annotation in annotated_image.objects}) > 1:
        annotated_image.objects = match_annotations(
            annotated_image.objects, annotated_image.image_file.size, classes
        )
    eligible = []
    for annotation in compress(annotated_image.objects, was_eligible):
        if annotation.unfit:
            log.add_rejection(annotation.subset, annotation.label, annotation.unfit, annotation.box[2:])
        elif classes.rows[annotation.subset, annotation.label].domain == domain:
            eligible.append(annotation)
        annotation.unfit = annotation.unfit or RESERVE
    label_counts: Counter[str] = Counter()
    ranked = []
    for annotation in sorted(eligible, key=lambda other: compute_digest(settings.seed, other.source_id)):
        agreement = is_disputed(annotation, "detection"), not is_verified(annotation, "detection")
        lacks_real_error = not find_comparison(annotation.comparisons, REAL_CLASS, REAL_BOX, REAL_MASK)
        ranked.append(
            (
                (lacks_real_error, *agreement, annotation.mask is None, label_counts[annotation.label] // 2),
                annotation,
            )
        )
        label_counts[annotation.label] += 1
    targets: list[LabelledObject] = []
    for _, annotation in sorted(ranked, key=lambda entry: entry[0])[: _CHECKS_PER_TARGET * max_count]:
        if len(targets) == max_count:
            break
        annotation.unfit = _find_conflict(annotation, annotated_image.objects, classes)
        if annotation.unfit:
            log.add_rejection(annotation.subset, annotation.label, annotation.unfit, annotation.box[2:])
        else:
            targets.append(annotation)
    return targets


def _find_conflict(target: LabelledObject, annotations: Iterable[LabelledObject], classes: Classes) -> str:
    """Return the reason why another of `annotations` disqualifies `target`, or ""."""
    lineage = classes.get_ancestors_and_descendants(classes.rows[target.subset, target.label].name)
    for other in annotations:
        if other is target or (iou := boxes.iou(target.box, other.box)) < SAME_OBJECT_IOU:
            continue
        row = classes.rows.get((other.subset, other.label))
        if row is None or row.name not in lineage:
            if iou >= SAME_REGION_IOU:
                return CONFLICTING_CLASS
        elif not other.unfit and (
            iou >= SAME_REGION_IOU or (other.subset, other.label) != (target.subset, target.label)
        ):
            return DUPLICATE_ANNOTATION
    return ""


def mark_excluded_annotations(annotated_images: Iterable[AnnotatedImage], keys: Collection[str]) -> None:
    """Set `unfit` on the annotations that have one of `keys`, and on other sources' copies of them."""
    for annotated_image in annotated_images:
        for annotation in annotated_image.objects:
            if compute_annotation_key(annotated_image.image_file.digest, annotation.source_id) in keys:
                mark_excluded_region(annotated_image, annotation.box)


def mark_excluded_region(annotated_image: AnnotatedImage, box: Sequence[float]) -> None:
    """Set `unfit` on each annotation of `annotated_image` that covers the same region as `box`."""
    for annotation in annotated_image.objects:
        if boxes.iou(annotation.box, box) >= SAME_REGION_IOU:
            annotation.unfit = EXCLUDED
