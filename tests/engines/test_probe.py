"""`probe` on three real servers: a sound one passes, each fault is named, and each fix that is given clears it."""

import json
from contextlib import contextmanager

import httpx
import pytest

from playground import diagnose, parse, read_trace
from playground.analysis.probe.changes import history_field
from playground.sources.server.as_chat import as_chat
from playground.sources.server.engines import engine_called
from playground.sources.server.live import ServerRequest, ServerRun
from playground.sources.server.whole_request import WholeRequest
from tests.support.servers.llama_cpp import llama_cpp
from tests.support.servers.model import ANSWER, END, MODEL, REASONING, THOUGHT, template
from tests.support.servers.ollama import TEMPLATE
from tests.support.servers.vllm import REASONING_PARSER, SOUND_VLLM, TOOL_PARSER

pytestmark = pytest.mark.engines

ASKED = [{"role": "user", "content": "What is 2+2? 🦩"}]
RAW = "".join([*THOUGHT, "\n\n", *ANSWER])
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": {"type": "object", "properties": {}}}}]
CALL = {"id": "call00001", "type": "function", "function": {"name": "get_weather", "arguments": "{}"}}
SCHEMA = {"type": "json_schema", "json_schema": {"name": "sum", "schema": {"type": "object"}}}
NO_TOOLS = template().replace("{%- if tools %}", "{%- if false %}")


@pytest.fixture
def probe(run_in_place, tmp_path):
    """Gives the exit code, the JSON, and the saved traces."""

    def run(url, request=None, *flags):
        source, saved = tmp_path / "request", tmp_path / "trials.json"
        source.write_text(request if isinstance(request, str) else json.dumps(request))
        code, out, err = run_in_place(
            "probe", *[source] * bool(request), "--url", url, "--json", "--out", saved, *flags
        )
        assert code in (0, 1), err
        return code, json.loads(out), read_trace(saved).family

    return run


@pytest.fixture
def misconfigured(request):
    """Starts a server with flags, or for Ollama, with lines of a Modelfile. Gives its URL and its model."""

    @contextmanager
    def start(engine, *flags):
        if engine == "ollama":
            server = request.getfixturevalue("ollama_server")
            yield server.url, server.create(f"case-{abs(hash(flags))}", *flags)
            return
        with (llama_cpp if engine == "llama.cpp" else request.getfixturevalue("vllm_front_end").serve)(*flags) as url:
            yield url, MODEL

    return start


def codes(found):
    return {finding["code"] for finding in found["findings"]}


def sent_again(url, found):
    """The warnings of the request that the probe gave, sent by another client."""
    reply = httpx.post(url + found["route"], json=found["request"], timeout=60, trust_env=False)
    trace = read_trace(reply)
    assert parse(trace, "native").answer
    return [finding.code for finding in diagnose(trace) if finding.severity == "warning"]


def test_a_sound_server_passes_every_check(served_by, sound_url, probe):
    code, found, traces = probe(sound_url(served_by), None, "--model", MODEL)
    assert (code, found["engine"], found["findings"]) == (0, served_by, [])
    assert found["version"]
    assert [trial["outcome"] for trial in found["trials"]] == ["passed"] * 8
    assert [trace.title for trace in traces] == [trial["change"] for trial in found["trials"]]


@pytest.mark.parametrize("stream", [False, True])
def test_the_servers_split_lies_over_the_raw_output_of_the_rendered_prompt(served_by, sound_url, probe, stream):
    url = sound_url(served_by)
    code, found, [trace] = probe(url, {"model": MODEL, "messages": ASKED, "stream": stream, "temperature": 0})
    assert (code, found["request"]) == (0, None)
    assert trace.prompt.text == f"<|im_start|>user\n{ASKED[0]['content']}{END}\n<|im_start|>assistant\n"
    assert trace.text.removesuffix(END) == RAW
    assert parse(trace, "native").reasoning == parse(trace, "qwen3").reasoning == REASONING
    if served_by != "ollama":  # which has no IDs
        assert [token.text for token in trace.tokens] == [*THOUGHT, "\n\n", *ANSWER, END]
        assert [token.partial for token in trace.prompt.tokens].count(True) == 3
        assert parse(trace, "native").content_start == parse(trace, "qwen3").content_start == len(THOUGHT)


@pytest.mark.parametrize(
    ("fields", "fault", "change"),
    [
        ({"max_tokens": 5}, "unclosed-reasoning", "more tokens"),
        ({"max_tokens": 13, "stream": True}, "cut-off", "more tokens"),
        ({"stop": [" four"]}, "stop-string", "no stop string"),
        ({"stop": " four", "max_tokens": 3, "stream": True}, "stop-string", "more tokens + no stop string"),
    ],
)
def test_the_request_that_it_gives_works(served_by, sound_url, probe, fields, fault, change):
    url = sound_url(served_by)
    code, found, _ = probe(url, {"model": MODEL, "messages": ASKED} | fields)
    assert (code, [trial["change"] for trial in found["trials"] if trial["fixed"]]) == (1, [change])
    assert fault in codes(found)
    assert "seed" not in found["request"]
    assert sent_again(url, found) == []


def test_reasoning_that_comes_back_in_the_wrong_field_is_seen_to_vanish(served_by, sound_url, probe):
    wrong, right = {"llama.cpp": ("reasoning", "reasoning_content"), "ollama": ("reasoning_content", "reasoning")}.get(
        served_by, ("thinking", "reasoning")
    )
    called = {"role": "assistant", "content": "", "tool_calls": [CALL], wrong: "I must look it up."}
    messages = [*ASKED, called, {"role": "tool", "tool_call_id": CALL["id"], "content": "Sunny"}]
    _, found, traces = probe(sound_url(served_by), {"model": MODEL, "messages": messages, "tools": TOOLS})
    assert (codes(found), found["trials"][-1]["fixed"]) == ({"history-dropped"}, True)
    assert found["request"]["messages"][1][right] == "I must look it up."
    assert ["look it up" in trace.prompt.text for trace in traces] == [False] * 3 + [True] * 3


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/v1/messages", {"messages": ASKED, "max_tokens": 5}),
        ("/v1/responses", {"input": ASKED, "max_output_tokens": 5}),
    ],
)
def test_a_curl_command_in_another_protocol(served_by, sound_url, probe, route, body, stream):
    url, body = sound_url(served_by), json.dumps({"model": MODEL, "stream": stream} | body)
    _, found, traces = probe(url, f"curl {url}{route} -H 'x-api-key: sk-0123456789abcdef' -d '{body}'")
    assert (found["route"], found["summary"]) == (route, "Fixed by “more tokens”.")
    assert {trace.server.protocol for trace in traces} == {route.removeprefix("/v1/")}
    assert sent_again(url, found) == []


def test_a_request_made_a_chat_has_the_prompt_that_the_server_makes_of_it(served_by, sound_url):
    def prompt_tokens(request):
        usage = httpx.post(sound_url(served_by) + request.route, json=request.body, trust_env=False).json()["usage"]
        return usage.get("prompt_tokens") or usage["input_tokens"] + usage.get("cache_read_input_tokens", 0)

    use = {"type": "tool_use", "id": "a", "name": "get_weather", "input": {"city": "Paris"}}
    turns = [
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Look.", "signature": ""}, use]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "Sunny"}]},
    ]
    body = {"model": MODEL, "system": "Be brief.", "messages": ASKED + turns, "max_tokens": 1}
    request = WholeRequest("messages", body)
    assert prompt_tokens(as_chat(request, history_field(request, engine_called(served_by)))) == prompt_tokens(request)


def test_a_question_streams_the_servers_split(served_by, sound_url):
    list(run := ServerRun(ServerRequest(sound_url(served_by), None, MODEL, ASKED)))
    split = parse(run.trace, "native")
    assert (run.trace.server.engine, split.reasoning, split.answer) == (served_by, REASONING, "".join(ANSWER))


def test_ollamas_own_route(sound_url, probe):
    url = sound_url("ollama")
    _, found, traces = probe(url, {"model": MODEL, "messages": ASKED, "options": {"num_predict": 5}})
    assert (found["route"], found["request"]["options"]) == ("/api/chat", {"num_predict": 4096})
    assert (traces[-1].text, sent_again(url, found)) == (RAW, [])


def test_ollama_gets_more_tokens_in_the_field_that_it_reads(misconfigured, probe):
    with misconfigured("ollama", "PARAMETER num_predict 5") as (url, model):
        _, found, _ = probe(url, {"model": model, "messages": ASKED, "max_completion_tokens": 999})
        assert (found["summary"], found["request"]["max_tokens"]) == ("Fixed by “more tokens”.", 4096)
        assert sent_again(url, found) == []


def test_a_full_context_is_not_told_to_raise_max_tokens(misconfigured, probe):
    long_question = [{"role": "user", "content": "x" * 232}]
    with misconfigured("llama.cpp", "--ctx-size", "256") as (url, _):
        _, found, _ = probe(url, {"model": "gpt-4o", "messages": long_question, "max_tokens": 99, "temperature": 0})
    finding = found["findings"][0]
    assert "--ctx-size" in finding["fix"] and "`max_tokens`" not in finding["fix"]
    assert found["model"] == MODEL


def modelfile(old, new):
    assert old in TEMPLATE
    return f'TEMPLATE """{TEMPLATE.replace(old, new)}"""'


UNTHINKING = modelfile("{{ if .Thinking }}<think>{{ .Thinking }}</think>\n\n{{ end }}", "")
# The engine, its flags, the faults, and words of their fixes. The sound server has those fixes applied.
DEPLOYMENTS = [
    ("llama.cpp", ["--reasoning-format", "none"], {"reasoning-in-content"}, "--reasoning-format deepseek"),
    ("llama.cpp", ["--no-jinja", "--chat-template", "chatml"], {"reasoning-in-content", "server-error"}, "--jinja"),
    ("llama.cpp", ["--chat-template", NO_TOOLS], {"tools-dropped"}, "model's own template"),
    ("llama.cpp", ["--n-predict", "5"], {"unclosed-reasoning"}, "--n-predict"),
    ("ollama", [UNTHINKING], {"reasoning-in-content"}, "model's own template"),
    ("ollama", [modelfile(".Tools", ".System")], {"server-error"}, "`.Tools`"),
    ("ollama", ["PARAMETER num_predict 5"], {"unclosed-reasoning"}, "num_predict"),
    ("ollama", ['PARAMETER stop " four"'], {"stop-string"}, "Modelfile"),
    ("vllm", [], {"reasoning-in-content", "server-error"}, "--reasoning-parser qwen3"),
    ("vllm", [*REASONING_PARSER, *TOOL_PARSER[:-1], "pythonic"], {"tool-in-content"}, "--tool-call-parser hermes"),
    ("vllm", ["--reasoning-parser", "deepseek_r1", *TOOL_PARSER], {"thinking-switch"}, "--reasoning-parser qwen3"),
]


@pytest.mark.parametrize(
    ("engine", "flags", "faults", "words"), DEPLOYMENTS, ids=[f"{engine}-{words}" for engine, *_, words in DEPLOYMENTS]
)
def test_a_misconfigured_server_fails_by_name(misconfigured, probe, engine, flags, faults, words):
    with misconfigured(engine, *flags) as (url, model):
        code, found, _ = probe(url, None, "--model", model)
    assert (code, codes(found)) == (1, faults)
    assert any(words in finding["fix"] for finding in found["findings"])
    assert not any(trial["fixed"] for trial in found["trials"])


@pytest.mark.parametrize(
    ("engine", "flags", "fields", "change"),
    [
        ("llama.cpp", ["--reasoning-format", "none"], {}, "the parser on"),
        ("ollama", [UNTHINKING], {}, "thinking off"),
        ("vllm", [], {}, "thinking off"),
        (
            "vllm",
            ["--reasoning-parser", "deepseek_r1"],
            {"chat_template_kwargs": {"enable_thinking": False}},
            "thinking on",
        ),
    ],
    ids=lambda value: f"{value!s:.32}",
)
def test_a_request_gets_round_a_misconfigured_parser(misconfigured, probe, engine, flags, fields, change):
    with misconfigured(engine, *flags) as (url, model):
        _, found, _ = probe(url, {"model": model, "messages": ASKED} | fields)
        assert sent_again(url, found) == []
    assert {(each["culprit"], each["cleared_by"]) for each in found["findings"]} == {("the server's parser", change)}


def test_a_grammar_that_starts_inside_reasoning(misconfigured, probe):
    with misconfigured("vllm", *SOUND_VLLM, "--structured-outputs-config", '{"enable_in_reasoning": true}') as (url, _):
        _, found, _ = probe(url, {"messages": ASKED, "response_format": SCHEMA})
        assert sent_again(url, found) == []
    finding = found["findings"][0]
    assert (finding["code"], finding["cleared_by"]) == ("structured-output", "no schema")
    assert "enable_in_reasoning" in finding["fix"]
