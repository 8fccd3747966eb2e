"""`diagnose`: the findings of one output, or the totals of many."""

from collections import Counter
from itertools import islice
from typing import Annotated, get_args

import typer

from playground.analysis.findings.diagnose import Diagnosis, diagnosis_of, findings_as_data
from playground.analysis.findings.verdict import State
from playground.analysis.quoting import listed
from playground.analysis.table.rows import Reading
from playground.analysis.table.totals import Totals, total_rows
from playground.cli import options
from playground.cli.display import show_finding, show_source
from playground.cli.progress import rows_with_progress
from playground.cli.terminal import show, show_json, styled
from playground.lanes import format_in_file
from playground.parsing.custom import is_format_path
from playground.sources.datasets.dataset import Dataset, until_failure
from playground.sources.server.engines import ENGINES, known_engine
from playground.templates.training import Training
from playground.trace import Trace
from playground.wording import counted

_LINES_SHOWN = 10

Engine = Annotated[
    str | None, typer.Option("--engine", metavar="NAME", help=f"Word the fixes for one of: {', '.join(ENGINES)}.")
]
Template = Annotated[
    str | None,
    typer.Option(
        "--template", metavar="SOURCE", help="Render each training row with this chat template, or this model's."
    ),
]


@options.takes_input
def diagnose(
    given: options.Input,
    parser: options.Parser = None,
    engine: Engine = None,
    template: Template = None,
    as_json: options.AsJson = False,
) -> None:
    """Say what is wrong with a response or a log, and how to fix it.

    On a log, a JSON array, a CSV or Parquet file or a Hub dataset's ID, it totals the findings of every response.
    Exits 1 on a warning.
    """
    engine = engine if engine is None else known_engine(engine)
    training = None if template is None else _training_with(template)
    dataset = given.opened.table() if given.number is None else None
    if dataset is None:
        raise typer.Exit(1 if _report(given.trace(), parser, engine, training, as_json) else 0)
    lead = format_in_file(parser) if parser is not None and is_format_path(parser) else parser
    prompt = options.read_prompt(given.prompt)
    tools = options.read_tools(given.tools)
    reading = Reading(
        lead, prompt, given.tokenizer, options.is_on(given.thinking), engine, tools=tools, training=training
    )
    reading.check()
    failures: list[ValueError] = []  # a file that is cut off still has totals for what came before
    totals = total_rows(until_failure(rows_with_progress(dataset, reading, "Diagnosing"), failures))
    if totals.responses or not failures:
        _report_totals(totals, dataset, as_json)
    if failures:
        raise failures[0]
    raise typer.Exit(1 if totals.responses_with_warnings else 0)


def _training_with(source: str) -> Training:
    from playground.checking.source import template_for_training

    return Training(template_for_training(source))


def _report(trace: Trace, parser: str | None, engine: str | None, training: Training | None, as_json: bool) -> bool:
    """Prints the diagnosis of the trace and of its sibling choices or samples. Returns whether any has a warning."""
    siblings = trace.trace_set.siblings_of(trace.index)
    parsers = {each.index: options.parser_for(each, parser) for each in siblings}
    diagnoses = {each.index: diagnosis_of(each, parsers[each.index], engine, training=training) for each in siblings}
    if as_json:
        show_json(findings_as_data(diagnoses))
    else:
        for each in siblings:
            show_source(each, parsers[each.index], with_note=False)
            _show_diagnosis(diagnoses[each.index])
            if len(siblings) > 1:
                show("")
        if len(siblings) > 1:
            _show_counts(Counter(diagnosis.verdict.state for diagnosis in diagnoses.values()), "output")
    return any(diagnosis.verdict.warnings for diagnosis in diagnoses.values())


def _show_diagnosis(diagnosis: Diagnosis) -> None:
    for finding in diagnosis.findings:
        show_finding(finding, finding.place)
    state = diagnosis.verdict.state
    show(styled(f"{state} · {diagnosis.verdict.headline}", "green" if state == "sound" else "yellow", bold=True))
    for line in diagnosis.scope.lines:
        show(styled(line, dim=True))


def _report_totals(totals: Totals, dataset: Dataset, as_json: bool) -> None:
    unit = dataset.unit
    if not totals.responses:
        raise dataset.refusal(next(iter(totals.bad_lines.items()), None))
    if as_json:
        show_json(totals.as_data() | {"output_columns": dataset.columns_read})
        return
    if columns := dataset.columns_read:
        which = f"the column{'s' if len(columns) > 1 else ''} {listed(columns)}"
        show(styled(f"Outputs are read from {which}. --output-column names another.", dim=True), end="\n\n")
    for kind in totals.kinds:
        show_finding(kind.example, _times(kind.lines, unit))
    for why, lines in totals.doubts.items():
        show(styled("unknown", bold=True), styled(f" · {_times(lines, unit)}", dim=True))
        show("  ", why, end="\n\n")
    for line, cause in islice(totals.bad_lines.items(), _LINES_SHOWN):
        show(styled(f"skipped {unit} {line}", "red"), f": {cause}")
    skipped = f"; {counted(len(totals.bad_lines), unit)} skipped" if totals.bad_lines else ""
    _show_counts(totals.verdicts, "response", skipped)


def _times(lines: list[int], unit: str) -> str:
    numbers = [str(line) for line in dict.fromkeys(lines)]  # one row may hold several responses
    units = f"{unit}s" if len(numbers) > 1 else unit
    return f"{counted(len(lines), 'time')} · {units} {listed(numbers, _LINES_SHOWN)}"


def _show_counts(verdicts: Counter[State], noun: str, skipped: str = "") -> None:
    counts = ", ".join(f"{verdicts[state]:,} {state}" for state in get_args(State))
    all_sound = verdicts["sound"] == verdicts.total() and not skipped
    show(
        styled(f"{counted(verdicts.total(), noun)}: {counts}{skipped}.", "green" if all_sound else "yellow", bold=True)
    )
