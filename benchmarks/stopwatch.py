"""Timing bare `generate()`."""

import time
from typing import Any


class Stopwatch:
    """A streamer for `generate()`, which hands it the prompt and then each token."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, _: Any) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        self.rate = (len(self.times) - 2) / (self.times[-1] - self.times[1])
