"""What a trace's early answers show: the point from which the answer stays the same. It needs no model."""

from bisect import bisect_right
from dataclasses import asdict, dataclass, replace
from itertools import takewhile
from typing import Any

from playground.analysis.quoting import without_folders
from playground.analysis.thought.answers import value_of
from playground.analysis.thought.formulas import FormulaComparer
from playground.analysis.thought.grading import Grade, Graded, grade_of, graded
from playground.analysis.thought.samples import sample_of
from playground.analysis.thought.values import Value, grouped, told_apart
from playground.errors import InputError
from playground.lanes import lead_lane
from playground.parsing.lane import Lane, TokenIndex
from playground.settling.cuts import step_ends_of
from playground.trace import Ending, Output, Provenance, Trace
from playground.trace.settling import Settling
from playground.wording import counted


@dataclass(frozen=True)
class Point:
    token: int  # the thought is cut before this token
    budget: int | None = None  # the thinking budget that cuts it there
    answer: str | None = None  # None, like the budget, until this point has been run
    cut_off: bool = False  # the answer reached its token limit
    value: Value | None = None
    group: int | None = None  # which of the summary's groups its value is
    grade: Grade | None = None  # None without a gold answer


@dataclass(frozen=True)
class WrongTurn:
    """Where a thought left the right answer for good: between a right early answer, and the next one."""

    right_from: int  # the cut at which this run of right answers begins
    last_right: int
    next_point: int
    first_step: int  # with `last_step`, the range of steps that holds the turn, from 1
    last_step: int
    text: str | None  # the step's text, once the range is down to one step
    next_cut: int | None  # the cut that halves the range, while it has several steps


@dataclass(frozen=True)
class Summary:
    points: list[Point]
    groups: list[Value]  # the distinct values. The trace's own is the first, if it has one.
    own: Value | None
    own_group: int | None
    length: int  # the token at which the thought ends
    settles_at: int | None
    sentence: str
    notes: list[str]
    graded: Graded | None  # the trace's own answer, where there is a gold answer
    wrong_turn: WrongTurn | None


def summarise(trace: Trace, lane: Lane | None = None) -> Summary | None:
    """Summarises a trace's early answers, or returns None if it has none.

    `lane` defaults to its own parser's reading.
    """
    if (settling := trace.settling) is None:
        return None
    lane = lane or lead_lane(trace, trace.parser or "none")
    sample = sample_of(trace, lane)
    answers = {early.token: early for early in list(settling.answers)}
    points = [Point(cut) for cut in sorted({*settling.cuts, *answers})]  # bisection adds answers between the cuts
    for place, point in enumerate(points):
        if early := answers.get(point.token):
            cut_off = early.finish_reason == "length"
            points[place] = Point(point.token, early.budget, early.answer, cut_off, value_of(early.answer, cut_off))
    own, *values = told_apart([sample.value, *(point.value for point in points)])
    groups, (own_group, *places) = grouped([own, *values])
    points = [
        replace(point, value=value, group=place) for point, value, place in zip(points, values, places, strict=True)
    ]
    formulas = FormulaComparer()
    own_grade = graded(trace, lane, formulas)
    if own_grade:
        points = [
            point if point.answer is None else replace(point, grade=grade_of(point.value, own_grade.gold, formulas))
            for point in points
        ]

    thought_end = max((span.end for span in lane.spans if span.role == "reasoning"), default=0)
    length = max(bisect_right(TokenIndex(trace.tokens or ()).ends, thought_end), settling.cuts[-1])
    tried = [point for point in points if point.answer is not None]
    # After Continue, the thought ends later than its last point.
    end = length if _went_on(trace, settling.cuts[-1], length) else settling.cuts[-1]
    is_right = own_grade is not None and own_grade.grade == "right"
    settles_at, sentence = _verdict(tried, own_group, length, end, "the right" if is_right else "this")
    notes = _notes(trace, settling, tried, length)
    turn = None
    if own_grade and not is_right and any(point.value for point in tried):
        turn = _wrong_turn(trace, lane, tried)
        sentence = _against_gold(tried, turn, own_grade, length, end)
    elif sample.value is None and any(point.value for point in tried):
        lack = "answer has no final value" if sample.answer else "thought ended with no answer"
        notes.insert(0, f"The trace's own {lack}, so the early answers are compared with the last of them.")
    return Summary(points, groups, own, own_group, length, settles_at, sentence, notes, own_grade, turn)


def summary_as_data(trace: Trace) -> dict[str, Any] | None:
    """Returns the summary as plain data, for `settle --json` and the library."""
    summary = summarise(trace)
    settling = trace.settling
    if summary is None or settling is None:
        return None
    written = {early.token: [token.id for token in early.tokens] for early in settling.answers}
    return {
        "points": [_as_data(point, written[point.token]) for point in summary.points if point.answer is not None],
        "settles_at": summary.settles_at,
        "thought_ends_at": summary.length,
        "value": summary.own and summary.own.text,
        "group": summary.own_group,
        "gold": summary.graded and summary.graded.gold.text,
        "grade": summary.graded and summary.graded.grade,
        "wrong_turn": summary.wrong_turn and asdict(summary.wrong_turn),
        "summary": summary.sentence,
        "notes": summary.notes,
        "missing": [point.token for point in summary.points if point.answer is None],
        **{name: getattr(settling, name) for name in ("model", "cue", "settings", "seconds")},
    }


def early_answers_of(trace: Trace) -> list[dict[str, Any]]:
    data = summary_as_data(trace)
    return list(data["points"]) if data else []


def _as_data(point: Point, new_ids: list[int]) -> dict[str, Any]:
    shown = {name: getattr(point, name) for name in ("token", "answer", "budget", "cut_off", "group", "grade")}
    return shown | {"value": point.value and point.value.text, "new_ids": new_ids}


def _wrong_turn(trace: Trace, lane: Lane, tried: list[Point]) -> WrongTurn | None:
    right = [place for place, point in enumerate(tried) if point.grade == "right"]
    if not right or right[-1] == len(tried) - 1:
        return None
    last_right = tried[right[-1]].token
    next_point = tried[right[-1] + 1].token
    later = [end for end in step_ends_of(trace, lane) if end.token > last_right]
    inside = [end for end in later if end.token < next_point]
    suspects = later[: len(inside) + 1]
    if not suspects:
        return None
    step = suspects[0].step
    return WrongTurn(
        right_from=_start_of_right_answers(tried[: right[-1] + 1]),
        last_right=last_right,
        next_point=next_point,
        first_step=suspects[0].number,
        last_step=suspects[-1].number,
        text=(trace.text or "")[step.start : step.end].strip() if len(suspects) == 1 else None,
        next_cut=inside[len(inside) // 2].token if inside else None,
    )


def _start_of_right_answers(points: list[Point]) -> int:
    """The first token of the right answers that the points end with."""
    return min(point.token for point in takewhile(lambda point: point.grade == "right", reversed(points)))


def _against_gold(tried: list[Point], turn: WrongTurn | None, own: Graded, length: int, end: int) -> str:
    """The sentence for a trace whose own answer is not right."""
    if turn:
        after = next(point for point in tried if point.token == turn.next_point)
        did = "left it" if after.value else "gave no final value"
        where = f"at step {turn.first_step:,}"
        if turn.last_step > turn.first_step:
            where = f"in one of steps {turn.first_step:,} to {turn.last_step:,}"
        return f"It had the right answer from token {turn.right_from:,}, and {did} {where}."
    if tried[-1].grade != "right":
        return "It did not have the right answer at any point tried."
    if tried[-1].token < end:
        return f"It had the right answer at token {tried[-1].token:,} of {length:,}, the latest point tried so far."
    had = f"It had the right answer from token {_start_of_right_answers(tried):,} of {length:,}"
    return f"{had}, and then gave another after its thought." if own.value else f"{had}, and never gave it."


def _verdict(tried: list[Point], own_group: int | None, length: int, end: int, this: str) -> tuple[int | None, str]:
    """Returns the token at which the answer settled, or None, and a sentence that says so.

    An answer settles at a point if that point and every later one gave it, up to the thought's `end`. `this` is the
    sentence's word for the trace's own answer.
    """
    if not tried:
        return None, "No early answer has come yet."
    if not any(point.value for point in tried):
        return None, "The early answers have no final value to compare, so read their texts."
    last = tried[-1]
    if last.token < end:
        had = f"{this} answer" if last.group == own_group else "an answer" if own_group is None else "another answer"
        had = had if last.value else "no final value"
        return None, f"It had {had} at token {last.token:,} of {length:,}, the latest point tried so far."
    if last.value is None:
        return None, f"It was not seen to settle: at token {last.token:,} of {length:,}, its answer had no final value."
    if own_group not in (None, last.group):
        return None, f"It did not settle: cut at token {last.token:,} of {length:,}, it still gave another answer."
    first = [*takewhile(lambda point: point.group == last.group, reversed(tried))][-1]
    earlier = tried[: tried.index(first)]
    which = "its last" if own_group is None else this
    if first is last and own_group is None:
        return None, f"It was not seen to settle: no point just before token {last.token:,} gave the same answer."
    sentence = f"It had {which} answer from token {first.token:,} of {length:,}"
    if not earlier:
        return first.token, f"{sentence}, the first point tried."
    if once := next((point for point in earlier if point.group == last.group), None):
        left = any(point.value and point.group != last.group for point in earlier[earlier.index(once) :])
        return first.token, f"{sentence}. It also had it at token {once.token:,}" + (", and left it." if left else ".")
    return first.token, f"{sentence}."


def _notes(trace: Trace, settling: Settling, tried: list[Point], length: int) -> list[str]:
    notes = []
    if 0 < len(tried) < len(settling.cuts):
        notes.append(f"This rests on {len(tried)} of {counted(len(settling.cuts), 'point')}. The rest may change it.")
    if _went_on(trace, settling.cuts[-1], length):
        notes.append(f"The thought went on after token {settling.cuts[-1]:,}, and that part was not tried.")
    unknown = [point for point in tried if point.value is None]
    if cut_off := sum(point.cut_off for point in unknown):
        notes.append(f"{counted(cut_off, 'early answer')} reached the token limit before giving a value.")
    if cut_off < len(unknown) < len(tried):
        notes.append(f"{counted(len(unknown) - cut_off, 'early answer')} gave no final value.")
    if settling.cue:
        notes.append(f"Each early answer was made to begin with “{settling.cue}”.")
    if settling.model != trace.provenance.model:
        model = without_folders(settling.model)
        notes.append(f"The early answers are those of {model}, which may not be the model that thought this.")
    return notes


def _went_on(trace: Trace, start: int, end: int) -> bool:
    return any(character.isalnum() for token in (trace.tokens or [])[start:end] for character in token.text)


def branch_at(trace: Trace, token: int) -> Trace:
    """The early answer at a point, as a branch in the trace's set. It needs no model, and is added only once."""
    settling = trace.settling
    early = next((each for each in settling.answers if each.token == token), None) if settling else None
    if settling is None or early is None:
        raise InputError(f"There is no early answer at token {token:,}.")
    tokens = [*(trace.tokens or [])[:token], *early.tokens]
    for other in trace.family:
        is_branch_here = other.parent == trace.index and other.fork == token
        if is_branch_here and other.provenance.model == settling.model and other.tokens == tokens:
            return other
    branch = Trace(
        provenance=Provenance(
            origin="recorded" if trace.provenance.origin == "recorded" else "generated",
            model=settling.model,
            precision=settling.precision,
            parser=trace.parser,
            formats=trace.provenance.formats,
        ),
        request=replace(trace.request, settings=settling.settings | {"thinking_budget": early.budget}),
        prompt=trace.prompt,
        output=Output(tokens=tokens, retokenised=trace.output.retokenised),
        tokenizer=trace.tokenizer,
        ending=Ending(finish_reason=early.finish_reason, stop_reason=early.stop_reason),
    )
    trace.trace_set.add(branch, parent=trace, fork=token)
    return branch
