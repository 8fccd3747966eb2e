"""A call's arguments, held against its tool's schema."""

import json
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple


class Misfit(NamedTuple):
    path: list[str | int]  # to the value, from the arguments
    why: str


def misfit(arguments: dict[str, Any], schema: dict[str, Any]) -> Misfit | None:
    """None where they fit, or where the schema is itself invalid or refers to another document."""
    from jsonschema.exceptions import best_match
    from referencing import Registry

    try:
        validator = _validator(has_patterns='"pattern' in json.dumps(schema))
        error = best_match(validator(schema, registry=Registry()).iter_errors(arguments))
    except Exception:  # a schema that is not valid may raise anything
        return None
    return error and Misfit(list(error.absolute_path), error.message)


# Where a keyword is passed over, by its value, the instance and the schema that holds it.
_EXCUSES: dict[str, Callable[[Any, Any, Any], bool]] = {
    "additionalProperties": lambda value, instance, schema: "patternProperties" in schema,
    # OpenAPI's, from which many tools are made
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
def _validator(has_patterns: bool) -> Any:
    """A stranger's regular expression can take for ever, so none is run, and nothing may rest on one failing."""
    from jsonschema import Draft202012Validator, validators

    checks = Draft202012Validator.VALIDATORS

    def unless_excused(keyword: str) -> Any:
        return lambda self, *given: None if _EXCUSES[keyword](*given) else checks[keyword](self, *given)

    changed = {keyword: unless_excused(keyword) for keyword in _EXCUSES}
    skipped = ["pattern", "patternProperties", "unevaluatedProperties"]
    if has_patterns:
        skipped += ["not", "if"]
        changed["oneOf"] = checks["anyOf"]
    return validators.extend(Draft202012Validator, changed | dict.fromkeys(skipped, lambda *_: None))
