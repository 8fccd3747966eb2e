"""The lines of a source, and those that carry more than their text."""

from collections.abc import Iterable, Iterator
from typing import TextIO

from playground import limits


class DamagedLine(str):
    """Text that its layout could not make a row of."""

    cause: str

    @classmethod
    def of(cls, text: str, cause: str) -> "DamagedLine":
        line = cls(text)
        line.cause = cause
        return line


class MovedLine(str):
    """It stands with the rest of its stream, and not where the source had it."""

    number: int  # in the source


def text_lines(text: TextIO) -> Iterator[str]:
    """A line past the limit is cut there, so that it spoils no other."""
    while line := text.readline(limits.PASTE_CHARACTERS + 1):
        yield line.removesuffix("\n")
        while line and not line.endswith("\n"):
            line = text.readline(limits.MIB)


def kept(lines: Iterable[str], copies: list[str]) -> Iterator[str]:
    for line in lines:
        copies.append(line)
        yield line
