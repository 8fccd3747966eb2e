"""`compare`: several parsers on one output."""

from dataclasses import asdict
from typing import Annotated

import typer

from playground.analysis.compare import Comparison
from playground.analysis.compare import compare as compare_lanes
from playground.cli import options
from playground.cli.display import show_lane, show_source
from playground.cli.terminal import show, show_json, styled
from playground.errors import InputError
from playground.parsing.native import shown_text
from playground.trace import Trace

_PANE_CHARACTERS = 600
_CHARACTERS_AROUND = 30

Parsers = Annotated[list[str], typer.Option("--parser", metavar="NAME", help="A parser to compare. Give two or more.")]


@options.takes_input
def compare(given: options.Input, parsers: Parsers, as_json: options.AsJson = False) -> None:
    """Show where two parsers split the same output differently.

    Exits 1 if they disagree.
    """
    if len(parsers) < 2:
        raise InputError("compare needs two or more parsers: --parser A --parser B.")
    trace = given.trace()
    comparison = compare_lanes(trace, [options.parser_for(trace, parser) for parser in parsers])
    for lane in comparison.lanes:
        if lane.error:
            raise InputError(f"{lane.split.parser}: {lane.error}")
    if as_json:
        splits = [asdict(lane.split) | {"version": lane.version} for lane in comparison.lanes]
        where = {"character": comparison.character, "token": comparison.token}
        show_json({"agree": comparison.agree, **where, "splits": splits})
    else:
        _show(trace, comparison)
    raise typer.Exit(0 if comparison.agree else 1)


def _show(trace: Trace, comparison: Comparison) -> None:
    show_source(trace)
    for lane in comparison.lanes:
        show(styled(" ".join(["==", lane.split.parser, *filter(None, [lane.version]), "=="]), bold=True))
        show_lane(lane, _PANE_CHARACTERS)
    if comparison.character is None:
        show(styled("The parsers agree.", "green", bold=True))
        return
    text = shown_text(trace)
    at = comparison.character
    token = trace.tokens[comparison.token] if trace.tokens and comparison.token is not None else None
    show(styled(f"The parsers first differ at {comparison.place}", "yellow", bold=True), end="")
    show(f" (ID {token.id}):" if token else ":")
    show("  ", styled(repr(text[:at][-_CHARACTERS_AROUND:]), dim=True), " ▶ ", repr(text[at:][:_CHARACTERS_AROUND]))
