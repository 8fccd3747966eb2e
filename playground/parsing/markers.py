"""How a format's markers are written in one vocabulary."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

from playground import limits
from playground.parsing.format import Format
from playground.parsing.registry import turns


class Spelling:
    def __init__(self, format: Format, added: Mapping[str, int], eos: Iterable[str], by_id: bool) -> None:
        """`by_id` says that the input is tokens, so that a marker's own token can be told from its letters."""
        self._added = added
        self._suffixed = format.suffixed
        self.by_id = by_id
        self._parts: dict[str, list[tuple[int, str]]] = {}
        # In a vocabulary that fits the format, another family's end of turn is only text that this model wrote.
        markers = "\n".join(format.reasoning_markers)
        fits = bool(added) and (not markers or any(token in markers for token in added if token.strip()))
        known = [marker for marker in turns().end_of_turn if not fits or marker in added]
        self.end_of_turn = [marker for marker in (*known, *eos, *format.end_of_turn) if marker]

    def forms(self, marker: str) -> list[str]:
        """The marker as this vocabulary writes it."""
        if not self._suffixed or not marker.endswith(">"):
            return [marker]
        stem = marker[:-1] + ":"
        forms = [token for token in self._added if token == marker or token.startswith(stem)]
        return [form for form in forms if len(form) <= limits.MARKER_CHARACTERS] or [marker]

    def is_token(self, marker: str) -> bool:
        return self.by_id and marker in self._added

    def stands_at(self, marker: str, position: int, added_at: Mapping[int, str]) -> bool:
        """Whether the marker's characters at `position` are the marker, given where added tokens arrived."""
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
    """One pattern of all the markers tests each character in turn, while a search for one skips through a text.

    So the markers that begin alike are sought together. The whole pattern runs only from the first that is found.
    """

    def __init__(self, markers: frozenset[str]) -> None:
        self._pattern = _any_of(markers)
        by_lead = groupby(sorted(markers), _lead_of)
        self._by_lead = [(lead, _any_of(group).search) for lead, group in by_lead]

    def finditer(self, text: str, start: int, end: int) -> Iterator[re.Match[str]]:
        first = min(self._places(text, start, end), default=None)
        return iter(()) if first is None else self._pattern.finditer(text, first, end)

    def occur_in(self, text: str) -> bool:
        return next(self._places(text, 0, len(text)), None) is not None

    def _places(self, text: str, start: int, end: int) -> Iterator[int]:
        for lead, search in self._by_lead:
            place = text.find(lead, start, end)
            if place < 0:
                continue
            if found := search(text, place, end):
                yield found.start()


def _lead_of(marker: str) -> str:
    """A letter is too common to seek alone."""
    return marker[:3] if marker[0].isalnum() else marker[0]


def _any_of(markers: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(markers, key=lambda marker: (-len(marker), marker)))))
