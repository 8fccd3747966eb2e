"""The marks of a thought's outline, and its loops folded in the pane. The texts are constructed."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playground import read_trace
from playground.analysis.thought.outline import outline_of
from playground.parsing.lane import Span
from playground.trace import Token
from playground.view.screen import Screen
from tests.support.traces import trace_with

SAID = "So I should add the two numbers once more. That gives the total.\n\n"


def marks_of(text, *odds):
    return outline_of(text, [Span("reasoning", 0, len(text), "")], *odds).marks


def drawn(trace, **options):
    screen = Screen(**options)
    screen.show(trace, ["qwen3"])
    return screen.data.lists


@pytest.mark.parametrize(
    "step",
    [
        *("Wait, no.", "But wait!", "Hmm, wait a second.", "**Wait**, no.", "Alternatively we add.", "Actually, no."),
        *("Let me double-check that.", "That can’t be right.", "It is 5... wait, 6.", "¡Espera! No.", "Warte, nein."),
        *(
            "Mais attends, non.",
            "Но подождите, нет.",
            "等等，不对。",
            "ولكن انتظر، هذا خطأ.",
            "不过，让我再算一次。",
            "ちょっと待って。",
            "잠깐, 아니다.",
        ),
        *("انتظر، لا.", "रुको, यह गलत है।", "เดี๋ยวก่อน"),
    ],
)
def test_a_step_that_turns_back_is_marked(step):
    assert [mark[:2] for mark in marks_of(f"It is 4.\n\n{step}")] == [(1, "turn")]


@pytest.mark.parametrize(
    "step",
    ["Wait time is 5 minutes.", "They wait, then go.", "Alternative 2 is cheap.", "Momentum, then.", "不对称的图形。"],
)
def test_the_same_letters_in_another_sense_are_not(step):
    assert marks_of(f"It is 4.\n\n{step}") == []


@pytest.mark.parametrize(
    "unit", [SAID, " Wait, is it really so? I must look again.", "等等，我需要再把这两个数加一遍。"]
)
@pytest.mark.parametrize("repeats", [3, 200])
def test_each_loop_is_marked_once_with_its_count(unit, repeats):
    before = "First this." if unit[0] == " " else "First this.\n\n"
    text = f"{before}{unit * repeats}\nNow for something else.\n\n{'Or is it seven after all? ' * 9}Done."
    loops = [mark for mark in marks_of(text) if mark.kind == "loop"]
    assert [(text[loop.start : loop.fold].strip(), loop.repeats) for loop in loops] == [
        (unit.strip(), repeats),
        ("Or is it seven after all?", 9),
    ]
    assert sum(mark.kind == "turn" for mark in marks_of(text)) == (unit != SAID)


def test_a_loop_with_no_punctuation_and_a_count_are_marked():
    assert [(mark.kind, mark.repeats) for mark in marks_of("Go:\n" + "na" * 3_000)] == [("loop", 3_000)]
    assert [mark.kind for mark in marks_of("".join(f"Then try number {n}. " for n in range(40)))] == ["count"]


@pytest.mark.parametrize("text", [SAID * 2, "A grid:\n" + "| 0 | 0 | 0 |\n" * 30, "A rule\n" + "-" * 400, ""])
def test_a_second_look_and_a_layout_are_no_loop(text):
    assert marks_of(text) == []


def test_the_least_sure_step_is_marked_only_where_the_odds_differ():
    text = "One is so. Two is so. Six is so. Ten is so."
    starts = range(len(text))
    assert [mark[:2] for mark in marks_of(text, starts, [0.9] * 21 + [0.0] + [0.9] * 21)] == [(2, "doubt")]
    assert marks_of(text, starts, [0.9] * len(text)) == marks_of(text, starts, [None] * len(text)) == []


def test_a_forced_token_is_not_the_models_doubt():
    tokens = [Token(0, text, text, probability=0.9) for text in ["<think>", "One.", " Two.", " Six.", " Ten."]]
    tokens[3] = replace(tokens[3], probability=0.001)
    assert [mark.kind for mark in drawn(trace_with(tokens=tokens))["marks"]] == ["doubt"]
    tokens[3] = replace(tokens[3], forced=True)
    assert drawn(trace_with(tokens=tokens))["marks"] == []


def test_a_fold_hides_all_but_the_first_copy_and_one_that_was_cut_off_too():
    lists = drawn(read_trace(f"<think>\nFirst this.\n\n{SAID * 50}So I should"))
    ((first, end, repeats),) = lists["folds"]
    assert "".join(block.text for block in lists["reasoning"][:first]) == f"First this.\n\n{SAID}"
    assert (end, repeats) == (len(lists["reasoning"]), 50)


@given(
    st.lists(
        st.tuples(st.sampled_from([SAID, " Wait, why is that so?", "ab", "\n", "```\n", "字。"]), st.integers(1, 60))
    )
)
def test_folds_lose_no_text_and_do_not_overlap(runs):
    thought = "".join(unit * repeats for unit, repeats in runs)
    lists = drawn(trace_with(untokenised_text=f"<think>Go {thought}</think>Done"))
    assert "".join(block.text for block in lists["reasoning"]) == f"Go {thought}".strip()
    edges = [edge for fold in lists["folds"] for edge in fold[:2]]
    assert edges == sorted(edges)


def test_only_the_start_of_a_long_pane_is_rendered_unless_there_will_be_no_server():
    trace = trace_with(untokenised_text="<think>" + "".join(f"Case {n * n} {'is *so* ' * 9}\n\n" for n in range(450)))
    first, *_, last = drawn(trace)["reasoning"]
    assert "<em>" in first.html
    assert last.html is False
    assert all("<em>" in block.html for block in drawn(trace, renders_all=True)["reasoning"])


def test_a_stream_has_an_outline_of_what_has_arrived():
    tokens = [Token(0, text, text) for text in ["<think>", "One.", " Wait,", " two.", " Wait,", " six."]]
    screen = Screen()
    screen.show(trace_with(tokens=tokens), ["qwen3"], replayed=4)
    screen.since(None, 0)
    assert [mark[:2] for mark in screen.data.lists["marks"]] == [(1, "turn")]
