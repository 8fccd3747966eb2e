"""Makes SIGTERM and SIGHUP end a command as Ctrl-C does, so that it saves what it has."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType

INTERRUPTED = 130
_ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def ending_as_ctrl_c() -> Iterator[None]:
    """Turns SIGTERM and SIGHUP into `KeyboardInterrupt` in the block. The exit code is still 128 + the signal."""
    received: list[int] = []

    def interrupt(number: int, _: FrameType | None) -> None:
        received.append(number)
        raise KeyboardInterrupt

    try:
        with _handling(_ENDING, interrupt):
            yield
    except (KeyboardInterrupt, SystemExit):
        if received:
            raise SystemExit(128 + received[0]) from None
        raise


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Defers Ctrl-C, SIGTERM and SIGHUP until the block is done."""
    received: list[int] = []
    with _handling([signal.SIGINT, *_ENDING], lambda number, _: received.append(number)):
        yield
    if received:
        signal.raise_signal(received[0])


@contextmanager
def _handling(numbers: Iterable[int], handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Installs `handler` for these signals during the block.

    Signals that are ignored, as under `nohup`, stay ignored. Off the main thread it does nothing, since Python allows
    no handlers to be set there.
    """
    is_main = threading.current_thread() is threading.main_thread()
    heeded = [number for number in numbers if is_main and signal.getsignal(number) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, each in earlier.items():
            signal.signal(number, each)
