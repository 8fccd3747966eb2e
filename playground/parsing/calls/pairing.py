"""The calls that an engine or a server returned, paired with those that the model wrote."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence

from playground.parsing.calls.tools import typed
from playground.trace import ToolCall


def identity(call: ToolCall) -> tuple[str | None, str]:
    """A key that is equal for calls with the same name and arguments, however they are formatted."""
    return call.name, "".join(call.text.split()) if call.arguments is None else canonical(call.arguments)


def canonical(value: object) -> str:
    """JSON text for comparing values: keys are sorted and 2.0 becomes 2. Unlike with `==`, `true` differs from 1."""
    whole = json.loads(json.dumps(value), parse_float=_simplest_number)
    return json.dumps(whole, sort_keys=True, ensure_ascii=False)


def _simplest_number(text: str) -> int | float:
    number = float(text)
    return int(number) if number.is_integer() else number


# The keys to pair calls by, tried in order: name and arguments, name alone, arguments alone, and finally just order.
_LIKENESSES: list[Callable[[ToolCall], Hashable]] = [
    identity,
    lambda call: call.name,
    lambda call: identity(call)[1],
    lambda call: None,
]


def pair_calls(written: Sequence[ToolCall], returned: Sequence[ToolCall]) -> dict[int, int]:
    """Map the index of each returned call to the index of the written call that it matches, if any does."""
    pairs: dict[int, int] = {}
    known = {*map(identity, written)}
    for likeness in _LIKENESSES:
        taken = {*pairs.values()}
        free = defaultdict[Hashable, deque[int]](deque)
        for number, call in enumerate(written):
            if number not in taken:
                free[likeness(call)].append(number)
        for number, call in enumerate(returned):
            is_repeat = likeness is not identity and identity(call) in known
            if number in pairs or is_repeat:
                continue
            if alike := free[likeness(call)]:
                pairs[number] = alike.popleft()
    return pairs


def change_in(written: ToolCall, returned: ToolCall, types_known: bool) -> str | None:
    """Describe the first argument that differs between the calls, or return None.

    Unless `types_known`, 2 and "2" count as equal, since only a schema tells which of them a bare 2 means.
    """
    if written.arguments is None:
        return None
    if returned.arguments is None:
        return f"the arguments of {written.name}, which came back as invalid JSON"
    for key in written.arguments | returned.arguments:
        sides = [side[key] for side in (written.arguments, returned.arguments) if key in side]
        if len(sides) < 2:
            return f"{key}, which was {'dropped' if key in written.arguments else 'added'}"
        alike = sides if types_known else [typed(side, set()) if isinstance(side, str) else side for side in sides]
        if canonical(alike[0]) != canonical(alike[1]):
            return f"{key} from {canonical(sides[0]):.60} to {canonical(sides[1]):.60}"
    return None
