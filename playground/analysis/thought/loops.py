"""Finds where a text repeats a character, a sentence or a counter, in any script, in linear time.

If a loop ends at some position, its last few characters also occur one period earlier. So one backward search, as far
as the longest period, rules out most positions.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

_LONGEST_PERIOD = 8_192
_FIRST_NEEDLE = 24
_STRIDE = 1_024  # characters between the positions tried; a loop twice this long is always found
_TRAILER = 24  # how much text may follow a final loop, such as a "…" where the copy stops
_SHORT_TAIL = 1_200
_CIRCLING_SENTENCES = 12
_SHORTEST_SENTENCE = 12
_END_OF_SENTENCE = re.compile(r"[.!?]\s|[。！？]")
_COUNTED_TAIL = 4_096
_NUMBER = re.compile(r"\d{1,18}")
SPECIAL_TOKEN = re.compile(
    r"<[|｜][^<>\s]{1,40}>|<\w{2,20}\|>|</?s>|<(?:\w+:)?(?:eos|bos|pad|unk|end_of_turn|unused\d+)>|\[e~\[|\[PAD\d*\]"
)
_DRAWING = re.compile(r"[-=_*#~+^|:.─-╿\s]*")


class Loop(NamedTuple):
    start: int
    end: int
    unit: str
    repeats: int
    counts: bool = False  # whether it is a counter, in which only numbers change

    @property
    def size(self) -> int:
        """The loop's length in bytes, so that a sentence weighs about the same in every script."""
        return len(self.unit.encode(errors="replace")) * self.repeats

    @property
    def is_layout(self) -> bool:
        """Whether the unit is a horizontal rule, padding or a table's row, which repeat for good reason."""
        return self.is_row or bool(_DRAWING.fullmatch(self.unit)) or self.unit.count("\t") > 1

    @property
    def is_row(self) -> bool:
        """Whether the unit looks like a row of a table or a matrix."""
        is_numbers = "\n" in self.unit and len(_NUMBER.findall(self.unit)) > 2 and not self.has_words
        return is_numbers or (self.unit.count("|") > 1 and not self.has_special_token)

    @property
    def has_special_token(self) -> bool:
        """Whether the unit holds a special token. The unit may start mid-token, so two copies are searched."""
        return bool(SPECIAL_TOKEN.search(self.unit * 2))

    @property
    def has_words(self) -> bool:
        return len({letter for letter in self.unit if letter.isalpha()}) > 2


def final_loops(text: str, start: int, end: int) -> Iterator[Loop]:
    """Any repetition that lasts to the end of the range, or nearly."""
    for place in (end, end - _TRAILER):
        if loop := _loop_ending_at(text, start, place):
            yield loop


def short_final_loop(text: str, start: int, end: int) -> Loop | None:
    """Returns the longest repetition that ends at `end`, ignoring spacing. It finds shorter ones than `final_loops`."""
    tail = text[max(start, end - _SHORT_TAIL) : end]
    words = f" {' '.join(tail.split())}" if len(tail.split()) > 1 else tail.strip()
    best = None
    for period in range(1, len(words) // 2 + 1):
        matched = _common_ending(words, 0, len(words) - period, len(words))
        if matched >= period and (best is None or matched + period > len(best.unit) * (best.repeats + 1)):
            best = Loop(max(end - matched - period, start), end, words[-period:], matched // period + 1)
    return best


def inner_loops(text: str, start: int, end: int) -> Iterator[Loop]:
    """Long repetitions anywhere in the range, the last first. Each is cut at the place where it was found."""
    place = end
    while place > start:
        if loop := _loop_ending_at(text, start, place):
            yield loop
            place = min(place - _STRIDE, loop.start)
        else:
            place -= _STRIDE


def loop_around(text: str, start: int, place: int, end: int) -> Loop | None:
    """Returns the loop that has repeated three times by `place`, extended as far as it runs before `end`."""
    if not (loop := _loop_ending_at(text, start, place)):
        return None
    period = len(loop.unit)
    step = _FIRST_NEEDLE
    while step := min(step, end - place):
        if text[place : place + step] == text[place - period : place - period + step]:
            place = place + step
            step = step * 2
        else:
            step //= 2
    return loop._replace(end=place, repeats=(place - loop.start) // period)


def final_circle(text: str, start: int, end: int) -> Loop | None:
    """The commonest of the last sentences, where they are a few that each come three times or more on average."""
    offset = max(start, end - _SHORT_TAIL)
    sentences = [each.strip() for each in _END_OF_SENTENCE.split(text[offset:end])[:-1]]
    counts = Counter(sentences)
    if len(sentences) < _CIRCLING_SENTENCES or not 1 < len(counts) <= len(sentences) // 3:
        return None
    unit, repeats = counts.most_common(1)[0]
    return Loop(text.index(unit, offset), end, unit, repeats) if len(unit) >= _SHORTEST_SENTENCE else None


def final_counter(text: str, start: int, end: int) -> Loop | None:
    """Returns a counter that ends the range, such as "Step 1. Step 2. Step 3.", or None.

    Each number in the repeated unit must stay the same or go up by one. Other changes suggest a table or a search.
    """
    tail = text[max(start, end - _COUNTED_TAIL) : end]
    if not _NUMBER.search(tail, max(len(tail) - _STRIDE // 4, 0)):
        return None
    shape = _NUMBER.sub("0", tail)
    loop = next(final_loops(shape, 0, len(shape)), None)
    if loop is None or "0" not in loop.unit:
        return None
    in_unit = loop.unit.count("0")
    numbers = list(_NUMBER.finditer(tail))[shape.count("0", 0, loop.start) : shape.count("0", 0, loop.end)]
    values = [int(number[0]) for number in numbers[1:-1]]  # either end may be cut
    steps = [{after - before for before, after in pairwise(values[offset::in_unit])} for offset in range(in_unit)]
    if {1} not in steps or any(step not in ({0}, {1}) for step in steps):
        return None
    offset = end - len(tail)
    unit = tail[numbers[1].start() : numbers[1 + in_unit].start()]
    return Loop(offset + numbers[0].start(), end, unit, loop.repeats, counts=True)


def _loop_ending_at(text: str, start: int, end: int) -> Loop | None:
    """Returns the loop with the shortest period that repeats three times up to `end`, or None.

    It searches backward for the last `needle` characters, and at least doubles `needle` after each false match.
    """
    needle = _FIRST_NEEDLE
    longest = min(_LONGEST_PERIOD, (end - start) // 3)
    while needle <= _LONGEST_PERIOD and needle <= end - start:
        earlier = text.rfind(text[end - needle : end], max(start, end - needle - longest), end - 1)
        if earlier < 0:
            return None
        period = end - needle - earlier
        matched = _common_ending(text, start, end - period, end)
        if matched >= 2 * period:
            first = end - period - matched
            return Loop(first, end, text[first : first + period], (end - first) // period)
        needle = max(2 * needle, matched + 1)
    return None


def _common_ending(text: str, start: int, first_end: int, second_end: int) -> int:
    """Counts the equal characters just before two positions. Comparing slices is far quicker than one at a time."""
    matched = 0
    step = _FIRST_NEEDLE
    while step := min(step, first_end - matched - start):
        first = first_end - matched
        second = second_end - matched
        if text[first - step : first] == text[second - step : second]:
            matched = matched + step
            step = step * 2
        else:
            step //= 2
    return matched
