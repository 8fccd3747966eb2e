"""Finds the markers of all known formats in an output, and tells whether the model used each or only mentioned it."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from playground.parsing.format import Format
from playground.parsing.lane import Role, Span
from playground.parsing.markers import MarkerSet
from playground.parsing.registry import sound_formats

_KEPT_OF_A_KIND = 4
_CODE = re.compile(r"```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|`{1,2}[^`\n]+`{1,2}|<code>[^\n]{1,200}?</code>", re.DOTALL)
_QUOTES = {"``", '""', "''", "“”", "‘’", "«»", "「」", "()", "**"}
_AFTER_WORDS = re.compile(r"[^\s.!?] ")
_BEFORE_WORDS = re.compile(r" [a-z]|[,;.] |[，。、；）](?s:.?)")


class MarkerMatch(NamedTuple):
    marker: str
    start: int
    end: int
    role: Role  # the role of the span that it is in
    leading: bool  # only whitespace precedes it in its span
    quoted: bool  # in code or between quotes
    mentioned: bool  # in the middle of a sentence
    spelled: bool  # written in ordinary tokens, though the vocabulary has one token for it

    @property
    def literal(self) -> bool:
        return self.quoted or self.mentioned or self.spelled


def sound_twin(format: Format) -> Format:
    """Returns the correct format that a known-faulty one is a variant of. A sound format is returned as it is."""
    if not format.known_fault:
        return format
    written = "".join([*format.reasoning_markers, *format.end_of_turn])
    twins = (f for f in sound_formats() if f.reasoning_markers and all(m in written for m in f.reasoning_markers))
    return next(twins, format)


def wrappers_of(format: Format) -> tuple[str, ...]:
    return (*format.wrappers, *format.answer_openers)


@lru_cache(maxsize=256)
def markers_of(format: Format) -> frozenset[str]:
    return frozenset({*format.reasoning_markers, *wrappers_of(format), *(tool.opener for tool in format.tools)})


@lru_cache(maxsize=256)
def _with_builtin_markers(own: frozenset[str]) -> MarkerSet:
    return MarkerSet(own.union(*map(markers_of, sound_formats())))


def find_markers(
    text: str, spans: Iterable[Span], own_markers: Iterable[str], is_spelled: Callable[[str, int], bool]
) -> list[MarkerMatch]:
    """Returns the markers in the text, in order. Only the first few of each kind are kept."""
    markers = _with_builtin_markers(frozenset(own_markers))
    if not markers.occur_in(text):
        return []
    seen: Counter[tuple[object, ...]] = Counter()
    kept = []
    for span in spans:
        for match in _in_span(text, span, markers, is_spelled):
            kind = (match.marker, match.role, match.literal, match.spelled)
            seen[kind] += 1
            if seen[kind] <= _KEPT_OF_A_KIND:
                kept.append(match)
    return kept


def _in_span(
    text: str, span: Span, markers: MarkerSet, is_spelled: Callable[[str, int], bool]
) -> Iterator[MarkerMatch]:
    matches = markers.finditer(text, span.start, span.end)
    if (first_match := next(matches, None)) is None:
        return
    code_edges = [edge for code in _CODE.finditer(text, span.start, span.end) for edge in code.span()]
    first = span.end - len(text[span.start : span.end].lstrip())
    partner = None  # the closing tag of a tag that was just mentioned
    for found in chain([first_match], matches):
        marker = found[0]
        (start, end) = found.span()
        quoted = bisect_left(code_edges, start + 1) % 2 == 1 or is_between_quotes(text, start, end)
        mentioned = not is_prose(marker) and _is_mid_sentence(text[max(start - 2, 0) : start], text[end : end + 2])
        mentioned |= partner is not None and partner[0] == marker and text.find("\n", partner[1], start) < 0
        partner = (f"{marker[0]}/{marker[1:]}", end) if mentioned else None
        yield MarkerMatch(marker, start, end, span.role, start == first, quoted, mentioned, is_spelled(marker, start))


def in_code(text: str, position: int) -> bool:
    """Whether `position` is in a code block, or between backticks on its line."""
    line_start = text.rfind("\n", 0, position) + 1
    in_block = text.count("```", 0, position) % 2 == 1
    return in_block or text[line_start:position].replace("```", "").count("`") % 2 == 1


def is_between_quotes(text: str, start: int, end: int) -> bool:
    return start > 0 and text[start - 1] + text[end : end + 1] in _QUOTES


def is_spoken_of(text: str, start: int, end: int) -> bool:
    """Whether the range is only mentioned: it stands between quotes, or in the middle of a sentence."""
    return is_between_quotes(text, start, end) or _is_mid_sentence(text[max(start - 2, 0) : start], text[end : end + 2])


def is_prose(marker: str) -> bool:
    """Whether the marker is made of ordinary words, which any model may write by chance."""
    return marker[0].isalpha() and " " in marker


def _is_mid_sentence(before: str, after: str) -> bool:
    if after.lstrip("\n").startswith("{"):  # a call's arguments, or a JSON answer
        return False
    if _AFTER_WORDS.fullmatch(before):
        return after != "\n\n" or not before[0].isalnum()
    return bool(before and _BEFORE_WORDS.fullmatch(after))
