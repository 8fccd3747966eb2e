"""For rows that are cuts of one thought, decoded in small batches (waves): a shared prefill, and a time estimate."""

import time
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from itertools import groupby

from transformers import DynamicCache

from playground.generation.rows import DecodeRow
from playground.models.loading import LoadedModel
from playground.models.progress import Progress, time_range
from playground.models.runners.batch import Forward, RowBatch, batches_of
from playground.models.runners.eager import EagerRunner
from playground.models.runners.prefix_cache import Snapshot, is_plain
from playground.models.runners.runner import Prefix

CPU_ROWS = 4  # rows per wave on a CPU: few, so that the first answers come early
_TIMED_TOKENS = 64
_FEWEST_STEPS = 6  # forward passes per wave if every answer is a word or two


def whole_thoughts(
    rows: Sequence[DecodeRow], room_for: Callable[[Sequence[DecodeRow]], int]
) -> Iterator[Sequence[DecodeRow]]:
    """Group the rows, in order, into as many whole thoughts as fit. A split thought would be prefilled twice."""
    together: list[DecodeRow] = []
    for _, thought in groupby(rows, key=lambda row: row.thought):
        coming = list(thought)
        if together and len(together) + len(coming) > room_for(together + coming):
            yield together
            together = []
        together += coming
    yield together


def read_once(
    loaded: LoadedModel, prefixes: Sequence[Prefix], turn_ids: Collection[int], room_for_all: bool
) -> Generator[Progress, None, list[Snapshot]]:
    """Prefill the thought once, and return the caches that every wave starts from.

    A plain cache can be truncated, so the longest serves all rows. Any other kind is kept at each cut, if there is
    room. Each prefix's last token is left out: the row reads it itself, to get its scores.
    """
    kept: list[Snapshot] = []
    coming = sorted(prefixes, key=lambda prefix: len(prefix.ids))
    total = len(coming[-1].ids)
    while coming:
        prefix = coming.pop(0)
        with closing(EagerRunner(loaded, [prefix._replace(output=prefix.output[:-1])], turn_ids)) as runner:
            for progress in runner.prefill(kept[-1:]):
                yield Progress("prefill", progress.done, total, f"Reading {progress.done:,} of {total:,} tokens.")
            [snapshot] = runner.hand_over()
        if is_plain(snapshot.cache):
            kept = [snapshot]
            coming = coming[-1:]
        elif room_for_all:
            kept.append(snapshot)
        else:
            return [snapshot]
    return kept


def estimate(
    loaded: LoadedModel, rows: Sequence[DecodeRow], prefixes: Sequence[Prefix], size: int, unread: int
) -> Progress:
    """Estimate the run's duration, by timing a short prefill and one step of a wave on caches of the real lengths."""
    forward = Forward(loaded)
    lengths = [len(prefix.ids) for prefix in prefixes]
    ids = (prefixes[0].ids * _TIMED_TOKENS)[:_TIMED_TOKENS]
    first = RowBatch(forward, {0: []}, None)
    first.read({0: ids[:2]}, scored=1)  # a warm-up, so that one-off costs are not timed

    def batches(wave: Sequence[int]) -> list[RowBatch]:
        if not is_plain(first.cache):
            return [first] * len(wave)
        return batches_of(forward, {row: _stretched(first, length) for row, length in enumerate(wave)})

    def step(each: RowBatch, piece: list[int]) -> Callable[[], object]:
        return lambda: each.read(dict.fromkeys(each.ids, piece), scored=1)

    reading = 0.0
    if unread > _TIMED_TOKENS:
        [half_read] = batches([max(lengths) - max(unread // 2, _TIMED_TOKENS)])
        reading = unread / _TIMED_TOKENS * _seconds(step(half_read, ids))
    one_step = sum(_seconds(step(each, ids[:1])) for each in batches(lengths[:size]))
    most_steps = max(row.limit - len(row.trace.tokens or ()) - len(row.forced_ids) for row in rows) + _FEWEST_STEPS
    waves = len(rows) / size
    least = reading + waves * _FEWEST_STEPS * one_step
    most = reading + waves * most_steps * one_step
    return Progress("estimate", detail=f"On this CPU it should take {time_range(least, most)}.", seconds=(least, most))


def _stretched(batch: RowBatch, length: int) -> Snapshot:
    """A dummy cache of this length, for timing."""
    states = ([each[None, :, :1].expand(-1, -1, length, -1) for each in layer] for layer in batch.states(0))
    return Snapshot([0] * length, [], DynamicCache((keys, values) for keys, values in states))


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
