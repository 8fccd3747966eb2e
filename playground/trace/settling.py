"""A trace's early answers: what a model answered when the thought was cut short."""

from dataclasses import dataclass, field
from typing import Any

from playground.trace.token import Token
from playground.trace.values import Amount, StopReason, Whole


@dataclass(frozen=True)
class EarlyAnswer:
    """The answer at one cut of the thought. The prompt and the tokens before the cut are not stored again."""

    token: Whole  # the index of the trace's first token that was cut off
    budget: Whole  # the thinking budget that is spent at that token
    answer: str
    tokens: list[Token]  # the forced end of reasoning and cue, then the tokens that the model wrote
    finish_reason: str
    stop_reason: StopReason | None = None


@dataclass(frozen=True)
class Settling:
    model: str
    settings: dict[str, Any]  # shared by all early answers; only the budget differs
    cuts: list[Whole]  # the tokens at which the thought was to be cut, in order
    cue: str = ""  # the forced start of each answer
    # In order of arrival. A stopped job has fewer answers than cuts, and a bisection adds some between the cuts.
    answers: list[EarlyAnswer] = field(default_factory=list)
    seconds: Amount = 0.0
    precision: str | None = None  # of the model, where it ran on this machine
    source: str | None = None  # a digest of the dataset's row and the options, by which a stopped job resumes
