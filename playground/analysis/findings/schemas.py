"""A call's arguments, held against its tool's schema."""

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
        error = best_match(_validator()(schema, registry=Registry()).iter_errors(arguments))
    except Exception:  # a schema that is not valid may raise anything
        return None
    return error and Misfit(list(error.absolute_path), error.message)


@cache
def _validator() -> Any:
    """A stranger's regular expression can take for ever, so none is run."""
    from jsonschema import Draft202012Validator, validators

    def unless_patterned(keyword: str) -> Any:
        check = Draft202012Validator.VALIDATORS[keyword]
        return lambda self, value, instance, schema: (
            None if "patternProperties" in schema else check(self, value, instance, schema)
        )

    skipped = dict.fromkeys(["pattern", "patternProperties", "unevaluatedProperties"], lambda *_: None)
    extra = {"additionalProperties": unless_patterned("additionalProperties")}
    return validators.extend(Draft202012Validator, skipped | extra)
