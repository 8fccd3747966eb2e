"""A trace's early answers: what a model answered when the thought was cut short."""

from dataclasses import dataclass, field
from typing import Any

from playground.trace.token import Token
from playground.trace.values import Amount, StopReason, Whole


@dataclass(frozen=True)
class EarlyAnswer:
    """A branch, without the prompt and the tokens that it shares with its trace."""

    token: Whole  # the first token of the trace that it leaves out
    budget: Whole  # the thinking budget that is spent at that token
    answer: str
    tokens: list[Token]  # the way out and the cue, which were forced, and then the model's own
    finish_reason: str
    stop_reason: StopReason | None = None


@dataclass(frozen=True)
class Settling:
    model: str
    settings: dict[str, Any]  # of every early answer, but for its budget
    cuts: list[Whole]  # the tokens at which the thought was to be cut, in order
    cue: str = ""  # the forced start of each answer
    # As they came. A job that was stopped has too few, and a bisection adds some between the cuts.
    answers: list[EarlyAnswer] = field(default_factory=list)
    seconds: Amount = 0.0
    precision: str | None = None  # of the model, where it ran on this machine
    source: str | None = None  # a digest of the dataset's row and the options, by which a stopped job resumes
