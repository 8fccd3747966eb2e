"""The one state machine that reads every format: it runs over characters, with constant work for each."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from playground.parsing.calls.quoting import CallScanner, Lookahead, MarkerReading
from playground.parsing.format import Format
from playground.parsing.lane import Kind, Role, Span
from playground.parsing.markers import Spelling
from playground.parsing.states import (
    AFTER_CALL,
    ANSWER,
    BETWEEN,
    BRACKET,
    CALL,
    HEADER,
    REASONING,
    Move,
    Search,
    State,
    route,
)


@dataclass(slots=True)
class Delta:
    """The text that one chunk added."""

    reasoning: str = ""
    answer: str = ""
    tool_call: str = ""


class PaneText:
    """The text of one pane, stripped as it streams: trailing whitespace is held back until more text follows it."""

    __slots__ = ("_prefix", "_waiting", "parts")

    def __init__(self, prefix: str = "") -> None:
        self.parts: list[str] = []
        self._waiting: list[str] = []
        self._prefix = prefix

    def write(self, text: str) -> str:
        """Append text, and return the part that can be shown now."""
        shown = text.rstrip()
        if not shown:
            self._waiting.append(text)
            return ""
        trailing = text[len(shown) :] if shown is not text else ""
        if self._waiting:
            shown = "".join(self._waiting) + shown
            self._waiting.clear()
        if not self.parts:
            shown = (self._prefix + shown).lstrip()
        if trailing:
            self._waiting.append(trailing)
        self.parts.append(shown)
        return shown

    @property
    def text(self) -> str:
        return "".join(self.parts)


_WHY: dict[Kind, str] = {
    "opener": "opens reasoning",
    "closer": "closes reasoning",
    "wrapper": "frames the answer",
    "tool_opener": "opens a tool call",
    "tool_closer": "closes a tool call",
    "message_end": "ends a message",
    "end_of_turn": "ends the turn",
}
_NEVER_TEXT = MarkerReading(False, math.inf)  # the verdict when the output ends before any evidence: the marker is real

# A marker's kind, text and start. A plain tuple, because the garbage collector stops tracking those.
Mark = tuple[Kind, str, int]


class ContentEdge(NamedTuple):
    position: int
    after_marker: bool  # content starts with the next whole token, not with the one that overlaps `position`


class RawCall:
    """The text between a call's markers, or after its header."""

    def __init__(self, opener: str | None, header: str, start: int) -> None:
        self.opener = opener
        self.header = header
        self.start = start  # of its first visible character
        self.pane = PaneText()
        self.scanner = CallScanner(self.pane.parts)


class StateMachine:
    def __init__(self, format: Format, spelling: Spelling, states: dict[str, State], start: str, header: str = ""):
        """`header` is the part of a message header that the prompt already wrote."""
        self._format = format
        self._spelling = spelling
        self._states = states
        self.state = states[start]
        self.position = 0  # characters that have a role so far
        self.marks: list[Mark] = []
        self.content: ContentEdge | None = None
        self.reasoning = PaneText()
        self.answer = PaneText(format.answer_prefix)
        self.added_at: dict[int, str] = {}  # added tokens by position; the caller notes them before feeding
        self.header = [header]
        self.calls = [RawCall(self.state.opener, header, 0)] if self.state.role == CALL else []

        self._runs: list[tuple[Role, int, str, bool]] = []
        self._held = ""  # may be the start of a marker
        self._lookahead: Lookahead | None = None  # holds the text from a marker that may be only quoted
        self._verdicts: dict[re.Pattern[str], MarkerReading] = {}
        self._flowing: PaneText | None = None  # the pane for `feed`'s fast path; None if the next text must be scanned
        self._sent: dict[Role, list[str]] = {"reasoning": [], "answer": [], "tool_call": []}
        self._new_block = True
        self._content_settled = False
        self._header_start = 0
        self._call_depth = len(self.calls)
        self._after_call = AFTER_CALL
        if start == ANSWER or self.calls:
            self._settle_content(0)

    def feed(self, text: str) -> Delta:
        # Most tokens cannot begin a marker, and only lengthen the span that is open.
        pane = self._flowing
        if pane is None or self.state.find_candidate(text):
            return self._scan(self._held + text, final=False)
        self.position += len(text)
        if pane is self.reasoning:
            return Delta(pane.write(text), "", "")
        return Delta("", pane.write(text), "") if pane is self.answer else Delta("", "", pane.write(text))

    def finish(self, text: str = "") -> Delta:
        # Held text between messages is a cut-off header, not answer, unless it is a plain word with no marker before
        # it.
        if self.state.name == BETWEEN and self._held and (self.marks or not self._held.isalpha()):
            self._begin_header()
        delta = self._scan(self._held + text, final=True)
        if self.state.name == HEADER:
            self._end_header()
        elif self.state.role == "answer":
            self._settle_content(0)
        return delta

    @property
    def has_called(self) -> bool:
        return bool(self.calls)

    def spans(self, first: int = 0) -> list[Span]:
        spans = []
        end = self.position
        for role, start, why, new in reversed(self._runs[first:]):
            spans.append(Span(role, start, end, why, new))
            end = start
        return spans[::-1]

    def _scan(self, text: str, final: bool) -> Delta:
        """Give roles to text, from one candidate marker to the next. An end that may become a marker is held."""
        if lookahead := self._lookahead:
            verdict = lookahead.feed(text)
            if not (verdict or final):
                return Delta()
            self._lookahead = None
            self._verdicts[lookahead.evidence] = verdict or _NEVER_TEXT
            text = "".join(lookahead.held) + (text if verdict else "")
        self._held = ""
        written = cursor = 0
        base = self.position
        ahead: dict[Search, int] = {}
        while (cursor := self._next_candidate(text, cursor, ahead)) < len(text):
            state = self.state
            if not final and len(text) - cursor < state.longest_marker and text[cursor:] in state.prefixes:
                self._held = text[cursor:]
                break
            marker = self._marker_at(text, cursor, base + cursor)
            if marker or state.on_text:
                self._write(text[written:cursor])
                written = cursor
            if marker and not self._may_be_text(state.moves[marker], text, cursor, final):
                self._take(marker, state.moves[marker])
                written = cursor = cursor + len(marker)
            elif self._lookahead:
                written = len(text)
                break
            else:
                if state.on_text:
                    self._leave_blank_state(state.on_text)
                cursor += len(marker) or not state.on_text
        self._write(text[written : len(text) - len(self._held)])
        if self._held or self._lookahead:
            self._flowing = None
        sent = self._sent
        delta = Delta("".join(sent["reasoning"]), "".join(sent["answer"]), "".join(sent["tool_call"]))
        for parts in sent.values():
            parts.clear()
        return delta

    def _next_candidate(self, text: str, cursor: int, ahead: dict[Search, int]) -> int:
        """The next place that may change the state, or the text's end.

        `ahead` keeps where each search last stopped, so that none passes over the same text twice.
        """
        nearest = len(text)
        if cursor == nearest:
            return nearest
        for search in self.state.searches:
            place = ahead.get(search, -1)
            if place < cursor:
                found = search(text, cursor)
                place = found.start() if found else len(text)
                ahead[search] = place
            if place < nearest:
                nearest = place
        return nearest

    def _marker_at(self, text: str, cursor: int, position: int) -> str:
        by_beginning = self.state.by_beginning
        for marker in by_beginning.get(text[cursor : cursor + 2]) or by_beginning.get(text[cursor]) or ():
            if text.startswith(marker, cursor) and self._spelling.stands_at(marker, position, self.added_at):
                return marker
        return ""

    def _may_be_text(self, move: Move, text: str, cursor: int, final: bool) -> bool:
        """Whether the marker is only quoted or mentioned.

        If `text` cannot tell yet, start a lookahead and return True.
        """
        in_call = self.state.role == CALL and move is not BRACKET
        if not (evidence := self.calls[-1].scanner.evidence if in_call else move.unless):
            return False
        verdict = self._verdicts.get(evidence)
        if verdict is None or verdict.until <= self.position:
            lookahead = Lookahead(evidence, self.position)
            verdict = lookahead.feed(text, cursor)
            if not verdict and not final:
                self._lookahead = lookahead
                return True
            verdict = verdict or _NEVER_TEXT
            self._verdicts[evidence] = verdict
        return verdict.is_text

    def _write(self, text: str) -> None:
        """Give text the role of the current state."""
        if not text:
            return
        state = self.state
        role = self.state.role
        if role == "marker":
            self._advance(role, text, state.why)
            self.header.append(text)
            return
        if role == "reasoning":
            pane = self.reasoning
        elif role == "answer":
            pane = self.answer
        else:
            pane = self.calls[-1].pane
        if role == CALL and not pane.parts:
            self.calls[-1].start = self.position + len(text) - len(text.lstrip())
        if self._new_block and pane.parts:
            pane.write("\n")
        self._advance(role, text, state.why, self._new_block)
        self._sent[role].append(pane.write(text))
        self._new_block = False
        self._flowing = pane if pane.parts or role != CALL else None

    def _advance(self, role: Role, text: str, why: str, new: bool = False) -> None:
        if new or not self._runs or self._runs[-1][0] != role or self._runs[-1][2] != why:
            self._runs.append((role, self.position, why, new))
        self.position += len(text)

    def _enter(self, name: str) -> None:
        self.state = self._states[name]
        self._flowing = None

    def _leave_blank_state(self, name: str) -> None:
        if name == ANSWER:
            self._settle_content(self.position if self.state.name == BETWEEN and self.marks else 0)
        self._enter(name)

    def _settle_content(self, position: int, after_marker: bool = False) -> None:
        """Fix where content starts, at `position` unless already known. No later opener or closer changes it."""
        self.content = self.content or ContentEdge(position, after_marker)
        self._content_settled = True

    def _take(self, marker: str, move: Move) -> None:
        if move.kind == "header":
            self._take_header(marker, move)
        elif move is BRACKET:
            self._write(marker)
            if self.calls[-1].scanner.complete:
                self._enter(self._after_call)
        elif self._nests(move):
            self._write(marker)
        else:
            self._take_boundary(marker, move)

    def _take_boundary(self, marker: str, move: Move) -> None:
        if self.state.name == HEADER:
            self._end_header()
        start = self.position
        was_reasoning = self.state.role == "reasoning"
        self.marks.append((move.kind, marker, start))
        self._advance("end_of_turn" if move.kind == "end_of_turn" else "marker", marker, _WHY[move.kind], new=True)
        following = move.to or self.state.name

        if move.kind in ("opener", "closer"):
            self._new_block |= was_reasoning != (move.kind == "opener")
            if not self._content_settled:
                self.content = ContentEdge(self.position, True) if move.kind == "closer" else None
        elif move.kind in ("wrapper", "tool_opener") and move.then != REASONING:
            self._settle_content(start if was_reasoning else 0)
        if move.kind == "tool_opener":
            self._after_call = move.then
            self._call_depth = 1
            self._new_block = True
            self.calls.append(RawCall(self._states[following].opener, "", self.position))
        elif move.kind == "tool_closer":
            following = self._after_call
            self._new_block = False
        elif following == BETWEEN:
            self._new_block = True
        self._enter(following)

    def _nests(self, move: Move) -> bool:
        """Update the nesting depth of calls, and return whether this marker is nested in a call and so is only text."""
        if move.kind == "tool_closer":
            self._call_depth -= 1
            return self._call_depth > 0
        if move.kind == "tool_opener" and self.state.role == CALL and self.state.has_tool_closer:
            self._call_depth += 1
            return True
        return False

    def _take_header(self, marker: str, move: Move) -> None:
        if self.state.name != HEADER:
            self._begin_header()
        self._write(marker)
        if move.to == HEADER:
            return
        assert self._format.messages
        pane = route(self._format.messages, "".join(self.header), marker)
        self._end_header()
        if pane != REASONING:
            self._settle_content(self.position, after_marker=True)
        if pane == CALL:
            self.calls.append(RawCall(None, "".join(self.header), self.position))
        self._enter(pane)

    def _begin_header(self) -> None:
        self.header = [""]
        self._header_start = self.position
        self._new_block = True
        self._enter(HEADER)

    def _end_header(self) -> None:
        """Record the header as one boundary. `header[0]` is left out, since it is the part that the prompt wrote."""
        if text := "".join(self.header[1:]):
            self.marks.append(("header", text, self._header_start))
