"""A format as a parser, read by our own state machine."""

from dataclasses import replace
from itertools import pairwise

from playground.errors import InputError
from playground.parsing.format import Format
from playground.parsing.lane import Lane, Split
from playground.parsing.native import NativeParser
from playground.parsing.parser import Chunks, Panes, Parser, ParserOutput, edges_of
from playground.parsing.reader import Reader, read_with
from playground.parsing.state_machine import Delta
from playground.trace import Trace


class FormatParser(Parser):
    format: Format

    def __init__(self, format: Format, trace: Trace) -> None:
        super().__init__(format.name, trace)
        self.format = self.stream_format = format

    def read(self, chunks: Chunks = None) -> Lane:
        try:
            return read_with(self.format, self.trace)
        except InputError as refusal:
            return Lane(Split(self.name), error=str(refusal))

    def lead(self) -> Lane:
        """The lane for the panes: the server's split if it sent reasoning or no raw output, and else this format's."""
        trace = self.trace
        server = self.trace.server
        if not server or (not server.reasoning.strip() and (trace.text is not None or server.api == "completion")):
            return self.read()
        lane = NativeParser(trace).read()
        if not self.format.drops_native_reasoning:
            return lane
        spans = [span._replace(role="lost", why="dropped") if span.role == "reasoning" else span for span in lane.spans]
        count = None if trace.tokens is None else 0
        split = replace(lane.split, parser=self.name, reasoning="", reasoning_tokens=count)
        return replace(lane, split=split, spans=spans, unclosed=False, by_server=False)

    def feed(self, trace: Trace, chunks: Chunks) -> ParserOutput:
        try:
            reader = Reader(self.format, trace)
        except InputError as refusal:
            return ParserOutput(failure="unavailable", error=str(refusal))
        tokens = trace.tokens or []
        *early, last = [reader.feed_tokens(tokens[start:end]) for start, end in pairwise(edges_of(chunks, len(tokens)))]
        return ParserOutput([*(_panes(delta, Delta()) for delta in early), _panes(last, reader.finish())])


def _panes(first: Delta, rest: Delta) -> Panes:
    call = first.tool_call + rest.tool_call
    return first.reasoning + rest.reasoning, first.answer + rest.answer, [call] if call else []
