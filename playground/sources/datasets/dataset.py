"""A source of many responses, and the batches of its lines that can be read apart from each other."""

import json
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

from playground import limits
from playground.sources.datasets.log import read_log
from playground.trace import Trace

Unit = Literal["line", "item", "row"]

_FIRST_BATCH_CHARACTERS, _BATCH_CHARACTERS = 64 * 1024, limits.MIB  # the first is small, to show at once
_BATCH_LINES = 1_000
_FAULTS_IN_A_ROW = 200  # after so many, no stream is still going


class Batch(NamedTuple):
    first: int  # the number of its first line
    lines: list[str]
    share: float | None = None  # of the whole source, read by the end of this batch


class Dataset:
    """It can be read once. `unit` is what its user would call a line, and `share` tells how much has been read."""

    def __init__(
        self, name: str, unit: Unit, lines: Iterator[str], share: Callable[[], float | None] = lambda: None
    ) -> None:
        self.name, self.unit, self.share = name, unit, share
        self._first = [*islice(lines, 1)]
        self.lines = chain(self._first, lines)

    @property
    def first_fields(self) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            if isinstance(fields := json.loads("".join(self._first)), dict):
                return fields
        return {}

    def refusal(self, first_fault: tuple[int, str] | None) -> ValueError:
        """For when none of it could be read."""
        cause = f" {self.unit.capitalize()} {first_fault[0]}: {first_fault[1]}" if first_fault else ""
        columns = f" Its columns are {', '.join(fields):.400}." if (fields := self.first_fields) else ""
        return ValueError(f"{self.name} holds no response that can be read.{cause}{columns}")

    def batches(self) -> Generator[Batch, None, None]:
        """No stream is cut in two. Where the source fails, all that came before is yielded first."""
        failures: list[ValueError] = []
        held: list[str] = []
        lines, first, goal = _until_failure(self.lines, failures), 1, _FIRST_BATCH_CHARACTERS
        while batch := held + _take(lines, goal):
            ending, held = _to_end_of_response(lines)
            yield Batch(first, batch + ending, self.share())
            first, goal = first + len(batch) + len(ending), min(2 * goal, _BATCH_CHARACTERS)
        if failures:
            raise failures[0]


def kept(lines: Iterable[str], copies: list[str]) -> Iterator[str]:
    for line in lines:
        copies.append(line)
        yield line


def _until_failure(lines: Iterator[str], failures: list[ValueError]) -> Iterator[str]:
    try:
        yield from lines
    except ValueError as error:
        failures.append(error)


def _take(lines: Iterator[str], characters: int) -> list[str]:
    taken = []
    for line in lines:
        taken.append(line)
        characters -= len(line)
        if characters <= 0 or len(taken) == _BATCH_LINES:
            break
    return taken


def _to_end_of_response(lines: Iterator[str]) -> tuple[list[str], list[str]]:
    """The lines up to the end of a response, and those beyond it that it took to tell.

    These lines may begin in the middle of a stream, so only the second response is sure to have been read whole.
    """
    ahead: list[str] = []
    ends: set[int] = set()
    for count, entry in enumerate(read_log(kept(lines, ahead)), 1):
        ends |= {entry.end} if isinstance(entry.item, Trace) else set()
        if len(ends) > 1 or count == _FAULTS_IN_A_ROW:
            return ahead[: entry.end - 1], ahead[entry.end - 1 :]
    return ahead, []
