"""What goes to the decode loop and what comes back. All of it is picklable: on ZeroGPU it crosses to a worker."""

from dataclasses import dataclass
from typing import NamedTuple

from playground.generation.settings import Settings
from playground.models.progress import Progress
from playground.parsing.format import Format
from playground.trace import Token, Trace


@dataclass(frozen=True)
class DecodeRow:
    """One sequence to decode: the text so far, with its own seed and controls."""

    trace: Trace  # the prompt and the output so far
    settings: Settings  # resolved: no default is left open
    limit: int  # the length at which the output is cut off
    forced_ids: tuple[int, ...] = ()
    answer_now: bool = False
    fills_context: bool = False  # the context set `limit`, and a higher token limit would not raise it
    thought: int | None = None  # if a request cuts several thoughts, which of them this row is a cut of

    @property
    def length(self) -> int:
        """The most tokens that its cache will hold."""
        return len(self.trace.prompt.tokens or ()) + self.limit


@dataclass(frozen=True)
class DecodeRequest:
    model: str
    format: Format  # the lead parser's
    rows: tuple[DecodeRow, ...]  # all are sampled with the first row's temperature, penalties and so on
    cuts_one_thought: bool = False  # every row is a cut of the same thought, most important first


class RowFinish(NamedTuple):
    """Why a row ended."""

    reason: str
    stop_reason: str | int | None = None
    error: str | None = None


class TokenStep(NamedTuple):
    token: Token
    grammar_start: int | None = None
    finish: RowFinish | None = None  # sent with the last token, so that a finished row is never resumed
    more_forced: bool = False
    age: float = 0.0  # seconds since it was written, where tokens come in batches


class Steps(NamedTuple):
    """The next token of each row that is running."""

    rows: dict[int, TokenStep]
    runner: str
    precision: str | None = None  # a server does not say

    @property
    def can_pause(self) -> bool:
        """Whether the run can pause here: no row has forced tokens left, which a new request would lose."""
        return not any(step.more_forced for step in self.rows.values())


class RowFailure(NamedTuple):
    """A server failed on one row. The others go on."""

    row: int
    error: str


class RowEnded(NamedTuple):
    """A server ended one row without sending a final token."""

    row: int
    finish: RowFinish


class ModelFailure(NamedTuple):
    """The model failed, which ends every row that is still running."""

    error: str


DecodeEvent = Progress | Steps | RowFailure | RowEnded | ModelFailure
