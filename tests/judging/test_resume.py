"""An answers file stays usable when the dataset or visverify changes."""

import json

import numpy as np
import pytest
from support.judge_dataset import make_row, read_records, run_judge, write_rows
from support.judge_server import JudgeServer, accept_all_questions

from visverify.judging.inference import create_run
from visverify.judging.judges import siglip
from visverify.judging.judges.base import Options
from visverify.judging.questions import read_questions
from visverify.judging.spec import open_judge

ROWS = [make_row(index, "detection", "test") for index in range(8)]
ADDED_ROWS = [make_row(index, "detection", "test") | {"id": f"new{index}"} for index in range(8, 40)]


@pytest.fixture
def judge_rows(tmp_path):
    """Yield a function that stores and judges rows, and returns the exit code and the classes asked about."""
    with JudgeServer(accept_all_questions) as server:

        def judge_rows(rows, *options, **manifest_fields):
            write_rows(tmp_path / "dataset", rows, **manifest_fields)
            server.calls.clear()
            code, _ = run_judge(
                tmp_path / "dataset",
                tmp_path / "out.jsonl",
                "system-one:jev",
                "--base-url",
                server.url,
                *options,
            )
            return code, {call.body["state"]["proposed_class"] for call in server.calls}

        yield judge_rows


def get_classes(rows):
    return {row["proposed_class"] for row in rows}


def write_released_answers(path, rows, setup):
    """Write records as release 0.1 did."""
    record = {"annotation_correct": True, "status": "ok", "judge": "released", "setup": setup, "replies": {}}
    path.write_text("".join(json.dumps({"id": row["id"], **record}) + "\n" for row in rows))


def test_only_the_new_items_of_an_extended_dataset_are_asked(judge_rows):
    judge_rows(ROWS)
    assert judge_rows(ROWS + ADDED_ROWS) == (0, get_classes(ADDED_ROWS))


def test_a_limit_keeps_its_answered_items_after_an_extension(judge_rows):
    judge_rows(ROWS, "--limit", 4)
    assert judge_rows(ROWS + ADDED_ROWS, "--limit", 4) == (0, set())


def test_answers_survive_an_exclusion(judge_rows, tmp_path, capsys):
    judge_rows(ROWS)
    assert judge_rows(ROWS[1:] + ADDED_ROWS[:1], retired_ids=[ROWS[0]["id"]]) == (
        0,
        get_classes(ADDED_ROWS[:1]),
    )
    assert "`exclude` removed stay in the file, unused: 1" in capsys.readouterr().out
    assert ROWS[0]["id"] in read_records(tmp_path / "out.jsonl")


def test_answers_to_another_build_are_refused_with_its_path(judge_rows, tmp_path, capsys):
    judge_rows(ROWS)
    write_rows(tmp_path / "previous/0123", ROWS)
    assert judge_rows(ADDED_ROWS) == (2, set())
    assert f"{tmp_path / 'previous/0123'} has 8 of the 8 unknown ids" in capsys.readouterr().err


def test_train_items_are_not_asked_by_default(judge_rows):
    assert judge_rows(ROWS + [row | {"split": "train"} for row in ADDED_ROWS]) == (0, get_classes(ROWS))


# The hashes are those that release 0.1 computes for these judges.
@pytest.mark.parametrize(
    ("spec", "setup"),
    [
        ("accept-all", "e8595e1b355071aa"),
        ("random:1", "83407b3458f2773a"),
        ("system-one:jev", "b01fcfdab6431441"),
        ("chat:vlm", "bc342fd2caf2f540"),
    ],
)
def test_the_setup_hash_of_released_answers_still_matches(spec, setup, tmp_path):
    with open_judge(spec, Options(base_url="http://127.0.0.1:8000/v1")) as opened_judge:
        run = create_run(tmp_path / "out.jsonl", opened_judge, read_questions(), "crop_context", None, [])
    write_released_answers(run.path, ROWS, setup)
    run.load_records()
    assert run.find_missing(row["id"] for row in ROWS + ADDED_ROWS) == [row["id"] for row in ADDED_ROWS]


def test_released_answers_of_a_class_comparing_judge_survive_new_classes(tmp_path, monkeypatch):
    class UniformEncoder:
        def __init__(self, name):
            pass

        def compute_logits(self, image, names):
            return np.zeros(len(names))

    monkeypatch.setattr(siglip, "Encoder", UniformEncoder)
    old_rows = [make_row(index, "classification", "test") for index in range(2)]
    new_rows = [make_row(index, "classification", "test") | {"id": f"new{index}"} for index in range(2, 8)]
    write_released_answers(tmp_path / "out.jsonl", old_rows, "a5544d4a0feedbe3")
    for count in (4, 6):
        write_rows(tmp_path, old_rows + new_rows[:count])
        _, records = run_judge(tmp_path, tmp_path / "out.jsonl", "siglip")
        assert [record["judge"] for record in records.values()] == ["released"] * 2 + ["siglip"] * count
