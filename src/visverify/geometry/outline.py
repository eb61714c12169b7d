"""Contour features of a mask, and synthesis of new contours in the same style."""

import math
from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray

from visverify.geometry.masks import Mask

Curve = NDArray[np.complex128]  #: a closed curve, as x + iy

_PIXEL_GRID_TOLERANCE = 0.9  #: pixels; smaller deviations come from rasterization, not the annotator
_TURN_STRIDES = np.array([[4], [16], [-4], [-16]])


def compute_shape_features(mask: Mask) -> list[float]:
    """Return 19 shape features of `mask`, each scaled so that a difference of 1 is clearly visible.

    In order: box fill, concavity, compactness, roughness, vertex spacing at two tolerances, coarse vertex
    count, longest edge, fractions of axis-aligned and of diagonal edges, maximum and minimum turn angle
    at two strides, centroid offset, second moment, fraction of straight runs of 4 pixels, component count
    and hole count.
    """
    main_contour, area = mask.contours[0], mask.area
    length, curve = cv2.arcLength(main_contour, True) + 4, to_curve(main_contour)
    fine, coarse = simplify_contour(main_contour), simplify_contour(main_contour, 1 + 0.025 * math.sqrt(area))
    segments = _compute_segments(to_curve(simplify_contour(main_contour, 0.5)))
    segment_lengths = np.abs(segments)
    # Turn angles at a short and a long stride.
    chords = curve.take(np.arange(0, len(curve), 2) + _TURN_STRIDES, mode="wrap") - curve[::2]
    turn_angles = np.angle(-chords[:2] * chords[2:].conj())
    short_chords = np.diff(curve[::2])
    moments = cv2.moments(fine)
    hole_count = sum(cv2.contourArea(contour, True) > 0 for contour in mask.contours)
    return [
        4 * area / mask.patch.size,
        0.6 * math.log(1.02 - min(1, mask.solidity)),
        1.5 * math.log(length * length / (cv2.contourArea(main_contour) + length / 2)),
        0.7 * math.log(0.01 + max(0, length / (cv2.arcLength(coarse, True) + 4) - 1.03)),
        1.2 * math.log(length / len(segments)),
        1.2 * math.log(length / len(fine)),
        1.2 * math.log(len(coarse)),
        0.7 * math.log(1e-3 + float(np.abs(_compute_segments(to_curve(fine))).max()) / length),
        4.0 * float(segment_lengths @ (segments.real * segments.imag == 0)) / length,
        4.0 * float(segment_lengths @ (abs(segments.real) == abs(segments.imag))) / length,
        *(0.8 * turn_angles.max(1)).tolist(),
        *(0.8 * turn_angles.min(1)).tolist(),
        5.0
        * math.hypot(
            *(np.array([moments["m10"], moments["m01"]]) / (moments["m00"] or 1) / mask.box[2:] - 0.5)
        ),
        0.8 * math.log(0.01 + max(0, math.tau * (moments["nu20"] + moments["nu02"]) - 1)),
        8.0 * int(np.count_nonzero(short_chords[1:] == short_chords[:-1])) / max(1, len(short_chords)),
        0.8 * math.log(max(1, len(mask.contours) - hole_count)),
        0.6 * math.log(1 + hole_count),
    ]


class ContourStyle:
    """The vertex spacing and fine detail of a mask's contour.

    A new boundary that copies both cannot be told from the annotator's by its texture.
    """

    def __init__(self, mask: Mask) -> None:
        main_contour = mask.contours[0]
        self.curve = to_curve(main_contour)
        self.vertex_spacing = len(main_contour) / len(simplify_contour(main_contour))
        self.smoothing_sigma = min(16, max(2.0, 0.03 * math.sqrt(mask.area)))

    def sample_noise(self, rng: Random) -> Curve:
        """Return the contour's high-frequency residual, in tangent coordinates, at a random phase."""
        smoothed = _smooth_curve(self.curve, self.smoothing_sigma * rng.uniform(0.6, 1.8))
        residual = (self.curve - smoothed) * _compute_tangents(smoothed).conj()
        return np.roll(residual - residual.mean(), rng.randrange(len(residual))) * rng.uniform(0.6, 1.3)

    def trace_polygon(
        self, cells: NDArray[np.int32], cell_size: int, contour_noise: Curve
    ) -> NDArray[np.int32]:
        """Return the grid contour `cells` as a pixel polygon with `contour_noise` and this vertex spacing."""
        smoothed = _smooth_curve(to_curve(cells), 1.0) * cell_size
        if cell_size > 1:
            positions = np.arange(len(smoothed) * cell_size) / cell_size
            smoothed = np.interp(
                positions, np.arange(len(smoothed) + 1), np.append(smoothed, smoothed[0])
            ).astype(complex)
        curve = smoothed + np.resize(contour_noise, len(smoothed)) * _compute_tangents(smoothed)
        points = curve.view(np.float64).reshape(-1, 2).astype(np.float32)
        for tolerance in (0.5, 0.7, 0.9, 1.2, 1.6, 2.2, 3.0):
            polygon = cv2.approxPolyDP(points, tolerance, True)
            if len(polygon) <= max(8, 1.15 * len(points) / self.vertex_spacing):
                break
        return polygon.reshape(-1, 2).round().astype(np.int32)


def to_curve(points: NDArray) -> Curve:
    """Return the x, y pairs of `points` as complex numbers."""
    return points.astype(np.float64).view(np.complex128).ravel()


def to_points(curve: Curve) -> NDArray[np.int32]:
    """Return `curve` as an n x 2 array of rounded pixel coordinates."""
    return curve.view(np.float64).reshape(-1, 2).round().astype(np.int32)


def simplify_contour(
    contour: NDArray[np.int32], tolerance: float = _PIXEL_GRID_TOLERANCE
) -> NDArray[np.int32]:
    """Return the vertices of a polygon within `tolerance` pixels of `contour`."""
    return cv2.approxPolyDP(contour, tolerance, True).reshape(-1, 2)  # type: ignore[return-value]


def _roll_forward(curve: Curve) -> Curve:
    return np.concatenate((curve[-1:], curve[:-1]))


def _compute_segments(curve: Curve) -> Curve:
    """Return the vector to each point of `curve` from the point before it."""
    return curve - _roll_forward(curve)


def _compute_tangents(curve: Curve) -> Curve:
    """Return the unit tangent at each point of `curve`."""
    segments = _compute_segments(curve)
    return segments / (np.abs(segments) + 1e-9)


def _smooth_curve(curve: Curve, sigma: float) -> Curve:
    """Return the closed `curve` after a Gaussian filter of `sigma` points."""
    radius = math.ceil(2.5 * sigma)
    kernel = cv2.getGaussianKernel(2 * radius + 1, sigma).ravel()
    return np.convolve(curve.take(np.arange(-radius, len(curve) + radius), mode="wrap"), kernel, "valid")
