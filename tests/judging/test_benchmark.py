import io
import json
import subprocess
import sys
from collections import Counter
from itertools import product

import pytest
from PIL import Image
from support.judge_dataset import make_row, run_judge, run_judge_with_server, write_dataset, write_rows
from support.judge_server import JudgeServer, accept_all_questions

from visverify.cli import main
from visverify.judging.benchmark import sample_balanced
from visverify.tasks import OBJECT_TASKS


@pytest.fixture
def rows(tmp_path):
    return write_dataset(tmp_path, per_cell=4)


def test_a_limit_is_balanced_and_keeps_what_a_smaller_one_took():
    cells = [
        (task, domain) for task in OBJECT_TASKS for domain in "abcd"[: 2 if task == "segmentation" else 4]
    ]
    rows = [
        {"id": f"{task}{domain}{n}", "task": task, "domain": domain, "is_correct": n < 5}
        for (task, domain), n in product(cells, range(10))
    ]
    for limit in range(2, len(rows) + 1, 2):
        chosen = sample_balanced(rows[::-1], limit)
        counts = Counter((row["task"], row["domain"], row["is_correct"]) for row in chosen)
        pairs = [counts[*cell, True] for cell in cells]
        assert pairs == [counts[*cell, False] for cell in cells]
        assert max(pairs) - min(pairs) <= 1
        assert chosen == sample_balanced(rows, 1000)[:limit]
        assert len(chosen) == limit
    assert {row["task"] for row in sample_balanced(rows, 6)} == set(OBJECT_TASKS)


def test_a_larger_limit_asks_only_the_rest(tmp_path, rows):
    out = tmp_path / "out.jsonl"
    with JudgeServer(accept_all_questions) as server:
        for limit in (4, 6, 2):
            options = ("--base-url", server.url, "--task", "detection", "--limit", limit)
            records = run_judge(tmp_path, out, "system-one:jev", *options)[1]
    assert len(records) == len(server.calls) == 6


@pytest.mark.parametrize(
    "change",
    [("--judge", "reject-all"), ("--style", "crop_tight"), ("--side-questions",), ("--split", "dev")],
)
def test_answers_are_never_mixed(tmp_path, rows, change, capsys):
    out = tmp_path / "out.jsonl"
    first = run_judge(tmp_path, out, "accept-all", "--limit", 2)[1]
    assert run_judge(tmp_path, out, "accept-all", *change) == (2, first)
    assert "choose another --out" in capsys.readouterr().err


def test_own_questions_and_another_style(tmp_path, rows):
    (tmp_path / "mine.json").write_text(
        json.dumps({"detection": {"annotation_correct": "A {proposed_class}?"}})
    )
    with JudgeServer(accept_all_questions) as server:
        options = ("--base-url", server.url, "--questions", tmp_path / "mine.json", "--style", "side_by_side")
        run_judge(tmp_path, tmp_path / "out.jsonl", "system-one:jev", *options)
    instructions = {call.body["questions"]["annotation_correct"]["instructions"] for call in server.calls}
    assert instructions == {f"A {row['proposed_class']}?" for row in rows if row["task"] == "detection"}
    width, height = Image.open(io.BytesIO(server.calls[0].images[0])).size
    assert width > 2 * height


def test_the_scorer_reads_what_the_judge_writes(tmp_path, rows, capsys):
    run_judge(tmp_path, tmp_path / "out.jsonl", "reject-all")
    assert capsys.readouterr().out.endswith("24 of 24 answered\n")
    assert main(["score", str(tmp_path), str(tmp_path / "out.jsonl"), "--json"]) == 0
    overall = json.loads(capsys.readouterr().out)["overall"]
    assert (overall["n"], overall["recall"], overall["precision"]) == (len(rows), 1, 0.5)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gpt", "no such judge"),
        ("python:absent.py", "absent.py: no such file"),
        ("system-one:x", "--base-url"),
    ],
)
def test_a_bad_spec_writes_nothing(tmp_path, rows, spec, message, capsys):
    assert run_judge(tmp_path, tmp_path / "out.jsonl", spec)[0] == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out.jsonl").exists()


def test_help_imports_nothing_heavy():
    code = "import sys, visverify.cli.judge, visverify.cli.check; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "pyarrow", "httpx2", "inspect_ai", "torch"} & set(modules.split())


@pytest.mark.parametrize(("stored", "sent"), [("PNG", "png"), ("WEBP", "jpeg")])
def test_an_image_is_sent_in_the_format_that_the_request_names(tmp_path, monkeypatch, stored, sent):
    file = io.BytesIO()
    Image.new("RGB", (320, 280), "teal").save(file, stored)
    monkeypatch.setattr("support.judge_dataset.make_jpeg", lambda _: file.getvalue())
    write_dataset(tmp_path, tasks=["detection"])
    *_, (call,) = run_judge_with_server(tmp_path, "system-one:jev", accept_all_questions, "--limit", 1)
    (asset,) = call.body["assets"].values()
    assert asset["format"] == Image.open(io.BytesIO(call.images[0])).format.lower() == sent


def test_a_class_that_the_font_lacks_stops_a_restyled_run_before_any_request(tmp_path, capsys):
    rows = [make_row(index, "detection", "test") for index in range(60)]
    write_rows(tmp_path, [*rows[:-1], rows[-1] | {"proposed_class": "猫"}])
    code, _, calls = run_judge_with_server(
        tmp_path, "system-one:jev", accept_all_questions, "--style", "crop_tight", "--connections", 1
    )
    assert (code, calls) == (2, [])
    assert "猫" in capsys.readouterr().err
