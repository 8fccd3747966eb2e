"""One viewer's screen: a view, and the data that it is drawn in."""

import threading
from dataclasses import replace
from typing import Any

from playground import limits
from playground.collector import collector_paused
from playground.errors import InputError
from playground.parsing.lane import Lane, Split
from playground.trace import Trace
from playground.view.drawing.diagnosis import NO_DIAGNOSIS, DiagnosisDrawing
from playground.view.drawing.gold import gold_verdict
from playground.view.drawing.live import LiveDrawing
from playground.view.drawing.live_split import LiveSplit
from playground.view.drawing.outline import LiveOutline
from playground.view.drawing.whole import draw_frame, draw_lanes
from playground.view.family.drawing import FamilyDrawing
from playground.view.parser_groups import fitting_parsers
from playground.view.patches import Json, ViewerData
from playground.view.state import View, default_parsers

_RENDERED_AT_ONCE = 16_000  # characters of each pane


class Screen:
    def __init__(self, renders_all: bool = False) -> None:
        """`renders_all` renders long panes in full, for an exported viewer that has no server to ask later."""
        self._room = None if renders_all else _RENDERED_AT_ONCE
        self.view = View(Trace(), ["none"])
        self.lock = threading.RLock()
        self.data = ViewerData()
        self._family = FamilyDrawing(self.data)
        self._diagnosis = DiagnosisDrawing()
        self._worker_lanes: dict[str, Lane] = {}
        self._live: LiveDrawing | LiveSplit | None = None
        self._shape = _shape(self.trace)

    @property
    def trace(self) -> Trace:
        return self.view.trace

    def show(self, trace: Trace, parsers: list[str] | None = None, **state: Any) -> None:
        """Shows another trace. `state` has the other fields of its `View`."""
        with self.lock:
            before = self.trace
            self._switch(View(trace, parsers or default_parsers(trace), **state))
            if not trace.tokens or trace.tokens != before.tokens:  # a new `shown` clears the selection
                self.data.set(shown=self.data.values.get("shown", 0) + 1)
            self.data.set(notice=None, settleOffer=None)

    def change(self, **state: Any) -> None:
        """Changes fields of the `View`, and keeps the trace."""
        with self.lock:
            self._switch(replace(self.view, **state))

    def replay_to(self, position: int | None) -> None:
        """Shows only the first `position` tokens, or all of them if it is None."""
        if self._live and self.view.replayed is not None and position is not None and position >= self.view.replayed:
            self.view = replace(self.view, replayed=position)
        elif position != self.view.replayed:
            self.change(replayed=position)

    def read_engine_lanes(self, again: bool = False) -> None:
        """Reads and draws the lanes of engines' parsers.

        An engine can take seconds to start, so this is a separate step, and it reads without holding the lock.
        """
        view = self.view
        names = [name for name in view.parsers if view.parser(name).runs_in_worker and not view.running]
        read = {name: _lane_or_error(view, name) for name in names if again or name not in self._worker_lanes}
        with self.lock:
            if read and self.trace is view.trace:
                self._worker_lanes |= read
                self._draw(with_frame=False)

    def tell(self, **values: Any) -> None:
        with self.lock:
            self.data.set(**values)

    def since(self, data_id: str | None, revision: int) -> Json:
        with self.lock:
            if self.view.running and self._shape != _shape(self.trace):
                self._draw()
            if self._live:
                self._live.update(self.view.replayed)
                self._live_outline.update()
                ids = self.trace.output.undecoded_ids or []
                first = min(self.data.length("undecodedIds"), len(ids))
                self.data.splice("undecodedIds", first, ids[first:])
            self._family.update(self.view)
            return self.data.since(data_id, revision)

    @property
    def cursor(self) -> tuple[str, int]:
        return self.data.id, self.data.revision

    def _switch(self, view: View) -> None:
        """Makes `view` the current view and draws it. If drawing fails, the previous view is restored."""
        if not 1 <= len(set(view.parsers)) <= limits.LANES:
            raise InputError(f"The page shows from 1 to {limits.LANES} parsers. Remove one to add another.")
        view = replace(view, parsers=[*dict.fromkeys(view.parser(name).name for name in dict.fromkeys(view.parsers))])
        before = self.view
        self.view = view
        same = view.trace is before.trace and not view.running and not before.running
        self._worker_lanes = {name: lane for name, lane in self._worker_lanes.items() if same and name in view.parsers}
        try:
            self._draw(with_frame=not same or before.replayed is not None)
        except Exception:
            self.view = before
            self._draw()
            raise

    @collector_paused()
    def _draw(self, with_frame: bool = True) -> None:
        data = self.data
        view = _steady(self.view)
        trace = view.trace
        streaming = view.running or view.replayed is not None
        if with_frame:
            draw_frame(data, trace)
        data.set(running=streaming, suggested=None if trace.parser in view.parsers or trace.server else trace.parser)
        data.set(formats=list({**view.carriers, **view.formats}), given=[*view.labels], engine=view.engine)
        data.set(opened=view.opened)
        self._shape = has_tokens, is_split = _shape(trace)
        drawing = LiveSplit if is_split and not has_tokens else LiveDrawing
        self._live = drawing(data, view, self.trace) if streaming else None
        if self._live:
            self._live_outline = LiveOutline(data)
            data.set(**NO_DIAGNOSIS)
            return
        parsers = {name: view.parser(name) for name in view.parsers}
        lanes = {n: self._worker_lanes.get(n) if one.runs_in_worker else one.read() for n, one in parsers.items()}
        readable = (lane for lane in lanes.values() if lane and not lane.error)
        lead = next(readable, None) or view.parser(view.steering_parser).lead()
        draw_lanes(data, trace, lanes, lead, self._room)
        data.set(gold=gold_verdict(trace, lead))
        data.set(fitting=fitting_parsers(trace, filter(None, lanes.values())))
        data.set(**self._diagnosis.of(view, lanes[view.parsers[0]]))


def _shape(trace: Trace) -> tuple[bool, bool]:
    """Whether the trace has tokens, and whether a server has split it.

    Either can change in the middle of a server's stream, and the screen is then drawn afresh.
    """
    return trace.tokens is not None, bool(trace.server and (trace.server.reasoning or trace.server.tool_calls))


def _steady(view: View) -> View:
    """The view with a snapshot of its trace, if another thread is still adding a server's reply to that trace."""
    trace = view.trace
    if not view.running or trace.server is None:
        return view
    server = replace(trace.server, pieces=list(trace.server.pieces), chunks=list(trace.server.chunks))
    return replace(view, trace=replace(trace, server=server).with_output(tokens=trace.tokens and list(trace.tokens)))


def _lane_or_error(view: View, name: str) -> Lane:
    try:
        return view.parser(name).read()
    except InputError as error:
        return Lane(Split(name), error=str(error))
