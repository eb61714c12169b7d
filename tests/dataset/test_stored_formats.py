"""Each `format-N` directory is what a release stored, from generated images. It is never rebuilt."""

import json
from collections import Counter
from pathlib import Path

import pytest

from visverify import api
from visverify.cli import main
from visverify.dataset.read import open_dataset

STORED = sorted(Path(__file__).parent.glob("format-*"))

parametrize_formats = pytest.mark.parametrize("directory", STORED, ids=lambda directory: directory.name)


@parametrize_formats
def test_every_row_opens_and_renders(directory):
    rows = list(open_dataset(directory / "dataset").rows(images=["image", "judge_image"]))
    assert len(rows) == 12
    assert all(min(api.render(row).size) >= 280 for row in rows)


@parametrize_formats
def test_it_passes_the_audit(directory):
    assert main(["audit", str(directory / "dataset")]) == 0


@parametrize_formats
def test_its_answers_are_scored(directory, capsys):
    assert main(["score", str(directory / "dataset"), str(directory / "answers.jsonl"), "--json"]) == 0
    records = map(json.loads, (directory / "answers.jsonl").read_text().splitlines())
    verdicts = {record["id"]: record["annotation_correct"] for record in records}
    rows = list(open_dataset(directory / "dataset").rows(splits=["test"]))
    accuracy = sum(verdicts[row["id"]] == row["is_correct"] for row in rows) / len(rows)
    assert json.loads(capsys.readouterr().out)["overall"]["accuracy"] == pytest.approx(accuracy)


def test_version_2_has_box_sets_in_test_and_train():
    dataset = open_dataset(Path(__file__).with_name("format-2") / "dataset")
    splits = Counter(row["split"] for row in dataset.rows(["completeness"]) if row["proposed_bboxes"])
    assert dataset.manifest.format_version == 2
    assert splits == {"test": 4, "train": 2}
