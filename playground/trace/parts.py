"""The frozen parts of a trace. docs/trace-file.md describes each field."""

from dataclasses import dataclass, field
from typing import Any, Literal

from playground.trace.token import Token
from playground.trace.unread import Unread
from playground.trace.values import Amount, EndsOfTurn, Flag, Ordinal, StopReason, Whole

Origin = Literal["generated", "recorded", "constructed", "pasted", "server"]
MessageField = Literal["reasoning", "content", "tool_calls"]
ReasoningFate = Literal["none", "kept", "dropped", "unsent"]
LossKind = Literal[
    "reasoning-dropped",
    "reasoning-changed",
    "reasoning-absent",  # the request has no reasoning for the turn, and whether the server sent any is unknown
    "call-removed",
    "call-repeated",
    "call-renamed",
    "arguments-changed",
    "result-missing",
    "result-misfiled",  # a call's result has an ID that no call has, or has none while another result has one
    "result-stray",
]


@dataclass(frozen=True)
class StepEdit:
    """What a branch did with a step of its parent's thought. A "kept" branch is the control for the edited ones."""

    step: Ordinal
    kind: Literal["rewritten", "deleted", "kept"]


@dataclass(frozen=True)
class Provenance:
    """Where a trace came from, and what it was made with."""

    origin: Origin = "pasted"
    title: str | None = None
    note: str | None = None
    model: str | None = None
    runner: str | None = None  # the decoder that ran it, such as "CUDA graph"
    precision: str | None = None  # of the model's weights, where it ran on this machine
    sample: Ordinal | None = None  # its number among the samples of one prompt
    edit: StepEdit | None = None
    parser: str | None = None
    formats: list[dict[str, Any]] = field(default_factory=list)  # custom formats used with this trace


@dataclass(frozen=True)
class Loss:
    """Something from an earlier turn that a request dropped, or changed from what the server had sent."""

    turn: Ordinal  # among the assistant's turns in the request
    kind: LossKind
    tool: str = ""
    argument: str = ""
    # Excerpts of what the server sent and what the client sent back. For a tool result, the call's ID and the result's.
    sent: str = ""
    returned: str = ""
    is_certain: Flag = True
    is_new: Flag = True  # the previous request did not have this loss


@dataclass(frozen=True)
class RecordedRequest:
    """What was asked, as far as that is known."""

    messages: list[dict[str, Any]] = field(default_factory=list)
    tools: list[dict[str, Any]] | None = None
    prefill: str = ""  # the end of the prompt, which the user wrote as the start of the assistant's turn
    settings: dict[str, Any] = field(default_factory=dict)
    thinking: Flag | None = None
    gold: str | None = None  # the right answer, which the model was not shown
    # Losses found by comparing with earlier replies in the log. None if the request alone shows as much.
    losses: list[Loss] | None = None


@dataclass(frozen=True)
class Prompt:
    """What the model read: the request, as its chat template rendered it."""

    text: str | None = None
    tokens: list[Token] | None = None
    undecoded_ids: list[Whole] | None = None  # in place of `tokens`, until a tokenizer is given
    # What became of the reasoning of each earlier assistant turn.
    earlier_reasoning: list[ReasoningFate] = field(default_factory=list)


@dataclass(frozen=True)
class Output:
    """What the model wrote: as tokens, or else as text or IDs alone. A server may send none of these."""

    tokens: list[Token] | None = None
    untokenised_text: str | None = None
    undecoded_ids: list[Whole] | None = None
    retokenised: Flag = False  # the IDs were worked out from the text, so the model's own may differ
    unread: list[Unread] = field(default_factory=list)
    token_seconds: list[Amount] = field(default_factory=list)  # when each token came, from the start of the run
    grammar_start: Whole | None = None  # the first token that a schema constrained
    answer_now_at: Whole | None = None  # the first token that Answer now forced

    @property
    def is_unread(self) -> bool:
        """Whether the whole input is certainly not a model's output, as with a program's own data."""
        return bool(self.unread) and any(each.extent == "all" and each.certain for each in self.unread)


@dataclass(frozen=True)
class Coverage:
    """How much of the output the trace shows. A paste may be only a slice, and what it lacks is unseen, not absent."""

    start_seen: Flag = True
    end_seen: Flag = True
    # Positions at which the paste leaves text out: offsets in the raw output, or in the reply if there is no raw
    # output.
    gaps: list[Whole] = field(default_factory=list)
    # The fields of a server's message that the copy does not show, as when only `content` was printed.
    unseen_fields: list[MessageField] = field(default_factory=list)
    only_prompt: Flag = False  # no output came with it, so no model is known to have run

    @property
    def is_whole(self) -> bool:
        return self.start_seen and self.end_seen and not (self.gaps or self.unseen_fields or self.only_prompt)


@dataclass(frozen=True)
class TokenizerFacts:
    """What a parser needs to know of the tokenizer, so that a saved trace opens without it."""

    name: str | None = None
    added_tokens: dict[str, Whole] = field(default_factory=dict)
    special_ids: list[Whole] = field(default_factory=list)
    end_of_turn: EndsOfTurn = field(default_factory=list)
    is_stand_in: Flag = False  # the vocabulary was made up, and is not the model's


@dataclass(frozen=True)
class Ending:
    """Why the output ended. While it is still being written, or where nobody said, `finish_reason` is None."""

    finish_reason: str | None = None
    stop_reason: StopReason | None = None
    error: str | None = None
    context_full: Flag = False  # the `length` finish is known to come from the context window
