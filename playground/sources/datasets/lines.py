"""The lines of a source, and those that carry more than their text."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TextIO

from playground import limits

_JSON_FENCE = re.compile(r"\ufeff?\s*`{3,9}(?:json|jsonl|jsonlines|ndjson)?\s*", re.IGNORECASE)
_BLANK_LINES = 100


class DamagedLine(str):
    """A line that could not be read as a row. `cause` says why."""

    cause: str

    @classmethod
    def of(cls, text: str, cause: str) -> "DamagedLine":
        line = cls(text)
        line.cause = cause
        return line


class MovedLine(str):
    """A line that was moved to join the rest of its stream."""

    number: int  # its line number in the source


def text_lines(text: TextIO) -> Iterator[str]:
    """Yields each line without its newline. A line over the limit is truncated, and the rest of it is skipped."""
    while line := text.readline(limits.PASTE_CHARACTERS + 1):
        yield line.removesuffix("\n")
        while line and not line.endswith("\n"):
            line = text.readline(limits.MIB)


def without_fence(lines: Iterator[str]) -> Iterator[str]:
    """Blanks a code fence around lines of JSON, so that they keep their numbers.

    A closing fence with more text after it stays, since it shows that the whole is someone's report.
    """
    above = through_next_text(lines)
    if above and _JSON_FENCE.fullmatch(above[-1]):
        first = through_next_text(lines)
        if first and first[-1].lstrip().startswith("{"):
            yield from [""] * len(above)
            yield from first
            yield from _without_closing_fence(lines)
            return
        above += first
    yield from above
    yield from lines


def _without_closing_fence(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        if _JSON_FENCE.fullmatch(line):
            below = through_next_text(lines)
            if any(map(str.strip, below)) or len(below) == _BLANK_LINES:
                yield line
                yield from below
                yield from lines
            return
        yield line


def through_next_text(lines: Iterator[str]) -> list[str]:
    """Takes lines up to the first that is not blank, looking only a short way."""
    taken = []
    for line in islice(lines, _BLANK_LINES):
        taken.append(line)
        if line.strip():
            break
    return taken


def kept(lines: Iterable[str], copies: list[str]) -> Iterator[str]:
    for line in lines:
        copies.append(line)
        yield line
