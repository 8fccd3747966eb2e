"""Finding any of many literal markers in long texts, most of which hold none."""

import re
from collections.abc import Iterator

_LEAD_OF_WORDS = 4


class MarkerSet:
    """One pattern of all the markers tests each character in turn, while `in` skips through a text many times faster.

    So the pattern runs only from the first place at which some marker could begin.
    """

    def __init__(self, markers: frozenset[str]) -> None:
        self._pattern = re.compile("|".join(map(re.escape, sorted(markers, key=lambda each: (-len(each), each)))))
        self._leads = {marker[: _LEAD_OF_WORDS if marker[0].isalnum() else 1] for marker in markers}

    def finditer(self, text: str, start: int, end: int) -> Iterator[re.Match[str]]:
        places = [place for lead in self._leads if lead[0] in text and (place := text.find(lead, start, end)) >= 0]
        return self._pattern.finditer(text, min(places), end) if places else iter(())

    def occur_in(self, text: str) -> bool:
        return any(self.finditer(text, 0, len(text)))
