"""Reducing a disagreement to the fewest tokens that still show it."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from playground import limits
from playground.analysis.sweeps.export import pytest_for
from playground.analysis.sweeps.row import Status, SweepRow
from playground.analysis.sweeps.sweep import chunks_at, sweep, sweepable
from playground.errors import InputError
from playground.lanes import find_parser
from playground.parsing.calls.tools import as_chat_tools, schemas_of
from playground.parsing.format import Format
from playground.parsing.lane import CallFault, TokenIndex
from playground.parsing.parser import Chunks, Parser
from playground.parsing.registry import turns
from playground.trace import Output, Prompt, Provenance, RecordedRequest, Token, Trace, TraceBuilder, text_of
from playground.wording import counted

Units = list[range]  # runs of token positions; the tokens of a split character stay together
_WORST_FIRST: tuple[Status, ...] = (
    "crash",
    "lost",
    "renamed",
    "changed",
    "differs",
    "doubled",
    "invented",
    "leaked",
    "policy",
)


@dataclass(frozen=True)
class Shrunk:
    trace: Trace
    reason: str
    parser: Parser
    chunks: Chunks
    minimal: bool  # no single token can be removed; False if time ran out first


def shrink(trace: Trace, parser: str | Format, column: int) -> Shrunk:
    """Shrinks the trace to the fewest tokens that show the same symptom in one column of the sweep.

    Raises `InputError` if that cell has nothing to shrink.
    """
    trace = sweepable(trace)
    chunks = chunks_at(trace, column)
    first = SweepRow(find_parser(parser, trace))
    cell = first.cell(chunks)
    if cell.status in ("unavailable", "hang"):
        raise InputError(cell.detail)
    if cell.status == "same":  # the stream matches the unstreamed result, but that may still differ from ours
        chunks = None
    wanted = _symptom(first, chunks)
    differing = first.differences(first.output(chunks)).keys()
    if wanted[0] == "same":
        raise InputError(f"{parser} agrees there with its whole and with our parser, so there is nothing to shrink.")

    def cut(units: Units) -> Chunks:
        return [sum(len(unit) for unit in units if unit.start < chunks[0])] if isinstance(chunks, list) else chunks

    def row(units: Units, prompted: Trace) -> SweepRow:
        return SweepRow(first.parser, _excerpt(prompted, units))

    def shows(units: Units, prompted: Trace) -> bool:
        """Whether the shorter trace has the wanted symptom, and no difference that the original lacks.

        An extra difference would keep the exported test failing after the fault is fixed.
        """
        shorter = row(units, prompted)
        cuts = cut(units)
        return _symptom(shorter, cuts) == wanted and shorter.differences(shorter.output(cuts)).keys() <= differing

    deadline = time.monotonic() + limits.SHRINK_SECONDS
    units = _units(trace.tokens or [])
    short = _with_last_turn(trace)
    base = short if shows(units, short) else trace
    stride = chunks if isinstance(chunks, int) else 1
    units, minimal = _reduce(units, lambda kept: shows(kept, base), stride, deadline)

    last = row(units, base)
    reason = f"{_describe(cut(units))}: {last.cell(cut(units)).detail}"
    TraceBuilder(last.trace).describe(
        title=f"Shrunk for {first.parser.name}", note=reason, parser=last.aligner.format.name
    )
    last.trace.trace_set.saved_lanes[0] = [first.parser.name]
    return Shrunk(last.trace, reason, first.parser, cut(units), minimal)


def worst_column(trace: Trace, parser: str) -> int:
    statuses = [cell.status for cell in sweep(trace, [parser]).rows[parser]]
    return next((statuses.index(status) for status in _WORST_FIRST if status in statuses), 0)


def pytest_source(shrunk: Shrunk) -> str | None:
    """A test file that needs only the engine and the tokenizer; None where no engine's code is at fault."""
    return shrunk.parser.engine and pytest_for(shrunk.trace, shrunk.parser.name, shrunk.chunks, shrunk.reason)


def _describe(chunks: Chunks) -> str:
    if isinstance(chunks, list):
        return f"In two deltas, cut at token {chunks[0]}"
    return "Unstreamed" if chunks is None else f"At {counted(chunks, 'token')} a delta"


def _symptom(row: SweepRow, chunks: Chunks) -> tuple[object, ...]:
    """A signature of the cell's failure. Shrinking must preserve it, so as not to drift to another bug."""
    cell = row.cell(chunks)
    if cell.status in ("crash", "hang", "unavailable", "same"):
        return cell.status, cell.detail.partition(": ")[0]  # the exception, and its line
    ours = row.aligner.ours.split
    splits = [output.split("") for output in (row.whole, row.output(chunks))]
    harms = {
        (fault.kind, isinstance(fault, CallFault) or (fault.kind == "leaked" and fault.text)) for fault in cell.faults
    }
    surplus = [(len(split.reasoning) > len(ours.reasoning), row.against_ours(split) is None) for split in splits]
    # shrinking must not break a call: that would be another bug
    sound = all(call.arguments is not None for call in ours.calls)
    return cell.status, harms, surplus, row.parser.parses_calls and sound


def _reduce(units: Units, shows: Callable[[Units], bool], stride: int, deadline: float) -> tuple[Units, bool]:
    """Removes ever shorter runs of units while `shows` holds. Returns what is left, and whether it is minimal.

    Runs of whole deltas (multiples of `stride`) go first, since removing them leaves the other cuts in place.
    """
    while True:
        before = len(units)
        halves = [stride << power for power in range((before // stride).bit_length())]
        for size in [*reversed(halves), *range(stride - 1, 0, -1)]:
            start = 0
            while start < len(units):
                if time.monotonic() > deadline:
                    return units, False
                rest = units[:start] + units[start + size :]
                if rest and shows(rest):
                    units = rest
                else:
                    start += 1 if size <= stride else size
        if len(units) == before:
            return units, True


def _units(tokens: list[Token]) -> Units:
    ends = [number for number, token in enumerate(tokens, 1) if not token.partial or number == len(tokens)]
    return [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def _excerpt(trace: Trace, units: Units) -> Trace:
    """A trace with only the tokens in `units`, and only what a parser reads.

    It may be published, so it has no messages, sampling settings, probabilities or unused tools.
    """
    tokens = trace.tokens or []
    kept = [tokens[position] for unit in units for position in unit]
    text = text_of(kept)
    bare_tokens = [Token(token.id, token.piece, token.text, token.partial) for token in kept]
    used = {name: schema for name, schema in schemas_of(trace.request.tools).items() if name in text}
    return Trace(
        provenance=Provenance(origin="constructed", model=trace.provenance.model),
        request=RecordedRequest(tools=as_chat_tools(used) or None, thinking=trace.request.thinking),
        prompt=Prompt(text=trace.prompt.text, tokens=trace.prompt.tokens),
        output=Output(tokens=bare_tokens, retokenised=trace.output.retokenised),
        tokenizer=trace.tokenizer,
    )


def _with_last_turn(trace: Trace) -> Trace:
    """The trace with its prompt cut down to the last assistant turn, to keep the user's words out of a report."""
    prompt = trace.prompt.text or ""
    tokens = trace.prompt.tokens
    start = max(prompt.rfind(opener) for opener in turns().assistant_openers)
    if start <= 0:
        return trace
    if tokens is None:
        return trace.with_prompt(text=prompt[start:])
    tokens = tokens[TokenIndex(tokens).first_at(start) :]
    return trace.with_prompt(text=text_of(tokens), tokens=tokens)
