import shutil
from pathlib import Path

import pytest

from playground.cli import main
from playground.engines import reload_engines
from playground.engines.environments import find_environment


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
