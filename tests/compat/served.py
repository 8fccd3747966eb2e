"""A scripted server with constructed replies, and a log of them from `record`."""

import json
import signal
from contextlib import suppress

import httpx

from tests.compat.comparing import promised, shape
from tests.support.mock_server import DROP, mock_server
from tests.support.recording import recording
from tests.support.responses import MODEL, chat, chunk, sse

_CALL = {"id": "call-1", "type": "function", "function": {"name": "add", "arguments": '{"a": 2}'}}
_THOUGHT = [chunk({"reasoning": "Add"}), chunk({"reasoning": " them."})]
_BLOCKS = [{"type": "thinking", "thinking": "Add them."}, {"type": "text", "text": "4"}]
_OLLAMA = {"role": "assistant", "thinking": "Add them.", "content": "4"}

# By the user's message: the route that it is sent to, and the status and pieces of the reply.
_EXCHANGES = {
    "whole": ("/v1/chat/completions", 200, [json.dumps(chat({"reasoning": "Add them.", "content": "4 🫠"}))]),
    "cut": ("/v1/chat/completions", 200, [json.dumps(chat({"reasoning": "Add", "content": None}, "length"))]),
    "call": (
        "/v1/chat/completions",
        200,
        [json.dumps(chat({"reasoning": "Ask.", "tool_calls": [_CALL]}, "tool_calls"))],
    ),
    "stream": ("/v1/chat/completions", 200, [sse(*_THOUGHT, chunk({"content": "4"}, "stop"))]),
    "dropped": ("/v1/chat/completions", 200, [sse(*_THOUGHT, done=False), DROP]),
    "refused": ("/v1/chat/completions", 500, ['{"error": {"message": "The engine died."}}']),
    "messages": ("/v1/messages", 200, [json.dumps({"type": "message", "content": _BLOCKS, "stop_reason": "end_turn"})]),
    "ollama": (
        "/api/chat",
        200,
        [json.dumps({"model": MODEL, "message": _OLLAMA, "done": True, "done_reason": "stop"})],
    ),
}


def scripted_server():
    """It answers any other message with a sound reply."""

    def respond(body):
        message = body.get("messages", [{}])[-1].get("content")
        sound = "stream" if body.get("stream") else "whole"
        return _EXCHANGES.get(message, _EXCHANGES[sound])[1:]

    return mock_server(respond, is_stream=False)


def recording_by(checkout, log):
    """Sends each exchange through the checkout's `record`, and gives what that prints and logs."""
    printed = []
    flags = ["--engine", "vllm", "--json"]
    with scripted_server() as server, recording(server.url, log, *flags, folder=checkout) as recorder:
        for message, (route, _, _) in _EXCHANGES.items():
            request = {"model": MODEL, "messages": [{"role": "user", "content": message}]}
            with suppress(httpx.RemoteProtocolError):  # the stream that the server drops
                httpx.post(recorder.root + route, json=request, trust_env=False, timeout=60)
            printed.append(recorder.report())
        recorder.process.send_signal(signal.SIGINT)
        recorder.process.wait()
    rows = recorder.rows()
    for row in rows:
        row["time"] = shape(row["time"])
        if "failure" in row["response"]:
            row["response"]["failure"] = shape(row["response"]["failure"])
    return {"printed": promised(printed), "logged": rows}
