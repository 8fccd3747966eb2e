"""Drawing a server's own split while its chunks arrive, at a cost that follows only what is new."""

from playground import limits
from playground.parsing.lane import Role, Span
from playground.parsing.native import NATIVE
from playground.trace import Trace
from playground.view.drawing.cells import Cell
from playground.view.drawing.live import LivePanes
from playground.view.drawing.whole import draw_marks
from playground.view.patches import ViewerData
from playground.view.state import View


class LiveSplit:
    """Text stands in the order that it came. No format can read a split that has no raw output, so their lanes wait."""

    def __init__(self, data: ViewerData, view: View, trace: Trace) -> None:
        self._data, self._trace, self._panes = data, trace, LivePanes(data)
        self._lane = [*view.parsers, NATIVE].index(NATIVE)
        self._drawn = self._cells = self._spans = 0
        self._last: Span | None = None
        for number in range(limits.LANES + 1):
            draw_marks(data, number, [], [])
        lanes = [{"name": name} | ({} if name == NATIVE else {"pending": True}) for name in view.parsers]
        data.set(lanes=lanes, lead=self._lane, unit="chunk", counts={}, decodedCalls=None)

    def update(self, _replayed: int | None) -> None:
        assert self._trace.server
        chunks = self._trace.server.chunks[self._drawn :]
        self._drawn += len(chunks)
        texts = [text for chunk in chunks if (text := chunk.reasoning + chunk.content + chunk.tool_call)]
        self._data.splice("cells", self._cells, [Cell(text, len(text), len(text)) for text in texts])
        self._cells += len(texts)

        spans = [self._last] if self._last else []
        for chunk in chunks:
            _extend(spans, "reasoning", chunk.reasoning)
            _extend(spans, "answer", chunk.content)
            _extend(spans, "tool_call", chunk.tool_call)
        draw_marks(self._data, self._lane, spans, [], (self._spans, 0))
        self._spans, self._last = self._spans + max(len(spans) - 1, 0), spans[-1] if spans else None

        self._panes.extend("".join(chunk.reasoning for chunk in chunks), "".join(chunk.content for chunk in chunks))
        self._panes.draw_calls(self._trace.server.tool_calls[self._panes.first_call :])
        self._data.set(thinking=self._last is not None and self._last.role == "reasoning")


def _extend(spans: list[Span], role: Role, text: str) -> None:
    if text:
        end = spans[-1].end if spans else 0
        start = spans.pop().start if spans and spans[-1].role == role else end
        spans.append(Span(role, start, end + len(text), "the server sent it so"))
