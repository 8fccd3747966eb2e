"""The `openai` client and a real server, with `record` between them and without."""

import json
import re

import openai
import pytest

from playground import read_traces
from tests.support.recording import recording
from tests.support.servers.model import ANSWER, MODEL, REASONING

pytestmark = pytest.mark.engines

ASK = {"model": MODEL, "temperature": 0}
CHAT = ASK | {"messages": [{"role": "user", "content": "2+2?"}]}
TOOL = {"name": "get_weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}
# What a server makes up afresh for each response.
FRESH = re.compile(
    rb'"(?:\w+_)?id": ?"[^"]*"|"(?:created|created_at|completed_at|cached_tokens)": ?\d+|"timings":\{.*?\}'
)


def exchanges(url):
    """The status, type and bytes of each response."""
    # llama.cpp closes a connection after a stream, and a client that reuses it at once loses its request.
    options = {"api_key": "sk-for-a-test-0123456789", "max_retries": 0, "default_headers": {"Connection": "close"}}
    with openai.OpenAI(base_url=url, **options) as client:
        chat, responses = client.chat.completions.with_streaming_response, client.responses.with_streaming_response
        calls = [
            chat.create(**CHAT),
            chat.create(**CHAT, stream=True),
            chat.create(**CHAT, stream=True, tools=[{"type": "function", "function": TOOL}]),
            responses.create(**ASK, input="2+2?", max_output_tokens=200, stream=True),
            chat.create(**CHAT, stream=True, max_tokens=4),
        ]
        for call in calls:
            with call as response:
                yield response.status_code, response.headers["content-type"], FRESH.sub(b"", response.read())
        with pytest.raises(openai.BadRequestError) as refusal:
            client.chat.completions.create(**ASK, messages="2+2?")
        yield 400, refusal.value.response.headers["content-type"], refusal.value.response.content


def test_the_client_gets_the_same_bytes_and_the_log_is_read_and_replayed(served_by, sound_url, tmp_path, run_in_place):
    url = f"{sound_url(served_by)}/v1"
    with recording(url, tmp_path / "log.jsonl", "--json") as recorded:
        assert list(exchanges(recorded.url)) == list(exchanges(url))
        reports = [recorded.report() for _ in range(6)]
    assert [report["verdict"] for report in reports[:5]] == ["No warnings."] * 4 + ["unclosed-reasoning"]
    assert reports[5]["verdict"].startswith("The server sent an error")
    assert [row["route"] for row in recorded.rows()[2:4]] == ["/v1/chat/completions", "/v1/responses"]
    assert "sk-for-a-test" not in recorded.log.read_text()

    with pytest.warns(UserWarning, match="line 6"):
        replies = [trace.server for trace in read_traces(recorded.log)]
    assert [reply.reasoning.strip() for reply in replies[:4]] == [REASONING] * 4
    assert [reply.content.strip() for reply in replies] == ["".join(ANSWER)] * 2 + ["", "".join(ANSWER), ""]
    assert "Paris" in replies[2].tool_calls[0]

    _, out, _ = run_in_place("probe", recorded.log, "--line", 5, "--url", url, "--json")
    assert [trial["change"] for trial in json.loads(out)["trials"] if trial["fixed"]] == ["more tokens"]
