"""A settle job as it runs: each row that ends becomes an early answer on its trace."""

import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace

from playground import limits
from playground.analysis.thought.answers import answer_of
from playground.errors import InputError
from playground.generation.job import Job
from playground.generation.recording import Recording
from playground.generation.rows import DecodeRow
from playground.generation.run import Connection, Decoding, Grown, Run, RunEvent
from playground.models.progress import Progress
from playground.parsing.reader import read_with
from playground.settling.plan import Plan, narrowing_cuts
from playground.trace import TraceBuilder
from playground.trace.settling import EarlyAnswer, Settling


class EarlyAnswers:
    """Writes the answers of one thought's rows into its trace. An earlier settling stays until the first one comes."""

    def __init__(self, plan: Plan) -> None:
        self.trace = plan.subject
        self.settling = plan.settling
        self.format = plan.request.format
        self.waiting: dict[int, DecodeRow] = {}
        self._earlier_seconds = plan.settling.seconds
        for row in plan.request.rows:
            self.wait_for(row)

    def wait_for(self, row: DecodeRow) -> None:
        self.waiting[len(row.trace.tokens or ())] = row

    @property
    def error(self) -> str | None:
        return next(filter(None, (row.trace.ending.error for row in self.waiting.values())), None)

    def collect(self, seconds: float) -> bool:
        """Stores the answers of rows that have ended, and returns whether there were any.

        `seconds` is the job's time.
        """
        ended = [cut for cut, row in self.waiting.items() if row.trace.ending.finish_reason in ("stop", "length")]
        for cut in ended:
            row = self.waiting.pop(cut)
            branch = row.trace
            early = EarlyAnswer(
                token=cut,
                budget=row.settings.thinking_budget or 0,
                answer=answer_of(read_with(self.format, branch).split),
                tokens=(branch.tokens or [])[cut:],
                finish_reason=branch.ending.finish_reason or "stop",
                stop_reason=branch.ending.stop_reason,
            )
            self.settling.answers.append(early)
            total = round(self._earlier_seconds + seconds, 3)
            self.settling = replace(self.settling, precision=branch.provenance.precision, seconds=total)
            TraceBuilder(self.trace).settle(self.settling)
        return bool(ended)


class SettleRun(Run):
    """Yields `Grown` when `trace.settling` has grown."""

    def __init__(self, job: Job, plan: Plan, connection: Connection) -> None:
        super().__init__(job, plan.request, connection)
        self.trace = plan.subject
        self.traces = [plan.subject]
        self._plan = plan
        self._answers = EarlyAnswers(plan)

    @property
    def settling(self) -> Settling:
        return self._answers.settling

    def adopt(self) -> None:
        if (parent := self._job.parent) and self.trace.trace_set is not parent.trace_set:
            parent.trace_set.add(self.trace)

    def answer_now(self) -> None:
        """Does nothing, since every row's thought is already cut short."""

    def close(self) -> None:
        super().close()
        self._collect()  # Ctrl-C may have come between a row's end and its collection

    def _run(self, connection: Connection) -> Generator[RunEvent, None, None]:
        estimate = ""
        with closing(super()._run(connection)) as updates:
            for event in updates:
                if isinstance(event, Progress) and event.stage == "estimate":
                    estimate = event.detail
                    yield event
                    continue
                if self._collect():
                    yield Grown(self.traces)
                done = len(self.settling.answers)
                total = len(self.settling.cuts)
                if done >= total and self._answers.waiting:
                    yield Progress("settle", detail="Looking for the step at which it left the right answer.")
                    continue
                counted = Progress("settle", min(done, total), total, f"Early answers: {min(done, total)} of {total}.")
                progress = event if isinstance(event, Progress) else counted
                yield progress._replace(detail=f"{progress.detail} {estimate}".rstrip())
        if error := self._answers.error:
            raise InputError(error)

    def _follow(self, decoding: Decoding, running: list[Recording]) -> Generator[RunEvent, None, None]:
        """Runs the rows. Once every point has its answer, adds the row for the next step of the bisection."""
        yield from super()._follow(decoding, running)
        settling = self.settling
        if self._answers.waiting or len(settling.answers) >= len(settling.cuts) + limits.BISECTION_POINTS:
            return
        self._request = replace(self._request, cuts_one_thought=False)
        for row in self._plan.rows_at(narrowing_cuts(self.trace)):
            self._answers.wait_for(row)
            self._recordings.append(Recording(row, row.trace))

    def _collect(self) -> bool:
        return self._answers.collect(time.monotonic() - (self._started or 0))
