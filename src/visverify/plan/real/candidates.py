"""The items that a review offers: its errors as incorrect items, and unchanged labels as correct ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from visverify import comparison
from visverify.classes import Classes
from visverify.comparison import find_comparison
from visverify.errors.base import FUZZY_IOU, Shape, get_bounding_box, sort_boxes
from visverify.geometry import boxes, shapes
from visverify.geometry.masks import Mask
from visverify.grading import JITTER_BAND, is_in_band
from visverify.manifest import ErrorSpec
from visverify.plan.completeness.candidates import SetCandidate
from visverify.plan.completeness.features import compute_set_features
from visverify.plan.features import FloatArray, compute_features
from visverify.plan.pool import Pool, is_prominent, is_usable_mask
from visverify.plan.real.confusions import may_be_part
from visverify.plan.real.visibility import get_visibility_rejection, is_error_in_crop, is_occluded
from visverify.records import AnnotatedImage, Box, Comparison, LabelledObject, Size
from visverify.tasks import BOX_SET_TASK, NO_ERROR, SAME_OBJECT_IOU, TASK_SPECS, Task

#: The lines of a second box with a higher IoU lie under those of the first, where no judge can see them.
_MAX_VISIBLE_DUPLICATE_IOU = 0.85
#: Of an image's original labels of one class. If the review rejected this share, the rest are no controls.
#: Lower values leave fewer controls in dense images; higher ones admit more errors that the review missed.
_DISPUTED_SHARE = 0.2
#: Multiplies `min_object_px` if the original gave an object two overlapping classes, such as cup and vase.
#: Only a detail decides such a case. Lower values admit more items, most of which cannot be answered.
_BORDERLINE_SIZE_FACTOR = 2
_SAME_BOX_OUTCOMES = comparison.BOX_UNCHANGED, comparison.SMALL_BOX_DIFFERENCE


@dataclass(eq=False)
class RealCandidate:
    """A possible item. Its masks are rasterized only when it is considered for a pair."""

    task: Task
    error_type: str
    image: AnnotatedImage
    annotation: LabelledObject  #: for a box set, its first member
    gt_name: str
    name: str  #: the proposed class
    original: Comparison | None = None  #: has the geometry to propose; None proposes the ground truth
    band: tuple[float, float] | None = None  #: of the IoU of `original`, in the stored image
    min_area: int = 0  #: of the proposed box
    gt_boxes: list[Box] = field(default_factory=list)
    proposed_boxes: list[Box] = field(default_factory=list)
    error: Comparison | None = None  #: of an incorrect item that shows a single label

    @property
    def photo_id(self) -> str:
        return self.image.image_file.digest

    @cached_property
    def ground_truth(self) -> Shape:
        if TASK_SPECS[self.task].geometry == "mask" and self.annotation.mask:
            return Mask.from_shape(self.annotation.mask, self.image.image_file.size)
        return self.annotation.box

    @cached_property
    def shape(self) -> Shape:
        """The proposed box or mask."""
        size = self.image.image_file.size
        if self.original and self.original.mask:
            return Mask.from_shape(shapes.rescale_mask(self.original.mask, size, size), size)
        return _scale_box(self.original, size) if self.original and self.original.box else self.ground_truth

    @cached_property
    def iou(self) -> float:
        if self.error_type == comparison.REAL_SPURIOUS:
            return 0
        if isinstance(self.shape, Mask) and isinstance(self.ground_truth, Mask):
            return self.shape.iou(self.ground_truth)
        return boxes.iou(get_bounding_box(self.shape), get_bounding_box(self.ground_truth))

    @cached_property
    def is_valid(self) -> bool:
        """Whether the geometry is in its band and can be judged, at the size of the stored image."""
        if isinstance(self.ground_truth, Mask) and not (
            is_usable_mask(self.ground_truth, self.annotation.box)
            and isinstance(self.shape, Mask)
            and is_usable_mask(self.shape, self.shape.box)
        ):
            return False
        if self.band is None or (self.error_type == NO_ERROR and self.iou == 1):
            return True
        is_large_enough = boxes.compute_area(get_bounding_box(self.shape)) >= self.min_area
        if not (is_large_enough and is_in_band(self.iou, self.band)):
            return False
        if self.error_type == NO_ERROR or not self.annotation.mask:
            return True
        return is_error_in_crop(self.shape, Mask.from_shape(self.annotation.mask, self.image.image_file.size))

    @cached_property
    def coarse_features(self) -> FloatArray:
        """The features that need no mask."""
        if self.task == BOX_SET_TASK:
            return compute_set_features(self.proposed_boxes, self.image.image_file.size)
        is_mask = TASK_SPECS[self.task].geometry == "mask"
        box = self.annotation.box if is_mask else get_bounding_box(self.shape)
        return compute_features(self.task, [box], [self.image])[0]

    @cached_property
    def features(self) -> FloatArray:
        if isinstance(self.shape, Mask):
            return compute_features(self.task, [self.shape], [self.image])[0]
        return self.coarse_features


def _scale_box(original: Comparison, size: Size) -> Box:
    """Return the box of `original` in an image of `size`; an empty one if no pixel is left."""
    assert original.box is not None
    scaled = [value * side for value, side in zip(original.box, size * 2, strict=True)]
    return boxes.round_and_clip(scaled, size) or (0, 0, 0, 0)


def may_show_class(image: AnnotatedImage, annotation: LabelledObject, name: str, classes: Classes) -> bool:
    """Return whether an object of the class `name` could be mistaken for the subject of `annotation`."""
    lineage = classes.get_ancestors_and_descendants(name)
    return any(
        (not (row := classes.rows.get((other.subset, other.label))) or row.name in lineage)
        and is_prominent(other.box, annotation.box)
        for other in image.objects
        if other is not annotation and other.unfit != comparison.ONLY_IN_ORIGINAL
    )


class CandidateFinder:
    """Lists the candidates of one partition."""

    def __init__(
        self,
        images: Sequence[AnnotatedImage],
        pool: Pool,
        classes: Classes,
        specs: Mapping[str, ErrorSpec],
        confused_names: Mapping[str, Sequence[str]],
        min_object_px: int,
    ) -> None:
        """`specs` describes the real error types, and `confused_names` is from `find_confused_names`."""
        self._images, self._pool, self._classes, self._specs = images, pool, classes, specs
        self._confused_names, self._min_object_px = confused_names, min_object_px

    def list_errors(self, task: Task) -> Iterator[RealCandidate]:
        """Yield the incorrect items that `task` could have."""
        candidates = self._list_set_errors() if task == BOX_SET_TASK else self._list_object_errors(task)
        for candidate in candidates:
            spec = self._specs[candidate.error_type]
            if spec.weight and task in spec.tasks and self.is_visible(candidate, candidate):
                yield candidate

    def list_controls(self, task: Task, *, is_for_class_error: bool) -> Iterator[RealCandidate]:
        """Yield the correct items that `task` could have.

        Two versions can differ in drawing style, so a control takes its geometry from the same one as its
        partner: the corrected with `is_for_class_error`, or else the original.
        """
        if task == BOX_SET_TASK:
            for box_set in self._pool.set_candidates:
                if all(_is_unchanged(member, *_SAME_BOX_OUTCOMES) for member in box_set.members):
                    yield _create_set_candidate(box_set, NO_ERROR, box_set.boxes)
            return
        outcomes = {
            None: _SAME_BOX_OUTCOMES,
            "box": (comparison.BOX_UNCHANGED,),
            "mask": (comparison.MASK_UNCHANGED,),
        }[TASK_SPECS[task].geometry]
        for image, annotation, name in self._list_targets(task):
            if _is_unchanged(annotation, *outcomes) and not _is_class_disputed(image, annotation):
                original = None if is_for_class_error else find_comparison(annotation.comparisons, *outcomes)
                yield RealCandidate(task, NO_ERROR, image, annotation, name, name, original, JITTER_BAND)

    def _list_targets(self, task: Task) -> Iterator[tuple[AnnotatedImage, LabelledObject, str]]:
        """Yield the image, annotation and class name of each object that `task` can show."""
        for candidate in self._pool.candidates:
            image, annotation, name = candidate.annotated_image, candidate.annotation, candidate.name
            if (annotation.mask or TASK_SPECS[task].geometry != "mask") and not may_be_part(
                image, annotation, self._confused_names.get(name, ()), self._classes
            ):
                yield image, annotation, name

    def is_visible(self, candidate: RealCandidate, error: RealCandidate) -> bool:
        """Return whether `candidate`, which is `error` or a control for it, shows enough to be judged."""
        if error.error is None:
            return True
        had_both_classes = len(error.annotation.comparisons) > 1  # A replaced class has no other comparison.
        is_borderline = had_both_classes and error.name in self._confused_names.get(error.gt_name, ())
        min_object_px = self._min_object_px * (_BORDERLINE_SIZE_FACTOR if is_borderline else 1)
        return not get_visibility_rejection(candidate.image, candidate.annotation, error.error, min_object_px)

    def _list_object_errors(self, task: Task) -> Iterator[RealCandidate]:
        min_area = self._min_object_px**2
        for image, annotation, name in self._list_targets(task):
            for result in annotation.comparisons:
                if result.outcome == comparison.REAL_CLASS:
                    proposed = self._classes.rows[annotation.subset, result.label].name
                    if not may_show_class(image, annotation, proposed, self._classes):
                        yield RealCandidate(
                            task, result.outcome, image, annotation, name, proposed, error=result
                        )
                elif result.outcome in (comparison.REAL_BOX, comparison.REAL_MASK):
                    low, high = self._specs[result.outcome].band or comparison.REAL_BAND
                    is_fuzzy = self._classes.rows[annotation.subset, annotation.label].fuzzy
                    band = low, min(high, FUZZY_IOU if is_fuzzy else comparison.REAL_BAND[1])
                    yield RealCandidate(
                        task,
                        result.outcome,
                        image,
                        annotation,
                        name,
                        name,
                        result,
                        band,
                        min_area,
                        error=result,
                    )
        for image in self._images:
            for annotation in image.objects:
                if removal := find_comparison(annotation.comparisons, comparison.REAL_SPURIOUS):
                    name = self._classes.rows[annotation.subset, annotation.label].name
                    if name in self._pool.name_indices and not may_show_class(
                        image, annotation, name, self._classes
                    ):
                        yield RealCandidate(
                            task, removal.outcome, image, annotation, name, name, error=removal
                        )

    def _list_set_errors(self) -> Iterator[RealCandidate]:
        """Yield each corrected box set with its errors of one type applied; the other boxes are correct."""
        for box_set in self._pool.set_candidates:
            members, size = box_set.members, box_set.image.image_file.size
            kept = [
                member.box
                for member in members
                if not find_comparison(member.comparisons, comparison.REAL_MISSING)
            ]
            if kept and any(
                member.box not in kept
                and member.box in box_set.box_set.clear_boxes
                and not is_occluded(box_set.image, member)
                for member in members
            ):
                yield _create_set_candidate(box_set, comparison.REAL_MISSING, sort_boxes(kept))
            duplicates = [
                box
                for member in members
                for result in member.comparisons
                if result.outcome == comparison.REAL_DUPLICATE
                and member.box in box_set.box_set.clear_boxes
                and SAME_OBJECT_IOU
                <= boxes.iou(box := _scale_box(result, size), member.box)
                <= _MAX_VISIBLE_DUPLICATE_IOU
            ]
            if duplicates:
                proposed_boxes = sort_boxes([*box_set.boxes, *duplicates])
                yield _create_set_candidate(box_set, comparison.REAL_DUPLICATE, proposed_boxes)


def _is_class_disputed(image: AnnotatedImage, annotation: LabelledObject) -> bool:
    """Return whether the review rejected `_DISPUTED_SHARE` of the labels in `image` of `annotation`'s class.

    An annotator repeats a confusion within an image, and a review does not find every instance of it.
    """
    rejected_count = sum(
        result.outcome == comparison.REAL_CLASS and result.label == annotation.label
        for other in image.objects
        for result in other.comparisons
    )
    kept_count = sum(other.label == annotation.label for other in image.objects)
    return rejected_count >= _DISPUTED_SHARE * (rejected_count + kept_count)


def _is_unchanged(annotation: LabelledObject, *outcomes: str) -> bool:
    """Return whether `annotation` has one of `outcomes`, and no comparison puts its class in doubt."""
    actual = {result.outcome for result in annotation.comparisons}
    return not actual.isdisjoint(outcomes) and actual <= comparison.SAME_CLASS_OUTCOMES


def _create_set_candidate(box_set: SetCandidate, error_type: str, proposed_boxes: list[Box]) -> RealCandidate:
    return RealCandidate(
        BOX_SET_TASK,
        error_type,
        box_set.image,
        box_set.members[0],
        box_set.name,
        box_set.name,
        gt_boxes=box_set.boxes,
        proposed_boxes=proposed_boxes,
    )
