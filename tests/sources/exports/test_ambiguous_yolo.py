"""YOLO class lists and rows that have two readings."""

import numpy as np
import pytest
from support.export_files import index_export
from support.painted_exports import (
    CLASSES,
    SIZE,
    Ellipse,
    count_masks,
    count_verified_targets,
    format_row,
    make_ellipses,
    make_yolo_files,
    parse_remedies,
)

from visverify.exceptions import UserError

ELLIPSES = make_ellipses()
#: Each is centred and half the image's size, so that its width and height are also a point near its centre.
CENTRED = [Ellipse(index % 3, 76 + index, 56 + index, 160, 120) for index in range(12)]


def index_with_class_list(root, lines, ellipses=ELLIPSES, files=None):
    return index_export(root, make_yolo_files(ellipses) | {"classes.txt": "\n".join(lines)} | (files or {}))


def list_labels(index):
    return sorted({annotation.label for photo in index.photos for annotation in photo.annotations})


@pytest.mark.parametrize("first_number", [0, 1])
@pytest.mark.parametrize(
    "line",
    [
        "{0} {1}",
        "{0}\t{1}",
        "{0},{1}",
        "{0}. {1}",
        "{0}) {1}",
        "{0} - {1}",
        "{0}: {1}",
        "{1} {0}",
        "{1}: {0}",
    ],
)
def test_numbers_that_count_the_lines_are_not_part_of_the_names(tmp_path, line, first_number):
    lines = [line.format(number, name) for number, name in enumerate(CLASSES, first_number)]
    assert count_verified_targets(index_with_class_list(tmp_path, lines)) == 12


@pytest.mark.parametrize(
    "lines",
    [
        ["0 fingers", "1 finger", "2 fingers"],
        ["grade 1", "grade 2", "grade 3"],
        ["10 yen", "2 euro", "5 cent"],
        ["0 tomato", "1 plum", "lime"],
    ],
)
def test_other_numbers_stay_in_the_names(tmp_path, lines):
    assert list_labels(index_with_class_list(tmp_path, lines)) == lines


def test_numbers_stay_in_the_names_if_another_list_has_them(tmp_path):
    lines = ["0 tomato", "1 plum", "2 lime"]
    assert (
        list_labels(index_with_class_list(tmp_path, lines, files={"data.yaml": f"names: {lines}"})) == lines
    )


@pytest.mark.parametrize(
    ("lines", "class_ids"),
    [
        (["1 tomato", "2 plum", "3 lime"], {1, 2}),
        (["0 tomato", "2 plum", "1 lime"], {0, 1, 2}),
        (["tomato,1", "plum,2", "lime,7"], {1, 2}),
    ],
)
def test_rows_that_fit_both_the_numbers_and_the_line_order_raise(tmp_path, lines, class_ids):
    ellipses = [ellipse for ellipse in ELLIPSES if ellipse.class_id in class_ids]
    with pytest.raises(UserError, match=r"classes\.txt: .* by its line, but \d by its number.*class_names"):
        index_with_class_list(tmp_path, lines, ellipses)


@pytest.mark.parametrize(
    "keypoints",
    [(0.5, 0.35, 0.95, 0.5, 0.65, 0.9), (0.45, 0.4, 0.9, 0.55, 0.4, 0.95), (0.47, 0.4, 0.55, 0.42)],
)
def test_centred_poses_of_two_keypoints_raise_until_declared(tmp_path, keypoints):
    with pytest.raises(UserError, match="look like keypoints") as raised:
        index_export(tmp_path, make_yolo_files(CENTRED, lambda ellipse: ellipse.get_yolo_row(*keypoints)))
    assert count_verified_targets(index_export(tmp_path, **parse_remedies(raised.value)[0])) == 12


@pytest.mark.parametrize("seed", range(4))
def test_pentagons_are_not_poses(tmp_path, seed):
    def format_pentagon(ellipse):
        return format_row(ellipse.class_id, *np.ravel(ellipse.get_vertices(5) / SIZE))

    assert (
        count_masks(index_export(tmp_path, make_yolo_files(make_ellipses(seed=seed), format_pentagon))) == 12
    )
