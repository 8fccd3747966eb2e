"""Finding any of many literal markers in long texts, most of which hold none."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby


class MarkerSet:
    """One pattern of all the markers tests each character in turn, while a search for one skips through a text.

    So the markers that begin with one symbol are sought together, and each that begins with a letter alone. The whole
    pattern runs only from the first that is found.
    """

    def __init__(self, markers: frozenset[str]) -> None:
        self._pattern = _any_of(markers)
        self._words = [marker for marker in markers if marker[0].isalnum()]
        by_symbol = groupby(sorted(markers.difference(self._words)), lambda marker: marker[0])
        self._by_symbol = [(symbol, _any_of(group).search) for symbol, group in by_symbol]

    def finditer(self, text: str, start: int, end: int) -> Iterator[re.Match[str]]:
        first = min(self._places(text, start, end), default=None)
        return iter(()) if first is None else self._pattern.finditer(text, first, end)

    def occur_in(self, text: str) -> bool:
        return next(self._places(text, 0, len(text)), None) is not None

    def _places(self, text: str, start: int, end: int) -> Iterator[int]:
        for symbol, search in self._by_symbol:
            if (place := text.find(symbol, start, end)) >= 0 and (found := search(text, place, end)):
                yield found.start()
        for word in self._words:
            if (place := text.find(word, start, end)) >= 0:
                yield place


def _any_of(markers: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(markers, key=lambda marker: (-len(marker), marker)))))
