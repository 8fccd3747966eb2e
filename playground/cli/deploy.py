"""The `deploy` command."""

from typing import Annotated

import typer

from playground.cli.options import AsJson
from playground.cli.terminal import show, show_json


def deploy(
    space: Annotated[str, typer.Argument(metavar="OWNER/NAME", help="The Space to create or update.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the files, and send nothing.")] = False,
    private: Annotated[bool, typer.Option("--private", help="Create the Space as private.")] = False,
    hardware: Annotated[
        str | None, typer.Option(help="The hardware to run on. A free account needs zero-a10g; most others are billed.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Put the page on Hugging Face Spaces."""
    from playground.service.space import check_space, space_files, upload

    check_space(space, hardware)
    files = space_files()
    url = None if dry_run else upload(space, files, private, hardware)
    if as_json:
        show_json({"space": space, "url": url, "files": list(files)})
    elif url:
        show(f"Uploaded {len(files)} files to {url}")
    else:
        show("\n".join([*files, f"Would upload these {len(files)} files to {space}."]))
