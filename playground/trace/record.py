"""A trace: one linear generation, which is only ever appended to."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from playground.trace.server import ServerReply
from playground.trace.values import Amount, EndsOfTurn, Flag, Probability, StopReason, Whole

REPLACEMENT = "\ufffd"

Origin = Literal["generated", "recorded", "constructed", "pasted", "server"]


class Alternative(NamedTuple):
    id: Whole
    text: str
    probability: Probability


@dataclass(frozen=True, slots=True)
class Token:
    id: Whole
    piece: str  # as the vocabulary spells it
    text: str  # the characters that this token completes
    partial: Flag = False  # it ends inside a character, which a later token completes
    probability: Probability | None = None
    alternatives: tuple[Alternative, ...] = ()
    entropy: Amount | None = None  # in bits
    closer_probability: Probability | None = None
    forced: Flag = False


def text_of(tokens: Sequence[Token]) -> str:
    """A character that the last token leaves unfinished reads as U+FFFD, as in `tokenizer.decode`."""
    text = "".join([token.text for token in tokens])
    return text + REPLACEMENT if tokens and tokens[-1].partial else text


@dataclass
class Trace:
    """One generation. `prompt_ids`, `output_ids` and `save` are public; docs/trace-file.md describes the fields."""

    origin: Origin = "pasted"
    title: str | None = None
    note: str | None = None
    model: str | None = None
    parser: str | None = None
    lanes: list[str] = field(default_factory=list)
    formats: list[dict[str, Any]] = field(default_factory=list)

    messages: list[dict[str, Any]] = field(default_factory=list)
    tools: list[dict[str, Any]] | None = None
    prefill: str = ""  # the end of the prompt, which the user wrote as the start of the assistant's turn
    settings: dict[str, Any] = field(default_factory=dict)
    thinking: Flag | None = None
    prompt: str | None = None
    prompt_tokens: list[Token] | None = None

    tokens: list[Token] | None = None
    untokenised_text: str | None = None
    undecoded_ids: list[Whole] | None = None
    undecoded_prompt_ids: list[Whole] | None = None
    server: ServerReply | None = None

    tokenizer: str | None = None
    added_tokens: dict[str, Whole] = field(default_factory=dict)
    special_ids: list[Whole] = field(default_factory=list)
    end_of_turn: EndsOfTurn = field(default_factory=list)
    retokenised: Flag = False
    stand_in_vocabulary: Flag = False

    finish_reason: str | None = None
    stop_reason: StopReason | None = None
    error: str | None = None
    grammar_start: Whole | None = None
    token_seconds: list[Amount] = field(default_factory=list)

    parent: Whole | None = None
    fork: Whole | None = None

    def __post_init__(self) -> None:
        # Every trace of one file shares this list, and `parent` indexes it.
        self.family: list[Trace] = [self]

    @property
    def text(self) -> str | None:
        """The raw output; None where only a server's split, or IDs with no tokenizer, are known."""
        return self.untokenised_text if self.tokens is None else text_of(self.tokens)

    @property
    def output_ids(self) -> list[int] | None:
        return self.undecoded_ids if self.tokens is None else [token.id for token in self.tokens]

    @property
    def prompt_ids(self) -> list[int] | None:
        return self.undecoded_prompt_ids if self.prompt_tokens is None else [token.id for token in self.prompt_tokens]

    @property
    def index(self) -> int:
        return next(number for number, member in enumerate(self.family) if member is self)

    def adopt(self, child: "Trace", fork: int | None = None) -> None:
        """Add a branch that leaves this trace at token `fork`, or with no fork, the next turn."""
        child.parent, child.fork, child.family = self.index, fork, self.family
        self.family.append(child)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this trace, with its branches and turns, to a file that opens with no model or network."""
        from playground.files import write_text
        from playground.trace.file import dump_trace

        if not isinstance(path, str | os.PathLike):
            raise ValueError(f"save takes a path, not {type(path).__name__}.")
        write_text(Path(path), dump_trace(self))
