"""Validates a call's arguments against its tool's JSON Schema."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from playground.analysis.findings.patterns import matches

_MAY_NOT_RUN = re.compile(r'"(?:pattern|unevaluatedProperties|\$ref": "[^#])')


class Misfit(NamedTuple):
    path: list[str | int]  # to the value, from the arguments
    why: str


class _CannotTell(Exception):
    """The schema asks for something that is not run here."""


def misfit(value: object, schema: dict[str, Any]) -> Misfit | None:
    """Returns how the value breaks the schema, or None if it fits every part that can be checked."""
    for is_lenient in (False, True):
        with suppress(_CannotTell):
            return _misfit(value, schema, is_lenient)
    return None


def can_check(value: object, schema: dict[str, Any]) -> bool:
    """False where the value reaches a part of the schema that is not run, or that is in another document."""
    if not _MAY_NOT_RUN.search(json.dumps(schema)):
        return True
    try:
        _misfit(value, schema, is_lenient=False)
    except _CannotTell:
        return False
    return True


def _misfit(value: object, schema: dict[str, Any], is_lenient: bool) -> Misfit | None:
    from jsonschema.exceptions import best_match
    from referencing import Registry

    validator = _validator(is_lenient)
    try:
        error = best_match(validator(schema, registry=Registry()).iter_errors(value))
    except Exception as failure:  # jsonschema has no one error for a schema that is not valid
        raise _CannotTell from failure
    return error and Misfit(list(error.absolute_path), error.message)


# For each keyword, when to skip its check. Each function takes the keyword's value, the instance and the schema.
_EXCUSES: dict[str, Callable[[Any, Any, Any], bool]] = {
    "additionalProperties": lambda value, instance, schema: "patternProperties" in schema,
    # These four are OpenAPI's `nullable` and boolean bounds, since many tools are made from OpenAPI.
    "type": lambda value, instance, schema: instance is None and schema.get("nullable") is True,
    "enum": lambda value, instance, schema: instance is None and schema.get("nullable") is True,
    "exclusiveMinimum": lambda value, instance, schema: isinstance(value, bool),
    "exclusiveMaximum": lambda value, instance, schema: isinstance(value, bool),
    # In binary, 19.99 is no multiple of 0.01.
    "multipleOf": lambda value, instance, schema: (
        type(instance) in (int, float) and not Decimal(str(instance)) % Decimal(str(value))
    ),
}


@cache
def _validator(is_lenient: bool) -> Any:
    """Returns a validator class. The strict one raises `_CannotTell` at a keyword that is not run here.

    The lenient one skips such keywords, and also `not` and `if`, which could turn a skipped check into a failure.
    """
    from jsonschema import Draft202012Validator, validators

    checks = Draft202012Validator.VALIDATORS

    def unless_excused(keyword: str) -> Any:
        return lambda self, *given: None if _EXCUSES[keyword](*given) else checks[keyword](self, *given)

    changed = {keyword: unless_excused(keyword) for keyword in _EXCUSES}
    # jsonschema would run these with Python's `re`, on which a stranger's pattern can take for ever.
    not_run = ["patternProperties", "unevaluatedProperties"]
    if is_lenient:
        changed |= dict.fromkeys([*not_run, "pattern", "not", "if"], lambda *_: None)
        changed["oneOf"] = checks["anyOf"]
    else:
        changed |= dict.fromkeys(not_run, _cannot_tell)
        changed["pattern"] = _check_pattern
    return validators.extend(Draft202012Validator, changed)


def _cannot_tell(*_: object) -> None:
    raise _CannotTell


def _check_pattern(_validator: object, pattern: str, value: object, _schema: object) -> Iterator[Exception]:
    from jsonschema import ValidationError

    if not isinstance(value, str):
        return
    matched = matches(pattern, value)
    if matched is None:
        raise _CannotTell
    if not matched:
        yield ValidationError(f"{value!r} does not match {pattern!r}")
