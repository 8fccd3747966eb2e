"""How far a slow step has come, and running one so that it can be watched and cancelled."""

from collections.abc import Callable, Generator
from concurrent.futures import Future
from threading import Thread
from typing import Literal, NamedTuple, TypeVar

TICK_SECONDS = 0.2
_UNITS = (("h", 3600), ("min", 60), ("s", 1))
Result = TypeVar("Result")
Stage = Literal["check", "wait", "download", "unpack", "load", "estimate", "prefill", "settle"]


class Progress(NamedTuple):
    stage: Stage
    done: int = 0  # bytes to download or unpack, tensors to load, tokens to prefill, or answers to settle
    total: int = 0  # 0 where it is not known
    detail: str = ""  # a sentence for the user
    seconds: tuple[float, float] | None = None  # the least and the most that an estimate expects


Report = Callable[[Progress], None]


class Cancelled(BaseException):
    """Raised by `report` to stop the work. Not an `Exception`, so that a library's handlers do not catch it."""


def watch(
    work: Callable[[Report], Result], first: Progress, wait_on_close: bool = False
) -> Generator[Progress, None, Result]:
    """Run `work` on a thread, yield its latest progress at every tick, and return its result.

    Closing the generator cancels the work at its next report.
    """
    latest = first
    closed = False
    outcome: Future[Result] = Future()

    def report(progress: Progress) -> None:
        nonlocal latest
        if closed:
            raise Cancelled
        latest = progress

    def run() -> None:
        try:
            outcome.set_result(work(report))
        except Cancelled:
            pass  # not stored, since its traceback holds all that was loaded so far
        except BaseException as error:
            outcome.set_exception(error)

    thread = Thread(target=run, name=f"model-{first.stage}", daemon=True)
    thread.start()
    try:
        yield first
        while not outcome.done():
            thread.join(TICK_SECONDS)
            yield latest
        return outcome.result()
    finally:
        closed = True
        if wait_on_close:
            thread.join()


def in_bytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def _two_digits(value: float) -> int:
    """Rounded to two significant digits, and at least 1."""
    return max(round(float(f"{value:.2g}")), 1)


def time_range(least: float, most: float) -> str:
    unit, size = next((unit, size) for unit, size in _UNITS if most >= 2 * size or size == 1)
    low = _two_digits(least / size)
    high = _two_digits(most / size)
    return f"about {high} {unit}" if low == high else f"{low} to {high} {unit}"
