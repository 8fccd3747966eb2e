"""Constructed loops, and constructed repetition that is none."""

import random

import pytest

from playground import diagnose
from playground.analysis.thought.loops import final_loops
from playground.trace import ServerReply
from tests.support.traces import trace_with

START = "First, let me read the question and see what it asks for. "
CHECK = "The sum of 17 and 25 is 42, since 7 and 5 make 12, and carrying the one gives four tens. Let me check. "
LOOPS = {
    "character": "!" * 60,
    "word": "the " * 40,
    "sentence": "Wait, that is wrong. " * 7 + "Wait, th",
    "paragraph": (CHECK + START + CHECK + "Hm.\n\n") * 5,
    "chinese": "让我再想一想。" * 9,
    "thai": "ลองคิดดูอีกครั้ง" * 9,
    "emoji": "🤔" * 40,
    "newlines": "\n" * 400,
    "digits": "0." + "3" * 400,
    "shortened-by-its-reporter": "I should check again. " * 9 + "... (and so on)",
    "counter": "".join(f"Step {number}: check again.\n" for number in range(5, 120)) + "Step 1",
    "arabic-counter": "".join(f"الخطوة {n}: تحقق. " for n in range(30)).translate(
        {48 + d: 0x660 + d for d in range(10)}
    ),
    "special-token": "<|fim_pad|>" * 30,
    "bare-counter": ", ".join(map(str, range(900))),
}
NO_LOOPS = {
    "checked-twice": CHECK * 3,
    "table": "| n | square |\n|---|---|\n" + "".join(f"| {n} | {n * n} |\n" for n in range(200)),
    "table-of-zeros": "| 0 | 0 | 0 |\n" * 40,
    "numbered-table": "".join(f"| {n} | yes |\n" for n in range(60)),
    "times-table": "".join(f"7 x {n} = {7 * n}\n" for n in range(60)),
    "search": "".join(f"Try {n}: the remainder is {n * n % 7}. " for n in range(60)),
    "rule": "Results\n" + "=" * 120,
    "googol": "1" + "0" * 100,
    "short-list": "".join(f"Check item {n}. " for n in range(8)),
}


def loops(reasoning, answer="", finish="length"):
    trace = trace_with(server=ServerReply(reasoning=reasoning, content=answer), finish_reason=finish)
    return [finding for finding in diagnose(trace, "qwen3") if finding.code == "loop"], diagnose(trace, "qwen3")


@pytest.mark.parametrize("text", LOOPS.values(), ids=LOOPS)
def test_an_output_that_ends_in_a_loop_is_never_sent_for_more_tokens(text):
    for fields in ((START + text, ""), ("Hm.", START + text)):
        found, findings = loops(*fields)
        assert [finding.code for finding in findings if finding.severity == "warning"] == ["loop"]
        assert "max_tokens" not in found[0].fix and found[0].end - found[0].start > len(text) * 0.8


@pytest.mark.parametrize("text", NO_LOOPS.values(), ids=NO_LOOPS)
def test_sound_repetition_draws_nothing(text):
    assert not loops(START + text)[0] and not loops("Hm.", text, "stop")[0]


@pytest.mark.parametrize("lines", [35, 120, 600])
@pytest.mark.parametrize("last", ["", "Departure"])
def test_a_counter_after_a_sound_sentence_needs_no_finish_reason(lines, last):
    text = START + "".join(f"Departure {number}: see the notice\n" for number in range(1, lines)) + last
    assert [(each.severity, each.code) for each in diagnose(trace_with(untokenised_text=text))] == [("warning", "loop")]


@pytest.mark.parametrize("text", ["@" * 31, "Well, " + "the " * 40, "Hm." + "</think>" * 20])
def test_a_short_loop_in_bare_text_is_found(text):
    assert diagnose(trace_with(untokenised_text=text), "qwen3")[0].code == "loop"


def test_a_loop_that_the_model_leaves_is_a_note():
    found, _ = loops(START + "Wait, that is wrong. " * 120 + CHECK * 2, "42.", "stop")
    assert [finding.severity for finding in found] == ["info"]


@pytest.mark.parametrize("answer", ["I will not talk in class.\n" * 20, ", ".join(map(str, range(1, 300)))])
def test_an_answer_that_ends_by_itself_may_have_been_asked_for(answer):
    assert not loops("Hm.", answer, "stop")[0]


def test_any_period_is_found_with_all_its_repeats():
    chance = random.Random(1)
    for _ in range(300):
        unit = "".join(chance.choices("ab", k=chance.randint(1, 200))) + "c"
        text = "x" + unit * chance.randint(24 // len(unit) + 4, 30)
        loop = next(final_loops(text, 0, len(text)))
        assert (loop.start, loop.unit, loop.repeats) == (1, unit, text.count("c"))
