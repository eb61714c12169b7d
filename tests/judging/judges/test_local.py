"""The local judge, with test doubles that segment and classify flat colors. No test here needs torch."""

import csv
import json
import subprocess
import sys
from random import Random

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco
from support.judge_dataset import make_row, run_judge, write_rows

from visverify import images
from visverify.cli import main
from visverify.judging.judges.local import calibration
from visverify.judging.judges.local import judge as local
from visverify.judging.judges.local.features import JudgeFeatureExtractor
from visverify.judging.judges.local.windows import select_window

COLORS = {"red": (220, 0, 0), "green": (0, 220, 0), "blue": (0, 0, 220)}
SIZE = 640, 400
#: Red and green are near each other; blue is far from both.
BOXES = {"red": (80, 60, 70, 90), "green": (170, 60, 60, 80), "blue": (480, 260, 100, 90)}


class ColorSegmenter:
    """Predicts the pixels of the color that is most frequent in the prompt."""

    input_size = 112

    def __init__(self):
        self.embedding_count = 0

    def embed_image(self, pixels):
        self.embedding_count += 1
        return pixels / 110 - 1

    def predict_from_boxes(self, embedding, corners):
        regions = [
            embedding[y0 : y1 + 1, x0 : x1 + 1] for x0, y0, x1, y1 in (corners * self.input_size).astype(int)
        ]
        logits = [embedding[..., region.sum(axis=(0, 1)).argmax()] for region in regions]
        return np.array(logits, np.float32), np.full(len(logits), 0.95)

    def predict_from_point(self, embedding, point):
        return self.predict_from_boxes(embedding, np.tile(point, (3, 2)))


class ColorEncoder:
    """Gives a cosine of about 0.14 for the name of the dominant color and 0 for others, as SigLIP might."""

    input_size = 32

    def embed_image(self, pixels):
        return np.eye(3)[pixels.sum(axis=(0, 1)).argmax()] * 0.14

    def embed_texts(self, texts):
        return np.array([[f" {name}." in text for name in COLORS] for text in texts], float)


@pytest.fixture
def segmenter(monkeypatch):
    segmenter = ColorSegmenter()
    monkeypatch.setattr(local, "load_extractor", lambda: JudgeFeatureExtractor(segmenter, ColorEncoder()))
    return segmenter


def draw_ellipse(box):
    x, y, width, height = box
    rows, columns = np.mgrid[: SIZE[1], : SIZE[0]] + 0.5
    return np.hypot((columns - x) / width - 0.5, (rows - y) / height - 0.5) <= 0.5


def draw_image(background=0):
    pixels = np.full((SIZE[1], SIZE[0], 3), background, np.uint8)
    for name, box in BOXES.items():
        pixels[draw_ellipse(box)] = COLORS[name]
    return pixels


def encode_mask(bitmap):
    rle = coco.encode(np.asfortranarray(bitmap, np.uint8))
    return {"size": rle["size"], "counts": rle["counts"].decode()}


def create_row(index, task, name, box, background=0, **fields):
    """Return a row that proposes `name` for `box`, or for the ellipse in it."""
    x, y, width, height = box
    pixels = draw_image(background)
    row = make_row(index, task, "test") | {"domain": "street", "proposed_class": name}
    if task == "classification":
        pixels = pixels[y : y + height, x : x + width]
        row["choice_options"] = list(COLORS)
    else:
        row["proposed_bbox"] = list(box)
    if task == "segmentation":
        point = [x + width // 2, y + height // 2]
        row |= {"proposed_mask": encode_mask(draw_ellipse(box)), "target_point": point}
    image = {"bytes": images.encode_jpeg(pixels), "path": None}
    return row | {"image": image, "photo_id": f"photo {background}"} | fields


def judge_rows(directory, rows):
    """Return the record of each of `rows`."""
    write_rows(directory, rows)
    records = run_judge(directory, directory / "out.jsonl", "local")[1]
    return [records[row["id"]] for row in rows]


def write_export(directory, labels, orientation=1):
    """Write a COCO export of one image, with a label for each `(name, fields)` of `labels`."""
    directory.mkdir()
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(draw_image(), orientation == 6)).save(directory / "a.jpg", exif=exif)
    export = {
        "images": [{"id": 0, "file_name": "a.jpg", "width": SIZE[0], "height": SIZE[1]}],
        "categories": [{"id": id, "name": name} for id, name in enumerate(COLORS)],
        "annotations": [
            {"id": id, "image_id": 0, "category_id": list(COLORS).index(name), **fields}
            for id, (name, fields) in enumerate(labels)
        ],
    }
    (directory / "labels.json").write_text(json.dumps(export))
    return directory


def check_export(export):
    """Run `check` with its default judge, and return the verdicts in the order of the annotations."""
    assert main(["check", str(export), "--out", str(export.parent / "checked")]) == 0
    table = csv.DictReader((export.parent / "checked/labels.csv").read_text("utf-8-sig").splitlines())
    return [row["verdict"] for row in sorted(table, key=lambda row: row["annotation"])]


@pytest.mark.parametrize(("task", "field"), [("detection", "box_quality"), ("segmentation", "mask_quality")])
def test_class_and_geometry_are_judged_separately(tmp_path, segmenter, task, field):
    proposals = [("blue", BOXES["blue"]), ("red", BOXES["blue"]), ("blue", (505, 270, 100, 90))]
    records = judge_rows(tmp_path, [create_row(n, task, *proposal) for n, proposal in enumerate(proposals)])
    assert [(r["annotation_correct"], r["class_correct"], r[field] == 5) for r in records] == [
        (True, True, True),
        (False, False, True),
        (False, True, False),
    ]


def test_classification_answers_the_verdict_and_the_choice(tmp_path, segmenter):
    rows = [create_row(n, "classification", name, BOXES["green"]) for n, name in enumerate(COLORS)]
    answers = [(record["annotation_correct"], record["choice"]) for record in judge_rows(tmp_path, rows)]
    assert answers == [(False, "green"), (True, "green"), (False, "green")]


@pytest.mark.parametrize(
    "fields", [{"target_point": [115, 105]}, {"proposed_mask": encode_mask(np.zeros(SIZE[::-1]))}]
)
def test_a_mask_that_excludes_the_target_point_or_is_empty_is_rejected(tmp_path, segmenter, fields):
    (record,) = judge_rows(tmp_path, [create_row(0, "segmentation", "blue", BOXES["blue"], **fields)])
    assert (record["p_correct"], record["mask_quality"]) == (0, 1)


@pytest.mark.parametrize("box", [(300, 0, 1, 400), (0, 0, 640, 400), (639, 399, 1, 1), (300, 300, 40, 40)])
@pytest.mark.parametrize("task", ["detection", "segmentation"])
def test_a_degenerate_or_background_shape_is_rejected(tmp_path, segmenter, task, box):
    (record,) = judge_rows(tmp_path, [create_row(0, task, "green", box)])
    assert record["annotation_correct"] is False


def test_answers_do_not_depend_on_ground_truth(tmp_path, segmenter):
    rows = [
        create_row(3 * m + n, task, name, BOXES["red"])
        for m, task in enumerate(local.LocalJudge.tasks)
        for n, name in enumerate(COLORS)
    ]
    visible_columns = {"task", "split", "domain", "image", "proposed_class", "choice_options"}
    visible_columns |= {"proposed_bbox", "proposed_mask", "target_point"}
    stripped_rows = [
        {column: row[column] for column in visible_columns & row.keys()}
        | {"id": row["id"][::-1], "is_correct": not row["is_correct"]}
        for row in rows
    ]
    for row in rows[3:]:
        row |= {"gt_bbox": BOXES["green"], "gt_mask": encode_mask(draw_ellipse(BOXES["green"]))}
    replies = [
        [[reply["text"] for reply in record["replies"].values()] for record in judge_rows(tmp_path / name, x)]
        for name, x in (("full", rows), ("stripped", stripped_rows))
    ]
    assert replies[0] == replies[1]


def test_nearby_labels_share_an_embedding_although_rows_alternate_between_photos(tmp_path, segmenter):
    boxes = [(40, 40, 110, 110), (60, 50, 120, 100), BOXES["blue"]]
    proposals = [(box, background) for box in boxes for background in (0, 20)]
    judge_rows(tmp_path, [create_row(n, "detection", "red", *x) for n, x in enumerate(proposals)])
    assert segmenter.embedding_count == 4


def test_an_answer_does_not_depend_on_the_labels_before_it(tmp_path, segmenter):
    rows = [create_row(n, "detection", name, box) for n, (name, box) in enumerate(BOXES.items())]
    forward, backward = judge_rows(tmp_path / "a", rows), judge_rows(tmp_path / "b", rows[::-1])
    assert [record["p_correct"] for record in forward] == [record["p_correct"] for record in backward[::-1]]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"proposed_bbox": None}, "`proposed_bbox` None"),
        ({"proposed_bbox": [700, 0, 10, 10]}, "not a box within its image"),
        ({"proposed_mask": None}, "`proposed_mask`"),
        ({"proposed_mask": encode_mask(np.ones((10, 10)))}, "640 x 400"),
        ({"image": {"bytes": b"text", "path": None}}, "item"),
    ],
)
def test_a_malformed_row_is_an_error_that_names_it(tmp_path, segmenter, capsys, fields, message):
    row = create_row(0, "segmentation", "red", BOXES["red"], **fields)
    write_rows(tmp_path, [row])
    assert run_judge(tmp_path, tmp_path / "out.jsonl", "local") == (2, {})
    error = capsys.readouterr().err
    assert row["id"] in error
    assert message in error


@pytest.mark.parametrize("orientation", [1, 6])
def test_check_uses_the_local_judge_by_default(tmp_path, segmenter, orientation):
    labels = [
        ("red", {"bbox": BOXES["red"]}),
        ("red", {"bbox": BOXES["green"]}),
        ("green", {"bbox": (185, 70, 60, 80)}),
        ("blue", {"bbox": BOXES["blue"], "segmentation": encode_mask(draw_ellipse(BOXES["blue"]))}),
        ("blue", {"bbox": (480, 260, 100, 90), "segmentation": [[480, 260, 580, 260, 530, 350]]}),
    ]
    verdicts = check_export(write_export(tmp_path / "export", labels, orientation))
    assert verdicts == ["accept", "reject", "reject", "accept", "reject"]


def test_check_judges_an_export_with_one_class(tmp_path, segmenter):
    export = write_export(tmp_path / "export", [("red", {"bbox": BOXES[name]}) for name in ("red", "blue")])
    assert check_export(export) == ["accept", "reject"]


@pytest.mark.parametrize(("options", "code"), [([], 2), (["--dry-run"], 0)])
def test_without_torch_only_a_dry_run_works_and_the_error_names_the_extra(tmp_path, options, code):
    export = write_export(tmp_path / "export", [("red", {"bbox": BOXES["red"]})])
    script = "import sys; sys.modules['torch'] = None; from visverify.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "check", export, "--out", tmp_path / "checked", *options]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "pip install -e '.[local]'" in result.stderr) == (code, bool(code))


def test_a_window_contains_its_box_and_lies_within_the_image():
    rng = Random(0)
    for _ in range(5000):
        size = [round(2 ** rng.uniform(0, 13)) for _ in range(2)]
        extent = [max(1, round(side * rng.random() ** 3)) for side in size]
        start = [rng.randint(0, side - length) for side, length in zip(size, extent, strict=True)]
        window = select_window((*start, *extent), size)
        for axis in (0, 1):
            assert 0 <= window[axis] <= start[axis]
            assert start[axis] + extent[axis] <= window[axis] + window[axis + 2] <= size[axis]


def test_combined_probabilities_match_a_simulation():
    rng = np.random.default_rng(0)
    outcomes = rng.choice(4, 400_000, p=[0.5, 0.15, 0.275, 0.075])  # correct, class, geometry, both
    # Each detector says "correct" with these rates, so that its posterior at equal priors is 0.8 or 0.6.
    class_says_correct = rng.random(len(outcomes)) < np.where(outcomes % 2, 0.2, 0.8)
    geometry_says_correct = rng.random(len(outcomes)) < np.where(outcomes >= 2, 0.4, 0.6)
    expected = np.mean(outcomes[class_says_correct & ~geometry_says_correct] == 0)
    assert calibration.combine_probabilities(0.8, 0.4) == pytest.approx(expected, abs=0.01)
