"""A turn of a conversation, in the one shape that every protocol's history and every reply is read into."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

Role = Literal["system", "user", "assistant"]

NOT_JSON = (ValueError, RecursionError)  # a number with too many digits raises a plain ValueError
_GIST_CHARACTERS = 200


class Call(NamedTuple):
    id: str  # empty where the protocol has none
    name: str
    arguments: str  # as JSON text, unless the tool takes free text
    is_function: bool = True  # other tools' arguments are laid out differently in a reply and in a history


class Result(NamedTuple):
    call_id: str
    name: str  # of its tool, which some protocols give in place of an ID
    text: str


@dataclass
class Turn:
    """An assistant's turn also holds the results that follow it. Read the cached properties only once it is whole."""

    role: Role
    texts: list[str] = field(default_factory=list)  # a client may keep a stream as a great many pieces
    thoughts: list[str] = field(default_factory=list)
    has_sealed_reasoning: bool = False  # a signature, encrypted content or an ID stands for it
    is_stored: bool = False  # the server keeps this turn, and the request only refers to it
    calls: list[Call] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.texts)

    @property
    def reasoning(self) -> str:
        return "".join(self.thoughts)

    @cached_property
    def bare_text(self) -> str:
        return without_spacing(self.text)

    @cached_property
    def bare_reasoning(self) -> str:
        return without_spacing(self.reasoning)

    @cached_property
    def bare_calls(self) -> tuple[tuple[str, str], ...]:
        """Each call's name and arguments, the same however its JSON is written."""
        return tuple((call.name, canonical(call.arguments) if call.is_function else "") for call in self.calls)

    @property
    def gist(self) -> object:
        """What stays the same whether or not reasoning comes back, in a field or before the text."""
        return self.bare_calls or self.bare_text[-_GIST_CHARACTERS:]


def without_spacing(text: str) -> str:
    return "".join(text.split())


def canonical(arguments: str) -> str:
    """Spacing, escapes, the order of keys and `1.0` for `1` make no difference."""
    try:
        return _ENCODER.encode(decoded(arguments))
    except NOT_JSON:
        return arguments.strip()


def decoded(arguments: str) -> Any:
    return _DECODER.decode(arguments.strip() or "{}")


def _number(spelled: str) -> float:
    value = float(spelled)
    return int(value) if value.is_integer() else value


_DECODER = json.JSONDecoder(parse_float=_number, strict=False)
_ENCODER = json.JSONEncoder(sort_keys=True, ensure_ascii=False)
