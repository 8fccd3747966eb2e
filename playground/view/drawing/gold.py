"""A trace's gold answer, and how its answer compares."""

from playground.analysis.thought.grading import graded
from playground.parsing.lane import Lane
from playground.trace import Trace
from playground.view.family.columns import shortened
from playground.view.patches import Json


def gold_verdict(trace: Trace, lead: Lane) -> Json | None:
    result = graded(trace, lead)
    if result is None:
        return None
    is_worked_solution = "\n" in (trace.gold or "")  # too long for the page's one-line field
    return {
        "text": result.gold.text if is_worked_solution else trace.gold,
        "grade": result.grade,
        "value": result.value and shortened(result.value.text),
        "isUndecided": result.is_undecided,
    }
