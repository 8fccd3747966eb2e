"""What a server said about an output, beside the output itself."""

import json
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from playground.trace.values import Flag, Probability, Whole

# A call comes as a `name` with `arguments`, or with the free `input` of a custom tool. Files before version 7 hold
# each as one `call`, which was written for the server: `{"name": ..., "arguments": ...}`.
PieceField = Literal["reasoning", "content", "name", "arguments", "input", "call"]


class Piece(NamedTuple):
    """Some text of a reply, as the server sent it."""

    field: PieceField
    text: str
    chunk: Whole | None = None  # None where the reply was not streamed
    call: Whole | None = None  # the call that it is part of, counted from 0


@dataclass(frozen=True, slots=True)
class Chunk:
    """One delta of a stream. Its text is in the pieces whose `chunk` is its index."""

    token_count: Whole | None = None


@dataclass(frozen=True, slots=True)
class TokenScore:
    """One token's probability, and that of each alternative whose ID the server gave."""

    probability: Probability | None = None
    alternatives: tuple[tuple[Whole, Probability], ...] = ()


@dataclass(frozen=True, slots=True)
class Finish:
    """A finish reason in a stream. A sound stream has one, and no text after it."""

    reason: str  # as the chat API names it
    chunk_count: Whole  # how many chunks had arrived, including the one with this reason


@dataclass(frozen=True, slots=True)
class CallLabel:
    """The index and ID by which a client tells streamed calls apart, as sent in the call's first delta."""

    index: int | None = None
    id: str | None = None
    later_id: str | None = None  # the first other ID that a later delta of the call had


@dataclass(frozen=True)
class ServerReply:
    # A chat endpoint may have split or trimmed the output; a completion endpoint returns it raw.
    api: Literal["chat", "completion"] = "chat"
    engine: str | None = None
    protocol: str | None = None
    # `pieces` has the reply's text in order of arrival. These three fields are the pieces joined, as a client joins
    # them.
    reasoning: str = ""
    content: str = ""
    tool_calls: list[str] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    reasoning_field: str | None = None
    empty_reasoning_fields: list[str] = field(default_factory=list)
    chunks: list[Chunk] = field(default_factory=list)
    scores: list[TokenScore] = field(default_factory=list)  # one for each undecoded ID, until a tokenizer makes tokens
    # Where logprobs came with no IDs: the probability of each chunk that is one token.
    chunk_probabilities: list[Probability | None] = field(default_factory=list)
    # The server's counts of tokens: the output's, the prompt's, and the share of the output that was reasoning.
    token_total: Whole | None = None
    prompt_total: Whole | None = None
    reasoning_total: Whole | None = None
    # Only a stream has these.
    finishes: list[Finish] = field(default_factory=list)
    call_labels: list[CallLabel] = field(default_factory=list)  # one for each call, where its protocol numbers them
    closed: Flag = False  # its closing event was seen, such as `[DONE]` or `message_stop`

    def __post_init__(self) -> None:
        if not self.pieces and (self.reasoning or self.content or self.tool_calls):
            object.__setattr__(self, "pieces", whole_pieces(self.reasoning, self.content, self.tool_calls))

    @property
    def text(self) -> str:
        """The text of all the pieces, in order of arrival."""
        return "".join([piece.text for piece in self.pieces])


def whole_pieces(reasoning: str, content: str, tool_calls: list[str]) -> list[Piece]:
    """The pieces of a reply whose chunks are unknown: one for each non-empty text field, and one for each call."""
    texts = [piece for piece in (Piece("reasoning", reasoning), Piece("content", content)) if piece.text]
    return texts + [Piece("call", text, call=number) for number, text in enumerate(tool_calls)]


def call_text(name: str, arguments: str) -> str:
    """A call as one JSON text: `{"name": ..., "arguments": ...}`.

    Arguments that are not a JSON object are returned alone, since our closing brace could make them look complete.
    """
    try:
        is_object = isinstance(json.loads(arguments), dict)
    except (ValueError, RecursionError):
        is_object = False
    return f'{{"name": {json.dumps(name, ensure_ascii=False)}, "arguments": {arguments}}}' if is_object else arguments
