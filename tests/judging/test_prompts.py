import math

import pytest

from visverify.judging import prompts
from visverify.judging.questions import Question
from visverify.judging.replies import Reply

YES_NO = Question("noul", "Right?")
SCORE = Question("score", "Fit?", ["wrong", "poor", "loose", "close", "tight"])
CHOICE = Question("choice", "Which?", dict.fromkeys(["bus", "bus stop", "t-shirt", "c++ book"]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" No.", False),
        ("YES", True),
        ("Yes, 90%", 0.9),
        ("no 80", 0.2),
        ("**No**\n\nConfidence: 95%", 0.05),
        ("Yes - confidence 0.75", 0.75),
        ("Yes with 100% confidence", 1.0),
        ('```json\n{"answer": "no", "confidence": 70}\n```', 0.3),
        ("There is no doubt that it fits.\nYes (85%)", 0.85),
        ("No part is missing, so the answer is yes.", True),
        ("<think>Answer: no. Or is it?</think>\nYes, 60 %", 0.6),
        ("No. The box covers 70% of the bus.", False),  # not a confidence
        ("No. The box covers 70% of the bus. Confidence: 90%", 0.1),
        ("No. The box covers 70% of the bus.\n90%", 0.1),
        ("Yes, the box fits. 90%", 0.9),
        ("Yes. Confidence (50-100): 90", 0.9),  # the prompt's scale, echoed
        ("No\nMy confidence, from 50% to 100%, is 80%", 0.2),
        ("Yes. Confidence: 50", 0.5),
        ("No, 10%", False),  # of yes, or of no?
        ("Yes, 900%", True),
        ("No visible errors.", None),
        ("Yes/no", None),
        ("Yes or no, I cannot tell.", None),
        ("Yes.\nOn second thoughts:\nNo.", None),
        ("<think>Yes.", None),
        ("Nothing is wrong", None),
        ("", None),
    ],
)
def test_yes_or_no(text, expected):
    answer = prompts.parse_answer(YES_NO, Reply(text))
    assert (answer, type(answer)) == (expected, type(expected))


def test_an_even_confidence_keeps_the_verdict():
    assert (
        prompts.parse_answer(YES_NO, Reply("No, 50%"))
        < 0.5
        <= prompts.parse_answer(YES_NO, Reply("Yes, 50%"))
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4", 4),
        (" 3. loose", 3),
        ("It cuts off 2 wheels.\n**Level: 3**", 3),
        ("5/5", 5),
        ("Answer: 3. Level 4 would need a tighter fit.", 3),
        ("Answer: Level 3\nConfidence level: 5", 3),
        ("1. It cuts off a wheel.\n2. It is not level 4.\nLevel: 3", 3),
        ('{"level": 2}', 2),
        ("I would call this level 3.", 3),
        ("3\nIt falls short of level 4.", None),
        ("4.5", None),
        ("3 or 4", None),
        ("3-4", None),
        ("10", None),
        ("The 2 buses overlap", None),
    ],
)
def test_levels(text, expected):
    assert prompts.parse_answer(SCORE, Reply(text)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" Answer: B", "bus stop"),
        ("(c)", "t-shirt"),
        ("Answer: B\nI ruled out option A.", "bus stop"),
        ("The answer is option C.", "t-shirt"),
        ("The best option is C.", "t-shirt"),
        ("B. It is not option C.", None),
        ("A. bus", "bus"),
        ("Bus stop.", "bus stop"),
        ("A t-shirt", "t-shirt"),  # not option A
        ("C++ book", "c++ book"),
        ("A dog", None),
        ("E", None),
    ],
)
def test_options(text, expected):
    assert prompts.parse_answer(CHOICE, Reply(text)) == expected


def test_log_probabilities_are_read_at_the_verdict():
    verdict = {" No": math.log(0.6), "no": math.log(0.1), " Yes": math.log(0.1), " It": math.log(0.2)}
    other = {"yes": 0.0}
    words = [
        ("<think>", other),
        ("yes", other),
        ("</think>", other),
        (" No", verdict),
        (",", {}),
        (" no", other),
    ]
    assert prompts.compute_p_yes(words) == pytest.approx(0.125)
    assert prompts.compute_p_yes([("Perhaps", other)]) is None


def test_prompts_list_levels_from_one_and_options_by_letter():
    assert "\n1. wrong\n" in prompts.format_prompt(SCORE)
    assert "\n5. tight\n" in prompts.format_prompt(SCORE)
    assert "\nD. c++ book\n" in prompts.format_prompt(CHOICE)
    assert "\nNo: torn\n" in prompts.format_prompt(
        Question("noul", "Right?", {"true": None, "false": "torn"})
    )
