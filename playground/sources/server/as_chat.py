"""Converts a Responses or Messages request to a chat completion, the only kind whose prompt the engines show."""

import json
from collections.abc import Iterator

from playground.sources.exchanges.request import read_request
from playground.sources.protocols.message import text_in
from playground.sources.protocols.update import Fields, at, fields_of, first, items_of
from playground.sources.server.whole_request import WholeRequest

_SAME = ("model", "stream", "temperature", "top_p", "top_k", "seed", "chat_template_kwargs", "parallel_tool_calls")
_TEXT = ("text", "input_text", "output_text")


class _NoCounterpart(Exception):
    pass


def as_chat(request: WholeRequest, reasoning_field: str) -> WholeRequest | None:
    """Returns the request as a chat completion, or None if it cannot be converted, as when it holds an image."""
    body = request.body
    known = read_request({"model": "", "stream": False} | request.body)
    if request.protocol not in ("responses", "messages") or known is None or body.get("previous_response_id"):
        return None
    messages: list[Fields] = []
    try:
        for part in (part for turn in known.messages for part in _parts(turn, reasoning_field)):
            if messages and part["role"] == messages[-1]["role"] == "assistant":
                _join(messages[-1], part)
            else:
                messages.append({"content": ""} | part)
    except _NoCounterpart:
        return None
    chat = WholeRequest("chat", {name: body[name] for name in _SAME if name in body}, request.ignored_fields).updated(
        messages=messages,
        tools=known.tools,
        tool_choice=_tool_choice(body.get("tool_choice")),
        response_format=_response_format(fields_of(request.get("schema"))),
        reasoning_effort=at(body, "reasoning", "effort"),
    )
    return chat.set("max_tokens", request.get("max_tokens")).set("stop", request.get("stop"))


def _join(message: Fields, part: Fields) -> None:
    """Adds a part's texts and lists of calls to the end of the message's own."""
    for name, value in part.items():
        if name != "role":
            message[name] = message[name] + value if name in message else value


def _parts(item: Fields, reasoning_field: str, role: str = "user") -> Iterator[Fields]:
    """Yields a chat message for each block of `item`, so an assistant's thought, text and calls come separately."""
    role = item.get("role", role)
    kind = item.get("type", "message")
    call_id = first(item, "call_id", "id")
    if kind == "message" and isinstance(item.get("content"), list):
        for block in items_of(item["content"]):
            yield from _parts(fields_of(block), reasoning_field, role)
    elif kind == "message" or kind in _TEXT:
        yield {"role": role, "content": text_in(item)}
    elif kind in ("thinking", "reasoning"):
        yield {"role": "assistant", reasoning_field: text_in(item)}
    elif kind in ("tool_use", "function_call"):
        function = {"name": item.get("name"), "arguments": item.get("arguments") or json.dumps(item.get("input") or {})}
        yield {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]}
    elif kind in ("tool_result", "function_call_output"):
        result = text_in(first(item, "output", "content"))
        yield {"role": "tool", "tool_call_id": item.get("tool_use_id", call_id), "content": result}
    else:
        raise _NoCounterpart


def _tool_choice(choice: object) -> object:
    if name := at(choice, "name"):
        return {"type": "function", "function": {"name": name}}
    kind = at(choice, "type") or choice
    return "required" if kind == "any" else kind


def _response_format(format: Fields) -> Fields | None:
    if "schema" not in format:
        return format or None
    return {"type": "json_schema", "json_schema": {"name": format.get("name", "answer"), "schema": format["schema"]}}
