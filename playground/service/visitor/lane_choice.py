"""Which lanes a visitor sees: those that a trace opens with, and what the visitor has made of them."""

from typing import Any

from playground import limits
from playground.parsing.native import NATIVE
from playground.trace import Trace
from playground.view.screen import Screen
from playground.view.state import View, default_parsers


class LaneChoice:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._arranged = False  # the visitor chose the lanes on screen

    def choose(self, parsers: list[str]) -> None:
        self._screen.change(parsers=parsers)
        self._arranged = True

    def show(self, trace: Trace, parsers: list[str], **state: Any) -> None:
        before = self._screen.view.parsers
        self._screen.show(trace, parsers, **state)
        self._arranged &= parsers == before

    def finish(self, refit: bool) -> None:
        view = self._screen.view
        self._screen.change(running=False, parsers=self.for_trace(view.trace) if refit else view.parsers)

    def stays_for(self, trace: Trace) -> bool:
        """The visitor's arrangement carries over to a trace of the same kind, in which a server has the same part."""
        shown = self._screen.trace
        if not self._arranged or _server_part(trace) != _server_part(shown):
            return False
        same_source = trace.provenance.origin == shown.provenance.origin == "pasted" or (
            trace.provenance.model and trace.provenance.model == shown.provenance.model
        )
        alike = (same_source or trace.parser == shown.parser) and not trace.trace_set.lanes_of(trace.index)
        return bool(alike) or trace.trace_set is shown.trace_set

    def for_trace(self, trace: Trace) -> list[str]:
        """The visitor's own formats stay as lanes for any trace. Another set's formats stay behind with it."""
        view = self._screen.view
        gone = view.carriers.keys() - View(trace).carriers.keys() - view.formats.keys()
        if self.stays_for(trace) and (kept := [name for name in view.parsers if name not in gone]):
            return kept
        own = [name for name in view.parsers if name in view.formats]
        return list(dict.fromkeys([*default_parsers(trace), *own]))[: limits.LANES]


def _server_part(trace: Trace) -> list[bool]:
    """Whether the server's own split leads the trace's lanes, and whether it is among them."""
    defaults = default_parsers(trace) if trace.server else []
    return [defaults[:1] == [NATIVE], NATIVE in defaults]
