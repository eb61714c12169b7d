"""Two versions of an export are matched by image and geometry, and only clear differences are errors."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image
from support.painted_exports import format_row
from support.reviewed_exports import (
    CLASSES,
    SIZE,
    Label,
    ReviewedImage,
    count_errors,
    count_planted_errors,
    create_settings,
    generate_images,
    make_label,
    paint_image,
    sample_export,
    write_coco,
    write_images,
    write_versions,
)

from visverify import comparison
from visverify.exceptions import UserError
from visverify.geometry.masks import Mask
from visverify.sources.index import index_source
from visverify.sources.versions import photos
from visverify.sources.versions.mask_differences import find_synthetic_type

IMAGES = generate_images(30)
ORIGINALS = [image.original for image in IMAGES]
PLANTED = count_planted_errors(IMAGES)


@pytest.fixture(scope="module")
def corrected(tmp_path_factory):
    root = tmp_path_factory.mktemp("corrected")
    write_images(root / "images", IMAGES)
    return write_coco(root / "annotations/after.json", [image.corrected for image in IMAGES])


def compare_versions(corrected, original, **export):
    settings = create_settings({"path": str(corrected), "original": str(original), **export}, "unused")
    return sample_export(settings)[1].provenance["fruit"].review


def write_resized_coco(root):
    (root / "train").mkdir()
    for index, image in enumerate(IMAGES):
        resized = paint_image(index, image.corrected).resize((630, 420))
        resized.save(root / f"train/p{index}_jpg.rf.0a1b{index}.jpg", quality=60)
    write_coco(
        root / "train/_annotations.coco.json", ORIGINALS, file_name="p{0}_jpg.rf.0a1b{0}.jpg", scale=1.5
    )
    return root


def write_yolo_labels(root):
    names = CLASSES[::-1]
    (root / "classes.txt").write_text("\n".join(names))
    for index, labels in enumerate(ORIGINALS):
        rows = [format_row(names.index(label.name), *(label.polygon / SIZE).ravel()) for label in labels]
        (root / f"p{index}.txt").write_text("".join(rows))
    return root


def write_labelme(root):
    for index, labels in enumerate(ORIGINALS):
        shapes = [
            {"label": label.name.upper(), "points": label.polygon.tolist(), "shape_type": "polygon"}
            for label in labels
        ]
        data = {"version": "5.4.1", "flags": {}, "shapes": shapes, "imagePath": f"p{index}.jpg"}
        (root / f"p{index}.json").write_text(json.dumps(data))
    return root


def write_coco_labels(root):
    return write_coco(root / "before.json", ORIGINALS, seed=1)


@pytest.mark.parametrize("write", [write_coco_labels, write_resized_coco, write_yolo_labels, write_labelme])
def test_exactly_the_planted_errors_are_found(corrected, tmp_path, write):
    assert count_errors(compare_versions(corrected, write(tmp_path))) == PLANTED


def test_an_original_with_only_boxes_has_no_mask_errors(corrected, tmp_path):
    for index, labels in enumerate(ORIGINALS):
        objects = "".join(
            "<object><name>{}</name><bndbox><xmin>{:.0f}</xmin><ymin>{:.0f}</ymin><xmax>{:.0f}</xmax>"
            "<ymax>{:.0f}</ymax></bndbox></object>".format(name, *polygon.min(0) + 1, *polygon.max(0))
            for name, polygon in labels
        )
        (tmp_path / f"p{index}.xml").write_text(f"<annotation>{objects}</annotation>")
    assert count_errors(compare_versions(corrected, tmp_path)) == PLANTED - Counter(real_mask=999)


def test_renamed_copies_are_matched_by_their_bytes(corrected, tmp_path):
    for index in range(len(IMAGES)):  # Each takes the name of another image.
        shutil.copy(corrected.parents[1] / f"images/p{index}.jpg", tmp_path / f"p{(index + 1) % 30}.jpg")
    original = write_coco(tmp_path / "before.json", [ORIGINALS[-1], *ORIGINALS[:-1]])
    assert count_errors(compare_versions(corrected, original)) == PLANTED


@pytest.mark.parametrize(
    "alter",
    [
        lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
        lambda image: image.resize(SIZE, box=(8, 0, *SIZE)),
    ],
    ids=["flipped", "cropped"],
)
def test_a_photo_of_the_same_name_with_other_pixels_is_not_compared(corrected, tmp_path, alter):
    write_images(tmp_path / "images", IMAGES)
    alter(paint_image(0, IMAGES[0].corrected)).save(tmp_path / "images/p0.jpg")
    review = compare_versions(corrected, write_coco(tmp_path / "before.json", ORIGINALS))
    assert review.skipped.photos == {photos.OTHER_PIXELS: 1, photos.NO_CORRECTED_PHOTO: 1}


def test_small_differences_are_counted(corrected, tmp_path):
    skipped = compare_versions(corrected, write_coco_labels(tmp_path)).skipped.objects
    slight_count = sum(image.change == "slight" for image in IMAGES)
    assert skipped == dict.fromkeys(
        [comparison.SMALL_BOX_DIFFERENCE, comparison.SMALL_MASK_DIFFERENCE], slight_count
    )


def test_a_renamed_class_is_no_error(corrected, tmp_path):
    labels = [image.corrected for image in IMAGES]
    review = compare_versions(
        corrected, write_coco(tmp_path / "a.json", labels, names=["pepper", *CLASSES[1:]])
    )
    assert review.errors == []
    assert review.skipped.objects.keys() == {comparison.CLASS_LIST_CHANGE}


def test_a_class_that_the_review_introduced_has_no_missing_objects(corrected, tmp_path):
    labels = [[label for label in image.corrected if label.name != "plum"] for image in IMAGES]
    assert compare_versions(corrected, write_coco(tmp_path / "a.json", labels)).errors == []


def test_a_change_between_overlapping_classes_is_no_error(corrected, tmp_path):
    review = compare_versions(corrected, write_coco_labels(tmp_path), overlapping=[CLASSES])
    assert "real_class" not in count_errors(review)
    assert review.skipped.objects[comparison.COMPATIBLE_CLASS] == PLANTED["real_class"]


def test_versions_that_hardly_agree_are_refused(corrected, tmp_path):
    original = write_coco(tmp_path / "a.json", ORIGINALS, names=[*CLASSES[1:], CLASSES[0]])
    with pytest.raises(UserError, match=r"only \d+ of its \d+ labels.*exports\.fruit\.original_options"):
        compare_versions(corrected, original)


def test_labels_of_other_photos_are_refused(corrected, tmp_path):
    write_images(tmp_path / "images", others := generate_images(3, seed=5))
    original = write_coco(tmp_path / "a.json", [image.original for image in others])
    with pytest.raises(UserError, match="none of its 3 labelled photos is among the 30"):
        compare_versions(corrected, original)


def test_an_error_in_the_original_names_its_own_settings(corrected, tmp_path):
    write_yolo_labels(tmp_path)
    write_coco_labels(tmp_path)
    with pytest.raises(UserError, match=r"\{fruit: \{original_options: \{format: coco\}\}\}"):
        compare_versions(corrected, tmp_path)
    assert count_errors(compare_versions(corrected, tmp_path, original_options={"format": "yolo"})) == PLANTED


def list_outcomes(root, corrected, original, change_files=lambda original, corrected: None):
    """Return the sorted outcomes on one image, without those of unchanged labels."""
    images = [
        ReviewedImage([make_label(*spec) for spec in corrected], [make_label(*spec) for spec in original], "")
    ]
    export = write_versions(root, images)
    paths = [root / "annotations/before.json", root / "annotations/after.json"]
    files = [json.loads(path.read_text()) for path in paths]
    change_files(*files)
    for path, data in zip(paths, files, strict=True):
        path.write_text(json.dumps(data))
    [photo] = index_source(create_settings(export, "unused"), "fruit").photos
    outcomes = [result.outcome for annotation in photo.annotations for result in annotation.comparisons]
    return sorted(outcome for outcome in outcomes if "unchanged" not in outcome)


LEFT, RIGHT, FAR = ("plum", 20, 20, 80, 60), ("plum", 100, 20, 40, 60), ("lime", 300, 200, 50, 50)
UNCLEAR, SPLIT = comparison.UNCLEAR_MATCH, comparison.SPLIT_OR_MERGED


@pytest.mark.parametrize(
    ("corrected", "original", "expected"),
    [
        pytest.param([LEFT, RIGHT], [("plum", 20, 20, 120, 60)], [SPLIT, UNCLEAR], id="one label of two"),
        pytest.param(
            [LEFT, ("plum", 100, 40, 20, 20)], [("plum", 20, 20, 104, 60)], [SPLIT, UNCLEAR], id="split"
        ),
        pytest.param([LEFT, RIGHT], [LEFT, RIGHT, ("plum", 20, 20, 120, 60)], [UNCLEAR], id="group removed"),
        pytest.param([LEFT], [("lime", 45, 20, 80, 60)], [UNCLEAR, UNCLEAR], id="class and box"),
        pytest.param([LEFT], [("plum", 80, 20, 80, 60)], [UNCLEAR, UNCLEAR], id="barely overlapping"),
        pytest.param(
            [LEFT, ("lime", 60, 20, 80, 60)], [("plum", 40, 20, 80, 60)], [UNCLEAR] * 2, id="between two"
        ),
        pytest.param([LEFT, LEFT], [LEFT, LEFT], [], id="repeat in both versions"),
        pytest.param([LEFT], [LEFT, LEFT], ["real_duplicate"], id="repeat removed"),
        pytest.param(
            [LEFT, FAR], [("lime", *LEFT[1:]), ("plum", *FAR[1:])], ["real_class"] * 2, id="exchanged"
        ),
        pytest.param([LEFT, RIGHT], [LEFT], ["real_missing"], id="neighbour added"),
        pytest.param(
            [("plum", 20, 20, 6, 6)],
            [("plum", 21, 21, 6, 6)],
            [comparison.SMALL_BOX_DIFFERENCE, comparison.SMALL_MASK_DIFFERENCE],
            id="one pixel on a tiny object",
        ),
    ],
)
def test_only_a_clear_difference_is_an_error(tmp_path, corrected, original, expected):
    assert list_outcomes(tmp_path, corrected, original) == expected


def test_labels_that_became_a_crowd_are_not_spurious(tmp_path):
    def mark_crowd(original, corrected):
        corrected["annotations"][0]["iscrowd"] = 1

    outcomes = list_outcomes(tmp_path, [("plum", 10, 10, 250, 200), FAR], [LEFT, RIGHT, FAR], mark_crowd)
    assert set(outcomes) == {comparison.IGNORE_REGION}


def test_an_unreadable_original_label_does_not_make_its_object_missing(tmp_path):
    def remove_geometry(original, corrected):
        original["annotations"][0] |= {"bbox": None, "segmentation": None}

    assert list_outcomes(tmp_path, [LEFT, FAR], [LEFT, FAR], remove_geometry) == [comparison.IGNORE_REGION]


def make_disc(radius, x=100, is_cut=False):
    rows, columns = np.ogrid[:200, :200]
    is_cut_away = is_cut & (rows < 100) & (columns < x)
    return Mask.from_bitmap((np.hypot(rows - 100, columns - x) < radius) & ~is_cut_away)


@pytest.mark.parametrize(
    ("original", "corrected", "expected"),
    [
        (make_disc(40), make_disc(50), "mask_eroded"),
        (make_disc(60), make_disc(50), "mask_dilated"),
        (make_disc(50, is_cut=True), make_disc(50), "mask_missing_part"),
        (make_disc(50), make_disc(50, is_cut=True), "mask_leak"),
        (make_disc(50, x=120), make_disc(50), "mask_shifted"),
    ],
)
def test_a_mask_error_is_named_after_the_synthetic_type_most_like_it(original, corrected, expected):
    assert find_synthetic_type(original, corrected) == expected


def list_polygon_outcomes(root, corrected, original):
    """Return the outcomes of one object with these polygons in its two versions, without unchanged ones."""

    def set_polygons(*files):
        for data, points in zip(files, (original, corrected), strict=True):
            label = Label("plum", np.array(points, float))
            data["annotations"][0] |= {"bbox": label.box, "segmentation": [label.polygon.ravel().tolist()]}

    return list_outcomes(root, [LEFT], [LEFT], set_polygons)


def make_pentagon(left, top, right, bottom):
    """Return a rectangle with a triangle below it, since the reader takes a rectangle for a box."""
    return [(right, top), (right, bottom), ((left + right) / 2, bottom + 40), (left, bottom), (left, top)]


def make_comb(slot_width, slot_count):
    """Return `PENTAGON` with slots 130 px deep in its top edge."""
    lefts = [60 + index * 140 // slot_count for index in range(slot_count)]
    slots = [[(x, 50), (x, 180), (x + slot_width, 180), (x + slot_width, 50)] for x in lefts]
    return [*PENTAGON, *(point for slot in slots for point in slot)]


def add_protrusion(width):
    return [*PENTAGON, (100, 50), (100, 5), (100 + width, 5), (100 + width, 50)]


PENTAGON = make_pentagon(50, 50, 200, 200)


@pytest.mark.parametrize(
    ("corrected", "original", "expected"),
    [
        pytest.param(make_comb(14, 4), PENTAGON, [comparison.GAP_DIFFERENCE], id="narrow gaps"),
        pytest.param(make_comb(56, 1), PENTAGON, ["real_mask"], id="wide gap"),
        pytest.param(PENTAGON, add_protrusion(6), [comparison.THIN_PART_DIFFERENCE], id="strap"),
        pytest.param(PENTAGON, add_protrusion(30), ["real_box"], id="thick part"),
    ],
)
def test_a_labelling_convention_is_no_error(tmp_path, corrected, original, expected):
    assert list_polygon_outcomes(tmp_path, corrected, original) == expected


def test_a_difference_along_the_outline_is_no_mask_error(tmp_path):
    corrected, original = make_pentagon(50, 50, 66, 200), make_pentagon(48, 50, 68, 200)
    original[1:1] = [(68, 100), (74, 104), (68, 108)]  # One vertex is beyond the tolerance.
    assert comparison.SMALL_MASK_DIFFERENCE in list_polygon_outcomes(tmp_path, corrected, original)


def test_a_loose_box_around_an_unchanged_mask_is_an_error(tmp_path):
    def loosen_box(original, corrected):
        original["annotations"][0]["bbox"] = [20, 20, 100, 60]

    assert list_outcomes(tmp_path, [LEFT], [LEFT], loosen_box) == ["real_box"]


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        pytest.param([16, 17, 88, 66], comparison.SMALL_BOX_DIFFERENCE, id="four edges"),
        pytest.param([20, 20, 80, 72.6], "real_box", id="one edge outwards"),
        pytest.param([34, 20, 66, 60], "real_box", id="one edge inwards"),
    ],
)
def test_a_box_error_of_iou_083_must_show_on_one_edge(tmp_path, box, expected):
    def set_box(original, corrected):
        original["annotations"][0]["bbox"] = box

    assert list_outcomes(tmp_path, [LEFT], [LEFT], set_box) == [expected]


@pytest.mark.parametrize(("margin", "expected"), [(5, comparison.SMALL_MASK_DIFFERENCE), (12, "real_mask")])
def test_a_mask_error_must_be_wider_than_the_contour_of_a_long_object(tmp_path, margin, expected):
    original = ("plum", 20, 100 - margin, 380, 30 + 2 * margin)
    assert expected in list_outcomes(tmp_path, [("plum", 20, 100, 380, 30)], [original])
