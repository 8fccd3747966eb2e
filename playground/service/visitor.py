"""One visitor's screen, and the stream into it."""

import contextvars
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from playground import limits
from playground.models.progress import Progress
from playground.service.activity import Activity, Kind, Stream, explain_failure
from playground.service.runs import KeptRuns
from playground.trace import Trace
from playground.view.patches import Json
from playground.view.screen import Screen, default_parsers

_UPDATE_SECONDS = 0.08
# On two cores, each update that the server sends and a browser draws stalls one of the model's threads.
_MODEL_UPDATE_SECONDS = _UPDATE_SECONDS if (os.cpu_count() or 1) > 2 else 0.5
_QUIET_SECONDS = 0.75  # Gradio notices a closed tab only at a yield
_REST_FACTOR = 5  # drawing takes at most a sixth of the time, however slow it is


class Visitor:
    def __init__(self) -> None:
        self.screen = Screen()
        self.activity: Activity | None = None
        self.seen = 0.0
        self.chose_parsers = False
        self.pasted: str | Path | None = None  # what is on screen, to read again with a prompt or a tokenizer
        self.runs = KeptRuns()

    @property
    def busy(self) -> Activity | None:
        activity = self.activity
        return activity if activity and not activity.ended.is_set() else None

    def show(self, trace: Trace, engine: str | None = None) -> None:
        """Replace the trace on screen, and stop any stream into it. `engine` is whose settings the fixes name."""
        with self.screen.lock:
            self._put(trace, self.parsers_for(trace), engine)
            self.stop()

    def _put(self, trace: Trace, parsers: list[str], engine: str | None = None, running: bool = False) -> None:
        chosen = self.screen.parsers
        self.screen.show(trace, parsers, running, engine)
        self.chose_parsers &= parsers == chosen
        self.pasted = None

    def stop(self) -> None:
        if activity := self.busy:
            activity.stopping.set()

    def keeps_parsers_for(self, trace: Trace) -> bool:
        """The lanes that the visitor chose carry over to a trace of the same kind."""
        shown = self.screen.trace
        same_source = trace.origin == shown.origin == "pasted" or (trace.model and trace.model == shown.model)
        has_lanes = trace.trace_set is not shown.trace_set and trace.trace_set.lanes_of(trace.index)
        same_source = same_source or trace.trace_set is shown.trace_set
        return self.chose_parsers and not has_lanes and bool(same_source or trace.parser == shown.parser)

    def parsers_for(self, trace: Trace) -> list[str]:
        """Custom formats on screen always carry over, and join the trace."""
        shown, parsers = self.screen.trace, self.screen.parsers
        known = [data.get("name") for data in trace.formats]
        carried = [data for data in shown.formats if data.get("name") in parsers and data.get("name") not in known]
        trace.formats = [*trace.formats, *carried]
        if self.keeps_parsers_for(trace):
            return parsers
        own = [data["name"] for data in carried]
        still_leads = parsers[:1] if trace.origin == "pasted" and set(parsers[:1]) & set(own) else []
        return list(dict.fromkeys([*still_leads, *default_parsers(trace), *own]))[: limits.LANES]

    @contextmanager
    def telling_faults(self) -> Iterator[None]:
        """Bad input becomes a notice above the trace, which stays."""
        try:
            yield
        except Exception as error:
            self.screen.tell(notice=explain_failure(error))

    def since(self, data_id: str | None, revision: int) -> Json:
        with self.screen.lock:
            activity = self.busy
            self.screen.tell(
                activity=activity and activity.kind,
                progress=activity and activity.status(),
                steerable=bool(activity and activity.answer_now),
                hasEarlierRun=self.runs.before(self.screen.trace) is not None,
            )
            return self.screen.since(data_id, revision)

    def stream(self, kind: Kind, begin: Callable[[Activity], Stream]) -> Generator[Json, None, None]:
        """Start an activity, and yield updates until it ends. Closing this, as a closed tab does, stops it."""
        update = self.since(*self.screen.cursor)
        activity, sent = self._begin(kind, begin), 0.0
        pause = _MODEL_UPDATE_SECONDS if kind == "model" else _UPDATE_SECONDS
        try:
            while activity:
                started = time.monotonic()
                update = self.since(update["id"], update["revision"])
                cost = time.monotonic() - started
                if update["patches"] or started - sent > _QUIET_SECONDS:
                    sent = started
                    yield update
                if activity.ended.wait(max(pause, _REST_FACTOR * cost)):
                    break
        finally:
            if activity:
                activity.stopping.set()
        yield self.since(update["id"], update["revision"])

    def _begin(self, kind: Kind, begin: Callable[[Activity], Stream]) -> Activity | None:
        with self.screen.lock:
            busy = self.busy
            if busy and busy.kind != "replay" and not busy.stopping.is_set():
                busy.pressed_again = True
                return None
            self.stop()
            self.screen.tell(notice=None)
            self.activity = activity = Activity(kind)
            # ZeroGPU reads the visitor's request, and so their quota, from the context.
            follow = partial(contextvars.copy_context().run, self._follow, activity, begin(activity))
            threading.Thread(target=follow, name="activity", daemon=True).start()
            return activity

    def _follow(self, activity: Activity, stream: Stream) -> None:
        """The trace on screen stays until the new one has output, so a run that fails to start costs nothing."""
        shown: Trace | None = None
        with self.telling_faults(), closing(stream):
            for event in stream:
                activity.progress = event if isinstance(event, Progress) else None
                if isinstance(event, Trace) and event is not shown:
                    self._show_stream(activity, shown := event)
                if activity.stopping.is_set():
                    break
        with self.screen.lock, self.telling_faults():
            activity.ended.set()
            if shown is self.screen.trace:
                # Only the whole of a server's reply tells which parser fits it.
                refit = activity.kind == "server" and not self.chose_parsers
                self.screen.finish(refit)

    def _show_stream(self, activity: Activity, trace: Trace) -> None:
        with self.screen.lock:
            if activity.stopping.is_set():  # something else has taken the screen
                return
            self._put(trace, activity.parsers or self.parsers_for(trace), running=True)
            if activity.kind != "replay":
                self.runs.keep(trace)
