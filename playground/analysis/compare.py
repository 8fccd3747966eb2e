"""Compares parsers on one trace: whether they agree, and where they first differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from playground import limits
from playground.errors import InputError
from playground.lanes import read_lane
from playground.parsing.calls.pairing import identity
from playground.parsing.format import Format
from playground.parsing.lane import Lane, Role, TokenIndex
from playground.parsing.native import shown_text
from playground.trace import Trace

_PANES = ("reasoning", "answer", "tool_call")


@dataclass(frozen=True)
class Comparison:
    lanes: list[Lane]
    agree: bool
    character: int | None = None  # where the lanes first differ
    token: int | None = None

    @property
    def place(self) -> str:
        return f"character {self.character}" + ("" if self.token is None else f", in token {self.token}")


def compare(trace: Trace, parsers: Sequence[str | Format]) -> Comparison:
    """Reads the trace with each parser and compares the lanes. A parser that fails agrees with no other."""
    if len(parsers) > limits.LANES:
        raise InputError(f"At most {limits.LANES} parsers can be compared at once.")
    lanes = [read_lane(trace, parser) for parser in parsers]
    text = shown_text(trace)
    partings = [at for lane in lanes[1:] if (at := first_difference(lanes[0], lane, text)) is not None]
    if not partings:
        return Comparison(lanes, agree=True)
    character = min(partings)
    token = min(TokenIndex(trace.tokens).first_at(character), len(trace.tokens) - 1) if trace.tokens else None
    return Comparison(lanes, False, character, token)


def first_difference(a: Lane, b: Lane, text: str | None = None) -> int | None:
    """The first character that two lanes put in different panes; None where their splits are equal.

    With the output's `text`, whitespace is passed over, since panes are stripped of it.
    """
    first, second = ((lane.split.reasoning, lane.split.answer, [*map(identity, lane.split.calls)]) for lane in (a, b))
    if first == second and not (a.error or b.error):
        return None
    disputed = list(_disputed(a, b))
    for start, end in disputed:
        if text is None:
            return start
        if rest := text[start:end].lstrip():
            return end - len(rest)
    # Both lanes put the same text in each pane. So one dropped inner whitespace, rewrote a call, or invented text.
    faults = [fault.start for lane in (a, b) for fault in lane.faults]
    return min(faults or [start for start, _ in disputed], default=_first_unlike_call(a, b))


def _first_unlike_call(a: Lane, b: Lane) -> int:
    pairs = zip(a.calls, b.calls, strict=False)
    return next((first.start for first, second in pairs if identity(first.call) != identity(second.call)), 0)


def _disputed(a: Lane, b: Lane) -> Iterator[tuple[int, int]]:
    edges = sorted({edge for lane in (a, b) for span in lane.spans for edge in (span.start, span.end)})
    for start, end, first, second in zip(edges, edges[1:], _panes_at(a, edges), _panes_at(b, edges), strict=False):
        if first != second:
            yield start, end


def _panes_at(lane: Lane, positions: list[int]) -> Iterator[Role | None]:
    spans = iter(lane.spans)
    span = next(spans, None)
    for position in positions:
        while span and span.end <= position:
            span = next(spans, None)
        yield span.role if span and span.role in _PANES else None
