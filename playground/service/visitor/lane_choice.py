"""Decides which lanes a visitor sees: a trace's defaults, or the lanes that the visitor chose."""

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
        if parsers != before:
            self._arranged = False

    def finish(self, refit: bool) -> None:
        view = self._screen.view
        self._screen.change(running=False, parsers=self.for_trace(view.trace) if refit else view.parsers)

    def stays_for(self, trace: Trace) -> bool:
        """Whether the lanes that the visitor chose carry over to `trace`.

        They do within a set, for the same model or parser, and from one paste to the next.
        """
        shown = self._screen.trace
        if not self._arranged or _server_part(trace) != _server_part(shown):
            return False
        if trace.trace_set is shown.trace_set:
            return True
        if trace.trace_set.lanes_of(trace.index):  # it was saved with lanes of its own
            return False
        both_pasted = trace.provenance.origin == shown.provenance.origin == "pasted"
        same_model = bool(trace.provenance.model) and trace.provenance.model == shown.provenance.model
        return both_pasted or same_model or trace.parser == shown.parser

    def for_trace(self, trace: Trace) -> list[str]:
        """The lanes to show `trace` with: the current ones if they carry over, or else its defaults.

        The visitor's own formats stay in either case. Formats that came with the previous set are dropped.
        """
        view = self._screen.view
        gone = view.carriers.keys() - View(trace).carriers.keys() - view.formats.keys()
        kept = [name for name in view.parsers if name not in gone]
        if kept and self.stays_for(trace):
            return kept
        own = [name for name in view.parsers if name in view.formats]
        return list(dict.fromkeys([*default_parsers(trace), *own]))[: limits.LANES]


def _server_part(trace: Trace) -> list[bool]:
    """Whether the server's own split leads the trace's lanes, and whether it is among them."""
    defaults = default_parsers(trace) if trace.server else []
    return [defaults[:1] == [NATIVE], NATIVE in defaults]
