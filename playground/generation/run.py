"""One generation, seen from outside the decode loop: a trace for each row, which grows as the run is iterated."""

import logging
import threading
import time
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from typing import NamedTuple

from playground.errors import InputError
from playground.generation.job import Job
from playground.generation.recording import Recording
from playground.generation.rows import DecodeEvent, DecodeRequest, ModelFailure, RowEnded, RowFailure, RowFinish, Steps
from playground.hub import first_line
from playground.models.progress import Progress
from playground.trace import Trace

Decoding = Callable[[DecodeRequest], Generator[DecodeEvent, None, None]]
Connection = Generator[Progress, None, AbstractContextManager[Decoding]]

_log = logging.getLogger(__name__)


class Grown(NamedTuple):
    """These traces have more output than when they were last announced."""

    traces: list[Trace]


RunEvent = Progress | Grown


class Run:
    """A generation in progress, which advances as it is iterated. Any thread may iterate, close or `answer_now` it."""

    def __init__(self, job: Job, request: DecodeRequest, connection: Connection) -> None:
        self._job = job
        self._request = request
        self.format = request.format
        extended = job.parent if job.extends(request.rows[0].trace) else None
        self._recordings = [Recording(row, extended or row.trace) for row in request.rows]
        self.traces = [recording.trace for recording in self._recordings]
        self.trace = self.traces[0]
        self._adopted = extended is not None
        self._started: float | None = None
        self._first_step: tuple[float, int] | None = None  # its time, and the count of tokens written by then
        self._hurried = False
        self._closed = False
        self._lock = threading.Lock()
        self._updates = self._run(connection)

    def __iter__(self) -> "Run":
        return self

    def __next__(self) -> RunEvent:
        if self._closed:
            raise StopIteration
        with self._lock:
            return next(self._updates)

    @property
    def written(self) -> int:
        """How many tokens this run has added, in all its rows."""
        return sum(recording.written for recording in self._recordings)

    @property
    def speed(self) -> float | None:
        """Tokens a second in all its rows together, once the prompt is read."""
        if self._first_step is None:
            return None
        then, written = self._first_step
        return (self.written - written) / (time.monotonic() - then) if self.written > written else None

    def adopt(self) -> None:
        """Put the traces into one set: the parent's, as branches or next turns, where there is a parent."""
        if self._adopted:
            return
        self._adopted = True
        if parent := self._job.parent:
            parent.trace_set.add(*self.traces, parent=parent, fork=self._job.fork)
        else:
            self.trace.trace_set.add(*self.traces[1:])

    def answer_now(self) -> None:
        """Leave reasoning as a spent budget would. It changes nothing once the answer has begun."""
        self._hurried = not self._request.rows[0].settings.schema_binds_reasoning

    def close(self) -> None:
        """End the run and keep its traces. Waits for a forward pass that is under way."""
        self._closed = True
        with self._lock:
            self._end(RowFinish("stopped"))
            self._updates.close()

    def _run(self, connection: Connection) -> Generator[RunEvent, None, None]:
        try:
            with (yield from connection) as decoding:
                while running := [recording for recording in self._recordings if not recording.ended]:
                    yield from self._follow(decoding, running)
            return
        except InputError as error:
            failure = str(error)
        except Exception as error:  # ZeroGPU reports a spent quota or a lost worker with errors of its own
            _log.debug("A run failed.", exc_info=True)
            cause = getattr(error, "message", "") or f"{type(error).__name__}: {first_line(error)}"
            failure = f"The run failed: {cause}"
        self._end(RowFinish("error", error=failure))
        if not self.written:
            raise InputError(failure)

    def _follow(self, decoding: Decoding, running: list[Recording]) -> Generator[RunEvent, None, None]:
        """Run one request and record its events.

        Answer now, or the end of a ZeroGPU booking, returns with rows unfinished, and `_run` then sends another
        request.
        """
        hurried = self._hurried
        request = replace(self._request, rows=tuple(recording.rest(hurried) for recording in running))
        with closing(decoding(request)) as events:
            for event in events:
                self._started = self._started or time.monotonic()  # the clock starts with the first forward pass
                match event:
                    case ModelFailure():
                        raise InputError(event.error)
                    case RowFailure():
                        running[event.row].end(RowFinish("error", error=event.error))
                        if not self.written and all(recording.ended for recording in running):
                            raise InputError(event.error)
                    case RowEnded():
                        running[event.row].end(event.finish)
                        yield Grown(self.traces)
                    case Steps():
                        self._record(event, running, time.monotonic() - self._started, hurried)
                        yield Grown(self.traces)
                        if self._hurried != hurried and all(recording.can_pause for recording in running):
                            return
                    case Progress():
                        # A row that resumes from its cache reads one token again, which is not worth showing.
                        if not self.written or event.total - event.done > 1:
                            yield event

    def _record(self, steps: Steps, running: list[Recording], seconds: float, hurried: bool) -> None:
        for number, step in steps.rows.items():
            running[number].add(step, steps, seconds, hurried)
        if self._first_step is None:
            age = max((step.age for step in steps.rows.values()), default=0)
            self._first_step = (time.monotonic() - age, self.written)

    def _end(self, finish: RowFinish) -> None:
        for recording in self._recordings:
            recording.end(finish)
