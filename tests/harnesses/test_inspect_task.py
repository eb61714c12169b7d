"""The Inspect task, against `visverify judge` on the same scripted server."""

import json
import zipfile
from importlib.metadata import entry_points
from pathlib import Path
from types import SimpleNamespace

import inspect_ai
import pytest
from inspect_ai.log import read_eval_log, write_eval_log
from support.judge_dataset import run_judge
from support.judge_server import JudgeServer, Refusal
from support.scripted_model import reply_with_faults, score_files

from visverify.cli import main
from visverify.exceptions import UserError
from visverify.harnesses.inspect_task import bench

MODEL = "openai-api/local/vlm"


def run_task(dataset, directory, script, task_args=None, **options):
    """Run the task by its registered name, and return its log and the server's calls."""
    with JudgeServer(script) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOCAL_API_KEY", "none")
        patch.setenv("XDG_DATA_HOME", str(directory))
        (log,) = inspect_ai.eval(
            "visverify/bench",
            task_args={"dataset": str(dataset), **(task_args or {})},
            model=MODEL,
            model_base_url=server.url,
            log_dir=str(directory),
            display="none",
            log_realtime=False,
            **options,
        )
    return log, server.calls


@pytest.fixture(scope="module")
def runs(dataset, tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs")
    log, inspect_calls = run_task(dataset, directory, reply_with_faults)
    with JudgeServer(reply_with_faults) as server:
        run_judge(dataset, directory / "judge.jsonl", "chat:vlm", "--base-url", server.url)
    scores = score_files(dataset, log.location, directory / "judge.jsonl")
    return SimpleNamespace(log=log, scores=scores, inspect_calls=inspect_calls, judge_calls=server.calls)


def test_the_installed_entry_point_registers_the_task():
    assert entry_points(group="inspect_ai")["visverify"].load().bench is bench


def test_both_send_the_same_requests(runs):
    inspect_bodies, judge_bodies = (
        sorted(json.dumps(call.body, sort_keys=True) for call in calls)
        for calls in (runs.inspect_calls, runs.judge_calls)
    )
    assert inspect_bodies == judge_bodies


def test_the_log_scores_as_the_answers_file_does(runs):
    assert runs.scores[MODEL] == runs.scores["judge"]
    assert runs.scores[MODEL]["overall"]["n"] == 32


def test_inspect_reports_the_same_metrics(runs):
    metrics = {name: metric.value for name, metric in runs.log.results.scores[0].metrics.items()}
    names = ("f1", "precision", "recall", "false_alarm_rate", "accuracy", "unanswered")
    assert metrics == pytest.approx({name: runs.scores["judge"]["overall"][name] for name in names})


def test_a_sample_is_correct_if_its_verdict_is(runs):
    correct_count = sum(sample.scores["score_verdict"].value == "C" for sample in runs.log.samples)
    assert correct_count / 32 == pytest.approx(runs.scores["judge"]["overall"]["accuracy"])


def test_a_prefix_of_the_samples_is_the_limit_of_judge(dataset, tmp_path):
    _, records = run_judge(dataset, tmp_path / "out.jsonl", "accept-all", "--limit", 6)
    assert {sample.id for sample in bench(str(dataset)).dataset[:6]} == records.keys()


def test_parameters_select_items_and_questions(dataset):
    samples = bench(str(dataset), split="dev", tasks="detection", side_questions=False, limit=2).dataset
    assert [(sample.metadata["task"], list(sample.metadata["questions"])) for sample in samples] == [
        ("detection", ["annotation_correct"])
    ] * 2


def test_a_style_renders_the_images_again(dataset):
    stored, rendered = (
        Path(
            bench(str(dataset), tasks="detection", limit=1, style=style).dataset[0].input[0].content[0].image
        )
        for style in (None, "side_by_side")
    )
    assert stored.read_bytes() != rendered.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dataset": None}, "needs -T dataset="),
        ({"split": "val"}, "split='val' is not one of test, dev, train"),
        ({"split": "train"}, "no train items"),
        ({"tasks": ["boxes"]}, "tasks='boxes' is not one of classification"),
        ({"side_questions": "iou"}, "side_questions='iou' is not one of"),
        ({"style": "plain"}, "style='plain' is not one of"),
        ({"limit": 0}, "limit=0 is not a positive integer"),
    ],
)
def test_an_invalid_parameter_is_named(dataset, arguments, message):
    with pytest.raises(UserError, match=message):
        bench(**{"dataset": str(dataset)} | arguments)


def test_options_replace_the_defaults_and_a_refused_default_is_omitted(dataset, tmp_path):
    def refuse_max_tokens(call):
        return Refusal(400, "'max_tokens' is too large: 8192") if "max_tokens" in call.body else "Yes"

    _, calls = run_task(
        dataset, tmp_path, refuse_max_tokens, {"limit": 1, "tasks": "detection"}, temperature=0.5
    )
    assert [(call.body["temperature"], call.body.get("max_tokens")) for call in calls] == [
        (0.5, 8192),
        *[(0.5, None)] * 3,
    ]


def test_each_epoch_is_a_judge(dataset, tmp_path):
    log, _ = run_task(dataset, tmp_path, lambda _: "No", {"limit": 2, "side_questions": False}, epochs=2)
    assert list(score_files(dataset, log.location)) == [f"{MODEL} (epoch 1)", f"{MODEL} (epoch 2)"]


def test_two_logs_of_one_model_are_named_by_path(dataset, runs, tmp_path):
    (copy := tmp_path / "copy.eval").write_bytes(Path(runs.log.location).read_bytes())
    assert set(score_files(dataset, runs.log.location, copy)) == {runs.log.location, str(copy)}


def test_a_log_without_scores_is_refused(dataset, runs, tmp_path, capsys):
    log = read_eval_log(runs.log.location)
    log.samples = [log.samples[0].model_copy(update={"scores": None})]
    write_eval_log(log, tmp_path / "unscored.eval")
    assert main(["score", str(dataset), str(tmp_path / "unscored.eval")]) == 2
    assert "unscored.eval: no scored sample of visverify/bench" in capsys.readouterr().err


@pytest.mark.parametrize(
    "write_file", [lambda path: path.write_text("id"), lambda path: zipfile.ZipFile(path, "w").close()]
)
def test_a_damaged_log_is_refused(dataset, tmp_path, capsys, write_file):
    write_file(tmp_path / "damaged.eval")
    assert main(["score", str(dataset), str(tmp_path / "damaged.eval")]) == 2
    assert "damaged.eval: not a readable Inspect log" in capsys.readouterr().err
