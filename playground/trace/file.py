"""The trace file: versioned JSON that holds one set of traces. `load.py` reads it."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from playground.trace.local_models import alias_of
from playground.trace.saved_reply import saved_reply
from playground.trace.trace_set import Member

KIND = "reasoning-playground-trace"
VERSION = 7
_ADDED_IN = {
    2: ("runner", "sample"),
    3: ("answer_now_at", "earlier_reasoning"),
    4: ("unread", "protocol"),
    5: ("token_total",),
    6: ("settling",),
    7: ("context_full", "prompt_total", "chunk_probabilities", "pieces", "precision"),
}
_SINCE_VERSION = {field: version for version, fields in _ADDED_IN.items() for field in fields}

_adapter = cache(TypeAdapter)


def is_trace_file(data: object) -> bool:
    return isinstance(data, dict) and data.get("kind") == KIND


def dump_trace(selected: Member, lanes: Sequence[str] = (), formats: Sequence[dict[str, Any]] = ()) -> str:
    """The whole set, to open at `selected`. A view's `lanes` and `formats` go into the file, not into the trace."""
    entries = [_entry(trace) for trace in list(selected.trace_set.traces)]
    entry = entries[selected.index]
    if lanes:
        entry["lanes"] = list(lanes)
    if formats:
        entry["formats"] = list({data["name"]: data for data in [*entry.get("formats", ()), *formats]}.values())
    # The lowest version that holds these fields, so that as many releases as possible open the file.
    fields = (field for entry in entries for field in (*entry, *entry.get("server", ()), *entry.get("settling", ())))
    version = max((_SINCE_VERSION.get(field, 1) for field in fields), default=1)
    contents = {"kind": KIND, "version": version, "selected": selected.index, "traces": entries}
    return json.dumps(contents, separators=(",", ":")) + "\n"


def _entry(trace: Member) -> dict[str, Any]:
    data: dict[str, Any] = _adapter(type(trace)).dump_python(trace, exclude_defaults=True)
    if reply := getattr(trace, "server", None):
        data["server"] = saved_reply(reply, data["server"])
    # A run that is still going may have timed a token that it has not yet recorded.
    if len(data.get("token_seconds", ())) != len(data.get("tokens") or data.get("undecoded_ids") or ()):
        data.pop("token_seconds", None)
    for holder, field in (data, "model"), (data, "tokenizer"), (data.get("settling", {}), "model"):
        if holder.get(field):
            holder[field] = alias_of(holder[field])
    place = vars(trace.trace_set.links[trace.index]) | {"lanes": trace.trace_set.saved_lanes.get(trace.index)}
    return data | {field: value for field, value in place.items() if value is not None}
