"""The sampling defaults, against servers that refuse them as the real ones do."""

from functools import partial

import pytest
from support.judge_dataset import run_judge_with_server
from support.judge_server import Refusal

TEMPERATURE_ERROR = "Unsupported value: 'temperature' does not support 0 with this model."
#: vLLM's, from its oldest release to its newest; then OpenAI's, for a reasoning model under another name.
MAX_TOKENS_ERRORS = [
    "This model's maximum context length is 4096 tokens. However, you requested 8700 tokens",
    "'max_tokens' or 'max_completion_tokens' is too large: 8192.",
    "max_tokens=8192 cannot be greater than max_model_len=4096. Please request fewer output tokens.",
    "Unsupported parameter: 'max_tokens' is not supported with this model.",
]
THREE_REQUESTS = ("--limit", 3, "--side-questions", "--connections", 1)


@pytest.fixture
def run_judge(tmp_path, rows):
    return partial(run_judge_with_server, tmp_path, "chat:vlm")


def make_script(**refusals):
    return lambda call: next((refusal for name, refusal in refusals.items() if name in call.body), "Yes")


def list_settings(calls):
    return [(call.body.get("temperature"), call.body.get("max_tokens")) for call in calls]


def test_a_refused_temperature_is_omitted_from_then_on(run_judge):
    code, _, calls = run_judge(make_script(temperature=Refusal(400, TEMPERATURE_ERROR)), *THREE_REQUESTS)
    assert (code, list_settings(calls)) == (0, [(0, 8192), *[(None, 8192)] * 3])


@pytest.mark.parametrize(
    "refusal",
    [
        *(Refusal(400, message) for message in MAX_TOKENS_ERRORS),
        Refusal(400, "Too long.", code="context_length_exceeded"),
    ],
)
def test_a_refused_token_limit_is_omitted_from_then_on(run_judge, refusal):
    code, _, calls = run_judge(make_script(max_tokens=refusal), *THREE_REQUESTS)
    assert (code, list_settings(calls)) == (0, [(0, 8192), *[(0, None)] * 3])


def test_omitted_settings_are_recorded_and_logged_once(run_judge, caplog):
    script = make_script(
        temperature=Refusal(400, TEMPERATURE_ERROR), max_tokens=Refusal(400, MAX_TOKENS_ERRORS[-1])
    )
    _, records, _ = run_judge(script, *THREE_REQUESTS)
    omitted = [record["replies"]["annotation_correct"]["omitted"] for record in records.values()]
    assert omitted == [["max_tokens", "temperature"]] * 3
    assert caplog.text.count("refuses temperature=0") == 1


def test_an_explicit_token_limit_is_never_omitted(run_judge):
    script = make_script(max_tokens=Refusal(400, MAX_TOKENS_ERRORS[1]))
    code, _, calls = run_judge(script, "--max-tokens", 8192, *THREE_REQUESTS)
    assert (code, list_settings(calls)) == (1, [(0, 8192)] * 3)


def test_an_error_with_another_cause_changes_no_later_request(run_judge):
    replies = iter([Refusal(400, "Bad image in {'temperature': 0}"), Refusal(400, "Bad image"), "Yes", "Yes"])
    _, _, calls = run_judge(lambda _: next(replies), *THREE_REQUESTS)
    assert list_settings(calls) == [(0, 8192), (None, 8192), (0, 8192), (0, 8192)]
