"""The strip along a thought: the answer that the model gave when it was cut short at each point."""

from bisect import bisect_left

from playground.analysis.thought.steps import steps_of
from playground.parsing.lane import Lane, TokenIndex
from playground.settling.summary import WrongTurn, summarise
from playground.trace import Trace
from playground.view.family.samples import shown_value
from playground.view.patches import Json


def step_starts(trace: Trace, lane: Lane) -> list[int]:
    return [step.token_start or 0 for step in steps_of(trace.text or "", lane.spans, TokenIndex(trace.tokens or ()))]


def strip_of(trace: Trace, lane: Lane, starts: list[int]) -> Json | None:
    """The viewer's data for the strip, or None if there is nothing to summarise.

    `starts` has the first token of each step. Each point highlights the last step that began before its cut.
    """
    if (summary := summarise(trace, lane)) is None:
        return None
    went_on = trace.provenance.origin == "generated" and max(starts, default=0) >= summary.points[-1].token
    points = [
        {
            "token": point.token,
            "stepStart": starts[place - 1] if (place := bisect_left(starts, point.token)) else 0,
            "budget": point.budget,
            "answer": point.answer,
            "cutOff": point.cut_off,
            "value": point.value and shown_value(point.value),
            "group": point.group,
            "grade": point.grade,
        }
        for point in summary.points
    ]
    return {
        "sentence": summary.sentence,
        "notes": summary.notes,
        "settlesAt": summary.settles_at,
        "length": summary.length,
        "groups": [*map(shown_value, summary.groups)],
        "ownGroup": summary.own_group,
        "points": points,
        "isPartial": any(point.answer is None for point in summary.points) or went_on,
        "wrongTurn": summary.wrong_turn and _shown_turn(summary.wrong_turn),
    }


def _shown_turn(turn: WrongTurn) -> Json:
    return {"step": turn.first_step, "text": turn.text, "canNarrow": turn.next_cut is not None}
