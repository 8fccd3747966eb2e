"""The arguments that commands share, and the trace that they name."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from playground import limits
from playground.files import decode_text, read_text
from playground.lanes import resolve_parser
from playground.sources.attach import attach
from playground.sources.read import read_trace
from playground.trace import Trace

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
Column = Annotated[str | None, typer.Option("--column", metavar="C", help="whole, a delta's size, or cut N.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def is_on(switch: Switch | None) -> bool | None:
    return None if switch is None else switch == "on"


def read_prompt(prompt: Path | None) -> str | None:
    return None if prompt is None else read_text(prompt, limits.PASTE_CHARACTERS).replace("\r\n", "\n")


def decode_input(data: bytes) -> str:
    if len(data) > limits.TRACE_FILE_BYTES:
        raise ValueError(f"The input is larger than the limit of {limits.TRACE_FILE_BYTES:,} bytes.")
    return decode_text(data, "The input")


def read_stdin() -> str:
    return decode_input(sys.stdin.buffer.read(limits.TRACE_FILE_BYTES + 1))


def open_trace(source: str, tokenizer: str | None, prompt: Path | None, thinking: Switch | None) -> Trace:
    return trace_from(read_stdin() if source == STDIN else Path(source), tokenizer, prompt, thinking)


def trace_from(source: str | Path, tokenizer: str | None, prompt: Path | None, thinking: Switch | None) -> Trace:
    trace = read_trace(source, read_prompt(prompt), tokenizer)
    attach(trace, thinking=is_on(thinking))
    return trace


def parser_for(trace: Trace, parser: str | None) -> str:
    return resolve_parser(trace.parser or "none" if parser is None else parser, trace)
