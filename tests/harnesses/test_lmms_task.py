"""The lmms-eval tasks, driven as its evaluator drives them. `lmms_eval_check.py` runs the real one."""

import json
from argparse import Namespace
from collections import defaultdict
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace

import datasets
import pytest
import yaml
from support.judge_dataset import run_judge
from support.judge_server import JudgeServer
from support.scripted_model import reply_to_prompt, score_files

from visverify.exceptions import UserError
from visverify.harnesses import lmms_task

DIRECTORY = Path(lmms_task.__file__).with_name("lmms_eval")


class ConfigLoader(yaml.SafeLoader):
    pass


ConfigLoader.add_constructor("!function", lambda _, node: resolve_name(node.value))


def load_task(name):
    """Return the config and the documents of the task `name`."""
    config = yaml.load((DIRECTORY / f"{name}.yaml").read_text(), ConfigLoader)
    config = yaml.load((DIRECTORY / config["include"]).read_text(), ConfigLoader) | config
    selection = json.loads((DIRECTORY / config["dataset_kwargs"]["data_files"]["test"]).read_text())
    return config, config["process_docs"](datasets.Dataset.from_list([selection]))


@pytest.fixture(scope="module")
def runs(dataset, tmp_path_factory):
    directory, values = tmp_path_factory.mktemp("runs"), defaultdict(list)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VISVERIFY_DATASET", str(dataset))
        config, documents = load_task("visverify_side_questions")
        for document in documents:
            reply = reply_to_prompt(config["doc_to_text"](document))
            for name, value in config["process_results"](document, [reply]).items():
                values[name].append(value)
    aggregations = {entry["metric"]: entry["aggregation"] for entry in config["metric_list"]}
    aggregations.pop("submission")(values.pop("submission"), args=Namespace(output_path=str(directory)))
    with JudgeServer(lambda call: reply_to_prompt(call.text)) as server:
        run_judge(dataset, directory / "judge.jsonl", "chat:vlm", "--base-url", server.url)
    (submission,) = (directory / "submissions").iterdir()
    scores = score_files(dataset, submission, directory / "judge.jsonl")
    metrics = {name: aggregate(values[name]) for name, aggregate in aggregations.items()}
    return SimpleNamespace(metrics=metrics, lmms_scores=scores[submission.stem], judge_scores=scores["judge"])


def test_the_submission_scores_as_the_answers_of_judge_do(runs):
    assert runs.lmms_scores == runs.judge_scores


def test_the_metrics_are_those_of_score(runs):
    assert runs.metrics == pytest.approx({name: runs.judge_scores["overall"][name] for name in runs.metrics})


@pytest.mark.parametrize(("name", "item_count"), [("visverify", 32), ("visverify_dev", 16)])
def test_a_task_has_a_verdict_for_each_item_of_its_split(dataset, monkeypatch, name, item_count):
    monkeypatch.setenv("VISVERIFY_DATASET", str(dataset))
    config, documents = load_task(name)
    assert list(documents["field"]) == ["annotation_correct"] * item_count
    assert [image.size for image in config["doc_to_visual"](documents[0])] == [(320, 280)]


def test_a_missing_dataset_variable_is_named(monkeypatch):
    monkeypatch.delenv("VISVERIFY_DATASET", raising=False)
    with pytest.raises(UserError, match="VISVERIFY_DATASET is unset"):
        load_task("visverify")
