import io
import json
import signal
import subprocess
import sys
import threading
from collections import Counter
from functools import partial

import pytest
from PIL import Image
from support.judge_dataset import read_records, run_judge, run_judge_with_server, write_dataset
from support.judge_server import JudgeServer, Refusal, accept_all_questions
from typesafe_sdk._schemas.models import SystemOneRequest, SystemOneResponse

from visverify.exceptions import UserError
from visverify.judging.judges.base import Options
from visverify.judging.judges.system_one import resolve_server

KEY = "sesame-0123456789"


@pytest.fixture
def run_system_one(tmp_path):
    return partial(run_judge_with_server, tmp_path, "system-one:jev")


def test_requests_and_replies_follow_the_vendors_schema(rows, run_system_one):
    code, records, calls = run_system_one(accept_all_questions)
    assert code == 0
    assert len(calls) == len(rows) + sum(row["task"] == "classification" for row in rows)
    for call in calls:
        request = SystemOneRequest.model_validate(call.body)
        assert request.model_dump(mode="json", exclude_unset=True) == call.body  # No key is unknown to it.
        assert request.assets.keys() == {request.state["picture"]}
        assert call.headers["typesafe-danger-zone-images"] == "true"
    for record in records.values():
        SystemOneResponse.model_validate_json(record["replies"]["annotation_correct"]["text"])


def test_answers_become_the_fields_of_a_record(rows, run_system_one):
    values = {"annotation_correct": 0.12, "class_correct": 0.5, "box_quality": 1.2, "mask_quality": 3.6}
    values["choice"] = "cat"
    _, records, _ = run_system_one(
        lambda call: {name: values[name] for name in call.body["questions"]}, "--price", 2, 9
    )
    by_task = {
        "classification": {"choice": "cat", "cost": 0.0032},
        "detection": {"box_quality": 2, "cost": 0.0016},
        "segmentation": {"mask_quality": 5, "cost": 0.0016},
    }
    for row in rows:
        expected = {"annotation_correct": False, "p_correct": 0.12, "class_correct": True} | by_task[
            row["task"]
        ]
        assert expected.items() <= records[row["id"]].items()
        assert records[row["id"]]["replies"]["annotation_correct"]["model"] == "jev-served"


def test_nothing_sent_reveals_the_label(rows, run_system_one):
    by_image = {row["judge_image"]["bytes"]: row for row in rows}
    shapes = set()
    for call in run_system_one(accept_all_questions)[2]:
        row, body = by_image[call.images[0]], {k: v for k, v in call.body.items() if k != "assets"}
        body["questions"].get("choice", {}).pop("criteria", None)
        text = json.dumps(body)
        if "choice" not in body["questions"]:
            text = text.replace(row["proposed_class"], "").replace(row["class_description"], "")
        shapes.add(text)
    assert len(shapes) == 4  # Only the task's questions are left, and the four-way one.


@pytest.mark.parametrize(
    ("style", "start"), [("data-url", "data:image/jpeg;base64,/9j/"), ("base64", "/9j/")]
)
def test_other_image_styles(rows, run_system_one, style, start):
    calls = run_system_one(accept_all_questions, "--image-style", style)[2]
    assert {call.images[0] for call in calls} == {row["judge_image"]["bytes"] for row in rows}
    assert all(call.body["images"][0].startswith(start) and "assets" not in call.body for call in calls)


@pytest.mark.parametrize(
    ("size", "sent"), [((70, 140), [280, 560]), ((3136, 600), [1568, 300]), ((900, 30), [1568, 280])]
)
def test_images_are_brought_within_the_limits_and_that_is_recorded(tmp_path, run_system_one, size, sent):
    write_dataset(tmp_path, tasks=["detection"], size=size)
    _, records, (call,) = run_system_one(accept_all_questions, "--limit", 1)
    assert list(Image.open(io.BytesIO(call.images[0])).size) == sent
    assert [record["replies"]["annotation_correct"]["resized"] for record in records.values()] == [sent]


@pytest.mark.parametrize(
    ("reply", "status", "attempts"),
    [
        *[(Refusal(status), "failed", 1) for status in (400, 404, 413, 422)],
        *[(Refusal(status), "failed", 3) for status in (408, 429, 500, 529)],
        (b"<html>", "unreadable", 1),
        ({"annotation_correct": 1.5}, "unreadable", 1),
        ({"annotation_correct": "yes"}, "unreadable", 1),
        ({"class_correct": 0.9}, "unreadable", 1),
    ],
)
def test_a_bad_reply_is_neither_accept_nor_reject(rows, run_system_one, reply, status, attempts):
    code, records, calls = run_system_one(
        lambda _: reply, "--task", "detection", "--limit", 1, "--retries", 2
    )
    (record,) = records.values()
    assert (record["annotation_correct"], record["status"], len(calls)) == (None, status, attempts)
    assert code == (status == "failed")
    assert "p_correct" not in record


@pytest.mark.parametrize("status", [200, 400, 401, 403])
def test_the_key_is_sent_but_never_saved_or_shown(
    rows, run_system_one, status, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("MY_JUDGE", f"{KEY}\n")
    reply = KEY.encode() if status == 200 else Refusal(status, f"what is {KEY}?")
    code, _, calls = run_system_one(lambda _: reply, "--key-env", "MY_JUDGE", "--connections", 1)
    assert calls[0].headers["authorization"] == f"Bearer {KEY}"
    assert (code == 2) == (len(calls) == 1) == (status > 400)
    written = "".join(path.read_text() for path in tmp_path.glob("out.*")) + "".join(capsys.readouterr())
    assert KEY not in written
    assert "[key]" in written


def test_a_vendors_key_goes_to_that_vendor_alone():
    assert resolve_server("jev-latest", Options()) == (
        "https://api.typesafe.ai",
        "TYPESAFE_API_KEY",
        "assets",
    )
    assert resolve_server("d1.2", Options()) == (
        "https://api.liquid.ai/decisions",
        "LIQUID_API_KEY",
        "data-url",
    )
    assert resolve_server("jev-latest", Options(base_url="http://127.0.0.1:1/")).key_env is None
    with pytest.raises(UserError, match="--base-url"):
        resolve_server("d1-omni", Options())


def test_a_killed_run_loses_no_answer_and_asks_no_answered_item_again(tmp_path):
    rows = write_dataset(tmp_path, per_cell=10)
    out, connections = tmp_path / "out.jsonl", 4
    attempts, answered, counting = Counter(), Counter(), threading.Lock()
    in_flight, killed = threading.Barrier(connections + 1, timeout=120), threading.Event()

    def throttle_requests(call):
        request = call.images[0], *call.body["questions"]
        with counting:
            attempts[request] += 1
            if attempts[request] == 1 and len(attempts) % 3 == 0:
                return Refusal(0 if len(attempts) == 6 else (429, 503)[len(attempts) % 2])
            if killed.is_set() or len(answered) < 30:
                answered[request] += 1
                return accept_all_questions(call)
        in_flight.wait()  # Each connection gets here only once it has dealt with its last reply.
        killed.wait()
        return Refusal(0)

    with JudgeServer(throttle_requests) as server:
        options = ["--base-url", server.url, "--connections", str(connections)]
        command = ["judge", tmp_path, "--judge", "system-one:jev", "--out", out, *options]
        with subprocess.Popen([sys.executable, "-m", "visverify", *command]) as process:
            try:
                in_flight.wait()
            finally:
                process.kill()
        killed.set()
        before = read_records(out)
        code, after = run_judge(tmp_path, out, "system-one:jev", *options)

    assert 0 < len(before) < len(rows)
    assert all(after[id] == record for id, record in before.items())
    assert code == 0
    assert after.keys() == {row["id"] for row in rows}
    assert len(answered) == 80
    assert set(answered.values()) == {1}


@pytest.mark.parametrize(
    ("interrupt_count", "saved_count", "exit_code"), [(1, 3, 130), (2, 0, -signal.SIGINT)]
)
def test_ctrl_c_saves_the_replies_in_flight_unless_repeated(
    tmp_path, interrupt_count, saved_count, exit_code
):
    write_dataset(tmp_path, per_cell=4, tasks=["detection"])
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job passes on an ignored SIGINT.
    all_in_flight, may_reply = threading.Barrier(4, timeout=120), threading.Event()

    def reply_when_allowed(call):
        all_in_flight.wait()
        may_reply.wait()
        return accept_all_questions(call)

    with JudgeServer(reply_when_allowed) as server:
        command = [sys.executable, "-m", "visverify", "judge", tmp_path, "--judge", "system-one:jev"]
        command += ["--out", tmp_path / "out.jsonl", "--base-url", server.url, "--connections", "3"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                all_in_flight.wait()
                process.send_signal(signal.SIGINT)
                assert "Ctrl-C again" in process.stderr.readline()
                if interrupt_count == 2:
                    process.send_signal(signal.SIGINT)
                    process.wait(60)
            finally:
                may_reply.set()
    assert (process.returncode, len(server.calls)) == (exit_code, 3)
    assert len(read_records(tmp_path / "out.jsonl")) == saved_count
