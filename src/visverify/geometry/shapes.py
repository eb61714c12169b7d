"""Validate source masks before they reach pycocotools, which hangs or crashes on malformed ones."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco

from visverify.images import MAX_PIXELS
from visverify.records import Polygons, Rle, Size

MAX_VERTICES = 100_000


class InvalidShapeError(ValueError):
    """A mask that cannot be used. The message is the reason that the report counts."""


def polygons(parts: Sequence[Sequence[float]]) -> Polygons:
    """Return flat `x1, y1, x2, y2, ...` `parts` as one mask, omitting parts of under three points."""
    try:
        if sum(map(len, parts)) > 2 * MAX_VERTICES:
            raise InvalidShapeError(f"polygon of over {MAX_VERTICES:,} vertices")
        arrays = [np.asarray(part, dtype=np.float64) for part in parts if len(part) >= 6]
    except InvalidShapeError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidShapeError("polygon is not a list of numbers") from error
    if not arrays:
        raise InvalidShapeError("polygon of under three points")
    if any(array.ndim != 1 or len(array) % 2 or not np.isfinite(array).all() for array in arrays):
        raise InvalidShapeError("polygon is not pairs of finite numbers")
    return Polygons([array.tobytes() for array in arrays])


def get_vertices(mask: Polygons) -> list[NDArray[np.float64]]:
    """Return each part of `mask` as an n x 2 array."""
    return [np.frombuffer(part).reshape(-1, 2) for part in mask.parts]


def list_coordinates(mask: Polygons) -> list[list[float]]:
    """Return each part of `mask` as COCO's flat list `x1, y1, x2, y2, ...`."""
    return [vertices.ravel().tolist() for vertices in get_vertices(mask)]


def encode_mask(mask: Polygons | Rle, size: Size) -> Rle:
    """Return the validated `mask` as run lengths, rasterized as pycocotools does in an image of `size`."""
    if isinstance(mask, Rle):
        return mask
    width, height = size
    parts = coco.frPyObjects(list_coordinates(mask), height, width)
    return Rle(height, width, (parts[0] if len(parts) == 1 else coco.merge(parts))["counts"].decode())


def rle(height: int, width: int, counts: str | Sequence[int]) -> Rle:
    """Return the validated mask of `counts`, which are compressed or plain COCO run lengths."""
    if not (height > 0 and width > 0 and height * width <= MAX_PIXELS):
        raise InvalidShapeError("RLE has an impossible size")
    try:
        runs = decode_run_lengths(counts) if isinstance(counts, str) else np.asarray(counts, dtype=np.int64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidShapeError("RLE is malformed") from error
    area = height * width
    if runs.ndim != 1 or not len(runs) or runs.min() < 0 or runs.max() > area or runs.sum() != area:
        raise InvalidShapeError("RLE runs do not sum to its size")
    return Rle(height, width, counts) if isinstance(counts, str) else from_runs(height, width, runs)


def decode_run_lengths(counts: str) -> NDArray[np.int64]:
    """Return the runs of compressed `counts`: five bits per character, each relative to two runs before."""
    codes = np.frombuffer(counts.encode("ascii"), np.uint8) - np.uint8(48)
    if not len(codes) or codes.max() > 63 or codes[-1] & 32:
        raise ValueError("not compressed RLE")
    ends = (codes < 32).nonzero()[0]
    # A run's last character has its sign and its highest bits. Few runs have more than one or two others.
    runs = (codes[ends].astype(np.int64) ^ 16) - 16
    longer = np.arange(len(ends))
    for distance in range(1, 7):
        longer = longer[
            codes[ends[longer] - distance] >= 32
        ]  # Before the first run lies the end of the last.
        if not len(longer):
            runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
            return runs
        runs[longer] = runs[longer] << 5 | codes[ends[longer] - distance] & 31
    raise ValueError("run too long")


def from_runs(height: int, width: int, runs: NDArray[np.int64]) -> Rle:
    """Return the plain run lengths `runs`, compressed. They are not validated."""
    packed = coco.frPyObjects({"size": [height, width], "counts": runs}, height, width)
    return Rle(height, width, packed["counts"].decode("ascii"))


def from_bitmap(bitmap: NDArray) -> Rle:
    """Return the RLE of the non-zero pixels of the full-image `bitmap`."""
    packed = coco.encode(cv2.transpose((bitmap != 0).view(np.uint8)).T)
    return Rle(bitmap.shape[0], bitmap.shape[1], packed["counts"].decode("ascii"))


def to_coco(mask: Rle) -> dict:
    """Return `mask` as the `segmentation` of a COCO annotation."""
    return {"size": [mask.height, mask.width], "counts": mask.counts}


def rescale_mask(mask: Polygons | Rle, scale: tuple[float, float], size: Size) -> Polygons | Rle:
    """Return `mask` for an image of `size`. Vertices are multiplied by `scale`; an RLE is resized."""
    if isinstance(mask, Rle):
        if (mask.width, mask.height) == size:
            return mask
        columns = coco.decode(to_coco(mask)).T
        return from_bitmap(cv2.resize(columns, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT).T)
    parts = [part * scale for part in get_vertices(mask)]
    if any(part.min() < -max(size) or part.max() > 2 * max(size) for part in parts):
        raise InvalidShapeError("polygon lies far outside the photo")
    return Polygons([part.tobytes() for part in parts])


def compute_bounds(mask: Polygons | Rle) -> tuple[float, float, float, float]:
    """Return the x, y, width and height of `mask`."""
    if isinstance(mask, Rle):
        x, y, width, height = coco.toBbox(to_coco(mask)).tolist()
        return x, y, width, height
    points = np.concatenate(get_vertices(mask))
    (x, y), (right, bottom) = points.min(0).tolist(), points.max(0).tolist()
    return x, y, right - x, bottom - y
