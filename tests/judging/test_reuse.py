"""A rerun reports what it reuses, can start over, and refuses a Python judge that has changed."""

import pytest
from support.judge_dataset import read_records, run_judge, write_dataset

from visverify.judging.recheck import RECHECK_COUNT

JUDGE_SOURCE = """
from pathlib import Path

def judge(request):
    directory = Path(__file__).parent
    with (directory / "calls.txt").open("a") as file:
        print(request.proposed_class, file=file)
    return eval((directory / "weights.txt").read_text())
"""


@pytest.fixture
def output_path(tmp_path):
    write_dataset(tmp_path, per_cell=6, tasks=["classification", "detection"])
    return tmp_path / "out.jsonl"


@pytest.fixture
def run_python_judge(tmp_path, output_path):
    """Return a function that runs a judge whose answer, the expression `weights`, is not in its own file."""
    (tmp_path / "mine.py").write_text(JUDGE_SOURCE)

    def run_python_judge(weights, *options, task="detection"):
        (tmp_path / "weights.txt").write_text(weights)
        (tmp_path / "calls.txt").write_text("")
        code, _ = run_judge(tmp_path, output_path, f"python:{tmp_path / 'mine.py'}", "--task", task, *options)
        return code, len((tmp_path / "calls.txt").read_text().splitlines())

    return run_python_judge


def test_a_rerun_counts_reused_and_asked_items(tmp_path, output_path, capsys):
    for limit in (4, 10, 10):
        run_judge(tmp_path, output_path, "random", "--limit", limit)
    lines = [line for line in capsys.readouterr().out.splitlines() if "answers reused" in line]
    assert [line.partition(";")[0] for line in lines] == [
        f"{output_path}: 4 answers reused, 6 to ask",
        f"{output_path}: 10 answers reused, 0 to ask",
    ]


def test_fresh_asks_again_and_keeps_every_old_file(run_python_judge, output_path):
    contents = []
    for weights in ("0.1", "0.2", "0.3"):
        assert run_python_judge(weights, "--fresh") == (0, 12)
        contents.append(output_path.read_bytes())
    names = ("out.old-1.jsonl", "out.old-2.jsonl", "out.jsonl")
    assert [output_path.with_name(name).read_bytes() for name in names] == contents


def test_fresh_accepts_the_file_of_another_judge(tmp_path, output_path):
    run_judge(tmp_path, output_path, "accept-all")
    _, records = run_judge(tmp_path, output_path, "reject-all", "--fresh")
    assert {record["judge"] for record in records.values()} == {"reject-all"}


def test_fresh_moves_the_pending_replies_with_their_answers(run_python_judge, output_path):
    run_python_judge("0.9 if request.proposed_class else 1 / 0", task="classification")
    assert run_python_judge("0.1", "--fresh", task="classification") == (0, 24)
    assert output_path.with_name("out.old-1.jsonl.pending").exists()


def test_fresh_leaves_a_foreign_file_in_place(tmp_path, output_path):
    output_path.write_text('{"id": "mine"}\n')
    assert run_judge(tmp_path, output_path, "random", "--fresh") == (2, {"mine": {"id": "mine"}})


def test_an_unchanged_judge_resumes_after_a_few_repeated_items(run_python_judge):
    run_python_judge("0.9", "--limit", 10)
    assert run_python_judge("0.9") == (0, RECHECK_COUNT + 2)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("0.9", "0.8"),
        ("True", "False"),
        ("{'annotation_correct': True, 'box_quality': 5}", "{'annotation_correct': True, 'box_quality': 4}"),
        ("0.9", "1 / 0"),
    ],
)
@pytest.mark.parametrize("answered_count", [4, 12])
def test_a_changed_judge_is_refused(run_python_judge, output_path, before, after, answered_count):
    run_python_judge(before, "--limit", answered_count)
    content = output_path.read_bytes()
    assert run_python_judge(after)[0] == 2
    assert output_path.read_bytes() == content


def test_the_refusal_shows_the_difference_and_the_remedies(run_python_judge, capsys):
    run_python_judge("0.9")
    run_python_judge("0.2")
    message = capsys.readouterr().err
    assert [
        text for text in ("was 0.9 and is now 0.2", "--fresh", "--no-recheck") if text not in message
    ] == []


def test_rounding_across_the_threshold_is_no_change(run_python_judge):
    run_python_judge("0.501")
    assert run_python_judge("0.499")[0] == 0


def test_the_rarer_verdict_is_rechecked(run_python_judge, output_path):
    for index in range(12):
        run_python_judge(f"int(request.proposed_class[-2:]) % 12 != {index}", "--fresh")
        assert run_python_judge("1")[0] == 2


def test_pending_replies_are_rechecked(run_python_judge):
    run_python_judge("0.9 if request.proposed_class else 1 / 0", task="classification")
    assert run_python_judge("0.1", task="classification")[0] == 2


def test_answers_to_another_task_are_rechecked(run_python_judge):
    run_python_judge("0.9")
    assert run_python_judge("0.1", task="classification")[0] == 2


def test_no_recheck_keeps_the_answers(run_python_judge, output_path):
    run_python_judge("0.9", "--limit", 4)
    assert run_python_judge("0.1", "--no-recheck") == (0, 8)
    assert {record["p_correct"] for record in read_records(output_path).values()} == {0.9, 0.1}


def test_a_judge_that_declares_sampling_is_not_rechecked(run_python_judge, tmp_path, capsys):
    (tmp_path / "mine.py").write_text(f"{JUDGE_SOURCE}\njudge.stochastic = True\n")
    run_python_judge("0.9", "--limit", 4)
    assert run_python_judge("0.1") == (0, 8)
    assert "not rechecked" in capsys.readouterr().out
