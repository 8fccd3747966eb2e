"""Draws a trace as its tokens, or a server's unsplit text, arrive. An update costs only as much as is new."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from playground import limits
from playground.parsing.reader import Reader
from playground.trace import Token, Trace
from playground.view.describe import heading_of
from playground.view.drawing.cells import RibbonCell, token_cells
from playground.view.drawing.counts import Counts
from playground.view.drawing.whole import draw_marks
from playground.view.patches import Json, ViewerData
from playground.view.state import View
from playground.view.text.blocks import PaneBlocks

# A tool call is sent and laid out again each time it grows. So call text beyond this many characters is shown only when
# the stream ends.
_LIVE_CALL_CHARACTERS = 20_000


class LivePanes:
    def __init__(self, data: ViewerData) -> None:
        self._data = data
        self._blocks = {"reasoning": PaneBlocks(), "answer": PaneBlocks()}
        self.first_call = 0
        self._call_room = _LIVE_CALL_CHARACTERS

    def extend(self, reasoning: str, answer: str) -> None:
        for (name, blocks), text in zip(self._blocks.items(), (reasoning, answer), strict=True):
            first = len(blocks.finished)
            blocks.extend(text)
            self._data.splice(name, first, blocks.rows(first, final=False))

    def draw_calls(self, calls: list[str]) -> None:
        """Draws the tool calls from index `first_call` on. That is the last call drawn, which may have grown."""
        rows = []
        room = self._call_room
        for call in calls:
            rows.append(call if len(call) <= room else f"{call[:room]}…")
            self._call_room = room
            room = max(room - len(call), 0)
        self._data.splice("calls", self.first_call, rows)
        self.first_call = max(self._data.length("calls") - 1, 0)


class LiveDrawing:
    def __init__(self, data: ViewerData, view: View, trace: Trace) -> None:
        """`trace` is the growing trace. `view.trace` may be only a snapshot of it."""
        self._data = data
        self._trace = trace
        self._names = view.parsers
        # A reader for each lane whose parser can stream, by lane number. If no parser can, an extra hidden lane fills
        # the panes.
        self._readers = readers = dict(_readers(view, view.parsers))
        if not readers:
            readers[len(view.parsers)] = next(_readers(view, [view.trace.parser or "none", "none"]))[1]
        self._lead = min(readers)
        self._panes = LivePanes(data)
        self._counts = Counts(trace, readers[self._lead].index)
        self._drawn = 0
        # For each lane, the first span and the first boundary that can still change. The lists are not cleared first,
        # so rows that the viewer already has are not sent again.
        self._first_marks: dict[int, tuple[int, int]] = {}
        for number in range(limits.LANES + 1):
            if number not in readers:
                draw_marks(data, number, [], [])

    def update(self, replayed: int | None) -> None:
        data = self._data
        by_tokens = self._readers[self._lead].index is not None
        tokens, text = (self._draw_new_tokens(replayed), "") if by_tokens else ([], self._draw_new_chunks())
        for number, reader in self._readers.items():
            delta = reader.feed_tokens(tokens) if by_tokens else reader.machine.feed(text)
            first = self._first_marks.get(number, (0, 0))
            spans = reader.machine.spans(first[0])
            draw_marks(data, number, spans, reader.boundaries(first[1]), first)
            self._first_marks[number] = (
                max(data.length(f"spans{number}") - 1, 0),
                data.length(f"boundaries{number}"),
            )
            if number == self._lead:
                data.set(counts=self._counts.update(spans, replayed))
                self._panes.extend(delta.reasoning, delta.answer)

        lead = self._readers[self._lead]
        self._panes.draw_calls([call.pane.text for call in lead.machine.calls[self._panes.first_call :]])
        data.set(
            lanes=[self._summary(number, name) for number, name in enumerate(self._names)],
            lead=self._lead,
            decodedCalls=None,
            thinking=lead.in_reasoning,
            heading=heading_of(self._trace),  # the runner's label can change: a graph takes over after the first token
            grammarStart=self._trace.output.grammar_start,
        )

    def _draw_new_tokens(self, replayed: int | None) -> list[Token]:
        # A token's position depends on its neighbours. So the last drawn cell is drawn again, with the token before it
        # as context.
        start = max(self._drawn - 2, 0)
        redrawn = max(self._drawn - 1, 0)
        recent = (self._trace.tokens or [])[start:replayed]
        self._data.splice("cells", redrawn, token_cells(recent)[redrawn - start :])
        tokens = recent[self._drawn - start :]
        self._drawn += len(tokens)
        return tokens

    def _draw_new_chunks(self) -> str:
        pieces = self._trace.server.pieces[self._drawn :] if self._trace.server else []
        texts = [piece.text for piece in pieces if piece.field == "content"]
        first = self._data.length("cells") if self._drawn else 0
        self._data.splice("cells", first, [RibbonCell(text, len(text), len(text)) for text in texts])
        self._data.set(unit="chunk")
        self._drawn += len(pieces)
        return "".join(texts)

    def _summary(self, number: int, name: str) -> Json:
        reader = self._readers.get(number)
        if reader is None:
            return {"name": name, "pending": True}
        return {"name": name, "notes": reader.notes, "contentStart": reader.content_start}


def _readers(view: View, names: Sequence[str]) -> Iterator[tuple[int, Reader]]:
    for number, name in enumerate(names):
        with suppress(ValueError):  # if a parser refuses this vocabulary, its lane shows the error when the run ends
            if format := view.parser(name).stream_format:
                yield number, Reader(format, view.trace)
