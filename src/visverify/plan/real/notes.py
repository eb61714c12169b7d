"""Sentences for the manifest on the real errors that gave no item. They are published."""

from collections import Counter
from collections.abc import Iterable, Iterator

from visverify import comparison
from visverify.plan.eligibility import RESERVE, TOO_SMALL, get_size_rejection
from visverify.plan.parent import ParentItem
from visverify.plan.real.error_types import REAL_SPECS
from visverify.plan.real.visibility import LOW_RESOLUTION, get_visibility_rejection, is_occluded
from visverify.plan.records import DomainImages, Item
from visverify.records import AnnotatedImage, Comparison, LabelledObject, Review
from visverify.tasks import BOX_SET_TASK

_NOT_ON_USED_IMAGE = "its photo is not used"
_NOT_PAIRED = "no unchanged label to match, an ambiguous crop, or a full photo or cell"


def describe_unused_errors(
    images: DomainImages, review: Review, items: Iterable[Item | ParentItem]
) -> Iterator[str]:
    """Yield notes on the errors of `review` that none of `items` shows."""
    domain, set_types = images.domain, [name for name in REAL_SPECS if BOX_SET_TASK in REAL_SPECS[name].tasks]
    used = {(item.source_id, item.error_type) for item in items if item.domain == domain}
    reasons: Counter[str] = Counter()
    for image in images.annotated_images:
        for annotation in image.objects:
            for result in annotation.comparisons:
                if (annotation.source_id, result.outcome) in used and result.outcome not in set_types:
                    reasons[""] += 1
                elif result.outcome in REAL_SPECS and result.outcome not in set_types:
                    reasons[_get_reason(image, annotation, result, images.min_object_px)] += 1
    error_count = sum(tally.count for tally in review.errors if tally.error_type not in set_types)
    reasons[_NOT_ON_USED_IMAGE] = error_count - reasons.total()
    if unused := [f"{count:,} ({reason})" for reason, count in (+reasons).most_common() if reason]:
        remedy = (
            " Lower `min_object_px` to use smaller objects."
            if reasons[TOO_SMALL] or reasons[LOW_RESOLUTION]
            else ""
        )
        yield (
            f"{domain} has items for {reasons['']:,} of its {error_count:,} real errors in a single label. "
            f"Not used: {', '.join(unused)}.{remedy}"
        )
    if not review.errors:
        yield f"{domain} has no real error: its two versions have no clear difference."
    set_error_count = sum(tally.count for tally in review.errors if tally.error_type in set_types)
    if set_error_count and BOX_SET_TASK not in images.tasks:
        yield (
            f"{domain} has {set_error_count:,} missing or duplicate boxes, which only the {BOX_SET_TASK} "
            f"task can show. If the corrected labels are exhaustive, set `exports.{domain}.complete: true`, "
            f"and list the task under `domains.{domain}`."
        )
    elif occluded_count := sum(
        is_occluded(image, annotation)
        for image in images.annotated_images
        for annotation in image.objects
        if comparison.find_comparison(annotation.comparisons, comparison.REAL_MISSING)
    ):
        yield f"{domain} has no item for a missing object that another may hide ({occluded_count:,} found)."


def _get_reason(
    image: AnnotatedImage, annotation: LabelledObject, error: Comparison, min_object_px: int
) -> str:
    """Return why the error of `annotation` has no item."""
    reason = get_size_rejection(*annotation.box[2:], min_object_px) or annotation.unfit
    if reason not in ("", RESERVE, comparison.ONLY_IN_ORIGINAL):
        return reason
    return get_visibility_rejection(image, annotation, error, min_object_px) or _NOT_PAIRED
