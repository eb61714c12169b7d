"""A mask stored as its bounding-box patch, so that operations scale with the object and not the image."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from visverify.geometry import boxes, shapes
from visverify.records import Box, Polygons, Rle, Size

Bitmap = NDArray[np.uint8]  #: zeros and ones


@dataclass(eq=False)
class Mask:
    patch: Bitmap  #: cropped to the mask's bounds; 0 x 0 if it is empty
    x: int
    y: int
    size: Size  #: of the image
    shape: Polygons | Rle | None = None  #: what it was rasterized from

    @classmethod
    def from_bitmap(cls, bitmap: NDArray, x: int = 0, y: int = 0, size: Size | None = None) -> Mask:
        """Return the non-zero pixels of `bitmap` at `x, y` in an image of `size` (default: its own)."""
        size = size or (bitmap.shape[1], bitmap.shape[0])
        left, top = max(0, -x), max(0, -y)
        visible = (bitmap[top : max(0, size[1] - y), left : max(0, size[0] - x)] != 0).view(np.uint8)
        offset_x, offset_y, width, height = cv2.boundingRect(visible)
        patch = np.ascontiguousarray(visible[offset_y : offset_y + height, offset_x : offset_x + width])
        return cls(patch, x + left + offset_x, y + top + offset_y, size)

    @classmethod
    def from_shape(cls, shape: Polygons | Rle, size: Size) -> Mask:
        """Return the validated `shape`, rasterized as pycocotools does in an image of `size`."""
        height = size[1]
        edges = shapes.decode_run_lengths(shapes.encode_mask(shape, size).counts).cumsum()
        edges = edges[: len(edges) // 2 * 2]  # where each run of ones starts and ends, down the columns
        if not len(edges):
            return cls(np.zeros((0, 0), np.uint8), 0, 0, size)
        left, right = int(edges[0]) // height, -(-int(edges[-1]) // height)
        runs = _compute_run_lengths(left * height, edges, right * height)
        columns = np.repeat((np.arange(len(runs)) & 1).astype(np.uint8), runs).reshape(-1, height)
        top, _, rows, _ = cv2.boundingRect(columns)
        patch = cv2.transpose(columns[:, top : top + rows])
        return cls(patch, left, top, size, shape)  # type: ignore[arg-type]

    @classmethod
    def from_coco(cls, mask: dict) -> Mask:
        """Return the mask of the COCO RLE `{"size": [height, width], "counts": ...}`."""
        height, width = mask["size"]
        counts = mask["counts"].decode() if isinstance(mask["counts"], bytes) else mask["counts"]
        return cls.from_shape(shapes.rle(height, width, counts), (width, height))

    def to_rle(self) -> Rle:
        """Return the mask as compressed COCO run lengths."""
        if isinstance(self.shape, Rle):
            return self.shape
        width, height = self.size
        columns = np.zeros((self.patch.shape[1], self.patch.shape[0] + 2), np.uint8)
        columns[:, 1:-1] = cv2.transpose(self.patch) if self.patch.size else 0
        flat = columns.ravel()
        column, row = np.divmod(np.flatnonzero(flat[1:] != flat[:-1]), columns.shape[1])
        edges = (self.x + column) * height + self.y + row
        if self.patch.shape[0] == height:  # A run can go on into the next column.
            edges, occurrences = np.unique(edges, return_counts=True)
            edges = edges[occurrences == 1]
        return shapes.from_runs(
            height, width, _compute_run_lengths(0, edges[edges < width * height], width * height)
        )

    @property
    def box(self) -> Box:
        return self.x, self.y, self.patch.shape[1], self.patch.shape[0]

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.patch))

    def crop_bitmap(self, window: Box, step: int = 1) -> Bitmap:
        """Return a new bitmap of every `step`th pixel of `window`, which may extend past the image."""
        x, y, width, height = window
        bitmap = np.zeros((-(-height // step), -(-width // step)), np.uint8)
        if boxes.compute_intersection_area(self.box, window):
            left, top = max(0, -((x - self.x) // step)), max(0, -((y - self.y) // step))
            visible = self.patch[y + top * step - self.y :: step, x + left * step - self.x :: step]
            visible = visible[: bitmap.shape[0] - top, : bitmap.shape[1] - left]
            bitmap[top : top + visible.shape[0], left : left + visible.shape[1]] = visible
        return bitmap

    def bitmap(self) -> Bitmap:
        """Return the mask at the size of the image."""
        return self.crop_bitmap((0, 0, *self.size))

    def compute_intersection_area(self, other: Mask) -> int:
        """Return the intersection area with `other`."""
        if not boxes.compute_intersection_area(self.box, other.box):
            return 0
        left, top = max(self.x, other.x), max(self.y, other.y)
        first_patch, second_patch = (mask.patch[top - mask.y :, left - mask.x :] for mask in (self, other))
        rows, columns = map(min, first_patch.shape, second_patch.shape, strict=False)
        return int(np.count_nonzero(first_patch[:rows, :columns] & second_patch[:rows, :columns]))

    def iou(self, other: Mask) -> float:
        intersection = self.compute_intersection_area(other)
        return intersection / (self.area + other.area - intersection) if intersection else 0.0

    def contains_point(self, x: int, y: int) -> bool:
        """Return whether the pixel at `x, y` is in the mask."""
        return bool(
            boxes.compute_intersection_area(self.box, (x, y, 1, 1)) and self.patch[y - self.y, x - self.x]
        )

    def translate_by(self, dx: int, dy: int) -> Mask:
        """Return the mask moved by `dx, dy`, without clipping it to the image."""
        return Mask(self.patch, self.x + dx, self.y + dy, self.size)

    @cached_property
    def contours(self) -> list[NDArray[np.int32]]:
        """The contours of all components and holes, pixel by pixel in patch coordinates, longest first."""
        contours, _ = cv2.findContours(self.patch, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        return sorted((contour.reshape(-1, 2) for contour in contours), key=len, reverse=True)  # type: ignore[misc]

    @cached_property
    def perimeter(self) -> int:
        return sum(map(len, self.contours))

    @cached_property
    def solidity(self) -> float:
        """The area of the main component divided by that of its convex hull."""
        main_contour = self.contours[0]
        return (cv2.contourArea(main_contour) + len(main_contour) / 2) / (
            cv2.contourArea(cv2.convexHull(main_contour)) + len(main_contour) / 2
        )


def _compute_run_lengths(start: int, edges: NDArray[np.int64], end: int) -> NDArray[np.int64]:
    """Return the lengths of the runs into which the offsets `edges` divide `start` to `end`."""
    offsets = np.concatenate(([start], edges, [end]))
    return offsets[1:] - offsets[:-1]
