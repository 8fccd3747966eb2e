"""`TraceBuilder`, the only code that changes a trace in place."""

from collections.abc import Callable, Iterable
from typing import Any, Concatenate, ParamSpec

from playground.trace.parts import Coverage, Ending, Output, Prompt, Provenance, RecordedRequest, TokenizerFacts
from playground.trace.record import Trace, text_of
from playground.trace.server import Chunk, Piece, ServerReply
from playground.trace.settling import Settling
from playground.trace.token import Token
from playground.trace.unread import Unread

_Fields = ParamSpec("_Fields")
_put = object.__setattr__  # bypasses `frozen`, which stops all other code from assigning


def _setter(part: str, kind: Callable[_Fields, object]) -> Callable[Concatenate["TraceBuilder", _Fields], None]:
    """A method that replaces the named fields of one part. Its keywords are typed as those of the class `kind`."""

    def set_fields(builder: "TraceBuilder", /, *_: Any, **changes: Any) -> None:
        old = getattr(builder.trace, part)
        _put(builder.trace, part, _changed(old, changes) if old else kind(**changes))  # type: ignore[call-arg]

    return set_fields


def _changed(old: object, changes: dict[str, Any]) -> object:
    """A faster `dataclasses.replace`, at a fifth of the cost: it skips the slow `__init__` of a frozen class."""
    fields = old.__dict__ | changes
    if len(fields) != len(old.__dict__):
        raise TypeError(f"{type(old).__name__} lacks one of {list(changes)}")
    new = object.__new__(type(old))
    _put(new, "__dict__", fields)
    if isinstance(new, ServerReply):
        new.__post_init__()
    return new


class TraceBuilder:
    """Updates a trace in place by replacing whole parts of it, since viewers hold the same object while it grows.

    A thread that reads meanwhile sees either the old part or the new one. Only tokens, chunks and early answers are
    appended in place, since copying them for each token would take quadratic time.
    """

    def __init__(self, trace: Trace) -> None:
        self.trace = trace

    describe = _setter("provenance", Provenance)
    set_request = _setter("request", RecordedRequest)
    set_prompt = _setter("prompt", Prompt)
    set_output = _setter("output", Output)
    set_coverage = _setter("coverage", Coverage)
    set_tokenizer = _setter("tokenizer", TokenizerFacts)
    set_reply = _setter("server", ServerReply)
    end = _setter("ending", Ending)

    def remark(self, *remarks: str) -> None:
        """Add to the note that says how the trace was read."""
        if remarks:
            self.describe(note=", ".join(filter(None, [self.trace.note, *remarks])))

    def decoded_prompt(self, tokens: list[Token]) -> None:
        self.set_prompt(text=text_of(tokens), tokens=tokens, undecoded_ids=None)

    def decoded_output(self, tokens: list[Token]) -> None:
        """Set the output's tokens, and clear what they replace: the bare text or IDs, and the server's scores."""
        self.set_output(tokens=tokens, untokenised_text=None, undecoded_ids=None)
        if self.trace.server:
            self.set_reply(scores=[])

    def add_token(self, token: Token, seconds: float) -> None:
        output = self.trace.output
        assert output.tokens is not None
        output.token_seconds.append(seconds)  # first, so that a reader never sees a token without its time
        output.tokens.append(token)

    def time_tokens(self, count: int, seconds: float) -> None:
        """Record that `count` more tokens arrived from a server at time `seconds`."""
        self.trace.output.token_seconds.extend([seconds] * count)

    def add_chunk(self, chunk: Chunk, pieces: list[Piece]) -> None:
        reply = self.trace.server
        assert reply is not None
        reply.chunks.append(chunk)
        reply.pieces.extend(pieces)  # last and at once, so that a reader never sees a piece without its chunk

    def add_gap(self, offset: int) -> None:
        self.trace.coverage.gaps.append(offset)

    def leave_unread(self, unread: Iterable[Unread]) -> None:
        self.set_output(unread=list(dict.fromkeys([*self.trace.output.unread, *unread])))

    def reopen(self) -> None:
        """Clear the trace's ending, because its output is about to continue."""
        _put(self.trace, "ending", Ending())

    def settle(self, settling: Settling | None) -> None:
        _put(self.trace, "settling", settling)
