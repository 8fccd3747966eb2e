"""Where the rows of `generate` and `settle` run, and what is checked before they do."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playground.generation.job import Job
    from playground.generation.run import Run
    from playground.generation.runtime import Runtime

INTERRUPTED = 130


def require_writable(out: Path | None) -> None:
    if out and (out.is_dir() or not os.access(out if out.exists() else out.parent, os.W_OK)):
        raise ValueError(f"Cannot write {out}: it is a folder, or its folder is missing or read-only.")


def local_runtime(trust_remote_code: bool) -> "Runtime":
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # its advice would bury our own lines
    from playground.generation.runtime import Runtime

    return Runtime(trust_remote_code)


def start_run(job: "Job", trust_remote_code: bool) -> "Run":
    return local_runtime(trust_remote_code).start(job)
