"""What goes to the decode loop and what comes back. All of it is picklable: on ZeroGPU it crosses to a worker."""

from dataclasses import dataclass
from typing import NamedTuple

from playground.generation.settings import Settings
from playground.models.progress import Progress
from playground.parsing.format import Format
from playground.trace import Token, Trace


@dataclass(frozen=True)
class Request:
    model: str
    trace: Trace  # the prompt and the output so far, with no family
    format: Format  # the lead parser's
    settings: Settings  # resolved: no default is left open
    limit: int  # the length at which the output is cut off
    forced_ids: tuple[int, ...] = ()
    answer_now: bool = False


class Finish(NamedTuple):
    reason: str
    stop_reason: str | int | None = None
    error: str | None = None


class Step(NamedTuple):
    token: Token
    grammar_start: int | None = None
    finish: Finish | None = None  # it travels with the last token, so that no new request can come between them


Event = Progress | Step | Finish
