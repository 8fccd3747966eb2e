"""Draws a server's own split as its chunks arrive. An update costs only as much as is new."""

from playground import limits
from playground.parsing.native import NATIVE, SentSpans, chunk_texts
from playground.trace import Trace
from playground.view.drawing.cells import RibbonCell
from playground.view.drawing.live import LivePanes
from playground.view.drawing.whole import draw_marks
from playground.view.patches import ViewerData
from playground.view.state import View


class LiveSplit:
    """Draws the server's text in the order in which it arrived.

    The other lanes are left pending, since their parsers need the raw output.
    """

    def __init__(self, data: ViewerData, view: View, trace: Trace) -> None:
        assert trace.server
        self._data = data
        self._server = trace.server
        self._panes = LivePanes(data)
        self._lane = [*view.parsers, NATIVE].index(NATIVE)
        self._drawn = self._cells = 0
        self._spans = SentSpans(trace.server)
        for number in range(limits.LANES + 1):
            draw_marks(data, number, [], [])
        lanes = [{"name": name} | ({} if name == NATIVE else {"pending": True}) for name in view.parsers]
        data.set(lanes=lanes, lead=self._lane, unit="chunk", counts={}, decodedCalls=None)

    def update(self, _replayed: int | None) -> None:
        pieces = self._server.pieces[self._drawn :]
        self._drawn += len(pieces)
        texts = chunk_texts(pieces)
        self._data.splice("cells", self._cells, [RibbonCell(text, len(text), len(text)) for text in texts])
        self._cells += len(texts)

        first = max(len(self._spans.spans) - 1, 0)  # the last span may grow
        spans = self._spans.extend(pieces)
        draw_marks(self._data, self._lane, spans[first:], [], (first, 0))

        reasoning = "".join(piece.text for piece in pieces if piece.field == "reasoning")
        answer = "".join(piece.text for piece in pieces if piece.field == "content")
        self._panes.extend(reasoning, answer)
        self._panes.draw_calls(self._server.tool_calls[self._panes.first_call :])
        self._data.set(thinking=bool(spans) and spans[-1].role == "reasoning")
