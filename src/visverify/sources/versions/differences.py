"""Classify the differences between the matched annotations of one image."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

from visverify import comparison
from visverify.comparison import REAL_BAND, UNCHANGED_IOU
from visverify.geometry import boxes, shapes
from visverify.records import Comparison, Polygons, Xywh
from visverify.sources.versions import mask_differences
from visverify.sources.versions.matching import (
    AMBIGUITY_MARGIN,
    OTHER_CLASS_SIMILARITY,
    SAME_CLASS_SIMILARITY,
    FrameAnnotation,
    Overlap,
    is_ambiguous,
)
from visverify.tasks import CORRECT_IOU

#: Of the smaller box. An annotation without a match that overlaps a related one by this much may describe
#: the same object. Lower values leave out more real errors among adjacent objects.
_MIN_RELATED_COVERAGE = 0.1
_MIN_PART_COVERAGE = 0.5  #: of a box, for it to be a part of what the other version joins


@dataclass
class DifferenceClassifier:
    """Classifies the annotations of one image, after `match_annotations`."""

    shared_labels: Set[str]  #: the classes that both versions use
    tolerance: float  #: in pixels of the frame: how far a change of format can move an edge
    is_fully_read: bool  #: neither version has an annotation on the image whose position is unknown

    def classify_annotations(
        self, originals: Sequence[FrameAnnotation], corrected: Sequence[FrameAnnotation]
    ) -> dict[FrameAnnotation, list[Comparison]]:
        """Return the comparisons of each of `corrected`, and of each of `originals` that is of no object."""
        comparisons = {
            region: list(self._compare_match(region.match)) if region.match else [] for region in corrected
        }
        for region in originals:
            if not region.match:
                owner, result = self._classify_removed(region)
                comparisons.setdefault(owner, []).append(result)
        for region in corrected:
            if not (region.match or comparisons[region]):
                comparisons[region].append(Comparison(self._classify_added(region)))
        return comparisons

    def _compare_match(self, match: Overlap) -> Iterator[Comparison]:
        if reason := self._find_incomparable(match.original, match.corrected):
            yield Comparison(reason)
        elif is_ambiguous(match):
            yield Comparison(comparison.UNCLEAR_MATCH)
        elif not match.is_same_class:
            yield Comparison(comparison.REAL_CLASS, label=match.original.label)
        elif not match.original.has_certain_match and _is_split_or_merged(match):
            yield Comparison(comparison.SPLIT_OR_MERGED)
        elif min(match.box_iou, 1 if match.mask_iou is None else match.mask_iou) < REAL_BAND[0]:
            yield Comparison(comparison.UNCLEAR_MATCH)
        else:
            yield self._compare_boxes(match)
            if match.mask_iou is not None:
                yield self._compare_masks(match, match.mask_iou)

    def _compare_boxes(self, match: Overlap) -> Comparison:
        original, corrected = match.original, match.corrected
        if original.box == corrected.box:
            return Comparison(comparison.BOX_UNCHANGED)
        if match.box_iou >= UNCHANGED_IOU:
            outcome = comparison.BOX_UNCHANGED
        elif match.box_iou >= REAL_BAND[1] or not _has_wrong_edge(
            original.box, corrected.box, self.tolerance
        ):
            outcome = comparison.SMALL_BOX_DIFFERENCE
        elif (
            original.mask
            and corrected.mask
            and mask_differences.is_thin_part_difference(original.mask, corrected.mask)
        ):
            outcome = comparison.THIN_PART_DIFFERENCE
        else:
            outcome = comparison.REAL_BOX
        return Comparison(outcome, box=_normalize_box(original), iou=match.box_iou)

    def _compare_masks(self, match: Overlap, iou: float) -> Comparison:
        original, corrected = match.original, match.corrected
        if iou == 1:
            return Comparison(comparison.MASK_UNCHANGED)
        assert original.shape and original.mask and corrected.mask
        shape = original.shape
        if isinstance(shape, Polygons):
            shape = Polygons([(part / original.size).tobytes() for part in shapes.get_vertices(shape)])
        if iou >= UNCHANGED_IOU:
            return Comparison(comparison.MASK_UNCHANGED, mask=shape, iou=iou)
        if iou >= REAL_BAND[1] or mask_differences.is_outline_difference(
            original.mask, corrected.mask, self.tolerance
        ):
            return Comparison(comparison.SMALL_MASK_DIFFERENCE, iou=iou)
        if mask_differences.is_gap_difference(original.mask, corrected.mask, self.tolerance):
            return Comparison(comparison.GAP_DIFFERENCE, iou=iou)
        synthetic_type = mask_differences.find_synthetic_type(original.mask, corrected.mask)
        return Comparison(comparison.REAL_MASK, mask=shape, iou=iou, synthetic_type=synthetic_type)

    def _classify_removed(self, original: FrameAnnotation) -> tuple[FrameAnnotation, Comparison]:
        """Return the corrected annotation that `original` repeats, or else `original`, and the outcome."""
        if reason := self._find_incomparable(original):
            return original, Comparison(reason)
        if repeat := _find_repeated_object(original):
            if reason := self._find_incomparable(repeat.corrected):
                return original, Comparison(reason)
            if repeat.is_same_class:
                box = _normalize_box(original)
                return repeat.corrected, Comparison(comparison.REAL_DUPLICATE, box=box, iou=repeat.box_iou)
            return repeat.corrected, Comparison(comparison.REAL_CLASS, label=original.label)
        for region, overlap in original.list_neighbours():
            is_related = overlap.is_same_class or not region.label
            if is_related and overlap.compute_coverage() >= _MIN_RELATED_COVERAGE:
                reason = comparison.IGNORE_REGION if region.annotation.unfit else comparison.UNCLEAR_MATCH
                return original, Comparison(reason)
            if overlap.box_iou >= (SAME_CLASS_SIMILARITY if region.has_certain_match else REAL_BAND[0]):
                return original, Comparison(comparison.UNCLEAR_MATCH)
        outcome = comparison.REAL_SPURIOUS if self.is_fully_read else comparison.IGNORE_REGION
        return original, Comparison(outcome, iou=0)

    def _classify_added(self, corrected: FrameAnnotation) -> str:
        if reason := self._find_incomparable(corrected):
            return reason
        for region, overlap in corrected.list_neighbours():
            is_related = overlap.is_same_class or not region.label
            is_touching = is_related and overlap.compute_coverage() >= _MIN_RELATED_COVERAGE
            if is_touching and region.annotation.unfit:
                return comparison.IGNORE_REGION
            if region.has_certain_match:
                if is_related and overlap.similarity >= SAME_CLASS_SIMILARITY:
                    return comparison.UNCLEAR_MATCH
            elif is_touching or overlap.box_iou >= REAL_BAND[0]:
                return comparison.UNCLEAR_MATCH
        return comparison.REAL_MISSING if self.is_fully_read else comparison.IGNORE_REGION

    def _find_incomparable(self, *regions: FrameAnnotation) -> str:
        """Return why no difference in `regions` is an annotator's error, or ""."""
        if any(region.annotation.unfit for region in regions):
            return comparison.IGNORE_REGION
        if any(region.label not in self.shared_labels for region in regions):
            return comparison.CLASS_LIST_CHANGE
        return ""


def _find_repeated_object(original: FrameAnnotation) -> Overlap | None:
    """Return the overlap of `original` with the one object that it labels a second time, or None."""
    overlaps = sorted(original.overlaps, key=lambda overlap: -overlap.similarity)
    same_class = [overlap for overlap in overlaps if overlap.is_same_class]
    if same_class and same_class[0].similarity >= SAME_CLASS_SIMILARITY:
        overlaps, threshold = same_class, SAME_CLASS_SIMILARITY
    else:
        threshold = OTHER_CLASS_SIMILARITY
    if not overlaps or (best := overlaps[0]).similarity < threshold:
        return None
    has_alternative = len(overlaps) > 1 and overlaps[1].similarity > best.similarity - AMBIGUITY_MARGIN
    match = best.corrected.match
    is_kept = match is not None and match.is_same_class and best.corrected.has_certain_match
    is_group = _covers_added_object(original) or any(
        _is_part(overlap.corrected, original) and not _is_part(overlap.corrected, best.corrected)
        for overlap in same_class
        if overlap is not best
    )
    return best if is_kept and not (has_alternative or is_group) else None


def _is_part(part: FrameAnnotation, whole: FrameAnnotation) -> bool:
    return boxes.compute_coverage(part.box, whole.box) >= _MIN_PART_COVERAGE


def _covers_added_object(region: FrameAnnotation) -> bool:
    """Return whether `region` contains an annotation of its class that only the other version has."""
    return any(
        overlap.is_same_class and not other.match and _is_part(other, region)
        for other, overlap in region.list_neighbours()
    )


def _is_split_or_merged(match: Overlap) -> bool:
    return _covers_added_object(match.original) or _covers_added_object(match.corrected)


def _has_wrong_edge(original: Xywh, corrected: Xywh, tolerance: float) -> bool:
    """Return whether one edge of `original` is off by over `tolerance`, and alone makes the box incorrect.

    A small error spread over four edges is invisible, and two careful annotators differ by as much.
    """
    left, top, width, height = (a - b for a, b in zip(original, corrected, strict=True))
    outward_shifts = -left, -top, left + width, top + height
    return any(
        abs(shift) > tolerance and min(extent, extent + shift) < CORRECT_IOU * max(extent, extent + shift)
        for shift, extent in zip(outward_shifts, corrected[2:] * 2, strict=True)
    )


def _normalize_box(region: FrameAnnotation) -> Xywh:
    (x, y, width, height), (frame_width, frame_height) = region.box, region.size
    return x / frame_width, y / frame_height, width / frame_width, height / frame_height
