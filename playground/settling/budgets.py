"""Totals the early answers of many rows into accuracy against the thinking budget. It needs no model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from playground.analysis.findings.fixes import Fixes
from playground.analysis.quoting import listed, without_folders
from playground.analysis.scoring.accuracy import Accuracy, accuracy_of
from playground.analysis.thought.grading import Grade, graded
from playground.analysis.thought.samples import sample_of
from playground.errors import InputError
from playground.lanes import find_parser, lead_lane
from playground.parsing.format import Format
from playground.settling.summary import summarise
from playground.sources.conversations.history import question_of
from playground.sources.server.engines import ENGINES
from playground.trace import Trace
from playground.wording import counted

_DOUBLING = [2**power for power in range(2, 19)]
ROUND_BUDGETS = sorted([*_DOUBLING, *(budget * 3 // 2 for budget in _DOUBLING)])
_A_POINT = 0.01
_SMALLEST_SHARE = 1 / 16  # of the median thought. Below that, a budget costs time and tells little.


def choose_budgets(median: float, longest: float, most: int) -> tuple[int, ...]:
    """Returns at most `most` round budgets, given the median and the longest thought's length in tokens."""
    useful = [budget for budget in ROUND_BUDGETS if median * _SMALLEST_SHARE <= budget < longest]
    if len(useful) > most:
        useful = [budget for budget in useful if budget in _DOUBLING]
    return tuple(useful[max(len(useful) - most, 0) :])


@dataclass(frozen=True)
class SettledRow:
    """All that the totals need of one settled trace, so that the trace itself need not stay in memory."""

    number: int  # as `--trace` counts
    question: str
    length: int  # of its thought, counted as a budget is
    settles_at: int | None  # the smallest budget from which it gave its own answer
    grade: Grade | None  # of its own answer; None without a gold answer
    early_grades: dict[int, Grade]  # by budget
    summary: str
    model: str | None  # that gave the early answers; None for a row that has no thought to cut
    own_model: str | None
    is_cued: bool
    cut_off: int  # early answers that reached their token limit with no value
    format: Format | None

    def grade_at(self, budget: int) -> Grade | None:
        """Returns the row's grade under a budget, or None if untried.

        A budget that fits the thought changes nothing.
        """
        return self.grade if budget >= self.length else self.early_grades.get(budget)

    @property
    def left_right_answer(self) -> bool:
        """Whether an early answer was right, but the last early answer and the trace's own are both not."""
        return "right" in self.early_grades.values() and "right" not in (self.grade, self.early_grades[self.length])

    def as_data(self) -> dict[str, Any]:
        return {
            "trace": self.number,
            "question": self.question,
            "grade": self.grade,
            "reasoning_tokens": self.length,
            "settles_at_budget": self.settles_at,
            "left_right_answer": self.left_right_answer,
            "summary": self.summary,
        }


def did_not_think(trace: Trace) -> bool:
    """No budget changes such a row, but it counts in the accuracy at each."""
    lane = lead_lane(trace, trace.parser or "none")
    sample = sample_of(trace, lane)
    return bool(sample.answer) and not (lane.error or lane.split.reasoning.strip() or sample.is_bare_thought)


def _unthinking_row(number: int, trace: Trace) -> SettledRow:
    own = graded(trace)
    return SettledRow(
        number=number,
        question=_question(trace),
        length=0,
        settles_at=None,
        grade=own.grade if own else None,
        early_grades={},
        summary="It answered without thinking.",
        model=None,
        own_model=trace.provenance.model,
        is_cued=False,
        cut_off=0,
        format=None,
    )


def _question(trace: Trace) -> str:
    return question_of(trace) or trace.prompt.text or ""


def settled_row(number: int, trace: Trace) -> SettledRow:
    if trace.settling is None and did_not_think(trace):
        return _unthinking_row(number, trace)
    summary = summarise(trace)
    if summary is None or trace.settling is None:
        raise InputError("It holds no early answers.")
    if any(point.budget is None for point in summary.points):
        raise InputError("Some of its points have not been tried.")
    budgets = {point.token: point.budget or 0 for point in summary.points}
    return SettledRow(
        number=number,
        question=_question(trace),
        length=max(budgets.values()),
        settles_at=None if summary.settles_at is None else budgets[summary.settles_at],
        grade=summary.graded.grade if summary.graded else None,
        early_grades={budgets[point.token]: point.grade for point in summary.points if point.grade},
        summary=summary.sentence,
        model=trace.settling.model,
        own_model=trace.provenance.model,
        is_cued=bool(trace.settling.cue),
        cut_off=len([point for point in summary.points if point.cut_off and not point.value]),
        format=find_parser(trace.parser or "none", trace).stream_format,
    )


class AtBudget(NamedTuple):
    budget: int | None  # None is the whole thought
    accuracy: Accuracy
    cut_short: int  # rows whose thought is longer
    mean_tokens: float  # of reasoning

    def as_data(self) -> dict[str, Any]:
        spent = {"cut_short": self.cut_short, "mean_reasoning_tokens": round(self.mean_tokens, 1)}
        return {"budget": self.budget, **self.accuracy.as_data(), **spent}


class BudgetTotals:
    """The totals of many settled rows.

    `left_out` has the reason for each row that could not be settled, by its number. `missing` counts the rows that were
    never reached.
    """

    def __init__(
        self, rows: Sequence[SettledRow], left_out: dict[int, str], missing: int = 0, engine: str | None = None
    ) -> None:
        self.rows = sorted(rows, key=lambda row: row.number)
        self.left_out = dict(sorted(left_out.items()))
        self.missing = missing
        self._engine = engine
        self._graded = [row for row in self.rows if row.grade]

    @cached_property
    def curve(self) -> list[AtBudget]:
        """The accuracy at each budget that was tried on every longer thought, and last with the whole thoughts."""
        if not self._graded:
            return []
        longest = max(row.length for row in self._graded)
        budgets = [budget for budget in ROUND_BUDGETS if budget < longest]
        tried = [budget for budget in budgets if all(row.grade_at(budget) for row in self._graded)]
        return [*map(self._at, tried), self._at(longest)._replace(budget=None)]

    @cached_property
    def smallest(self) -> AtBudget | None:
        """The smallest budget whose accuracy is within a point of that of the whole thoughts, or above it."""
        return next((each for each in self.curve[:-1] if each.accuracy.right and self._keeps_accuracy(each)), None)

    @property
    def share_after_settling(self) -> float:
        """The share of reasoning tokens that came after the answer had settled. A row that never settled adds none."""
        after = sum(row.length - row.settles_at for row in self.rows if row.settles_at is not None)
        return after / max(sum(row.length for row in self.rows), 1)

    @property
    def sentences(self) -> list[str]:
        spare = f"{self.share_after_settling:.0%} of the reasoning tokens came after the answer had settled."
        if not self.curve:
            return [spare]
        full = self.curve[-1]
        if self.smallest is None and not full.accuracy.right:
            return [spare, "No whole thought led to a right answer, so there is no accuracy to keep."]
        if self.smallest is None:
            return [spare, f"No budget tried came within a point of the full accuracy, {full.accuracy.share:.1%}."]
        least = self.smallest
        which = "the smallest tried" if least is self.curve[0] else "the smallest that does"
        return [
            spare,
            f"A budget of {least.budget:,} tokens comes within a point of the full accuracy, and is {which}: "
            f"{least.accuracy.share:.1%} against {full.accuracy.share:.1%}, "
            f"with {least.mean_tokens / full.mean_tokens:.0%} of the reasoning.",
        ]

    @property
    def setting(self) -> str | None:
        """Advice on setting the smallest budget: on the user's engine, or if that is unknown, on each that has one."""
        format = next((row.format for row in self.rows if row.format), None)
        if self.smallest is None or format is None:
            return None
        each_engine = [Fixes(name, format) for name in ([self._engine] if self._engine else ENGINES)]
        if self._engine is None:
            each_engine = [fixes for fixes in each_engine if ENGINES[fixes.engine or ""].budget_step(format)]
        steps = [fixes.advise("", fixes.budget()).strip() for fixes in each_engine]
        return " ".join([f"To set it to {self.smallest.budget}:", *steps])

    @property
    def notes(self) -> list[str]:
        notes = [*self._on_the_rows(), *self._on_the_model()]
        if self.smallest:
            later = self.curve[self.curve.index(self.smallest) : -1]
            if short := [f"{each.budget:,}" for each in later if not self._keeps_accuracy(each)]:
                notes.append(f"Larger budgets fell short again ({listed(short)}), so this one may be luck.")
        if cut_off := sum(row.cut_off for row in self.rows):
            count = counted(cut_off, "early answer")
            notes.append(f"{count} reached the token limit with no value, so a smaller budget may do.")
        if any(row.is_cued for row in self.rows):
            notes.append("Early answers were cued to give their value first. An engine's budget writes no cue.")
        return notes

    def as_data(self) -> dict[str, Any]:
        return {
            "budgets": [each.as_data() for each in self.curve],
            "smallest_budget": self.smallest.budget if self.smallest else None,
            "share_after_settling": self.share_after_settling,
            "summary": " ".join(self.sentences),
            "setting": self.setting,
            "notes": self.notes,
            "rows": [row.as_data() for row in self.rows],
            "left_out": [{"trace": number, "why": why} for number, why in self.left_out.items()],
            "missing": self.missing,
        }

    def _at(self, budget: int) -> AtBudget:
        rows = self._graded
        accuracy = accuracy_of((row.question, row.grade_at(budget) or "unanswered") for row in rows)
        cut_short = len([row for row in rows if row.length > budget])
        return AtBudget(budget, accuracy, cut_short, sum(min(row.length, budget) for row in rows) / len(rows))

    def _keeps_accuracy(self, each: AtBudget) -> bool:
        full = self.curve[-1].accuracy
        return full.right - each.accuracy.right <= _A_POINT * full.total

    def _on_the_rows(self) -> list[str]:
        basis = self._graded or self.rows
        questions = counted(len({row.question for row in basis}), "question")
        notes = [f"This rests on {counted(len(basis), 'row')} of {questions}."]
        if not self._graded:
            notes.append("No row has a gold answer, so there is no accuracy to give.")
        elif len(basis) < 1 / _A_POINT:
            notes[0] += f" That is few: one row moves the accuracy by {100 / len(basis):.1f} points."
        if ungraded := len(self.rows) - len(basis):
            notes.append(f"The accuracy leaves out {counted(ungraded, 'row')} with no gold answer.")
        if unthinking := [row for row in self.rows if row.model is None]:
            notes.append(f"{counted(len(unthinking), 'row')} answered without thinking, which no budget changes.")
        if self.missing:
            notes.append(f"It stopped with {counted(self.missing, 'row')} still to settle.")
        if self.left_out:
            number, why = next(iter(self.left_out.items()))
            notes.append(f"{counted(len(self.left_out), 'row')} could not be settled, such as trace {number}: {why}")
        if unanswered := [row for row in self._graded if row.grade == "unanswered"]:
            count = counted(len(unanswered), "row")
            notes.append(f"The full accuracy counts {count} with no answer, as when cut off, as not right.")
        return notes

    def _on_the_model(self) -> list[str]:
        others = [row for row in self.rows if row.model and row.own_model != row.model]
        if not others:
            return []
        whose = f"The early answers are those of {without_folders(others[0].model or '')}"
        named = sorted({without_folders(row.own_model) for row in others if row.own_model})
        if named:
            return [f"{whose}, but the rollouts name {listed(named)}. Their own model may need another budget."]
        return [f"{whose}. The rollouts name no model, and if it was another, it may need another budget."]


def totals_of_saved(traces: Iterable[Trace], engine: str | None = None) -> BudgetTotals:
    rows = []
    left_out = {}
    for number, trace in enumerate(traces, 1):
        try:
            rows.append(settled_row(number, trace))
        except InputError as error:
            left_out[number] = str(error)
    if not any(row.model for row in rows):
        raise InputError("No row holds all its early answers. Get them from a model first.")
    return BudgetTotals(rows, left_out, engine=engine)
