"""A source of many responses, and the batches of its lines that can be read apart from each other."""

import json
from collections.abc import Callable, Generator, Iterator
from functools import cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple, TypeVar

from playground import limits
from playground.errors import InputError
from playground.sources.conversations.linking import Linker
from playground.sources.datasets.columns import columns_read
from playground.sources.datasets.lines import MovedLine, kept, through_next_text
from playground.sources.datasets.log import Entry, read_log
from playground.sources.datasets.output_column import Choice
from playground.trace import Trace, TraceBuilder
from playground.wording import printable

T = TypeVar("T")
Unit = Literal["line", "item", "row"]

_FIRST_BATCH_CHARACTERS = 64 * 1024  # small, to show at once
_BATCH_CHARACTERS = limits.MIB
_BATCH_LINES = 1_000
_FAULTS_IN_A_ROW = 200  # after this many entries, a batch ends even if no response has


class Batch(NamedTuple):
    first: int  # the number of its first line
    lines: list[str]
    share: float | None = None  # the fraction of the source that has been read by the end of this batch
    choice: Choice | None = None

    def entries(self) -> Iterator[Entry]:
        """Yields the batch's entries. `number_in_source` converts their line numbers to the source's."""
        return read_log(self.lines, self.first, self.choice)

    def number_in_source(self, line: int) -> int:
        """Returns a line's number in the source. It differs from `line` if interleaved streams were regrouped."""
        text = self.lines[line - self.first]
        return text.number if isinstance(text, MovedLine) else line


class Dataset:
    """A source of many responses, which can be read only once.

    `unit` is what the user calls one of its lines. `share` returns the fraction that has been read.
    """

    def __init__(
        self,
        name: str,
        unit: Unit,
        lines: Iterator[str],
        share: Callable[[], float | None] = lambda: None,
        choice: Choice | None = None,
    ) -> None:
        self.name = name
        self.unit = unit
        self.share = share
        self.choice = choice
        self._first = through_next_text(lines)
        self.lines = chain(self._first, lines)

    @cached_property
    def columns_read(self) -> list[str]:
        """The columns that the first row's responses came from. Empty for a server's log."""
        return columns_read(self.first_fields, self.choice)

    @property
    def columns_offered(self) -> list[str]:
        """The columns that the user could choose as the output."""
        return list(self.choice.offered) if self.choice and self.columns_read else []

    @property
    def first_fields(self) -> dict[str, Any]:
        try:
            fields = json.loads("".join(self._first))
        except (ValueError, RecursionError):
            return {}
        return fields if isinstance(fields, dict) else {}

    def refusal(self, first_fault: tuple[int, str] | None) -> ValueError:
        """Returns the error to raise when no response could be read."""
        cause = f" {self.unit.capitalize()} {first_fault[0]}: {first_fault[1]}" if first_fault else ""
        columns = f" Its columns are {', '.join(self.first_fields):.400}." if self.first_fields else ""
        return InputError(printable(f"{self.name} holds no response that can be read.{cause}{columns}"))

    def responses(self, most_characters: int | None = None) -> Iterator[tuple[int, Trace | ValueError]]:
        """Yields (line number, trace) for each response, and (line number, error) for each bad line."""
        size = 0
        linker = Linker()
        for batch in self.batches():
            size += sum(map(len, batch.lines))
            if most_characters and size > most_characters:
                raise InputError(
                    f"{self.name} is larger than the limit of {most_characters:,} bytes for reading it all at once. "
                    "Use read_traces."
                )
            for entry in batch.entries():
                line = batch.number_in_source(entry.line)
                if isinstance(entry.item, Trace):
                    TraceBuilder(entry.item).describe(title=title_of(entry.item, f"{self.unit} {line:,}"))
                    linker.link(entry.item)
                yield line, entry.item

    def batches(self) -> Generator[Batch, None, None]:
        """Yields batches that never split a stream. If the source fails, yields what was read and then raises."""
        failures: list[ValueError] = []
        held: list[str] = []
        lines = until_failure(self.lines, failures)
        first = 1
        goal = _FIRST_BATCH_CHARACTERS
        while batch := held + _take(lines, goal):
            ending, held = _to_end_of_response(lines, self.choice)
            yield Batch(first, batch + ending, self.share(), self.choice)
            first = first + len(batch) + len(ending)
            goal = min(2 * goal, _BATCH_CHARACTERS)
        if failures:
            raise failures[0]


def title_of(trace: Trace, place: str) -> str:
    return ", ".join(filter(None, [place, trace.title]))


def until_failure(items: Iterator[T], failures: list[ValueError]) -> Iterator[T]:
    try:
        yield from items
    except InputError as error:
        failures.append(error)


def _take(lines: Iterator[str], characters: int) -> list[str]:
    taken = []
    for line in lines:
        taken.append(line)
        characters -= len(line)
        if characters <= 0 or len(taken) == _BATCH_LINES:
            break
    return taken


def _to_end_of_response(lines: Iterator[str], choice: Choice | None) -> tuple[list[str], list[str]]:
    """Reads on to the end of a response. Returns the lines up to there, and the extra lines read to find the end.

    `lines` may begin in the middle of a stream, so only the second response is sure to have been read whole.
    """
    ahead: list[str] = []
    ends: set[int] = set()
    for count, entry in enumerate(read_log(kept(lines, ahead), choice=choice), 1):
        if isinstance(entry.item, Trace):
            ends.add(entry.end)
        if len(ends) > 1 or count == _FAULTS_IN_A_ROW:
            return ahead[: entry.end - 1], ahead[entry.end - 1 :]
    return ahead, []
