"""`score`: how many of a dataset's answers are right."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any

import typer

from playground.analysis.scoring import summary
from playground.analysis.scoring.scores import Score
from playground.analysis.table.rows import Reading, Row
from playground.cli import options
from playground.cli.destination import TextFile
from playground.cli.display import show_plot
from playground.cli.progress import rows_with_progress
from playground.cli.terminal import one_line, show, show_json, styled
from playground.errors import InputError
from playground.lanes import format_in_file
from playground.parsing.custom import is_format_path
from playground.sources.datasets.dataset import Dataset, until_failure
from playground.sources.datasets.gold_column import column_to_group_by, gold_name, no_gold_error
from playground.wording import counted

By = Annotated[str | None, typer.Option("--by", metavar="COL", help="Give the accuracy for each entry of this column.")]
Out = Annotated[
    str | None, typer.Option("--out", metavar="FILE", help="Write each row with its grade, as a line of JSON.")
]

_WHY_UNDECIDED = "A formula was too slow to compare, or an answer is one entry of a gold list."
_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xls", ".xlsx")


@dataclass
class _Scored:
    scores: list[Score] = field(default_factory=list)
    without_gold: int = 0
    bad_lines: dict[int, str] = field(default_factory=dict)
    lines_out: list[str] = field(default_factory=list)

    @property
    def undecided(self) -> int:
        return len([each for each in self.scores if each.is_undecided])


@options.takes_input
def score(
    given: options.Input,
    context: typer.Context,
    gold: options.Gold = None,
    gold_answer: options.GoldAnswer = None,
    by: By = None,
    parser: options.Parser = None,
    out: Out = None,
    as_json: options.AsJson = False,
) -> None:
    """Grade answers against gold answers, and give the accuracy.

    Each answer is right, wrong or unanswered. With several rollouts of a question, it adds pass@k and majority vote.
    """
    if gold is not None and gold_answer is not None:
        raise InputError("Give --gold or --gold-answer, not both.")
    if out and out.lower().endswith(_TABLE_SUFFIXES):
        raise InputError("--out writes lines of JSON, and no other kind of table. Name a .jsonl file.")
    destination = TextFile(context, "out") if out else None
    given.name_gold(gold)
    dataset = given.opened.table() if given.number is None else None
    if by is not None:
        by = column_to_group_by(dataset.choice if dataset else None, by)
    reading = Reading(
        format_in_file(parser) if parser is not None and is_format_path(parser) else parser,
        options.read_prompt(given.prompt) if dataset else None,
        given.tokenizer,
        options.is_on(given.thinking),
        gold_answer=gold_answer,
        by=by,
        diagnoses=False,
        scores=True,
        keeps_fields=destination is not None,
    )
    reading.check()
    failures: list[ValueError] = []  # a file that is cut off still has scores for what came before
    rows = rows_with_progress(dataset, reading, "Scoring") if dataset else _rows_of_trace(given, reading)
    scored = _collect(until_failure(rows, failures), reading)
    if not scored.scores:
        raise failures[0] if failures else _refusal(scored, dataset, given)
    if destination:
        destination.save("".join(scored.lines_out))
    if as_json:
        show_json(_as_data(scored, dataset, reading))
    else:
        _report(scored, dataset, reading)
    if failures:
        raise failures[0]


def _rows_of_trace(given: options.Input, reading: Reading) -> Iterator[Row]:
    """Rows for the input's trace and its siblings: the other choices of its response, or samples of its set."""
    trace = given.trace()
    return iter(reading.rows_of(trace.trace_set.siblings_of(trace.index)))


def _collect(rows: Iterator[Row], reading: Reading) -> _Scored:
    scored = _Scored()
    for row in rows:
        if row.fault is not None:
            scored.bad_lines[row.line] = row.fault
        elif row.score is None:
            scored.without_gold += 1
        else:
            scored.scores.append(row.score)
        if reading.keeps_fields:
            scored.lines_out.append(row.scored_line)
    return scored


def _refusal(scored: _Scored, dataset: Dataset | None, given: options.Input) -> ValueError:
    if dataset is None:
        return InputError(f"{given.opened.name} has no gold answer. Give it with --gold-answer.")
    if not scored.without_gold:
        return dataset.refusal(next(iter(scored.bad_lines.items()), None))
    return no_gold_error(dataset.name, dataset.choice, "--gold")


def _gold_column(dataset: Dataset | None, reading: Reading) -> str | None:
    return gold_name(dataset.choice) if dataset and reading.gold_answer is None else None


def _as_data(scored: _Scored, dataset: Dataset | None, reading: Reading) -> dict[str, Any]:
    scores = scored.scores
    groups = summary.by_group(scores)
    return summary.summary_as_data(scores) | {
        "by": [{"value": name, **summary.summary_as_data(own)} for name, own in groups.items()],
        "by_length": summary.lengths_as_data(summary.by_length(scores, summary.length_bands(scores))),
        "length_unit": reading.length_unit,
        "gold_column": _gold_column(dataset, reading),
        "output_columns": dataset.columns_read if dataset else [],
        "without_gold": scored.without_gold,
        "undecided": scored.undecided,
        "bad_lines": [{"line": line, "error": cause} for line, cause in scored.bad_lines.items()],
    }


def _report(scored: _Scored, dataset: Dataset | None, reading: Reading) -> None:
    scores = scored.scores
    if dataset is None and len(scores) == 1:
        _show_one(scores[0])
        return
    gold = _gold_column(dataset, reading)
    if dataset and gold:
        outputs = " and ".join(dataset.columns_read) or "the responses"
        show(styled(f"Grading {outputs} against {gold}. --output-column and --gold name others.", dim=True), end="\n\n")
    if bands := summary.by_length(scores, summary.length_bands(scores)):
        show_plot(f"By {reading.length_unit}s of reasoning", [(_band(band), own, "") for band, own in bands.items()])
    if groups := summary.by_group(scores):
        lines = [(name or "(empty)", summary.accuracy(own), _votes(own)) for name, own in groups.items()]
        show_plot(f"By {reading.by}", lines)
    _show_left_out(scored, dataset.unit if dataset else "line")
    if questions := summary.by_question(scores):
        show(f"{questions.text}.")
    total = summary.accuracy(scores)
    counts = f"{total.right:,} right, {total.wrong:,} wrong, {total.unanswered:,} unanswered"
    show(styled(f"Accuracy {total.text}", bold=True), f": {counts}. The range is a 95% interval.")


def _show_one(only: Score) -> None:
    gave = "no final value" if only.value is None else one_line(only.value, 80)
    colour = "green" if only.grade == "right" else "yellow"
    show(styled(only.grade, colour, bold=True), f" · It gave {gave}, and the gold answer is {one_line(only.gold, 80)}.")
    if only.is_undecided:
        show(styled(f"Undecided, and counted as wrong. {_WHY_UNDECIDED}", "yellow"))


def _show_left_out(scored: _Scored, unit: str) -> None:
    if scored.bad_lines:
        line, cause = next(iter(scored.bad_lines.items()))
        show(styled(f"{counted(len(scored.bad_lines), unit)} skipped", "red"), f", such as {unit} {line}: {cause}")
    if scored.without_gold:
        show(styled(f"Left out for want of a gold answer: {counted(scored.without_gold, 'response')}.", "yellow"))
    if scored.undecided:
        answers = counted(scored.undecided, "answer")
        show(styled(f"Undecided, and counted as wrong: {answers}. {_WHY_UNDECIDED}", "yellow"))


def _band(band: summary.Lengths) -> str:
    start, end = band
    return f"{start:,} or more" if end is None else f"{start:,} to {end - 1:,}"


def _votes(scores: list[Score]) -> str:
    questions = summary.by_question(scores)
    if questions is None:
        return ""
    most = questions.rollouts
    return f" · pass@{most} {questions.pass_at[most]:.1%} · majority {questions.majority:.1%}"
