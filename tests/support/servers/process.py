"""Starting a server, waiting for it, and ending it."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress

import httpx
import pytest


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


@contextmanager
def running(command, environment=(), **options):
    """A process, with its output in `log`. Its children end with it."""
    with tempfile.TemporaryFile() as log:
        options = {"stdout": log, "stderr": log, "env": os.environ | dict(environment)} | options
        with subprocess.Popen([*map(str, command)], start_new_session=True, **options) as process:
            process.log = log
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def wait_for(url, process):
    deadline = time.monotonic() + 240
    with httpx.Client(trust_env=False) as http:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if http.get(url).is_success:
                    return
            time.sleep(0.05)
    process.log.seek(0)
    pytest.fail(f"{url} did not come up:\n{process.log.read().decode(errors='replace')[-4000:]}")
