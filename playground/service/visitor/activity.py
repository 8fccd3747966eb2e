"""An activity: a run, probe or replay that streams into one screen.

It has its own thread, so that a model never waits for a browser.
"""

import logging
import threading
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from playground.errors import InputError
from playground.generation.run import Grown
from playground.models.progress import Progress
from playground.trace import Trace
from playground.view.patches import Json

Kind = Literal["model", "server", "probe", "replay", "settle"]

_SLOWEST_REPLAY = 30  # tokens a second
_FASTEST_REPLAY = 2_000
_USUAL_REPLAY_SECONDS = 20
_STALL_SECONDS = 3  # with nothing new, after which the page says that it is waiting

_log = logging.getLogger(__name__)


class Replayed(NamedTuple):
    """A replay has reached this many tokens."""

    tokens: int


Stream = Generator[Progress | Grown | Replayed, None, None]


@dataclass
class Activity:
    kind: Kind
    progress: Progress | None = None
    answer_now: Callable[[], None] | None = None
    parsers: list[str] | None = None  # the lanes to show its trace with
    traces: list[Trace] = field(default_factory=list)  # the traces that it appends to
    replayed: int | None = None  # the tokens that a replay has reached
    speed: float | None = None  # tokens a second, in all its traces together
    pressed_again: bool = False
    began: float = field(default_factory=time.monotonic)
    stopping: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)
    _size: int = 0
    _grew: float = field(default_factory=time.monotonic)

    def is_writing(self, trace: Trace) -> bool:
        """Whether this activity is still adding to `trace`.

        One sample may end before the others. A server's reply counts as growing even after its finish reason, since
        more may come.
        """
        if self.kind in ("probe", "settle") or not any(trace is each for each in self.traces):
            return False
        return self.kind == "server" or not trace.ending.finish_reason

    def status(self) -> Json | None:
        """The text above the trace, and the share of its progress bar."""
        if self.stopping.is_set():
            return {"text": "Stopping", "share": None}
        if (progress := self.progress) is None:
            text = self._stall() or ("This run must end before another starts." if self.pressed_again else None)
            return {"text": text, "share": None} if text else None
        # On a CPU one step can take many seconds, and the clock shows that the run is alive.
        text = f"{progress.detail.removesuffix('.')} · {time.monotonic() - self.began:.0f} s"
        return {"text": text, "share": round(progress.done / progress.total, 3) if progress.total else None}

    def _stall(self) -> str | None:
        """A "Waiting for ..." message if the stream has stalled, which would otherwise look like its end."""
        size = sum(len(trace.tokens or ()) + len(trace.server.chunks if trace.server else ()) for trace in self.traces)
        if size != self._size:
            self._size = size
            self._grew = time.monotonic()
        silence = time.monotonic() - self._grew
        if not size or self.kind not in ("model", "server") or silence < _STALL_SECONDS:
            return None
        return f"Waiting for the {self.kind}: nothing new for {silence:.0f} s"


def replay(trace: Trace, activity: Activity) -> Stream:
    """Replays a trace by yielding an advancing token position. The trace itself does not change."""
    if not trace.tokens:
        raise InputError("Only a trace with tokens can be replayed.")
    rate = min(max(len(trace.tokens) / _USUAL_REPLAY_SECONDS, _SLOWEST_REPLAY), _FASTEST_REPLAY)
    while (due := int((time.monotonic() - activity.began) * rate) + 1) <= len(trace.tokens):
        yield Replayed(due)
        time.sleep(0.02)


def explain_failure(error: Exception) -> str:
    """The message to show for an error. Anything but an `InputError` is our bug, and is also logged."""
    if isinstance(error, InputError):
        return str(error)
    _log.error("Unexpected failure.", exc_info=error)
    return f"Something went wrong inside the app ({type(error).__name__}). Its log has the details."
