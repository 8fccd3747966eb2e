"""The findings and the verdict, as the viewer shows them."""

from collections import Counter
from dataclasses import asdict
from typing import get_args

from playground.analysis.findings.controls import PAGE
from playground.analysis.findings.diagnose import diagnosis_of, verdict
from playground.analysis.findings.finding import news_in
from playground.analysis.findings.verdict import State
from playground.errors import InputError
from playground.parsing.format import Format
from playground.parsing.lane import Lane
from playground.trace import Trace
from playground.view.patches import Json
from playground.view.state import View

NO_DIAGNOSIS: Json = {"findings": [], "verdict": None}


class DiagnosisDrawing:
    def __init__(self) -> None:
        # Caches the last result of `_of_siblings`, so that stepping through a response's choices does not diagnose all
        # of them at every step.
        self._counted: tuple[object, str] = (None, "")

    def of(self, view: View, lead: Lane | None) -> Json:
        """The viewer's findings and verdict for the trace on screen.

        Only pasted and server traces show a verdict: in a run of our own, nothing was unseen.
        """
        name = view.parsers[0] if lead and not lead.error else view.steering_parser
        try:
            diagnosis = diagnosis_of(view.trace, view.definition(name), view.engine, PAGE)
        except InputError:  # the parser cannot read this trace, which its lane already says
            return NO_DIAGNOSIS
        shown = None
        if diagnosis.seen and view.trace.provenance.origin in ("pasted", "server"):
            siblings = self._of_siblings(view.trace, view.definition(name))
            shown = diagnosis.verdict._asdict() | diagnosis.scope._asdict() | {"siblings": siblings}
        return {"findings": [*map(asdict, news_in(diagnosis.findings))], "verdict": shown}

    def _of_siblings(self, trace: Trace, parser: str | Format) -> str:
        """A sentence that counts the verdicts of all the outputs pasted with this one, or "".

        Without it, a sound first choice could be mistaken for a sound response.
        """
        siblings = trace.trace_set.siblings_of(trace.index)
        if len(siblings) < 2 or trace.provenance.origin != "pasted":
            return ""
        key = (trace.trace_set, siblings[0].index, len(siblings), parser)
        if self._counted[0] != key:
            states = Counter(_state(each, parser) for each in siblings)
            counts = ", ".join(f"{states[state]:,} {state}" for state in get_args(State) if states[state])
            self._counted = key, f"Of the {len(siblings):,} outputs here: {counts}."
        return self._counted[1]


def _state(trace: Trace, parser: str | Format) -> State:
    try:
        return verdict(trace, parser)
    except InputError:  # the parser cannot read it
        return "unknown"
