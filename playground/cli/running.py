"""Where the rows of `generate` and `settle` run, and what is checked before they do."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playground.trace import Trace

if TYPE_CHECKING:
    from playground.generation.runtime import Runtime
    from playground.generation.served.runtime import ServedRuntime

INTERRUPTED = 130

Url = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="Run on your vLLM, SGLang or llama.cpp server, such as localhost:8000."),
]
Key = Annotated[
    str | None, typer.Option("--key", metavar="KEY", help="The server's key. By default, PLAYGROUND_SERVER_KEY.")
]


def require_writable(out: Path | None) -> None:
    if out and (out.is_dir() or not os.access(out if out.exists() else out.parent, os.W_OK)):
        raise ValueError(f"Cannot write {out}: it is a folder, or its folder is missing or read-only.")


def local_runtime(trust_remote_code: bool) -> "Runtime":
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # its advice would bury our own lines
    from playground.generation.runtime import Runtime

    return Runtime(trust_remote_code)


def served_runtime(
    url: str | None, key: str | None, model: str | None, trace: Trace | None, has_local_flags: bool
) -> "ServedRuntime | None":
    """None with no URL. `trace` is the one that the job will go on from."""
    if url is None:
        if key is not None:
            raise ValueError("--key needs --url, to name the server.")
        return None
    if has_local_flags:
        raise ValueError("--precision and --trust-remote-code are for a local model, and cannot apply with --url.")
    from playground.generation.served.runtime import ServedRuntime

    runtime = ServedRuntime(url, server_key(key), model, trace.model if trace else None)
    if trace:
        runtime.spell(trace)
    return runtime


def server_key(given: str | None) -> str | None:
    return given or os.environ.get("PLAYGROUND_SERVER_KEY")
