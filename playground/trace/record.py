"""A trace: one linear generation, which is only ever appended to."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator

from playground.errors import InputError
from playground.files import write_text
from playground.trace.file import dump_trace
from playground.trace.saved_reply import opened_reply
from playground.trace.server import ServerReply
from playground.trace.settling import Settling
from playground.trace.token import Token
from playground.trace.trace_set import TraceSet
from playground.trace.unread import Unread
from playground.trace.values import Amount, EndsOfTurn, Flag, Ordinal, StopReason, Whole
from playground.wording import counted

REPLACEMENT = "\ufffd"

Origin = Literal["generated", "recorded", "constructed", "pasted", "server"]
ReasoningFate = Literal["none", "kept", "dropped", "unsent"]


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
    runner: str | None = None  # the decoder that ran it, such as "CUDA graph"
    precision: str | None = None  # of the model's weights, where it ran on this machine
    sample: Ordinal | None = None  # its number among the samples of one prompt
    parser: str | None = None
    formats: list[dict[str, Any]] = field(default_factory=list)  # the custom ones that it was made or saved with

    messages: list[dict[str, Any]] = field(default_factory=list)
    tools: list[dict[str, Any]] | None = None
    prefill: str = ""  # the end of the prompt, which the user wrote as the start of the assistant's turn
    settings: dict[str, Any] = field(default_factory=dict)
    thinking: Flag | None = None
    prompt: str | None = None
    prompt_tokens: list[Token] | None = None
    earlier_reasoning: list[ReasoningFate] = field(default_factory=list)  # in the prompt, for each assistant's turn

    tokens: list[Token] | None = None
    untokenised_text: str | None = None
    undecoded_ids: list[Whole] | None = None
    undecoded_prompt_ids: list[Whole] | None = None
    server: Annotated[ServerReply | None, BeforeValidator(opened_reply)] = None
    unread: list[Unread] = field(default_factory=list)

    tokenizer: str | None = None
    added_tokens: dict[str, Whole] = field(default_factory=dict)
    special_ids: list[Whole] = field(default_factory=list)
    end_of_turn: EndsOfTurn = field(default_factory=list)
    retokenised: Flag = False
    stand_in_vocabulary: Flag = False

    finish_reason: str | None = None
    stop_reason: StopReason | None = None
    error: str | None = None
    context_full: Flag = False  # where `finish_reason` is `length`, it is known that the context set that limit
    grammar_start: Whole | None = None
    answer_now_at: Whole | None = None  # the first token that Answer now forced
    token_seconds: list[Amount] = field(default_factory=list)
    settling: Settling | None = None  # the latest that `settle` found

    _repr_html_: ClassVar[Callable[["Trace"], str]]  # what a notebook shows

    def __repr__(self) -> str:
        server = self.server or ServerReply()
        ids = self.output_ids
        text = self.text or server.text
        facts = [counted(len(text), "character") if ids is None else counted(len(ids), "token"), self.origin]
        facts += [f"{name}={value[:60]!r}" for name in ("model", "finish_reason") if (value := getattr(self, name))]
        facts += [f"{self.index + 1} of {len(self.family)} in its set"] * (len(self.family) > 1)
        return f"<Trace: {', '.join(facts)}>"

    def __post_init__(self) -> None:
        # A new trace, or a copy, is alone in a set until it joins another.
        self.index = 0
        self.trace_set: TraceSet[Trace] = TraceSet(self)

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
    def family(self) -> list["Trace"]:
        return self.trace_set.traces

    @property
    def parent(self) -> int | None:
        return self.trace_set.links[self.index].parent

    @property
    def fork(self) -> int | None:
        return self.trace_set.links[self.index].fork

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this trace, with the rest of its set, to a file that opens with no model or network."""
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"save takes a path, not {type(path).__name__}.")
        write_text(Path(path), dump_trace(self))


def is_cut_off(trace: Trace) -> bool:
    """Whether a limit, a stop or a failure ended the output, and not the model."""
    return trace.finish_reason in ("length", "stopped", "error") or trace.stop_reason is not None
