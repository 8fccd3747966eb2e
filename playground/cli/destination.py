"""Writes every output file of a command, and never overwrites an input in a way that loses data."""

import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import typer

from playground.cli.options import STDIN
from playground.cli.signals import uninterrupted
from playground.cli.terminal import show
from playground.errors import InputError
from playground.files import require_writable, write_text
from playground.sources.read import read_trace
from playground.trace import Trace
from playground.trace.merge import better_settled, is_half_settled, merge


class Destination:
    """An output file named by a flag. Create it before any work and before reading stdin, so that it fails early."""

    def __init__(self, context: typer.Context, option: str) -> None:
        self.path = Path(context.params[option])
        self._flag = f"--{option}"
        require_writable(self.path)
        self._is_input = _is_input(self.path, context, option)

    def _refusal(self) -> InputError:
        return InputError(f"{self._flag} would replace {self.path}, which this command also uses. Name another file.")


class TextFile(Destination):
    def __init__(self, context: typer.Context, option: str) -> None:
        super().__init__(context, option)
        if self._is_input:
            raise self._refusal()

    def save(self, text: str) -> None:
        with uninterrupted():
            write_text(self.path, text)


class TraceFile(Destination):
    """An output trace file. It may also be the command's input, and the new traces are then merged into it."""

    def __init__(self, context: typer.Context, option: str) -> None:
        super().__init__(context, option)
        if self._is_input and self.path.is_file() and self._held() is None:
            raise self._refusal()

    def save(self, trace: Trace) -> None:
        with uninterrupted():
            # The file is read again now, since another command may have added to it meanwhile.
            held = self._held() if self._is_input or is_half_settled(trace) else None
            if held is None or not (self._is_input or better_settled(held, trace)):
                trace.save(self.path)
                return
            merged = merge(held, trace)
            write_text(self.path, merged.text)
        if merged.selected != merged.place:
            place = f"These are its trace {merged.place + 1}, which --trace names."
            show(f"{self.path} still opens with the early answers that it had. {place}", err=True)

    def _held(self) -> Trace | None:
        """The trace that the file holds now, or None if it is missing or is not a trace file."""
        if not self.path.is_file():
            return None
        try:
            held = read_trace(self.path)
        except InputError:
            return None
        return held if held.is_from_file else None


def save_however_it_ends(out: TraceFile | None, work: Callable[[], None], result: Callable[[], Trace | None]) -> None:
    """Runs `work`, then saves `result()` to `out` if it is not None, even after a signal or a closed pipe."""
    is_due = True

    def save() -> None:
        nonlocal is_due
        with uninterrupted():
            if out and is_due:
                is_due = False
                if trace := result():
                    out.save(trace)

    try:
        try:
            work()
        finally:
            save()
    finally:
        save()  # again, in case a signal came just before the first call began to defer signals


def _is_input(path: Path, context: typer.Context, option: str) -> bool:
    """Whether another argument, or stdin, is this same file. Every argument is checked, so that none is forgotten."""
    positional = [context.params[each.name] for each in context.command.params if each.param_type_name == "argument"]
    if STDIN in positional and _is_piped_in(path):
        return True
    return any(_names(value, path) for name, value in context.params.items() if name != option)


def _names(argument: object, path: Path) -> bool:
    """Whether one of the command's arguments stands for this file, under any of its names."""
    if isinstance(argument, list | tuple):
        return any(_names(each, path) for each in argument)
    if not isinstance(argument, str | Path):
        return False
    with suppress(OSError, ValueError):  # most arguments are no path at all
        return os.path.realpath(argument) == os.path.realpath(path) or path.samefile(argument)
    return False


def _is_piped_in(path: Path) -> bool:
    """Whether stdin seems to be this file. A pipe has no path, so its first bytes are compared with the file's."""
    if not path.is_file() or not isinstance(sys.stdin.buffer, io.BufferedReader):
        return False
    start = sys.stdin.buffer.peek()
    with suppress(OSError), path.open("rb") as file:
        return bool(start) and file.read(len(start)) == start
    return False
