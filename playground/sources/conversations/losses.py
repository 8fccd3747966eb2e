"""Finds what a request's history lost, by comparing it with the server's replies or by checking it alone."""

import json
import re
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar

from playground.sources.conversations.history import turns_of
from playground.sources.conversations.turns import NOT_JSON, Call, Result, Turn, decoded
from playground.sources.redaction import HIDDEN
from playground.sources.suggest import first_call_opener, markers_in_use
from playground.trace import Loss, Trace

Left = TypeVar("Left")
Right = TypeVar("Right")

_EXCERPT_CHARACTERS = 300
_BEFORE_A_DIFFERENCE = 30
# Matches the placeholder that a client leaves where it has shortened an old call.
_PLACEHOLDER = re.compile(r"^\{\}$|\.\.\.|…|truncat|omitted|elided|cleared|pruned|removed|compacted", re.IGNORECASE)


def losses_of(trace: Trace) -> list[Loss]:
    """Returns the losses found when the trace's log was linked, or else those that its request shows by itself."""
    if trace.request.losses is not None:
        return trace.request.losses
    return own_losses(turns_of(trace.request))


def own_losses(history: list[Turn]) -> list[Loss]:
    return [loss for number, turn, is_in_loop in assistants_turns(history) for loss in alone(number, turn, is_in_loop)]


def alone(number: int, turn: Turn, is_in_loop: bool) -> Iterator[Loss]:
    """Yields the losses that a turn shows by itself, with no reply to compare it with."""
    if is_in_loop and _lacks_reasoning(turn):
        yield Loss(number, "reasoning-absent", is_certain=False)
    yield from unpaired(number, turn)


def assistants_turns(history: list[Turn]) -> Iterator[tuple[int, Turn, bool]]:
    """Yields (number, turn, is_in_loop) for each assistant turn.

    `is_in_loop` means that the turn follows the user's last message. Templates drop reasoning from before that.
    """
    last_asked = max((place for place, turn in enumerate(history) if turn.role == "user"), default=-1)
    own = ((place, turn) for place, turn in enumerate(history) if turn.role == "assistant")
    for number, (place, turn) in enumerate(own, 1):
        yield number, turn, place > last_asked


def _lacks_reasoning(turn: Turn) -> bool:
    """Whether the turn made a call and has no reasoning in any form."""
    if not turn.calls or turn.is_stored or turn.has_sealed_reasoning or turn.reasoning.strip():
        return False
    return not markers_in_use().search(turn.text)


def results_by_call(turn: Turn) -> tuple[dict[int, Result], list[Result]]:
    """The result of each call, by the call's place, and the results that answer none.

    They are paired by ID. Where a call or a result has none, they are paired by the tool's name, and then in order.
    """
    calls = turn.calls
    results = turn.results
    pairs: dict[int, int] = {}
    _pair(pairs, calls, results, lambda call: call.id, lambda result: result.call_id)
    _pair(pairs, calls, results, lambda call: call.name, lambda result: not result.call_id and result.name)
    _pair(pairs, calls, results, lambda call: True, lambda result: not result.call_id)
    _pair(pairs, calls, results, lambda call: not call.id, lambda result: True)
    answers = set(pairs.values())
    strays = [result for place, result in enumerate(results) if place not in answers]
    return {call: results[result] for call, result in pairs.items()}, strays


def unpaired(number: int, turn: Turn) -> Iterator[Loss]:
    """Yields a loss for each call with no result, each result with no call, and a result that alone has no ID."""
    if turn.is_stored or [call.id for call in turn.calls] == [result.call_id for result in turn.results]:
        return
    answered, strays = results_by_call(turn)
    waiting = [call for place, call in enumerate(turn.calls) if place not in answered]
    if any(result.call_id for result in turn.results):  # so this protocol pairs them by ID
        for place, result in answered.items():
            call = turn.calls[place]
            if call.id and not result.call_id:
                yield Loss(number, "result-misfiled", _cut(call.name), sent=_cut(call.id))
    # One message with no ID may hold the results of several calls, and a call may be written out in the text.
    is_certain = all(result.call_id or result.name for result in turn.results)
    for call, result in zip(waiting, strays, strict=False):
        yield Loss(number, "result-misfiled", _cut(call.name), sent=_cut(call.id), returned=_cut(result.call_id))
    for call in waiting[len(strays) :]:
        yield Loss(number, "result-missing", _cut(call.name), sent=_cut(call.id), is_certain=is_certain)
    for result in strays[len(waiting) :]:
        if turn.calls or (result.call_id and not first_call_opener(turn.text)):
            yield Loss(number, "result-stray", _cut(result.name), returned=_cut(result.call_id), is_certain=is_certain)


def lost_reasoning(number: int, sent: Turn, returned: Turn) -> Iterator[Loss]:
    thought = sent.bare_reasoning
    if not thought or returned.has_sealed_reasoning or thought in returned.bare_reasoning:
        return
    if thought in returned.bare_text or _has_hidden_key(sent.reasoning, returned.reasoning):
        return
    if returned.bare_reasoning:
        was, now = _where_they_part(" ".join(sent.reasoning.split()), " ".join(returned.reasoning.split()))
        yield Loss(number, "reasoning-changed", sent=was, returned=now)
    else:
        yield Loss(number, "reasoning-dropped", sent=_cut(sent.reasoning.strip()))


def changed_calls(number: int, sent: Turn, returned: Turn) -> Iterator[Loss]:
    """Yields a loss for each call that was removed, renamed, changed or repeated. New IDs or a new order are fine."""
    if sent.bare_calls == returned.bare_calls:
        return
    pairs: dict[int, int] = {}
    before = [*zip(sent.calls, sent.bare_calls, strict=True)]
    after = [*zip(returned.calls, returned.bare_calls, strict=True)]
    for key in _SAME_CALL:
        _pair(pairs, before, after, key, key)
    for place, (call, bare) in enumerate(before):
        if place not in pairs:
            yield Loss(number, "call-removed", _cut(call.name), sent=_cut(call.arguments))
            continue
        other, other_bare = after[pairs[place]]
        if other.name != call.name:
            yield Loss(number, "call-renamed", _cut(call.name), returned=_cut(other.name))
        elif other.is_function and other_bare != bare and not _has_hidden_key(call.arguments, other.arguments):
            argument, was, now = _first_difference(call.arguments, other.arguments)
            yield Loss(number, "arguments-changed", _cut(call.name), _cut(argument), was, now)
    paired = set(pairs.values())
    sent_ids = {call.id for call in sent.calls if call.id}
    for place, (call, _) in enumerate(after):
        if place not in paired and call.id in sent_ids:
            yield Loss(number, "call-repeated", _cut(call.name))


def saves_room(loss: Loss, returned: Turn) -> bool:
    """Whether a loss looks like deliberate trimming: a call removed with its result, or replaced by a placeholder."""
    if loss.kind == "call-removed":
        return len(returned.results) <= len(returned.calls)
    is_shortened = loss.kind == "arguments-changed" and len(loss.returned) < len(loss.sent)
    return is_shortened and any(_PLACEHOLDER.search(arguments) for _, arguments in returned.bare_calls)


# Keys for pairing a returned call with a sent one, surest first: name and arguments, ID, name, arguments. Each takes a
# call and its entry in `bare_calls`.
_SAME_CALL: tuple[Callable[[tuple[Call, tuple[str, str]]], Hashable], ...] = (
    lambda pair: pair[1],
    lambda pair: pair[0].id,
    lambda pair: pair[0].name,
    lambda pair: pair[1][1],
)


def _pair(
    pairs: dict[int, int],
    left: Sequence[Left],
    right: Sequence[Right],
    left_key: Callable[[Left], Hashable],
    right_key: Callable[[Right], Hashable],
) -> None:
    """Adds to `pairs` the places of unpaired items whose keys are equal and not empty, in order."""
    if len(pairs) in (len(left), len(right)):
        return
    taken = set(pairs.values())
    free: dict[Hashable, deque[int]] = {}
    for place, other in enumerate(right):
        key = right_key(other)
        if key and place not in taken:
            free.setdefault(key, deque()).append(place)
    for place, item in enumerate(left):
        matches = free.get(left_key(item))
        if matches and place not in pairs:
            pairs[place] = matches.popleft()


def _first_difference(sent: str, returned: str) -> tuple[str, str, str]:
    """Returns the first argument that differs, with its sent and returned values. An absent value is "".

    If either side is not a JSON object, the name is "" and the values are excerpts of the whole texts.
    """
    before = _spelled_arguments(sent)
    after = _spelled_arguments(returned)
    if before is None or after is None:
        return "", *_where_they_part(sent.strip(), returned.strip())
    name = next((name for name in before | after if before.get(name) != after.get(name)), "")
    return name, *_where_they_part(before.get(name, ""), after.get(name, ""))


def _spelled_arguments(arguments: str) -> dict[str, str] | None:
    try:
        values = decoded(arguments)
    except NOT_JSON:
        return None
    if not isinstance(values, dict):
        return None
    return {name: json.dumps(value, ensure_ascii=False, sort_keys=True) for name, value in values.items()}


def _where_they_part(sent: str, returned: str) -> tuple[str, str]:
    differing = (place for place, (one, other) in enumerate(zip(sent, returned, strict=False)) if one != other)
    shared = next(differing, min(len(sent), len(returned)))
    if shared <= 2 * _BEFORE_A_DIFFERENCE:
        return _cut(sent), _cut(returned)
    start = shared - _BEFORE_A_DIFFERENCE
    return _cut(f"…{sent[start:]}"), _cut(f"…{returned[start:]}")


def _has_hidden_key(*texts: str) -> bool:
    """Whether redaction removed a key from any of the texts, in which case they cannot be compared."""
    return any(HIDDEN in text for text in texts)


def _cut(text: str) -> str:
    return text if len(text) <= _EXCERPT_CHARACTERS else f"{text[:_EXCERPT_CHARACTERS]}…"
