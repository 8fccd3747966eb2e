"""Raw output cut at every place where some parser might cut it, with our own reading as a hint."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from playground.parsing.format import Format
from playground.parsing.lane import Boundary, Lane, Role
from playground.parsing.registry import builtin_format, is_builtin, sound_formats
from playground.trace import Trace

TAG = re.compile(r"<[^<>\s][^<>\n]{0,62}>|\[/?[A-Z_]{3,32}\]|◁/?\w{1,32}▷")


class Segment(NamedTuple):
    start: int
    end: int
    hint: Role  # what our own parser makes of it
    boundary: Boundary | None = None  # the marker of ours that it is part of
    tag: bool = False  # it is shaped like a marker, whatever we make of it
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
        calls += span.role == "tool_call" and (span.new_block or not calls)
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
