"""One generation, seen from outside the decode loop: a trace that grows as the run is iterated."""

import logging
import threading
import time
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, closing
from dataclasses import replace

from playground.generation.job import Job
from playground.generation.request import Event, Finish, Request, Step
from playground.hub import first_line
from playground.models.progress import Progress

Decoding = Callable[[Request], Generator[Event, None, None]]
Connection = Generator[Progress, None, AbstractContextManager[Decoding]]

_log = logging.getLogger(__name__)


class Run:
    """Yields `Progress`, or None when the trace has grown. Any thread may resume it, close it or hurry it."""

    def __init__(self, job: Job, request: Request, connection: Connection) -> None:
        self.trace, self.format = request.trace, request.format
        self._job, self._request = job, request
        self._tokens = self.trace.tokens = list(self.trace.tokens or ())
        self._inherited = len(self._tokens)
        self._started: float | None = None
        self._hurried = self._closed = False
        self._lock = threading.Lock()
        self._updates = self._run(connection)

    def __iter__(self) -> "Run":
        return self

    def __next__(self) -> Progress | None:
        if self._closed:
            raise StopIteration
        with self._lock:
            return next(self._updates)

    def adopt(self) -> None:
        """Join the parent's set, as a branch or as its next turn."""
        if self._job.parent is not None and self.trace.parent is None:
            self._job.parent.trace_set.add(self.trace, parent=self._job.parent, fork=self._job.fork)

    def answer_now(self) -> None:
        """Leave reasoning as a spent budget would. It changes nothing once the answer has begun."""
        self._hurried = not self._request.settings.schema_binds_reasoning

    def close(self) -> None:
        """End the run and keep its trace. Waits for a forward pass that is under way."""
        self._closed = True
        with self._lock:
            self.trace.finish_reason = self.trace.finish_reason or "stopped"
            self._updates.close()

    def _run(self, connection: Connection) -> Generator[Progress | None, None, None]:
        trace, finish = self.trace, None
        try:
            with (yield from connection) as decoding:
                while finish is None:
                    finish = yield from self._follow(decoding)
        except ValueError as error:
            finish = Finish("error", error=str(error))
        except Exception as error:  # ZeroGPU reports a spent quota or a lost worker with errors of its own
            _log.debug("A run failed.", exc_info=True)
            finish = Finish("error", error=f"The run failed: {getattr(error, 'message', '') or first_line(error)}")
        trace.finish_reason, trace.stop_reason, trace.error = finish
        if finish.error and len(self._tokens) == self._inherited:
            raise ValueError(finish.error)

    def _follow(self, decoding: Decoding) -> Generator[Progress | None, None, Finish | None]:
        """Record one request. Answer now, or the end of a GPU's booking, leaves it with no finish: another follows."""
        request, finish = self._next_request(), None
        with closing(decoding(request)) as events:
            for event in events:
                seconds = self._seconds()
                if isinstance(event, Finish):
                    finish = event
                elif isinstance(event, Step):
                    self._record(event, seconds)
                    finish = event.finish
                    yield None
                    if self._hurried and not (finish or request.answer_now or event.token.forced):
                        return None
                elif len(self._tokens) == self._inherited:
                    yield event
        return finish

    def _next_request(self) -> Request:
        so_far = replace(self.trace, tokens=list(self._tokens))
        forced_ids = self._request.forced_ids if len(self._tokens) == self._inherited else ()
        return replace(self._request, trace=so_far, forced_ids=forced_ids, answer_now=self._hurried)

    def _record(self, step: Step, seconds: float) -> None:
        if self.trace.grammar_start is None:
            self.trace.grammar_start = step.grammar_start
        self.trace.token_seconds.append(round(seconds, 4))
        self._tokens.append(step.token)
        if step.finish:  # at once, so that closing the run now does not call it stopped
            self.trace.finish_reason, self.trace.stop_reason, _ = step.finish

    def _seconds(self) -> float:
        """The clock starts with the first forward pass, or for a branch, where its prefix left it."""
        if self._started is None:
            self._started = time.monotonic() - max(self.trace.token_seconds, default=0)
        return time.monotonic() - self._started
