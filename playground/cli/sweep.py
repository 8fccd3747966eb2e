"""`sweep`: one output through several parsers, at every chunking."""

from dataclasses import asdict
from typing import Annotated

import typer

from playground.analysis.sweeps.row import HARMLESS
from playground.analysis.sweeps.sweep import Sweep, column_named, counterparts, sweep_deltas
from playground.analysis.sweeps.sweep import sweep as sweep_trace
from playground.cli import options
from playground.cli.terminal import show, show_json, styled
from playground.trace import Trace

Parsers = Annotated[
    list[str] | None,
    typer.Option("--parser", metavar="NAME", help="A row. By default, the parser that fits, and each engine's own."),
]

_COLOURS = {"same": "green", "policy": "yellow", "unavailable": None}


@options.takes_input
def sweep(
    given: options.Input, parsers: Parsers = None, column: options.Column = None, as_json: options.AsJson = False
) -> None:
    """Parse whole and in deltas of many sizes; --column opens cells delta by delta. Exits 1 on a fault."""
    trace = given.trace()
    names = [options.parser_for(trace, parser) for parser in parsers or ()]
    grid = sweep_trace(trace, names or counterparts(trace, options.parser_for(trace, None)))
    for name in names:
        if (cell := grid.rows[name][0]).status == "unavailable":
            raise ValueError(cell.detail)
    shown = slice(None)
    if column is not None:
        number = column_named(trace, column)
        shown = slice(number, number + 1)
        _show_deltas(trace, grid, number, as_json)
    elif as_json:
        show_json(asdict(grid))
    else:
        _show_grid(grid)
    raise typer.Exit(any(cell.status not in HARMLESS for row in grid.rows.values() for cell in row[shown]))


def _show_grid(grid: Sweep) -> None:
    """Chunkings run down the screen, since there are more of them than parsers."""
    widths = [max(len(parser), len("unavailable")) + 2 for parser in grid.rows]
    show(" " * 12, *(styled(parser.ljust(width), bold=True) for parser, width in zip(grid.rows, widths, strict=True)))
    for column, *cells in zip(grid.columns, *grid.rows.values(), strict=True):
        pairs = zip(cells, widths, strict=True)
        show(column.ljust(12), *(styled(c.status.ljust(width), _COLOURS.get(c.status, "red")) for c, width in pairs))
    for parser, row in grid.rows.items():
        columns_by_detail: dict[str, list[str]] = {}
        for column, cell in zip(grid.columns, row, strict=True):
            if cell.detail:
                columns_by_detail.setdefault(cell.detail, []).append(column)
        if columns_by_detail or parser in grid.versions:
            show("\n", styled(parser, bold=True), "  ", styled(grid.versions.get(parser, ""), dim=True))
        for note in grid.notes.get(parser, ()):
            show("  ", styled(note, dim=True))
        for detail, columns in columns_by_detail.items():
            show("  ", "all" if len(columns) == len(row) else ", ".join(columns), ": ", detail)


def _show_deltas(trace: Trace, grid: Sweep, column: int, as_json: bool) -> None:
    steps = {parser: [asdict(step) for step in sweep_deltas(trace, parser, column)] for parser in grid.rows}
    if as_json:
        return show_json({"column": grid.columns[column], "steps": steps})
    for parser, deltas in steps.items():
        cell = grid.rows[parser][column]
        show(styled(parser, bold=True), "  ", styled(cell.status, _COLOURS.get(cell.status, "red")), "  ", cell.detail)
        for step in deltas:
            text, ids, sign = step.pop("text"), step.pop("ids"), "✗" if step.pop("wrong") else " "
            results = ", ".join(f"{field} {value!r}" for field, value in step.items() if value)
            show(f"{sign} {text!r} ", styled(f"{ids} " if ids else "", dim=True), "→ ", results or "nothing")
    return None
