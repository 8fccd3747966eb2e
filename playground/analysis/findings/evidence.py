"""What the rules look at: a trace, the split that its user sees, and the split that the model meant."""

from bisect import bisect_left
from collections.abc import Collection
from functools import cached_property
from typing import Literal, Protocol

from playground.analysis.findings.call_search import (
    StrayCall,
    any_sign,
    bare_call,
    joined,
    may_hold_a_bare_call,
    stray_calls,
)
from playground.analysis.findings.controls import COMMANDS, Controls
from playground.analysis.findings.finding import Finding, Severity
from playground.analysis.findings.fixes import Fixes
from playground.analysis.findings.marker_search import MarkerMatch, find_markers, is_spoken_of, markers_of, sound_twin
from playground.analysis.findings.sight import is_damaged, unseen_in
from playground.analysis.findings.tags import has_loose_tag
from playground.analysis.quoting import code
from playground.lanes import find_parser
from playground.parsing.calls.tools import schemas_of
from playground.parsing.lane import Boundary, Kind, Lane, Role, Span, TokenIndex
from playground.parsing.markers import Spelling
from playground.parsing.native import NativeParser, shown_text
from playground.parsing.parser import Parser
from playground.parsing.reader import read_with
from playground.parsing.registry import builtin_format
from playground.parsing.start import start_of
from playground.sources.server.engines import engine_named
from playground.templates.training import Training

PANES: tuple[Role, ...] = ("reasoning", "answer")
# Things that a trace may or may not have. A rule that is `about` one is skipped if the trace lacks it.
Subject = Literal["markers", "loose tags", "calls", "tokens", "server", "chat", "stream", "history", "training row"]


class Place(Protocol):
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...


class Evidence:
    def __init__(
        self, parser: Parser, engine: str | None, controls: Controls = COMMANDS, training: Training | None = None
    ) -> None:
        self.trace = trace = parser.trace
        self.parser = parser
        self.training = training
        self.text = shown_text(trace)
        # The correct format for the lane's markers, even if its parser is a known-faulty one.
        format = parser.format or find_parser(trace.parser or "none", trace).format
        self.format = sound_twin(format or builtin_format("none"))
        self._engine = engine or parser.engine
        self._controls = controls
        self.schemas = schemas_of(trace.request.tools)
        self.start = start_of(self.format, trace)
        self.lane = parser.lead().or_raise()
        # The split that the model meant; None where a server kept the raw output to itself.
        self.meant: Lane | None = None
        if trace.text is not None:
            self.meant = self.lane if self.lane.split.parser == self.format.name else read_with(self.format, trace)
        self.chat = trace.server if trace.server and trace.server.api == "chat" else None
        # Where the model's markers lie: in the raw output, or else in a `content` that no parser has split.
        self.marked = self.meant or self._reading_of_content()

        self.openers = list(self.format.openers)
        self.closers = list(self.format.closers)
        if self.format.suffixed:
            spelling = Spelling(self.format, trace.tokenizer.added_tokens, (), by_id=False)
            self.openers = [form for marker in self.openers for form in spelling.forms(marker)]
            self.closers = [form for marker in self.closers for form in spelling.forms(marker)]
        self.markers = frozenset([*self.format.reasoning_markers, *self.openers, *self.closers])
        self.has_loose_tag = has_loose_tag(self.text, self.lane.spans, self.format, self.markers)
        self.unseen = unseen_in(trace, has_end_of_turn=bool(self.boundaries("end_of_turn")))
        self.subjects = self._subjects()
        # Whether it is only assumed, from the format's default, that the output began inside or outside a block.
        self.assumed = self.start.assumed and not self.lane.by_server and not self.boundaries("opener")

    @cached_property
    def fixes(self) -> Fixes:
        trace = self.trace
        server = trace.server
        return Fixes(
            engine=self._engine or engine_named(server.engine or "" if server else ""),
            format=self.format,
            protocol=server.protocol if server else None,
            controls=self._controls,
            model=trace.provenance.model or trace.tokenizer.name,
            from_server=server is not None,
            is_own_run=trace.provenance.origin in ("generated", "recorded"),
            thinking_was_off=trace.request.thinking is False,
        )

    def _reading_of_content(self) -> Lane | None:
        """Parses a chat reply's `content` as raw output, or returns None if the server split off any reasoning.

        `content` need only begin the trace's text, since the server's parsed calls may follow it there.
        """
        chat = self.chat
        if not (chat and chat.content) or chat.reasoning.strip() or not self.text.startswith(chat.content):
            return None
        return read_with(self.format, self.trace.with_output(untokenised_text=chat.content))

    def _subjects(self) -> frozenset[Subject]:
        server = self.trace.server
        subjects: set[Subject] = set()
        if self.has_loose_tag:
            subjects.update(("loose tags", "markers"))
        if self.marked and self.marked.split.boundaries:
            subjects.add("markers")
        if self.has_loose_tag or self.lane.calls or (self.meant and self.meant.calls):
            subjects.add("calls")
        if self.trace.tokens:
            subjects.add("tokens")
        if server:
            subjects.add("server")
        if self.chat:
            subjects.add("chat")
        if server and (server.chunks or server.finishes or server.closed):
            subjects.add("stream")
        if len(self.trace.request.messages) > 1 or self.trace.request.losses:
            subjects.add("history")
        if self.training and self.training.ends_row:
            subjects.add("training row")
        return frozenset(subjects)

    def has_gap_in(self, start: int, end: int) -> bool:
        """Whether the copy leaves out text in this range, or at an edge of it."""
        return is_damaged(self.trace) or any(start <= gap <= end for gap in self.trace.coverage.gaps)

    @property
    def reader(self) -> str:
        """The name of whatever split the output, for use in the middle of a sentence."""
        if self.lane.by_server:
            return "the server"
        return "a reading with no parser" if self.lane.split.parser == "none" else code(self.lane.split.parser)

    @cached_property
    def misread(self) -> bool:
        """Whether a server, an engine or a known-faulty parser split the output differently than the model meant."""
        if self.meant is None or self.format.drops_native_reasoning:
            return False
        shown = self.lane.split
        meant = self.meant.split
        # Servers rewrite calls, and reasoning parsers leave them in the answer for a tool parser.
        answers_differ = not meant.tool_calls and shown.answer.split() != meant.answer.split()
        return answers_differ or shown.reasoning.split() != meant.reasoning.split()

    @cached_property
    def unsplit(self) -> bool:
        """Whether a chat server returned the reasoning block in `content`, markers and all."""
        if not self.chat or self.chat.reasoning.strip():
            return False
        markers = {boundary.text for boundary in self.boundaries("opener", "closer", "header")[:8]}
        return any(marker in self.chat.content for marker in markers)

    @property
    def ends_in_reasoning(self) -> bool:
        """Whether the output ends inside reasoning. With no raw output, a normal stop may have closed the block."""
        if self.meant:
            return self.meant.unclosed and bool(self.meant.split.reasoning or not self.assumed)
        return self.lane.unclosed and self.trace.ending.finish_reason not in ("stop", "tool_calls")

    @property
    def end_of_sent_reasoning(self) -> int:
        """Where a chat server's reasoning ends, if it kept the raw output to itself. Otherwise 0."""
        spans = self.spans("reasoning") if self.chat and self.meant is None else []
        return spans[-1].end if spans else 0

    @property
    def interrupted(self) -> bool:
        """The user stopped the run, or it is still going."""
        finish = self.trace.ending.finish_reason
        return finish == "stopped" or (finish is None and self.trace.provenance.origin == "generated")

    @property
    def has_answer(self) -> bool:
        return bool(self.chat.content.strip() if self.chat and self.lane is self.meant else self.lane.split.answer)

    @property
    def has_call(self) -> bool:
        left_in_answer = any(tool.opener in self.lane.split.answer for tool in self.format.tools)
        return bool(left_in_answer or self.lane.split.tool_calls or (self.chat and self.chat.tool_calls))

    def boundaries(self, *kinds: Kind) -> list[Boundary]:
        if self.marked is None:
            return []
        return [boundary for boundary in self.marked.split.boundaries if boundary.kind in kinds]

    def spans(self, role: Role) -> list[Span]:
        return [span for span in self.lane.spans if span.role == role]

    @cached_property
    def matches(self) -> list[MarkerMatch]:
        return find_markers(self.text, self.lane.spans, self.markers | markers_of(self.format), self.is_spelled)

    def strays(self, markers: Collection[str], *roles: Role) -> list[MarkerMatch]:
        """Returns the places where the model used one of `markers`, and the lane left it as text in a pane."""
        if not self.has_loose_tag:
            return []
        return [m for m in self.matches if m.marker in markers and m.role in (roles or PANES) and not m.literal]

    @cached_property
    def calls_in_reasoning(self) -> list[StrayCall]:
        spans = self.spans("reasoning") if self.has_loose_tag else []
        return list(stray_calls(self.text, spans, self.format, self.is_spelled))

    @cached_property
    def call_in_answer(self) -> StrayCall | None:
        """The first call left as text in the answer, or None. None too for an engine's lane with no tool parser."""
        answer = self.chat.content if self.chat else self.lane.split.answer
        if self.parser.engine and not self.parser.parses_calls:
            return None
        has_sign = "calls" in self.subjects and any_sign().occur_in(answer)
        if not (self.schemas or has_sign or may_hold_a_bare_call(answer) or self.format.messages):
            return None
        lane = NativeParser(self.trace).read() if self.chat and not self.parser.engine else self.lane
        spans = joined(span for span in lane.spans if span.role == "answer")
        if self.unsplit and self.meant and self.format.messages and self.meant.calls and not lane.calls:
            first = self.meant.calls[0]
            header = self.boundaries("header")[-1].text
            return StrayCall(first.start, first.end, header, first.syntax, [first], True, (first.call.name or "",))
        thought = [span for span in self.meant.spans if span.role == "reasoning"] if self.unsplit and self.meant else []
        strays = stray_calls(self.text, spans, self.format, self.is_spelled)
        found = next((stray for stray in strays if not any(s.start <= stray.start < s.end for s in thought)), None)
        if found or lane.calls or not spans:
            return found
        return bare_call(self.text, spans[-1], self.schemas, is_content=bool(self.chat))

    @cached_property
    def quoted_call_openers(self) -> list[Boundary]:
        """The call openers that the model only mentioned, but that were still taken to open a call."""
        calls = self.meant.calls if self.meant else []
        if not any(call.stops_at is not None for call in calls):
            return []
        text = self.text
        starts = [call.start for call in calls]
        following = ((mark, calls[bisect_left(starts, mark.end)]) for mark in self.boundaries("tool_opener"))
        return [mark for mark, call in following if call.call.name is None and is_spoken_of(text, mark.start, mark.end)]

    @cached_property
    def index(self) -> TokenIndex:
        return TokenIndex(self.trace.tokens or ())

    @property
    def last_word(self) -> Span | None:
        """The span of the output's last word, for findings that point at its end."""
        end = len(self.text.rstrip())
        words = self.text[max(end - 24, 0) : end].split()
        return Span("reasoning", end - len(words[-1]), end, "") if words else None

    def finding(self, name: str, message: str, fix: str, at: Place | None = None, *, warn: bool) -> Finding:
        severity: Severity = "warning" if warn else "info"
        message = message[0].upper() + message[1:]
        if at is None:
            return Finding(name, severity, message, fix)
        tokens = (self.index.first_at(at.start), self.index.first_after(at.end)) if self.trace.tokens else (None, None)
        return Finding(name, severity, message, fix, at.start, at.end, *tokens)

    def is_spelled(self, marker: str, position: int) -> bool:
        tokens = self.trace.tokens
        own_id = self.trace.tokenizer.added_tokens.get(marker)
        if not tokens or own_id is None:
            return False
        return tokens[min(self.index.first_at(position + len(marker) - 1), len(tokens) - 1)].id != own_id
