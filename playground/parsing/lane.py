"""A lane: one parser's reading of a trace."""

import reprlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from itertools import accumulate
from operator import attrgetter
from typing import Literal, NamedTuple

from playground.errors import InputError
from playground.parsing.calls.decode import DecodedCall
from playground.trace import Token, ToolCall
from playground.trace.record import REPLACEMENT

# Only an engine's or a server's lane has "lost" text: ours give every character a place.
Role = Literal["reasoning", "answer", "tool_call", "marker", "end_of_turn", "lost"]
Kind = Literal["opener", "closer", "wrapper", "tool_opener", "tool_closer", "header", "message_end", "end_of_turn"]


class Span(NamedTuple):
    role: Role
    start: int
    end: int
    why: str
    new_block: bool = False  # it begins a message or a call of its own


@dataclass(frozen=True)
class Boundary:
    """A marker that a parser found. Ranges exclude their end; `start` and `end` count code points."""

    kind: Kind
    text: str
    start: int
    end: int
    token_start: int | None
    token_end: int | None


@dataclass(frozen=True)
class Split:
    """An output, as one parser divides it."""

    parser: str
    reasoning: str = ""
    answer: str = ""
    tool_calls: list[str] = field(default_factory=list)
    reasoning_tokens: int | None = None
    content_start: int | None = None
    boundaries: list[Boundary] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)  # `tool_calls` decoded; one text there may list several

    def __repr__(self) -> str:
        """As a dataclass's repr, but with long strings and lists shortened."""
        short = reprlib.Repr()
        short.maxstring = short.maxother = 200
        return f"Split({', '.join(f'{each.name}={short.repr(getattr(self, each.name))}' for each in fields(self))})"


class Fault(NamedTuple):
    """Text that an engine or a server mishandled, and where in the output."""

    kind: Literal["lost", "doubled", "leaked", "invented", "renamed", "changed"]
    text: str
    start: int
    end: int


class CallFault(Fault):
    """A call that an engine or a server did not return as the model wrote it."""


@dataclass(frozen=True)
class Lane:
    split: Split
    spans: list[Span] = field(default_factory=list)  # in order; each character is in exactly one
    start: Literal["open", "closed", "silent"] = "silent"
    assumed_start: bool = False
    unclosed: bool = False  # the output ends inside reasoning
    notes: list[str] = field(default_factory=list)
    version: str | None = None
    faults: list[Fault] = field(default_factory=list)
    error: str | None = None  # why this parser could not read the trace
    by_server: bool = False  # a server made this split
    calls: list[DecodedCall] = field(default_factory=list)  # the split's calls, with their positions

    def or_raise(self) -> "Lane":
        if self.error:
            raise InputError(self.error)
        return self


class TokenIndex:
    """Token positions from character positions. Every token of a split character overlaps that character."""

    def __init__(self, tokens: Iterable[Token] = ()) -> None:
        self.starts: list[int] = []
        self.ends: list[int] = []
        self.length = 0
        self.partial = False
        self.extend(list(tokens))

    def extend(self, tokens: Sequence[Token]) -> None:
        if len(tokens) < 2 or self.partial or any(map(attrgetter("partial"), tokens)):
            for token in tokens:
                self.add(token)
            return
        edges = list(accumulate([len(token.text) for token in tokens], initial=self.length))
        self.starts += edges[:-1]
        self.ends += edges[1:]
        self.length = edges[-1]

    def add(self, token: Token) -> None:
        start = self.length
        text = token.text
        self.length = end = start + len(text)
        if self.partial and len(text) > 1 and text[0] == REPLACEMENT:
            start += 1  # the leading U+FFFD stands for the previous token's unfinished character
        self.partial = token.partial
        self.starts.append(start)
        self.ends.append(end + token.partial)

    def first_at(self, position: int) -> int:
        """The first token that overlaps the character at `position`."""
        return bisect_right(self.ends, position) if position else 0

    def first_after(self, position: int) -> int:
        """The first token that lies wholly at or after `position`."""
        return bisect_left(self.starts, position)

    def count(self, spans: Iterable[Span], role: Role) -> int:
        total = counted = 0
        for span in spans:
            if span.role == role:
                first = max(self.first_at(span.start), counted)
                last = self.first_after(span.end)
                total += max(last - first, 0)
                counted = last
        return total


def boundary_at(kind: Kind, text: str, start: int, index: TokenIndex | None) -> Boundary:
    end = start + len(text)
    tokens = (index.first_at(start), index.first_after(end)) if index else (None, None)
    return Boundary(kind, text, start, end, *tokens)
