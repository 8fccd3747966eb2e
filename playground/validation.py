"""The errors of JSON and of pydantic, as the one-line messages that users see."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError

from playground.errors import InputError


def parse_json(text: str, name: str, make_object: Callable[[list[tuple[str, Any]]], Any] | None = None) -> Any:
    """Parse JSON that a user wrote, or raise `InputError`. `name` begins the message, as in "The schema"."""
    try:
        return json.loads(text.removeprefix("\ufeff"), object_pairs_hook=make_object)
    except json.JSONDecodeError as error:
        raise InputError(f"{name} is not JSON at line {error.lineno}, column {error.colno}: {error.msg}.") from None
    except InputError:  # from `make_object`
        raise
    except ValueError:  # Python reads no integer of more than 4,300 digits
        raise InputError(f"{name} holds a number that is too long.") from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply.") from None


def explain(error: ValidationError, labels: Mapping[str, str] | None = None) -> str:
    """Name the first wrong field and its fault, without echoing the input, which may be huge or secret."""
    first = error.errors(include_url=False, include_input=False)[0]
    steps = [str(step) for step in first["loc"]]
    place = next(filter(None, map((labels or {}).get, reversed(steps))), ".".join(steps))
    fault = first["msg"].removeprefix("Value error, ")
    return f"{place}: {fault}" if place else fault
