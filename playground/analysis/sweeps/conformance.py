"""The conformance table: every parser of every installed engine, swept over the cases of its format."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from playground.analysis.sweeps.cases import cases_for
from playground.analysis.sweeps.row import Cell, SweepRow
from playground.analysis.sweeps.sweep import columns_of
from playground.engines.parser import EngineParser
from playground.parsing.registry import builtin_format
from playground.trace import Trace

OUTCOMES = {
    "crash": "The parser raised, or hung",
    "lost": "Text came back in no field",
    "leaked": "A marker came back as text, or text came back twice",
    "differs": "Some stream differs from the same parser's whole",
    "policy": "The whole differs from our parser, but no text is harmed",
}
_GROUPED = {"hang": "crash", "doubled": "leaked", "invented": "leaked"}


@dataclass(frozen=True)
class Example:
    case: str
    column: str
    detail: str


@dataclass
class Row:
    parser: str
    version: str | None = None
    ours: str | None = None  # the built-in parser that it is held against
    cases: int = 0
    clean: int = 0
    lacks: str | None = None  # why it could not run
    outcomes: dict[str, list[Example]] = field(default_factory=lambda: {outcome: [] for outcome in OUTCOMES})


def conformance_row(name: str, variations: int, seed: int) -> Row:
    parser = EngineParser(name, Trace())
    if parser.environment is None:
        raise ValueError(parser.read().error)
    format = parser.format or builtin_format("qwen3")
    row = Row(parser.name, ours=format.name)
    for case in cases_for(format, variations, seed):
        parser, columns = EngineParser(name, case), columns_of(case)
        cells = dict(zip(columns, SweepRow(parser).cells(list(columns.values())), strict=True))
        row.version = parser.version
        if cells["whole"].status == "unavailable":
            row.lacks = cells["whole"].detail
            break
        found = _outcomes(cells, case.title or "")
        row.cases, row.clean = row.cases + 1, row.clean + (not found)
        for outcome, example in found.items():
            row.outcomes[outcome].append(example)
    return row


def _outcomes(cells: dict[str, Cell], case: str) -> dict[str, Example]:
    """The first cell that shows each outcome."""
    found: dict[str, Example] = {}
    for column, cell in cells.items():
        for status in (cell.status, *(fault.kind for fault in cell.faults)):
            if (outcome := _GROUPED.get(status, status)) in OUTCOMES:
                found.setdefault(outcome, Example(case, column, cell.detail))
    return found


def as_markdown(rows: list[Row], variations: int, seed: int) -> str:
    lines = [
        "# Conformance",
        "",
        f"Written by `reasoning-playground conformance --variations {variations} --seed {seed} --out FILE`.",
        "Each case is [swept](engines.md#sweep). A number counts the cases in which at least one cell shows the",
        "outcome, so one case can count under several. `--json` names every case, with its column and detail.",
        "",
        *_table(["Outcome", "Meaning"], OUTCOMES.items()),
        "",
        "All cases are constructed and model-labelled, and many are hostile, so the counts are not rates in real use.",
        "Qwen3, gpt-oss, DeepSeek-R1, ERNIE 4.5 and Hunyuan A13B have written cases with token IDs (the last three on",
        "a related vocabulary). Every other format has one healthy output on stand-in tokens. Each format adds",
        f"{variations} seeded variations: cut off, a doubled marker, a stray marker, a repeated stretch.",
        "Compare rows only where they share a built-in parser.",
    ]
    for version in dict.fromkeys(row.version for row in rows):
        ran = [row for row in rows if row.version == version and not row.lacks]
        cells = (
            [f"`{row.parser}`", f"`{row.ours}`", row.cases, row.clean, *(len(v) or "" for v in row.outcomes.values())]
            for row in ran
        )
        lines += ["", f"## {version}", "", *_table(["Parser", "Held against", "Cases", "Clean", *OUTCOMES], cells)]
        if lacking := [(f"`{row.parser}`", _code(row.lacks)) for row in rows if row.version == version and row.lacks]:
            lines += ["", *_table(["Did not run", "What it says"], lacking)]
    return "\n".join(lines) + "\n"


def _table(header: list[str], rows: Iterable[Iterable[object]]) -> list[str]:
    return [f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows)]


def _code(text: str) -> str:
    return "`" + text.replace("`", "'").replace("|", r"\|") + "`"
