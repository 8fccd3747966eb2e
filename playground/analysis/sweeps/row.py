"""One row of a sweep: compares a parser's streamed results with its unstreamed one, and that with our parser's."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import accumulate
from typing import Literal

from playground.parsing.align import Aligner
from playground.parsing.calls.pairing import identity
from playground.parsing.lane import CallFault, Fault, Split, TokenIndex
from playground.parsing.matching import squeeze
from playground.parsing.parser import Chunks, Parser, ParserOutput, edges_of
from playground.trace import Trace

Status = Literal[
    "same",
    "policy",
    "differs",
    "lost",
    "doubled",
    "leaked",
    "invented",
    "renamed",
    "changed",
    "crash",
    "hang",
    "unavailable",
]
HARMLESS: tuple[Status, ...] = ("same", "policy", "unavailable")
_EXCERPT = 40


@dataclass(frozen=True)
class Cell:
    """The result of one parser under one way of chunking.

    `differs` means that the stream differs from the same parser's unstreamed result. `policy` means that the unstreamed
    result differs from our parser's, but no text is harmed.
    """

    status: Status
    detail: str = ""
    faults: list[Fault] = field(default_factory=list)


class SweepRow:
    def __init__(self, parser: Parser, excerpt: Trace | None = None) -> None:
        self.parser = parser
        self.trace = excerpt or parser.trace
        self._known_faults: dict[tuple[object, ...], list[Fault]] = {}

    @cached_property
    def whole(self) -> ParserOutput:
        return self.parser.feed(self.trace, None)

    @cached_property
    def aligner(self) -> Aligner:
        return Aligner(self.trace, self.parser.format, self.parser.parses_calls)

    def cells(self, columns: list[Chunks]) -> list[Cell]:
        cells: list[Cell] = []
        for chunks in columns:
            hung = any(cell.status == "hang" for cell in cells)
            cells.append(Cell("unavailable", "Not tried, after a hang.") if hung else self.cell(chunks))
        return cells

    def output(self, chunks: Chunks) -> ParserOutput:
        if chunks is None or self.whole.failure == "unavailable":
            return self.whole
        return self.parser.feed(self.trace, chunks)

    def cell(self, chunks: Chunks) -> Cell:
        output = self.output(chunks)
        if output.failure:
            return Cell(output.failure, output.error)
        split = output.split(self.parser.name)
        faults = self._faults(split, output, chunks)
        harm = "; ".join(map(_in_words, faults[:3]))
        if change := next(iter(self.differences(output).values()), None):
            return Cell("differs", f"{change}; {harm}" if harm else change, faults)
        if faults:
            return Cell(faults[0].kind, harm, faults)
        change = self.against_ours(split) if chunks is None else None
        if change:
            return Cell("policy", change)
        return Cell("same")

    def differences(self, output: ParserOutput) -> dict[str, str]:
        """Describes each way in which a streamed result differs from the unstreamed one, keyed by the part affected."""
        if output.failure or self.whole.failure:
            return {}
        return dict(_differences(output.split(self.parser.name), self.whole.split(self.parser.name)))

    def first_wrong_delta(self, output: ParserOutput, chunks: Chunks) -> int | None:
        """The index of the first delta at which the stream differs from the unstreamed result.

        If neither pane differs, it is the delta of the first fault. None if there is neither, or the parser failed.
        """
        if output.failure:
            return None
        split = output.split(self.parser.name)
        whole = split if self.whole.failure else self.whole.split(self.parser.name)
        tokens = self.trace.tokens or []
        places = []
        harmed = [
            bisect_right(edges_of(chunks, len(tokens)), TokenIndex(tokens).first_at(fault.start)) - 1
            for fault in self._faults(split, output, chunks)[:1]
        ]
        for pane, name in enumerate(("reasoning", "answer")):
            if (text := getattr(split, name)) == getattr(whole, name):
                continue
            if harmed and not text:  # an empty pane has no text to locate the difference by, so use the fault's delta
                places += harmed
            else:
                parts = [str(delta[pane]) for delta in output.deltas]
                joined = "".join(parts)
                blank = len(joined) - len(joined.lstrip())
                shared = blank + _shared_length(text, getattr(whole, name))
                ends = list(accumulate(map(len, parts)))
                # If the pane is only cut short, the wrong delta is the one after its last text.
                places.append(bisect_right(ends, shared) if shared < len(joined) else bisect_left(ends, shared) + 1)
        places = places or harmed
        return min(*places, len(output.deltas) - 1) if places else None

    def _faults(self, split: Split, output: ParserOutput, chunks: Chunks) -> list[Fault]:
        if not self.parser.needs_checking:
            return []
        key = split.reasoning, split.answer, *map(identity, split.calls)
        if key not in self._known_faults:
            deltas = partial(self.parser.deltas_of, self.trace, output, chunks)
            self._known_faults[key] = self.aligner.lane(split, deltas).faults
        return self._known_faults[key]

    def against_ours(self, split: Split) -> str | None:
        """Describes how `split` differs from our parser's split, or returns None if they agree.

        Whitespace is ignored. So is the answer, if we found tool calls and the engine left them for its tool parser.
        """
        if not self.parser.needs_checking:
            return None
        ours = self.aligner.ours.split
        for pane in ("reasoning",) if ours.tool_calls and not split.tool_calls else ("reasoning", "answer"):
            if squeeze(getattr(split, pane)) != squeeze(getattr(ours, pane)):
                return _contrast(pane, getattr(split, pane), getattr(ours, pane), f"our {ours.parser}")
        return None


def _in_words(fault: Fault) -> str:
    if fault.kind in ("renamed", "changed"):
        return f"{fault.kind} {fault.text:.160}"
    if isinstance(fault, CallFault):
        return f"{fault.kind} the call {_excerpt(fault.text)}"
    return f"{fault.kind} {_excerpt(fault.text)}"


def _differences(split: Split, whole: Split) -> Iterator[tuple[str, str]]:
    for pane in ("reasoning", "answer"):
        if getattr(split, pane) != getattr(whole, pane):
            yield pane, _contrast(pane, getattr(split, pane), getattr(whole, pane), "the whole")
    if len(split.tool_calls) != len(whole.tool_calls):
        yield "number of calls", f"{len(split.tool_calls)} tool calls, but the whole gives {len(whole.tool_calls)}"
        return
    for number, (call, other) in enumerate(zip(split.calls, whole.calls, strict=True), 1):
        if identity(call) != identity(other):
            yield "a call", _contrast(f"call {number}", call.text, other.text, "the whole")
            return


def _shared_length(text: str, other: str) -> int:
    pairs = enumerate(zip(text, other, strict=False))
    return next((position for position, (one, two) in pairs if one != two), min(len(text), len(other)))


def _contrast(pane: str, text: str, other: str, owner: str) -> str:
    start = max(_shared_length(text, other) - _EXCERPT // 2, 0)
    return f"{pane} is {_excerpt(text, start)}, but {owner} gives {_excerpt(other, start)}"


def _excerpt(text: str, start: int = 0) -> str:
    end = start + _EXCERPT
    before = "…" if start else ""
    after = "…" if end < len(text) else ""
    return repr(before + text[start:end] + after)
