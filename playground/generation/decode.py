"""The decode loop."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from functools import partial

import torch

from playground.generation.controls.steering import Steering
from playground.generation.rows import DecodeEvent, DecodeRequest, DecodeRow, Steps
from playground.generation.waves import CPU_ROWS, estimate, read_once, whole_thoughts
from playground.models.loading import LoadedModel
from playground.models.runners.choice import ChosenToken
from playground.models.runners.eager import EagerRunner
from playground.models.runners.prefix_cache import Snapshot
from playground.models.runners.runner import Prefix, Runner
from playground.models.runners.sampler import Sampler
from playground.models.runners.takeover import quickest_runner


@torch.inference_mode()  # as a decorator it ends at each yield, so any thread may resume the loop
def decode(request: DecodeRequest, loaded: LoadedModel, concurrency: int = 1) -> Generator[DecodeEvent, None, None]:
    """Decode the request's rows and yield events. Rows that do not fit in memory together run in batches, or waves."""
    first = 0
    for rows in whole_thoughts(request.rows, partial(_room_for, loaded, concurrency)):
        yield from _decode_in_waves(request, rows, first, loaded, _room_for(loaded, concurrency, rows))
        first += len(rows)


def _room_for(loaded: LoadedModel, concurrency: int, rows: Sequence[DecodeRow]) -> int:
    read = max(len(row.trace.prompt.tokens or ()) + len(row.trace.tokens or ()) for row in rows)
    return loaded.room.rows_at_once(read, max(row.length for row in rows), concurrency)


def _decode_in_waves(
    request: DecodeRequest, rows: Sequence[DecodeRow], first: int, loaded: LoadedModel, room: int
) -> Generator[DecodeEvent, None, None]:
    prefixes = [*map(_prefix, rows)]
    turn_ids = set(rows[0].trace.tokenizer.special_ids)
    size = room
    if request.cuts_one_thought and loaded.device == "cpu":
        size = min(size, CPU_ROWS, len(rows))
        longest = max(prefixes, key=lambda prefix: len(prefix.ids))
        yield estimate(loaded, rows, prefixes, size, EagerRunner(loaded, [longest], turn_ids).unread())
    shared: list[Snapshot] = []
    if size < len(rows) and (request.cuts_one_thought or rows[0].thought is not None):
        size = max(min(size, room - 1), 1)  # the cache that the waves share takes the memory of one row
        shared = yield from read_once(loaded, prefixes, turn_ids, room_for_all=room >= size + len(rows) / 2)
    for start in range(0, len(rows), size):
        yield from _decode_wave(request, rows[start : start + size], first + start, loaded, shared)


def _decode_wave(
    request: DecodeRequest, rows: Sequence[DecodeRow], first: int, loaded: LoadedModel, shared: Sequence[Snapshot]
) -> Generator[DecodeEvent, None, None]:
    running = {number: Steering(row, request.format, loaded.profile) for number, row in enumerate(rows)}
    prefixes = [*map(_prefix, rows)]
    with ExitStack() as runners:
        eager = runners.enter_context(closing(EagerRunner(loaded, prefixes, set(rows[0].trace.tokenizer.special_ids))))
        yield from eager.prefill(shared)
        runner: Runner = eager
        sampler = Sampler(request.rows[0].settings, prefixes, loaded.profile.vocabulary, eager.scores())
        is_first_step = True
        while running:
            choices = _choose(running, sampler, runner.scores())
            tokens = {number: running[number].coming(choice.id) for number, choice in choices.items()}
            runner.feed(tokens)  # a GPU works on these while Python does all the rest
            sampler.note({number: choice.id for number, choice in choices.items()})
            steps = {number: running[number].write(choice) for number, choice in choices.items()}
            for number in [number for number, step in steps.items() if step.finish]:
                del running[number], tokens[number]
                runner.drop(number)
            yield Steps({first + number: step for number, step in steps.items()}, runner.name, loaded.precision)
            if is_first_step and running:  # after the first step, so that graph capture does not delay it
                is_first_step = False
                runner = quickest_runner(loaded, eager, sampler, tokens, max(row.length for row in rows))
                if runner is not eager:
                    runners.callback(runner.close)


def _choose(running: dict[int, Steering], sampler: Sampler, scores: torch.Tensor) -> dict[int, ChosenToken]:
    choices: dict[int, ChosenToken] = {}
    while running:
        choices |= sampler.choose(scores, {number: steering.draw() for number, steering in running.items()})
        running = {number: steering for number, steering in running.items() if not steering.accepts(choices[number].id)}
    return choices


def _prefix(row: DecodeRow) -> Prefix:
    return Prefix(tuple(row.trace.prompt_ids or ()), tuple(row.trace.output_ids or ()))
