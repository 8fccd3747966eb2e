"""What the viewer shows, kept as named lists and values, and the numbered patches that bring a copy up to date."""

import secrets
from collections import deque
from collections.abc import Sequence
from typing import Any

Json = dict[str, Any]

_KEPT_PATCHES = 200
_LARGE_PATCH_ROWS = 2_000


class ViewerData:
    def __init__(self) -> None:
        self.id = secrets.token_hex(8)
        self.revision = 0
        self.lists: dict[str, list[Any]] = {}
        self.values: Json = {}
        self._draft: Json = {"splices": [], "values": {}}
        self._history: deque[Json] = deque(maxlen=_KEPT_PATCHES)

    def length(self, name: str) -> int:
        return len(self.lists.get(name, ()))

    def splice(self, name: str, start: int, rows: Sequence[Any]) -> None:
        """Make `rows` the rest of the list from `start`. Only the rows that changed are sent."""
        held = self.lists.setdefault(name, [])
        same, shared = 0, min(len(held) - start, len(rows))
        while same < shared and held[start + same] == rows[same]:
            same += 1
        if same < len(rows) or start + same < len(held):
            held[start + same :] = rows[same:]
            self._draft["splices"].append([name, start + same, rows[same:]])

    def set(self, **values: Any) -> None:
        changed = {name: value for name, value in values.items() if self.values.get(name) != value}
        self.values |= changed
        self._draft["values"] |= changed

    def since(self, data_id: str | None, revision: int) -> Json:
        """The patches that a copy at `revision` lacks; everything, where it is too far behind or of other data."""
        self._commit()
        behind = self.revision - revision
        if data_id == self.id and 0 <= behind <= len(self._history):
            base, patches = revision, list(self._history)[len(self._history) - behind :]
        else:
            splices = [[name, 0, list(rows)] for name, rows in self.lists.items()]
            base, patches = None, [{"splices": splices, "values": dict(self.values)}]
        return {"id": self.id, "base": base, "revision": self.revision, "patches": patches}

    def _commit(self) -> None:
        if not self._draft["splices"] and not self._draft["values"]:
            return
        if is_large([self._draft]):
            self._history.clear()  # or the history would keep every long trace alive
        self._history.append(self._draft)
        self._draft = {"splices": [], "values": {}}
        self.revision += 1


def is_large(patches: list[Json]) -> bool:
    return sum(len(rows) for patch in patches for _, _, rows in patch["splices"]) > _LARGE_PATCH_ROWS
