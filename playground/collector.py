"""Sparing Python's garbage collector from work that can find nothing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """For making a long trace's million objects. Going over them again and again took twice as long as the rest."""
    if not gc.isenabled():  # another thread may be about to end its pause, and must have the last word
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
