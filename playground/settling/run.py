"""A settle job as it runs: each row that ends becomes an early answer on the trace."""

import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace

from playground.analysis.thought.answers import answer_of
from playground.errors import InputError
from playground.generation.job import Job
from playground.generation.run import Connection, Grown, Run, RunEvent
from playground.models.progress import Progress
from playground.parsing.reader import read_with
from playground.settling.plan import Plan
from playground.trace import TraceBuilder
from playground.trace.settling import EarlyAnswer


class SettleRun(Run):
    """Yields `Grown` when `trace.settling` has grown. An earlier settling stays until the first new answer comes."""

    def __init__(self, job: Job, plan: Plan, connection: Connection) -> None:
        super().__init__(job, plan.request, connection)
        self.trace = plan.subject
        self.traces = [plan.subject]
        self.settling = plan.settling
        self._waiting = {len(row.trace.tokens or ()): row for row in plan.request.rows}
        self._earlier_seconds = plan.settling.seconds

    def adopt(self) -> None:
        if (parent := self._job.parent) and self.trace.trace_set is not parent.trace_set:
            parent.trace_set.add(self.trace)

    def answer_now(self) -> None:
        """Every row answers at once already."""

    def close(self) -> None:
        super().close()
        self._collect()  # Ctrl-C may have come between a row's end and its collection

    def _run(self, connection: Connection) -> Generator[RunEvent, None, None]:
        estimate = ""
        with closing(super()._run(connection)) as updates:
            for event in updates:
                progress = event if isinstance(event, Progress) else None
                if progress and progress.stage == "estimate":
                    estimate = progress.detail
                    yield progress
                    continue
                if self._collect():
                    yield Grown(self.traces)
                done = len(self.settling.answers)
                total = len(self.settling.cuts)
                progress = progress or Progress("settle", done, total, f"Early answers: {done} of {total}.")
                yield progress._replace(detail=f"{progress.detail} {estimate}".rstrip())
        if error := next(filter(None, (row.trace.ending.error for row in self._waiting.values())), None):
            raise InputError(error)

    def _collect(self) -> bool:
        ended = [cut for cut, row in self._waiting.items() if row.trace.ending.finish_reason in ("stop", "length")]
        for cut in ended:
            row = self._waiting.pop(cut)
            branch = row.trace
            budget = row.settings.thinking_budget or 0
            answer = answer_of(read_with(self.format, branch).split)
            tokens = (branch.tokens or [])[cut:]
            early = EarlyAnswer(
                cut, budget, answer, tokens, branch.ending.finish_reason or "stop", branch.ending.stop_reason
            )
            self.settling.answers.append(early)
            seconds = round(self._earlier_seconds + time.monotonic() - (self._started or 0), 3)
            self.settling = replace(self.settling, precision=branch.provenance.precision, seconds=seconds)
            TraceBuilder(self.trace).settle(self.settling)
        return bool(ended)
