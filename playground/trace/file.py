"""The trace file: versioned JSON that holds one set of traces. `load.py` reads it."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from playground.trace.entry import TraceEntry, entry_fields
from playground.trace.local_models import alias_of
from playground.trace.saved_reply import saved_reply
from playground.trace.trace_set import Member

KIND = "reasoning-playground-trace"
VERSION = 7

_adapter = cache(TypeAdapter)


def is_trace_file(data: object) -> bool:
    return isinstance(data, dict) and data.get("kind") == KIND


def dump_trace(selected: Member, lanes: Sequence[str] = (), formats: Sequence[dict[str, Any]] = ()) -> str:
    """The text of a trace file that holds the whole set of `selected`, and opens at that trace.

    The viewer's `lanes` and `formats` are saved in the file. The trace itself is not changed.
    """
    entries = entries_of(selected)
    entry = entries[selected.index]
    if lanes:
        entry["lanes"] = list(lanes)
    if formats:
        by_name = {data["name"]: data for data in [*entry.get("formats", ()), *formats]}
        entry["formats"] = list(by_name.values())
    return file_text(entries, selected.index)


def file_text(entries: list[dict[str, Any]], selected: int) -> str:
    contents = {"kind": KIND, "version": VERSION, "selected": selected, "traces": entries}
    return json.dumps(contents, separators=(",", ":")) + "\n"


def entries_of(trace: Member) -> list[dict[str, Any]]:
    """Each trace of the set, as plain data."""
    return [_entry(member) for member in list(trace.trace_set.traces)]


def _entry(trace: Member) -> dict[str, Any]:
    entry = TraceEntry(**entry_fields(trace))
    data: dict[str, Any] = _adapter(TraceEntry).dump_python(entry, exclude_defaults=True)
    if entry.server:
        data["server"] = saved_reply(entry.server, data["server"])
    # A run that is still going may have timed a token that it has not yet recorded.
    if len(data.get("token_seconds", ())) != len(data.get("tokens") or data.get("undecoded_ids") or ()):
        data.pop("token_seconds", None)
    for holder, field in (data, "model"), (data, "tokenizer"), (data.get("settling", {}), "model"):
        if holder.get(field):
            holder[field] = alias_of(holder[field])
    place = vars(trace.trace_set.links[trace.index]) | {"lanes": trace.trace_set.saved_lanes.get(trace.index)}
    return data | {field: value for field, value in place.items() if value is not None}
