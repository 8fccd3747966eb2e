"""The API routes, and the doors of a public server. The only addresses and files named here are the tests' own."""

import json

import httpx
import pytest
from gradio_client.exceptions import AppError, ValidationError
from playwright.sync_api import expect

from playground import limits, read_trace
from playground.cli import main
from playground.trace import TraceBuilder
from playground.trace.file import dump_trace
from tests.support.mock_server import mock_server
from tests.support.tiny_models import ANSWER, QUESTION, REASONING, tiny_model
from tests.support.traces import changed
from tests.support.vocabularies import SMOLLM2, encode

CUT_OFF = json.dumps({"choices": [{"message": {"reasoning": "Hm", "content": None}, "finish_reason": "length"}]})
LOG = f"{CUT_OFF}\n{CUT_OFF}\n"


def test_the_api_gives_whole_results(client):
    result = client.predict(QUESTION, temperature=0, api_name="/generate")
    assert (result["reasoning"], result["answer"], result["finish_reason"]) == (REASONING, ANSWER, "stop")
    split = client.predict(str(result["output_ids"]), "qwen3", tokenizer=tiny_model("qwen3"), api_name="/parse")
    assert split == {key: result[key] for key in split}
    assert sorted(client.view_api(return_format="dict")["named_endpoints"]) == ["/diagnose", "/generate", "/parse"]


@pytest.mark.parametrize(
    ("route", "text", "options", "cause"),
    [
        ("/generate", QUESTION, {"model": SMOLLM2}, "only these models"),
        ("/generate", QUESTION, {"model": "tests"}, "only these models"),
        ("/generate", QUESTION, {"settings": {"parser": "biome.json"}}, "cannot be a path"),
        ("/generate", QUESTION, {"max_new_tokens": limits.PUBLIC_NEW_TOKENS + 1}, "limit"),
        ("/generate", "a" * (limits.PUBLIC_PROMPT_CHARACTERS + 1), {}, "limit"),
        ("/parse", "1 2 3", {"tokenizer": SMOLLM2}, "only these models"),
        ("/parse", "text", {"parser": "./biome.json"}, "cannot be a path"),
        ("/parse", "a" * (limits.PUBLIC_UPLOAD_BYTES + 1), {}, "limit"),
        ("/diagnose", "a" * (limits.PUBLIC_OUTPUT_CHARACTERS + 1), {}, "limit"),
        ("/parse", [7] * (limits.PUBLIC_OUTPUT_CHARACTERS + 1), {}, "limit of 600,000 IDs"),
        ("/diagnose", LOG, {"tokenizer": SMOLLM2}, "only these models"),
        ("/diagnose", LOG, {"parser": "./biome.json"}, "cannot be a path"),
        ("/diagnose", "text", {"engine": "abacus"}, "abacus"),
        ("/generate", "", {}, "message"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_the_public_api_refuses(client, route, text, options, cause):
    with pytest.raises(AppError, match=cause):
        client.predict(text, **options, api_name=route)


@pytest.fixture
def printed(capsys):
    def printed(*arguments):
        with pytest.raises(SystemExit):
            main([*map(str, arguments), "--json"])
        return json.loads(capsys.readouterr().out)

    return printed


def test_generate_gives_what_the_command_prints(client, printed):
    flags = "--model", tiny_model("qwen3"), "--temperature", 0, "--stop", "four"
    result = client.predict(QUESTION, temperature=0, settings={"stop": ["four"]}, api_name="/generate")
    assert result == printed("generate", QUESTION, *flags) | {"error": None}
    assert result["stop_reason"] == "four"


@pytest.mark.parametrize("text", [CUT_OFF, LOG], ids=["one response", "a log"])
def test_diagnose_gives_what_the_command_prints(client, printed, tmp_path, text):
    (path := tmp_path / "input.txt").write_text(text)
    result = client.predict(text, engine="sglang", api_name="/diagnose")
    assert result == printed("diagnose", path, "--engine", "sglang")
    assert "warning" in json.dumps(result)


def test_every_argument_of_every_route_is_named_when_it_has_the_wrong_type(client):
    for route, about in client.view_api(return_format="dict")["named_endpoints"].items():
        first, *others = (each["parameter_name"] for each in about["parameters"])
        wrong = [{first: None}, {first: 0.5}, *({first: "a", name: [[]]} for name in others)]
        for arguments in [
            *wrong,
            {first: "a", "settings": "{}"} if route == "/generate" else {first: "a", "parser": 3},
        ]:
            with pytest.raises(AppError, match=f"Bad argument {[*arguments][-1]}: "):
                client.predict(**arguments, api_name=route)


def test_curl_is_answered_in_words_too(public):
    with httpx.Client(base_url=f"{public.url}/gradio_api/call", trust_env=False, timeout=60) as web:
        event = web.post("/parse", json={"data": ["<think>a</think>b"]}).json()["event_id"]
        assert '"answer": "b"' in web.get(f"/parse/{event}").text
        assert "colour" in web.post("/v2/parse", json={"output": "a", "colour": "red"}).json()["detail"]
        assert "output" in web.post("/v2/diagnose", json={}).json()["detail"]


def test_a_huge_request_is_told_the_limit_however_it_is_sent(public, client):
    limit, huge = f"limit of {limits.PUBLIC_UPLOAD_BYTES:,} bytes", "a" * 40_000_000
    with pytest.raises(ValidationError, match=limit):
        client.predict(huge, api_name="/generate")
    with httpx.Client(base_url=f"{public.url}/gradio_api", trust_env=False, timeout=60) as web:
        unmeasured = iter([huge.encode()])
        for reply in (web.post("/upload", files={"files": huge}), web.post("/component_server/", content=unmeasured)):
            assert reply.status_code == 413 and limit in reply.text


def test_only_the_listed_routes_answer(public):
    of_the_api = ("file=app.py", "file/app.py", f"proxy={public.url}", "deep_link", "runs", "token", "call/handle/0")
    with httpx.Client(base_url=public.url, trust_env=False) as web:
        for path in ("monitoring", "vibe-code", *(f"gradio_api/{route}" for route in of_the_api)):
            assert "no such route" in web.get(path).text, path
        for path in ("", "config", "theme.css", "gradio_api/info", "gradio_api/openapi.json", "gradio_api/app_id"):
            assert web.get(path).is_success, path


def as_a_file(place):
    return {"path": str(place), "url": str(place), "meta": {"_type": "gradio.FileData"}}


def test_nothing_in_the_shape_of_a_file_is_fetched_or_copied(public, client, visit_at, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("<think>a</think>b")
    with mock_server(lambda _: (404, [])) as listener:
        for place in (listener.url, secret):
            with httpx.Client(base_url=f"{public.url}/gradio_api/call", trust_env=False, timeout=60) as web:
                event = web.post("/parse", json={"data": [[as_a_file(place)]]}).json()["event_id"]
                assert "never a URL or a path" in web.get(f"/parse/{event}").text
            call = json.dumps({"name": "open", "arguments": as_a_file(place)})
            with pytest.raises(AppError, match="for a file to fetch"):
                client.predict(f"<tool_call>{call}</tool_call>", "qwen3", api_name="/parse")

        visit = visit_at(public.url)
        saved = {"message": {"__type__": "update", "info": as_a_file(listener.url)}, "system": "Restored"}
        visit.page.add_init_script(f"sessionStorage['playground-generate'] = {json.dumps(json.dumps(saved))}")
        visit.page.reload()
        expect(visit.fold("Settings")).to_contain_text("System")
        assert listener.requests == []


def test_no_name_or_reference_in_a_visitors_input_is_followed(client, hub):
    trace = read_trace(
        str(encode("qwen3", '<tool_call>{"name": "f", "arguments": {}}</tool_call>')), "Hi", tiny_model("qwen3")
    )
    asked_before = len(hub.requests)
    with mock_server(lambda _: (404, [])) as listener:
        schema = {"$ref": f"{listener.url}/schema.json"}
        trace = changed(trace, model="visitor/choice", tokenizer="visitor/choice")
        TraceBuilder(trace).set_request(tools=[{"type": "function", "function": {"name": "f", "parameters": schema}}])
        for route in ("/parse", "/diagnose"):
            client.predict(dump_trace(trace), "qwen3", api_name=route)
        with pytest.raises(AppError, match="schema"):
            client.predict(QUESTION, settings={"json_schema": json.dumps(schema)}, api_name="/generate")
        assert listener.requests == hub.requests[asked_before:] == []
