"""Splitting a thought into steps. The texts are constructed, and `¦` marks where a step should end."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playground.analysis.thought.steps import step_ends, steps_of
from playground.parsing.lane import Span, TokenIndex
from playground.trace import Token

CASES = [
    "Okay, so 3.5 is half of 7.¦ Wait, is it?¦ Yes!\n\n¦Next.",
    "So it is B.¦ Then x.¦ Hmm...¦ No.¦ It is 42.¦ Done",
    "Ask Dr. Lee, e.g. Monday, or J. K. Rowling vs. Eq. 3.¦ Das ist z. B. Wasser.",
    "Plan:\n1. Add them.\n¦2. Halve it\n¦**3. Check**\n\n¦Step 4. Stop.",
    "There are 5! = 120 ways, or n! in all.¦ Take 1, 2, ... , n.",
    'He said "stop."¦ Then (it ended.)¦ Fine.',
    "Run:\n\n```python\nx = 1. \n\nprint('A. B')\n```\n\n¦Then `a. B` fails.¦ So.",
    "Cut off\n```\nOne. Two.\n\nThree.",
    "We get\n\n$$\na. B\n\nc\n$$\n\n¦So \\(x. Y\\) and $p. Q$ and \\[ 1. \n Z \\] hold.¦ Good.",
    "Use\n\\begin{align}\nA. B\n\\begin{cases}\nC\n\\end{cases}\n\\end{align}\n¦Right.",
    "It costs $5.¦ The other costs $6.¦ Both.",
    "| A | B |\n|---|---|\n| 1 | 2 |\n\n¦Next",
    "One.\r\n\r\n¦Two\r\n¦Three",
    "\n\nOne.\n\n¦---\n\nTwo.\n\n---\n",
    "首先算出3.5。¦等等，不对！¦他说“好。”¦对吗?¦是的。",
    "まず計算する。¦待って、違う。",
    "먼저 계산한다.¦ 잠깐, 아니다.",
    "هل هذا صحيح؟¦ لا.¦ انتظر.",
    "पहले जोड़ें।¦ रुको, यह गलत है।",
    "Сначала сложим, т. е. Найдём сумму.¦ Подождите.",
    "ก่อนอื่นเราต้องหาผลรวมของตัวเลขทั้งหมดที่โจทย์ให้มา¦ เดี๋ยวก่อน ฉันคิดผิด",
]


def pieces(text):
    return [text[start:end] for start, end in pairwise([0, *step_ends(text, 0, len(text))])]


@pytest.mark.parametrize("marked", CASES)
def test_steps_end_where_a_reader_would_end_them(marked):
    assert pieces(marked.replace("¦", "")) == marked.split("¦")


@pytest.mark.parametrize("text", ["", "\n\n", " ... "])
def test_a_thought_with_no_word_has_no_step(text):
    assert pieces(text) == []


@pytest.mark.parametrize("unit", ["and on ", "字"])
def test_text_with_no_punctuation_is_cut_all_the_same(unit):
    assert max(map(len, pieces(unit * 2_000))) <= 600


@given(st.lists(st.sampled_from([*"aB1.。?$`\n :|ก", "\\[", "\\]", "```\n", "x" * 400]), max_size=40).map("".join))
def test_steps_cover_the_text_and_each_has_a_word(text):
    steps = pieces(f"a{text}")
    assert "".join(steps) == f"a{text}"
    assert all(any(map(str.isalnum, step)) for step in steps)


def test_steps_have_the_tokens_of_the_reasoning_alone():
    texts = ["<think>", "好", "。对", "。是。", "行", "。", "</think>", "A. B."]
    index = TokenIndex(Token(number, text, text) for number, text in enumerate(texts))
    spans = [Span("marker", 0, 7, ""), Span("reasoning", 7, 9, ""), Span("reasoning", 9, 15, "")]
    steps = steps_of("".join(texts), [*spans, Span("marker", 15, 23, ""), Span("answer", 23, 28, "")], index)
    assert steps == [(7, 9, 1, 3), (9, 13, 3, 4), (13, 15, 4, 6)]
    assert steps_of("".join(texts), spans, None)[0] == (7, 9, None, None)
