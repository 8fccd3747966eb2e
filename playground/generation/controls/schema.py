"""Reading a user's JSON schema, and refusing mistyped keys, which the standard would silently ignore."""

import json
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from playground.errors import InputError
from playground.validation import parse_json

_TYPES = {name: name for name in ("object", "array", "string", "integer", "number", "boolean", "null")}
_TYPES |= {"dict": "object", "list": "array", "str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_NAMED_SCHEMAS = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_SCHEMAS = {"items", "prefixItems", "additionalItems", "additionalProperties", "propertyNames", "contains"}
_SCHEMAS |= {"anyOf", "oneOf", "allOf", "not", "if", "then", "else", "unevaluatedItems", "unevaluatedProperties"}
_CONSTRAINTS = _NAMED_SCHEMAS | _SCHEMAS | {"type", "enum", "const", "$ref", "required", "dependentRequired"}
_CONSTRAINTS |= {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "pattern", "format"}
_CONSTRAINTS |= {bound + what for bound in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")}
_CONSTRAINTS |= {"uniqueItems", "dependencies"}
_ANNOTATIONS = {"title", "description", "default", "example", "examples", "deprecated", "readOnly", "writeOnly"}


def read_schema(text: str) -> dict[str, Any]:
    schema = parse_json(text, "The schema")
    if not isinstance(schema, dict):
        raise InputError('A JSON schema is an object, such as {"type": "integer"}.')
    schema = _unwrapped(schema)
    for part in _parts(schema):
        for key in sorted(part.keys() - _CONSTRAINTS):
            if advice := _advice(key, part):
                raise InputError(f"In the schema, the key {key[:60]!r} would constrain nothing. {advice}")
    return schema


def _unwrapped(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema without any wrappers of OpenAI's `response_format`, which people often paste with it."""
    for wrapper in ("response_format", "json_schema", "schema"):
        if isinstance(schema.get(wrapper), dict) and schema.get("type") in (None, "json_schema", "json_object"):
            schema = schema[wrapper]
    return {"type": "object"} if schema == {"type": "json_object"} else schema


def _parts(schema: dict[str, Any]) -> Iterator[dict[str, Any]]:
    waiting: list[Any] = [schema]
    while waiting:
        part = waiting.pop()
        if isinstance(part, list):
            waiting += part
        elif isinstance(part, dict):
            yield part
            waiting += [value for key, value in part.items() if key in _SCHEMAS]
            waiting += [[*each.values()] for key, each in part.items() if key in _NAMED_SCHEMAS and type(each) is dict]


def _advice(key: str, part: dict[str, Any]) -> str | None:
    """What to write instead of an unknown key. None for one that other tools add on purpose, such as `x-order`."""
    # People write {"name": "string"} or {"name": {"type": "string"}} where they mean a property.
    value = part[key]
    kind = _TYPES.get(str(value.get("type") if isinstance(value, dict) else value))
    has_constraints = bool(part.keys() & _CONSTRAINTS)
    if key.startswith(("x-", "$")) or (key in _ANNOTATIONS and (has_constraints or not kind)):
        return None
    meant = get_close_matches(key[:60], _CONSTRAINTS, n=1, cutoff=0.75)
    if meant and key not in _ANNOTATIONS:
        return f"Did you mean {meant[0]!r}?"
    if has_constraints and not kind:
        return None
    name = key[:60]
    example = {"type": "object", "properties": {name: {"type": kind or "string"}}}
    return f"For an object with that key, write {json.dumps(example | {'required': [name]}, ensure_ascii=False)}"
