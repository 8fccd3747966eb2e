"""A server's own split, as a parser. It keeps the server's faults."""

from dataclasses import replace
from itertools import accumulate, pairwise

from playground.parsing.align import align
from playground.parsing.calls.decode import DecodedCall, decode_returned
from playground.parsing.lane import Lane, Span, Split
from playground.parsing.parser import Chunks, Parser, ParserOutput
from playground.trace import ServerReply, Trace

NATIVE = "native"


def shown_text(trace: Trace) -> str:
    """The text that lanes' positions count in: the raw output, or failing that the server's fields in order."""
    if (text := trace.text) is not None:
        return text
    server = trace.server
    return "".join([server.reasoning, server.content, *server.tool_calls]) if server else ""


class NativeParser(Parser):
    reads_output = False

    def __init__(self, trace: Trace) -> None:
        super().__init__(NATIVE, trace)

    def read(self, chunks: Chunks = None) -> Lane:
        trace, server = self.trace, self.trace.server
        if server is None:
            return Lane(Split(NATIVE), error="This trace does not come from a server, so it has no split of its own.")
        texts = [text.strip() for text in server.tool_calls]
        calls = [decode_returned(text) for text in texts]
        split = Split(NATIVE, server.reasoning.strip(), server.content.strip(), texts, calls=[c.call for c in calls])
        unclosed = bool(split.reasoning) and not split.answer and not calls
        if trace.text is not None:
            return replace(align(trace, split), unclosed=unclosed, by_server=True, version=server.engine)
        spans, placed = _field_spans(server), _in_fields(server, calls)
        return Lane(split, spans, calls=placed, unclosed=unclosed, by_server=True, version=server.engine)

    def feed(self, trace: Trace, chunks: Chunks) -> ParserOutput:
        refusal = "A server's split cannot be replayed. Sweep its engine's lane."
        return ParserOutput(failure="unavailable", error=refusal)


def _in_fields(server: ServerReply, calls: list[DecodedCall]) -> list[DecodedCall]:
    edges = accumulate(map(len, server.tool_calls), initial=len(server.reasoning) + len(server.content))
    return [call.at(start, end) for call, (start, end) in zip(calls, pairwise(edges), strict=True)]


def _field_spans(server: ServerReply) -> list[Span]:
    spans = [
        Span("reasoning", 0, len(server.reasoning), f"the server sent it as {server.reasoning_field or 'reasoning'}")
    ]
    spans.append(Span("answer", spans[0].end, spans[0].end + len(server.content), "the server sent it as content"))
    for call in server.tool_calls:
        spans.append(Span("tool_call", spans[-1].end, spans[-1].end + len(call), "the server sent it as a call", True))
    return [span for span in spans if span.end > span.start]
