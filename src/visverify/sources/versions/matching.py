"""Match the original and corrected annotations of one image by geometry. Ids play no part."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pycocotools import mask as coco

from visverify.comparison import REAL_BAND
from visverify.geometry import boxes
from visverify.geometry.masks import Mask
from visverify.records import Annotation, Polygons, Rle, Size, Xywh

#: Annotations of one class are of one object from this similarity, and of two classes from the next.
#: Lower values find more errors, and confuse more adjacent objects.
SAME_CLASS_SIMILARITY = 0.5
OTHER_CLASS_SIMILARITY = 0.7
#: A match is ambiguous if an alternative is less than this much worse. Higher leaves out more errors.
AMBIGUITY_MARGIN = 0.2
_CERTAIN_SIMILARITY = REAL_BAND[1]


@dataclass(eq=False)
class FrameAnnotation:
    """An annotation of either version, in the pixels of the frame in which the versions are compared."""

    annotation: Annotation
    label: str  #: as the corrected version spells it
    box: Xywh
    shape: Polygons | Rle | None
    size: Size  #: of the frame
    #: With each annotation of the other version whose box intersects this one.
    overlaps: list[Overlap] = field(default_factory=list, repr=False)
    match: Overlap | None = field(default=None, repr=False)

    @cached_property
    def mask(self) -> Mask | None:
        """The rasterized `shape`; None if there is none, or it covers no pixel."""
        mask = self.shape and Mask.from_shape(self.shape, self.size)
        return mask if mask and mask.area else None

    @property
    def has_certain_match(self) -> bool:
        """Whether its match is so close that no other annotation can be its counterpart."""
        return self.match is not None and self.match.similarity >= _CERTAIN_SIMILARITY

    def list_neighbours(self) -> Iterator[OverlappingAnnotation]:
        """Yield the intersecting annotations of the other version, except its match."""
        for overlap in self.overlaps:
            if overlap is not self.match:
                yield OverlappingAnnotation(
                    overlap.corrected if overlap.original is self else overlap.original, overlap
                )


@dataclass(eq=False)
class Overlap:
    """An original and a corrected annotation whose boxes intersect."""

    original: FrameAnnotation
    corrected: FrameAnnotation
    box_iou: float

    @property
    def is_same_class(self) -> bool:
        return self.original.label == self.corrected.label

    @cached_property
    def mask_iou(self) -> float | None:
        """None unless both annotations have a mask."""
        if self.original.shape is None or self.corrected.shape is None:
            return None
        if self.original.shape == self.corrected.shape:
            return 1.0
        original, corrected = self.original.mask, self.corrected.mask
        return original.iou(corrected) if original and corrected else None

    @cached_property
    def similarity(self) -> float:
        """The mean of the box and mask IoUs. Masks are not compared where the boxes barely intersect."""
        if self.box_iou < REAL_BAND[0] or self.mask_iou is None:
            return self.box_iou
        return (self.box_iou + self.mask_iou) / 2

    def compute_coverage(self) -> float:
        """Return the share of the smaller box that the larger one covers."""
        first, second = self.original.box, self.corrected.box
        return boxes.compute_intersection_area(first, second) / min(map(boxes.compute_area, (first, second)))


class OverlappingAnnotation(NamedTuple):
    region: FrameAnnotation
    overlap: Overlap


def match_annotations(originals: Sequence[FrameAnnotation], corrected: Sequence[FrameAnnotation]) -> None:
    """Set `overlaps` on every region, and `match` on those that are paired one to one."""
    if not (originals and corrected):
        return
    ious = coco.iou(
        np.array([region.box for region in originals], float),
        np.array([region.box for region in corrected], float),
        [False] * len(corrected),
    )
    overlaps = [
        Overlap(originals[row], corrected[column], float(ious[row, column]))
        for row, column in np.argwhere(ious > 0).tolist()
    ]
    for overlap in overlaps:
        overlap.original.overlaps.append(overlap)
        overlap.corrected.overlaps.append(overlap)
        # Most annotations are identical, and pairing those first spares rasterizing their masks.
        if _is_identical(overlap):
            _pair_if_unmatched(overlap)
    by_priority = defaultdict(list)
    for overlap in overlaps:
        if not (overlap.original.match or overlap.corrected.match) and (priority := _get_priority(overlap)):
            by_priority[priority].append(overlap)
    for priority in sorted(by_priority, reverse=True):
        for overlap in sorted(by_priority[priority], key=lambda overlap: -overlap.similarity):
            _pair_if_unmatched(overlap)


def is_ambiguous(match: Overlap) -> bool:
    """Return whether another annotation could be the counterpart of either one of `match`."""
    if match.is_same_class and match.original.has_certain_match:
        return False
    for region, overlap in (*match.original.list_neighbours(), *match.corrected.list_neighbours()):
        if region.has_certain_match:  # The annotation may be a second label of that object.
            if overlap.similarity > match.similarity:
                return True
        elif overlap.similarity > max(REAL_BAND[0], match.similarity - AMBIGUITY_MARGIN):
            return True
    return False


def _is_identical(overlap: Overlap) -> bool:
    original, corrected = overlap.original, overlap.corrected
    return overlap.is_same_class and original.box == corrected.box and original.shape == corrected.shape


def _get_priority(overlap: Overlap) -> int:
    """Return a higher number for an overlap that is paired earlier, and 0 for one that is never paired."""
    if not overlap.is_same_class:
        return 2 if overlap.similarity >= OTHER_CLASS_SIMILARITY else 0
    return 3 if overlap.similarity >= SAME_CLASS_SIMILARITY else int(overlap.similarity >= REAL_BAND[0])


def _pair_if_unmatched(overlap: Overlap) -> None:
    if not (overlap.original.match or overlap.corrected.match):
        overlap.original.match = overlap.corrected.match = overlap
