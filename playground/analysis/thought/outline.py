"""Where a thought turns back, loops, or was least sure. These are heuristics: wording, repetition and probability."""

import heapq
import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import Literal, NamedTuple

from playground.analysis.thought.loops import Loop, final_counter, loop_around
from playground.analysis.thought.steps import Step, reasoning_ranges, steps_of
from playground.analysis.thought.turns import turns_back
from playground.parsing.lane import Span

_FEWEST_REPEATS = 3
_SMALLEST_LOOP = 100  # bytes
_STRIDE = 16  # characters between two searches, however short the steps
_LONG_STEP = 250  # characters; a longer step may hold a loop that has no punctuation
_MOST_DOUBTS = 8
_STEPS_A_DOUBT = 20
_DOUBT_OVER_USUAL = 1.25
_USUAL_TOKENS = 4  # average tokens added to each step, or one-word steps would always be the least sure
_LEAST_PROBABILITY = 1e-6  # a saved probability may have been rounded to 0
_LETTERS = re.compile(r"\S")
_start = attrgetter("start")


class OutlineMark(NamedTuple):
    step: int
    kind: Literal["turn", "doubt", "loop", "count"]
    start: int
    end: int
    repeats: int = 0  # a loop's copies, of which the first ends at `fold`
    fold: int = 0


class Outline(NamedTuple):
    steps: list[Step]
    marks: list[OutlineMark]  # in order


def outline_of(
    text: str, spans: Sequence[Span], token_starts: Sequence[int] = (), probabilities: Sequence[float | None] = ()
) -> Outline:
    """Returns a thought's steps, with marks for its loops, turns and doubts. Only a loop's first copy gets marks."""
    steps = steps_of(text, spans, None)
    loops = [mark for start, end in reasoning_ranges(spans) for mark in _loops(text, steps, start, end)]
    folded = {number for loop in loops if loop.fold for number in _steps_within(steps, loop.fold, loop.end)}
    shown = {number: step for number, step in enumerate(steps) if number not in folded}
    turns = [OutlineMark(number, "turn", *step[:2]) for number, step in shown.items() if turns_back(text, *step[:2])]
    doubts = [
        OutlineMark(number, "doubt", *steps[number][:2]) for number in _least_sure(shown, token_starts, probabilities)
    ]
    return Outline(steps, sorted([*loops, *turns, *doubts], key=attrgetter("step")))


def _steps_within(steps: Sequence[Step], start: int, end: int) -> range:
    return range(bisect_left(steps, start, key=_start), bisect_left(steps, end, key=_start))


def _loops(text: str, steps: Sequence[Step], start: int, end: int) -> list[OutlineMark]:
    marks: list[OutlineMark] = []
    limit = end
    tried = end + _STRIDE
    for place in reversed([*_suspect_places(text, (steps[number] for number in _steps_within(steps, start, end)))]):
        if place > min(limit, tried - _STRIDE):
            continue
        tried = place
        if loop := loop_around(text, start, place, limit):
            mark = _loop_mark(text, steps, loop, end)
            if mark.repeats >= _FEWEST_REPEATS and loop.size >= _SMALLEST_LOOP and not loop.is_layout:
                marks.append(mark)
            limit = mark.start
    counter = None if marks and marks[0].end == end else final_counter(text, start, end)
    if counter and not counter.is_layout and counter.repeats >= (12 if counter.has_words else 50):
        marks.insert(0, OutlineMark(bisect_right(steps, counter.start, key=_start) - 1, "count", counter.start, end))
    return [mark for mark in reversed(marks) if mark.step >= 0]


def _suspect_places(text: str, steps: Iterable[Step]) -> Iterator[int]:
    """Yields where a loop may end: at the end of each repeated or long step, and of the last step."""
    seen = set()
    place = None
    for step in steps:
        words = text[step.start : step.end].rstrip()
        place = step.start + len(words)
        words = words.lstrip()
        if words in seen or len(words) > _LONG_STEP:
            yield place
        seen.add(words)
    yield from filter(None, [place])


def _loop_mark(text: str, steps: Sequence[Step], loop: Loop, thought_end: int) -> OutlineMark:
    """Returns the mark for a loop, moved to begin at a step's start if one lies in its first copy.

    The text before a loop often ends as the unit does, which makes the loop seem to begin early.
    """
    period = len(loop.unit)
    number = bisect_left(steps, loop.start - 1, key=_start)
    if number < len(steps) and steps[number].start < loop.start + period:
        start = max(steps[number].start, loop.start)
    else:
        start = loop.start
        number = number - 1
    repeats = (loop.end - start + period - len(text[start : start + period].rstrip())) // period
    is_last = not _LETTERS.search(text, loop.end, thought_end)  # then a copy that was cut off is folded too
    end = thought_end if is_last else min(start + repeats * period, loop.end)
    return OutlineMark(number, "loop", start, end, repeats, start + period)


def _least_sure(steps: dict[int, Step], starts: Sequence[int], probabilities: Sequence[float | None]) -> list[int]:
    """The steps whose tokens were least likely on average, if clearly less so than the thought's."""
    if len(steps) < _FEWEST_REPEATS or not any(probabilities):
        return []
    surprise = [0.0, *accumulate(0 if p is None else -math.log(p or _LEAST_PROBABILITY) for p in probabilities)]
    known = [0, *accumulate(p is not None for p in probabilities)]
    edges = {number: (bisect_left(starts, step.start), bisect_left(starts, step.end)) for number, step in steps.items()}
    totals = {number: (surprise[b] - surprise[a], known[b] - known[a]) for number, (a, b) in edges.items()}
    usual = sum(total for total, _ in totals.values()) / max(sum(count for _, count in totals.values()), 1)
    doubt = {n: (total + usual * _USUAL_TOKENS) / (count + _USUAL_TOKENS) for n, (total, count) in totals.items()}
    most = min(len(steps) // _STEPS_A_DOUBT + 1, _MOST_DOUBTS)
    return [n for n in heapq.nlargest(most, doubt, key=doubt.__getitem__) if doubt[n] > usual * _DOUBT_OVER_USUAL]
