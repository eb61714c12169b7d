import threading
import time
from collections import Counter

import pytest
from support.judge_dataset import read_records

from visverify.exceptions import UserError
from visverify.judging import runner
from visverify.judging.replies import Reply, RequestError
from visverify.judging.runner import Run
from visverify.retry import TransientError


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "answers.jsonl"


def run_items(output_path, ids, send_request, setup="prompt", steps=("only",), **options):
    """Ask `send(id, step)` for each step of each missing id."""

    def answer_item(id, send_step):
        return {"texts": [send_step(step, lambda step=step: send_request(id, step)).text for step in steps]}

    with Run(output_path, "judge", setup) as run:
        missing = run.find_missing(ids)
        run.answer_all(
            ((id, id) for id in missing),
            answer_item,
            total=len(missing),
            failure_fields={"texts": None},
            **options,
        )
    assert read_records(output_path) == run.records
    return run.records


def echo_step(id, step):
    return Reply(f"{id} {step}", cost=0.25)


def fail_request(id, step):
    raise RequestError("connection refused")


def test_a_record_has_its_fields_raw_replies_and_sums(output_path):
    record = run_items(output_path, "a", echo_step, steps=("one", "two"))["a"]
    assert (record["texts"], record["status"], record["cost"]) == (["a one", "a two"], "ok", 0.5)
    assert record["replies"]["two"]["text"] == "a two"
    assert record["latency_s"] == pytest.approx(sum(r["latency_s"] for r in record["replies"].values()))
    assert [path.name for path in output_path.parent.iterdir()] == [output_path.name]


def test_a_rerun_asks_only_the_steps_that_are_missing(output_path):
    def send_request(id, step):
        requested.append((id, step))
        return fail_request(id, step) if (id, step) == failing_step else echo_step(id, step)

    requested, failing_step = [], ("b", "two")
    record = run_items(output_path, "ab", send_request, steps=("one", "two"))["b"]
    assert (record["texts"], record["status"], record["error"]) == (None, "failed", "connection refused")
    requested, failing_step = [], None
    assert run_items(output_path, "abc", send_request, steps=("one", "two"))["b"]["texts"] == [
        "b one",
        "b two",
    ]
    assert requested == [("b", "two"), ("c", "one"), ("c", "two")]


def test_deleting_the_answers_forgets_the_replies_too(output_path):
    run_items(
        output_path,
        "a",
        lambda id, step: (echo_step if step == "one" else fail_request)(id, step),
        steps=("one", "two"),
    )
    output_path.unlink()
    assert run_items(output_path, "a", lambda *_: Reply("new"), steps=("one", "two"))["a"]["texts"] == [
        "new",
        "new",
    ]


def test_retries_are_bounded_and_only_for_transient_failures(output_path):
    attempts = Counter()

    def send_request(id, step):
        attempts[id] += 1
        if id == "refused":
            raise RequestError("400")
        if id == "down" or attempts[id] < 3:
            raise TransientError("503", retry_after_s=0)
        return echo_step(id, step)

    records = run_items(output_path, ["refused", "down", "flaky"], send_request, retries=2, connections=3)
    assert attempts == {"refused": 1, "down": 3, "flaky": 3}
    assert [records[id]["status"] for id in ("refused", "down", "flaky")] == ["failed", "failed", "ok"]


def test_items_are_answered_concurrently(output_path):
    barrier = threading.Barrier(4, timeout=30)
    records = run_items(output_path, "abcdefgh", lambda *_: Reply(str(barrier.wait())), connections=4)
    assert Counter(record["texts"][0] for record in records.values()) == dict.fromkeys("0123", 2)


def test_items_are_loaded_a_bounded_distance_ahead(output_path):
    loaded = []

    def load_items():
        for index in range(10 * runner.BUFFER_PER_CONNECTION):
            loaded.append(index)
            yield str(index), index

    with Run(output_path, "judge", "prompt") as run:
        run.answer_all(load_items(), lambda index, _: {"lead": len(loaded) - index}, total=0)
    assert max(record["lead"] for record in run.records.values()) <= runner.BUFFER_PER_CONNECTION + 1


def test_a_stopped_run_does_not_wait_for_a_retry(output_path):
    is_throttled = threading.Event()

    def send_request(id, step):
        if id == "throttled":
            is_throttled.set()
            raise TransientError("429", retry_after_s=20)
        is_throttled.wait()
        raise UserError("bad key")

    start = time.monotonic()
    with pytest.raises(UserError, match="bad key"):
        run_items(output_path, ["throttled", "refused"], send_request, connections=2, retries=1)
    assert time.monotonic() - start < 20


def test_a_last_line_cut_at_any_byte_is_asked_again(output_path):
    run_items(output_path, "aé", echo_step)
    whole = output_path.read_bytes()
    for end in range(whole.index(b"\n") + 1, len(whole) - 1, 4):
        output_path.write_bytes(whole[:end])
        records = run_items(output_path, "aé", lambda *_: Reply("again"))
        assert [record["texts"] for record in records.values()] == [["a only"], ["again"]]


def test_answers_under_another_setup_are_refused_and_kept(output_path):
    run_items(output_path, "a", echo_step)
    before = output_path.read_bytes()
    with pytest.raises(UserError, match="another judge, prompt or settings"):
        run_items(output_path, "ab", echo_step, setup="other prompt")
    assert output_path.read_bytes() == before


def test_a_file_of_failures_alone_does_not_block_corrected_settings(output_path):
    run_items(output_path, "ab", fail_request, setup="mistyped model")
    assert list(run_items(output_path, "a", echo_step)) == ["a"]


@pytest.mark.parametrize("text", ["my notes", "id,annotation_correct\n1,true\n", '{"id":"a"}', "[1]\n"])
def test_a_file_that_is_not_ours_is_left_alone(output_path, text):
    output_path.write_text(text)
    with pytest.raises(UserError, match="did not write line 1"):
        run_items(output_path, "a", echo_step)
    assert output_path.read_text() == text


def test_two_runs_cannot_share_a_file(output_path):
    with Run(output_path, "judge", "prompt"), pytest.raises(UserError, match="another run"):
        run_items(output_path, "a", echo_step)


def test_a_dead_judge_stops_the_run_but_items_that_always_fail_do_not(output_path):
    ids = [str(number) for number in range(runner.MAX_CONSECUTIVE_FAILURES)]
    with pytest.raises(UserError, match="failed items in a row: connection refused"):
        run_items(output_path, ids, fail_request)
    records = run_items(
        output_path, [*ids, "fine"], lambda id, step: (fail_request if id in ids else echo_step)(id, step)
    )
    assert records["fine"]["status"] == "ok"


def test_an_error_stops_the_run_and_keeps_what_was_answered(output_path):
    def send_request(id, step):
        if id == "c":
            raise UserError("bad key")
        return echo_step(id, step)

    with pytest.raises(UserError, match="bad key"):
        run_items(output_path, "abcd", send_request)
    assert list(read_records(output_path)) == ["a", "b"]
