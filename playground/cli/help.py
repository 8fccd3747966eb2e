"""The top --help. Typer would list the page's twelve options first, and push the commands off the screen."""

from copy import copy
from typing import Any

from typer.core import TyperCommand, TyperGroup


class CommandsFirst(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        commands = copy(self)
        commands.params = []
        commands.add_help_option = False
        commands.options_metavar = None
        TyperGroup.format_help(commands, ctx, formatter)

        page = TyperCommand(self.name, params=self.params, help="With no command, it serves the web page.")
        page.format_help(ctx, formatter)
