"""Run lmms-eval's own command on a scripted server, and compare its scores with `visverify judge`.

lmms-eval needs PyTorch, so this is not part of `make test`. From the repository's root:

    PYTHONPATH=tests python tests/harnesses/lmms_eval_check.py DATASET PYTHON_WITH_LMMS_EVAL
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from support.judge_dataset import run_judge
from support.judge_server import JudgeServer
from support.scripted_model import reply_to_prompt, score_files

from visverify.harnesses.items import load_items

TASK = "visverify_side_questions"
ITEM_COUNT = 60


def compare_scores(dataset, python, directory):
    question_count = sum(len(item.questions) for item in load_items(dataset, limit=ITEM_COUNT))
    with JudgeServer(lambda call: reply_to_prompt(call.text)) as server:
        command = [python, "-m", "lmms_eval", "--include_path", "src/visverify/harnesses/lmms_eval"]
        command += ["--tasks", TASK, "--limit", str(question_count), "--output_path", str(directory)]
        command += ["--model", "openai", "--model_args", f"model=vlm,base_url={server.url},api_key=none"]
        variables = {"VISVERIFY_DATASET": dataset, "HF_HOME": str(directory / "cache"), "HF_HUB_OFFLINE": "1"}
        subprocess.run(command, env=os.environ | variables, check=True)
        run_judge(
            dataset, directory / "judge.jsonl", "chat:vlm", "--base-url", server.url, "--limit", ITEM_COUNT
        )
    (submission,) = directory.glob("submissions/*.jsonl")
    scores = score_files(dataset, submission, directory / "judge.jsonl")
    assert scores[submission.stem] == scores["judge"]
    (results,) = directory.glob("*/*results.json")
    metrics = json.loads(results.read_text())["results"][TASK]
    for name in ("f1", "precision", "recall", "false_alarm_rate", "accuracy", "unanswered"):
        assert metrics[f"{name},none"] == pytest.approx(scores["judge"]["overall"][name]), name
    print(f"lmms-eval and visverify judge agree on {ITEM_COUNT} items")


if __name__ == "__main__":
    with TemporaryDirectory() as directory:
        compare_scores(*sys.argv[1:], Path(directory))
