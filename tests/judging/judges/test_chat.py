import math
from functools import partial

import pytest
from support.judge_dataset import make_jpeg, run_judge_with_server
from support.judge_server import Completion, JudgeServer, Refusal

from visverify.judging.judges.base import Options
from visverify.judging.spec import open_judge

ONE_QUESTION = ("--limit", 1, "--side-questions")
KEY = "sesame-0123456789"


@pytest.fixture
def run_judge(tmp_path, rows):
    return partial(run_judge_with_server, tmp_path, "chat:my/vlm")


def test_each_question_is_one_request(rows, run_judge):
    def reply_to(call):
        return "C" if "A. ant" in call.text else "4" if "1. wrong" in call.text else "No, 80%"

    code, records, calls = run_judge(reply_to, "--price", 1, 10)
    assert code == 0
    assert len(calls) == 3 * len(rows)
    side = {
        "classification": ("choice", "cat"),
        "detection": ("box_quality", 4),
        "segmentation": ("mask_quality", 4),
    }
    for row in rows:
        expected = {"annotation_correct": False, "p_correct": 0.2, "class_correct": False, "cost": 0.0006}
        assert {*expected.items(), side[row["task"]]} <= {
            i for i in records[row["id"]].items() if i[0] != "replies"
        }
    assert {call.images[0] for call in calls} == {row["judge_image"]["bytes"] for row in rows}
    assert {(c.body["model"], c.body["temperature"], c.body["max_tokens"]) for c in calls} == {
        ("my/vlm", 0, 8192)
    }
    assert not any("described" in call.text for call in calls if "A. ant" in call.text)


def test_probability_from_logprobs(run_judge):
    reply = Completion("Yes 99%", tokens=[("Yes", {"Yes": math.log(0.6), "No": math.log(0.2)}), (" 99%", {})])
    _, records, (call,) = run_judge(lambda _: reply, "--logprobs", *ONE_QUESTION)
    assert call.body["logprobs"]
    assert [record["p_correct"] for record in records.values()] == [pytest.approx(0.75)]


@pytest.mark.parametrize(
    ("reply", "status", "attempts"),
    [
        (Completion("Yes. But wait", "length"), "cut_off", 1),
        (Completion("I cannot help with that."), "unreadable", 1),
        (Completion("Half an emoji: \ud83d"), "unreadable", 1),
        (Refusal(400), "failed", 1),
        (Refusal(429), "failed", 2),
    ],
)
def test_a_bad_reply_is_recorded_as_such(run_judge, reply, status, attempts):
    _, records, calls = run_judge(lambda _: reply, "--retries", 1, *ONE_QUESTION)
    (record,) = records.values()
    assert (record["annotation_correct"], record["status"], len(calls)) == (None, status, attempts)
    if status != "failed":
        assert record["replies"]["annotation_correct"]["text"] == reply.text.replace("\ud83d", "?")


def test_an_unreadable_side_answer_spares_the_verdict(run_judge):
    (record,) = run_judge(lambda _: "Yes", "--task", "detection", "--limit", 1)[1].values()
    assert (record["annotation_correct"], record["status"]) == (True, "ok")
    assert record["unanswered"] == {"box_quality": "unreadable"}


def test_a_refused_key_stops_the_run_and_is_not_shown(run_judge, monkeypatch, capsys):
    monkeypatch.setenv("MY_JUDGE", KEY)
    code, records, (call,) = run_judge(
        lambda _: Refusal(401, KEY), "--key-env", "MY_JUDGE", "--connections", 1
    )
    assert (code, records, call.headers["authorization"]) == (2, {}, f"Bearer {KEY}")
    assert "refused the key" in (message := capsys.readouterr().err)
    assert KEY not in message


def test_an_inspect_model_name_and_a_plain_reply(monkeypatch):
    parts = ["first", make_jpeg(1), "second", make_jpeg(2)]
    with JudgeServer(lambda _: "seen") as server:
        monkeypatch.setenv("LAB_BASE_URL", server.url)
        monkeypatch.setenv("LAB_API_KEY", KEY)
        with open_judge("chat:openai-api/lab/vlm", Options(max_tokens=9)) as chat:
            assert chat.generate_reply(parts, system="rules", temperature=0.4).text == "seen"
    (call,) = server.calls
    assert (call.parts, call.body["temperature"], call.body["max_tokens"]) == (["rules", *parts], 0.4, 9)
