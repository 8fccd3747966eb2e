"""One visitor's screen, and the stream into it."""

import contextvars
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

import joblib

from playground.errors import InputError
from playground.generation.run import Grown
from playground.models.progress import Progress
from playground.service.forms import PasteForm
from playground.service.visitor.activity import Activity, Kind, Replayed, Stream, explain_failure
from playground.service.visitor.lane_choice import LaneChoice
from playground.service.visitor.own_formats import OwnFormats
from playground.service.visitor.runs import KeptRuns, join_other_switch
from playground.service.visitor.saved_runs import Autosave, SavedRuns
from playground.service.visitor.table import Source, Table
from playground.trace import Trace
from playground.view.patches import Json
from playground.view.probe import probe_state
from playground.view.screen import Screen

_UPDATE_SECONDS = 0.08
# With two cores or fewer, each update that is sent and drawn stalls one of the model's threads. So a slow run's first
# tokens show one by one, and the interval between updates then grows to this.
_SLOW_UPDATE_SECONDS = _UPDATE_SECONDS if joblib.cpu_count() > 2 else 1.0
_SLOWING_FACTOR = 1.5
_SLOW_TOKENS_A_SECOND = 100
_QUIET_SECONDS = 0.75  # Gradio notices a closed tab only at a yield
_NOTICEABLE_SECONDS = 0.5
_REST_FACTOR = 5  # drawing takes at most a sixth of the time, however slow it is


class Visitor:
    def __init__(self, saved_runs: SavedRuns | None = None) -> None:
        self.saved_runs = saved_runs
        self.is_new = False  # True until the opening example is replaced, or the tab's saved run has been looked for.
        self.screen = Screen()
        self.lanes = LaneChoice(self.screen)
        self.formats = OwnFormats(self.screen)
        self.runs = KeptRuns()
        self.activity: Activity | None = None
        self.seen = 0.0
        self.pasted: Source | None = None  # the source on screen, kept to read again with a prompt or a tokenizer
        self.table: Table | None = None  # set if the trace on screen is a row of a table
        self._waiting: list[tuple[str, float]] = []  # slow steps under way: (message, time to start showing it)
        self.paste_details = PasteForm()
        self.last_tokenizer: str | None = None
        self.paste_lock = threading.Lock()  # keeps a slow paste from replacing a later one

    @property
    def busy(self) -> Activity | None:
        activity = self.activity
        return activity if activity and not activity.ended.is_set() else None

    def show(self, trace: Trace, parsers: list[str] | None = None, table: Table | None = None, **state: Any) -> None:
        """Shows `trace`. `state` has the other fields of its `View`.

        This stops a run that is writing to another set, and closes a table that the trace does not belong to.
        """
        with self.screen.lock:
            self.is_new = False
            activity = self.busy
            growing = activity.traces if activity else []
            is_same_set = trace.trace_set is self.screen.trace.trace_set
            pasted = self.pasted if is_same_set and not growing else None
            if table is None and is_same_set:
                table = self.table
            renamed = self.formats.make_way_for(trace)
            running = activity is not None and activity.is_writing(trace)
            parsers = parsers or self.lanes.for_trace(trace)
            self.lanes.show(trace, parsers, formats=self.screen.view.formats, running=running, **state)
            self.formats.follow_trace()
            self.screen.tell(notice=renamed)
            if self.table and self.table is not table:
                self.table.stop()
            self.pasted = table.source if table else pasted
            self.table = table
            if not any(trace.trace_set is each.trace_set for each in growing):
                self.stop()

    def show_member(self, member: Trace, parsers: list[str] | None = None) -> None:
        """Shows another trace of the set on screen, keeping the engine, the labels and the source's name."""
        view = self.screen.view
        self.show(member, parsers, engine=view.engine, labels=view.labels, opened=view.opened)

    def open_saved_run(self, name: str) -> None:
        if self.saved_runs is None:
            raise InputError("This app keeps no runs.")
        if self.saved_runs.name_of(self.screen.trace) == name:
            return
        with self.waiting("Opening the run"):
            trace = self.saved_runs.open(name)
        self.show(trace)
        self.runs.keep(trace)

    def save_change(self, trace: Trace) -> None:
        """Saves a change to a run that is already on disk. Skipped during a job, which does its own saving."""
        if self.saved_runs and self.saved_runs.name_of(trace) and not self.busy:
            autosave = Autosave(self.saved_runs, lambda notice: self.screen.tell(notice=notice))
            autosave.trace = trace
            autosave.save()

    def reopen_after_restart(self, saved_run: object) -> None:
        """After a restart, a tab gets back the run that it was showing, if that is on disk."""
        is_new = self.is_new and self.activity is None
        self.is_new = False
        if is_new and isinstance(saved_run, str):
            with suppress(InputError):
                self.open_saved_run(saved_run)

    def is_shown_in(self, data_id: object) -> bool:
        """Whether a tab that drew the data with this ID shows this screen, and not one from before a restart."""
        return not data_id or data_id == self.screen.cursor[0]

    def stop(self) -> None:
        if activity := self.busy:
            activity.stopping.set()

    @contextmanager
    def telling_faults(self) -> Iterator[None]:
        """Catches any error and shows it as a notice, leaving the trace on screen."""
        try:
            yield
        except Exception as error:
            self.screen.tell(notice=explain_failure(error))

    @contextmanager
    def waiting(self, text: str, surely_slow: bool = False) -> Iterator[None]:
        """Shows `text` as progress during the block: after a short delay, or at once if `surely_slow`."""
        delay = 0 if surely_slow else _NOTICEABLE_SECONDS
        step = (text, time.monotonic() + delay)
        self._waiting.append(step)
        try:
            if surely_slow:
                time.sleep(3 * _UPDATE_SECONDS)  # lets the message be sent before a library takes the GIL for long
            yield
        finally:
            self._waiting.remove(step)

    def _progress(self) -> Json | None:
        if texts := [text for text, due in self._waiting if due <= time.monotonic()]:
            return {"text": texts[-1], "share": None}
        activity = self.busy
        return activity.status() if activity else None

    def since(self, data_id: str | None, revision: int) -> Json:
        """The patches that a tab lacks, given the data and the revision that it has drawn."""
        with self.screen.lock:
            activity = self.busy
            self.screen.replay_to(activity.replayed if activity and not activity.stopping.is_set() else None)
            if activity and self.screen.view.running and not activity.is_writing(self.screen.trace):
                self.lanes.finish(refit=False)
            probe = self.runs.probe_of(self.screen.trace)
            self.screen.tell(
                activity=activity and activity.kind,
                speed=activity and activity.speed and float(f"{activity.speed:.2g}"),
                progress=self._progress(),
                table=self.table and self.table.state(),
                probe=probe and probe_state(probe),
                steerable=bool(activity and activity.answer_now),
                savedRun=self.saved_runs and self.saved_runs.name_of(self.screen.trace),
                hasEarlierRun=self.runs.before(self.screen.trace) is not None,
            )
            return self.screen.since(data_id, revision)

    def updates_during(self, act: Callable[[], None]) -> Iterator[Json]:
        """Do `act`, and yield an update at its end. If it is slow, also yield those that say what it waits for."""

        def run() -> None:
            with self.telling_faults():
                act()

        cursor = self.screen.cursor
        thread = threading.Thread(target=run, name="action", daemon=True)
        thread.start()
        while True:
            thread.join(_UPDATE_SECONDS)
            is_over = not thread.is_alive()
            update = self.since(*cursor)
            cursor = update["id"], update["revision"]
            if is_over or update["patches"]:
                yield update
            if is_over:
                return

    def stream(self, kind: Kind, begin: Callable[[Activity], Stream]) -> Generator[Json, None, None]:
        """Start an activity, and yield updates until it ends. Closing this, as a closed tab does, stops it."""
        update = self.since(*self.screen.cursor)
        activity = self._begin(kind, begin)
        sent = 0.0
        pause = _UPDATE_SECONDS
        try:
            while activity:
                started = time.monotonic()
                update = self.since(update["id"], update["revision"])
                cost = time.monotonic() - started
                if update["patches"] or started - sent > _QUIET_SECONDS:
                    sent = started
                    yield update
                is_slow = activity.speed is not None and activity.speed < _SLOW_TOKENS_A_SECOND
                pause = min(pause * _SLOWING_FACTOR, _SLOW_UPDATE_SECONDS) if is_slow else _UPDATE_SECONDS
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
            # ZeroGPU reads the visitor's request, and so their quota, from context variables.
            follow = partial(contextvars.copy_context().run, self._follow, activity, begin)
            threading.Thread(target=follow, name="activity", daemon=True).start()
            return activity

    def _follow(self, activity: Activity, begin: Callable[[Activity], Stream]) -> None:
        """Runs the activity's stream to its end, saving as it goes.

        The old trace stays on screen until the new one has output, so a run that fails to start loses nothing.
        """
        autosave = Autosave(self.saved_runs, lambda notice: self.screen.tell(notice=notice))
        with self.telling_faults(), closing(begin(activity)) as stream:
            for event in stream:
                activity.progress = event if isinstance(event, Progress) else None
                if isinstance(event, Replayed):
                    activity.replayed = event.tokens
                if isinstance(event, Grown):
                    if not activity.traces:
                        self._join(activity, event.traces)
                    autosave.trace = event.traces[0]
                autosave.save_if_due(activity.is_writing)
                if activity.stopping.is_set():
                    break
        with self.telling_faults():
            autosave.save()
        with self.screen.lock, self.telling_faults():
            activity.ended.set()
            if any(self.screen.trace is each for each in activity.traces):
                self.lanes.finish(refit=activity.kind == "server")  # only a whole reply tells which parser fits

    def _join(self, activity: Activity, traces: list[Trace]) -> None:
        """Records the activity's traces and shows the first, unless the activity has been stopped meanwhile."""
        with self.screen.lock:
            activity.traces = traces
            if not activity.stopping.is_set():
                join_other_switch(traces, self.screen.trace)
                self.show(traces[0], activity.parsers)
                self.runs.keep(traces[0])
