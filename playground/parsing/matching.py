"""Which characters of the raw output a parser returned, and in which field. Whitespace is never compared."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from playground.parsing.format import Format
from playground.parsing.lane import Boundary, Lane, Role, Split, TokenIndex
from playground.parsing.registry import builtin_format, is_builtin, sound_formats
from playground.trace import Token, Trace

TAG = re.compile(r"<[^<>\s][^<>\n]{0,62}>|\[/?[A-Z_]{3,32}\]|◁/?\w{1,32}▷")


class Segment(NamedTuple):
    start: int
    end: int
    hint: Role  # the role that our own parser gives it
    boundary: Boundary | None = None  # the marker of ours that it is part of
    tag: bool = False  # it looks like a marker, whether or not our parser takes it for one
    call: int = 0  # how many tool calls have begun


def format_in(trace: Trace, expected: Format | None = None) -> Format:
    """The format that an output is written in: the expected one, unless only another's markers appear."""
    text = trace.text or ""
    if expected is None and trace.parser and is_builtin(trace.parser):
        named = builtin_format(trace.parser)
        expected = named if named.reasoning_markers else None
    formats = sound_formats()
    markers = {marker for format in (*formats, *filter(None, [expected])) for marker in format.reasoning_markers}
    present = {marker for marker in markers if marker in text}
    if expected and (not present or not expected.reasoning_markers or present & set(expected.reasoning_markers)):
        return expected
    return max(formats, key=lambda format: len(present.intersection(format.reasoning_markers)))


def segments_of(text: str, ours: Lane) -> Iterator[Segment]:
    boundaries = iter(ours.split.boundaries)
    boundary = next(boundaries, None)
    calls = 0
    for span in ours.spans:
        while boundary and boundary.end <= span.start:
            boundary = next(boundaries, None)
        if span.role == "tool_call" and (span.new_block or not calls):
            calls += 1
        whole = Segment(span.start, span.end, span.role, None, False, calls)
        if boundary and boundary.start <= span.start:
            whole = whole._replace(boundary=boundary)
        cursor = span.start
        for tag in TAG.finditer(text, span.start, span.end):
            if tag.start() > cursor:
                yield whole._replace(start=cursor, end=tag.start())
            yield whole._replace(start=tag.start(), end=tag.end(), tag=True)
            cursor = tag.end()
        if cursor < span.end:
            yield whole._replace(start=cursor)


_PROBE = 8  # characters that must agree before two texts count as back in step
_NEAR = 96  # how many characters ahead in a field to search for a probe
_FAR_PROBE = 32  # characters that must agree beyond that distance
_FAR_SEARCHES = 32  # the most searches beyond `_NEAR` in one match, to keep the work linear
_HELD_BACK = 1_024  # the most characters that a parser is assumed to hold back, to keep the work linear
_MOST_REPEATS = 256


class MatchedPiece(NamedTuple):
    start: int
    end: int
    role: Role | None  # None: in no field
    segment: Segment


class Extra(NamedTuple):
    """Text in a field with no counterpart at its place in the output."""

    text: str
    position: int


class TimedDelta(NamedTuple):
    """What a parser sent at once, and how many characters of the output it had seen by then."""

    reasoning: str
    answer: str
    seen: int


def timed_deltas(texts: Iterable[tuple[str, str]], ends: Iterable[int], tokens: Sequence[Token]) -> list[TimedDelta]:
    """Pair each delta's (reasoning, answer) in `texts` with its position. `ends` counts the tokens up to each delta."""
    seen = [0, *TokenIndex(tokens).ends]
    return [TimedDelta(*text, seen[min(end, len(tokens))]) for text, end in zip(texts, ends, strict=False)]


def squeeze(text: str) -> str:
    return "".join(text.split())


class _Field:
    def __init__(self, role: Role, original: str, deltas: list[tuple[str, int]]) -> None:
        self.role = role
        self._original = original
        self.text = squeeze(original)
        self.cursor = 0
        self.end = 0  # where its last match ends in the raw output
        self._delta_ends = list(accumulate(len(squeeze(text)) for text, _ in deltas))
        self._seen = [seen for _, seen in deltas]

    def seen_by_cursor(self) -> int | None:
        """How much of the output the parser had seen when it sent the character at the cursor."""
        delta = bisect_right(self._delta_ends, self.cursor)
        return self._seen[delta] if delta < len(self._seen) else None

    @cached_property
    def _offsets(self) -> list[int]:
        return _visible(self._original, 0, len(self._original))

    def skip_to(self, cursor: int) -> str:
        skipped = self._original[self._offsets[self.cursor] : self._offsets[cursor - 1] + 1]
        self.cursor = cursor
        return skipped


def _visible(text: str, start: int, end: int) -> list[int]:
    return [position for position in range(start, end) if not text[position].isspace()]


def is_ambiguous(text: str, segments: list[Segment]) -> bool:
    """Whether some text stands in two places, so that a field alone cannot tell which of them it holds."""
    squeezed = (squeeze(text[segment.start : segment.end]) for segment in segments)
    texts = [raw for raw in squeezed if raw]
    return len(set(texts)) < len(texts)


def match(
    text: str, segments: list[Segment], split: Split, deltas: Sequence[TimedDelta] = ()
) -> tuple[list[MatchedPiece], list[Extra]]:
    """Match the split's reasoning and answer to the segments. Returns the placed pieces, and any text left over.

    Three strategies are tried until one uses up both fields: each segment in the field that our parser gave it, whole
    segments in either field, and single characters. If `deltas` are known, the first two are tried with their timing
    first.
    """
    attempts = [("hinted", deltas), ("whole", deltas)] if deltas else []
    attempts += [("hinted", ()), ("whole", ()), ("characters", ())]
    repeats = _repeats(text, segments)
    for freedom, timing in attempts:
        matcher = _Matcher(text, split, freedom, timing)
        for segment, repeated in zip(segments, repeats, strict=True):
            matcher.place(segment, repeated)
        if not matcher.unspent:
            break
    return matcher.pieces, matcher.extras + [Extra(rest.skip_to(len(rest.text)), rest.end) for rest in matcher.unspent]


def _repeats(text: str, segments: list[Segment]) -> list[int]:
    """For each marker, how many equal ones follow it with only whitespace between."""
    counts: list[int] = []
    following = ""
    run = 0
    for segment in reversed(segments):
        raw = text[segment.start : segment.end].strip()
        if raw:
            run = run + 1 if segment.boundary and raw == following else 0
            following = raw
        counts.append(min(run, _MOST_REPEATS) if raw else 0)
    return counts[::-1]


class _Matcher:
    def __init__(self, text: str, split: Split, freedom: str, deltas: Sequence[TimedDelta]) -> None:
        self._text = text
        self._freedom = freedom
        self._fields = [
            _Field("reasoning", split.reasoning, [(delta.reasoning, delta.seen) for delta in deltas]),
            _Field("answer", split.answer, [(delta.answer, delta.seen) for delta in deltas]),
        ]
        self._divisible = {"reasoning", "answer"} if split.tool_calls else {"reasoning", "answer", "tool_call"}
        self._current: _Field | None = None
        self._far_searches = _FAR_SEARCHES
        self.pieces: list[MatchedPiece] = []
        self.extras: list[Extra] = []

    @property
    def unspent(self) -> list[_Field]:
        return [field for field in self._fields if field.cursor < len(field.text)]

    def place(self, segment: Segment, repeats: int) -> None:
        raw = squeeze(self._text[segment.start : segment.end])
        fields = sorted(self.unspent, key=lambda field: (field.role != segment.hint, field is not self._current))
        if self._freedom == "hinted":
            fields = [field for field in fields if field.role == segment.hint]
        taker = next((field for field in fields if self._holds(field, segment, raw, repeats)), None)
        if taker:
            self._take(taker, len(raw), segment.start, segment.end, segment)
        elif self._freedom == "characters" and raw and not segment.tag and segment.hint in self._divisible:
            self._place_characters(segment, raw, fields)
        else:
            self.pieces.append(MatchedPiece(segment.start, segment.end, None, segment))

    def _holds(self, field: _Field, segment: Segment, raw: str, repeats: int) -> bool:
        """Whether the field's next text is this segment, and not an equal one elsewhere."""
        if not raw or not field.text.startswith(raw, field.cursor):
            return False
        seen = field.seen_by_cursor()
        if seen is None:  # of equal markers, a parser takes the first and leaks the rest
            return field.text.startswith(raw * (1 + repeats), field.cursor)
        if seen <= segment.start:  # it was sent before the parser got this far
            return False
        # Assume that the parser sent the latest of the equal texts that it had seen.
        written = self._text[segment.start : segment.end].strip()
        later = self._text.count(written, segment.end, min(seen + len(written) - 1, segment.end + _HELD_BACK))
        return field.text.startswith(raw * (1 + later), field.cursor)

    def _take(self, field: _Field, count: int, start: int, end: int, segment: Segment) -> None:
        field.cursor += count
        field.end = end
        self._current = field
        self.pieces.append(MatchedPiece(start, end, field.role, segment))

    def _place_characters(self, segment: Segment, raw: str, fields: list[_Field]) -> None:
        edges = [segment.start, *_visible(self._text, segment.start, segment.end)[1:], segment.end]
        done = 0
        while done < len(raw):
            found = self._back_in_step(raw, done, fields, segment.hint)
            if found is None:
                break
            field, position, cursor = found
            if position > done:
                self.pieces.append(MatchedPiece(edges[done], edges[position], None, segment))
            if cursor > field.cursor:
                self.extras.append(Extra(field.skip_to(cursor), edges[position]))
            pairs = zip(range(position, len(raw)), range(cursor, len(field.text)), strict=False)
            most = min(len(raw) - position, len(field.text) - cursor)
            count = next((here - position for here, there in pairs if raw[here] != field.text[there]), most)
            done = position + count
            self._take(field, count, edges[position], edges[done], segment)
        if done < len(raw):
            self.pieces.append(MatchedPiece(edges[done], segment.end, None, segment))

    def _back_in_step(self, raw: str, done: int, fields: list[_Field], hint: Role) -> tuple[_Field, int, int] | None:
        """The nearest place, counting characters skipped on both sides, at which the output and a field agree."""
        fields = [field for field in fields if field.cursor < len(field.text)]
        if not fields:
            return None
        best = None
        cost = len(raw) + _NEAR
        for position in range(done, len(raw)):
            if position - done >= cost:
                break
            for field in fields:
                cursor = self._find(field, raw, position, position == done, field.role == hint)
                skipped = position - done + min(cursor - field.cursor, _NEAR)
                if cursor >= 0 and skipped < cost:
                    best = (field, position, cursor)
                    cost = skipped
        if not done and cost and raw[:2] == fields[0].text[fields[0].cursor : fields[0].cursor + 2]:
            return fields[0], 0, fields[0].cursor  # the two begin alike, and differ within the first probe
        return best

    def _find(self, field: _Field, raw: str, position: int, first: bool, hinted: bool) -> int:
        probe = raw[position : position + _PROBE]
        ahead = field.text[field.cursor : field.cursor + _PROBE]
        if len(ahead) < _PROBE and probe.startswith(ahead):
            return field.cursor
        if len(probe) < _PROBE and (position or not hinted):  # too short to trust anywhere else
            return field.cursor if (first or field is self._current) and ahead.startswith(probe) else -1
        found = field.text.find(probe, field.cursor, field.cursor + _NEAR)
        if found < 0 and first and self._far_searches:
            self._far_searches -= 1
            found = field.text.find(raw[position : position + _FAR_PROBE], field.cursor)
        # The further the jump, the more characters must agree, so that a common phrase cannot skip the field's own
        # text.
        proof = raw[position : position + min(found - field.cursor, _FAR_PROBE)]
        return found if found >= 0 and field.text.startswith(proof, found) else -1
