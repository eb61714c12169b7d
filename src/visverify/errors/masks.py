"""Mask corruptions. The first docstring line of an error type is its stored description.

Each type yields attempts at the target `iou`, and None for an attempt that fails. It changes the mask in one
of three ways: `ContourWarp` moves the contour's vertices, `MaskGrid` adds or removes the cells beyond a
threshold of a score, or the whole mask is translated.
"""

import cmath
import math
from collections.abc import Iterator
from random import Random

import numpy as np

from visverify.errors.base import Region, Target, combine_error_types, mask_error
from visverify.errors.names import class_swap_random, class_swap_similar
from visverify.geometry import boxes, framing
from visverify.geometry.grid import IOU_TOLERANCE, MaskGrid, compute_area_change
from visverify.geometry.masks import Mask
from visverify.geometry.warp import CONVEX_SOLIDITY, ContourWarp, compute_centre_distance_change
from visverify.grading import MIN_VISIBLE_OFFSET_FRACTION

_MIN_VISIBLE_OFFSET = 2.0  #: pixels; ground-truth contours often have smaller errors
_MAX_ATTEMPTS = 8  #: per object; more attempts corrupt more objects and take longer


@mask_error("medium", (0.60, 0.85))
def mask_eroded(target: Target, iou: float, rng: Random) -> Iterator[Mask | None]:
    """The mask is shrunk all round."""
    return _generate_offset_masks(target.mask, iou, rng, grow=False)


@mask_error("hard", (0.60, 0.85))
def mask_dilated(target: Target, iou: float, rng: Random) -> Iterator[Mask | None]:
    """The mask is grown all round."""
    return _generate_offset_masks(target.mask, iou, rng, grow=True)


@mask_error("medium", (0.60, 0.80))
def mask_missing_part(target: Target, iou: float, rng: Random) -> Iterator[Mask | None]:
    """One chunk of 20-40% of the mask is missing."""
    return generate_cut_masks(target, iou, rng)


@mask_error("medium", (0.7143, 0.833))
def mask_leak(target: Target, iou: float, rng: Random) -> Iterator[Mask | None]:
    """One lobe of 20-40% of the mask's area has grown into the background."""
    grid = MaskGrid(target.mask, margin=0.7)
    return _generate_pushed_arc_masks(grid, iou, rng, grow=True) or _generate_lobed_masks(grid, iou, rng)


@mask_error("easy", (0.40, 0.70))
def mask_shifted(target: Target, iou: float, rng: Random) -> Iterator[Mask]:
    """The mask is moved off the object."""
    return generate_shifted_masks(target, iou, rng, min_shift=2 * _MIN_VISIBLE_OFFSET)


@mask_error("hard", (0.0, 0.20), instance=True)
def mask_wrong_instance(target: Target, iou: float, rng: Random) -> Iterator[Mask]:
    """The mask of a nearby object of the same class."""
    for other in target.neighbours:
        is_nearby = other.same_class and boxes.compute_intersection_area(
            framing.compute_crop_window(other.box, target.size), target.box
        )
        if is_nearby and other.clear and other.shape:
            yield other.mask


class_and_mask = combine_error_types(
    "class_and_mask",
    "Another class of the domain, and a damaged mask.",
    [class_swap_random, class_swap_similar],
    [mask_eroded, mask_dilated, mask_missing_part, mask_leak, mask_shifted],
)


def _generate_offset_masks(mask: Mask, iou: float, rng: Random, *, grow: bool) -> Iterator[Mask | None]:
    """Yield `mask` dilated (if `grow`) or eroded to `iou`, unless the offset would be too small to see."""
    min_offset = max(_MIN_VISIBLE_OFFSET, MIN_VISIBLE_OFFSET_FRACTION * max(mask.box[2:]))
    if compute_area_change(mask, iou, grow) < min_offset * mask.perimeter:
        return
    warp = ContourWarp(MaskGrid(mask, margin=0.5 if grow else 0.3))
    # A second call draws another blur and noise, so it can succeed where the first fails.
    yield warp.offset_contour(iou, rng, grow=grow) or warp.offset_contour(iou, rng, grow=grow)


def _generate_pushed_arc_masks(
    grid: MaskGrid, iou: float, rng: Random, *, grow: bool
) -> Iterator[Mask | None] | None:
    """Return attempts at `iou` that move one arc of the contour outwards (if `grow`) or inwards.

    Returns None, and no iterator, unless the mask of `grid` is nearly convex.
    """
    if grid.mask.solidity <= CONVEX_SOLIDITY:
        return None
    warp = ContourWarp(grid)
    return (warp.push_arc(iou, rng, grow=grow) for _ in range(_MAX_ATTEMPTS // 2))


def _generate_lobed_masks(grid: MaskGrid, iou: float, rng: Random) -> Iterator[Mask | None]:
    """Yield attempts at `iou` that add a Gaussian lobe centred just outside the contour."""
    signed_distance = grid.compute_signed_distance()
    boundary_band = (signed_distance < 0) & (signed_distance > -0.12)
    inset_distance = signed_distance - 0.25 * signed_distance.max()  # Adds no area far from the lobe.
    for _ in range(_MAX_ATTEMPTS):
        x, y = grid.sample_position(boundary_band, rng)
        exponent_scale = np.float32(-0.5 / rng.uniform(0.25, 0.6) ** 2)
        lobe = np.exp(exponent_scale * (grid.x - x) ** 2) * np.exp(
            exponent_scale * (grid.y - y) ** 2
        ) + np.float32(1e-4)
        yield grid.threshold_score(
            inset_distance / (lobe * (1 + 0.3 * grid.sample_smooth_noise(0.3, rng))), iou, rng, grow=True
        )


def generate_cut_masks(target: Region, iou: float, rng: Random) -> Iterator[Mask | None]:
    """Yield attempts at `iou` that remove one end of the mask; None for each failed attempt.

    A nearly convex mask first has an arc moved inwards. Other attempts cut along a noisy parabola with a
    random position and direction.
    """
    grid = MaskGrid(target.mask, margin=0)
    yield from _generate_pushed_arc_masks(grid, iou, rng, grow=False) or ()
    for _ in range(_MAX_ATTEMPTS):
        x, y = grid.sample_position(grid.foreground, rng)
        angle = rng.uniform(0, math.tau)
        axial = (grid.x - x) * math.cos(angle) + (grid.y - y) * math.sin(angle)
        lateral = (grid.y - y) * math.cos(angle) - (grid.x - x) * math.sin(angle)
        score = (
            axial
            - rng.uniform(0.3, 1.2) * lateral**2
            + rng.uniform(0.04, 0.12) * grid.sample_smooth_noise(0.25, rng)
        )
        yield grid.threshold_score(score, iou, rng, grow=False)


def generate_shifted_masks(target: Region, iou: float, rng: Random, min_shift: float) -> Iterator[Mask]:
    """Yield copies of the mask at `iou`, translated by at least `min_shift` pixels within the image.

    A mask that touches an image border moves only along it, or its truncated side would reveal the shift.
    """
    mask, (x, y, width, height) = target.mask, target.mask.box
    right_margin, bottom_margin = target.size[0] - x - width, target.size[1] - y - height
    can_move_on_axis = min(x, right_margin) > 1, min(y, bottom_margin) > 1
    # A square of this area has `iou` with its copy at this distance along a side.
    initial_distance = (1 - iou) / (1 + iou) * math.sqrt(mask.area)
    angles = [rng.uniform(0, math.tau) for _ in range(2 * _MAX_ATTEMPTS * any(can_move_on_axis))]
    for angle in sorted(
        angles, key=lambda angle: compute_centre_distance_change(mask, cmath.rect(initial_distance, angle))
    ):
        direction_x, direction_y = (
            math.cos(angle) * can_move_on_axis[0],
            math.sin(angle) * can_move_on_axis[1],
        )
        distance = initial_distance / (math.hypot(direction_x, direction_y) + 1e-9)
        for _ in range(4):  # The uncovered area is about proportional to the distance.
            step = round(direction_x * distance), round(direction_y * distance)
            shifted_mask = mask.translate_by(*step)
            actual_iou = shifted_mask.iou(mask)
            if abs(actual_iou - iou) < IOU_TOLERANCE:
                if (
                    -x <= step[0] <= right_margin
                    and -y <= step[1] <= bottom_margin
                    and math.hypot(*step) >= min_shift
                ):
                    yield shifted_mask
                break
            distance *= (1 - iou) / (1 + iou) / max(0.004, (1 - actual_iou) / (1 + actual_iou))
