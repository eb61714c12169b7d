import sys

import numpy as np
import pytest
from support.judge_dataset import run_judge

from visverify.judging.judges import siglip


def test_the_proposed_class_is_weighed_against_an_average_rival():
    assert siglip.compute_first_probability(np.log([6, 1, 2, 3])) == pytest.approx(6 / (6 + 2))
    assert siglip.compute_first_probability(np.array([1000.0] * 50)) == 0.5


def test_an_encoder_that_knows_the_truth_answers_every_class_question(tmp_path, rows, monkeypatch):
    truth = {row["judge_image"]["bytes"]: row["gt_class"] for row in rows}

    class OracleEncoder:
        def __init__(self, name):
            assert name == siglip.DEFAULT_MODEL

        def compute_logits(self, image, names):
            return np.array(
                [5.0 if name == truth[image] else -5.0 * (n == 0) for n, name in enumerate(names)]
            )

    monkeypatch.setattr(siglip, "Encoder", OracleEncoder)
    records = run_judge(tmp_path, tmp_path / "out.jsonl", "siglip")[1]
    assert {id: (r["annotation_correct"], r["class_correct"], r["choice"]) for id, r in records.items()} == {
        row["id"]: (row["is_correct"], row["is_correct"], row["choice_answer"])
        for row in rows
        if row["task"] == "classification"
    }
    assert run_judge(tmp_path, tmp_path / "other.jsonl", "siglip", "--task", "detection") == (2, {})


def test_a_missing_library_names_its_extra(tmp_path, rows, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert run_judge(tmp_path, tmp_path / "out.jsonl", "siglip") == (2, {})
    assert "pip install -e '.[siglip]'" in capsys.readouterr().err
