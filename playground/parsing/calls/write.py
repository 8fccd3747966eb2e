"""Calls as a family's models write them."""

import json
from collections.abc import Sequence
from typing import Any

from playground.parsing.calls.syntax import CallSyntax
from playground.parsing.calls.tools import type_of

Call = tuple[str, dict[str, Any]]  # a name and arguments


def write_calls(syntax: CallSyntax, calls: Sequence[Call]) -> str:
    """The text of the calls in this syntax, markers included."""
    texts = [_call(syntax, str(number), *call) for number, call in enumerate(calls)]
    if syntax.between is not None:
        texts = [syntax.between.join(texts).join("[]" if syntax.bracketed else ("", ""))]
    openers = [syntax.opener or (syntax.header or "").replace("{name}", name) for name, _ in calls]
    gap = "\n" if syntax.opener and syntax.calls[0].after.endswith("\n") else ""
    return gap.join(opener + text + (syntax.closer or "") for opener, text in zip(openers, texts, strict=False))


def _call(syntax: CallSyntax, number: str, name: str, arguments: dict[str, Any]) -> str:
    template = syntax.calls[0]
    if template.body == "object":
        identity = {syntax.id_key: number} if syntax.id_key else {}
        body = _json(identity | {syntax.name_key: name, syntax.keys_of_arguments[0]: arguments})
    elif template.body == "tags":
        body = "".join(_tag(syntax, key, value) for key, value in arguments.items())
    elif template.body == "keywords":
        body = "(" + ", ".join(f"{key}={value!r}" for key, value in arguments.items()) + ")"
    else:
        body = _braces(arguments, syntax.quote or "") if template.body == "braces" else _json(arguments)
    return template.fill(body, name=name, id=number)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _tag(syntax: CallSyntax, key: str, value: object) -> str:
    if syntax.item_key and isinstance(value, dict):
        body = "".join(_tag(syntax, *member) for member in value.items())
    elif syntax.item_key and isinstance(value, list):
        body = "".join(_tag(syntax, syntax.item_key, item) for item in value)
    else:
        body = value if isinstance(value, str) else _json(value)
    return syntax.arguments[0].fill(body, key=key, type=type_of(value), is_string=_json(isinstance(value, str)))


def _braces(value: object, quote: str) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_braces(each, quote)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(_braces(each, quote) for each in value) + "]"
    return quote + value + quote if isinstance(value, str) else _json(value)
