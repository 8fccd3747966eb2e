"""Chat templates on real servers and with real engines: `check` reads what is served, and `probe` blames it."""

import json

import pytest

from playground.checking.result import run_check
from playground.checking.source import open_named
from tests.support.constructed_templates import constructed, saved
from tests.support.servers.llama_cpp import llama_cpp
from tests.support.servers.model import MODEL
from tests.support.servers.ollama import TEMPLATE

pytestmark = pytest.mark.engines


@pytest.fixture
def as_json(run_in_place):
    def run(*arguments):
        code, out, err = run_in_place(*arguments, "--json")
        assert code in (0, 1), err
        return code, json.loads(out)

    return run


def warnings_of(data):
    return [finding for finding in data["findings"] if finding["severity"] == "warning"]


@pytest.mark.parametrize("engine", ["llama.cpp", "ollama"])
def test_a_sound_servers_template_draws_no_warning(sound_url, as_json, engine):
    code, data = as_json("check", sound_url(engine), "--model", MODEL, "--no-engines")
    assert (code, data["parser"], data["calls"], warnings_of(data)) == (0, "qwen3", "hermes", [])
    assert data["switch"]["keyword"] == ("think" if engine == "ollama" else "enable_thinking")
    assert data["template"]["unit"] == "tokens"


def test_llama_cpp_is_checked_by_the_template_that_it_serves_and_probe_blames_it(as_json):
    with llama_cpp("--chat-template", constructed(shows="message.role not in ('tool', 'system')")) as url:
        code, checked = as_json("check", url, "--no-engines")
        _, probed = as_json("probe", "--url", url)
    assert (code, [finding["code"] for finding in warnings_of(checked)]) == (1, ["template-drops"] * 2)
    [fault] = probed["findings"]
    assert (fault["code"], fault["culprit"]) == ("template-drops", "the template")
    assert "a tool's result" in fault["message"]


def test_a_go_template_is_checked_by_asking_ollama_to_render(ollama_server, as_json):
    model = ollama_server.create(
        "no-results", template=TEMPLATE.replace("<tool_response>{{ .Content }}", "<tool_response>")
    )
    code, data = as_json("check", ollama_server.url, "--model", model, "--no-engines")
    [finding] = warnings_of(data)
    assert (code, "leaves out the result" in finding["message"], "Modelfile" in finding["fix"]) == (1, True, True)


@pytest.mark.parametrize(
    ("flags", "culprit"),
    [
        (["--chat-template", constructed(opener="<plan>", closer="</plan>")], "the template"),
        (["--reasoning-format", "none"], "the server's parser"),
    ],
    ids=["template", "parser"],
)
def test_a_thought_in_content_is_the_templates_fault_only_where_it_lacks_the_markers(as_json, tmp_path, flags, culprit):
    request = tmp_path / "request.json"
    request.write_text(json.dumps({"messages": [{"role": "user", "content": "What is 2+2?"}], "temperature": 0}))
    with llama_cpp(*flags) as url:
        _, probed = as_json("probe", request, "--url", url)
    assert [(each["code"], each["culprit"]) for each in probed["findings"]] == [("reasoning-in-content", culprit)]


def test_the_installed_engines_read_back_a_sound_turn_and_one_of_them_loses_another(installed, tmp_path):
    installed("vllm")
    installed("sglang")
    sound = run_check(open_named(str(saved(tmp_path))), with_engines=True)
    assert [(each.parser, each.lost, each.not_run) for each in sound.report.read_back] == [
        ("qwen3", [], None),
        ("vllm:qwen3+hermes", [], None),
        ("sglang:qwen3+qwen", [], None),
    ]
    # SGLang's tool parser needs the newlines inside the markers.
    tight = saved(tmp_path, call="'<tool_call>' ~ (call.function | tojson) ~ '</tool_call>'")
    findings = run_check(open_named(str(tight)), with_engines=True).findings
    [loss] = [finding for finding in findings if "`sglang:" in finding.message]
    assert (loss.code, loss.severity, "`vllm:" in loss.fix) == ("round-trip", "info", True)
