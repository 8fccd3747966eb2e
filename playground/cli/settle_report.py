"""What `settle` prints: one trace's early answers, or the totals of many rows."""

from typing import TYPE_CHECKING

from playground.analysis.quoting import listed
from playground.analysis.thought.values import Value
from playground.cli.display import show_plot, show_source
from playground.cli.terminal import one_line, show, show_json, styled
from playground.settling.summary import Point, Summary, summarise, summary_as_data
from playground.trace import Trace
from playground.wording import counted

if TYPE_CHECKING:
    from playground.settling.budgets import BudgetTotals

_VALUE_WIDTH = 24
_ANSWER_WIDTH = 60
_PROSE_WIDTH = 1_000
_TRACES_NAMED = 10
_MARKS = {"right": "✓", "wrong": "✗", "unanswered": "?", None: ""}


def report_trace(trace: Trace, as_json: bool) -> None:
    if as_json:
        show_json(summary_as_data(trace))
        return
    summary = summarise(trace)
    settling = trace.settling
    assert summary and settling
    points = [point for point in summary.points if point.answer is not None]
    show_source(trace)
    _show_points(points, summary)
    _show_summary(summary)
    if not settling.cue and any(point.cut_off and not point.value for point in points) and summary.own:
        show(styled("Raise --answer-tokens, or force the value to come first, as with --cue 'Answer:'.", dim=True))


def _show_points(points: list[Point], summary: Summary) -> None:
    values = [f"{_MARKS[point.grade]} {_value_text(point.value)}".lstrip() for point in points]
    width = max(map(len, ["value", *values]))
    show(styled(f"{'token':>7}  {'value':{width}}  early answer", bold=True))
    for point, value in zip(points, values, strict=True):
        is_good = point.grade == "right" if point.grade else point.group == summary.own_group
        colour = "green" if is_good else "yellow"
        answer = point.answer or "(empty)"
        if point.cut_off:
            answer += "…"
        show(
            f"{point.token:7,}  ",
            styled(f"{value:{width}}  ", colour if point.value else None),
            styled(one_line(answer, _ANSWER_WIDTH if point.value else _PROSE_WIDTH), dim=True),
        )
    show("")


def _value_text(value: Value | None) -> str:
    return one_line(value.text, _VALUE_WIDTH) if value else "(none)"


def _show_summary(summary: Summary) -> None:
    if summary.own:
        show(f"Its own answer: {one_line(summary.own.text, _ANSWER_WIDTH)} ({summary.own.how})")
    if summary.graded:
        grade = summary.graded.grade
        outcome = "and it gave none" if grade == "unanswered" else f"so it is {grade}"
        show(f"Gold answer: {one_line(summary.graded.gold.text, _ANSWER_WIDTH)}, {outcome}")
    show(styled(summary.sentence, bold=True))
    turn = summary.wrong_turn
    if turn and turn.text:
        show(f"Step {turn.first_step:,}: {one_line(turn.text, _PROSE_WIDTH)}")
    for note in summary.notes:
        show(styled(note, dim=True))


def report_totals(totals: "BudgetTotals", as_json: bool) -> None:
    if as_json:
        show_json(totals.as_data())
        return
    if totals.curve:
        lines = [("none" if each.budget is None else f"{each.budget:,}", each.accuracy, "") for each in totals.curve]
        show_plot("Accuracy by thinking budget, with its 95% interval", lines)
    for sentence in totals.sentences:
        show(styled(sentence, bold=True))
    if totals.setting:
        show(totals.setting)
    if lost := [str(row.number) for row in totals.rows if row.left_right_answer]:
        which = f"--trace {listed(lost, _TRACES_NAMED)}"
        show(f"{counted(len(lost), 'row')} had the right answer, and left it. Settle one to find the step: {which}.")
    for note in totals.notes:
        show(styled(note, dim=True))
