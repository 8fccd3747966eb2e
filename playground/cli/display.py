"""Splits and findings, laid out for a terminal."""

import json
from typing import TYPE_CHECKING

from playground.analysis.findings.finding import Finding
from playground.cli.terminal import one_line, show, styled
from playground.parsing.calls.decode import DecodedCall
from playground.parsing.lane import Lane
from playground.trace import Trace

if TYPE_CHECKING:
    from playground.analysis.scoring.accuracy import Accuracy
    from playground.analysis.thought.samples import Tally

_COLOURS = {"warning": "yellow", "info": "cyan"}
_BAR_WIDTH = 30
_LABEL_WIDTH = 40


def show_source(trace: Trace, parser: str | None = None, with_note: bool = True) -> None:
    """Prints a line on what the input was recognised as, and the trace's error if it has one."""
    others = f"{trace.index + 1} of {len(trace.family)} traces" if len(trace.family) > 1 else None
    note = trace.note if with_note else None
    facts = [
        note,
        trace.provenance.model,
        others,
        trace.output.retokenised and "re-tokenised",
        parser and f"parser {parser}",
    ]
    if line := " · ".join(fact for fact in facts if fact):
        show(styled(" ".join(line.split()), dim=True), end="\n\n")
    if trace.ending.error:
        show(styled(trace.ending.error, "red"), end="\n\n")


def show_lane(lane: Lane, most: int | None = None) -> None:
    """Prints a lane's panes and notes. A pane longer than `most` characters loses its middle."""
    split = lane.split
    count = "" if split.reasoning_tokens is None else f" · {split.reasoning_tokens:,} tokens"
    content = "" if split.content_start is None else f" · content starts at token {split.content_start}"
    panes = [(f"Reasoning{count}", "magenta", split.reasoning), (f"Answer{content}", "green", split.answer)]
    for title, colour, text in [*panes, *map(_call_pane, lane.calls)]:
        if most and len(text) > most:
            text = f"{text[: most // 2]} … {text[-most // 2 :]}"
        show(styled(title, colour, bold=True))
        show(text or styled("(empty)", dim=True), end="\n\n")
    for note in lane.notes:
        show(styled(f"Note: {note}", dim=True), end="\n\n")


def _call_pane(decoded: DecodedCall) -> tuple[str, str, str]:
    call = decoded.call
    at = decoded.stops_at
    title = "Tool call" + (f" · {call.name}" if call.name else "")
    if call.arguments is not None:
        return title, "blue", json.dumps(call.arguments, ensure_ascii=False)
    if at is None:
        return title, "blue", call.text
    return f"{title} · stops decoding at ▸: {decoded.why}", "red", f"{call.text[:at]}▸{call.text[at:]}"


def show_tally(tally: "Tally", heading: str = "") -> None:
    """Prints a line for each answer: its count, the samples that gave it, and the lengths of their thoughts."""
    show("\n", styled(heading + tally.sentence, bold=True))
    for group in tally.groups:
        numbers = ", ".join(str(sample.trace.provenance.sample) for sample in group.samples)
        lengths = ", ".join(str(sample.reasoning_tokens or 0) for sample in group.samples)
        noun = "samples" if len(group.samples) > 1 else "sample"
        which = f" · {noun} {numbers} · thought for {lengths} tokens"
        value = one_line(group.value.text, 60) if group.value else "(no final value)"
        show(f"{len(group.samples):4} × {value}", styled(which, dim=True))


def show_plot(title: str, lines: list[tuple[str, "Accuracy", str]]) -> None:
    """Prints a bar chart of accuracies. Each of `lines` is (label, accuracy, remark)."""
    labels = [one_line(label, _LABEL_WIDTH) for label, _, _ in lines]
    width = max(map(len, labels))
    show(styled(title, bold=True))
    for label, (_, own, remark) in zip(labels, lines, strict=True):
        bar = "█" * round(_BAR_WIDTH * (own.share or 0))
        figures = styled(f" · {own.right:,} of {own.total:,}{remark}", dim=True)
        show(f"  {label:>{width}}  ", styled(bar.ljust(_BAR_WIDTH, "·"), "green"), f"  {own.text}", figures)
    show("")


def show_finding(finding: Finding, place: str | None, end: str = "\n\n") -> None:
    where = styled(f" · {place}", dim=True) if place else ""
    show(styled(f"{finding.severity} {finding.code}", _COLOURS[finding.severity], bold=True), where)
    show("  ", finding.message)
    show("  ", styled("Fix: ", "green"), finding.fix, end=end)
