"""`engines`: adding and listing the engines whose own parsers run as lanes."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from playground.cli import options
from playground.cli.terminal import show, show_json, styled
from playground.engines.environments import all_environments, engine_hint, lane_name
from playground.engines.installer import adopt, install_release, remove_environment
from playground.errors import InputError

engines = typer.Typer(help="Install vLLM's or SGLang's own parsers, to run them with no GPU.")

Engine = Annotated[str, typer.Argument(metavar="vllm|sglang")]
Version = Annotated[str | None, typer.Option(metavar="V", help="The release. By default, the one that is tested.")]
Python = Annotated[
    Path | None, typer.Option(metavar="PATH", help="Use your own interpreter, environment or checkout instead.")
]
Label = Annotated[str | None, typer.Option(metavar="WORD", help="Names its parsers, as in vllm:qwen3@patch.")]


@engines.command()
def install(
    engine: Engine, version: Version = None, python: Python = None, label: Label = None, as_json: options.AsJson = False
) -> None:
    """Build an environment for one engine in your cache, or register your own."""
    if python and version:
        raise InputError("Give --version or --python, not both: your own environment has its version already.")
    if label and not python:
        raise InputError("--label names your own environment, so it needs --python. A release goes by its version.")
    engine = engine.strip().lower()
    if python:
        added = adopt(engine, python, label or "patch")
    else:
        added = install_release(engine, version, lambda step: show(styled(step, dim=True), err=True))
    if as_json:
        show_json(added.summary)
    else:
        show(f"{added.title} is ready, with {len(added.names)} parsers. Try --parser {lane_name(added, 'qwen3')}.")


@engines.command("list")
def list_engines(as_json: options.AsJson = False) -> None:
    """Show each engine, its version, its reasoning parsers, and the tool parsers that can be added to them."""
    if as_json:
        show_json({"engines": [found.summary for found in all_environments()], "hint": engine_hint()})
        return
    for found in all_environments():
        show(styled(found.title, bold=True), "  ", styled(found.checkout or found.python, dim=True))
        for names in filter(None, [found.lanes, [f"+{name}" for name in sorted(found.tool_names)]]):
            show(
                textwrap.fill(" ".join(names), 100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
            )
    if hint := engine_hint():
        show(hint)


@engines.command()
def remove(name: Annotated[str, typer.Argument(metavar="ENGINE[@TAG]", help="Such as vllm, or vllm@patch.")]) -> None:
    """Delete a release's environment. Your own environment is only forgotten."""
    show(f"Removed {remove_environment(name).title}.")
