"""The conformance table: every parser of every installed engine, swept over the cases of its format."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from playground.analysis.sweeps.cases import call_cases, cases_for
from playground.analysis.sweeps.row import Cell, SweepRow
from playground.analysis.sweeps.sweep import columns_of
from playground.engines.environments import NO_PARSER, TITLES, all_environments, lane_name
from playground.engines.parser import EngineParser, tool_parser_names
from playground.errors import InputError
from playground.parsing.calls.syntax import syntax_read_by
from playground.parsing.registry import builtin_format
from playground.trace import Trace

OUTCOMES = {
    "crash": "The parser raised, or hung",
    "lost": "Text or a call came back in no field",
    "leaked": "A marker or a call came back as text, or text or a call came back twice",
    "changed": "A call came back with another name or other arguments",
    "differs": "Some stream differs from the same parser's whole",
    "policy": "The whole differs from our parser, but no text is harmed",
}
_GROUPED = {"hang": "crash", "doubled": "leaked", "invented": "leaked", "renamed": "changed"}
NO_SYNTAX = "We have no cases in the syntax of this tool parser."


@dataclass(frozen=True)
class Example:
    case: str
    column: str
    detail: str


@dataclass
class ConformanceRow:
    parser: str
    version: str | None = None
    ours: str | None = None  # the built-in parser or call syntax that it is compared with
    cases: int = 0
    clean: int = 0
    lacks: str | None = None  # why it could not run
    outcomes: dict[str, list[Example]] = field(default_factory=lambda: {outcome: [] for outcome in OUTCOMES})


def tool_lanes() -> list[str]:
    """A lane name for each installed tool parser, paired with the matching reasoning parser if the engine has one."""
    lanes = []
    for found in all_environments():
        for name in sorted(tool_parser_names(found)):
            syntax = syntax_read_by(found.engine, name)
            partners = (
                [p for format in syntax.formats[:1] for p in getattr(builtin_format(format), found.engine)]
                if syntax
                else []
            )
            lanes.append(lane_name(found, f"{partners[0] if partners else NO_PARSER}+{name}"))
    return lanes


def conformance_row(name: str, variations: int, seed: int) -> ConformanceRow:
    """Sweeps one engine's parser over its test cases, and counts the outcomes.

    If a `reasoning+tool` pair cannot run, as when the reasoning parser needs the model's own vocabulary, the tool
    parser is tried alone.
    """
    row = _row(name, variations, seed)
    if row.lacks and "+" in name:
        alone = _row(f"{name.partition(':')[0]}:+{name.partition('+')[2]}", variations, seed)
        return row if alone.lacks else alone
    return row


def _row(name: str, variations: int, seed: int) -> ConformanceRow:
    parser = EngineParser(name, Trace())
    if parser.engine not in TITLES:
        raise InputError(f"{name!r:.60} is no engine's lane. Name one such as vllm:qwen3.")
    if parser.environment is None:
        raise InputError(parser.read().error)
    format = parser.format or builtin_format("qwen3")
    row = ConformanceRow(parser.name, ours=format.name)
    if not parser.parses_calls:
        cases = cases_for(format, variations, seed)
    elif parser.syntax:
        real_ids = parser.reads_fixed_ids and bool(format.messages)
        cases = call_cases(format, parser.syntax, real_ids)
        row.ours = parser.syntax.name
    else:
        return replace(row, version=parser.version, ours=None, lacks=NO_SYNTAX)
    for case in cases:
        parser = EngineParser(name, case)
        columns = columns_of(case)
        cells = dict(zip(columns, SweepRow(parser).cells(list(columns.values())), strict=True))
        row.version = parser.version
        if cells["whole"].status == "unavailable":
            row.lacks = cells["whole"].detail
            break
        found = _outcomes(cells, case.title or "")
        row.cases += 1
        if not found:
            row.clean += 1
        for outcome, example in found.items():
            row.outcomes[outcome].append(example)
    return row


def _outcomes(cells: dict[str, Cell], case: str) -> dict[str, Example]:
    """For each outcome in `cells`, an example from the first cell that shows it."""
    found: dict[str, Example] = {}
    for column, cell in cells.items():
        for status in (cell.status, *(fault.kind for fault in cell.faults)):
            if (outcome := _GROUPED.get(status, status)) in OUTCOMES:
                found.setdefault(outcome, Example(case, column, cell.detail))
    return found


def as_markdown(rows: list[ConformanceRow], variations: int, seed: int) -> str:
    lines = [
        "# Conformance",
        "",
        f"Written by `reasoning-playground conformance --variations {variations} --seed {seed} --out FILE`.",
        "Each test case is given to an engine's own parser whole, and [streamed in many ways](engines.md#sweep).",
        "A case counts under every outcome that one of those shows. Parsers with the same counts share a row.",
        "`--json` names every case, and the parser of ours that it is held against.",
        "",
        *_table(["Outcome", "Meaning"], OUTCOMES.items()),
        "",
        "All cases are constructed and model-labelled, and many are hostile, so the counts are not rates in real use.",
        "Each family of models has its own cases, so compare only parsers for the same family.",
        "Qwen3, gpt-oss, DeepSeek-R1, ERNIE 4.5 and Hunyuan A13B have written cases with token IDs (the last three on",
        "a related vocabulary). Every other format has one healthy output on stand-in tokens. Each format adds",
        f"{variations} seeded variations: cut off, a doubled marker, a stray marker, a repeated stretch.",
        "",
        "A tool parser gets healthy calls in [its syntax](calls.md#syntaxes): one call, text before a call, two calls,",
        "no arguments, nested arguments, and the closer's own token quoted in an argument. A `cut` can put a whole",
        "call in one delta, which servers seldom do. vLLM's `openai` gets the written gpt-oss cases that hold a call.",
    ]
    for version in dict.fromkeys(row.version for row in rows):
        own = [row for row in rows if row.version == version]
        ran = [row for row in own if not row.lacks]
        lines += ["", f"## {version}"]
        lines += _counts("Reasoning parsers", [row for row in ran if "+" not in row.parser])
        lines += _counts("Tool parsers", [row for row in ran if "+" in row.parser])
        lines += _left_out([row for row in own if row.lacks])
    return "\n".join(lines) + "\n"


def _counts(heading: str, rows: list[ConformanceRow]) -> list[str]:
    names_by_result = defaultdict(list)
    for row in rows:
        outcomes = ", ".join(f"{len(examples)} {outcome}" for outcome, examples in row.outcomes.items() if examples)
        names_by_result[f"{row.clean} of {row.cases}", outcomes].append(f"`{row.parser}`")
    if not names_by_result:
        return []
    cells = [(", ".join(names), *result) for result, names in names_by_result.items()]
    return ["", *_table([heading, "Clean cases", "The others"], cells)]


def _left_out(rows: list[ConformanceRow]) -> list[str]:
    names_by_reason = defaultdict(list)
    for row in rows:
        reason = (row.lacks or "").removeprefix(f"{row.parser} cannot run: ")
        names_by_reason[reason].append(f"`{row.parser}`")
    if not names_by_reason:
        return []
    cells = [(", ".join(names), _code(reason)) for reason, names in names_by_reason.items()]
    return ["", *_table(["Did not run", "Why"], cells)]


def _table(header: list[str], rows: Iterable[Iterable[object]]) -> list[str]:
    return [f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows)]


def _code(text: str) -> str:
    return "`" + text.replace("`", "'").replace("|", r"\|") + "`"
