"""A run as it looks in a terminal: progress, then the panes one after the other as they fill."""

from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import typer

from playground.analysis.thought.edits import Sides, sides_among, what_changed
from playground.analysis.thought.samples import Tally, tally
from playground.analysis.thought.values import Value
from playground.cli.destination import TraceFile, save_however_it_ends
from playground.cli.display import show_lane, show_tally
from playground.cli.signals import INTERRUPTED
from playground.cli.terminal import show, show_json, styled
from playground.errors import InputError
from playground.generation.request import result_of
from playground.lanes import find_parser, lead_lane
from playground.models.progress import Progress
from playground.parsing.format import Format
from playground.parsing.lane import Lane
from playground.parsing.reader import Reader
from playground.parsing.state_machine import Delta
from playground.trace import Trace
from playground.wording import printable

if TYPE_CHECKING:
    from playground.generation.run import Run

_HEADINGS = ("Reasoning", "Answer", "Tool call")  # in the order of a delta's fields


class Printing(NamedTuple):
    """What to print of a run."""

    as_json: bool
    tokens: bool
    lists_samples: bool
    gold: Value | None = None  # the gold answer of the trace being edited


class Panes:
    def __init__(self, format: Format, trace: Trace) -> None:
        self._trace = trace
        self._reader = Reader(format, trace)
        self._shown = 0
        self._heading: str | None = None

    def catch_up(self) -> None:
        for token in (self._trace.tokens or [])[self._shown :]:
            if not self._shown:
                _show_sample_number(self._trace)
            self._shown += 1
            self._print(self._reader.feed_tokens([token]))

    def finish(self) -> None:
        self.catch_up()
        self._print(self._reader.finish())
        if self._heading:
            show()

    def _print(self, delta: Delta) -> None:
        for heading, text in zip(_HEADINGS, (delta.reasoning, delta.answer, delta.tool_call), strict=True):
            if text and heading != self._heading:
                show("\n\n" if self._heading else "", styled(heading, bold=True))
                self._heading = heading
            if text:
                show(styled(text, dim=heading == "Reasoning"), end="")


def stream(run: "Run", out: TraceFile | None, printing: Printing) -> None:
    """Show the run, and save it to `out` however it ends. Of several samples, the first shows as it arrives."""
    if refusal := lead_lane(run.trace, run.trace.parser or "none").error:  # such as an engine that is not installed
        raise InputError(refusal)
    save_however_it_ends(out, partial(_show_run, run, printing), partial(_result, run, out))


def _show_run(run: "Run", printing: Printing) -> None:
    trace = run.trace
    parser = trace.parser or "none"
    panes = None
    if find_parser(parser, trace).stream_format and not printing.as_json:
        panes = Panes(run.format, trace)
    try:
        with closing(run):
            _follow(run, panes)
    except KeyboardInterrupt:
        run.close()  # again, in case a second Ctrl-C cut the closing short
    sides = sides_among(run.traces)
    traces = sides.after if sides else run.traces
    lanes = [lead_lane(each, parser) for each in traces]
    if printing.as_json:
        results = [result_of(each, lane, printing.tokens) for each, lane in zip(traces, lanes, strict=True)]
        listed = {"samples": results, "answers": _groups(tally(traces, lanes))} if printing.lists_samples else {}
        if sides:
            listed["answers_before"] = _groups(tally(sides.before))
        show_json(results[0] | listed)
    else:
        for each, lane in zip(traces, lanes, strict=True):
            if panes and each is not trace:  # only the first sample was shown as it arrived
                panes = Panes(run.format, each)
            _show_rest(each, lane, panes, printing.tokens)
        if sides:
            _show_sides(sides, printing.gold)
        elif len(traces) > 1:
            show_tally(tally(traces, lanes))
    errors = [each.ending.error for each in run.traces] + [lane.error for lane in lanes]
    if error := next(filter(None, errors), None):
        show("error: ", error, err=True)
        raise typer.Exit(1)
    if any(each.ending.finish_reason == "stopped" for each in run.traces):
        raise typer.Exit(INTERRUPTED)


def _show_sides(sides: Sides, gold: Value | None) -> None:
    show_tally(tally(sides.before), "Before the edit: ")
    show_tally(tally(sides.after), "After the edit: ")
    show("\n", styled(what_changed(sides, tally([*sides.before, *sides.after]), gold), bold=True))


def _groups(found: Tally) -> list[dict[str, Any]]:
    return [
        {
            "value": group.value and group.value.text,
            "samples": [sample.trace.provenance.sample or 1 for sample in group.samples],
        }
        for group in found.groups
    ]


def _show_rest(trace: Trace, lane: Lane, panes: Panes | None, tokens: bool) -> None:
    if panes:
        panes.finish()
    else:
        _show_sample_number(trace)
        show_lane(lane)
    if tokens:
        _show_tokens(trace)
    _show_ending(trace)


def _show_sample_number(trace: Trace) -> None:
    if number := trace.provenance.sample:
        gap = "\n" if number > 1 else ""
        show(gap, styled(f"Sample {number}", "cyan", bold=True))


def _result(run: "Run", out: TraceFile | None) -> Trace | None:
    """The trace to save, or None if the run wrote no token and either failed or would overwrite a file."""
    run.close()
    if not run.written and any(each.ending.error for each in run.traces):
        return None
    if not run.written and out and out.path.is_file():
        show(f"The run wrote no token, so {out.path} is left as it was.", err=True)
        return None
    run.adopt()
    return run.trace


def _follow(run: "Run", panes: Panes | None) -> None:
    """Consumes the run, printing tokens as they come. Until the first token, a line on stderr shows progress."""
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as status:
        for event in run:
            if isinstance(event, Progress):
                share = f" ({event.done / event.total:.0%})" if event.total else ""
                status.update(Text(printable(event.detail + share)))
                continue
            status.stop()
            if panes:
                panes.catch_up()


def _show_ending(trace: Trace) -> None:
    tokens = trace.tokens or []
    seconds = max(trace.output.token_seconds, default=0)
    forced = sum(token.forced for token in tokens)
    length = f"{len(tokens):,} tokens"
    if forced:
        length += f" ({forced:,} forced)"
    finish = f"finish: {trace.ending.finish_reason}"
    if trace.ending.stop_reason is not None:
        finish += f" at {trace.ending.stop_reason!r}"
    facts = [f"{length} in {seconds:.1f} s", finish, f"seed {trace.request.settings['seed']}"]
    if trace.provenance.precision:
        facts.append(trace.provenance.precision)
    if trace.provenance.runner:
        facts.append(f"runner: {trace.provenance.runner}")
    if trace.output.retokenised:
        facts.append("IDs re-tokenised from text")
    if trace.ending.context_full:
        facts.append("the context is full")
    if trace.request.settings.get("json_schema"):
        began = trace.output.grammar_start
        facts.append("schema never enforced" if began is None else f"schema enforced from token {began:,}")
    show(styled(" · ".join(facts), dim=True), err=True)


def _show_tokens(trace: Trace) -> None:
    show(styled(f"\n{'token':>6} {'ID':>7} {'p':>7} {'entropy':>7} {'closer':>7}  text", bold=True))
    for index, token in enumerate(trace.tokens or ()):
        figures = (token.probability, token.entropy, token.closer_probability)
        columns = " ".join(f"{'':7}" if figure is None else f"{figure:7.4f}" for figure in figures)
        show(f"{index:6} {token.id:7} {columns}  {token.text!r}", styled(" forced" if token.forced else "", "magenta"))
