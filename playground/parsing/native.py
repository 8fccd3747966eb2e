"""A server's own split, as a parser. It keeps the server's faults, and its order."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import accumulate

from playground.parsing.align import align
from playground.parsing.calls.returned import returned_calls
from playground.parsing.lane import Lane, Role, Span, Split
from playground.parsing.matching import TimedDelta, timed_deltas
from playground.parsing.parser import Chunks, Parser, ParserOutput
from playground.trace import Piece, ServerReply, Trace

NATIVE = "native"

_ROLES: dict[str, Role] = {"reasoning": "reasoning", "content": "answer"}


def shown_text(trace: Trace) -> str:
    """The text that lanes' positions count in: the raw output, or failing that what the server sent, in order."""
    if (text := trace.text) is not None:
        return text
    return trace.server.text if trace.server else ""


class NativeParser(Parser):
    reads_output = False

    def __init__(self, trace: Trace) -> None:
        super().__init__(NATIVE, trace)

    def read(self, chunks: Chunks = None) -> Lane:
        trace = self.trace
        server = self.trace.server
        if server is None:
            return Lane(Split(NATIVE), error="This trace does not come from a server, so it has no split of its own.")
        returned = returned_calls(trace)
        decoded = [call.decoded() for call in returned]
        calls = [call.as_call(reading) for call, reading in zip(returned, decoded, strict=True)]
        split = Split(NATIVE, server.reasoning.strip(), server.content.strip(), [c.text for c in calls], calls=calls)
        unclosed = bool(split.reasoning) and not split.answer and not calls
        if trace.text is not None:
            lane = align(trace, split, deltas=partial(_deltas, trace, server))
            placed = [call.at(found.start, found.end) for call, found in zip(decoded, lane.calls, strict=True)]
            return replace(lane, calls=placed, unclosed=unclosed, by_server=True, version=server.engine)
        spans = SentSpans(server).extend(server.pieces)
        return Lane(split, spans, calls=decoded, unclosed=unclosed, by_server=True, version=server.engine)

    def feed(self, trace: Trace, chunks: Chunks) -> ParserOutput:
        refusal = "A server's split cannot be replayed. Sweep its engine's lane."
        return ParserOutput(failure="unavailable", error=refusal)


class SentSpans:
    """The spans of a reply that has no raw output: one for each run of pieces in the same field or call."""

    def __init__(self, server: ServerReply) -> None:
        self._server = server
        self._last: Piece | None = None
        self.spans: list[Span] = []

    def extend(self, pieces: Iterable[Piece]) -> list[Span]:
        spans = self.spans
        for piece in pieces:
            if not piece.text:
                continue
            last = self._last
            end = spans[-1].end if spans else 0
            if last and last.call == piece.call and (piece.call is not None or last.field == piece.field):
                role, start, _, why, is_call = spans[-1]
                spans[-1] = Span(role, start, end + len(piece.text), why, is_call)
            else:
                role = _ROLES.get(piece.field, "tool_call")
                spans.append(Span(role, end, end + len(piece.text), self._why(role), role == "tool_call"))
            self._last = piece
        return spans

    def _why(self, role: Role) -> str:
        if role == "reasoning":
            return f"the server sent it as {self._server.reasoning_field or 'reasoning'}"
        return "the server sent it as content" if role == "answer" else "the server sent it as a call"


def chunk_texts(pieces: Iterable[Piece]) -> list[str]:
    """The text of each chunk that has any."""
    texts: dict[int | None, str] = {}
    for piece in pieces:
        texts[piece.chunk] = texts.get(piece.chunk, "") + piece.text
    return [text for text in texts.values() if text]


def delta_edges(trace: Trace) -> list[int] | None:
    """Where in the shown text the server's deltas of text begin and end. None where that is not known."""
    server = trace.server
    if server is None or not any(piece.chunk is not None for piece in server.pieces):
        return None
    text = trace.text
    if text is None:
        return list(accumulate(map(len, chunk_texts(server.pieces)), initial=0))
    edges: list[int] = []
    for field in ("reasoning", "content"):
        deltas = [piece.text for piece in server.pieces if piece.field == field]
        joined = "".join(deltas)
        start = text.find(joined, edges[-1] if edges else 0)
        start = start if start >= 0 else text.find(joined)
        if start < 0:
            return None
        if deltas:
            edges += accumulate(map(len, deltas), initial=start)
    return edges


def _deltas(trace: Trace, server: ServerReply) -> list[TimedDelta]:
    """The server's deltas with their positions in the output. Empty unless real tokens and chunk sizes are known."""
    counts = [chunk.token_count or 0 for chunk in server.chunks]
    if not trace.tokens or trace.output.retokenised or not any(counts):
        return []
    ends = list(accumulate(counts))
    sent = [(piece, ends[piece.chunk]) for piece in server.pieces if piece.chunk is not None and piece.call is None]
    texts = [(piece.text, "") if piece.field == "reasoning" else ("", piece.text) for piece, _ in sent]
    return timed_deltas(texts, [end for _, end in sent], trace.tokens)
