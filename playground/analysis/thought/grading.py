"""Answers against a gold answer. Each is right, wrong or unanswered."""

import json
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, get_args

from playground.analysis.thought.answers import answer_of, value_of, wording_of
from playground.analysis.thought.formulas import FormulaComparer
from playground.analysis.thought.samples import sample_of
from playground.analysis.thought.values import Value, choice_value, normalised, text_value, with_list_spaced
from playground.errors import InputError
from playground.lanes import lead_lane
from playground.limits import GOLD_CHARACTERS
from playground.parsing.lane import Lane
from playground.sources.conversations.history import question_of
from playground.sources.datasets.gold_column import ANY_OF, lettered, options_in, texts_listed
from playground.sources.suggest import suggest_parser
from playground.trace import Output, Trace, TraceBuilder

Grade = Literal["right", "wrong", "unanswered"]
GRADES: tuple[Grade, ...] = get_args(Grade)

_LONGEST_PHRASE = 300  # a longer gold answer is a worked solution, and has to come to a value
_LETTERED = re.compile(r"\(([A-Z])\) (.+)")
_ALIASES = re.compile(rf'\{{\s*"{ANY_OF}"\s*:\s*(\[.*\])\s*\}}', re.DOTALL)


@dataclass(frozen=True)
class Graded:
    grade: Grade
    value: Value | None  # None if unanswered
    gold: Value
    is_undecided: bool  # counts as wrong: its formula took too long to compare, or it is one entry of a gold list
    is_bare_thought: bool


def final_answer(text: str | Trace) -> str | None:
    """The value that a model's output comes to, as it was written, or None. Its reasoning does not count."""
    if not isinstance(text, str | Trace):
        raise InputError(f"final_answer takes a str or a Trace, not {type(text).__name__}.")
    value = sample_of(*_parsed(text)).value
    return None if value is None else value.text


def same_answer(a: object, b: object) -> bool:
    """Whether two traces, outputs, answers or numbers come to one value. None, or an empty answer, equals nothing."""
    one = _compared(a)
    other = _compared(b)
    return one is not None and other is not None and one.equals(other)


def _parsed(output: object) -> tuple[Trace, Lane]:
    if isinstance(output, Trace):
        return output, lead_lane(output, output.parser or "none")
    trace = Trace(output=Output(untokenised_text=str(output)))
    return trace, lead_lane(trace, suggest_parser(trace))


def _compared(answer: object) -> Value | None:
    if answer is None or answer != answer:  # only NaN, which pandas puts in an empty cell, differs from itself
        return None
    trace, lane = _parsed(answer)
    return sample_of(trace, lane).value or wording_of(answer_of(lane.split))


@lru_cache(maxsize=1024)
def gold_value(gold: str) -> Value | None:
    """Returns the value of a gold answer. A short one with no recognisable value is compared as text."""
    gold = gold.strip()
    any_of = _ALIASES.fullmatch(gold)
    texts = texts_listed(any_of[1] if any_of else gold)
    entries = tuple(filter(None, map(_single_value, texts)))
    if not entries:
        return _single_value(gold)
    if any_of or all(entry.key == entries[0].key and entry.equals(entries[0]) for entry in entries):
        # An answer that gives them all is right too, whether they are aliases or parts.
        all_listed = (json.dumps(texts), ", ".join(texts), f"{', '.join(texts[:-1])} and {texts[-1]}")
        return Value(gold, "JSON", gold, aliases=(*entries, *filter(None, map(_single_value, all_listed))))
    whole = _single_value(gold)
    return whole and replace(whole, entries=entries)


def _single_value(gold: str) -> Value | None:
    if choice := _LETTERED.fullmatch(gold):
        return choice_value(choice[1], normalised(choice[2]), "whole answer")
    value = value_of(with_list_spaced(gold))
    if value is None and len(gold) <= _LONGEST_PHRASE:
        return text_value(normalised(gold), "whole answer")
    return value


def gold_of(trace: Trace) -> Value | None:
    """Returns the trace's gold value, or None. If the question lists options, it has both the letter and the option."""
    if trace.gold is None:
        return None
    return gold_value(lettered(trace.gold, options_in(question_of(trace))))


def checked_gold(gold: str | None) -> str | None:
    """Validates a gold answer that the user typed, and returns it stripped. Returns None for a blank."""
    gold = (gold or "").strip()
    if len(gold) > GOLD_CHARACTERS:
        raise InputError(f"The gold answer is over the limit of {GOLD_CHARACTERS:,} characters.")
    if gold and gold_value(gold) is None:
        raise InputError("That gold answer comes to no value. Give the value alone, such as 42, B or x^2 + 1.")
    return gold or None


def give_gold(trace: Trace, gold: str | None) -> None:
    """Sets the gold answer on a trace and on those in its set with the same question. None or a blank removes it."""
    gold = checked_gold(gold)
    for other in trace.family:
        if other is trace or _has_same_question(other, trace):
            TraceBuilder(other).set_request(gold=gold)


def _has_same_question(one: Trace, other: Trace) -> bool:
    if one.request.messages or other.request.messages:
        return one.request.messages == other.request.messages
    return one.trunk is other.trunk or one.prompt.text == other.prompt.text


def grade_of(value: Value | None, gold: Value, formulas: FormulaComparer | None = None) -> Grade:
    if value is None:
        return "unanswered"
    return "right" if value.equals(gold, formulas) else "wrong"


def graded(trace: Trace, lane: Lane | None = None, formulas: FormulaComparer | None = None) -> Graded | None:
    """Grades a trace, or returns None if it has no gold answer. `lane` defaults to its own parser's reading."""
    gold = gold_of(trace)
    if gold is None:
        return None
    formulas = formulas or FormulaComparer()
    undecided_before = formulas.undecided
    sample = sample_of(trace, lane)
    value = sample.value
    if gold.latex is None and not sample.unfinished:
        wording = wording_of(sample.answer)  # a long phrase has no value, but may still match the gold text
        if wording and wording.equals(gold, formulas):
            value = wording
    grade = grade_of(value, gold, formulas)
    is_an_entry = value is not None and any(value.equals(entry, formulas) for entry in gold.entries)
    is_undecided = grade == "wrong" and (is_an_entry or formulas.undecided > undecided_before)
    return Graded(grade, value, gold, is_undecided, sample.is_bare_thought)
