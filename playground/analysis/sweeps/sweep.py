"""The chunk sweep: one trace through each parser, whole and cut into deltas in many ways."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from playground import limits
from playground.analysis.sweeps.row import Cell, SweepRow
from playground.engines.environments import engine_lanes
from playground.engines.tokenizer import known_tags, with_tokens
from playground.errors import InputError
from playground.lanes import find_parser
from playground.parsing.calls.decode import syntax_in
from playground.parsing.format import Format
from playground.parsing.lane import TokenIndex
from playground.parsing.matching import TAG, format_in, squeeze
from playground.parsing.parser import Chunks, edges_of
from playground.parsing.reader import read_with
from playground.trace import Trace

SIZES = (1, 2, 3, 5, 8)
_REACH = 1  # tokens on either side of a marker


@dataclass(frozen=True)
class Sweep:
    columns: list[str]
    rows: dict[str, list[Cell]]
    versions: dict[str, str]  # the version of each engine's parser, by row name
    notes: dict[str, list[str]]


@dataclass(frozen=True)
class SweepDelta:
    """One delta: what went in, and what came out."""

    text: str
    ids: list[int]
    reasoning: str = ""
    answer: str = ""
    tool_call: str = ""
    error: str | None = None
    wrong: bool = False  # the cell's failure first shows here


def columns_of(trace: Trace) -> dict[str, Chunks]:
    """The sweep's columns: each name with its way of chunking the output.

    `whole` is unstreamed, `3` is three tokens to a delta, and `cut N` is two deltas, the second of which begins at
    token N.
    """
    columns: dict[str, Chunks] = {"whole": None} | {str(size): size for size in SIZES}
    return columns | {f"cut {cut}": [cut] for cut in _cuts_near_markers(trace)}


def _cuts_near_markers(trace: Trace) -> list[int]:
    """The token positions at which to cut, in and around markers.

    If there are too many, cuts at real markers are kept before those at markers that the text only quotes.
    """
    tokens = trace.tokens or []
    format = format_in(trace)
    marks = [(mark.start, mark.end) for mark in read_with(format, trace).split.boundaries]
    known = {*known_tags(), *trace.tokenizer.added_tokens}
    marks += [tag.span() for tag in TAG.finditer(trace.text or "") if tag[0] in known]
    index = TokenIndex(tokens)
    cuts = dict[int, None]()
    for start, end in marks:
        first = index.first_at(start) - _REACH
        last = index.first_after(end) + _REACH
        cuts |= dict.fromkeys(range(max(first, 1), min(last + 1, len(tokens))))
    return sorted(list(cuts)[: limits.SWEEP_CUTS])


def chunks_at(trace: Trace, column: int) -> Chunks:
    columns = list(columns_of(trace).values())
    if not 0 <= column < len(columns):
        raise InputError(f"This sweep has columns 0 to {len(columns) - 1}, and no column {column}.")
    return columns[column]


def column_named(trace: Trace, name: str) -> int:
    columns = list(columns_of(sweepable(trace)))
    keys = [squeeze(column) for column in columns]
    if squeeze(name.lower()) not in keys:
        raise InputError(f"This sweep has no column {name!r:.40}. It has {', '.join(columns)}.")
    return keys.index(squeeze(name.lower()))


def counterparts(trace: Trace, parser: str) -> list[str]:
    """The parsers to sweep: ours, and the installed engines' parsers for the same models and call syntax.

    If `parser` is itself an engine's parser, it is swept alone.
    """
    chosen = find_parser(parser, trace)
    if chosen.engine:
        return [parser]
    format = chosen.format or format_in(trace)
    return [format.name, *engine_lanes(format, syntax_in(read_with(format, trace).calls))]


def sweepable(trace: Trace) -> Trace:
    """The trace with tokens, which a sweep needs to cut between. Raises `InputError` if it can have none."""
    trace = with_tokens(trace)
    if trace.tokens is None:
        raise InputError(read_with(format_in(trace), trace).error)
    return trace


def sweep(trace: Trace, parsers: Sequence[str | Format]) -> Sweep:
    trace = sweepable(trace)
    columns = columns_of(trace)
    found = {str(name): find_parser(name, trace) for name in parsers}
    rows = {name: SweepRow(parser).cells(list(columns.values())) for name, parser in found.items()}
    versions = {name: parser.version for name, parser in found.items() if parser.version}
    return Sweep(list(columns), rows, versions, {name: found[name].notes for name in versions})


def sweep_deltas(trace: Trace, parser: str | Format, column: int) -> list[SweepDelta]:
    """What went in and came out at each delta of one cell, stopping at a delta where the parser failed.

    A trace that had only text gets no token IDs.
    """
    has_ids = trace.tokens is not None
    trace = sweepable(trace)
    tokens = trace.tokens or []
    chunks = chunks_at(trace, column)
    row = SweepRow(find_parser(parser, trace))
    output = row.output(chunks)
    wrong = row.first_wrong_delta(output, chunks)
    steps: list[SweepDelta] = []
    for number, (start, end) in enumerate(pairwise(edges_of(chunks, len(tokens)))):
        text = "".join(token.text for token in tokens[start:end])
        ids = [token.id for token in tokens[start:end] if has_ids]
        if number == len(output.deltas):
            return [*steps, SweepDelta(text, ids, error=output.error, wrong=True)]
        reasoning, answer, calls = output.deltas[number]
        steps.append(SweepDelta(text, ids, reasoning, answer, "".join(calls), wrong=number == wrong))
    return steps
