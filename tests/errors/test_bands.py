"""Every proposal lies in its band and is the error that it claims to be, as others measure it."""

from itertools import islice
from random import Random

import numpy as np
import pytest
from pycocotools import mask as coco
from scipy.stats import kstest
from skimage.measure import label
from support.shapes import KINDS, compute_coco_iou, generate_edge_case_masks

from visverify.errors import Neighbour, Target, load_error_types
from visverify.errors.base import Region
from visverify.errors.jitter import jitter_shape
from visverify.geometry import shapes
from visverify.geometry.masks import Mask

ERRORS = load_error_types()
SIZE = (400, 300)
BOX_BANDS = {"box_slightly_off": (0.75, 0.85), "box_off": (0.5, 0.75), "box_very_off": (0.2, 0.5)}
MASK_BANDS = {
    "mask_eroded": (0.6, 0.85),
    "mask_dilated": (0.6, 0.85),
    "mask_missing_part": (0.6, 0.8),
    "mask_leak": (0.714, 0.833),
    "mask_shifted": (0.4, 0.7),
}


def make_target(bitmap, **fields):
    mask = Mask.from_bitmap(bitmap)
    return Target(mask.box, mask.size, mask.to_rle(), **fields)


def generate_proposals(name, target, seed=0, count=2):
    rng = Random(seed)
    return list(islice(ERRORS[name].generate_shapes(target, rng.random(), rng), count))


def sample_box(rng):
    width, height = (rng.choice([2, 9, 33, 120, side]) for side in SIZE)
    x, y = (
        rng.choice([0, rng.randint(0, max_offset), max_offset])
        for max_offset in (SIZE[0] - width, SIZE[1] - height)
    )
    return x, y, width, height


@pytest.mark.parametrize("name", BOX_BANDS)
def test_moved_boxes_are_in_band_and_inside_the_image(name):
    low, high = BOX_BANDS[name]
    checked_count = 0
    for seed in range(300):
        ground_truth = sample_box(Random(seed))
        for box, iou in generate_proposals(name, Target(ground_truth, SIZE), seed):
            assert low <= coco.iou([list(box)], [list(ground_truth)], [0])[0, 0] == pytest.approx(iou)
            assert iou < high
            assert all(isinstance(value, int) for value in box)
            assert min(box) >= 0
            assert box[0] + box[2] <= SIZE[0]
            assert box[1] + box[3] <= SIZE[1]
            assert box[:2] != ground_truth[:2]
            assert box[2:] != ground_truth[2:]
            checked_count += 1
    assert checked_count > 300


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", MASK_BANDS)
def test_corrupted_masks_are_in_band_and_of_their_type(name, kind):
    low, high = MASK_BANDS[name]
    success_count = 0
    for seed in range(8):
        ground_truth = generate_edge_case_masks(kind, seed).astype(bool)
        results = generate_proposals(name, make_target(ground_truth), seed)
        success_count += bool(results)
        for mask, iou in results:
            corrupted = coco.decode(shapes.to_coco(mask.to_rle())).astype(bool)
            lost, gained = ground_truth & ~corrupted, corrupted & ~ground_truth
            assert low <= compute_coco_iou(corrupted, ground_truth) == pytest.approx(iou)
            assert iou < high
            assert not lost.any() if name in ("mask_dilated", "mask_leak") else lost.any()
            assert not gained.any() if name in ("mask_eroded", "mask_missing_part") else gained.any()
            if name in ("mask_missing_part", "mask_leak"):
                assert 0.2 <= (lost | gained).sum() / ground_truth.sum() <= 0.4
                assert label(lost | gained).max() == 1
            if name == "mask_shifted":
                assert corrupted.sum() == ground_truth.sum()
    assert success_count >= 6 or kind not in ("blob", "ragged")


@pytest.mark.parametrize("name", ["mask_eroded", "mask_dilated"])
def test_an_offset_moves_every_side(name):
    ground_truth = make_target(generate_edge_case_masks("blob", 1))
    ((mask, _),) = generate_proposals(name, ground_truth, count=1)
    (x, y, width, height), (left, top, new_width, high) = ground_truth.box, mask.box
    gaps = np.array([left - x, top - y, x + width - left - new_width, y + height - top - high])
    assert (gaps * (1 if name == "mask_eroded" else -1) >= 2).all()


@pytest.mark.parametrize("name", [*BOX_BANDS, *MASK_BANDS])
def test_ious_cover_the_band_evenly(name):
    low, high = (BOX_BANDS | MASK_BANDS)[name]
    results = [
        generate_proposals(name, make_target(generate_edge_case_masks("blob", seed)), seed, 1)
        for seed in range(60)
    ]
    assert kstest([result[0][1] for result in results if result], "uniform", (low, high - low)).pvalue > 0.01


@pytest.mark.parametrize("name", [*BOX_BANDS, *MASK_BANDS])
def test_a_fuzzy_class_gets_no_mild_error(name):
    ious = [
        iou
        for s in range(15)
        for _, iou in generate_proposals(
            name, make_target(generate_edge_case_masks("blob", s), fuzzy=True), s
        )
    ]
    assert ious == [] if name == "box_slightly_off" else max(ious) < 0.75


@pytest.mark.parametrize("kind", KINDS)
def test_jittered_shapes_stay_correct(kind):
    ground_truth = generate_edge_case_masks(kind, 0)
    target = make_target(ground_truth)
    mask, box = (jitter_shape(region, Random(0)) for region in (target, Region(target.box, target.size)))
    assert mask is None or 0.92 <= compute_coco_iou(mask[0].bitmap(), ground_truth) < 1
    assert box is None or 0.92 <= coco.iou([list(box[0])], [list(target.box)], [0])[0, 0] < 1
    assert (mask and box) or kind in ("tiny", "thin", "whole frame")


def test_a_moved_box_never_fits_another_object_of_the_class():
    ground_truth = (100, 100, 80, 80)
    ((first, _),) = generate_proposals("box_off", Target(ground_truth, SIZE), count=1)
    again = generate_proposals(
        "box_off", Target(ground_truth, SIZE, neighbours=[Neighbour(first, SIZE, related=True)]), count=20
    )
    assert again
    assert all((coco.iou([list(box)], [list(first)], [0]) < 0.85 for box, _ in again))


def test_a_wrong_object_is_not_on_an_object_of_the_class():
    driver, walker, crowd, other_bus = (
        (20, 20, 35, 35),
        (300, 20, 40, 90),
        (300, 200, 90, 90),
        (10, 200, 150, 90),
    )
    neighbours = [Neighbour(driver, SIZE), Neighbour(walker, SIZE), Neighbour(crowd, SIZE, clear=False)]
    bus = Target((10, 10, 200, 120), SIZE, neighbours=[*neighbours, Neighbour(other_bus, SIZE, related=True)])
    assert generate_proposals("box_wrong_object", bus, count=9) == [(walker, 0)]


def test_a_background_box_overlaps_no_annotation():
    crowd = Neighbour((0, 150, 400, 150), SIZE, clear=False)
    results = generate_proposals(
        "box_background", Target((10, 10, 60, 60), SIZE, neighbours=[crowd]), count=9
    )
    assert results
    assert not coco.iou([list(b) for b, _ in results], [[10, 10, 60, 60], list(crowd.box)], [0, 0]).any()


def test_a_background_box_requires_exhaustive_labels():
    assert generate_proposals("box_background", Target((10, 10, 60, 60), SIZE, complete=False)) == []
