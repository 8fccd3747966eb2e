"""Writing a thought's steps and marks into the viewer's data."""

import re
import time
from collections.abc import Iterator, Sequence
from itertools import accumulate

from playground import limits
from playground.analysis.thought.outline import OutlineMark, outline_of
from playground.parsing.lane import Span
from playground.view.patches import ViewerData
from playground.view.text.blocks import Fold

_NOT_SPACE = re.compile(r"\S")
_SHORTEST_REST = 0.5
_REST_TO_WORK = 40


def draw_outline(data: ViewerData, spans: Sequence[Span]) -> list[OutlineMark]:
    """Draws the thought's steps and marks, and returns the marks.

    It works from the cells already drawn, so the same code serves tokens, a server's chunks and a replay.
    """
    cells = data.lists.get("cells", [])
    limit = limits.OUTLINE_CHARACTERS
    data.set(outlineEnds=limit if any(span.role == "reasoning" and span.end > limit for span in spans) else None)
    outline = outline_of(
        "".join([cell.text for cell in cells]),
        [span._replace(end=min(span.end, limit)) for span in spans if span.start < limit],
        [0, *accumulate([cell.advance for cell in cells])][:-1],
        [None if cell.forced else cell.probability for cell in cells],
    )
    data.splice("steps", 0, [step[:2] for step in outline.steps])
    data.splice("marks", 0, outline.marks)
    return outline.marks


def folds_in(pane: str, text: str, marks: Sequence[OutlineMark]) -> Iterator[Fold]:
    """Yields the range of each loop's repeats within `pane`, so that they can be folded away.

    A pane omits markers and outer whitespace, so its offsets differ, and each loop is found by searching for its text.
    """
    position = 0
    for mark in (mark for mark in marks if mark.fold):
        loop = text[mark.start : mark.end]
        later = loop[mark.fold - mark.start :].strip()
        if not later:
            continue
        if (start := pane.find(loop.strip(), position)) >= 0:
            position = start + len(loop.strip())
            following = _NOT_SPACE.search(pane, position)
            yield Fold(position - len(later), following.start() if following else len(pane), mark.repeats)


class LiveOutline:
    """Redraws the outline now and then during a stream.

    Marks depend on the whole thought, so a redraw reads all of it. The pause between redraws grows with their cost.
    """

    def __init__(self, data: ViewerData) -> None:
        self._data = data
        self._due = 0.0
        data.splice("folds", 0, [])

    def update(self) -> None:
        if (began := time.monotonic()) < self._due:
            return
        rows = self._data.lists.get(f"spans{self._data.values['lead']}", [])
        draw_outline(self._data, [Span(role, start, end, why) for start, end, role, why in rows])
        self._due = began + max(_SHORTEST_REST, _REST_TO_WORK * (time.monotonic() - began))
