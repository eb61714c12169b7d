"""Rows and judges' answers for the scoring tests."""

import random

import pytest
from sklearn import metrics
from support.rows import make_rows

ROWS = make_rows(pairs=36)
TEST_ROWS = [row for row in ROWS if row["split"] == "test"]
IS_INCORRECT = [not row["is_correct"] for row in TEST_ROWS]


def make_perfect_answers(rows=TEST_ROWS):
    return [{"id": row["id"], **row["expected"], "choice": row["choice_answer"]} for row in rows]


def make_noisy_answers(seed=0, rows=TEST_ROWS):
    rng = random.Random(seed)
    probabilities = [round(rng.betavariate(2 + row["is_correct"], 3 - row["is_correct"]), 4) for row in rows]
    return [
        {"id": row["id"], "annotation_correct": p >= 0.5, "p_correct": p, "latency_s": p * 2, "cost": 0.001}
        for row, p in zip(rows, probabilities, strict=True)
    ]


def compute_expected_rates(is_incorrect, rejected):
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        is_incorrect, rejected, average="binary", zero_division=0
    )
    false_positive_rate = metrics.confusion_matrix(is_incorrect, rejected, normalize="true")[0, 1]
    return {"precision": precision, "recall": recall, "f1": f1, "false_alarm_rate": false_positive_rate}


def assert_includes(actual, expected):
    assert {name: actual[name] for name in expected} == pytest.approx(expected)
