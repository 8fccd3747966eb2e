"""The decode loop's stand-in: each row is a series of requests, steered here and sampled by the server."""

import logging
import queue
import threading
from collections import deque
from collections.abc import Generator
from contextlib import closing, suppress
from itertools import takewhile, zip_longest
from typing import NamedTuple

from playground.errors import InputError
from playground.generation.controls.steering import Steering
from playground.generation.rows import (
    DecodeEvent,
    DecodeRequest,
    DecodeRow,
    RowEnded,
    RowFailure,
    RowFinish,
    Steps,
    TokenStep,
)
from playground.generation.served.profile import NewTokens, ServedProfile
from playground.hub import first_line
from playground.models.progress import TICK_SECONDS, Progress
from playground.models.runners.choice import ChosenToken
from playground.parsing.format import Format
from playground.sources.server.connection import Unreachable

WAITING = Progress("wait", detail="Waiting for the server.")

_log = logging.getLogger(__name__)


class _Written(NamedTuple):
    row: int
    steps: list[TokenStep]


_News = _Written | RowFailure | RowEnded | None  # None says that a worker has ended


def decode_on_server(request: DecodeRequest, profile: ServedProfile) -> Generator[DecodeEvent, None, None]:
    """Rows begin in their order, as the server has room for them. Closing this hangs up on all."""
    runner = profile.engine.runner
    closed = threading.Event()
    has_begun = False
    yield WAITING  # which starts the run's clock
    waiting = deque(enumerate(request.rows))
    inbox = queue.SimpleQueue[_News]()
    working = min(profile.capacity.rows_at_once, len(request.rows))
    for _ in range(working):
        arguments = (waiting, request.format, profile, inbox, closed)
        threading.Thread(target=_work, args=arguments, name="served-row", daemon=True).start()
    try:
        while working:
            news: list[_News] = []
            with suppress(queue.Empty):
                news = [inbox.get(timeout=TICK_SECONDS), *(inbox.get() for _ in range(inbox.qsize()))]
            working -= news.count(None)
            arrived: dict[int, list[TokenStep]] = {}
            for each in news:
                if isinstance(each, _Written):
                    arrived.setdefault(each.row, []).extend(each.steps)
            for steps in zip_longest(*arrived.values()):
                has_begun = True
                yield Steps({row: step for row, step in zip(arrived, steps, strict=True) if step}, runner)
            yield from (each for each in news if isinstance(each, RowFailure | RowEnded))
            if not news:
                yield Steps({}, runner) if has_begun else WAITING
    finally:
        closed.set()


def _work(
    waiting: deque[tuple[int, DecodeRow]],
    format: Format,
    profile: ServedProfile,
    inbox: "queue.SimpleQueue[_News]",
    closed: threading.Event,
) -> None:
    unreachable = None  # once the server is, no later row waits to find that out again
    while not closed.is_set():
        try:
            number, row = waiting.popleft()
        except IndexError:  # other workers take rows too, so a check beforehand could be out of date
            break
        try:
            if unreachable:
                raise unreachable
            with closing(_steps(row, format, profile)) as batches:
                for steps in takewhile(lambda _: not closed.is_set(), batches):
                    if isinstance(steps, RowFinish):
                        inbox.put(RowEnded(number, steps))
                    elif steps:
                        inbox.put(_Written(number, steps))
        except Exception as error:  # even our own bug, since on this thread nobody else would hear of it
            _log.debug("A row failed.", exc_info=True)
            unreachable = error if isinstance(error, Unreachable) else None
            cause = str(error) if isinstance(error, InputError) else f"The run failed: {first_line(error)}"
            inbox.put(RowFailure(number, profile.client.connection.endpoint.anonymous(cause)))
    inbox.put(None)


def _steps(
    row: DecodeRow, format: Format, profile: ServedProfile
) -> Generator[list[TokenStep] | RowFinish, None, None]:
    """When a control forces tokens, we hang up, and send a new request whose prompt ends with those tokens."""
    steering = Steering(row, format, profile)
    output = list(row.trace.tokens or ())
    steps: list[TokenStep] = []
    while True:
        while (forced_id := steering.draw().forced_id) is not None:
            steps.append(steering.write(ChosenToken(forced_id)))
            output.append(steps[-1].token)
            if steps[-1].finish:
                yield steps
                return
        requested = profile.sample(row.trace.with_output(tokens=list(output)), row.settings, row.limit - len(output))
        with closing(requested):
            for sampled in requested:
                others = (token_id for choice in sampled.choices for token_id, _ in choice.alternatives)
                profile.learn([*(choice.id for choice in sampled.choices), *others])
                taken = _take(steering, sampled)
                steps += taken
                output += [step.token for step in taken]
                if steps and steps[-1].finish:
                    yield steps
                    return
                yield steps
                steps = []
                if sampled.finish and not sampled.choices:
                    yield sampled.finish
                    return
                if steering.draw().forced_id is not None:
                    break


def _take(steering: Steering, sampled: NewTokens) -> list[TokenStep]:
    """The steps up to where a control ends the row, or has tokens of its own to write."""
    steps: list[TokenStep] = []
    for number, choice in enumerate(sampled.choices, 1):
        # A token that is only banned stays, since the server has already gone on from it.
        if steering.draw().forced_id is None:
            steering.accepts(choice.id)
        if steering.draw().forced_id is not None:
            break
        step = steering.write(choice)
        later = len(sampled.choices) - number
        if sampled.finish and not later and not (step.finish and step.finish.reason == "stop"):
            step = step._replace(finish=sampled.finish)
        # `more_forced` keeps the row from pausing inside a character, where a new request could not begin.
        steps.append(step._replace(more_forced=step.token.partial, age=later * sampled.pace))
        if step.finish:
            break
    return steps
