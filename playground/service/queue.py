"""The bounded queue in which runs, and sweeps, wait for their turn."""

import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Protocol, TypeVar

from playground import limits
from playground.errors import InputError
from playground.models.progress import Progress

Yielded = TypeVar("Yielded", covariant=True)


class Work(Protocol[Yielded]):
    def __iter__(self) -> Iterator[Yielded]: ...
    def close(self) -> None: ...


class Queue:
    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._tickets: list[object] = []
        self._moved = threading.Condition()

    @contextmanager
    def join(self) -> Iterator[object]:
        with self._moved:
            if len(self._tickets) >= self._concurrency + limits.QUEUE_LENGTH:
                raise InputError(f"The queue is full, with {limits.QUEUE_LENGTH} runs waiting. Try again shortly.")
            ticket = object()
            self._tickets.append(ticket)
        try:
            yield ticket
        finally:
            with self._moved:
                self._tickets.remove(ticket)
                self._moved.notify_all()

    def serve(self, work: Work[Yielded]) -> Generator[Progress | Yielded, None, None]:
        """Yields the queue position while `work` waits, and then its events.

        `work` is closed before the next starts.
        """
        with self.join() as ticket, closing(work):
            yield from self._wait(ticket)
            yield from work

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self.join() as ticket:
            for _ in self._wait(ticket):
                pass
            yield

    def _wait(self, ticket: object) -> Iterator[Progress]:
        """Yields the ticket's position until its turn comes."""
        while position := self.position(ticket):
            yield Progress("wait", detail=f"Waiting in the queue, at position {position}")

    def position(self, ticket: object, patience: float = 0.2) -> int:
        """The ticket's position, after waiting up to `patience` seconds for its turn. 0 is its turn, and 1 is next."""

        def place() -> int:
            return max(self._tickets.index(ticket) + 1 - self._concurrency, 0)

        with self._moved:
            self._moved.wait_for(lambda: not place(), patience)
            return place()
