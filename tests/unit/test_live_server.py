"""A live server as the source, against scripted servers on loopback."""

import json
import logging
import socket
import threading
from base64 import b64encode
from itertools import islice

import pytest

from playground import limits, parse, read_trace
from playground.sources.server.live import ServerRequest, ServerRun
from playground.trace.file import dump_trace
from tests.support.mock_server import DROP, HANG, mock_server
from tests.support.responses import chat, chunk, closing_chunk, sse
from tests.support.vocabularies import encode, tokenizer_folder

KEY = "sk-live-4f9a8b7c6d5e"
MESSAGES = [{"role": "user", "content": "Is 7 prime?"}]
PIECES = [("<think>", {}), ("Seven is\u2028prime 🦩", "reasoning"), ("</think>", {}), ("Yes, it is.", "content")]
OUTPUT = "".join(text for text, _ in PIECES)
BEGUN = sse(chunk({"reasoning": "So far"}, choice={"token_ids": [4416, 3041]}), done=False)
DONE = sse()
FINISHED = sse(chunk({"content": "Yes."}, "stop"))


def vllm_stream(_body):
    chunks = [chunk({"role": "assistant"}, prompt_token_ids=encode("qwen3", "Hi"))]
    chunks += [chunk(field and {field: text}, choice={"token_ids": encode("qwen3", text)}) for text, field in PIECES]
    chunks += [chunk({}, "stop"), closing_chunk(usage={"completion_tokens": len(encode("qwen3", OUTPUT))})]
    return 200, [bytes([byte]) for byte in sse(*chunks).replace("\n", "\r\n").encode()]


def start(url, key=None, model=None, family=None, raw_prompt=None, **options):
    return ServerRun(ServerRequest(url, key, model, MESSAGES, options, raw_prompt), family and tokenizer_folder(family))


def ask(*args, **options):
    run = start(*args, **options)
    assert set(run) == {None}
    return run.trace


def test_a_proxy_that_cannot_be_used_is_named_without_its_password(monkeypatch):
    with mock_server(vllm_stream) as server:
        monkeypatch.setenv("http_proxy", server.url.replace("http://", f"gopher://me:{KEY}@"))
        with pytest.raises(ValueError, match="The proxy that the environment names") as raised:
            ask(server.url)
    assert KEY not in str(raised.value)


def test_vllm_streams_tokens_and_its_own_split():
    with mock_server(vllm_stream) as server:
        run = start(server.url, KEY, family="qwen3", temperature=0, seed=None, thinking=True)
        seen = [run.trace.text for _ in run]
    trace, (_, request) = run.trace, server.requests
    assert [text for text in dict.fromkeys(seen) if text] == ["".join(t for t, _ in PIECES[:n]) for n in (1, 2, 3, 4)]
    assert (trace.output_ids, trace.output.retokenised, trace.prompt.text) == (encode("qwen3", OUTPUT), False, "Hi")
    assert (trace.provenance.origin, trace.provenance.model, trace.request.messages, trace.ending.finish_reason) == (
        "server",
        "listed",
        MESSAGES,
        "stop",
    )
    assert (parse(trace, "native").answer, trace.parser) == ("Yes, it is.", "qwen3")
    assert len(trace.output.token_seconds) == len(trace.tokens)
    assert read_trace(dump_trace(trace)) == trace
    assert (request.path, request.headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert request.body["return_token_ids"] is request.body["chat_template_kwargs"]["enable_thinking"] is True
    assert request.body["temperature"] == 0
    assert not {"seed", "thinking"} & set(request.body)


@pytest.mark.parametrize("family", [None, "openai_gptoss", "hunyuan_a13b"])
def test_ids_stay_undecoded_with_no_tokenizer_or_a_wrong_one(family):
    ids = encode("qwen3", OUTPUT)
    with mock_server(vllm_stream) as server:
        trace = ask(server.url, family=family)
    assert (trace.tokens, trace.tokenizer.added_tokens, trace.output_ids) == (None, {}, ids)
    assert ("does not fit" in trace.note or "is outside" in trace.note) == bool(family)


def test_sglang_is_asked_for_ids_in_the_way_that_each_endpoint_allows():
    def respond(body):
        if "prompt" in body:
            choice = {"text": "a", "finish_reason": "stop", "token_ids": [64] if body["return_token_ids"] else None}
            return 200, [sse({"choices": [choice]})]
        assert "return_token_ids" not in body
        ids = {"output_ids": [[64]]} if body["return_output_ids_in_sglext"] else None
        return 200, [sse(chunk({"content": "a"}), chunk({}, "stop"), closing_chunk(sglext=ids))]

    with mock_server(respond, "sglang") as server:
        traces = [ask(server.url), ask(server.url, raw_prompt="Hi")]
    assert [(trace.output_ids, trace.server.api) for trace in traces] == [([64], "chat"), ([64], "completion")]
    assert (server.requests[-1].path, traces[1].prompt.text) == ("/v1/completions", "Hi")


def test_ollama_switches_thinking_by_effort():
    with mock_server(lambda _: (200, [FINISHED]), "library") as server:
        assert ask(server.url, thinking=False).server.engine == "ollama"
    assert server.requests[-1].body["reasoning_effort"] == "none"


def test_a_server_that_refuses_the_extensions_is_asked_plainly():
    with mock_server(lambda body: (400, []) if "return_token_ids" in body else (200, [FINISHED]), None) as server:
        trace = ask(server.url, model="named", family="qwen3")
    assert (trace.text, trace.output.retokenised, trace.output.token_seconds) == ("Yes.", True, [])


def test_done_ends_the_stream_though_the_connection_stays_open():
    with mock_server(lambda _: (200, [BEGUN, "data: [DONE]\r\n\r\n", HANG])) as server:
        trace = ask(server.url)
    assert (trace.ending.finish_reason, trace.ending.error) == (None, None)  # and no finish reason is made up


def test_a_stream_that_lacks_its_content_type_or_its_blank_lines_is_read_once_it_ends():
    for reply, is_stream in ((FINISHED, False), (FINISHED.replace("\n\n", "\n"), True)):
        with mock_server(lambda _, reply=reply: (200, [BEGUN, reply]), is_stream=is_stream) as server:
            trace = ask(server.url)
        assert (trace.server.reasoning, trace.server.content, trace.ending.error) == ("So far", "Yes.", None)


def test_a_server_that_does_not_stream_is_still_read():
    with mock_server(lambda _: (200, [json.dumps(chat({"content": "Yes."}), indent=2)]), is_stream=False) as server:
        assert ask(server.url).text == "Yes."


@pytest.mark.parametrize(
    ("ending", "path"),
    [("/", "/v1"), ("/v1/", "/v1"), ("/v1/chat/completions", "/v1"), ("/a", "/a/v1"), ("/a/chat/completions", "/a")],
)
def test_a_url_is_taken_as_people_write_it(ending, path):
    with mock_server(lambda _: (200, [FINISHED])) as server:
        ask(f" {server.url.removeprefix('http://')}{ending}\n")
    assert [request.path for request in server.requests] == [f"{path}/models", f"{path}/chat/completions"]


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ([DROP], "dropped the connection"),
        ([], "ended the stream"),
        ([HANG], "was silent"),
        ([sse({"error": {"message": "Out of memory."}})], "Out of memory"),
        (['data: {"choices": [{"delta": {"content": 5}}]}\n\n', FINISHED], "malformed"),
        (['data: {"id": "chatcmpl-1", "choi'], "cut off"),
        (["event: error\ndata: The worker died.\n\n", DONE], "The worker died."),
        (['event: error\ndata: {"reason": "The worker died."}\n\n', DONE], "The worker died."),
        (['error: {"code": 500, "message": "Slot unavailable.", "type": "server_error"}\n\n', DONE], "Slot unavail"),
        (["error: The worker died.\r\n\r\n", DONE], "The worker died."),
        (['{"error": "The worker died."}\n', DONE], "The worker died."),
        (["data: upstream connect error\n\n", DONE], "upstream connect error"),
        ([sse(chunk({}, "stop", error={"message": "Out of memory."}))], "Out of memory"),
        ([sse(chunk({}, error="Out of memory."))], "Out of memory"),
        ([sse(closing_chunk(error={"message": "Out of memory."}))], "Out of memory"),
        ([sse(chunk({}, "stop"), {"error": {"message": "Out of memory."}})], "Out of memory"),
    ],
)
def test_a_failure_in_the_stream_keeps_what_arrived(ending, cause, monkeypatch):
    monkeypatch.setattr(limits, "SERVER_SILENCE_SECONDS", 2 if HANG in ending else 60)
    with mock_server(lambda _: (200, [BEGUN, *ending])) as server:
        trace = ask(server.url, family="qwen3")
    assert (trace.server.reasoning, trace.text, trace.ending.finish_reason) == ("So far", "So far", "error")
    assert cause in trace.ending.error


@pytest.mark.parametrize(
    ("status", "reply", "cause"),
    [
        (401, '{"error": "Unauthorized"}', "401 Unauthorized. Check the key"),
        (400, '{"object": "error", "message": "The prompt is too long."}', "400 Bad Request.*too long"),
        (502, "<html>Bad gateway</html>", "502 Bad Gateway.$"),
        (307, " ", "Redirects are not followed"),
        (200, "<html>A home page</html>", "sent no output"),
    ],
)
def test_a_failure_before_any_output_raises(status, reply, cause):
    with mock_server(lambda _: (status, [reply])) as server, pytest.raises(ValueError, match=cause):
        ask(server.url)
    assert "/elsewhere" not in [request.path for request in server.requests]


def test_a_port_with_no_server_raises():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ValueError, match="Cannot connect"):
            ask(f"127.0.0.1:{unused.getsockname()[1]}")


@pytest.mark.parametrize(("url", "key"), [("", None), ("file:///a", None), ("http://a:b", None), ("a", f"{KEY}\nb")])
def test_a_bad_url_or_key_is_refused_before_connecting(url, key):
    with pytest.raises(ValueError, match=r"^The (server's URL|key) "):
        start(url, key)


def test_a_setting_in_the_query_is_no_secret():
    said = "Version 1 allows 1 choice."
    with mock_server(lambda _: (400, [json.dumps({"error": said})])) as server, pytest.raises(ValueError) as refusal:
        ask(f"{server.url}/v1?api-version=1")
    assert str(refusal.value).startswith(server.url)
    assert str(refusal.value).endswith(said)


def test_a_reply_past_the_limit_is_cut(monkeypatch):
    monkeypatch.setattr(limits, "SERVER_REPLY_BYTES", 200_000)
    with mock_server(lambda _: (200, [BEGUN] * 10_000)) as server:
        assert "more than the limit" in ask(server.url).ending.error


@pytest.mark.parametrize("from_another_thread", [False, True])
def test_a_silent_server_yields_and_close_hangs_up(from_another_thread):
    with mock_server(lambda _: (200, [BEGUN, HANG])) as server:
        run = start(server.url)
        next(step for step in run if run.trace.server.reasoning)
        assert list(islice(run, 2)) == [None, None]
        if from_another_thread:
            threading.Timer(0.1, run.close).start()
        else:
            run.close()
        list(run)
        assert server.hung_up.wait(30)
    assert (run.trace.server.reasoning, run.trace.ending.finish_reason, run.trace.ending.error) == (
        "So far",
        "stopped",
        None,
    )


@pytest.mark.parametrize(
    ("url", "authorization", "query"),
    [
        ("http://{host}", f"Bearer {KEY}", ""),
        ("http://ann:{key}@{host}", "Basic " + b64encode(f"ann:{KEY}".encode()).decode(), ""),
        ("http://{host}/v1?key={key}", None, f"key={KEY}"),
    ],
)
def test_secrets_reach_the_server_and_nothing_else(url, authorization, query, caplog):
    caplog.set_level(logging.INFO)
    echo = {"error": {"message": f"Wrong key {KEY}."}}
    replies = iter([(200, [BEGUN, sse(echo)]), (401, [json.dumps(echo)])])
    with mock_server(lambda _: next(replies)) as server:
        key = None if "{key}" in url else KEY
        url = url.format(host=server.url.removeprefix("http://"), key=KEY)
        trace = ask(url, key)
        with pytest.raises(ValueError, match="Wrong key") as refusal:
            ask(url, key)
    sent = {(request.headers["Authorization"], request.path.partition("?")[2]) for request in server.requests}
    assert sent == {(authorization, query)}
    assert "Wrong key" in trace.ending.error
    assert KEY not in f"{dump_trace(trace)} {refusal.value} {ServerRequest(url, key)} {caplog.text}"


@pytest.mark.parametrize("line", ["{}\n", "{}\r\n\r\n", "data: {}\n", "id: 1\nother: 2\ndata:{}\n\n: ping\n\n"])
def test_a_stream_is_read_however_its_events_are_framed(line):
    events = [chunk({"reasoning": "So\u2028é"}), chunk({"content": "Yes."}, "stop")]
    sent = "".join(line.format(json.dumps(event, ensure_ascii=False)) for event in events).encode()
    with mock_server(lambda _: (200, [bytes([byte]) for byte in sent])) as server:
        trace = ask(server.url)
    assert (trace.server.reasoning, trace.server.content, trace.ending.finish_reason) == ("So\u2028é", "Yes.", "stop")
