import json
import subprocess
import sys

import numpy as np
import pytest
from pycocotools import mask as coco
from support.judge_dataset import make_row, run_judge_with_server, write_rows
from support.shapes import compute_coco_iou, encode_bitmap, generate_edge_case_masks

from visverify import api
from visverify.tasks import TASKS

GLOBAL_STATE_SCRIPT = """
import warnings
import cv2, numpy, pycocotools.mask, simplejpeg
from PIL import Image

def get_state():
    return cv2.getNumThreads(), cv2.utils.logging.getLogLevel(), Image.MAX_IMAGE_PIXELS, warnings.filters[:]

cv2.setNumThreads(3)
print(get_state())
import visverify.api
print(get_state())
"""


def test_import_changes_no_global_state():
    before, after = subprocess.check_output([sys.executable, "-c", GLOBAL_STATE_SCRIPT]).splitlines()
    assert after == before


@pytest.mark.parametrize("iou", [0.1, 0.35, 0.6, 0.8, 0.95])
def test_damage_box(iou):
    box = api.damage_box([100, 80, 120, 90], iou, size=(640, 480), seed=3)
    assert coco.iou([list(box)], [[100, 80, 120, 90]], [0])[0, 0] == pytest.approx(iou, abs=0.02)
    assert box == api.damage_box([100, 80, 120, 90], iou, size=(640, 480), seed=3)


@pytest.mark.parametrize(
    "error", ["mask_eroded", "mask_dilated", "mask_missing_part", "mask_leak", "mask_shifted"]
)
def test_damage_mask_takes_an_array_or_an_rle(error):
    ground_truth = generate_edge_case_masks("blob", 0)
    corrupted = api.damage_mask(ground_truth * 255, 0.7, error=error)
    assert compute_coco_iou(corrupted, ground_truth) == pytest.approx(0.7, abs=0.02)
    assert (corrupted == api.damage_mask(encode_bitmap(ground_truth), 0.7, error=error)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: api.damage_box([0, 0, 2, 2], 0.9, size=(9, 9)), "no proposal within 0.02 of iou=0.9"),
        (lambda: api.damage_box([0, 0, 50, 50], 1.5, size=(99, 99)), "between 0 and 1"),
        (lambda: api.damage_box([200, 0, 5, 5], 0.5, size=(99, 99)), "outside"),
        (lambda: api.damage_mask(np.zeros((5, 5)), 0.7), "empty"),
        (lambda: api.damage_mask(np.ones((5, 5, 3)), 0.7), "height x width"),
        (lambda: api.damage_mask(np.ones((5, 5)), 0.7, error="box_off"), "mask_eroded"),
        (lambda: api.build_prompt({"task": "boxes"}), "must be one of classification.*not 'boxes'"),
        (lambda: api.build_prompt(make_row(1, "detection", "test"), "choice"), "box_quality for a detection"),
        (lambda: api.parse_reply(make_row(1, "detection", "test"), ["Yes"]), "not a list"),
    ],
)
def test_invalid_arguments_raise_an_explanatory_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("task", TASKS)
def test_build_prompt_gives_the_texts_that_judge_sends(tmp_path, task):
    write_rows(tmp_path, [row := make_row(1, task, "test")])
    _, records, calls = run_judge_with_server(tmp_path, "chat:vlm", lambda _: "?")
    assert [api.build_prompt(row, field) for field in records[row["id"]]["replies"]] == [
        c.text for c in calls
    ]


@pytest.mark.parametrize(
    ("task", "field", "reply", "expected"),
    [
        ("detection", "annotation_correct", "No, 80%", {"annotation_correct": False, "p_correct": 0.2}),
        ("detection", "annotation_correct", "Yes", {"annotation_correct": True}),
        ("detection", "annotation_correct", "No visible errors", {"annotation_correct": None}),
        ("detection", "annotation_correct", None, {"annotation_correct": None}),
        ("detection", "class_correct", "Yes, 80%", {"class_correct": True}),
        ("detection", "box_quality", "Answer: 4", {"box_quality": 4}),
        ("detection", "box_quality", "7", {"box_quality": None}),
        ("classification", "choice", "C", {"choice": "cat"}),
    ],
)
def test_parse_reply(task, field, reply, expected):
    assert api.parse_reply(make_row(1, task, "test"), reply, field) == expected


def test_a_row_from_pandas_gives_the_same_prompts():
    row = make_row(1, "classification", "test") | {"class_description": None}
    pandas_row = row | {"class_description": float("nan"), "choice_options": np.array(row["choice_options"])}
    for field in ("annotation_correct", "choice"):
        assert api.build_prompt(pandas_row, field) == api.build_prompt(row, field)


def test_build_prompt_follows_an_edited_questions_file(tmp_path):
    row, path = make_row(1, "detection", "test"), tmp_path / "questions.json"
    for verb in ("Is", "Was"):
        path.write_text(json.dumps({"detection": {"annotation_correct": f"{verb} it a {{proposed_class}}?"}}))
        assert api.build_prompt(row, questions=str(path)).startswith(f"{verb} it a proposed 1?\n")
