"""Describe how an original mask differs from its corrected one."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from visverify.comparison import REAL_BAND, UNCHANGED_IOU
from visverify.geometry import boxes
from visverify.geometry.masks import Mask
from visverify.grading import MIN_VISIBLE_OFFSET_FRACTION
from visverify.tasks import CORRECT_IOU

#: Of the differing pixels. With more on one side, a mask is too small or too large, and not shifted.
_ONE_SIDED_SHARE = 0.75
#: Radii, as shares of the root of the corrected mask's area: of the widest gap that is closed, and of the
#: widest part that is thin. Higher values leave out more genuine corrections as labelling conventions.
_GAP_RADIUS_SHARE, _THIN_PART_RADIUS_SHARE = 0.1, 0.05


def is_outline_difference(original: Mask, corrected: Mask, tolerance: float) -> bool:
    """Return whether the masks reach `CORRECT_IOU` if pixels close to the other mask count as agreeing.

    Close is within `tolerance` pixels, or within what a drawn contour hides on a large object.
    """
    max_distance = max(math.ceil(tolerance), MIN_VISIBLE_OFFSET_FRACTION * max(corrected.box[2:]))
    distant_count = sum(
        np.count_nonzero(_compute_distances(first, second)[first.patch > 0] > max_distance)
        for first, second in ((original, corrected), (corrected, original))
    )
    union_area = original.area + corrected.area - original.compute_intersection_area(corrected)
    return bool(1 - distant_count / union_area >= CORRECT_IOU)


def is_gap_difference(original: Mask, corrected: Mask, tolerance: float) -> bool:
    """Return whether `is_outline_difference` holds once narrow gaps are closed, as between slats."""
    radius = _GAP_RADIUS_SHARE * math.sqrt(corrected.area)
    return is_outline_difference(_close_mask(original, radius), _close_mask(corrected, radius), tolerance)


def is_thin_part_difference(original: Mask, corrected: Mask) -> bool:
    """Return whether the masks' bounds differ, but only by thin parts such as a bag's strap."""
    if boxes.iou(original.box, corrected.box) >= REAL_BAND[1]:
        return False
    radius = _THIN_PART_RADIUS_SHARE * math.sqrt(corrected.area)
    first, second = _open_mask(original, radius), _open_mask(corrected, radius)
    return bool(first.area and second.area) and boxes.iou(first.box, second.box) >= UNCHANGED_IOU


def find_synthetic_type(original: Mask, corrected: Mask) -> str:
    """Return the name of the built-in mask error that is most like the change from `corrected`."""
    intersection = original.compute_intersection_area(corrected)
    lost, gained = corrected.area - intersection, original.area - intersection
    if max(lost, gained) < _ONE_SIDED_SHARE * (lost + gained):
        return "mask_shifted"
    outer, inner = (corrected, original) if lost > gained else (original, corrected)
    points = np.concatenate(outer.contours)
    gaps = _compute_distances(outer, inner)[points[:, 1], points[:, 0]]
    # A change all round moves the typical contour point as far as the mean one; a local change does not.
    is_all_round = np.median(gaps) >= 0.5 * gaps.mean()
    if lost > gained:
        return "mask_eroded" if is_all_round else "mask_missing_part"
    return "mask_dilated" if is_all_round else "mask_leak"


def _close_mask(mask: Mask, radius: float) -> Mask:
    """Return the morphological closing of `mask` by a disc of `radius` pixels."""
    margin = math.ceil(radius) + 1
    bitmap = ~_erode_bitmap(np.pad(mask.patch, margin) == 0, radius)
    return Mask.from_bitmap(_erode_bitmap(bitmap, radius), mask.x - margin, mask.y - margin, mask.size)


def _open_mask(mask: Mask, radius: float) -> Mask:
    """Return the morphological opening of `mask` by a disc of `radius` pixels."""
    bitmap = _erode_bitmap(np.pad(mask.patch, 1) > 0, radius)
    return Mask.from_bitmap(~_erode_bitmap(~bitmap, radius), mask.x - 1, mask.y - 1, mask.size)


def _erode_bitmap(bitmap: NDArray[np.bool_], radius: float) -> NDArray[np.bool_]:
    """Return `bitmap` eroded by a disc. Unlike that of `cv2.erode`, the time does not grow with `radius`."""
    return cv2.distanceTransform(bitmap.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5) > radius


def _compute_distances(origin: Mask, destination: Mask) -> NDArray[np.float32]:
    """Return the Chebyshev distance to `destination` from each pixel of the patch of `origin`."""
    window = boxes.union(origin.box, destination.box)
    distances = cv2.distanceTransform(1 - destination.crop_bitmap(window), cv2.DIST_C, 3)
    left, top = origin.x - window[0], origin.y - window[1]
    return distances[top : top + origin.patch.shape[0], left : left + origin.patch.shape[1]].astype(
        np.float32
    )
