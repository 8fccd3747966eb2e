"""What one viewer shows: a trace, the parsers chosen for it, and the data that they are drawn in."""

import threading
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from playground import limits
from playground.analysis.findings.diagnose import diagnose
from playground.lanes import find_parser, lead_lane, read_lane, resolve_parser
from playground.parsing.lane import Lane, Split
from playground.parsing.native import NATIVE
from playground.parsing.parser import Parser
from playground.parsing.reader import Reader
from playground.trace import Trace
from playground.view.drawing import draw_frame, draw_lanes
from playground.view.live import LiveDrawing
from playground.view.patches import Json, ViewerData


class Screen:
    def __init__(self) -> None:
        self.trace = Trace()
        self.parsers: list[str] = []
        self.engine: str | None = None  # whose settings the findings name
        self.running = False
        self.lock = threading.RLock()
        self._data = ViewerData()
        self._lanes: dict[str, Lane] = {}
        self._live: LiveDrawing | None = None
        self._shown = 0

    def show(
        self, trace: Trace, parsers: list[str] | None = None, running: bool = False, engine: str | None = None
    ) -> None:
        """With `running`, the trace is still being appended to, until `finish`."""
        with self.lock:
            parsers = _resolved(parsers or default_parsers(trace), trace)
            before = self.trace, self.parsers, self.running, self.engine
            self.trace, self.parsers, self.running, self.engine = trace, parsers, running, engine
            try:
                self._redraw()
            except Exception:
                self.trace, self.parsers, self.running, self.engine = before
                if self.parsers:  # a new screen has nothing to go back to
                    self._redraw()
                raise
            if not trace.tokens or trace.tokens != before[0].tokens:  # the end of a replay keeps its place
                self._shown += 1
            self._data.set(shown=self._shown, notice=None)

    def finish(self, refit_parsers: bool = False) -> None:
        with self.lock:
            if refit_parsers:
                self.parsers = default_parsers(self.trace)
            self.running = False
            self._redraw()

    def choose(self, parsers: list[str]) -> None:
        """Read the same trace with these parsers. The first leads."""
        with self.lock:
            self.parsers = _resolved(parsers, self.trace)
            self._lanes = {name: self._lanes[name] for name in self._slow_parsers if name in self._lanes}
            self._draw(self._steady_trace())

    def read_engine_lanes(self, again: bool = False) -> None:
        """An engine can take seconds to start, so its lanes are read last, and outside the lock."""
        with self.lock:
            trace, lanes = self.trace, self._lanes
            waiting = [name for name in self._slow_parsers if again or name not in lanes]
        if self.running or not waiting:
            return
        read = {name: _lane_or_error(trace, name) for name in waiting}
        with self.lock:
            if self.trace is trace and not self.running:
                self._lanes |= read
                self._draw(trace)

    def tell(self, **values: Any) -> None:
        with self.lock:
            self._data.set(**values)

    def since(self, data_id: str | None, revision: int) -> Json:
        with self.lock:
            if self._live:
                self._live.update()
            elif self.running:  # a server may fill its fields in any order, so its trace is drawn afresh
                self._redraw()
            return self._data.since(data_id, revision)

    @property
    def size(self) -> int:
        return self._data.length("cells")

    @property
    def cursor(self) -> tuple[str, int]:
        return self._data.id, self._data.revision

    @property
    def own_parser(self) -> str:
        """The first parser that can follow a run. It steers generation, and findings rest on it."""
        names = (name for name in self.parsers if self.parser(name).stream_format)
        return next(names, self.trace.parser or "none")

    def parser(self, name: str) -> Parser:
        return find_parser(name, self.trace)

    @property
    def _slow_parsers(self) -> list[str]:
        return [name for name in self.parsers if self.parser(name).runs_in_worker]

    def _redraw(self) -> None:
        self._lanes = {}
        trace = self._steady_trace()
        draw_frame(self._data, trace)
        self._draw(trace)

    def _steady_trace(self) -> Trace:
        """A server's trace changes under us on another thread, and all lanes must read the same one."""
        trace = self.trace
        if not self.running or trace.server is None:
            return trace
        steady = replace(trace, server=replace(trace.server, chunks=list(trace.server.chunks)))
        steady.tokens = steady.tokens and list(steady.tokens)
        return steady

    def _draw(self, trace: Trace) -> None:
        data = self._data
        readers = self._readers() if self.running and trace.server is None and trace.tokens is not None else {}
        self._live = LiveDrawing(data, trace, self.parsers, readers) if readers else None
        data.set(running=self.running, suggested=None if trace.parser in self.parsers or trace.server else trace.parser)
        data.set(formats=[data.get("name") for data in trace.formats])
        if self._live:
            data.set(findings=[])
            return
        for name in self.parsers:
            if name not in self._lanes and not self.parser(name).runs_in_worker:
                self._lanes[name] = read_lane(trace, name)
        lanes = {name: self._lanes.get(name) for name in self.parsers}
        readable = (lane for lane in lanes.values() if lane and not lane.error)
        draw_lanes(data, trace, lanes, next(readable, None) or lead_lane(trace, self.own_parser))
        data.set(findings=[] if self.running else self._findings())

    def _readers(self) -> dict[int, Reader]:
        readers = {}
        for number, name in enumerate(self.parsers):
            if format := self.parser(name).stream_format:
                with suppress(ValueError):  # a parser that refuses this vocabulary says so at the end
                    readers[number] = Reader(format, self.trace)
        return readers

    def _findings(self) -> list[Json]:
        lead = self._lanes.get(self.parsers[0])
        has_read = lead and not lead.error and not lead.by_server
        parser = self.parsers[0] if has_read else self.own_parser
        try:
            return [asdict(finding) for finding in diagnose(self.trace, parser, self.engine)]
        except ValueError:  # the parser cannot read this trace, which its lane already says
            return []


def default_parsers(trace: Trace) -> list[str]:
    if saved := trace.trace_set.lanes_of(trace.index):
        return saved
    parser = trace.parser or "none"
    has_own_split = trace.server is not None and trace.server.api == "chat"
    if not has_own_split:
        return [parser]
    if trace.text is None:
        return [NATIVE]
    return [NATIVE, parser] if lead_lane(trace, parser).by_server else [parser, NATIVE]


def _resolved(parsers: list[str], trace: Trace) -> list[str]:
    if not 1 <= len(parsers) <= limits.LANES:
        raise ValueError(f"Choose from 1 to {limits.LANES} parsers.")
    return list(dict.fromkeys(resolve_parser(name, trace) for name in parsers))


def _lane_or_error(trace: Trace, name: str) -> Lane:
    try:
        return read_lane(trace, name)
    except ValueError as error:
        return Lane(Split(name), error=str(error))
