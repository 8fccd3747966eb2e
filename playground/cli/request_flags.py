"""The flags of `generate`, which are made from the fields of `GenerateRequest`."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from playground import limits
from playground.cli.options import Switch, is_on, read_tools
from playground.errors import InputError
from playground.generation.request import GenerateRequest
from playground.sampling import SAMPLING
from playground.sources.door import open_input
from playground.validation import parse_json

# The boxes of --help, with their flags in order. A field that is not listed comes last in the first box.
_PANELS = {
    "Options": ("model", "url", "key", "precision", "trust_remote_code", "parser", "out", "tokens", "as_json"),
    "Prompt": ("system", "thinking", "messages", "tools", "prefill", "raw", "show_prompt"),
    "Sampling": (*SAMPLING, "seed", "samples", "max_new_tokens"),
    "Steering": (
        *("thinking_budget", "budget_message"),
        *("stop", "stop_ids", "stop_scope"),
        *("json_schema", "enforce_from_start"),
    ),
    "Continuing a saved trace": (
        *("parent", "number", "output_column", "tool_results"),
        *("branch_at", "branch_step", "branch_id", "branch_text"),
    ),
}
_RENAMED = {"parent": "continue", "number": "trace", "stop_ids": "stop_id", "tool_results": "tool_result"}


def flag_of(name: str) -> str:
    return "--" + _RENAMED.get(name, name).replace("_", "-")


def option(name: str, help: str, metavar: str | None = None) -> Any:
    """The flag for a field or a parameter, in its box of --help."""
    panel = next((title for title, names in _PANELS.items() if name in names), None)
    return typer.Option(flag_of(name), help=help, metavar=metavar, rich_help_panel=panel, show_default=False)


def _read_messages(path: Path) -> list[dict[str, Any]]:
    """The messages in a JSON file, which holds a list of them, a single one, or a whole request."""
    data = parse_json(open_input(path).verbatim(limits.PASTE_CHARACTERS), str(path))
    messages = data.get("messages", [data]) if isinstance(data, dict) else data
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise InputError(f"{path} should hold a JSON list of objects.")
    return messages


def _read_schema(path: Path) -> str:
    return open_input(path).verbatim(limits.SCHEMA_BYTES)


# Fields whose flag has a different type from the field: name -> (the flag's type, a function that converts it).
_CONVERTED: dict[str, tuple[Any, Callable[[Any], Any]]] = {
    "thinking": (Switch, is_on),
    "stop": (list[str], list),  # Typer cannot read the field's own type, which bounds each string's length
    "messages": (Path, _read_messages),
    "tools": (Path, read_tools),
    "json_schema": (Path, _read_schema),
}


def takes_request_flags(command: Callable[..., None]) -> Callable[..., None]:
    """A decorator that adds a flag for each field of `GenerateRequest` that has a description.

    The command's `**fields` receives the flags that were given.
    """
    own = [each for each in signature(command).parameters.values() if each.kind is not Parameter.VAR_KEYWORD]
    flags = [_parameter(name) for name, field in GenerateRequest.model_fields.items() if field.description]

    @wraps(command)
    def run(**arguments: Any) -> None:
        for flag in flags:
            value = arguments.pop(flag.name)
            if value is None:
                continue
            if flag.name in _CONVERTED:
                _, convert = _CONVERTED[flag.name]
                value = convert(value)
            arguments[flag.name] = value
        command(**arguments)

    order = [name for names in _PANELS.values() for name in names]
    parameters = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in (*own, *flags)]
    parameters.sort(key=lambda each: order.index(each.name) if each.name in order else len(order))
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return run


def _parameter(name: str) -> Parameter:
    field = GenerateRequest.model_fields[name]
    kind: Any = _CONVERTED[name][0] if name in _CONVERTED else field.annotation
    metavar = "FILE" if kind is Path else None
    flag = option(name, field.description or "", "NAME" if name == "parser" else metavar)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, flag])
