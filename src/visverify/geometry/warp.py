"""Grow or shrink a mask by displacing its contour's vertices, which preserves corners and edge texture."""

import math
from random import Random

import cv2
import numpy as np

from visverify.geometry import shapes
from visverify.geometry.boxes import count_touched_borders
from visverify.geometry.grid import MaskGrid, compute_area_change
from visverify.geometry.masks import Bitmap, Mask
from visverify.geometry.outline import Curve, simplify_contour, to_curve, to_points
from visverify.records import Polygons

CONVEX_SOLIDITY = 0.85  #: above this, a newly drawn boundary would stand out from the contour
_MIN_VERTEX_SPACING = 12  #: pixels; a denser contour is displaced pixel by pixel
_NOTCH_FILTER = cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
#: By whether the mask grows. Shrinking sharpens every convex corner, so it needs the larger opening.
_ARTIFACT_FILTERS = {
    grow: (_NOTCH_FILTER, (cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))))
    for grow, side in ((True, 5), (False, 9))
}


def compute_centre_distance_change(mask: Mask, displacement: complex) -> float:
    """Return how much `displacement` changes the distance from `mask` to the image centre.

    Subjects tend to be centred, so a large change would reveal a corruption without the image. A
    centred mask can only move outwards, so the change is measured from a distance slightly further in.
    """
    x, y, width, height = mask.box
    position = complex(2 * x + width - mask.size[0], 2 * y + height - mask.size[1]) / 2
    inward_bias = abs(displacement) ** 2 / (abs(position) + abs(displacement) + 1e-9)
    return abs(abs(position + displacement) - abs(position) + inward_bias)


class ContourWarp:
    """Displaces the source's polygon vertices or, for an RLE mask, points of the pixel contour.

    Points are complex numbers, x + iy. An *artifact* is a pixel of a notch or a sharp tip, which a
    morphological filter would change.
    """

    def __init__(self, grid: MaskGrid) -> None:
        self._grid, mask = grid, grid.mask
        if isinstance(mask.shape, Polygons):
            contours = sorted(map(to_curve, shapes.get_vertices(mask.shape)), key=len, reverse=True)
        else:
            is_dense = grid.contour_style.vertex_spacing < _MIN_VERTEX_SPACING
            contours = [
                to_curve(pixels if is_dense else simplify_contour(pixels)) + complex(mask.x, mask.y)
                for pixels in mask.contours
            ]
        self._contour_ends = np.cumsum([len(contour) for contour in contours])
        self._points = np.concatenate(contours)
        self._window_origin = complex(*grid.window[:2])
        self._artifact_counts: dict[bool, list[int]] = {}

    def offset_contour(self, iou: float, rng: Random, *, grow: bool) -> Mask | None:
        """Return the mask dilated (if `grow`) or eroded to `iou`, or None on failure.

        Vertices follow the gradient of the blurred mask, which avoids self-intersections.
        """
        grid = self._grid
        distance = compute_area_change(grid.mask, iou, grow) / grid.mask.perimeter
        # A wider blur distorts the contour less, but misses thin parts, which must change too.
        blur = rng.uniform(2.5, 3.5) if grid.mask.solidity > CONVEX_SOLIDITY else rng.uniform(1.4, 2.0)
        sigma = max(1.0, distance * blur / grid.cell_size)
        inside = grid.foreground.astype(np.float32)
        blurred = cv2.GaussianBlur(inside, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)
        strength = (1 + 0.25 * grid.sample_smooth_noise(0.5, rng)) * np.float32(
            distance * sigma * (-1.3 if grow else 1.4)
        )
        gradients = cv2.merge(
            [cv2.Sobel(blurred, -1, *axis, ksize=1) * strength for axis in ((1, 0), (0, 1))]
        )
        positions = (
            ((self._points - self._window_origin) / grid.cell_size).astype(np.complex64).view(np.float32)
        )
        displacements = [
            cv2.remap(
                gradients, part.reshape(-1, 1, 2), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
            )
            for part in np.split(positions, range(60_000, len(positions), 60_000))  # cv2.remap's size limit
        ]
        return self._displace_vertices(
            to_curve(np.concatenate(displacements)), iou, grow=grow, single_component=False
        )

    def push_arc(self, iou: float, rng: Random, *, grow: bool) -> Mask | None:
        """Return the mask with one arc of its contour moved outwards (if `grow`) or inwards to `iou`.

        Of six random arcs, uses the one that least changes the distance to the image centre. Returns None on
        failure.
        """
        main_contour, mask = self._points[: self._contour_ends[0]], self._grid.mask
        arc_length = np.abs(main_contour - np.roll(main_contour, 1)).cumsum() + 1e-9
        arc_half_width = rng.uniform(0.22, 0.32) if grow else rng.uniform(0.26, 0.36)  # of the perimeter
        centre = complex(mask.x + mask.box[2] / 2, mask.y + mask.box[3] / 2)
        distance = math.sqrt(mask.area) * (1 / iou - 1 if grow else iou - 1)
        candidates = []
        for _ in range(6):
            weight = np.cos(
                np.pi
                / 2
                * (((arc_length / arc_length[-1] - rng.random()) % 1 - 0.5) / arc_half_width).clip(-1, 1)
            )
            outward = (main_contour * weight).sum() / weight.sum() - centre
            candidates.append((outward / (abs(outward) + 1e-9) * distance, weight))
        displacement, weight = min(
            candidates, key=lambda candidate: compute_centre_distance_change(mask, candidate[0] / 2)
        )
        displacements = np.zeros_like(self._points)
        displacements[: len(main_contour)] = weight * displacement
        return self._displace_vertices(displacements, iou, grow=grow, single_component=True)

    def _displace_vertices(
        self, displacements: Curve, iou: float, *, grow: bool, single_component: bool
    ) -> Mask | None:
        """Return the mask with its vertices moved by the multiple of `displacements` that gives `iou`.

        Modifies `displacements`. Returns None if no multiple does, or the mask would touch another image
        border.
        """
        edges = self._points[1:] - self._points[:-1]
        # Horizontal, vertical and diagonal edges, common in mouse-drawn polygons, keep their direction.
        for direction in (1, 1j, 1 + 1j, 1 - 1j):
            aligned = np.flatnonzero((edges / direction).imag == 0)
            tilt = ((displacements[aligned + 1] - displacements[aligned]) / direction).imag * direction * 0.5j
            displacements[aligned] += tilt
            displacements[aligned + 1] -= tilt
        mask, x, y = self._grid.mask, self._points.real, self._points.imag
        width, height = mask.size
        # A vertex on the image border stays on it.
        displacements.real[(x < 1) | (x >= width - 1)] = displacements.imag[(y < 1) | (y >= height - 1)] = 0
        # Scale by the polygon's area, so that one rasterization is nearly always enough.
        areas = [self._compute_polygon_area(self._points + amount * displacements) for amount in (0, 1)]
        displacements *= min(2.5, compute_area_change(mask, iou, grow) / max(1, abs(areas[1] - areas[0])))
        x, y = x + displacements.real, y + displacements.imag
        if count_touched_borders(
            (x.min(), y.min(), np.ptp(x), np.ptp(y)), (width, height)
        ) > count_touched_borders(mask.box, mask.size):
            return None
        return self._grid.search_amount(
            lambda amount: self._rasterize_contours(self._points + min(amount, 2) * displacements, grow),
            iou,
            grow=grow,
            single_component=single_component,
        )

    def _count_original_artifacts(self, grow: bool) -> list[int]:
        """Return how many pixels of the original mask each filter in `_ARTIFACT_FILTERS[grow]` changes."""
        if grow not in self._artifact_counts:
            patch = _crop_with_border(self._grid.bitmap)
            self._artifact_counts[grow] = [
                len(_find_artifacts(patch, *artifact_filter)) for artifact_filter in _ARTIFACT_FILTERS[grow]
            ]
        return self._artifact_counts[grow]

    def _compute_polygon_area(self, points: Curve) -> float:
        """Return the area of the main contour with vertices `points`, clipped to the image."""
        (width, height), main_contour = self._grid.mask.size, points[: self._contour_ends[0]]
        main_contour = main_contour.real.clip(0, width) + 1j * main_contour.imag.clip(0, height)
        return (
            abs(
                np.vdot(main_contour[:-1], main_contour[1:]).imag
                + (main_contour[-1].conjugate() * main_contour[0]).imag
            )
            / 2
        )

    def _rasterize_contours(self, points: Curve, grow: bool) -> Bitmap:
        """Return the bitmap of the contours with vertices `points`, rasterized as the original was."""
        grid = self._grid
        if isinstance(grid.mask.shape, Polygons):
            shape = Polygons([part.tobytes() for part in np.split(points, self._contour_ends[:-1])])
            return Mask.from_shape(shape, grid.mask.size).crop_bitmap(grid.window)
        filled = np.zeros_like(grid.bitmap)
        cv2.fillPoly(filled, np.split(to_points(points - self._window_origin), self._contour_ends[:-1]), (1,))
        filled = filled | grid.bitmap if grow else filled & grid.bitmap
        # Rounding, and crossing the original contour, leave one-pixel notches and sharp tips. Keep only
        # as many as the original has, the most isolated first.
        patch = _crop_with_border(filled)
        for (operation, kernel), max_count in zip(
            _ARTIFACT_FILTERS[grow], self._count_original_artifacts(grow), strict=True
        ):
            artifacts = _find_artifacts(patch, operation, kernel)
            columns, rows = artifacts[
                np.argsort(_count_nearby_artifacts(artifacts), kind="stable")[max_count:]
            ].T
            patch[rows, columns] ^= 1
        return filled


def _crop_with_border(bitmap: Bitmap) -> Bitmap:
    """Return a view of the non-zero part of `bitmap` with a border of 3 pixels."""
    x, y, width, height = cv2.boundingRect(bitmap)
    return bitmap[max(0, y - 3) : y + height + 3, max(0, x - 3) : x + width + 3]


def _count_nearby_artifacts(artifacts: np.ndarray) -> np.ndarray:
    """Return the number of `artifacts` within 2 pixels of each one; zeros if there are 500 or more."""
    if len(artifacts) >= 500:
        return np.zeros(len(artifacts))
    x, y = np.ascontiguousarray(artifacts.T)
    return np.count_nonzero((abs(x[:, None] - x) <= 2) & (abs(y[:, None] - y) <= 2), axis=1)


def _find_artifacts(bitmap: Bitmap, operation: int, kernel: np.ndarray) -> np.ndarray:
    """Return the x and y of each pixel of `bitmap` that the morphological `operation` changes."""
    coordinates = cv2.findNonZero(cv2.bitwise_xor(cv2.morphologyEx(bitmap, operation, kernel), bitmap))
    return np.zeros((0, 2), int) if coordinates is None else coordinates.reshape(-1, 2)
