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
    """One turn of a conversation. An assistant's turn also holds the tool results that follow it.

    Read the cached properties only after the turn is complete.
    """

    role: Role
    texts: list[str] = field(default_factory=list)  # a client may keep a stream as a great many pieces
    thoughts: list[str] = field(default_factory=list)
    has_sealed_reasoning: bool = False  # a signature, encrypted content or an ID stands for the reasoning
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
        """Each call's name and its arguments in canonical form, for comparing calls."""
        return tuple((call.name, canonical(call.arguments) if call.is_function else "") for call in self.calls)

    @property
    def gist(self) -> object:
        """Identifies the turn with or without its reasoning: its calls, or else the end of its text."""
        return self.bare_calls or self.bare_text[-_GIST_CHARACTERS:]


def without_spacing(text: str) -> str:
    return "".join(text.split())


def canonical(arguments: str) -> str:
    """Returns the arguments as JSON in one form, so that spacing, escapes, key order and `1.0` for `1` do not count."""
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
