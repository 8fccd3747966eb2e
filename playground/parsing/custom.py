"""Formats that users write: on the page, in a versioned file, or inside a trace."""

import json
import os
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from playground import limits
from playground.errors import InputError
from playground.parsing.format import Format
from playground.parsing.native import NATIVE
from playground.parsing.registry import ENGINE_FIELDS, builtin_format, is_builtin, normalise
from playground.trace import Trace
from playground.validation import explain, parse_json

KIND = "reasoning-playground-format"
VERSION = 1
TEMPLATE_SUFFIXES = (".jinja", ".jinja2", ".j2")


def find_format(name: str, trace: Trace | None = None) -> Format:
    """The format with this name: one stored in the trace, or else a built-in one."""
    for data in trace.provenance.formats if trace else ():
        if normalise(str(data.get("name"))) == normalise(name):
            return _validated(data)
    return builtin_format(name)


@lru_cache(maxsize=64)
def is_format_path(name: str) -> bool:
    """Whether this name stands for a file: a format, or a chat template to derive one from."""
    return normalise(name).endswith((".json", *TEMPLATE_SUFFIXES)) or "/" in name or "\\" in name


def parser_name(parser: object) -> str:
    """A caller's `parser` argument as a string: a name as it is, or a path object made absolute."""
    if isinstance(parser, os.PathLike):
        return str(os.path.abspath(parser))
    if not isinstance(parser, str):
        raise InputError(f"parser takes a str, not {type(parser).__name__}.")
    return parser


def check_saved(trace: Trace) -> None:
    """Validate a loaded trace's formats, and refuse a path as its parser: opening a trace must read no other file."""
    for data in trace.provenance.formats:
        _validated(data, "The trace file is damaged in a format")
    if any(map(is_format_path, (trace.parser or "", *trace.trace_set.saved_lanes.get(trace.index, ())))):
        raise InputError("The trace file is damaged: a parser in it cannot be a path.")


def format_data(format: Format) -> dict[str, Any]:
    """A format as plain data, for saving in a trace or a file."""
    return format.model_dump(mode="json", exclude_defaults=True, exclude=ENGINE_FIELDS)


def format_to_json(format: Format) -> str:
    data = {"kind": KIND, "version": VERSION} | format_data(format)
    lines = (f'  "{field}": {json.dumps(value, ensure_ascii=False)}' for field, value in data.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def format_from_json(text: str) -> Format:
    """Parse and validate a format file, with or without `kind` and `version`. `extends` names a built-in base."""
    data = _json_object(text)
    _check_version(data.pop("kind", KIND), data.pop("version", VERSION))
    if "extends" in data:
        inherited = format_data(builtin_format(str(data.pop("extends"))))
        data = {field: value for field, value in inherited.items() if field not in ("name", "description")} | data
    format = _validated(data)
    if is_builtin(format.name) or normalise(format.name) == NATIVE:
        raise InputError(f"name: {format.name} is a built-in parser. Choose another name, such as my_format.")
    if is_format_path(format.name) or ":" in format.name:
        raise InputError("name: a name cannot hold a colon or a slash, or end in .json or .jinja.")
    return format


def _json_object(text: str) -> dict[str, Any]:
    if len(text) > limits.FORMAT_FILE_BYTES:
        raise InputError(f"The format is larger than the limit of {limits.FORMAT_FILE_BYTES:,} bytes.")
    data = parse_json(text, "The format", _without_repeats)
    if not isinstance(data, dict):
        raise InputError("A format is one JSON object, with a name and its markers.")
    return data


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for field, value in pairs:
        if field in data:
            raise InputError(f"The field {field!r:.60} is given twice.")
        data[field] = value
    return data


def _check_version(kind: object, version: object) -> None:
    if kind != KIND:
        raise InputError(f"kind: this is not a format file, whose kind is {KIND}.")
    if type(version) is not int or version < 1:
        raise InputError("version: it should be a whole number, from 1.")
    if version > VERSION:
        raise InputError(
            f"This format file is version {version}, newer than the version {VERSION} that this release reads. "
            "Upgrade Reasoning Playground."
        )


def _validated(data: dict[str, Any], fault: str = "The format is not valid") -> Format:
    try:
        return Format.model_validate({field: value for field, value in data.items() if field not in ENGINE_FIELDS})
    except ValidationError as error:
        raise InputError(f"{fault}: {explain(error)}.") from None
