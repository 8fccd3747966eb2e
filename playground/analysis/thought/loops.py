"""Where a text repeats itself: a character, a sentence or a counter, in any script, in linear time.

A loop that ends at some place has its last few characters again one period earlier. So one backward search, within
the longest period, rules out most places.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

_LONGEST_PERIOD = 8_192
_FIRST_NEEDLE = 24
_STRIDE = 1_024  # a loop that is twice as long holds a place that is tried
_TRAILER = 24  # such as the "…" of someone who got tired of copying
_COUNTED_TAIL = 4_096
_NUMBER = re.compile(r"\d{1,18}")
SPECIAL_TOKEN = re.compile(
    r"<[|｜][^<>\s]{1,40}>|<\w{2,20}\|>|</?s>|<(?:\w+:)?(?:eos|bos|pad|unk|end_of_turn|unused\d+)>|\[e~\[|\[PAD\d*\]"
)
_DRAWING = re.compile(r"[-=_*#~+|:.─-╿\s]*")


class Loop(NamedTuple):
    start: int
    end: int
    unit: str
    repeats: int
    counts: bool = False  # only a number in it changes

    @property
    def size(self) -> int:
        """In bytes, so that a sentence weighs about the same in every script."""
        return len(self.unit.encode(errors="replace")) * self.repeats

    @property
    def is_layout(self) -> bool:
        """Rules, padding and a table's rows, which repeat for good reason."""
        return self.is_row or bool(_DRAWING.fullmatch(self.unit)) or self.unit.count("\t") > 1

    @property
    def is_row(self) -> bool:
        """Of a table, or of a matrix."""
        is_numbers = "\n" in self.unit and len(_NUMBER.findall(self.unit)) > 2 and not self.has_words
        return is_numbers or (self.unit.count("|") > 1 and not self.has_special_token)

    @property
    def has_special_token(self) -> bool:
        """The unit may begin anywhere in the token, so it is searched twice over."""
        return bool(SPECIAL_TOKEN.search(self.unit * 2))

    @property
    def has_words(self) -> bool:
        return len({letter for letter in self.unit if letter.isalpha()}) > 2


def final_loops(text: str, start: int, end: int) -> Iterator[Loop]:
    """Any repetition that lasts to the end of the range, or nearly."""
    for place in (end, end - _TRAILER):
        if loop := _loop_ending_at(text, start, place):
            yield loop


def inner_loops(text: str, start: int, end: int) -> Iterator[Loop]:
    """Long repetitions anywhere in the range, the last first. Each is cut at the place where it was found."""
    place = end
    while place > start:
        if loop := _loop_ending_at(text, start, place):
            yield loop
        place = min(place - _STRIDE, loop.start if loop else place)


def loop_around(text: str, start: int, place: int, end: int) -> Loop | None:
    """The repetition that has held three times by `place`, followed to its end within the range."""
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


def final_counter(text: str, start: int, end: int) -> Loop | None:
    """The same words again and again, around numbers that all go up by one. In a table or a search, others vary."""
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
    """The shortest period that holds three times. Each one that fails at least doubles the needle."""
    needle = _FIRST_NEEDLE
    longest = min(_LONGEST_PERIOD, (end - start) // 3)
    while needle <= min(_LONGEST_PERIOD, end - start):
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
    """How many characters before two places are equal. It compares slices, which is far quicker than characters."""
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
