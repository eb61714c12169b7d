"""Infer the meaning of the columns after a YOLO row's fifth, from all rows of an export."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from posixpath import dirname

import numpy as np
from numpy.typing import NDArray

from visverify.export_settings import LongRows, SixthColumn
from visverify.geometry import boxes
from visverify.sources.exports.box_formats import convert_box
from visverify.sources.exports.export import Export

type Row = Sequence[float]  #: the class id, then the coordinates; empty for a line that is not all numbers

_MAX_SAMPLED_ROWS = 500  #: for the pose test, which is quadratic in a row's length
_MAX_POSE_ROW_LENGTH = 1500  #: above a face mesh's 478 keypoints of three values
#: A pose row up to this length is also a plausible polygon, of at most five vertices. A higher value stops
#: more exports of centred polygons.
_MAX_SHORT_POSE_LENGTH = 11
#: Integers up to this are accepted as track ids or flags. As degrees they would barely rotate a box.
_MAX_HARMLESS_VALUE = 3
_MIN_TRACKER_ROW_COUNT = 5  #: Fewer rows with an unpaired number may be truncated polygons.


def infer_long_rows(export: Export, rows_by_file: dict[str, list[Row]]) -> LongRows:
    """Return what the rows of over six numbers are. Raise if they may be keypoints without flags."""
    rows = [(file, row) for file, file_rows in rows_by_file.items() for row in file_rows if len(row) > 6]
    if sum(has_visibility_flags(row) for _, row in rows) > len(rows) / 2:
        return "keypoints"
    if sum(_is_parallelogram(row) for _, row in rows) > len(rows) / 2:
        return "rotated_boxes"
    if (
        rows
        and all(len(row) == 7 for _, row in rows)
        and any(all(row[column].is_integer() for _, row in rows) for column in (5, 6))
    ):
        raise export.make_convention_error(
            rows[0][0],
            "rows have seven numbers and a column of integers, like a tracker's box, confidence and id",
            "long_rows",
            {"keypoints": "to use the first four coordinates as a box", "polygons": "if they are triangles"},
        )
    sample = rows[:: len(rows) // _MAX_SAMPLED_ROWS + 1]
    # Polygons of one length are rare, so they need less evidence against them.
    row_lengths = {len(row) for _, row in rows}
    min_irregular_share = 0.3 if len(row_lengths) == 1 else 0.7
    is_short = len(row_lengths) == 1 and max(row_lengths) <= _MAX_SHORT_POSE_LENGTH and len(sample) >= 5
    for dimension in (3, 2):
        enclosing = [(file, row) for file, row in sample if _encloses_keypoints(row, dimension)]
        if not enclosing or len(enclosing) < 0.7 * len(sample):
            continue
        irregular_count = sum(_is_irregular_outline(row, dimension) for _, row in enclosing)
        is_ambiguous = is_short and len(enclosing) >= 0.9 * len(sample)
        if is_ambiguous or irregular_count >= min_irregular_share * len(enclosing):
            file, row = enclosing[0]
            keypoint_count, extra_count = divmod(len(row) - 5, dimension)
            alternative = (
                f" (or add `kpt_shape: [{keypoint_count}, {dimension}]` beside `names` in data.yaml)"
            )
            raise export.make_convention_error(
                file,
                f"in {len(enclosing):,} of {len(sample):,} rows checked, the first four numbers are a box "
                "around all later points, so they look like keypoints and not polygons",
                "long_rows",
                {
                    "keypoints": "to use the boxes" + ("" if extra_count else alternative),
                    "polygons": "if they are outlines",
                },
            )
    return "polygons"


def strip_tracker_columns(export: Export, rows_by_file: dict[str, list[Row]]) -> bool:
    """Remove the confidence and track id that Ultralytics appends to polygons and rotated boxes.

    Returns whether `rows_by_file` had either. Raises for a confidence, unless `sixth_column` accepts it.
    """
    rows = [(file, row) for file, file_rows in rows_by_file.items() for row in file_rows if len(row) > 7]
    parities = {len(row) % 2 for _, row in rows}
    # A last value of 1 is also a vertex on the bottom edge.
    has_track_id = all(row[-1].is_integer() and row[-1] >= 0 for _, row in rows) and (
        parities == {0} or any(row[-1] > 1 for _, row in rows) or _ends_with_one(rows)
    )
    if len(rows) < _MIN_TRACKER_ROW_COUNT or not (parities == {0} or (parities == {1} and has_track_id)):
        return False
    column_count = 1 if parities == {0} else 2
    if not all(max(row[1:-column_count]) <= 1.5 for _, row in rows):
        return False  # The coordinates are in pixels.
    if (column_count == 2 or not has_track_id) and export.settings.sixth_column != "confidence":
        raise export.make_convention_error(
            rows[0][0],
            f"all {len(rows):,} polygon rows end with a number like a model's confidence"
            + (", then a track id" if has_track_id else ""),
            "sixth_column",
            {"confidence": "to accept predicted polygons as ground truth"},
        )
    for file_rows in rows_by_file.values():
        file_rows[:] = [row[:-column_count] if len(row) > 7 else row for row in file_rows]
    return True


def infer_sixth_column(export: Export, rows_by_file: dict[str, list[Row]]) -> SixthColumn | None:
    """Return "track_id", or None if the column has fractions. Raise if it may be an angle in degrees."""
    frames = [
        (file, rows)
        for file, file_rows in rows_by_file.items()
        if (rows := [row for row in file_rows if len(row) == 6])
    ]
    values = {row[5] for _, rows in frames for row in rows}
    if not all(value.is_integer() for value in values):
        return None
    largest = max(map(abs, values), default=0)
    is_single_track = len(values) == 1 and largest <= 10
    if largest <= _MAX_HARMLESS_VALUE or is_single_track or largest > 360:
        return "track_id"
    if objection := _find_track_objection(
        sorted(frames, key=lambda frame: _get_natural_key(frame[0])), values
    ):
        raise export.make_convention_error(
            frames[0][0],
            f"rows have a sixth number from {min(values):g} to {max(values):g} that does not behave like a "
            f"track id: {objection}",
            "sixth_column",
            {"degrees": "if it is the box's rotation", "track_id": "if it does not affect the box"},
        )
    return "track_id"


def has_visibility_flags(row: Row) -> bool:
    """Return whether `row` is a box followed by `x, y, visibility` triples."""
    return len(row) % 3 == 2 and set(row[7::3]) <= {0, 1, 2}


def _ends_with_one(rows: list[tuple[str, Row]]) -> bool:
    """Return whether every row ends with a 1 that is far below its polygon, and so is not a vertex."""
    return all(row[-1] == 1 for _, row in rows) and any(max(row[2:-2:2]) < 0.9 for _, row in rows)


def _is_parallelogram(row: Row) -> bool:
    """A rotated rectangle is a parallelogram once each axis is normalized."""
    return len(row) == 9 and all(
        abs(row[axis] - row[axis + 2] + row[axis + 4] - row[axis + 6]) < 0.004 for axis in (1, 2)
    )


def _get_keypoints(row: Row, dimension: int) -> NDArray[np.float64]:
    """Return the points after the box in `row`, without the absent ones, which are at or below zero."""
    end = len(row) - (len(row) - 5) % dimension  # A confidence and a track id may follow.
    points = np.reshape(row[5:end], (-1, dimension))[:, :2]
    return points[(points > 0).any(axis=1)]


def _encloses_keypoints(row: Row, dimension: int) -> bool:
    """Return whether the box in `row` is in the image and, enlarged by a fifth, has most keypoints."""
    if len(row) < 5 + dimension or len(row) > _MAX_POSE_ROW_LENGTH or max(map(abs, row)) > 1e9:
        return False
    if any(abs(row[axis] - 0.5) + row[axis + 2] / 2 > 0.55 for axis in (1, 2)):
        return False
    is_inside = (abs(_get_keypoints(row, dimension) - row[1:3]) <= 0.6 * np.array(row[3:5])).all(axis=1)
    return bool(is_inside.sum() >= 0.75 * len(is_inside))


def _is_irregular_outline(row: Row, dimension: int) -> bool:
    """Return whether `row` is implausible as a polygon.

    A small polygon near the image's centre also passes `_encloses_keypoints`. But in a pose, the first
    "vertex" is central, the second is a size unrelated to the others, and the edges often cross.
    """
    keypoints = _get_keypoints(row, dimension)
    if len(row) % 2 == 0 or not len(keypoints):
        return True
    center, size = np.array(row[1:3]), np.array(row[3:5])
    low, high = keypoints.min(axis=0), keypoints.max(axis=0)
    if dimension == 2 and (abs(center - (low + high) / 2) < (high - low) / 4).all():
        return True
    low, high = np.minimum(low, center), np.maximum(high, center)
    if np.linalg.norm(size - size.clip(low, high)) > np.linalg.norm(high - low):
        return True
    return _has_crossing_edges(np.reshape(row[1:], (-1, 2)))


def _has_crossing_edges(vertices: NDArray[np.float64]) -> bool:
    starts = vertices[:, 0] + 1j * vertices[:, 1]
    directions = np.roll(starts, -1) - starts
    # `sides[i, j]` is the cross product that tells on which side of edge i vertex j lies.
    sides = (directions.conj()[:, None] * (starts - starts[:, None])).imag
    straddles = sides * np.roll(sides, -1, axis=1) < -1e-12
    return bool((straddles & straddles.T).any())


def _find_track_objection(frames: list[tuple[str, list[Row]]], values: set[float]) -> str:
    """Return why the sixth column of `frames` is not a track id, or "" if it is one."""
    tracks: dict[tuple[str, float], list[tuple[int, Row]]] = defaultdict(list)
    for frame_index, (file, rows) in enumerate(frames):
        for row in rows:
            if row[5] >= 0:  # Trackers write -1 for an untracked object.
                tracks[dirname(file), row[5]].append((frame_index, row))
    if min(values) < -1:
        return "some values are negative"
    if all(_is_object_index([row[5] for row in rows]) for _, rows in frames):
        return ""
    steps = [step for track in tracks.values() for step in pairwise(track)]
    repeat_count = sum(before == after for (before, _), (after, _) in steps)
    if repeat_count > 0.05 * len(steps):
        return f"a value repeats within one image {repeat_count:,} times"
    change_count = sum(before[0] != after[0] for (_, before), (_, after) in steps)
    if change_count > 0.1 * len(steps):
        return f"a value changes its class {change_count:,} times"

    is_counter = min(values) <= 1 and len(values) >= 0.8 * (max(values) + 1)
    # A counter's values belong to one run of frames each, or first occur in increasing order.
    consecutive_count = sum(after - before == 1 for (before, _), (after, _) in steps)
    if is_counter and consecutive_count >= 0.5 * len(steps):
        return ""
    is_round = all(value % 5 == 0 for value in values)
    is_increasing = [
        tracks[first][0][0] <= tracks[second][0][0]
        for first, second in pairwise(sorted(tracks))
        if first[0] == second[0]
    ]
    is_dense = min(values) <= _MAX_HARMLESS_VALUE and len(values) >= 0.3 * max(values)
    if is_dense and not is_round and sum(is_increasing) >= 0.9 * len(is_increasing):
        return ""
    continuous_count = sum(
        after_index - before_index <= 2
        and boxes.iou(convert_box(before[1:5], "cxcywh"), convert_box(after[1:5], "cxcywh")) > 0.3
        for (before_index, before), (after_index, after) in steps
    )
    if not is_round and len(steps) >= len(tracks) and continuous_count >= 0.7 * len(steps):
        return ""
    return "the values neither count up from 0 or 1, nor follow a box through consecutive frames"


def _is_object_index(values: list[float]) -> bool:
    """Return whether `values` number the objects of one image from 0 or 1."""
    return min(values) in (0, 1) and len(set(values)) == len(values) == max(values) - min(values) + 1


def _get_natural_key(file: str) -> str:
    """Return a sort key by which `frame2` precedes `frame10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file)
