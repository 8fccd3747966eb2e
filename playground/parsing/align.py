"""Finding character positions for a split that came without them, as an engine's or a server's does."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from playground.parsing.calls.decode import DecodedCall, decode_returned
from playground.parsing.calls.pairing import change_in, identity, pair_calls
from playground.parsing.calls.returned import ReturnedCall
from playground.parsing.format import Format
from playground.parsing.lane import Boundary, CallFault, Fault, Kind, Lane, Role, Span, Split, TokenIndex, boundary_at
from playground.parsing.matching import (
    Extra,
    MatchedPiece,
    TimedDelta,
    format_in,
    is_ambiguous,
    match,
    segments_of,
    squeeze,
)
from playground.parsing.reader import read_with
from playground.trace import ToolCall, Trace

_FIELDS = ("reasoning", "answer", "tool_call")
_WHY: dict[Role, str] = {
    "reasoning": "returned as reasoning",
    "answer": "returned as content",
    "tool_call": "returned as a tool call",
    "marker": "taken as framing",
    "end_of_turn": "ends the turn",
    "lost": "returned in no field",
}
_NEARBY = 256  # how many characters to search, either side of extra text, for the text that it repeats


# Returns the deltas in which a parser sent its split. It may run the parser again, so it is called only when equal
# texts make the alignment ambiguous.
Deltas = Callable[[], Sequence[TimedDelta]]


def align(
    trace: Trace, split: Split, expected: Format | None = None, parses_calls: bool = False, deltas: Deltas = tuple
) -> Lane:
    """Find the split's strings in the trace's raw output, and name what was lost, doubled, leaked or invented."""
    return Aligner(trace, expected, parses_calls).lane(split, deltas)


class Aligner:
    """Aligns another parser's split with a trace's raw output.

    Our own parse of the output decides what is a marker. Where the same text occurs twice, the other parser's deltas
    decide which occurrence it returned.
    """

    def __init__(self, trace: Trace, expected: Format | None = None, parses_calls: bool = False) -> None:
        self._parses_calls = parses_calls
        self.format = format_in(trace, expected).model_copy(update={"requires_tokens": False})
        self.ours = read_with(self.format, trace)
        self._trace = trace
        self._text = trace.text or ""

    def lane(self, split: Split, deltas: Deltas = tuple) -> Lane:
        pairs = pair_calls(self.ours.split.calls, split.calls)
        lane = self._lane_of_text(split, [self.ours.calls[number] for number in pairs.values()], deltas)
        of_calls = list(self._call_faults(split.calls, pairs, lane.spans))
        # Lost calls, in order. Their text is not reported a second time as lost text.
        lost = [fault for fault in of_calls if fault.kind == "lost"]
        of_text = [fault for fault in lane.faults if fault.kind != "lost" or not _overlaps(fault, lost)]
        calls = [_explained(call).at(*self._place(pairs.get(number))) for number, call in enumerate(split.calls)]
        return replace(lane, faults=sorted([*of_text, *of_calls], key=lambda fault: fault.start), calls=calls)

    def _place(self, number: int | None) -> tuple[int, int]:
        written = None if number is None else self.ours.calls[number]
        return (written.start, written.end) if written else (len(self._text), len(self._text))

    def _call_faults(self, returned: list[ToolCall], pairs: dict[int, int], spans: list[Span]) -> Iterator[Fault]:
        """Yield a fault for each call that was invented, doubled, renamed, changed, leaked or lost.

        Only calls that we can decode are judged. What a parser does with a malformed call is its own choice.
        """
        written = self.ours.split.calls
        numbers = {identity(call): number for number, call in enumerate(written)}
        all_decode = bool(written) and all(call.arguments is not None for call in written)
        for number, call in enumerate(returned):
            if number not in pairs:
                original = numbers.get(identity(call))
                if original is not None or all_decode:
                    yield CallFault("invented" if original is None else "doubled", call.text, *self._place(original))
                continue
            meant = written[pairs[number]]
            if meant.arguments is not None and meant.name != call.name:
                yield CallFault("renamed", f"{meant.name} to {call.name or 'nothing'}", *self._place(pairs[number]))
            elif change := change_in(meant, call, self._parses_calls or bool(self._trace.request.tools)):
                yield CallFault("changed", change, *self._place(pairs[number]))
        paired = {*pairs.values()}
        for number, decoded in enumerate(self.ours.calls):
            if number not in paired and decoded.call.arguments is not None:
                role = spans[bisect_right(spans, decoded.start, key=lambda span: span.start) - 1].role
                if self._parses_calls or returned or role not in ("reasoning", "answer"):
                    yield CallFault("leaked" if role == "answer" else "lost", decoded.call.text, *self._place(number))

    def _lane_of_text(self, split: Split, returned_calls: list[DecodedCall], deltas: Deltas) -> Lane:
        ours = self.ours
        if _contents(split) == _contents(ours.split):
            placed = {name: getattr(ours.split, name) for name in ("reasoning_tokens", "content_start", "boundaries")}
            return Lane(replace(split, **placed), ours.spans, unclosed=ours.unclosed)

        returned = replace(split, answer=split.answer.removeprefix(self.format.answer_prefix))
        segments = list(segments_of(self._text, ours))
        timed = deltas() if is_ambiguous(self._text, segments) else ()
        pieces, extras = match(self._text, segments, returned, timed if _add_up_to(timed, returned) else ())
        firsts = (bisect_right(segments, call.start, key=lambda segment: segment.start) for call in returned_calls)
        roles = self._roles(pieces, {segments[first - 1].call for first in firsts}, bool(split.tool_calls))
        index = None if self._trace.tokens is None else TokenIndex(self._trace.tokens)
        spans = list(_spans(pieces, roles))
        boundaries = list(self._boundaries(pieces, roles, index))
        split = replace(split, boundaries=boundaries)
        if index:
            start = self._content_start(spans, boundaries, index)
            split = replace(split, reasoning_tokens=index.count(spans, "reasoning"), content_start=start)
        faults = [*self._losses(spans), *self._leaks(pieces), *map(self._explain, extras)]
        unclosed = bool(split.reasoning) and not split.answer and not split.tool_calls and ours.unclosed
        return Lane(split, spans, unclosed=unclosed, faults=sorted(faults, key=lambda fault: fault.start))

    def _roles(self, pieces: list[MatchedPiece], calls: set[int], has_calls: bool) -> list[Role]:
        """The role of each piece.

        Text is decided first, since a dropped tag or whitespace depends on its neighbours.
        """
        settled = [self._role_of_text(piece, calls, has_calls) for piece in pieces]
        texts: list[Role | None] = [role if role not in ("marker", "end_of_turn") else None for role in settled]
        before = [None, *_carried(texts)]
        after = _carried(texts[::-1])[::-1]
        padded = [None, *texts, None]
        roles: list[Role] = []
        for number, (piece, role) in enumerate(zip(pieces, settled, strict=True)):
            if role is None and piece.segment.tag:
                role = "marker" if self._divides(self._raw(piece), before[number], after[number]) else "lost"
            roles.append(role or padded[number] or padded[number + 2] or piece.segment.hint)
        return roles

    def _divides(self, tag: str, before: Role | None, after: Role | None) -> bool:
        """Whether the parser treated a dropped tag as a boundary between fields, and did not just delete it."""
        if before == "answer" and after is None:
            return tag not in self.format.reasoning_markers
        return before is None or (before != after and not (before == "reasoning" and tag in self.format.openers))

    def _role_of_text(self, piece: MatchedPiece, calls: set[int], has_calls: bool) -> Role | None:
        hint = piece.segment.hint
        if piece.role or hint not in _FIELDS:
            return piece.role or hint
        # A call comes back rewritten as JSON and matches no raw text, so it takes the position of the paired call in
        # our parse.
        if hint == "tool_call" and piece.segment.call in calls:
            return "tool_call"
        if piece.segment.tag or self._raw(piece).isspace():
            return None
        return "tool_call" if has_calls and hint == "answer" and not self.ours.split.tool_calls else "lost"

    def _raw(self, piece: MatchedPiece | Span) -> str:
        return self._text[piece.start : piece.end]

    def _boundaries(
        self, pieces: list[MatchedPiece], roles: list[Role], index: TokenIndex | None
    ) -> Iterator[Boundary]:
        def marker_of(pair: tuple[MatchedPiece, Role]) -> object:
            piece, role = pair
            return role in ("marker", "end_of_turn") and (piece.segment.boundary or (piece.segment.tag and piece))

        for marker, group in groupby(zip(pieces, roles, strict=True), marker_of):
            if marker:
                parts = [piece for piece, _ in group]
                text = self._text[parts[0].start : parts[-1].end]
                kind = marker.kind if isinstance(marker, Boundary) else self._kind_of(text)
                yield boundary_at(kind, text, parts[0].start, index)

    def _kind_of(self, tag: str) -> Kind:
        if tag in self.format.openers:
            return "opener"
        return "closer" if tag in self.format.closers else "wrapper"

    def _content_start(self, spans: list[Span], boundaries: list[Boundary], index: TokenIndex) -> int | None:
        written = [span for span in spans if span.role in _FIELDS and not self._raw(span).isspace()]
        first = next((span for span in written if span.role != "reasoning"), None)
        position = first.start if first else len(self._text)
        reasoned = max((span.end for span in written if span.role == "reasoning" and span.end <= position), default=0)
        between = [mark for mark in boundaries if reasoned <= mark.start < position]
        if closers := [mark for mark in between if mark.kind == "closer" or (mark.kind == "header" and first)]:
            return index.first_after(closers[-1].end)
        if first is None:
            return None
        return index.first_at(between[0].start if between else position) if reasoned else 0

    def _losses(self, spans: list[Span]) -> Iterator[Fault]:
        for span in spans:
            if span.role != "lost":
                continue
            if text := self._raw(span).strip():
                start = self._text.index(text, span.start)
                yield Fault("lost", text, start, start + len(text))

    def _leaks(self, pieces: list[MatchedPiece]) -> Iterator[Fault]:
        """Yield a fault for each marker returned as text, except call markers, which are left in for a tool parser."""
        calls = {edge for span in self.ours.spans if span.role == "tool_call" for edge in (span.start, span.end)}
        for marker, group in groupby(pieces, lambda piece: piece.role and piece.segment.boundary):
            if marker and not marker.kind.startswith("tool") and calls.isdisjoint((marker.start, marker.end)):
                parts = list(group)
                yield Fault("leaked", self._text[parts[0].start : parts[-1].end], parts[0].start, parts[-1].end)

    def _explain(self, extra: Extra) -> Fault:
        text, position = extra
        low = max(position - len(text) - _NEARBY, 0)
        high = position + len(text) + _NEARBY
        start = self._text.rfind(text, low, position + len(text))
        start = start if start >= 0 else self._text.find(text, low, high)
        if start >= 0:
            marks = self.ours.split.boundaries
            earlier = bisect_right(marks, start, key=lambda mark: mark.start)
            in_marker = earlier and start + len(text) <= marks[earlier - 1].end
            return Fault("leaked" if in_marker else "doubled", text, start, start + len(text))
        from_prompt = text in (self._trace.prompt.text or "")[-len(text) - _NEARBY :]
        return Fault("doubled" if from_prompt and not low else "invented", text, position, position)


def _add_up_to(deltas: Sequence[TimedDelta], split: Split) -> bool:
    """Whether the deltas join to the split's reasoning and answer. If not, they are no use for placing its text."""
    reasoning = "".join(delta.reasoning for delta in deltas)
    answer = "".join(delta.answer for delta in deltas)
    return squeeze(reasoning) == squeeze(split.reasoning) and squeeze(answer) == squeeze(split.answer)


def _overlaps(fault: Fault, others: list[Fault]) -> bool:
    before = bisect_left(others, fault.end, key=lambda other: other.start)
    return before > 0 and others[before - 1].end > fault.start


def _explained(call: ToolCall) -> DecodedCall:
    whole = decode_returned(call.text)
    return whole if whole.call == call else ReturnedCall(call.name or "", call.text).decoded()


def _carried(roles: list[Role | None]) -> list[Role | None]:
    """`roles`, with each None replaced by the last role before it."""
    carried: list[Role | None] = []
    last = None
    for role in roles:
        last = role or last
        carried.append(last)
    return carried


def _contents(split: Split) -> tuple[str, str, int]:
    return squeeze(split.reasoning), squeeze(split.answer), len(split.calls)


def _spans(pieces: list[MatchedPiece], roles: list[Role]) -> Iterator[Span]:
    def run_of(pair: tuple[MatchedPiece, Role]) -> tuple[Role, object]:
        piece, role = pair
        return role, piece.segment.call if role == "tool_call" else piece.segment.boundary

    for (role, marker), group in groupby(zip(pieces, roles, strict=True), run_of):
        parts = [piece for piece, _ in group]
        leaked = isinstance(marker, Boundary) and role in _FIELDS
        why = f"a marker, {_WHY[role]}" if leaked else _WHY[role]
        yield Span(role, parts[0].start, parts[-1].end, why, role == "tool_call")
