"""One HTML file that holds a set of traces and the working viewer, and needs no server."""

from dataclasses import asdict, replace
from string import Template

from playground.analysis.findings.finding import Finding
from playground.analysis.findings.rules.history import without_quotes
from playground.analysis.quoting import without_folders
from playground.parsing.format import Format
from playground.settling.summary import branch_at
from playground.trace import Trace, TraceBuilder, TraceSet
from playground.trace.settling import EarlyAnswer
from playground.view.assets import read_asset, script_json, viewer_module
from playground.view.drawing.cells import details_of
from playground.view.family.columns import column_of
from playground.view.family.parting import chains_of
from playground.view.patches import Json
from playground.view.screen import Screen
from playground.view.state import View, default_parsers


def export_html(view: View, *, include_prompt: bool, whole_set: bool = True, inline: bool = False) -> str:
    """The view as one standalone HTML page. `inline` omits the page's title, for use in a frame.

    Lanes are read with the prompt even if `include_prompt` is off, so leaving it out changes no split.
    """
    trace = _copy_of_set(view.trace) if whole_set else _copy(view.trace)
    if not include_prompt:
        for member in trace.family:
            _drop_descriptions(member)
    formats = {each.name: each for each in map(view.definition, view.parsers) if isinstance(each, Format)}
    view = replace(view, trace=trace, parsers=view.parsers or default_parsers(view.trace), formats=formats)
    branches = {
        member.index: {early.token: branch_at(member, early.token).index for early in _early_answers(member)}
        for member in list(trace.family)
    }
    screen = Screen(renders_all=True)
    patches = [_patch_for(screen, view, member, include_prompt) for member in trace.family]
    data = {"patches": patches, "selected": trace.index, "chains": chains_of(trace.family), "branches": branches}
    parts = {"data": script_json(data), "module": viewer_module("offline.js"), "kind": "framed" if inline else "file"}
    return Template(read_asset("export.html")).substitute(parts)


def _patch_for(screen: Screen, view: View, member: Trace, include_prompt: bool) -> Json:
    """Shows `member`, and returns the patch from the previous member, so that shared tokens are stored once."""
    cursor = screen.cursor
    screen.show(member, view.parsers_for(member), formats=view.formats, engine=view.engine)
    screen.read_engine_lanes()
    screen.tell(suggested=None, formats=None)
    screen.data.splice("details", 0, [details_of(token) for token in member.tokens or ()])
    if len(member.family) > 1:
        column = column_of(view, member)
        screen.data.splice("pieces", 0, column.pop("pieces"))
        screen.tell(column=column)
    (patch,) = screen.since(*cursor if member.index else (None, 0))["patches"]
    if include_prompt:
        return dict(patch)
    splices = [splice for splice in patch["splices"] if splice[0] not in ("prompt", "conversation")]
    values = patch["values"] | {"prompt": {"withheld": True}}
    if "findings" in values:
        values["findings"] = [asdict(without_quotes(Finding(**finding))) for finding in values["findings"]]
    return {"splices": splices, "values": values}


def _drop_descriptions(copy: Trace) -> None:
    """Removes the note, the title and the error's text, any of which may quote the prompt."""
    TraceBuilder(copy).describe(note=None)
    TraceBuilder(copy).end(error=copy.ending.error and "The error is left out with the prompt.")
    if copy.server is None:  # the title of a server's reply is ours (it names a choice or a trial), so it stays
        TraceBuilder(copy).describe(title=None)


def _early_answers(trace: Trace) -> list[EarlyAnswer]:
    return sorted(trace.settling.answers, key=lambda early: early.token) if trace.settling else []


def _copy_of_set(selected: Trace) -> Trace:
    copies: TraceSet[Trace] = TraceSet()
    copies.saved_lanes = selected.trace_set.saved_lanes
    for member in list(selected.family):
        parent = None if member.parent is None else copies.traces[member.parent]
        copies.add(_copy(member), parent=parent, fork=member.fork)
    return copies.traces[selected.index]


def _copy(trace: Trace) -> Trace:
    """A snapshot of the trace, which a run may still be adding to, without private folders in model names."""
    settling = trace.settling and replace(
        trace.settling, model=without_folders(trace.settling.model), answers=list(trace.settling.answers)
    )
    model = trace.provenance.model and without_folders(trace.provenance.model)
    tokens = trace.tokens and list(trace.tokens)
    return replace(trace, settling=settling).with_provenance(model=model).with_output(tokens=tokens)
