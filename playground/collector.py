"""Pausing Python's garbage collector while many long-lived objects are created."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Turn off garbage collection inside the block, as when creating the million objects of a long trace.

    The collector's repeated scans of those objects took twice as long as the rest of the work.
    """
    if not gc.isenabled():  # already paused, perhaps by another thread, which will turn it back on
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
