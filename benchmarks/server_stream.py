"""The cost of one update of the page while a server streams, late in a long reply against early."""

import time
from collections.abc import Iterator
from statistics import median

from benchmarks.row import Row
from playground.sources.exchanges.reply import Reply
from playground.sources.protocols.update import Update
from playground.trace import Provenance, Trace
from playground.view.screen import Screen

EARLY = 2_000
LATE = 120_000
CHUNKS_AN_UPDATE = 8
UPDATES = 200
WORDS = [Update(reasoning=text, partial=True) for text in [*[" word"] * 39, ".\n\n"]]


def milliseconds_an_update(length: int) -> float:
    reply = Reply(Trace(provenance=Provenance(origin="server")))
    screen = Screen()

    def receive(count: int) -> None:
        for _ in range(count):
            reply.add(WORDS[len(reply.server.chunks) % len(WORDS)])
        reply.flush()

    receive(length)
    screen.show(reply.trace, running=True)
    screen.since(*screen.cursor)
    costs = []
    for _ in range(UPDATES):
        started = time.perf_counter()
        receive(CHUNKS_AN_UPDATE)
        screen.since(*screen.cursor)
        costs.append(1000 * (time.perf_counter() - started))
    return median(costs)


def rows() -> Iterator[Row]:
    late = milliseconds_an_update(LATE)
    early = milliseconds_an_update(EARLY)
    yield Row("An update of a server's stream, at 120k chunks against 2k", late, early, "ms", at_most=3)
