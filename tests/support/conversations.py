"""A constructed agent's conversation in every protocol, with each history laid out as that protocol's clients do."""

import json
from typing import NamedTuple

from tests.support import protocols
from tests.support.protocols import TOOL, Said

MODEL = "Qwen/Qwen3-8B"
QUESTION = "When is high tide in each port?"


class Step(NamedTuple):
    """One turn of the agent, as its client sends it back."""

    reasoning: str
    id: str
    arguments: dict | None  # None: the call is left out
    result: str | None
    result_id: str | None = None
    name: str = TOOL

    @property
    def answers(self):
        return self.result_id or self.id


def steps_of(count, tag="a"):
    return [
        Step(f"Port {tag}{n} comes next.", f"call_{tag}{n:08}x", {"port": f"{tag}{n}", "days": 1}, f"At {n}:40.")
        for n in range(1, count + 1)
    ]


def _kept(*parts):
    return [part for is_there, part in parts if is_there]


def _chat(step):
    function = {"name": step.name, "arguments": json.dumps(step.arguments, separators=(",", ":"))}
    calls = _kept((step.arguments, {"id": step.id, "type": "function", "function": function}))
    own = {"role": "assistant", "content": None, "reasoning": step.reasoning, "tool_calls": calls}
    return _kept((True, own), (step.result, {"role": "tool", "tool_call_id": step.answers, "content": step.result}))


def _responses(step):
    thought = {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": step.reasoning}]}
    call = {"type": "function_call", "call_id": step.id, "name": step.name, "arguments": json.dumps(step.arguments)}
    result = {"type": "function_call_output", "call_id": step.answers, "output": step.result}
    return _kept((step.reasoning, thought), (step.arguments, call), (step.result, result))


def _in_blocks(step, thought, call, result, role="assistant", key="content"):
    own = {"role": role, key: _kept((step.reasoning, thought), (step.arguments, call))}
    return _kept((True, own), (step.result, {"role": "user", key: [result]}))


def _messages(step):
    thought = {"type": "thinking", "thinking": step.reasoning, "signature": "c2ln"}
    call = {"type": "tool_use", "id": step.id, "name": step.name, "input": step.arguments}
    return _in_blocks(step, thought, call, {"type": "tool_result", "tool_use_id": step.answers, "content": step.result})


def _gemini(step):
    thought = {"text": step.reasoning, "thought": True}
    call = {"functionCall": {"name": step.name, "args": step.arguments}}
    result = {"functionResponse": {"name": step.name, "response": {"tide": step.result}}}
    return _in_blocks(step, thought, call, result, "model", "parts")


def _bedrock(step):
    thought = {"reasoningContent": {"reasoningText": {"text": step.reasoning, "signature": "c2ln"}}}
    call = {"toolUse": {"toolUseId": step.id, "name": step.name, "input": step.arguments}}
    result = {"toolResult": {"toolUseId": step.answers, "content": [{"text": step.result}]}}
    return _in_blocks(step, thought, call, result)


def _cohere(step):
    own, *results = _chat(step)
    return [{"role": "assistant", "tool_plan": step.reasoning, "tool_calls": own["tool_calls"]}, *results]


def _ollama(step):
    calls = _kept((step.arguments, {"function": {"name": step.name, "arguments": step.arguments}}))
    own = {"role": "assistant", "content": "", "thinking": step.reasoning, "tool_calls": calls}
    return _kept((True, own), (step.result, {"role": "tool", "tool_name": step.name, "content": step.result}))


HISTORIES = {
    "chat": _chat,
    "responses": _responses,
    "messages": _messages,
    "gemini": _gemini,
    "bedrock": _bedrock,
    "cohere": _cohere,
    "ollama": _ollama,
}
WITHOUT_IDS = ("gemini", "ollama")


def request(history, protocol="chat", question=QUESTION):
    turns = [message for step in history for message in HISTORIES[protocol](step)]
    if protocol == "gemini":
        return {"model": MODEL, "contents": [{"role": "user", "parts": [{"text": question}]}, *turns]}
    key = "input" if protocol == "responses" else "messages"
    return {"model": MODEL, key: [{"role": "user", "content": question}, *turns]}


def response(step, protocol="chat"):
    """That which begins `step`, or with None, the answer."""
    said = Said("All are known.", "Here they are.") if step is None else Said(step.reasoning, "", step.arguments)
    body = protocols.PROTOCOLS[protocol].whole(said)
    body |= {key: MODEL for key in ("model", "modelVersion") if key in body}
    return json.loads(json.dumps(body).replace('"c1"', f'"{step.id}"')) if step else body


def exchanges(sent, returned=None, protocol="chat", question=QUESTION):
    """A row for each step that the server `sent`, and for its answer. The requests hold the steps as `returned`."""
    returned = returned or sent
    return [
        {"request": request(returned[:place], protocol, question), "response": response(step, protocol)}
        for place, step in enumerate([*sent, None])
    ]


def damaged(steps, turn, **changes):
    return [step._replace(**changes) if number == turn else step for number, step in enumerate(steps, 1)]


def log_of(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)
