"""The registry of visitors, keyed by a secret that only their browser tab holds. Idle visitors expire."""

import threading
import time
from collections.abc import Callable, Collection

from playground import limits
from playground.errors import InputError
from playground.service.visitor.saved_runs import SavedRuns
from playground.service.visitor.visitor import Visitor
from playground.view.examples import opening_example


class Visitors:
    def __init__(
        self,
        clock: Callable[[], float] = time.monotonic,
        saved_runs: Callable[[str], SavedRuns | None] = lambda _: None,
    ) -> None:
        """`saved_runs` takes a browser's secret, which is the part of a key before its dot."""
        self._saved_runs = saved_runs
        self._clock = clock
        self._by_key: dict[str, Visitor] = {}  # least recently seen first
        self._lock = threading.Lock()

    def __getitem__(self, key: object) -> Visitor:
        if not isinstance(key, str) or not 16 <= len(key) <= 128:
            raise InputError("This request does not come from the page. Reload it.")
        with self._lock:
            self._expire()
            visitor = self._by_key.pop(key, None) or self._welcome(key)
            self._make_room()
            visitor.seen = self._clock()
            self._by_key[key] = visitor
            return visitor

    def _welcome(self, key: str) -> Visitor:
        if _is_full([visitor for visitor in self._by_key.values() if visitor.busy]):
            raise InputError("The app has too many visitors. Try again shortly.")
        visitor = Visitor(self._saved_runs(key.partition(".")[0]))
        visitor.show(opening_example())
        visitor.is_new = True
        return visitor

    def _make_room(self) -> None:
        """Drops idle visitors, oldest first, until there is room. Called at every request, since screens grow."""
        idle = [key for key, visitor in self._by_key.items() if not visitor.busy]
        while idle and _is_full(self._by_key.values()):
            del self._by_key[idle.pop(0)]

    def _expire(self) -> None:
        oldest = self._clock() - limits.SESSION_IDLE_SECONDS
        self._by_key = {key: each for key, each in self._by_key.items() if each.seen > oldest or each.busy}


def _is_full(others: Collection[Visitor]) -> bool:
    """Whether these visitors already use up the limit on sessions or on tokens held."""
    cells = sum(other.screen.data.length("cells") for other in others)
    return len(others) >= limits.SESSIONS or cells > limits.SESSION_TOKENS
