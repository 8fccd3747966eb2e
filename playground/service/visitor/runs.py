"""A visitor's last few runs, kept in memory so that a run is not lost when another trace takes the screen."""

from playground import limits
from playground.analysis.probe.probe import Probe
from playground.trace import Trace


class KeptRuns:
    def __init__(self) -> None:
        self._runs: list[Trace] = []  # oldest first, with one trace for each set
        self._probes: list[Probe] = []

    def keep(self, trace: Trace) -> None:
        others = [run for run in self._runs if run.trace_set is not trace.trace_set]
        self._runs = [*others, trace][-limits.KEPT_RUNS :]

    def keep_probe(self, probe: Probe) -> None:
        self._probes = [*self._probes, probe][-limits.KEPT_RUNS :]

    def probe_of(self, trace: Trace) -> Probe | None:
        return next((probe for probe in self._probes if probe.traces is trace.trace_set), None)

    def before(self, shown: Trace) -> Trace | None:
        """The run before `shown`. It is the latest if `shown` is the oldest, or is not a run."""
        if not self._runs:
            return None
        place = next((number for number, run in enumerate(self._runs) if run.trace_set is shown.trace_set), 0)
        earlier = self._runs[place - 1]
        return None if earlier.trace_set is shown.trace_set else earlier


def join_other_switch(traces: list[Trace], shown: Trace) -> None:
    """Adds a new run to the set on screen if only its thinking switch differs, so that the two can be compared."""
    new = traces[0]
    roots = [each for each in shown.family if each.parent is None]
    is_in_a_set_already = len(new.family) > len(traces)
    is_only_a_prompt_shown = shown.tokens == []
    if not new.request.messages or new.request.thinking is None or is_in_a_set_already or is_only_a_prompt_shown:
        return
    if all(each.request.thinking is (not new.request.thinking) and _asked(each) == _asked(new) for each in roots):
        shown.trace_set.add(*traces)


def _asked(trace: Trace) -> object:
    return (
        trace.provenance.origin == "server",
        trace.provenance.model,
        trace.request.messages,
        trace.request.tools,
        trace.request.prefill,
    )
