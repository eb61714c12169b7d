"""Box corruptions. The first docstring line of an error type is its stored description."""

from collections.abc import Iterator
from random import Random

import numpy as np

from visverify.errors.base import Region, Target, box_error, combine_error_types
from visverify.errors.names import class_swap_random, class_swap_similar
from visverify.geometry import boxes
from visverify.records import Box

BORDER_MARGIN_PX = 3  #: Annotators often end a box this close to the image border, and not on it.
_MIN_VISIBLE_SHIFT = 5  #: pixels; ground-truth boxes often have smaller errors
_MIN_SIDE = 6  #: pixels
_BACKGROUND_CANDIDATE_COUNT = 48  #: more candidates find free space in more crowded images
_BACKGROUND_CLEARANCE = 2  #: pixels between a background box and any object


@box_error("hard", (0.75, 0.85))
def box_slightly_off(target: Target, iou: float, rng: Random) -> Iterator[Box]:
    """The box is a little off the object."""
    return generate_moved_boxes(target, iou, rng)


@box_error("medium", (0.50, 0.75))
def box_off(target: Target, iou: float, rng: Random) -> Iterator[Box]:
    """The box is clearly off the object."""
    return generate_moved_boxes(target, iou, rng)


@box_error("easy", (0.20, 0.50))
def box_very_off(target: Target, iou: float, rng: Random) -> Iterator[Box]:
    """The box is far off the object."""
    return generate_moved_boxes(target, iou, rng)


@box_error("medium", (0.0, 0.20), same_object=False)
def box_wrong_object(target: Target, iou: float, rng: Random) -> Iterator[Box]:
    """The box of an object of another class."""
    same_class_boxes = [target.box, *(other.box for other in target.related)]
    other_boxes = [other.box for other in target.neighbours if other.clear and not other.related]
    for box in rng.sample(other_boxes, min(len(other_boxes), 20)):
        # A driver's box is still on a bus; and a box that contains a bus could be a loose box of it.
        if all(
            boxes.compute_intersection_area(box, same_class_box)
            < 0.5 * min(boxes.compute_area(box), boxes.compute_area(same_class_box))
            for same_class_box in same_class_boxes
        ):
            yield box


@box_error("easy", (0.0, 0.0), same_object=False)
def box_background(target: Target, iou: float, rng: Random) -> Iterator[Box]:
    """A box on nothing."""
    if not target.complete:
        return
    uniforms = (
        np.frombuffer(rng.randbytes(_BACKGROUND_CANDIDATE_COUNT * 12), "<u2").reshape(
            3, _BACKGROUND_CANDIDATE_COUNT, 2
        )
        / 2**16
    )
    start, box_size, image_size = np.array(target.box[:2]), np.array(target.box[2:]), np.array(target.size)
    sides = np.minimum(image_size, box_size * (1 + 0.15 * uniforms[0])).round()
    # Per axis: aligned with the object, mirrored or uniform, to match the positions of ground-truth boxes.
    starts = np.where(
        uniforms[1] < 0.25,
        start,
        np.where(uniforms[1] < 0.5, image_size - start - box_size, uniforms[2] * (image_size - sides)),
    )
    starts = np.minimum(starts.round(), image_size - sides)
    occupied = np.array([target.box, *(other.box for other in target.neighbours)])[:, None]
    touching = (starts < occupied[..., :2] + occupied[..., 2:] + _BACKGROUND_CLEARANCE) & (
        starts + sides + _BACKGROUND_CLEARANCE > occupied[..., :2]
    )
    yield from map(tuple, np.hstack((starts, sides))[~touching.all(2).any(0)].astype(int).tolist())


class_and_box = combine_error_types(
    "class_and_box",
    "Another class of the domain, and a moved box.",
    [class_swap_random, class_swap_similar],
    [box_very_off, box_off, box_slightly_off],
)


def generate_moved_boxes(
    target: Region, iou: float, rng: Random, min_shift: int = _MIN_VISIBLE_SHIFT
) -> Iterator[Box]:
    """Yield boxes at about `iou` with `target.box`, each with a different position and size.

    One edge carries most of the error, at least `min_shift` pixels, because a small error spread over
    four edges is invisible. The other edges get random offsets first, the opposite one often in the same
    direction. The main edge's position is then solved for `iou`.
    """
    x, y, width, height = target.box
    true_edges, extent, limit = (x, y, x + width, y + height), (width, height), target.size
    max_noise, slide_probability = (1 - iou) ** 1.5, 1.1 - iou
    # An edge at the image border stays there.
    is_edge_free = [
        BORDER_MARGIN_PX < true_edges[edge] < limit[edge % 2] - BORDER_MARGIN_PX for edge in range(4)
    ]
    min_side = min(_MIN_SIDE, width, height)
    for _ in range(40):
        main_edge, outward = rng.randrange(4), rng.random() < 0.5
        axis, cross_axis, sign = main_edge % 2, 1 - main_edge % 2, 1 if (main_edge > 1) == outward else -1
        edges, noise_sigma = list(true_edges), rng.uniform(0.05, 0.3) * max_noise
        slide = rng.uniform(0.4, 1.1) * (1 - iou) / (1 + iou) if rng.random() < slide_probability else 0
        for edge in range(4):
            offset = rng.gauss(0, noise_sigma) + (sign * slide if edge == main_edge ^ 2 else 0)
            if edge != main_edge and is_edge_free[edge]:
                position, max_position = round(true_edges[edge] + offset * extent[edge % 2]), limit[edge % 2]
                edges[edge] = 0 if position < 0 else max_position if position > max_position else position
        left, top, right, bottom = edges
        intersection = boxes.compute_intersection_area((left, top, right - left, bottom - top), target.box)
        if not intersection:
            continue
        cross_overlap = min(edges[cross_axis + 2], true_edges[cross_axis + 2]) - max(
            edges[cross_axis], true_edges[cross_axis]
        )
        cross_length = edges[cross_axis + 2] - edges[cross_axis]
        union_area = width * height + (right - left) * (bottom - top) - intersection
        rate = iou * cross_length if outward else cross_overlap - iou * (cross_length - cross_overlap)
        step = round((intersection - iou * union_area) / rate) if rate > 0 else 0
        edges[main_edge] += sign * step
        left, top, right, bottom = edges
        new_width, new_height = right - left, bottom - top
        is_valid = 0 <= edges[main_edge] <= limit[axis] and new_width >= min_side and new_height >= min_side
        is_concentric = 2 * left + new_width == 2 * x + width and 2 * top + new_height == 2 * y + height
        if (
            step >= min_shift
            and is_valid
            and not is_concentric
            and (left, top) != (x, y)
            and (new_width, new_height) != extent
        ):
            yield left, top, new_width, new_height
