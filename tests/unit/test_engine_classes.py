"""An engine is one file, and no other code goes by its name."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest

import playground
from playground import diagnose, read_trace
from playground.generation.served.runtime import ServedRuntime
from playground.sources.server.client import connect
from playground.sources.server.connection import Connection
from playground.sources.server.endpoint import Endpoint
from playground.sources.server.engines import ENGINES, JOB_ENGINES, known_engine
from playground.sources.server.live import ServerRequest, ServerRun
from tests.support.mock_server import mock_server
from tests.support.responses import chunk, sse

PACKAGE = Path(playground.__file__).parent
NEW_ENGINE = """
from playground.sources.server.engine import Advice, Engine, Signs

class Tern(Engine):
    name = "tern"
    title = "Tern"
    signs = Signs(owner="tern", reply_fields=frozenset({"tern_stats"}))
    advice = Advice(higher_limit="raise `--longest`")

ENGINE = Tern()
"""
# Runs with the new file in the engines' folder, which is left as it is: that folder's search path gets one more.
WITH_NEW_ENGINE = """
import importlib.machinery, sys

class Finder:
    def find_spec(name, path, target=None):
        if name == "playground.sources.server.engines":
            spec = importlib.machinery.PathFinder.find_spec(name, path)
            spec.submodule_search_locations.append(sys.argv[1])
            return spec

sys.meta_path.insert(0, Finder)
from playground import diagnose, read_trace
print([finding.fix for finding in diagnose(read_trace(sys.argv[2]))], "httpx" in sys.modules)
"""


def cut_off_reply(**fields):
    """Constructed."""
    choice = {"message": {"content": "", "reasoning_content": "Let me"}, "finish_reason": "length"}
    return json.dumps({"object": "chat.completion", "model": "qwen3-8b", "choices": [choice], **fields})


def test_one_new_file_is_recognised_in_a_paste_and_words_its_fixes(tmp_path):
    (tmp_path / "tern.py").write_text(NEW_ENGINE)
    command = [sys.executable, "-c", WITH_NEW_ENGINE, tmp_path, cut_off_reply(tern_stats={})]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Tern: raise `--longest`." in printed
    assert printed.endswith("False\n")


@pytest.mark.parametrize("name", ["vllm-tern", "vllm2"])
def test_an_engine_whose_name_begins_with_anothers_words_its_own_fixes(name, tmp_path):
    (tmp_path / "tern.py").write_text(NEW_ENGINE.replace('name = "tern"', f'name = "{name}"'))
    command = [sys.executable, "-c", WITH_NEW_ENGINE, tmp_path, cut_off_reply(tern_stats={})]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Tern: raise `--longest`." in printed


@pytest.mark.parametrize("engine", [each for each in ENGINES.values() if each.signs.owner], ids=lambda each: each.name)
def test_a_live_server_is_known_by_the_owner_of_its_models(engine):
    with mock_server(lambda _: (404, []), owner=engine.signs.owner) as server:
        connection = Connection(Endpoint(server.url, None))
        client = connection.wait(connect(connection, None))
        assert (client.engine, client.model) == (engine, "listed")
        assert connection.wait(client.chat_template()) is None
    assert known_engine(f"{engine.title} 1.2") == engine.name


@pytest.mark.parametrize(("owner", "name"), [("vllm", "repetition_penalty"), ("llamacpp", "repeat_penalty")])
def test_a_sampling_setting_is_sent_as_it_is_unless_the_engine_renames_it(owner, name):
    options = {"repetition_penalty": 1.1, "never_heard_of": 3}
    with mock_server(lambda _: (200, [sse(chunk({"content": "Yes."}, "stop"))]), owner=owner) as server:
        list(ServerRun(ServerRequest(server.url, messages=[{"role": "user", "content": "Hi"}], options=options)))
    assert server.requests[-1].body.items() >= {name: 1.1, "never_heard_of": 3}.items()


def test_lm_studio_is_known_in_a_paste_and_gets_no_flags_of_other_engines():
    trace = read_trace(cut_off_reply(system_fingerprint="qwen3-8b"))
    fixes = " ".join(finding.fix for finding in diagnose(trace) if finding.severity == "warning")
    assert "LM Studio: " in fixes
    assert "vLLM" not in fixes
    assert read_trace(cut_off_reply(system_fingerprint="fp_44709d6fcb")).server.engine is None


def test_an_engine_that_runs_no_jobs_is_named_in_the_refusal():
    refusal = "is LM Studio, which runs no jobs. A job needs vLLM, SGLang, llama.cpp or Ollama"
    with mock_server(lambda _: (404, []), owner="organization_owner") as server, pytest.raises(ValueError) as raised:
        ServedRuntime(server.url, None, None)
    assert refusal in str(raised.value)


def test_no_code_that_talks_to_a_server_or_words_a_fix_names_an_engine():
    names = JOB_ENGINES.keys() - {"ollama"}  # which is also the name of a protocol
    folders = ("sources/server", "generation/served", "analysis/probe", "analysis/findings")
    files = [file for folder in folders for file in (PACKAGE / folder).rglob("*.py") if file.parent.name != "engines"]
    naming = [
        file.name
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Constant) and node.value in names
    ]
    assert files
    assert naming == []
