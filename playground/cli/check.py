"""The `check` command."""

from typing import Annotated

import typer

from playground.cli.options import AsJson
from playground.cli.terminal import show, show_json, styled


def check(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A Hub ID, folder, GGUF file or Ollama name.")],
    trust_remote_code: Annotated[
        bool, typer.Option("--trust-remote-code", help="Run the code that comes with the model's tokenizer.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Say which parsers and server flags fit a model.

    It also says how to switch thinking on and off. It downloads no weights.
    """
    from playground.models.check import check_model

    result = check_model(model, trust_remote_code)
    if as_json:
        show_json(result.as_json())
        return
    rows = result.rows()
    width = max(len(label) for label, _ in rows) + 2
    for label, answer in rows:
        show(styled(label.ljust(width), bold=True), answer)
