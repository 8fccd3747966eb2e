"""Opening a trace file of any version, and refusing a damaged one."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from playground import limits
from playground.errors import InputError
from playground.trace.entry import TraceEntry, parts_of
from playground.trace.file import VERSION
from playground.trace.local_models import path_of
from playground.trace.record import Trace, text_of
from playground.trace.saved_reply import contradictions_in
from playground.trace.trace_set import TraceSet
from playground.trace.values import Whole
from playground.validation import explain


class _Link(BaseModel):
    """The keys of an entry that place it in its set. The extra keys are the trace's own fields."""

    model_config = ConfigDict(extra="allow", defer_build=True)

    parent: Whole | None = None
    fork: Whole | None = None
    lanes: list[str] = []


class _Contents(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    kind: str
    version: int = Field(strict=True, ge=1)
    selected: Whole
    traces: list[_Link] = Field(min_length=1)


class _Records(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    traces: list[TraceEntry]


def load_trace(data: dict[str, Any]) -> Trace:
    """The selected trace of a parsed file, in its set. Fields that its version lacks take their defaults."""
    version = data.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"This trace file is version {version!s:.20}, newer than the version {VERSION} that this release reads. "
            "Upgrade Reasoning Playground."
        )
    try:
        contents = _Contents.model_validate(data)
        entries = _Records.model_validate({"traces": [place.model_extra for place in contents.traces]}).traces
    except ValidationError as error:
        raise InputError(f"The trace file is damaged at {explain(error)}.") from None
    if contents.selected >= len(entries):
        raise InputError(f"The trace file is damaged: it selects trace {contents.selected}, which it does not hold.")
    traces = [Trace(**parts_of(_with_local_paths(entry))) for entry in entries]
    trace_set: TraceSet[Trace] = TraceSet()
    trace_set.from_file = True
    for number, (trace, place) in enumerate(zip(traces, contents.traces, strict=True)):
        if fault := next(_contradictions(trace, place, trace_set.traces), None):
            raise InputError(f"The trace file is damaged at traces.{number}.{fault}.")
        trace_set.add(trace, parent=None if place.parent is None else traces[place.parent], fork=place.fork)
        if place.lanes:
            trace_set.saved_lanes[number] = place.lanes
    return traces[contents.selected]


def _with_local_paths(entry: TraceEntry) -> TraceEntry:
    """Replace the aliases of local models in an entry with their paths on this machine."""
    entry.model = entry.model and path_of(entry.model)
    entry.tokenizer = entry.tokenizer and path_of(entry.tokenizer)
    if entry.settling:
        entry.settling = replace(entry.settling, model=path_of(entry.settling.model))
    return entry


def _contradictions(trace: Trace, place: _Link, earlier: list[Trace]) -> Iterator[str]:
    """Yield a message for each inconsistency between fields, which checking their types cannot catch."""
    if place.parent is not None and place.parent >= len(earlier):
        yield "parent: it is not an earlier trace"
    if place.fork is not None and (place.parent is None or place.fork > _length(earlier[place.parent])):
        yield "fork: it is at no token of a parent"
    if trace.tokens and trace.output.undecoded_ids:
        yield "undecoded_ids: the output is also given as tokens"
    if trace.prompt.tokens and text_of(trace.prompt.tokens) != trace.prompt.text:
        yield "prompt_tokens: they do not spell the prompt"
    if len(trace.output.token_seconds) not in (0, _length(trace)):
        yield "token_seconds: there is not one for each token"
    if trace.server and len(trace.server.scores) not in (0, _length(trace)):
        yield "server.scores: there is not one for each token"
    if trace.server:
        yield from contradictions_in(trace.server)
    if settling := trace.settling:
        cuts = settling.cuts
        answered = [early.token for early in settling.answers]
        if not 0 < len(cuts) <= limits.SETTLE_POINTS or cuts != sorted(set(cuts)) or cuts[-1] > len(trace.tokens or ()):
            yield f"settling.cuts: they are not 1 to {limits.SETTLE_POINTS} of the trace's tokens, in order"
        if len(set(answered)) < len(answered):
            yield "settling.answers: two are at the same token"
        between = set(answered).difference(cuts)  # the points that a bisection added
        if len(between) > limits.BISECTION_POINTS or not all(cuts[0] < token < cuts[-1] for token in between):
            yield "settling.answers: some lie outside the cuts, or too many between them"
    try:
        json.dumps([trace.request.settings, settling and settling.settings], allow_nan=False)
    except ValueError:
        yield "settings: they hold a number that is not finite"


def _length(trace: Trace) -> int:
    return len(trace.tokens or trace.output.undecoded_ids or ())
