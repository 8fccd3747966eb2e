"""The errors of JSON and of pydantic, as the one-line messages that users see."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError


def parse_json(text: str, name: str, make_object: Callable[[list[tuple[str, Any]]], Any] | None = None) -> Any:
    """JSON that a user wrote. `name` begins the message, as in "The schema"."""
    try:
        return json.loads(text.removeprefix("\ufeff"), object_pairs_hook=make_object)
    except json.JSONDecodeError as error:
        raise ValueError(f"{name} is not JSON at line {error.lineno}, column {error.colno}: {error.msg}.") from None
    except RecursionError:
        raise ValueError(f"{name} is nested too deeply.") from None


def parse_objects(text: str, name: str) -> list[dict[str, Any]]:
    """A list of JSON objects, such as tools or messages. One object alone counts as a list."""
    data = parse_json(text, name)
    objects = data if isinstance(data, list) else [data]
    if not all(isinstance(entry, dict) for entry in objects):
        raise ValueError(f"{name} should hold a JSON list of objects.")
    return objects


def explain(error: ValidationError, labels: Mapping[str, str] | None = None) -> str:
    """Name the first wrong field and its fault, without echoing the input, which may be huge or secret."""
    first = error.errors(include_url=False, include_input=False)[0]
    steps = [str(step) for step in first["loc"]]
    place = next(filter(None, map((labels or {}).get, reversed(steps))), ".".join(steps))
    fault = first["msg"].removeprefix("Value error, ")
    return f"{place}: {fault}" if place else fault
