"""Keeping the viewer up to date with a trace's set, which grows while the trace on screen stays as it is."""

from collections.abc import Callable
from typing import Any, TypeVar

from playground.lanes import lead_lane
from playground.parsing.lane import Lane
from playground.trace import Trace
from playground.view.describe import family_labels
from playground.view.family.columns import is_growing
from playground.view.family.samples import alike, samples_summary
from playground.view.family.strip import step_starts, strip_of
from playground.view.patches import Json, ViewerData
from playground.view.state import View

T = TypeVar("T")


class FamilyDrawing:
    """Draws the set's labels, samples and strip of early answers.

    `update` is called many times a second, so each part is cached until its inputs change.
    """

    def __init__(self, data: ViewerData) -> None:
        self._data = data
        self._set: object = None
        self._kept: dict[object, tuple[object, Any]] = {}

    def update(self, view: View) -> None:
        trace = view.trace
        if trace.trace_set is not self._set:
            self._set = trace.trace_set
            self._kept = {}
        size = len(trace.family)
        samples = self._samples(view, self._keep("alike", (trace.index, size), lambda: alike(trace)))
        self._data.set(
            members=self._keep("labels", size, lambda: family_labels(trace)),
            member=trace.index,
            partner=_partner(trace, samples),
            samples=samples,
            strip=None if view.running or view.replayed is not None else self._strip(trace),
        )

    def _samples(self, view: View, traces: list[Trace]) -> Json | None:
        lead = [*map(view.definition, view.parsers)]

        def read(trace: Trace) -> Lane:
            return self._keep(trace.index, (lead, _extent(trace)), lambda: view.reading_of(trace))

        ended = [(each.index, is_growing(each) or _extent(each)) for each in traces]
        return self._keep("samples", (lead, ended, view.trace.gold), lambda: samples_summary(traces, read))

    def _strip(self, trace: Trace) -> Json | None:
        """The data for the strip of early answers, or None if the trace has none.

        It uses the trace's own parser, which placed the cuts, and not the current lead parser.
        """
        if (settling := trace.settling) is None:
            return None
        which = trace.index, _extent(trace)
        lane = self._keep("lane", which, lambda: lead_lane(trace, trace.parser or "none"))
        starts = self._keep("steps", which, lambda: step_starts(trace, lane))
        basis = which, settling, len(settling.answers), trace.gold
        return self._keep("strip", basis, lambda: strip_of(trace, lane, starts))

    def _keep(self, name: object, basis: object, make: Callable[[], T]) -> T:
        if name not in self._kept or self._kept[name][0] != basis:
            self._kept[name] = basis, make()
        kept: T = self._kept[name][1]
        return kept


def _extent(trace: Trace) -> tuple[int, str | None]:
    return len(trace.tokens or ()), trace.ending.finish_reason


def _partner(trace: Trace, samples: Json | None) -> int | None:
    """The trace that this one is most likely to be compared with."""
    if trace.parent is not None and trace.fork is not None:
        return trace.parent
    others = [each for each in trace.family if each is not trace]
    groups = [[each["member"] for each in group["samples"]] for group in samples["groups"]] if samples else []
    candidates = [
        *(each.index for each in others if each.parent is None and each.request.thinking != trace.request.thinking),
        *(members[0] for members in groups if trace.index not in members),
        *(each.index for each in others),
    ]
    return next(iter(candidates), None)
