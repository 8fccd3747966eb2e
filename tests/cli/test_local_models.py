"""A model on this machine, through the commands: it runs, and its path stays out of what gets shared."""

import json
import shutil
from pathlib import Path

import pytest

from playground import read_trace
from playground.analysis.summary import markdown_summary
from playground.cli import main
from playground.generation.controls.steering import Steering
from playground.trace import local_models
from playground.view.export import export_html
from playground.view.state import View
from tests.support.gguf_files import Types, add_to_ollama, write_gguf
from tests.support.tiny_models import ANSWER, QUESTION, REASONING, tiny_model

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


def test_a_gguf_file_runs_as_its_original_by_path_and_by_ollamas_name(command, folder, tmp_path):
    file = write_gguf(folder, folder.with_name("tiny.gguf"), quantised=Types.Q8_0)
    add_to_ollama(tmp_path / "ollama", "registry.ollama.ai/library/tiny/1b", file)

    def result(model, *options):
        found = json.loads(command("generate", QUESTION, "--model", model, "--temperature", "0", "--json", *options)[1])
        keys = ("prompt_ids", "output_ids", "boundaries", "reasoning", "answer", "parser", "finish_reason")
        return {key: found[key] for key in keys}

    original = result(folder)
    assert (original["reasoning"], original["answer"], original["finish_reason"]) == (REASONING, ANSWER, "stop")
    assert result(file, "--out", "trace.json") == original
    assert result("tiny:1b", "--precision", "int8") == original
    assert "private-home" not in Path("trace.json").read_text()
    assert ANSWER in command("generate", "--continue", "trace.json", "--branch-at", "3")[1]


def test_an_error_that_names_the_model_is_recorded_without_its_path(command, folder, monkeypatch):
    write = Steering.write
    written = []

    def fail_soon(steering, choice):
        written.append(choice)
        if len(written) > 3:
            raise ValueError(f"{folder} has gone.")
        return write(steering, choice)

    monkeypatch.setattr(Steering, "write", fail_soon)
    command("generate", QUESTION, "--model", folder, *GREEDY, "--out", "trace.json")
    error = read_trace(Path("trace.json")).ending.error
    assert "tiny has gone" in error and "private-home" not in error


def test_shared_files_lack_the_path_and_ones_own_still_go_on(command, folder, tmp_path):
    saved = Path("trace.json")
    command("generate", QUESTION, "--model", folder, *GREEDY, "--max-new-tokens", "5", "--out", saved)
    assert ANSWER in command("generate", "--continue", saved, *GREEDY, "--max-new-tokens", "50", "--out", saved)[1]
    assert command("settle", saved, "--points", "1", "--precision", "fp32", "--out", saved)[0] == 0
    trace = read_trace(saved)
    assert trace.provenance.model == trace.tokenizer.name == trace.settling.model == str(folder)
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
    assert [read_trace(Path(file)).tokenizer.name for file in ("one.json", "other.json")] == [str(folder), str(twin)]


def test_a_name_that_was_not_read_here_is_saved_as_it_came(tmp_path):
    reply = {"model": "/models/served", "choices": [{"text": "<think>a</think>b", "finish_reason": "stop"}]}
    read_trace(json.dumps(reply)).save(tmp_path / "trace.json")
    assert json.loads((tmp_path / "trace.json").read_text())["traces"][0]["model"] == "/models/served"
