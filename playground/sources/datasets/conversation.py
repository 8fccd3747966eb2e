"""A row's conversation as OpenAI's messages, also from ShareGPT's turns and Harmony's channels."""

import json
import re
from typing import Any

from playground.sources.protocols.message import text_in

Message = dict[str, Any]

_KEYS = {"from": "role", "value": "content"}
_ROLES = {
    "human": "user",
    "gpt": "assistant",
    "model": "assistant",
    "bot": "assistant",
    "observation": "tool",
    "function_response": "tool",
}
_CALL_ROLES = ("function_call", "function-call", "tool_call")
_THOUGHT = re.compile(r"\s*<think>(.*?)</think>", re.DOTALL)


def as_messages(turns: list[Message]) -> list[Message]:
    """Converts turns to OpenAI messages, or returns [] if any lacks a role. Drops nulls, which Parquet pads with."""
    messages: list[Message] = []
    for turn in turns:
        message = {_KEYS.get(key, key): field for key, field in turn.items() if field is not None}
        role = message.get("role")
        if not isinstance(role, str):
            return []
        message["role"] = _ROLES.get(role.lower(), role.lower())
        is_part = message["role"] in _CALL_ROLES or (message["role"] == "assistant" and "channel" in message)
        if not is_part:
            messages.append(message)
        elif messages and messages[-1]["role"] == "assistant":
            _add_part(messages[-1], message)
        else:
            messages.append({"role": "assistant", "content": ""})
            _add_part(messages[-1], message)
    return messages


def _add_part(reply: Message, part: Message) -> None:
    """Merges a turn into `reply`, for layouts that give the thought, the text and each call a separate turn."""
    text = text_in(part.get("content"))
    calls: list[Message] = []
    if part["role"] in _CALL_ROLES:
        calls = _calls(_without_thought(text, reply))
        reply["content"] = _without_thought(text_in(reply.get("content")), reply)
    elif isinstance(part.get("recipient"), str) and part["recipient"] != "all":
        calls = [{"name": part["recipient"].removeprefix("functions."), "arguments": text}]
    else:
        field = "reasoning" if part["channel"] == "analysis" else "content"
        reply[field] = "\n\n".join(filter(None, [text_in(reply.get(field)), text]))
    if calls:
        earlier = reply.get("tool_calls")
        reply["tool_calls"] = [*earlier, *calls] if isinstance(earlier, list) else calls


def _without_thought(text: str, reply: Message) -> str:
    """Moves a leading `<think>` block from `text` to `reply`'s reasoning, and returns the rest of the text.

    LLaMA-Factory and ms-swift write a call's thought before its JSON, or in the turn above it.
    """
    thought = _THOUGHT.match(text)
    if thought is None:
        return text
    reply["reasoning"] = thought[1]
    return text[thought.end() :]


def _calls(written: str) -> list[Message]:
    """Parses calls from JSON. Invalid JSON becomes the arguments of a nameless call, so that it is reported."""
    try:
        value = json.loads(written)
    except (ValueError, RecursionError):
        value = None
    calls = value if isinstance(value, list) else [value]
    return calls if all(isinstance(call, dict) for call in calls) else [{"arguments": written.strip()}]
