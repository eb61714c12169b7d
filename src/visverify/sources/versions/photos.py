"""Pair the images of two versions of an export, which may rename, move, re-encode or resize them."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from visverify import images
from visverify.hashing import compute_sha256
from visverify.iterables import group_by_key
from visverify.records import Photo, Size
from visverify.sources.exports.pairing import get_stem, normalize_name

NO_ORIGINAL_PHOTO = "photo has no labels in the original version"
NO_CORRECTED_PHOTO = "photo has no labels in the corrected version"
OTHER_PIXELS = "photo of the same name has other pixels or another orientation in the original version"

_DECODED_SIDE, _THUMBNAIL_SIZE = 512, (48, 48)
#: Of 255, between thumbnails: the mean, and the largest of any pixel. They admit re-encoding and resizing.
#: Higher values would also admit a crop or the next frame of a video, whose labels differ for that reason.
_MAX_MEAN_DIFFERENCE, _MAX_PIXEL_DIFFERENCE = 3, 40
_MAX_SAME_NAME_COUNT = 8  #: compared by their pixels; more would make pairing quadratic
_ROBOFLOW_SUFFIX = re.compile(r"(_(jpe?g|png|bmp|webp|tiff?))?\.rf\.[0-9a-z]+$")


class LabelledFrame(NamedTuple):
    """An image as its annotations see it."""

    photo: Photo
    size: Size  #: after `orientation`
    orientation: int  #: the EXIF orientation that the coordinates follow; 1 if they ignore the tag


def pair_frames(
    corrected: Sequence[LabelledFrame], originals: Sequence[LabelledFrame]
) -> list[LabelledFrame | str]:
    """Return, for each of `corrected`, the one of `originals` that shows the same pixels, or why none does.

    The same file comes first, then the same name with the same pixels, then the same bytes under any name.
    """
    get_checksum = cache(lambda url: compute_sha256(Path(url)))
    by_file = group_by_key(originals, lambda frame: (frame.photo.url, frame.orientation))
    by_path = group_by_key(originals, lambda frame: normalize_name(frame.photo.id))
    by_name = group_by_key(originals, _get_name)

    def get_content_key(frame: LabelledFrame) -> tuple[str, int]:
        return get_checksum(frame.photo.url), frame.orientation

    group_by_content = cache(lambda: group_by_key(originals, get_content_key))

    def find_original(frame: LabelledFrame) -> LabelledFrame | str:
        if same_file := by_file.get((frame.photo.url, frame.orientation)):
            return same_file[0]
        same_name_frames = by_name.get(_get_name(frame), [])
        for candidates in (
            by_path.get(normalize_name(frame.photo.id), []),
            same_name_frames[:_MAX_SAME_NAME_COUNT],
        ):
            matches = [other for other in candidates if get_content_key(other) == get_content_key(frame)] or [
                other for other in candidates if _has_same_pixels(frame, other)
            ]
            if len(matches) == 1:
                return matches[0]
        if len(copies := group_by_content().get(get_content_key(frame), [])) == 1:
            return copies[0]
        return OTHER_PIXELS if same_name_frames and not copies else NO_ORIGINAL_PHOTO

    return list(map(find_original, corrected))


def _get_name(frame: LabelledFrame) -> str:
    """Return the file name without its directory, its extension, or the suffix of a Roboflow version."""
    return _ROBOFLOW_SUFFIX.sub("", normalize_name(get_stem(frame.photo.id)))


def _create_thumbnail(frame: LabelledFrame) -> images.Pixels:
    # Decoding straight to the thumbnail would round a JPEG up to whole blocks, and so shift its content.
    size = images.fit_size(frame.size, _DECODED_SIDE)
    pixels = images.decode_image(Path(frame.photo.url).read_bytes(), size, frame.orientation)
    return np.asarray(cv2.resize(pixels, _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA), np.uint8)


def _has_same_pixels(first: LabelledFrame, second: LabelledFrame) -> bool:
    try:
        thumbnails = _create_thumbnail(first), _create_thumbnail(second)
    except images.UnreadableImageError:
        return False
    difference = np.abs(np.subtract(*thumbnails, dtype=np.int16)).mean(axis=2)
    return bool(difference.mean() <= _MAX_MEAN_DIFFERENCE and difference.max() <= _MAX_PIXEL_DIFFERENCE)
