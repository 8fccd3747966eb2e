"""A model on this machine, through the commands: it runs, and its path stays out of what gets shared."""

import json
import shutil
from pathlib import Path

import pytest

from playground import read_trace
from playground.analysis.summary import markdown_summary
from playground.cli import main
from playground.trace import local_models
from playground.view.export import export_html
from playground.view.state import View
from tests.support.tiny_models import ANSWER, QUESTION, tiny_model

GREEDY = ["--temperature", "0", "--precision", "fp32"]


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Gives the exit code, stdout and stderr. Each call knows no more of the last than a new process would."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "ollama"))
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        local_models._paths.clear()
        local_models._key_of.cache_clear()
        return stop.value.code or 0, *capsys.readouterr()

    return command


@pytest.fixture
def folder(tmp_path):
    link = tmp_path / "private-home" / "tiny"
    link.parent.mkdir()
    link.symlink_to(tiny_model("qwen3"))
    return link


def test_shared_files_lack_the_path_and_ones_own_still_go_on(command, folder, tmp_path):
    saved = Path("trace.json")
    command("generate", QUESTION, "--model", folder, *GREEDY, "--max-new-tokens", "5", "--out", saved)
    assert ANSWER in command("generate", "--continue", saved, *GREEDY, "--max-new-tokens", "50", "--out", saved)[1]
    assert command("settle", saved, "--points", "1", "--precision", "fp32", "--out", saved)[0] == 0
    trace = read_trace(saved)
    assert trace.model == trace.tokenizer == trace.settling.model == str(folder)
    for shared in (
        saved.read_text(),
        export_html(View(trace), include_prompt=True),
        markdown_summary(trace, ["qwen3"], include_prompt=True),
    ):
        assert "private-home" not in shared and "tiny" in shared
    assert len(list((tmp_path / "cache").rglob("local-models/*"))) == 1

    shutil.rmtree(tmp_path / "cache")  # as on another machine
    branching = ["generate", "--continue", saved, "--branch-at", "3", *GREEDY]
    code, _, said = command(*branching)
    assert code != 0 and "a local model, 'tiny'" in said
    assert ANSWER in command(*branching, "--model", folder)[1]


def test_two_models_of_one_name_are_not_confused(command, folder, tmp_path):
    twin = tmp_path / "elsewhere" / "tiny"
    twin.parent.mkdir()
    twin.symlink_to(folder)
    for model, file in (folder, "one.json"), (twin, "other.json"):
        read_trace("<think>a</think>b", tokenizer=model).save(file)
    assert [read_trace(Path(file)).tokenizer for file in ("one.json", "other.json")] == [str(folder), str(twin)]


def test_a_name_that_was_not_read_here_is_saved_as_it_came(tmp_path):
    reply = {"model": "/models/served", "choices": [{"text": "<think>a</think>b", "finish_reason": "stop"}]}
    read_trace(json.dumps(reply)).save(tmp_path / "trace.json")
    assert json.loads((tmp_path / "trace.json").read_text())["traces"][0]["model"] == "/models/served"
