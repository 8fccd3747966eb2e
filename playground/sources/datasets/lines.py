"""The lines of a source, and those that carry more than their text."""

from collections.abc import Iterable, Iterator
from typing import TextIO

from playground import limits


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


def kept(lines: Iterable[str], copies: list[str]) -> Iterator[str]:
    for line in lines:
        copies.append(line)
        yield line
