import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco
from shapely import box as rectangle
from support.shapes import compute_coco_iou, encode_bitmap

from visverify.geometry import boxes, shapes
from visverify.geometry.masks import Mask

quick_settings = settings(max_examples=150, derandomize=True, deadline=None, database=None)
bitmaps = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12))
integer_boxes = st.tuples(st.integers(0, 30), st.integers(0, 30), st.integers(1, 30), st.integers(1, 30))


@quick_settings
@given(bitmaps)
def test_run_lengths_are_those_of_pycocotools_both_ways(bitmap):
    expected = encode_bitmap(bitmap)
    assert (
        Mask.from_bitmap(bitmap).to_rle().counts
        == shapes.from_bitmap(bitmap).counts
        == expected["counts"].decode()
    )
    mask = Mask.from_coco(expected)
    assert (mask.bitmap() == bitmap).all()
    assert mask.area == 0 or list(mask.box) == coco.toBbox(expected).tolist()


@quick_settings
@given(arrays(bool, (2, 7, 11)))
def test_mask_iou_is_that_of_pycocotools(bitmap_pair):
    assert Mask.from_bitmap(bitmap_pair[0]).iou(Mask.from_bitmap(bitmap_pair[1])) == pytest.approx(
        compute_coco_iou(*bitmap_pair)
    )


@quick_settings
@given(integer_boxes, integer_boxes)
def test_box_iou_is_that_of_shapely(a, b):
    first, second = (rectangle(x, y, x + width, y + height) for x, y, width, height in (a, b))
    assert boxes.iou(a, b) == pytest.approx(first.intersection(second).area / first.union(second).area)


def test_polygons_cover_the_pixels_that_pycocotools_gives_them():
    parts = [[3.2, 1.5, 30.7, 4.1, 20, 18.9], [1, 1, 5, 5], [35, 2, 45, 2, 45, 25, 35, 12]]
    expected = coco.decode(coco.merge(coco.frPyObjects([parts[0], parts[2]], 20, 40)))
    assert (Mask.from_shape(shapes.polygons(parts), (40, 20)).bitmap() == expected).all()


def test_grey_edges_do_not_invert_a_mask():
    assert Mask.from_shape(shapes.from_bitmap(np.array([[255, 254, 0]], np.uint8)), (3, 1)).area == 2


def test_an_rle_is_resized_to_the_image_size():
    bitmap = np.zeros((1068, 1600), bool)
    bitmap[534:, 800:] = True
    assert shapes.compute_bounds(shapes.rescale_mask(shapes.from_bitmap(bitmap), (1, 1), (1024, 684))) == (
        512,
        342,
        512,
        342,
    )


@pytest.mark.parametrize(
    "make_shape",
    [
        lambda: shapes.polygons([[1, 1, 5, 5]]),
        lambda: shapes.polygons([[1, 1, 5, 5, float("nan"), 2]]),
        lambda: shapes.polygons([[1, 1, 5, 5, "x", 2]]),
        lambda: shapes.polygons([[0.0] * 200_002]),
        lambda: shapes.rescale_mask(shapes.polygons([[1, 1, 5, 5, 2e8, 2]]), (1, 1), (10, 10)),
        lambda: shapes.rle(4, 4, [1, 2]),
        lambda: shapes.rle(4, 4, [20, -4]),
        lambda: shapes.rle(4, 4, "12"),
        lambda: shapes.rle(4, 4, "é"),
        lambda: shapes.rle(10**6, 10**6, [10**12]),
    ],
)
def test_malformed_shapes_are_rejected_before_pycocotools(make_shape):
    with pytest.raises(shapes.InvalidShapeError):
        make_shape()
