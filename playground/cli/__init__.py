"""The terminal. Each command is a module, which is imported only when it may be needed."""

import atexit
import gc
import sys
from contextlib import nullcontext
from copy import copy
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from playground.cli.serve import serve
from playground.cli.signals import ending_as_ctrl_c
from playground.cli.terminal import show
from playground.collector import collector_paused
from playground.errors import InputError

# The boxes of --help, in order: the everyday commands first.
_JOBS = {
    "Read a model's thought": ("generate", "settle", "score", "parse"),
    "Fix what a server returns": ("diagnose", "probe", "record", "check"),
    "For maintainers of a parser": ("compare", "sweep", "shrink", "conformance", "engines"),
    "For hosts of the page": ("deploy",),
}
_COMMANDS = {name: job for job, names in _JOBS.items() for name in names}


class _CommandsFirst(TyperGroup):
    """Makes --help list the commands before the page's options, which would otherwise push them off the screen."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        commands = copy(self)
        commands.params = []
        commands.add_help_option = False
        commands.options_metavar = None
        TyperGroup.format_help(commands, ctx, formatter)

        page = TyperCommand(self.name, params=self.params, help="With no command, it serves the web page.")
        page.format_help(ctx, formatter)


@collector_paused()
def _app(first_argument: str | None) -> typer.Typer:
    """Builds the Typer app. If the first argument names a command, only that command's module is imported.

    Each command's module has a function or a sub-app with the command's name.
    """
    app = typer.Typer(cls=_CommandsFirst, add_completion=False, pretty_exceptions_enable=False)
    app.callback(invoke_without_command=True)(serve)
    for name in [first_argument] if first_argument in _COMMANDS else _COMMANDS:
        command = getattr(import_module(f"{__name__}.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=_COMMANDS[name])
        else:
            app.command(rich_help_panel=_COMMANDS[name])(command)
    return app


def _skip_collection_at_exit() -> None:
    """Skips Python's garbage collection at exit, which takes a tenth of a short command's time.

    It is not skipped if Triton is loaded, which would then report everything that is left as a leak.
    """
    if "triton" not in sys.modules:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    """Runs the command line.

    Bad input or usage prints one line and exits 2. Any other error is our bug, and shows its traceback.
    """
    arguments = sys.argv[1:] if arguments is None else arguments
    atexit.register(_skip_collection_at_exit)
    command = next(iter(arguments), None)
    try:
        # The web server, which runs when there is no command, needs no such signal handling.
        with ending_as_ctrl_c() if command in _COMMANDS else nullcontext():
            sys.exit(_app(command)(arguments, prog_name="reasoning-playground", standalone_mode=False))
    except (InputError, typer.TyperException) as error:
        cause = error.format_message() if isinstance(error, typer.TyperException) else str(error)
        show("error: ", " ".join(cause.split()), err=True)
        sys.exit(2)
