"""The arguments that commands share, and the trace that they name."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from playground import limits
from playground.files import decode_text, read_text
from playground.lanes import resolve_parser
from playground.parsing.calls.tools import checked_tools
from playground.sources.attach import attach
from playground.sources.read import read_trace
from playground.trace import Trace
from playground.validation import parse_json

STDIN = "-"

Switch = Literal["on", "off"]

Source = Annotated[
    str, typer.Argument(metavar="FILE", help="Text, token IDs, a server's response or a saved trace; - reads stdin.")
]
Parser = Annotated[
    str | None,
    typer.Option("--parser", metavar="NAME", help="A parser's name or a format file. By default, the one that fits."),
]
Tokenizer = Annotated[
    str | None, typer.Option("--tokenizer", metavar="MODEL", help="A Hub ID or a folder, to read or make token IDs.")
]
Prompt = Annotated[
    Path | None, typer.Option("--prompt", metavar="FILE", help="The rendered prompt, which sets the start state.")
]
Thinking = Annotated[Switch | None, typer.Option("--thinking", help="Whether the request had thinking on.")]
Tools = Annotated[
    Path | None, typer.Option("--tools", metavar="FILE", help="The request's tools, as a JSON list, or the request.")
]
Column = Annotated[str | None, typer.Option("--column", metavar="C", help="whole, a delta's size, or cut N.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def is_on(switch: Switch | None) -> bool | None:
    return None if switch is None else switch == "on"


def read_prompt(prompt: Path | None) -> str | None:
    return None if prompt is None else read_text(prompt, limits.PASTE_CHARACTERS).replace("\r\n", "\n")


def read_tools(path: Path | None) -> list[dict[str, Any]] | None:
    if path is None:
        return None
    return checked_tools(parse_json(read_text(path, limits.PASTE_CHARACTERS), str(path)), str(path))


def read_stdin() -> str:
    data = sys.stdin.buffer.read(limits.TRACE_FILE_BYTES + 1)
    if len(data) > limits.TRACE_FILE_BYTES:
        raise ValueError(f"The input is larger than the limit of {limits.TRACE_FILE_BYTES:,} bytes.")
    return decode_text(data, "The input")


@dataclass(frozen=True)
class Input:
    """The arguments of every command that reads a trace."""

    source: Source
    tokenizer: Tokenizer = None
    prompt: Prompt = None
    thinking: Thinking = None
    tools: Tools = None

    def trace(self, text: str | None = None) -> Trace:
        """`text` is the source, where the command has already read it."""
        source = text if text is not None else read_stdin() if self.source == STDIN else Path(self.source)
        return self._completed(read_trace(source, read_prompt(self.prompt), self.tokenizer))

    def one_of_many(self, number: int | None) -> Trace:
        """A response of a log or a dataset, or a trace of a set, from 1. By default the first, or the selected one."""
        from playground.sources.datasets.dataset import Dataset
        from playground.sources.datasets.hub_dataset import address_unless_path
        from playground.sources.datasets.read import open_source, read_traces

        text, is_on_hub = read_stdin() if self.source == STDIN else None, address_unless_path(self.source)
        source = text if text is not None else self.source if is_on_hub else Path(self.source)
        if number is None and not is_on_hub and not isinstance(open_source(source), Dataset):
            return self.trace(text)
        count = 0
        for count, trace in enumerate(read_traces(source, read_prompt(self.prompt), self.tokenizer), 1):
            if count == (number or 1):
                return self._completed(trace)
        raise ValueError(f"There is no trace {number}: the input holds {count:,}.")

    def _completed(self, trace: Trace) -> Trace:
        attach(trace, thinking=is_on(self.thinking))
        trace.tools = read_tools(self.tools) or trace.tools
        return trace


def takes_input(command: Callable[..., None]) -> Callable[..., None]:
    """Typer has no groups of options, so this shows it a command's first parameter as the fields of `Input`."""
    shared, (_, *own) = signature(Input).parameters, signature(command).parameters.values()

    @wraps(command)
    def run(**arguments: Any) -> None:
        command(Input(**{name: arguments.pop(name) for name in shared}), **arguments)

    run.__signature__ = Signature([p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())])  # type: ignore[attr-defined]
    return run


def parser_for(trace: Trace, parser: str | None) -> str:
    return resolve_parser(trace.parser or "none" if parser is None else parser, trace)
