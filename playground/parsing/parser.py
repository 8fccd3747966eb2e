"""The one interface of all parsers: a format, a server's own split, and an engine's code."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal

from playground.errors import InputError
from playground.parsing.calls.decode import decode_returned
from playground.parsing.calls.returned import ReturnedCall
from playground.parsing.format import Format
from playground.parsing.lane import Lane, Split
from playground.parsing.matching import TimedDelta, timed_deltas
from playground.trace import Trace

Panes = tuple[str, str, list[str]]  # what a delta adds to the reasoning, the answer and each call
Chunks = int | list[int] | None  # tokens per delta, the token indices at which deltas begin, or None for one delta
Failure = Literal["crash", "hang", "unavailable"]


@dataclass(frozen=True)
class ParserOutput:
    """What a parser returned for one output, delta by delta."""

    deltas: list[Panes] = field(default_factory=list)  # those that came before any failure
    failure: Failure | None = None
    error: str = ""
    seconds: float = 0.0  # inside the parser's own calls
    call_names: list[str] = field(default_factory=list)  # an engine returns these apart from the arguments
    named_by_header: bool = False  # as in Harmony, where a call's text is only its arguments

    def split(self, parser: str) -> Split:
        parts_of_calls = zip_longest(*(delta[2] for delta in self.deltas if delta[2]), fillvalue="")
        texts = ["".join(parts).strip() for parts in parts_of_calls]
        if self.named_by_header:
            pairs = zip_longest(texts, self.call_names, fillvalue="")
            calls = [decode_returned(text, name).call for text, name in pairs]
        elif self.call_names:
            returned = [ReturnedCall(name, text) for name, text in zip_longest(self.call_names, texts, fillvalue="")]
            calls = [call.as_call(call.decoded()) for call in returned]
            texts = [call.text for call in calls]
        else:
            calls = [decode_returned(text).call for text in texts]
        reasoning = "".join(delta[0] for delta in self.deltas).strip()
        answer = "".join(delta[1] for delta in self.deltas).strip()
        return Split(parser, reasoning, answer, texts, calls=calls)


class Parser(ABC):
    """A parser, set up for one trace. Callers ask what it can do, and never which kind it is."""

    format: Format | None = None  # our format for the same models, if one is known
    # the format for reading and steering a live run; None if the parser needs a finished trace
    stream_format: Format | None = None
    engine: str | None = None  # the engine whose parser this is, if any
    reads_output = True  # it splits the raw output itself, so it can be fed that output again
    runs_in_worker = False  # it may take seconds to start, and can be reloaded
    parses_calls = False  # it extracts tool calls, so a call left in the content is a fault
    needs_checking = False  # it may lose text, or split a stream otherwise than the whole

    def __init__(self, name: str, trace: Trace) -> None:
        self.name = name
        self.trace = trace

    @abstractmethod
    def read(self, chunks: Chunks = None) -> Lane:
        """This parser's own lane for the trace. If it cannot read the trace, the lane's `error` says why."""

    def lead(self) -> Lane:
        """The lane that fills the panes when this is the lead parser."""
        return self.read()

    @abstractmethod
    def feed(self, trace: Trace, chunks: Chunks) -> ParserOutput:
        """Stream the tokens of `trace`, which is the parser's own trace or an excerpt of it."""

    def deltas_of(self, trace: Trace, output: ParserOutput, chunks: Chunks) -> list[TimedDelta]:
        """The deltas of `output` with their positions.

        If it was parsed whole, it is streamed again a token at a time.
        """
        if chunks is None:
            return self.deltas_of(trace, self.feed(trace, 1), 1)
        tokens = trace.tokens or []
        texts = [(reasoning, answer) for reasoning, answer, _ in output.deltas]
        return timed_deltas(texts, edges_of(chunks, len(tokens))[1:], tokens)

    @property
    def version(self) -> str | None:
        return None

    @property
    def notes(self) -> list[str]:
        """Notes for the user on what `feed` lacks that a real server would have."""
        return []


def edges_of(chunks: Chunks, length: int) -> list[int]:
    """The token at which each delta begins, and the end of the last."""
    if isinstance(chunks, int):
        if chunks < 1:
            raise InputError(f"A delta holds at least one token, not {chunks}.")
        return [0, *range(chunks, length, chunks), length]
    return [0, *sorted({cut for cut in chunks or () if 0 < cut < length}), length]
