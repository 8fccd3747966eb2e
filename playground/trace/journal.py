"""A set of traces as lines of JSON that are only appended, so that keeping a run costs no more than its size.

Each line holds the changes since the one before. A change is one of:

    ["new", base]                   a further trace, which starts as a copy of the trace `base`, or with null as empty
    ["set", path, value]            `path` is a trace's index, and then the names of fields
    ["cut", path, length, rest]     a list or a string keeps its first `length` items, and goes on with `rest`
"""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, is_dataclass
from typing import Any

from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python

from playground.errors import InputError
from playground.trace.entry import entry_fields
from playground.trace.file import KIND, VERSION
from playground.trace.load import load_trace
from playground.trace.record import Trace

_Path = list[int | str]
_Change = list[Any]


class _LastWritten(dict[str, Any]):
    """A snapshot of a dataclass's fields as last written. Lists are copied, but their immutable items are shared."""


class Journal:
    """Makes the journal's lines for one set of traces, and remembers what it has already written."""

    def __init__(self) -> None:
        self._written: list[_LastWritten] = []
        self._selected: int | None = None

    def next_line(self, selected: Trace, is_growing: Callable[[Trace], bool] = lambda _: False) -> bytes:
        """The line that records all changes since the last call, or b"" if there are none.

        A trace that is still growing is recorded as "stopped", which is the right ending if no later line is written.
        """
        changes: list[_Change] = []
        for trace in list(selected.family):
            if trace.index == len(self._written):
                base = _base_of(trace)
                changes.append(["new", base])
                self._written.append(_LastWritten() if base is None else _copy(self._written[base]))
            now = entry_fields(trace) | {"parent": trace.parent, "fork": trace.fork}
            if is_growing(trace):
                now["finish_reason"] = trace.ending.finish_reason or "stopped"
            changes += _changes(self._written[trace.index], now, [trace.index])
        if not changes and selected.index == self._selected:
            return b""
        self._selected = selected.index
        return _encoded({"version": VERSION, "selected": selected.index, "changes": changes})


def replay(lines: Iterable[bytes]) -> Trace:
    """Rebuild the set from a journal, and return the selected trace. A last line cut short by a crash is ignored."""
    entries: list[dict[str, Any]] = []
    record: dict[str, Any] = {}
    try:
        for line in lines:
            if line.endswith(b"\n"):
                record = json.loads(line)
                for change in record["changes"]:
                    _apply(change, entries)
        file = {"kind": KIND, "version": record["version"], "selected": record["selected"], "traces": entries}
    except (LookupError, TypeError, ValueError):
        raise InputError("The file of this run is damaged.") from None
    return load_trace(file)


def _base_of(trace: Trace) -> int | None:
    """The index of the trace that `trace` probably shares the most with: the one before it, or else its parent."""
    if trace.index == 0:
        return None
    links = trace.trace_set.links
    is_sibling = links[trace.index - 1] == links[trace.index]
    return trace.index - 1 if is_sibling or trace.parent is None else trace.parent


def _fields_of(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in fields(instance)}


def _copy(value: Any) -> Any:
    """Copy dataclasses and dicts recursively, and lists shallowly, since a list's items are never changed in place."""
    if is_dataclass(value):
        return _copy(_LastWritten(_fields_of(value)))
    if isinstance(value, dict):
        return type(value)({name: _copy(each) for name, each in value.items()})
    return list(value) if isinstance(value, list) else value


def _changes(written: _LastWritten, now: dict[str, Any], path: _Path) -> Iterator[_Change]:
    """Yield the changes that turn `written` into `now`, and apply them to `written`."""
    for name, value in now.items():
        old = written.get(name)
        place = [*path, name]
        if is_dataclass(value) and isinstance(old, _LastWritten):
            yield from _changes(old, _fields_of(value), place)
        elif isinstance(value, list) and isinstance(old, list):
            yield from _list_changes(old, value, place)
        elif isinstance(value, str) and isinstance(old, str) and value != old and value.startswith(old):
            written[name] = value
            yield ["cut", place, len(old), value[len(old) :]]
        elif name not in written or value != old:
            written[name] = _copy(value)
            yield ["set", place, _copy(written[name])]


def _list_changes(written: list[Any], now: list[Any], path: _Path) -> Iterator[_Change]:
    length = len(written)
    written += now[length:]
    if written != now:  # quick, since items that are the same object are not compared
        pairs = zip(written[:length], now, strict=False)
        length = next((place for place, (old, new) in enumerate(pairs) if old != new), min(length, len(now)))
        written[length:] = now[length:]
    elif len(written) == length:
        return
    yield ["cut", path, length, written[length:]]


def _encoded(record: dict[str, Any]) -> bytes:
    try:
        return to_json(record) + b"\n"
    except PydanticSerializationError:  # half a surrogate pair has no UTF-8, and must be written as an escape
        return json.dumps(to_jsonable_python(record)).encode() + b"\n"


def _apply(change: _Change, entries: list[dict[str, Any]]) -> None:
    if change[0] == "new":
        entries.append({} if change[1] is None else _copy(entries[change[1]]))
        return
    kind, path, *values = change
    holder: Any = entries
    for step in path[:-1]:
        holder = holder[step]
    name = path[-1]
    if kind == "set":
        holder[name] = values[0]
        return
    length, rest = values
    if isinstance(rest, str):
        holder[name] = holder[name][:length] + rest
    else:
        holder[name][length:] = rest
