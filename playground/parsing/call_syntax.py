"""From the text between a call's markers to its name and arguments. What does not decode is None, never a guess."""

import json
import re
from collections.abc import Callable
from typing import Any

from pydantic_core import from_json

from playground.trace import ToolCall

_LEADING_NAME = re.compile(r'\{\s*"name"\s*:\s*("[^"\\]*(?:\\.[^"\\]*)*")')
_SEPARATORS = re.compile(r"[\s,]*")


def decode_calls(text: str, name: str | None = None) -> list[ToolCall]:
    """One text may hold several calls. Where a header or an engine gave the `name`, the text is only arguments."""
    if name is not None:
        return [ToolCall(name or None, _arguments(text), text)]
    return next(filter(None, (decode(text) for decode in SYNTAXES)), [ToolCall(None, None, text)])


def _json_object(text: str) -> list[ToolCall]:
    """`{"name": ..., "arguments": ...}`. One that is cut off or broken may still have begun with its name."""
    match _loaded(text):
        case {"name": str(name), **rest} if name:
            return [ToolCall(name, _arguments(rest.get("arguments")) if rest else {}, text)]
    begun = _LEADING_NAME.match(text)
    return [ToolCall(_loaded(begun[1]) or None, None, text)] if begun else []


def _json_list(text: str) -> list[ToolCall]:
    entries = _loaded(text) if text.startswith("[") else None
    calls, end = [], 1
    for _ in entries or ():
        start = gap.end() if (gap := _SEPARATORS.match(text, end)) else end
        _, end = json.JSONDecoder().raw_decode(text, start)
        calls += _json_object(text[start:end]) or [ToolCall(None, None, text[start:end])]
    return calls


# Each returns the calls in a text, or none if the text is not in its syntax. Another family's syntax goes here.
SYNTAXES: tuple[Callable[[str], list[ToolCall]], ...] = (_json_object, _json_list)


def _arguments(value: object) -> dict[str, Any] | None:
    """An object, or a string of JSON that holds one, as in the OpenAI API."""
    value = _loaded(value) if isinstance(value, str) else value
    return value if isinstance(value, dict) else None


def _loaded(text: str) -> Any:
    """Only what can be written as JSON again: this reader limits nesting, and 1e999 would read as infinity."""
    try:
        data = from_json(text.encode())
        json.dumps(data, allow_nan=False)
    except ValueError:
        return None
    return data
