"""The job that settles several thoughts at once, so that their rows fill the runner's batch."""

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace

from playground.errors import InputError
from playground.generation.job import Job
from playground.generation.recording import Recording
from playground.generation.rows import DecodeRequest, DecodeRow
from playground.generation.run import Connection, Decoding, Run, RunEvent
from playground.generation.start import SpecialJob
from playground.models.profile import Profile
from playground.sampling import SAMPLING
from playground.settling.job import SettleJob
from playground.settling.plan import Plan, plan_settling
from playground.settling.run import EarlyAnswers
from playground.trace import Trace


class NothingToRun(InputError):
    """Every job of a batch was refused. `refusals` has each reason, by the job's index."""

    def __init__(self, refusals: dict[int, str]) -> None:
        super().__init__(refusals[0])
        self.refusals = refusals


@dataclass(frozen=True)
class BatchJob(SpecialJob):
    jobs: tuple[SettleJob, ...] = ()

    def start(self, profile: Profile, connect: Callable[[DecodeRequest], Connection]) -> "BatchRun":
        plans = {}
        refusals = {}
        for place, job in enumerate(self.jobs):
            try:
                plans[place] = plan_settling(job, job.options, profile)
            except InputError as error:
                refusals[place] = str(error)
        if not plans:
            raise NothingToRun(refusals)
        first = next(iter(plans.values())).request
        if len(plans) == 1:  # a single thought runs as usual, which on a CPU begins with an estimate
            return BatchRun(self, plans, refusals, first, connect(first))
        rows = [replace(row, thought=place) for place, plan in plans.items() for row in plan.request.rows]
        request = replace(first, rows=tuple(rows), cuts_one_thought=False)
        return BatchRun(self, plans, refusals, request, connect(request))


class BatchRun(Run):
    def __init__(
        self, job: Job, plans: dict[int, Plan], refusals: dict[int, str], request: DecodeRequest, connection: Connection
    ) -> None:
        super().__init__(job, request, connection)
        self.refusals = refusals
        self._unfinished = {place: EarlyAnswers(plan) for place, plan in plans.items()}
        formats = [plan.request.format for plan in plans.values() for _ in plan.request.rows]
        self._formats = dict(zip(self._recordings, formats, strict=True))
        self._sampling = dict(zip(self._recordings, map(_sampling_of, request.rows), strict=True))

    @property
    def seconds(self) -> float:
        """The time since the first forward pass, which leaves out loading the model."""
        return time.monotonic() - self._started if self._started else 0.0

    @property
    def error(self) -> str | None:
        return next(filter(None, (answers.error for answers in self._unfinished.values())), None)

    def take_finished(self) -> dict[int, Trace]:
        """Returns, by job index, the traces that have received their last early answer since the previous call."""
        finished = {}
        for place, answers in list(self._unfinished.items()):
            if answers.collect(seconds=0.0) and not answers.waiting:
                finished[place] = self._unfinished.pop(place).trace
        return finished

    def _follow(self, decoding: Decoding, running: list[Recording]) -> Generator[RunEvent, None, None]:
        """Runs the rows that share the first one's format and sampling. A request has one of each, so others wait."""
        format = self._formats[running[0]]
        sampling = self._sampling[running[0]]
        self._request = replace(self._request, format=format)
        alike = [each for each in running if self._formats[each] == format and self._sampling[each] == sampling]
        yield from super()._follow(decoding, alike)


def _sampling_of(row: DecodeRow) -> list[object]:
    return [getattr(row.settings, name) for name in SAMPLING]
