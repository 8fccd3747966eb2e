"""Related traces, and how they are related: branches, turns, samples, or the responses of one log."""

from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from playground.trace.values import Whole


@dataclass(frozen=True)
class Link:
    """A trace with no parent is a root. With a parent and no fork, it is that parent's next turn."""

    parent: Whole | None = None  # the index of an earlier trace
    fork: Whole | None = None  # the token at which a branch leaves its parent


class Member(Protocol):
    """The part of `Trace` that a set uses. Importing `Trace` itself here would be circular."""

    @property
    def trace_set(self) -> "TraceSet[Any]": ...

    @property
    def index(self) -> int: ...


M = TypeVar("M", bound=Member)


class TraceSet(Generic[M]):
    """The related traces that one trace file holds. Traces can be added, but never removed or reordered."""

    def __init__(self, *roots: M) -> None:
        self.traces: list[M] = []
        self.links: list[Link] = []
        self.saved_lanes: dict[int, list[str]] = {}  # by index: the lanes that a trace first opens with
        self.from_file = False  # it was opened from a trace file
        self.add(*roots)

    def add(self, *traces: M, parent: M | None = None, fork: int | None = None) -> None:
        """Add traces as siblings of each other.

        With no `parent` they are roots. With a `parent` and a `fork` they are branches that leave it at that token.
        With a `parent` alone they are its next turn.
        """
        link = Link(None if parent is None else parent.index, fork)
        for trace in traces:
            vars(trace).update(joined_set=self, index=len(self.traces))  # bypasses the frozen dataclass
            self.links.append(link)  # before the trace, so that another thread never sees a trace with no link
            self.traces.append(trace)

    def siblings_of(self, index: int) -> list[M]:
        """A trace and those that came with it: a response's choices, a batch's rows or one prompt's samples."""
        return [trace for trace in self.traces if self.links[trace.index] == self.links[index]]

    def lanes_of(self, index: int) -> list[str]:
        """The saved lanes of a trace. A branch with none of its own has its parent's."""
        while index not in self.saved_lanes:
            link = self.links[index]
            if link.parent is None or link.fork is None:
                return []
            index = link.parent
        return self.saved_lanes[index]


def own_set(trace: M) -> TraceSet[M]:
    """Give a trace that has joined no set one of its own. If another thread has just given it one, that one stays."""
    alone: TraceSet[M] = TraceSet()
    alone.links.append(Link())
    alone.traces.append(trace)
    joined: TraceSet[M] = vars(trace).setdefault("joined_set", alone)
    return joined
