"""How a format's markers are written in one vocabulary."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import groupby

from playground import limits
from playground.parsing.format import Format
from playground.parsing.quick_search import QuickSearch, one_of
from playground.parsing.registry import turns


class Spelling:
    def __init__(self, format: Format, added: Mapping[str, int], eos: Iterable[str], by_id: bool) -> None:
        """`by_id` says that the input is tokens, so that a marker's own token can be told from its letters."""
        self._added = added
        self._suffixed = format.suffixed
        self.by_id = by_id
        self._parts: dict[str, list[tuple[int, str]]] = {}
        # If the vocabulary has the format's markers, only the ends of turn that it also has count. Others are plain
        # text.
        markers = "\n".join(format.reasoning_markers)
        fits = bool(added) and (not markers or any(token in markers for token in added if token.strip()))
        known = [marker for marker in turns().end_of_turn if not fits or marker in added]
        self.end_of_turn = [marker for marker in (*known, *eos, *format.end_of_turn) if marker]

    def forms(self, marker: str) -> list[str]:
        """The spellings of a marker in this vocabulary, such as `<think:X>` for `<think>` in a suffixed format."""
        if not self._suffixed or not marker.endswith(">"):
            return [marker]
        stem = marker[:-1] + ":"
        forms = [token for token in self._added if token == marker or token.startswith(stem)]
        return [form for form in forms if len(form) <= limits.MARKER_CHARACTERS] or [marker]

    def is_token(self, marker: str) -> bool:
        return self.by_id and marker in self._added

    def stands_at(self, marker: str, position: int, added_at: Mapping[int, str]) -> bool:
        """Whether the marker's text at `position` is a real marker: its added tokens must have arrived as such.

        `added_at` maps positions to the added tokens that arrived there.
        """
        parts = self.token_parts(marker)
        return not parts or all(added_at.get(position + offset) == part for offset, part in parts)

    def token_parts(self, marker: str) -> list[tuple[int, str]]:
        """The added tokens inside a marker, by offset. Each must arrive as its own ID for the marker to count."""
        if marker not in self._parts:
            self._parts[marker] = self._find_parts(marker) if self.by_id else []
        return self._parts[marker]

    def _find_parts(self, marker: str) -> list[tuple[int, str]]:
        parts = []
        start = 0
        while start < len(marker):
            candidates = (marker[start:end] for end in range(len(marker), start, -1))
            part = next((text for text in candidates if text in self._added and text.strip()), "")
            if part:
                parts.append((start, part))
            start += len(part) or 1
        return parts


class MarkerSet:
    """A fast search for any of many markers.

    One regular expression for all of them tests every character, while `str.find` skips ahead. So markers are grouped
    by how they begin, each group is located with `find`, and the full expression runs only from the first hit.
    """

    def __init__(self, markers: frozenset[str]) -> None:
        self._markers = markers
        self._pattern = _any_of(markers)
        by_lead = groupby(sorted(markers), _lead_of)
        self._by_lead = [(lead, _any_of(group).search) for lead, group in by_lead]

    def finditer(self, text: str, start: int, end: int) -> Iterator[re.Match[str]]:
        first = min(self._places(text, start, end), default=None)
        return iter(()) if first is None else self._pattern.finditer(text, first, end)

    def occur_in(self, text: str) -> bool:
        return self._quick_search.finds(text)

    @cached_property
    def _quick_search(self) -> QuickSearch:
        """Markers share a few beginnings, and one of a few dozen texts is found ten times faster than one of many."""
        beginnings = {marker if marker[0].isalnum() else marker[:2] for marker in self._markers}
        return QuickSearch(one_of(beginnings), one_of(self._markers))

    def _places(self, text: str, start: int, end: int) -> Iterator[int]:
        for lead, search in self._by_lead:
            place = text.find(lead, start, end)
            if place < 0:
                continue
            if found := search(text, place, end):
                yield found.start()


def _lead_of(marker: str) -> str:
    """The prefix to search for: the first character, or the first three if that is a letter or a digit."""
    return marker[:3] if marker[0].isalnum() else marker[0]


def _any_of(markers: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(markers, key=lambda marker: (-len(marker), marker)))))
