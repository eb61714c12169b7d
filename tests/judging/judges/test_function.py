import pytest
from support.judge_dataset import run_judge


@pytest.fixture
def run_python_judge(tmp_path, rows):
    def run_python_judge(expression):
        (tmp_path / "mine.py").write_text(f"import os, numpy as np\ndef rate(request): return {expression}")
        spec = f"python:{tmp_path / 'mine.py'}:rate"
        return run_judge(tmp_path, tmp_path / "out.jsonl", spec, "--task", "detection")

    return run_python_judge


@pytest.mark.parametrize(
    ("expression", "fields"),
    [
        ("True", {"annotation_correct": True, "status": "ok"}),
        ("np.float32(0.25)", {"annotation_correct": False, "p_correct": 0.25}),
        (
            "{'annotation_correct': np.True_, 'box_quality': 4.0}",
            {"annotation_correct": True, "box_quality": 4},
        ),
        ("{'annotation_correct': 1, 'box_quality': 6}", {"unanswered": {"box_quality": "unreadable"}}),
        ("'no'", {"annotation_correct": None, "status": "unreadable"}),
        ("float('nan')", {"annotation_correct": None, "status": "unreadable"}),
        ("int(os.environ['MY_API_KEY'])", {"annotation_correct": None, "status": "failed"}),
    ],
)
def test_what_a_function_may_return(run_python_judge, expression, fields, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "sesame-0123456789")
    records = run_python_judge(expression)[1]
    assert len(records) == 4
    assert all(fields.items() <= record.items() for record in records.values())
    assert "sesame" not in str(records)


def test_an_edited_function_is_another_judge(run_python_judge):
    assert [run_python_judge(expression)[0] for expression in ("True", "True", "False")] == [0, 0, 2]


@pytest.mark.parametrize(("spec", "verdict", "quality"), [("accept-all", True, 5), ("reject-all", False, 1)])
def test_constant_baselines(tmp_path, rows, spec, verdict, quality):
    records = run_judge(tmp_path, tmp_path / "out.jsonl", spec)[1]
    assert [record["annotation_correct"] for record in records.values()] == [verdict] * len(rows)
    assert {record.get("box_quality") for record in records.values()} == {quality, None}


def test_random_guesses_depend_on_the_seed_alone(tmp_path, rows):
    def collect_guesses(name, spec, *options):
        return {
            id: r["p_correct"] for id, r in run_judge(tmp_path, tmp_path / name, spec, *options)[1].items()
        }

    first = collect_guesses("a", "random:1")
    assert first == collect_guesses("b", "random:1", "--connections", 4) != collect_guesses("c", "random:2")
    assert len(set(first.values())) == len(rows)
