"""Printing. Everything passes through `printable`, so text from a model can never act on the terminal."""

import json
import os
import sys

import typer

from playground.wording import printable

_CLOSED_PIPE = 141  # what a shell reports for SIGPIPE


def styled(text: str, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> "Styled":
    text = printable(text)
    plain = os.environ.get("NO_COLOR") or not (colour or bold or dim)
    return Styled(text if plain else typer.style(text, fg=colour, bold=bold or None, dim=dim or None))


class Styled(str):
    """Text that is already safe to print. Its only escape codes are our styles, which are dropped in a pipe."""


def show(*parts: str, end: str = "\n", err: bool = False) -> None:
    """Print the parts with nothing between them, and flush."""
    line = "".join(part if isinstance(part, Styled) else printable(part) for part in parts) + end
    stream = sys.stderr if err else sys.stdout
    encoding = stream.encoding or "utf-8"
    try:
        typer.echo(line.encode(encoding, "backslashreplace").decode(encoding), nl=False, err=err)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python would flush again as it exits
        raise typer.Exit(_CLOSED_PIPE) from None


def one_line(text: str, most: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def show_json(data: object) -> None:
    """Prints the data as one line of JSON, in ASCII so that it is the same in every locale."""
    show(json.dumps(data))
