"""A real agent loop through `record` and llama.cpp's own server, sound and with each kind of damage."""

import json

import httpx
import pytest

from tests.support.recording import recording
from tests.support.servers.model import MODEL

pytestmark = pytest.mark.engines

TOOL = {"name": "get_weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}
CALLS = 3
DAMAGED_TURN = 2


def _without_reasoning(message, result):
    return [{name: value for name, value in message.items() if name != "reasoning_content"}, result]


def _with_call(message, **changes):
    (call,) = message["tool_calls"]
    return message | {"tool_calls": [call | {"function": call["function"] | changes}]}


# Each takes a reply and its result, and gives what the client sends back. Beside it are the warnings that it earns.
CLIENTS = {
    "sound": (lambda message, result: [message, result], []),
    "spacing": (lambda message, result: [_with_call(message, arguments='{ "city" :\n"Paris"}'), result], []),
    "reasoning stripped": (_without_reasoning, ["history-dropped"]),
    "reasoning cut": (lambda message, result: [message | {"reasoning_content": "Okay"}, result], ["history-changed"]),
    "arguments changed": (
        lambda message, result: [_with_call(message, arguments='{"city": "Rome"}'), result],
        ["history-changed"],
    ),
    "call renamed": (lambda message, result: [_with_call(message, name="weather"), result], ["history-changed"]),
    "call removed": (
        lambda message, result: [message | {"tool_calls": []}, result],
        ["history-changed", "unanswered-call"],
    ),
    "result missing": (lambda message, result: [message, {"role": "user", "content": "Go on."}], ["unanswered-call"]),
    "result under another ID": (
        lambda message, result: [message, result | {"tool_call_id": "other"}],
        ["unanswered-call"],
    ),
}


def run_agent(url, name, client):
    """The tiny model answers once it has a result, so a bias makes it go on calling."""
    messages = [{"role": "user", "content": f"Weather? ({name})"}]
    for turn in range(1, CALLS + 2):
        body = {"model": MODEL, "messages": messages, "temperature": 0, "max_tokens": 200}
        body["tools"] = [{"type": "function", "function": TOOL}]
        body["logit_bias"] = {"<tool_call>": 40} if 1 < turn <= CALLS else {}
        message = httpx.post(f"{url}/chat/completions", json=body, timeout=60).json()["choices"][0]["message"]
        yield
        if turn <= CALLS:
            result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": f"Sunny {turn}"}
            messages += client(message, result) if turn == DAMAGED_TURN else [message, result]


def test_each_kind_of_damage_is_named_on_its_turn_among_interleaved_agents(sound_url, tmp_path, run_in_place):
    with recording(f"{sound_url('llama.cpp')}/v1", tmp_path / "log.jsonl", "--json") as recorded:
        agents = {name: run_agent(recorded.url, name, client) for name, (client, _) in CLIENTS.items()}
        reports = {}
        for turn in range(1, CALLS + 2):
            for name, agent in agents.items():
                next(agent)
                reports[name, turn] = recorded.report()

    expected_lines = {}
    for (name, turn), report in reports.items():
        warnings = [finding for finding in report["findings"] if finding["severity"] == "warning"]
        expected = CLIENTS[name][1] if turn == DAMAGED_TURN + 1 else []
        assert [finding["code"] for finding in warnings] == expected, (name, turn, report)
        assert all(f"In turn {DAMAGED_TURN} " in finding["message"] for finding in warnings)
        for code in expected:
            expected_lines.setdefault(code, []).append(report["line"])
    assert [reports["sound", turn]["state"] for turn in range(1, CALLS + 2)] == ["sound"] * (CALLS + 1)

    status, out, _ = run_in_place("diagnose", recorded.log, "--json")
    totals = {kind["code"]: kind["lines"] for kind in json.loads(out)["findings"] if kind["severity"] == "warning"}
    assert (status, totals) == (1, expected_lines)


def _go_on_in_responses(body, reply):
    (call,) = [item for item in reply["output"] if item["type"] == "function_call"]
    result = {"type": "function_call_output", "call_id": call["call_id"], "output": "Sunny"}
    return body | {"input": [*body["input"], *reply["output"], result]}


def _go_on_in_messages(body, reply):
    (call,) = [block for block in reply["content"] if block["type"] == "tool_use"]
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call["id"], "content": "Sunny"}]}
    return body | {"messages": [*body["messages"], {"role": "assistant", "content": reply["content"]}, result]}


ASKED = [{"role": "user", "content": "Weather?"}]
OTHER_PROTOCOLS = {
    "responses": ({"input": ASKED, "tools": [TOOL | {"type": "function"}]}, _go_on_in_responses),
    "messages": (
        {"messages": ASKED, "max_tokens": 200, "tools": [{"name": TOOL["name"], "input_schema": TOOL["parameters"]}]},
        _go_on_in_messages,
    ),
}


def test_a_loop_in_the_other_protocols_of_each_server(served_by, sound_url, tmp_path):
    with recording(f"{sound_url(served_by)}/v1", tmp_path / "log.jsonl", "--json") as recorded:

        def send(route, body):
            reply = httpx.post(f"{recorded.url}/{route}", json=body, timeout=60).json()
            return reply, [each["code"] for each in recorded.report()["findings"] if each["code"] != "field-name"]

        for route, (asked, go_on) in OTHER_PROTOCOLS.items():
            first = asked | {"model": MODEL, "temperature": 0}
            reply, _ = send(route, first)
            second = go_on(first, reply)
            assert send(route, second)[1] == []
            assert send(route, json.loads(json.dumps(second).replace("Paris", "Rome")))[1] == ["history-changed"]
