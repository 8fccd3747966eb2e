"""`conformance`: every installed engine's parsers against our cases."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from playground.analysis.sweeps.conformance import as_markdown, conformance_row, tool_lanes
from playground.cli import options
from playground.cli.destination import TextFile
from playground.cli.terminal import show, show_json, styled
from playground.engines import engine_hint, engine_parser_names

Parsers = Annotated[
    list[str] | None, typer.Option("--parser", metavar="NAME", help="An engine's lane. By default, all of them.")
]
Variations = Annotated[int, typer.Option(min=0, max=1000, metavar="N", help="Generated cases for each parser.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Of the generated cases.")]
Out = Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Write the Markdown table to a file.")]


def conformance(
    context: typer.Context,
    parsers: Parsers = None,
    variations: Variations = 8,
    seed: Seed = 0,
    out: Out = None,
    as_json: options.AsJson = False,
) -> None:
    """Run the shipped test cases through the installed parsers, and count their faults.

    A parser that only splits differently from ours, and harms no text, is counted apart.
    """
    file = TextFile(context, "out") if out else None
    names = parsers or [*engine_parser_names(), *tool_lanes()]
    rows = []
    for number, name in enumerate(names, 1):
        rows.append(conformance_row(name, variations, seed))
        show(styled(f"{number}/{len(names)} {name}", dim=True), err=True)
    hint = None if parsers else engine_hint()
    if hint:
        show(hint, err=True)
    table = as_markdown(rows, variations, seed)
    if file:
        file.save(table)
    if as_json:
        show_json({"variations": variations, "seed": seed, "rows": [asdict(row) for row in rows]})
    elif not out:
        show(table, end="")
