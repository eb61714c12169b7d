"""Whether the judge image shows enough of an object to confirm what a review decided about it."""

from visverify import comparison
from visverify.errors.base import Shape, get_bounding_box
from visverify.geometry import boxes, framing
from visverify.geometry.masks import Mask
from visverify.plan.eligibility import get_size_rejection
from visverify.records import AnnotatedImage, Comparison, LabelledObject

LOW_RESOLUTION = "too small to show the correction"
TRUNCATED = "too truncated to show its class"
SMALL_VISIBLE_AREA = "too thin or occluded to show its class"

#: Of `min_object_px`. Lower values admit more items, of which about half are too blurred to answer.
_SIZE_FACTOR = 1.5
#: Of the smallest permitted box, which an ellipse just exceeds. Lower values admit handles and slivers.
_MIN_MASK_AREA_SHARE = 0.75
#: [low, high) of the share of a box that an occluder's box covers. From `high`, the other object is more
#: likely a background, as a table is to a cup. A lower `low` leaves out more objects that are only adjacent.
_OCCLUDED_COVERAGE = (0.5, 0.95)


def get_visibility_rejection(
    image: AnnotatedImage, annotation: LabelledObject, error: Comparison, min_object_px: int
) -> str:
    """Return why `annotation` can be neither item of a pair for `error`, or "".

    Both items must pass, or their size and position would reveal the answer.
    """
    size, min_size = image.image_file.size, round(_SIZE_FACTOR * min_object_px)
    if get_size_rejection(*annotation.box[2:], min_size):
        return LOW_RESOLUTION
    if error.outcome not in (comparison.REAL_CLASS, comparison.REAL_SPURIOUS):
        return ""
    if boxes.count_touched_borders(annotation.box, size):
        return TRUNCATED
    if error.outcome == comparison.REAL_SPURIOUS or not annotation.mask:  # A removed label keeps no mask.
        return ""
    visible_area = Mask.from_shape(annotation.mask, size).area
    return SMALL_VISIBLE_AREA if visible_area < _MIN_MASK_AREA_SHARE * min_size**2 else ""


def is_error_in_crop(proposal: Shape, object_mask: Mask) -> bool:
    """Return whether `proposal` is incorrect for the part of `object_mask` that its judge image shows.

    The rest of an occluded object can lie wholly outside the crop, as a chair's seat does behind a laptop.
    """
    box = get_bounding_box(proposal)
    crop = framing.compute_crop_window(box, object_mask.size)
    if boxes.compute_intersection_area(object_mask.box, crop) == boxes.compute_area(object_mask.box):
        return True
    visible = Mask.from_bitmap(object_mask.crop_bitmap(crop), *crop[:2], object_mask.size)
    iou = proposal.iou(visible) if isinstance(proposal, Mask) else boxes.iou(box, visible.box)
    return iou < comparison.REAL_BAND[1]


def is_occluded(image: AnnotatedImage, annotation: LabelledObject) -> bool:
    """Return whether another object of `image` may hide most of `annotation`."""
    low, high = _OCCLUDED_COVERAGE
    return any(
        low <= boxes.compute_coverage(annotation.box, other.box) < high
        for other in image.objects
        if other.unfit != comparison.ONLY_IN_ORIGINAL
    )
