"""The arguments that commands share, and the trace that they name."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, wraps
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from playground import limits
from playground.cli.terminal import show
from playground.errors import InputError
from playground.lanes import resolve_parser
from playground.sources.attach import attach
from playground.sources.datasets.dataset import Dataset
from playground.sources.datasets.gold_column import with_named_gold
from playground.sources.datasets.hub_dataset import address_unless_path
from playground.sources.datasets.output_column import UnclearColumn
from playground.sources.door import Opened, Pipe, open_input
from playground.sources.read import Attachments, read_trace
from playground.trace import Trace, TraceBuilder

STDIN = "-"

Switch = Literal["on", "off"]

Source = Annotated[
    str, typer.Argument(metavar="FILE", help="Text, token IDs, a response, a saved trace or a dataset; - reads stdin.")
]
Parser = Annotated[
    str | None,
    typer.Option("--parser", metavar="NAME", help="A parser's name or a format file. By default, the one that fits."),
]
Tokenizer = Annotated[
    str | None,
    typer.Option("--tokenizer", metavar="MODEL", help="A Hub ID, folder, GGUF file or Ollama name, for token IDs."),
]
Prompt = Annotated[
    Path | None, typer.Option("--prompt", metavar="FILE", help="The rendered prompt, which sets the start state.")
]
Thinking = Annotated[Switch | None, typer.Option("--thinking", help="Whether the request had thinking on.")]
Tools = Annotated[
    Path | None, typer.Option("--tools", metavar="FILE", help="The request's tools, as a JSON list, or the request.")
]
OutputColumn = Annotated[
    str | None,
    typer.Option("--output-column", metavar="COL", help="The column of a dataset that holds the output."),
]
Gold = Annotated[
    str | None,
    typer.Option("--gold", metavar="COL", help="The gold answers' column. By default, the one found."),
]
GoldAnswer = Annotated[str | None, typer.Option("--gold-answer", metavar="TEXT", help="The right answer itself.")]
Number = Annotated[
    int | None, typer.Option("--trace", metavar="N", min=1, help="Which one of a dataset, a log or a set, from 1.")
]
Column = Annotated[str | None, typer.Option("--column", metavar="C", help="whole, a delta's size, or cut N.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def is_on(switch: Switch | None) -> bool | None:
    return None if switch is None else switch == "on"


def read_prompt(prompt: Path | None) -> str | None:
    return None if prompt is None else open_input(prompt).verbatim(limits.PASTE_CHARACTERS).replace("\r\n", "\n")


def read_tools(path: Path | None) -> list[dict[str, Any]] | None:
    if path is None:
        return None
    from playground.sources.server.pasted_request import tools_in

    return tools_in(open_input(path).text, str(path))


def open_argument(source: str, output_column: str | None = None) -> Opened:
    """Opens a command's FILE argument: a path, - for stdin, or a dataset on the Hub."""
    if source == STDIN:
        return open_input(Pipe(sys.stdin.buffer), output_column)
    return open_input(address_unless_path(source) or Path(source), output_column)


def read_stdin() -> str:
    return open_argument(STDIN).verbatim()


@dataclass(frozen=True)
class Input:
    """The arguments of every command that reads a trace."""

    source: Source
    tokenizer: Tokenizer = None
    prompt: Prompt = None
    thinking: Thinking = None
    tools: Tools = None
    output_column: OutputColumn = None
    number: Number = None

    @cached_property
    def opened(self) -> Opened:
        opened = open_argument(self.source, self.output_column)
        try:
            holds = opened.holds
        except UnclearColumn as question:
            raise InputError(f"{question} Name one with --output-column.") from None
        if holds == "format":
            raise InputError(f"{opened.name} is a format file, and holds no output. Give it as --parser.")
        return opened

    def name_gold(self, column: str | None) -> None:
        """Sets the dataset's column of gold answers, if one is given. Call this before any row is read."""
        if column is None:
            return
        dataset = self.opened.rows
        if dataset is None:
            raise InputError(f"--gold names a column, and {self.opened.name} is no dataset. Use --gold-answer.")
        dataset.choice = with_named_gold(dataset.choice, column)

    def trace(self) -> Trace:
        """The trace that --trace numbers, from 1. By default, a dataset's first response or a set's selected trace."""
        number = self.number
        if self.opened.rows:
            return self._completed(self._response(self.opened.rows, number))
        trace = read_trace(self.opened, read_prompt(self.prompt), self.tokenizer)
        if number is not None and number > len(trace.family):
            raise _no_trace(number, len(trace.family))
        return self._completed(trace if number is None else trace.family[number - 1])

    def traces(self) -> Iterator[Trace]:
        """Yields every response of a log or a dataset. With --trace, or for any other input, yields just `trace()`."""
        dataset = self.opened.rows
        if self.number is not None or dataset is None:
            yield self.trace()
            return
        attachments = Attachments(read_prompt(self.prompt), self.tokenizer)
        has_any = False
        for line, item in dataset.responses():
            if isinstance(item, Trace):
                has_any = True
                yield self._completed(attachments.apply_to(item))
            else:
                show(f"Skipped {dataset.unit} {line}: {item}", err=True)
        if not has_any:
            raise dataset.refusal(None)

    def _response(self, dataset: Dataset, number: int | None) -> Trace:
        """The dataset's response with this number, by default the first. Later rows are not read."""
        count = 0
        first_fault = None
        for line, item in dataset.responses():
            if not isinstance(item, Trace):
                first_fault = first_fault or (line, str(item))
                continue
            count += 1
            if count == (number or 1):
                if number is None:
                    which = f"This is the first response of {dataset.name}, at {item.title}."
                    show(f"{which} --trace names another.", err=True)
                return Attachments(read_prompt(self.prompt), self.tokenizer).apply_to(item)
        raise _no_trace(number or 1, count) if count else dataset.refusal(first_fault)

    def _completed(self, trace: Trace) -> Trace:
        tools = read_tools(self.tools)
        # a paste's traces share one request
        for each in trace.family if trace.provenance.origin == "pasted" else [trace]:
            attach(each, thinking=is_on(self.thinking))
            TraceBuilder(each).set_request(tools=tools or each.request.tools)
        return trace


def _no_trace(number: int, count: int) -> InputError:
    return InputError(f"There is no trace {number}: the input holds {count:,}.")


def takes_input(command: Callable[..., None]) -> Callable[..., None]:
    """A decorator that turns a command's first parameter, an `Input`, into one flag or argument for each field.

    Typer has no option groups of its own.
    """
    shared = signature(Input).parameters
    (_, *own) = signature(command).parameters.values()

    @wraps(command)
    def run(**arguments: Any) -> None:
        command(Input(**{name: arguments.pop(name) for name in shared}), **arguments)

    run.__signature__ = Signature([p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())])  # type: ignore[attr-defined]
    return run


def parser_for(trace: Trace, parser: str | None) -> str:
    return resolve_parser(trace.parser or "none" if parser is None else parser, trace)
