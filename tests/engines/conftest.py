import shutil
from contextlib import ExitStack, nullcontext
from functools import cache
from pathlib import Path

import pytest

from playground.cli import main
from playground.engines import reload_engines
from playground.engines.environments import find_environment
from tests.support.servers.llama_cpp import llama_cpp
from tests.support.servers.ollama import ollama
from tests.support.servers.vllm import SOUND_VLLM, vllm


@pytest.fixture(scope="session")
def installed():
    """Gives an engine's environment, or skips the test."""

    def find(engine):
        return find_environment(engine, "") or pytest.skip(
            f"Run `reasoning-playground engines install {engine}` first."
        )

    return find


@pytest.fixture
def run_in_place(capsys):
    """Runs a command, and gives its exit code and both outputs."""

    def command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code or 0, *capsys.readouterr())

    return command


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def checkout(installed, tmp_path, monkeypatch):
    """A copy of SGLang to edit, laid out as its repository is, in a cache that holds only the release."""
    release = installed("sglang")
    record = release.record.read_bytes()
    package = next(Path(release.python).parents[1].glob("**/site-packages/sglang"))
    only_code = shutil.ignore_patterns("__pycache__", "*.so", "*.json", "multimodal_gen", "kernels")
    shutil.copytree(package, tmp_path / "repo" / "python" / "sglang", ignore=only_code)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    release.record.parent.mkdir(parents=True)
    release.record.write_bytes(record)
    yield tmp_path / "repo"
    reload_engines()


@pytest.fixture(scope="session")
def ollama_server():
    with ollama() as server:
        yield server


@pytest.fixture(scope="session")
def vllm_front_end():
    with vllm() as front_end:
        yield front_end


@pytest.fixture(scope="session", params=["llama.cpp", "ollama", "vllm"])
def served_by(request):
    return request.param


@pytest.fixture(scope="session")
def sound_url(request):
    """Gives the URL of an engine's sound server, which starts on first use."""
    start = {
        "llama.cpp": llama_cpp,
        "ollama": lambda: nullcontext(request.getfixturevalue("ollama_server").url),
        "vllm": lambda: request.getfixturevalue("vllm_front_end").serve(*SOUND_VLLM),
    }
    with ExitStack() as servers:
        yield cache(lambda engine: servers.enter_context(start[engine]()))
