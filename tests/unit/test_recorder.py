"""The pass-through and its log, over a scripted server."""

import gzip
import http.client
import json
import stat
import threading
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from playground import diagnose, limits, read_trace, read_traces
from playground.analysis.table.rows import Reading
from playground.sources.door import open_input
from playground.sources.exchanges.recorded import recorded_in
from playground.sources.recorder.recorder import Recorder
from playground.sources.server.endpoint import Endpoint
from tests.support.app import free_port
from tests.support.mock_server import DROP, HANG, mock_server
from tests.support.protocols import PROTOCOLS, Said
from tests.support.responses import MODEL, chat, chunk, sse

CHAT = "/v1/chat/completions"
ASK = {"model": MODEL, "messages": [{"role": "user", "content": "Half of 90?"}], "max_tokens": 99}
SOUND = json.dumps(chat({"reasoning": "Halve it.", "content": "45"}))
THOUGHT = sse(chunk({"role": "assistant", "reasoning": "Halve"}), done=False)
REST = sse(chunk({"content": "45"}), chunk({}, "stop"))
KEY = "sk-4f9a1c77e2b04d58"


@contextmanager
def passing(upstream, log):
    recorder = Recorder(Endpoint(upstream, None), log, 0)
    entries = iter(recorder)
    root = recorder.url.removesuffix("/v1")
    try:
        with httpx.Client(base_url=root, trust_env=False, timeout=60) as client:
            yield SimpleNamespace(client=client, recorder=recorder, next=lambda: next(entries), rest=entries, log=log)
    finally:
        recorder.stop()
        recorder.stop()


@pytest.fixture
def through(tmp_path):
    """Set `replies` to what the server is to say, one for each request."""
    replies = []
    with mock_server(lambda _: replies.pop(0)) as server, passing(server.url, tmp_path / "log.jsonl") as passed:
        passed.server, passed.replies = server, replies

        def ask(*reply, route=CHAT, **request):
            replies.append(reply)
            return passed.client.post(route, **({} if "content" in request else {"json": ASK}) | request)

        passed.ask = ask
        yield passed


def fault_of(log):
    with pytest.raises(ValueError) as raised:
        read_trace(log)
    return str(raised.value)


def test_every_protocol_passes_unchanged_and_its_rows_fill_the_table(through):
    said = Said(arguments={"port": "Oban"})
    routes = {"chat": CHAT, "responses": "/v1/responses", "messages": "/v1/messages", "ollama": "/api/chat"}
    routes |= {"gemini": "/v1beta/models/m:streamGenerateContent", "cohere": "/v2/chat"}
    for name, route in routes.items():
        protocol = PROTOCOLS[name]
        for text in json.dumps(protocol.whole(said)), protocol.framed(*protocol.stream(said)):
            sent = text.encode()
            cut_anywhere = [sent[start : start + 7] for start in range(0, len(sent), 7)]
            assert through.ask(200, cut_anywhere, route=route).content == sent
            recorded = recorded_in(json.loads(through.next().line))
            assert (recorded.route, recorded.request, recorded.status_code) == (route, ASK, 200)

    traces = list(read_traces(through.log))
    seen = [(t.server.reasoning, t.server.content, len(t.server.tool_calls), t.request.messages) for t in traces]
    assert seen == [(said.reasoning, said.answer, 1, ASK["messages"])] * 12
    rows = [row for batch in open_input(through.log).rows.batches() for row in Reading().rows(batch)]
    assert [(row.line, row.fault, row.answer) for row in rows] == [(n, None, len(said.answer)) for n in range(1, 13)]


def test_the_server_gets_the_request_as_it_was_sent(through):
    body = b'{ "model":"m",\n"messages": [{"role": "user", "content": "\\u00bd \\ud83e"}] }'
    headers = {"X-Trace": "7", "Authorization": f"Bearer {KEY}"}
    through.replies.append((200, [SOUND]))
    httpx.post(f"{through.server.url}{CHAT}?a=%20b&a=2", content=body, headers=headers, trust_env=False)
    response = through.ask(200, [SOUND], route=f"{CHAT}?a=%20b&a=2", content=body, headers=headers)
    direct, passed = (
        (each.path, each.body, {name.lower(): value for name, value in each.headers.items() if name != "Connection"})
        for each in through.server.requests
    )
    assert passed == direct
    assert response.headers["location"] == "/elsewhere"
    assert json.loads(through.next().line)["request"] == json.loads(body)


def test_a_chunk_arrives_before_the_next_is_written_and_holds_up_no_other_request(through):
    arrived = threading.Event()

    def pieces():
        yield THOUGHT
        yield REST if arrived.wait(60) else DROP

    through.replies.append((200, pieces()))
    with through.client.stream("POST", CHAT, json=ASK) as response:
        stream = response.iter_text()
        assert next(stream) == THOUGHT
        assert through.ask(200, [SOUND]).text == SOUND
        arrived.set()
        assert "".join(stream) == REST
    assert [through.next().number, through.next().number] == [1, 2]


@pytest.mark.parametrize(("sent", "finish"), [(THOUGHT, "stopped"), (THOUGHT + REST, "stop")])
def test_a_client_that_hangs_up_stops_the_server_and_draws_no_warning(through, sent, finish):
    through.replies.append((200, [sent, HANG]))
    with through.client.stream("POST", CHAT, json=ASK) as response:
        next(response.iter_raw())
    assert through.server.hung_up.wait(60)
    through.next()
    trace = read_trace(through.log)
    assert (trace.ending.finish_reason, trace.server.reasoning, len(trace.family)) == (finish, "Halve", 1)
    assert [finding.code for finding in diagnose(trace) if finding.severity == "warning"] == []


def test_a_server_that_drops_the_stream_drops_it_for_the_client_too(through):
    with pytest.raises(httpx.RemoteProtocolError):
        through.ask(200, [THOUGHT, DROP])
    through.next()
    trace = read_trace(through.log)
    assert (trace.ending.finish_reason, trace.server.reasoning) == ("error", "Halve")
    assert "dropped the connection" in trace.ending.error


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (503, "upstream\noverloaded", "The server answered 503 with no output: upstream overloaded"),
        (307, "Moved", "The server answered 307 with no output: Moved"),
    ],
)
def test_an_error_passes_and_its_row_gives_the_servers_words(through, status, body, words):
    response = through.ask(status, [body])
    assert (response.status_code, response.text, len(through.server.requests)) == (status, body, 1)
    through.next()
    assert words in fault_of(through.log)


@pytest.mark.parametrize(
    ("error", "words"),
    [({"message": "The prompt is too long."}, "larger context"), ("model not found", "`model not found`")],
)
def test_an_errors_body_is_recorded_with_its_finding(through, error, words):
    assert through.ask(400, [json.dumps({"error": error})]).json() == {"error": error}
    through.next()
    (finding,) = diagnose(read_trace(through.log))
    assert finding.code == "server-error" and words in finding.message + finding.fix


@pytest.mark.parametrize(
    "event",
    [
        "data: Out of memory\n\n",
        "error: Out of memory\n\n",
        'event: error\ndata: {"cause": "Out of memory"}\n\n',
        'data: {"error": {"message": "Out of memory"}}\n\n',
        sse(chunk({}, error={"message": "Out of memory"}), done=False),
    ],
)
@pytest.mark.parametrize("ending", [sse(), sse(chunk({}, "stop"))])
def test_an_error_inside_a_stream_is_no_clean_finish(through, event, ending):
    assert through.ask(200, [THOUGHT, event, ending]).text == THOUGHT + event + ending
    through.next()
    trace = read_trace(through.log)
    assert (trace.ending.finish_reason, trace.server.reasoning, len(trace.family)) == ("error", "Halve", 1)
    assert "Out of memory" in trace.ending.error


def test_a_dead_server_is_named_and_the_request_is_kept(tmp_path):
    with mock_server(None) as server:
        pass
    with passing(server.url, tmp_path / "log.jsonl") as passed:
        response = passed.client.post(CHAT, json=ASK)
        assert response.status_code == 502
        assert f"No answer from {server.url}" in response.json()["error"]["message"]
        assert json.loads(passed.next().line)["request"] == ASK
        assert f"No answer from {server.url}" in fault_of(passed.log)


def test_no_header_or_key_is_stored(through):
    remote = {"type": "mcp", "server_label": "tides", "headers": {"X": "tool-secret"}, "authorization": "tool-secret"}
    request = ASK | {"api_key": "body-secret", "tools": [remote], "prompt_cache_key": "kept", "user": f"env: {KEY}"}
    headers = {"Authorization": f"Bearer {KEY}", "x-api-key": "plain", "Cookie": "crumb", "X-Team": "blue-team"}
    error = json.dumps({"error": {"message": f"Version 1 refuses {KEY}, plain and query-secret."}})
    assert through.ask(401, [error], route=f"{CHAT}?api-version=1&key=query-secret", json=request, headers=headers)
    row = json.loads(through.next().line)
    assert [word for word in (KEY, "secret", "plain", "crumb", "blue-team") if word in through.log.read_text()] == []
    assert (row["route"], row["request"]["prompt_cache_key"]) == (CHAT, "kept")
    assert row["response"]["body"]["error"]["message"].startswith("Version 1 refuses [key removed],")
    assert through.server.requests[0].body == request
    assert stat.S_IMODE(through.log.stat().st_mode) == 0o600


def test_a_key_in_a_tool_s_result_is_not_stored(through):
    result = {"role": "tool", "content": "DEBUG=1\nHF_TOKEN=hf_Zq81hTbW0xKe7LmPa4VdRw"}
    through.ask(200, [SOUND], json=ASK | {"messages": [result]})
    assert json.loads(through.next().line)["request"]["messages"][0]["content"] == "DEBUG=1\nHF_TOKEN=[key removed]"
    assert through.server.requests[0].body["messages"] == [result]


def test_a_placeholder_key_is_not_cut_out_of_the_output(through):
    through.ask(200, [json.dumps(chat({"content": "The set is EMPTY."}))], headers={"Authorization": "Bearer EMPTY"})
    through.next()
    assert read_trace(through.log).server.content == "The set is EMPTY."


@pytest.mark.parametrize(
    "headers", [{"Origin": "http://localhost:3000"}, {"Origin": "null"}, {"Sec-Fetch-Site": "none"}, {"Host": "a.test"}]
)
def test_a_web_page_is_refused(through, headers):
    for method in "POST", "GET", "OPTIONS":
        response = through.client.request(method, CHAT, headers=headers)
        assert (response.status_code, "web page" in response.text) == (403, True)
    assert through.server.requests == []
    assert through.ask(200, [SOUND], headers={"Sec-Fetch-Mode": "cors"}).text == SOUND  # as Node sends


def test_a_request_cannot_name_another_server(through):
    with mock_server(None) as other:
        address = other.url.removeprefix("http://")
        for target, status in (f"{other.url}/v1/models", 400), (f"@{address}/", 400), (f"//{address}/", 200):
            connection = http.client.HTTPConnection("127.0.0.1", through.client.base_url.port)
            connection.request("GET", target)
            assert connection.getresponse().status == status
            connection.close()
        assert (other.requests, len(through.server.requests)) == ([], 1)


@pytest.mark.parametrize(
    ("base", "asked", "reached"),
    [
        ("/v1/", CHAT, CHAT),
        (CHAT, "/api/chat", "/api/chat"),
        ("/api/v1", CHAT, f"/api{CHAT}"),
        ("/api/v1", f"/api{CHAT}", f"/api{CHAT}"),
        ("/v1?api-version=1", f"{CHAT}?a=b", f"{CHAT}?a=b&api-version=1"),
    ],
)
def test_the_upstream_is_written_as_the_client_had_it(tmp_path, base, asked, reached):
    with mock_server(lambda _: (200, [SOUND])) as server, passing(server.url + base, tmp_path / "log") as passed:
        passed.client.post(asked, json=ASK)
        assert [request.path for request in server.requests] == [reached]


def test_a_compressed_response_passes_as_it_is_and_is_logged_as_text(tmp_path):
    packed = gzip.compress(SOUND.encode())
    with (
        mock_server(lambda _: (200, [packed]), headers={"Content-Encoding": "gzip"}) as server,
        passing(server.url, tmp_path / "log.jsonl") as passed,
        passed.client.stream("POST", CHAT, json=ASK) as response,
    ):
        assert b"".join(response.iter_raw()) == packed
        assert json.loads(passed.next().line)["response"]["body"] == json.loads(SOUND)


def test_what_cannot_be_logged_is_still_forwarded(through, monkeypatch):
    assert through.client.get("/v1/models").json()["data"]
    assert through.ask(200, ['{"count": 3}'], route="/v1/messages/count_tokens").json() == {"count": 3}
    assert through.ask(200, [SOUND], content=b"[1]").text == SOUND
    assert through.next().fault == "its request is not a JSON object"
    monkeypatch.setattr(limits, "RECORDED_BYTES", 1000)
    assert through.ask(200, [THOUGHT * 20]).text == THOUGHT * 20
    assert through.next().fault == "it is larger than the limit of 1,000 bytes"
    assert through.ask(200, [b"\xff\xfe{"]).content == b"\xff\xfe{"
    assert through.next().number == 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs a device that is always full")
def test_a_full_disk_breaks_no_stream():
    with mock_server(lambda _: (200, [THOUGHT, REST])) as server, passing(server.url, Path("/dev/full")) as passed:
        for _ in range(2):
            assert passed.client.post(CHAT, json=ASK).text == THOUGHT + REST
            assert "No space left" in passed.next().fault


def test_a_log_is_appended_to_even_after_a_crash_in_the_middle_of_a_line(tmp_path):
    (log := tmp_path / "log.jsonl").write_text(f'{SOUND}\n{{"time": "20')
    with mock_server(lambda _: (200, [SOUND])) as server, passing(server.url, log) as passed:
        passed.client.post(CHAT, json=ASK)
        assert passed.next().number == 3
    with pytest.warns(UserWarning, match="line 2"):
        assert [trace.title for trace in read_traces(log)] == ["line 1", "line 3"]


def test_stopping_twice_cuts_a_stream_off_and_logs_what_had_come(through):
    through.replies.append((200, [THOUGHT, HANG]))
    with through.client.stream("POST", CHAT, json=ASK) as response:
        stream = response.iter_raw()
        next(stream)
        through.recorder.stop()
        through.recorder.stop()
        assert [entry.number for entry in through.rest] == [1]
    assert read_trace(through.log).server.reasoning == "Halve"


def test_a_start_that_cannot_work_names_the_cause(through, tmp_path):
    upstream, port = Endpoint(through.server.url, None), free_port()
    with pytest.raises(ValueError, match=r"Cannot listen on port \d+: Address already in use"):
        Recorder(upstream, tmp_path / "other", through.client.base_url.port)
    with pytest.raises(ValueError, match=r"Cannot write .*: No such file"):
        Recorder(upstream, tmp_path / "no" / "log", 0)
    with pytest.raises(ValueError, match=f"The upstream is on port {port} too"):
        Recorder(Endpoint(f"localhost:{port}", None), tmp_path / "other", port)
