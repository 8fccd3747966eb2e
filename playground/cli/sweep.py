"""`sweep`: one output through several parsers, at every chunking."""

from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from playground.analysis.sweeps.baseline import Baseline, files_in
from playground.analysis.sweeps.row import HARMLESS
from playground.analysis.sweeps.sweep import Sweep, column_named, counterparts, sweep_deltas
from playground.analysis.sweeps.sweep import sweep as sweep_trace
from playground.cli import options
from playground.cli.terminal import show, show_json, styled
from playground.errors import InputError
from playground.trace import Trace
from playground.wording import counted

Parsers = Annotated[
    list[str] | None,
    typer.Option("--parser", metavar="NAME", help="A row. By default, the parser that fits, and each engine's own."),
]
BaselineFile = Annotated[Path | None, typer.Option("--baseline", metavar="FILE", help="The faults that are known.")]
Update = Annotated[bool, typer.Option("--update", help="Write the faults of this sweep to the baseline.")]

_COLOURS = {"same": "green", "policy": "yellow", "unavailable": None}


@options.takes_input
def sweep(
    given: options.Input,
    parsers: Parsers = None,
    column: options.Column = None,
    baseline: BaselineFile = None,
    update: Update = False,
    as_json: options.AsJson = False,
) -> None:
    """Stream an output through parsers in chunks of many sizes, to find faults.

    --column shows one size, chunk by chunk. Exits 1 on a fault.

    FILE may be a folder of traces. With --baseline, only a fault that it lacks exits 1.
    """
    if update and not baseline:
        raise InputError("--update writes the baseline, so it needs --baseline FILE.")
    if baseline or Path(given.source).is_dir():
        if column is not None:
            raise InputError("--column opens the cells of one trace. Give one file, and no --baseline.")
        has_new_fault = _sweep_files(given, parsers or [], baseline, update, as_json)
        raise typer.Exit(1 if has_new_fault else 0)
    trace = given.trace()
    grid = _grid(trace, parsers or [])
    shown = slice(None)
    if column is not None:
        number = column_named(trace, column)
        shown = slice(number, number + 1)
        _show_deltas(trace, grid, number, as_json)
    elif as_json:
        show_json(asdict(grid))
    else:
        _show_grid(grid)
    has_fault = any(cell.status not in HARMLESS for row in grid.rows.values() for cell in row[shown])
    raise typer.Exit(1 if has_fault else 0)


def _grid(trace: Trace, parsers: list[str]) -> Sweep:
    names = [options.parser_for(trace, parser) for parser in parsers]
    grid = sweep_trace(trace, names or counterparts(trace, options.parser_for(trace, None)))
    for name in names:
        cell = grid.rows[name][0]
        if cell.status == "unavailable":
            raise InputError(cell.detail)
    return grid


def _sweep_files(given: options.Input, parsers: list[str], path: Path | None, update: bool, as_json: bool) -> bool:
    """Sweeps a file or a folder against the baseline, and prints the changes. Returns whether to exit 1."""
    baseline = Baseline.read(path) if path and (path.exists() or not update) else Baseline()
    traces = 0
    for name, file in files_in(Path(given.source), path):
        try:
            family = replace(given, source=str(file)).trace().family
            for number, trace in enumerate(family, 1):
                baseline.add(name if number == 1 else f"{name}#{number}", _grid(trace, parsers))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        traces += len(family)
    if not traces:
        raise InputError(f"{given.source} holds no traces.")
    if baseline.unswept and not parsers and not update:
        raise InputError(
            f"The baseline has {baseline.unswept[0]}, which did not run. Install its engine, or give --parser."
        )
    if path and update:
        baseline.write(path)
    if as_json:
        show_json({"traces": traces, "new": [*map(asdict, baseline.new)], "fixed": [*map(asdict, baseline.fixed)]})
    else:
        _show_changes(baseline, traces, path if update else None)
    return bool(baseline.new) and not update


def _show_changes(baseline: Baseline, traces: int, written: Path | None) -> None:
    for title, colour, changes in ("new", "red", baseline.new), ("fixed", "green", baseline.fixed):
        for (trace, parser), group in groupby(changes, lambda change: (change.trace, change.parser)):
            cells = list(group)
            show(styled(title, colour, bold=True), f"  {trace}  {parser}  ", ", ".join(cell.column for cell in cells))
            show("  ", cells[0].detail or ", ".join(cells[0].faults))
    faulty = sum(1 for faults in baseline.seen.values() if faults)
    new = len(baseline.new)
    fixed = len(baseline.fixed)
    show(f"{counted(traces, 'trace')}, {counted(faulty, 'faulty cell')}: {new:,} new. {fixed:,} fixed.")
    if written:
        show(f"Wrote {written}.")


def _show_grid(grid: Sweep) -> None:
    """Prints the sweep with a line for each chunking and a column for each parser, since there are more chunkings."""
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
        show_json({"column": grid.columns[column], "steps": steps})
        return
    for parser, deltas in steps.items():
        cell = grid.rows[parser][column]
        show(styled(parser, bold=True), "  ", styled(cell.status, _COLOURS.get(cell.status, "red")), "  ", cell.detail)
        for step in deltas:
            text = step.pop("text")
            ids = step.pop("ids")
            sign = "✗" if step.pop("wrong") else " "
            results = ", ".join(f"{field} {value!r}" for field, value in step.items() if value)
            show(f"{sign} {text!r} ", styled(f"{ids} " if ids else "", dim=True), "→ ", results or "nothing")
