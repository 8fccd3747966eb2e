"""Reading batches on every core, in order, with only a few of them in memory."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import closing

from playground.analysis.table.rows import Reading, Row
from playground.errors import InputError
from playground.sources.conversations.linking import Linker
from playground.sources.datasets.dataset import Batch

Read = Generator[tuple[Batch, list[Row]], None, None]

_BATCHES_ALONE = 6  # batches read in this process first: a small input is done before workers could start
_BATCHES_FOR_A_WORKER = 2


def read_batches(
    batches: Iterable[Batch], reading: Reading, cores: int | None = None, linker: Linker | None = None
) -> Read:
    """Yields each batch with its rows, in order, linked into conversations.

    `cores` defaults to all that this process may use. Pass `linker` to continue from earlier batches.
    """
    linker = linker or Linker()
    with closing(_read_apart(batches, reading, cores)) as read:
        for batch, rows in read:
            yield batch, reading.linked(batch, rows, linker)


def _read_apart(batches: Iterable[Batch], reading: Reading, cores: int | None) -> Read:
    """Yields each batch with its rows, not yet linked.

    After the first few batches, workers take over. An engine's parser gets no workers, since the engine is too large to
    start once for each core.
    """
    batches = iter(batches)
    for count, batch in enumerate(batches, 1):
        yield batch, reading.rows(batch)
        if count == _BATCHES_ALONE and not reading.starts_engine:
            workers = cores or _usable_cores()
            if workers > 1:
                yield from _in_workers(batches, reading, workers)


def _usable_cores() -> int:
    import joblib  # its cpu_count respects a container's CPU limit

    return int(joblib.cpu_count())


def worker_pool(cores: int) -> ProcessPoolExecutor:
    """A process pool whose workers end with this process.

    They are spawned, since a fork would inherit locks held by the app's threads.
    """
    return ProcessPoolExecutor(cores, multiprocessing.get_context("spawn"), _end_with_parent)


def _in_workers(batches: Iterator[Batch], reading: Reading, cores: int) -> Read:
    pool = worker_pool(cores)
    sent: deque[tuple[Batch, Future[list[Row]]]] = deque()

    def finished(left: int) -> Read:
        while len(sent) > left or (sent and sent[0][1].done()):
            batch, rows = sent.popleft()
            yield batch, rows.result()

    try:
        try:
            for batch in batches:
                sent.append((batch, pool.submit(reading.rows, batch)))
                yield from finished(_BATCHES_FOR_A_WORKER * cores)
        except InputError:  # the source failed: still yield the batches read before that
            yield from finished(0)
            raise
        yield from finished(0)
    except BrokenExecutor:
        raise InputError("A worker process was killed while it read rows. The machine may be out of memory.") from None
    finally:
        pool.shutdown(wait=not sent, cancel_futures=True)


def _end_with_parent() -> None:
    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=wait, daemon=True).start()
