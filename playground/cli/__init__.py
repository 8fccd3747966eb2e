"""The terminal. Each command is a module, which is imported only when it may be needed."""

import atexit
import gc
import sys
from contextlib import nullcontext
from importlib import import_module

import typer

from playground.cli.serve import serve
from playground.cli.signals import ending_as_ctrl_c
from playground.cli.terminal import show

_JOBS = {
    "Read a model's thought": ("generate", "settle", "score", "parse"),
    "Fix what a server returns": ("diagnose", "probe", "record", "check"),
    "Test a parser": ("compare", "sweep", "shrink", "conformance", "engines"),
    "Share the page": ("deploy",),
}
_COMMANDS = {name: job for job, names in _JOBS.items() for name in names}


def _app(first_argument: str | None) -> typer.Typer:
    """With only the command that is named, if one is. A module's command bears the module's name."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.callback(invoke_without_command=True)(serve)
    for name in [first_argument] if first_argument in _COMMANDS else _COMMANDS:
        command = getattr(import_module(f"{__name__}.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=_COMMANDS[name])
        else:
            app.command(rich_help_panel=_COMMANDS[name])(command)
    return app


def _spare_the_last_collection() -> None:
    """It is a tenth of a short command's time. But Triton would print all that it left as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    """Bad input, and a wrong use of a command, exit 2 with one line."""
    arguments = sys.argv[1:] if arguments is None else arguments
    atexit.register(_spare_the_last_collection)
    command = next(iter(arguments), None)
    try:
        with ending_as_ctrl_c() if command in _COMMANDS else nullcontext():  # the page's server has its own way
            sys.exit(_app(command)(arguments, prog_name="reasoning-playground", standalone_mode=False))
    except (ValueError, typer.TyperException) as error:
        cause = error.format_message() if isinstance(error, typer.TyperException) else str(error)
        show("error: ", " ".join(cause.split()), err=True)
        sys.exit(2)
