"""What the viewer shows, kept as named lists and values, and the numbered patches that bring a copy up to date."""

import secrets
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

Json = dict[str, Any]

_KEPT_REVISIONS = 500
_LARGE_PATCH_ROWS = 2_000


@dataclass
class _Change:
    """Records which lists and values changed in one revision.

    It holds no rows, which would keep old traces in memory.
    """

    starts: dict[str, int] = field(default_factory=dict)
    values: dict[str, None] = field(default_factory=dict)

    def note(self, name: str, start: int) -> None:
        self.starts[name] = min(start, self.starts.get(name, start))


class ViewerData:
    def __init__(self) -> None:
        self.id = secrets.token_hex(8)
        self.revision = 0
        self.lists: dict[str, list[Any]] = {}
        self.values: Json = {}
        self._draft = _Change()
        self._history: deque[_Change] = deque(maxlen=_KEPT_REVISIONS)

    def length(self, name: str) -> int:
        return len(self.lists.get(name, ()))

    def splice(self, name: str, start: int, rows: Sequence[Any]) -> None:
        """Replaces the list's rows from `start` on with `rows`. Leading rows that are unchanged are not sent again."""
        held = self.lists.setdefault(name, [])
        same = 0
        shared = min(len(held) - start, len(rows))
        while same < shared and held[start + same] == rows[same]:
            same += 1
        if same < len(rows) or start + same < len(held):
            held[start + same :] = rows[same:]
            self._draft.note(name, start + same)

    def set(self, **values: Any) -> None:
        changed = {name: value for name, value in values.items() if self.values.get(name) != value}
        self.values |= changed
        self._draft.values |= dict.fromkeys(changed)

    def since(self, data_id: str | None, revision: int) -> Json:
        """The patch that brings a copy at `revision` or later up to date.

        It holds everything if the copy is too far behind, or if `data_id` is not this data's ID.
        """
        self._commit()
        behind = self.revision - revision
        if data_id == self.id and 0 <= behind <= len(self._history):
            base = revision
            patches = [self._patch(self._last_changes(behind))] if behind else []
        else:
            base = None
            patches = [self._patch(_Change(dict.fromkeys(self.lists, 0), dict.fromkeys(self.values)))]
        return {"id": self.id, "base": base, "revision": self.revision, "patches": patches}

    def _last_changes(self, count: int) -> _Change:
        together = _Change()
        for change in islice(reversed(self._history), count):
            together.values |= change.values
            for name, start in change.starts.items():
                together.note(name, start)
        return together

    def _patch(self, change: _Change) -> Json:
        splices = [[name, start, self.lists[name][start:]] for name, start in change.starts.items()]
        return {"splices": splices, "values": {name: self.values[name] for name in change.values}}

    def _commit(self) -> None:
        if self._draft.starts or self._draft.values:
            self._history.append(self._draft)
            self._draft = _Change()
            self.revision += 1


def is_large(patches: list[Json]) -> bool:
    return sum(len(rows) for patch in patches for _, _, rows in patch["splices"]) > _LARGE_PATCH_ROWS
