"""vLLM's own HTTP front end, with its templates and parsers, over the stand-in core of `vllm_launcher.py`."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from filelock import FileLock

from playground.engines.environments import find_environment
from tests.support.app import free_port
from tests.support.cache import CACHE
from tests.support.servers.model import MODEL, model_folder
from tests.support.servers.process import running, wait_for

VERSION = "0.35.0"  # the stand-in uses private interfaces
REASONING_PARSER = ("--reasoning-parser", "qwen3")
TOOL_PARSER = ("--enable-auto-tool-choice", "--tool-call-parser", "hermes")
SOUND_VLLM = (*REASONING_PARSER, *TOOL_PARSER)

_PACKAGES = (
    "uvicorn llguidance>=1.7,<1.8 prometheus-fastapi-instrumentator model-hosting-container-standards<1 "
    "python-multipart orjson watchfiles einops",
    "--no-deps compressed-tensors==0.20.1 loguru",
)


def install():
    """What the front end needs, in an environment that lies over that of vLLM's parsers and leaves it as it is."""
    parsers = find_environment("vllm", VERSION) or pytest.skip("Run `reasoning-playground engines install vllm` first.")
    folder = CACHE / f"vllm-front-end-{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "ready").exists():
            subprocess.run([parsers.python, "-m", "venv", folder], check=True)
            below, own = (next(root.glob("lib/*/site-packages")) for root in (Path(parsers.python).parents[1], folder))
            (own / "engine.pth").write_text(str(below))
            for packages in _PACKAGES:
                subprocess.run([folder / "bin/pip", "install", "-q", "--no-compile", *packages.split()], check=True)
            (folder / "ready").touch()
    return folder / "bin/python"


class FrontEnd:
    """Importing vLLM takes most of its start, so each server is a fork of one process that has done that."""

    def __init__(self, launcher):
        self._launcher = launcher

    @contextmanager
    def serve(self, *flags, port=None):
        """Gives its URL."""
        port = port or free_port()
        usual = ["--model", model_folder(), "--served-model-name", MODEL, "--host", "127.0.0.1", "--port", port]
        print(json.dumps([*map(str, [*usual, "--disable-log-stats", *flags])]), file=self._launcher.stdin, flush=True)
        pid = self._launcher.stdout.readline()
        try:
            wait_for(f"http://127.0.0.1:{port}/health", self._launcher)
            yield f"http://127.0.0.1:{port}"
        finally:
            with suppress(ValueError, ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)


@contextmanager
def vllm():
    environment = {"VLLM_TARGET_DEVICE": "cpu", "VLLM_NO_USAGE_STATS": "1", "HF_HUB_OFFLINE": "1", "PYTHONPATH": ""}
    environment["VLLM_CACHE_ROOT"] = str(CACHE / "vllm")
    # As a script, it would find this file in place of vLLM.
    command = [install(), "-c", Path(__file__).with_name("vllm_launcher.py").read_text(), model_folder()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with running(command, environment, cwd=model_folder(), **pipes) as launcher:
        yield FrontEnd(launcher)


if __name__ == "__main__":
    install()
