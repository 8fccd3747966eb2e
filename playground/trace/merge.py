"""Writing a set of traces over a trace file, so that the file loses nothing."""

from typing import Any, NamedTuple

from playground.trace.file import entries_of, file_text
from playground.trace.record import Trace

_Entry = dict[str, Any]


class Merged(NamedTuple):
    text: str  # of the trace file
    place: int  # where the new trace stands in it
    selected: int  # the trace that it opens at


def merge(held: Trace, new: Trace) -> Merged:
    """Merge the set of `new` into the set of `held`, which came from the file.

    The file's traces keep their indices. A new trace replaces an old one only if it contains all of the old one's data.
    """
    entries = entries_of(held)
    unmatched = list(range(len(entries)))
    places: list[int] = []
    for entry in entries_of(new):
        if "parent" in entry:
            entry["parent"] = places[entry["parent"]]
        place = next((number for number in unmatched if _are_one_trace(entry, entries[number])), None)
        if place is None:
            place = len(entries)
            entries.append(entry)
        else:
            unmatched.remove(place)
            if _holds(entry, entries[place]):
                entries[place] = entry
        places.append(place)

    own_place = places[new.index]
    fuller = better_settled(held, new)
    selected = own_place if fuller is None else fuller.index
    return Merged(file_text(entries, selected), own_place, selected)


def is_half_settled(trace: Trace) -> bool:
    return trace.settling is not None and len(trace.settling.answers) < len(trace.settling.cuts)


def better_settled(held: Trace, new: Trace) -> Trace | None:
    """If `settle` did not finish on `new`, a trace in the set of `held` with the same output and more early answers."""
    if not is_half_settled(new):
        return None
    same_output = [trace for trace in held.family if trace.output_ids == new.output_ids]
    fullest = max(same_output, key=_answer_count, default=None)
    return fullest if fullest and _answer_count(fullest) > _answer_count(new) else None


def _answer_count(trace: Trace) -> int:
    return len(trace.settling.answers) if trace.settling else 0


def _are_one_trace(first: _Entry, second: _Entry) -> bool:
    if (first.get("parent"), first.get("fork")) != (second.get("parent"), second.get("fork")):
        return False
    return _holds(first, second) or _holds(second, first)


def _holds(whole: object, part: object) -> bool:
    """Whether `whole` equals `part`, apart from extra fields and longer lists. Any `seconds` field is ignored."""
    if whole == part:
        return True
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(key in whole and _holds(whole[key], part[key]) for key in part if key != "seconds")
    if isinstance(whole, list) and isinstance(part, list):
        return len(whole) >= len(part) and all(map(_holds, whole, part))
    return False
