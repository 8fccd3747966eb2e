"""The decode loop for a server: each row is a series of requests, steered here and sampled by the server."""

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
    """Decode the rows in order, as many at once as the server has room for. Closing the generator ends all requests."""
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
    unreachable = None  # once set, later rows fail at once and do not wait for the server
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
        except Exception as error:  # report even our own bugs, which would otherwise be lost with this thread
            _log.debug("A row failed.", exc_info=True)
            unreachable = error if isinstance(error, Unreachable) else None
            cause = str(error) if isinstance(error, InputError) else f"The run failed: {first_line(error)}"
            inbox.put(RowFailure(number, profile.client.connection.endpoint.anonymous(cause)))
    inbox.put(None)


def _steps(
    row: DecodeRow, format: Format, profile: ServedProfile
) -> Generator[list[TokenStep] | RowFinish, None, None]:
    """Yield one row's steps in batches. To force tokens, end the request and send a new one that includes them."""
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
    """Pass sampled tokens through the controls, and return their steps until the row ends or tokens must be forced."""
    steps: list[TokenStep] = []
    for number, choice in enumerate(sampled.choices, 1):
        # A rejection that forces nothing is ignored, since the server has already generated past this token.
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
