"""Chooses the runtime for `generate` and `settle`, local or on a server, and makes the checks before a run."""

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from playground.cli.terminal import show
from playground.errors import InputError
from playground.sources.server.engines import JOB_ENGINE_TITLES, engine_behind
from playground.trace import Trace
from playground.wording import printable

if TYPE_CHECKING:
    from playground.generation.runtime import Runtime
    from playground.generation.served.runtime import ServedRuntime

Url = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help=f"Run on {JOB_ENGINE_TITLES}, such as localhost:8000."),
]
Key = Annotated[
    str | None, typer.Option("--key", metavar="KEY", help="The server's key. By default, PLAYGROUND_SERVER_KEY.")
]


def agree_to_download(model: str) -> None:
    """Asks before downloading a model that the input names, and raises `InputError` unless the user agrees.

    Otherwise the author of a paste could choose what is downloaded.
    """
    from playground.models.checkpoint import bytes_to_fetch, list_shards
    from playground.models.progress import in_bytes

    try:
        shards = list_shards(model)
    except InputError as error:
        raise InputError(f"The input names a model that cannot run here: {error} Choose one with --model.") from None
    if all(shard.on_disk for shard in shards):
        return
    fact = f"The input names the model {model}, which is a download of {in_bytes(bytes_to_fetch(shards))}."
    can_ask = sys.stdin.isatty() and sys.stderr.isatty()
    with suppress(typer.Abort):  # Ctrl-C or Ctrl-D at the question
        if can_ask and typer.confirm(printable(f"{fact} Download it?"), err=True):
            return
    raise InputError(f"{fact} To download it, or to use another, name it with --model.")


def local_runtime(trust_remote_code: bool) -> "Runtime":
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # transformers' warnings would bury our output
    from playground.generation.runtime import Runtime
    from playground.models.memory import unused_gpu_advice

    if advice := unused_gpu_advice():
        typer.echo(advice, err=True)
    return Runtime(trust_remote_code)


def served_runtime(
    url: str | None, key: str | None, model: str | None, trace: Trace | None, has_local_flags: bool
) -> "ServedRuntime | None":
    """The runtime for the server at `url`, or None without a URL. `trace` is the trace that the job goes on from."""
    if url is None:
        if key is not None:
            raise InputError("--key needs --url, to name the server.")
        if trace and model is None:
            _offer_its_server(trace)
        return None
    if has_local_flags:
        raise InputError("--precision and --trust-remote-code are for a local model, and cannot apply with --url.")
    from playground.generation.served.runtime import ServedRuntime

    runtime = ServedRuntime(url, server_key(key), model, trace.provenance.model if trace else None)
    if trace:
        runtime.spell(trace)
    return runtime


def _offer_its_server(trace: Trace) -> None:
    """If the trace came from a server, tells the user to add --url, since a trace stores no address.

    For a paste this is only a hint, as its model may run locally. Otherwise it is an error, because the trace's model
    name is the server's alias.
    """
    if (engine := engine_behind(trace)) is None:
        return
    example = f"--url {engine.address}"
    offer = f"This trace came from {engine.title}. To run there, add its address, such as {example}."
    if trace.provenance.origin != "pasted":
        raise InputError(f"{offer} To run a model here instead, name it with --model.")
    show(offer, err=True)


def server_key(given: str | None) -> str | None:
    return given or os.environ.get("PLAYGROUND_SERVER_KEY")
