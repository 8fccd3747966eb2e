"""With no command, serve the page. Each flag has an environment variable, since a Space takes no flags."""

import re
from typing import Annotated, Any

import typer

from playground.errors import InputError
from playground.models.catalogue import Precision


def _option(help: str, variable: str, *flags: str, **settings: Any) -> Any:
    return typer.Option(*flags, help=help, envvar=variable, **settings)


def serve(
    context: typer.Context,
    host: Annotated[
        str, _option("The address to listen on. Any but loopback is public.", "GRADIO_SERVER_NAME")
    ] = "127.0.0.1",
    port: Annotated[
        int | None, _option("By default, the first free one from 7860.", "GRADIO_SERVER_PORT", min=1, max=65535)
    ] = None,
    share: Annotated[bool, _option("Make a public link through Gradio.", "GRADIO_SHARE", "--share")] = False,
    public: Annotated[
        bool, _option("Offer only the listed models, within limits.", "PLAYGROUND_PUBLIC", "--public")
    ] = False,
    model: Annotated[
        list[str] | None,
        _option("A model to offer; repeat it for more. The first is the default.", "PLAYGROUND_MODELS"),
    ] = None,
    precision: Annotated[Precision, _option("The precision to load models in.", "PLAYGROUND_PRECISION")] = "auto",
    login: Annotated[str | None, _option("Ask for this login.", "PLAYGROUND_LOGIN", metavar="USER:PASSWORD")] = None,
    concurrency: Annotated[int, _option("How many runs go on at once.", "PLAYGROUND_CONCURRENCY", min=1)] = 2,
    trust_remote_code: Annotated[
        bool, _option("Let models run code of their own.", "PLAYGROUND_TRUST_REMOTE_CODE", "--trust-remote-code")
    ] = False,
    server_url: Annotated[str | None, _option("An OpenAI-compatible server to offer.", "PLAYGROUND_SERVER_URL")] = None,
    server_key: Annotated[str | None, _option("That server's key.", "PLAYGROUND_SERVER_KEY")] = None,
    keep_runs: Annotated[bool, _option("Keep runs on disk. Public mode never does.", "PLAYGROUND_KEEP_RUNS")] = True,
) -> None:
    """Read a model's reasoning, and find out why a server split it wrongly.

    Give no command to open the web page.
    """
    if context.invoked_subcommand:
        return
    from playground.service.options import Options, runs_folder
    from playground.ui.launch import launch

    launch(
        Options(
            host=host,
            port=port,
            share=share,
            force_public=public,
            login=_credentials(login) if login else None,
            listed_models=tuple(name for names in model or () for name in re.split(r"\s*,\s*", names) if name),
            precision=precision,
            trust_remote_code=trust_remote_code,
            concurrency=concurrency,
            server_url=server_url,
            server_key=server_key,
            runs_folder=runs_folder() if keep_runs else None,
        )
    )


def _credentials(login: str) -> tuple[str, str]:
    user, _, password = login.partition(":")
    if not user or not password:
        raise InputError("A login has the form USER:PASSWORD.")
    return user, password
