"""The tools that a request offered, and the types that their schemas give to arguments."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from playground.errors import InputError
from playground.parsing.calls.literals import literal_in
from playground.trace import ToolCall

Schemas = Mapping[str, dict[str, Any]]  # each tool's parameters, by its name

_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")


def checked_tools(tools: object, name: str) -> list[dict[str, Any]]:
    """Validate a caller's tools, given as a list, a single tool or a whole request. `name` begins the error message."""
    if isinstance(tools, Mapping):
        tools = tools.get("tools", [tools])
    listed: list[Any] = list(tools) if isinstance(tools, Iterable) and not isinstance(tools, str) else [None]
    if not all(isinstance(tool, Mapping) for tool in listed) or (listed and not schemas_of(listed)):
        example = '[{"type": "function", "function": {"name": "add", "parameters": {…}}}]'
        raise InputError(f"{name} should hold a list of tools, each with a name, as in {example}.")
    return [dict(tool) for tool in listed]


def schemas_of(tools: Iterable[Mapping[str, Any]] | None) -> Schemas:
    """Each tool's parameter schema by name, from the layouts of the chat, Responses and Messages APIs and of MCP.

    Built-in tools, which have no name, are skipped.
    """
    if not tools:
        return {}
    schemas: dict[str, dict[str, Any]] = {}
    for tool in (member for entry in tools for member in members_of(entry)):
        function = next((tool[key] for key in ("function", "custom") if isinstance(tool.get(key), dict)), tool)
        if isinstance(function.get("name"), str):
            given = (function[key] for key in _SCHEMA_KEYS if isinstance(function.get(key), dict))
            schemas[function["name"]] = next(given, {})
    return schemas


def members_of(entry: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The tools in one entry of a tool list: the entry itself, or the members of a Responses API namespace."""
    if entry.get("type") != "namespace":
        return [entry]
    return [tool for tool in _listed(entry.get("tools")) if isinstance(tool, dict)]


def as_chat_tools(schemas: Schemas) -> list[dict[str, Any]]:
    return [{"type": "function", "function": {"name": name, "parameters": schema}} for name, schema in schemas.items()]


def schemas_implied_by(calls: Iterable[ToolCall]) -> Schemas:
    """Infer each tool's schema from calls to it: an argument gets the types of the values that it was given."""
    values: dict[str, list[dict[str, Any]]] = {}
    for call in calls:
        if call.name:
            values.setdefault(call.name, []).append(call.arguments or {})
    return {name: _schema_of(given) for name, given in values.items()}


def _schema_of(values: list[Any]) -> dict[str, Any]:
    types = sorted({type_of(value) for value in values})
    schema: dict[str, Any] = {"type": types[0] if len(types) == 1 else types}
    if objects := [value for value in values if isinstance(value, dict)]:
        members: dict[str, list[Any]] = {}
        for key, value in (member for each in objects for member in each.items()):
            members.setdefault(key, []).append(value)
        schema["properties"] = {key: _schema_of(given) for key, given in members.items()}
    if items := [item for value in values if isinstance(value, list) for item in value]:
        schema["items"] = _schema_of(items)
    return schema


def type_of(value: object) -> str:
    return _TYPES.get(type(value), "null")


class Shape:
    """What a tool's schema says of one value, through its references and alternatives."""

    def __init__(self, root: object, schemas: Iterable[object] | None = None) -> None:
        self._root = root
        self._choices = dict[int, dict[str, Any]]()
        pending = [root] if schemas is None else [*schemas]
        while pending:
            schema = pending.pop()
            if isinstance(schema, dict) and id(schema) not in self._choices:
                self._choices[id(schema)] = schema
                pending += [each for key in ("anyOf", "oneOf", "allOf") for each in _listed(schema.get(key))]
                pending.append(self._target(schema.get("$ref")))

    def _target(self, reference: object) -> object:
        if not isinstance(reference, str) or not reference.startswith("#"):
            return None
        found = self._root
        for step in reference.split("/")[1:]:
            found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
        return found

    def part(self, key: str) -> "Shape":
        """The shape of the object's member `key`, or of the array's items."""
        return Shape(self._root, (_part_of(choice, key) for choice in self._choices.values()))

    @property
    def types(self) -> set[str]:
        """The JSON types that the value may have. Empty if the schema does not say."""
        types = {name for choice in self._choices.values() for name in _own_types(choice)}
        return types | {"integer"} if "number" in types else types


def _part_of(schema: dict[str, Any], key: str) -> object:
    properties = schema.get("properties")
    if isinstance(properties, dict) and key in properties:
        return properties[key]
    return schema.get("items") or schema.get("additionalProperties")


def _own_types(schema: dict[str, Any]) -> set[str]:
    named = {name.lower() for name in _listed(schema.get("type")) if isinstance(name, str)}
    values = [schema["const"]] if "const" in schema else _listed(schema.get("enum"))
    types = named or {*map(type_of, values)}
    return types | {"null"} if types and schema.get("nullable") is True else types


def _listed(value: object) -> list[object]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def typed(text: str, types: set[str]) -> Any:
    """Convert an unquoted value between tags to one of the schema's `types`, which tell the number 2 from "2"."""
    if types == {"string"}:
        return text
    value = literal_in(text)
    if types and "string" not in types:
        return value
    if isinstance(value, str) or (types and type_of(value) not in types) or text.lstrip().startswith("("):
        return text
    # Keep the text if a number would print differently: the version "1.10" must not become 1.1.
    return text if type(value) in (int, float) and json.dumps(value) != text.strip() else value
