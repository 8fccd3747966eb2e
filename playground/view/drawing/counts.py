"""The figures above the panes and the ribbon: tokens, seconds and speed."""

from collections.abc import Sequence

from playground.parsing.lane import Role, Span, TokenIndex
from playground.trace import Trace
from playground.view.patches import Json


class Counts:
    """Counts a lane's tokens and seconds as it grows. An update's cost does not depend on the spans before it."""

    def __init__(self, trace: Trace, index: TokenIndex | None) -> None:
        self._trace = trace
        self._index = index
        self._reasoning = _Tally("reasoning")
        self._answer = _Tally("answer")

    def update(self, spans: Sequence[Span], replayed: int | None = None) -> Json:
        """Returns the current counts. `spans` are the new spans, after the last old one, which may have grown."""
        seconds = self._trace.output.token_seconds
        index = self._index
        first = self._trace.fork or 0
        last = min(len(seconds), replayed or len(seconds)) - 1
        counts: Json = {"seconds": round(seconds[last], 1) if last >= 0 else None}
        if index is None:
            return counts
        counts |= {"reasoning": self._reasoning.update(spans, index), "answer": self._answer.update(spans, index)}
        thought = index.first_after(self._reasoning.end)
        if 0 < thought <= len(seconds):
            # excludes the time spent reading the prompt
            counts["reasoningSeconds"] = round(seconds[thought - 1] - seconds[0], 1)
        if first < last and seconds[first] < seconds[last]:
            counts["rate"] = round((last - first) / (seconds[last] - seconds[first]), 1)
        return counts


class _Tally:
    def __init__(self, role: Role) -> None:
        self._role: Role = role
        self._recent: list[Span] = []  # the last span, and the one before, which may share a token with it
        self._earlier_tokens = 0

    @property
    def end(self) -> int:
        return self._recent[-1].end if self._recent else 0

    def update(self, spans: Sequence[Span], index: TokenIndex) -> int:
        kept = [span for span in self._recent if not spans or span.start < spans[0].start]
        own = kept + [span for span in spans if span.role == self._role]
        total = self._earlier_tokens + index.count(own, self._role)
        self._recent = own[-2:]
        self._earlier_tokens = total - index.count(self._recent, self._role)
        return total
