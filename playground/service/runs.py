"""A visitor's last few runs. They are costly, so replacing one on screen does not lose it."""

from playground import limits
from playground.trace import Trace


class KeptRuns:
    def __init__(self) -> None:
        self._runs: list[Trace] = []  # oldest first, one of each family

    def keep(self, trace: Trace) -> None:
        others = [run for run in self._runs if run.family is not trace.family]
        self._runs = [*others, trace][-limits.KEPT_RUNS :]

    def before(self, shown: Trace) -> Trace | None:
        """The run before `shown`, going round, or the latest if that is not one of them."""
        place = next((number for number, run in enumerate(self._runs) if run.family is shown.family), 0)
        return self._runs[place - 1] if self._runs and self._runs[place - 1].family is not shown.family else None
