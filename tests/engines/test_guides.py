"""Each guide's commands print what the guide says that they do."""

import re
from contextlib import ExitStack

import pytest

from playground import settle
from tests.support.app import free_port
from tests.support.cases import ROOT
from tests.support.guides import cells_of, follow, steps_of
from tests.support.servers.process import program
from tests.support.tiny_models import tiny_model

GUIDES = ROOT / "docs" / "guides"


def guide(name):
    """On ports that are free."""
    text = (GUIDES / f"{name}.md").read_text(encoding="utf-8")
    for port in re.findall(r"--port (\d+)", text):
        text = re.sub(rf"(?<=[: ]){port}\b", str(free_port()), text)
    assert list(steps_of(text))
    return text


@pytest.mark.engines
def test_empty_content(tmp_path):
    program("llama-server")
    follow(guide("empty-content"), tmp_path)


@pytest.mark.engines
def test_forgetful_agent(tmp_path):
    program("llama-server")
    follow(guide("forgetful-agent"), tmp_path)


@pytest.mark.engines
def test_vanished_tool_call(vllm_front_end, tmp_path):
    """Its servers are forks of the shared one, with the guide's flags, since each would take half a minute to start."""
    text = guide("vanished-tool-call")
    with ExitStack() as servers:
        for command, printed in steps_of(text):
            if started := re.fullmatch(r"python -m tests.support.servers vllm --port (\d+)(.*)", command or "", re.S):
                servers.enter_context(vllm_front_end.serve(*started[2].replace("\\\n", "").split(), port=started[1]))
                text = text.replace(f"$ {command}\n{printed}", "")
        follow(text, tmp_path)


@pytest.mark.engines
def test_maintain_a_parser(installed, tmp_path):
    installed("sglang")
    follow(guide("maintain-a-parser"), tmp_path)


def test_check_a_template(tmp_path):
    follow(guide("check-a-template"), tmp_path)


@pytest.mark.slow
def test_overthinking(tmp_path):
    follow(guide("overthinking").replace("--model Qwen/Qwen3-0.6B", f"--model {tiny_model('qwen3')}"), tmp_path)


@pytest.mark.slow
def test_thinking_budget(tmp_path):
    real_model = "--model HuggingFaceTB/SmolLM3-3B --precision int8"
    follow(guide("thinking-budget").replace(real_model, f"--model {tiny_model('qwen3')}"), tmp_path)
    recorded = settle(GUIDES / "inputs" / "smollm3-settled.jsonl.gz", saved=True)
    assert (GUIDES / "thinking-budget.svg").read_text() == recorded.svg()


@pytest.mark.slow
def test_the_code_of_thinking_budget(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in cells_of(guide("thinking-budget"), tiny_model("qwen3")):
        exec(cell, names)
    assert len(names["frame"]) == len(names["study"].rows) == (tmp_path / "settled.jsonl").read_text().count("\n") == 18


def test_every_guide_is_followed():
    names = {path.stem for path in GUIDES.glob("*.md")} - {"README"}
    assert [name for name in names if f"test_{name.replace('-', '_')}" not in globals()] == []


@pytest.mark.parametrize("steps", ["$ echo one two\none\n", "$ echo one two\n... three\n", "$ false\n...\n"])
def test_a_guide_that_is_wrong_fails(steps, tmp_path):
    with pytest.raises(AssertionError):
        follow(f"```console\n{steps}```\n", tmp_path)
