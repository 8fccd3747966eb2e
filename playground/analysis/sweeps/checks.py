"""Judging one parser on one trace: a stream against the whole, and the whole against our own reading."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal

from playground.engines.drivers.common import Panes
from playground.engines.lane import EngineParser
from playground.engines.run import Chunks, Run, cuts_of
from playground.lanes import is_engine_lane
from playground.parsing.align import Aligner
from playground.parsing.custom import find_format
from playground.parsing.lane import Fault, Split
from playground.parsing.matching import squeeze
from playground.parsing.native import NATIVE
from playground.parsing.panes import Delta
from playground.parsing.reader import Reader
from playground.parsing.registry import normalise
from playground.trace import Trace

Status = Literal["same", "policy", "differs", "lost", "doubled", "leaked", "invented", "crash", "hang", "unavailable"]
HARMLESS: tuple[Status, ...] = ("same", "policy", "unavailable")
_EXCERPT = 40


@dataclass(frozen=True)
class Cell:
    """`differs` is from the same parser's whole. `policy` is from our parser, with no text harmed."""

    status: Status
    detail: str = ""
    faults: list[Fault] = field(default_factory=list)


class BuiltinParser:
    """One of our own parsers, behind the same two calls as an engine's."""

    version = None
    notes: list[str] = []

    def __init__(self, trace: Trace, name: str) -> None:
        self.name = name
        self.format = None if normalise(name) == NATIVE else find_format(name, trace)

    def run(self, trace: Trace, chunks: Chunks) -> Run:
        if self.format is None:
            return Run(failure="unavailable", error="A server's split cannot be replayed. Sweep its engine's lane.")
        try:
            reader = Reader(self.format, trace)
        except ValueError as refusal:
            return Run(failure="unavailable", error=str(refusal))
        tokens = trace.tokens or []
        edges = [0, *(cuts_of(chunks, len(tokens)) or ()), len(tokens)]
        deltas = [_panes(reader.feed_tokens(tokens[start:end])) for start, end in pairwise(edges[:-1])]
        return Run([*deltas, _panes(reader.feed_tokens(tokens[edges[-2] :]), reader.finish())])


def _panes(first: Delta, rest: Delta | None = None) -> Panes:
    rest = rest or Delta()
    call = first.tool_call + rest.tool_call
    return first.reasoning + rest.reasoning, first.answer + rest.answer, [call] if call else []


class Trial:
    def __init__(self, trace: Trace, parser: "str | EngineParser | BuiltinParser") -> None:
        if isinstance(parser, str):
            parser = EngineParser(trace, parser) if is_engine_lane(parser) else BuiltinParser(trace, parser)
        self.trace, self.parser = trace, parser
        self._known_faults: dict[tuple[str, str, int], list[Fault]] = {}

    @cached_property
    def whole(self) -> Run:
        return self.parser.run(self.trace, None)

    @cached_property
    def aligner(self) -> Aligner:
        return Aligner(self.trace, self.parser.format)

    def row(self, columns: list[Chunks]) -> list[Cell]:
        cells: list[Cell] = []
        for chunks in columns:
            hung = any(cell.status == "hang" for cell in cells)
            cells.append(Cell("unavailable", "Not tried, after a hang.") if hung else self.cell(chunks))
        return cells

    def run(self, chunks: Chunks) -> Run:
        return (
            self.whole if chunks is None or self.whole.failure == "unavailable" else self.parser.run(self.trace, chunks)
        )

    def cell(self, chunks: Chunks) -> Cell:
        run = self.run(chunks)
        if run.failure:
            return Cell(run.failure, run.error)
        split = run.split(self.parser.name)
        faults = self._faults(split)
        harm = "; ".join(f"{fault.kind} {_excerpt(fault.text)}" for fault in faults[:3])
        if not self.whole.failure and (change := _difference(split, self.whole.split(self.parser.name))):
            return Cell("differs", f"{change}; {harm}" if harm else change, faults)
        if faults:
            return Cell(faults[0].kind, harm, faults)
        if chunks is None and (change := self.against_ours(split)):
            return Cell("policy", change)
        return Cell("same")

    def _faults(self, split: Split) -> list[Fault]:
        if isinstance(self.parser, BuiltinParser):
            return []
        key = split.reasoning, split.answer, len(split.tool_calls)
        if key not in self._known_faults:
            self._known_faults[key] = self.aligner.lane(split).faults
        return self._known_faults[key]

    def against_ours(self, split: Split) -> str | None:
        """Whitespace does not count, nor does a call that the engine leaves in the content for its tool parser."""
        if isinstance(self.parser, BuiltinParser):
            return None
        ours = self.aligner.ours.split
        for pane in ("reasoning",) if ours.tool_calls and not split.tool_calls else ("reasoning", "answer"):
            if squeeze(getattr(split, pane)) != squeeze(getattr(ours, pane)):
                return _contrast(pane, getattr(split, pane), getattr(ours, pane), f"our {ours.parser}")
        return None


def _difference(split: Split, whole: Split) -> str | None:
    for pane in ("reasoning", "answer"):
        if getattr(split, pane) != getattr(whole, pane):
            return _contrast(pane, getattr(split, pane), getattr(whole, pane), "the whole")
    if len(split.tool_calls) != len(whole.tool_calls):
        return f"{len(split.tool_calls)} tool calls, but the whole gives {len(whole.tool_calls)}"
    return None


def _contrast(pane: str, text: str, other: str, owner: str) -> str:
    pairs = enumerate(zip(text, other, strict=False))
    shared = next((position for position, (one, two) in pairs if one != two), min(len(text), len(other)))
    start = max(shared - _EXCERPT // 2, 0)
    return f"{pane} is {_excerpt(text, start)}, but {owner} gives {_excerpt(other, start)}"


def _excerpt(text: str, start: int = 0) -> str:
    return repr("…" * bool(start) + text[start : start + _EXCERPT] + "…" * (len(text) > start + _EXCERPT))
