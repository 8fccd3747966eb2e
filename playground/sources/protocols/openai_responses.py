"""`/v1/responses`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from playground.sources.protocols.adapter import Adapter
from playground.sources.protocols.message import ENCRYPTED, PARAGRAPH, SUMMARISED, Blocks, text_in
from playground.sources.protocols.update import Fields, Update, at, fields_of, first, items_of, totals
from playground.sources.server.engines import engine_of_response_id
from playground.trace.unread import Unread

_NOT_FINISHED = Unread("answer", "The server had not finished this response yet.", certain=False)
_ITEM_FIELDS = {"id", "summary", "content", "encrypted_content", "arguments"}

_update = partial(Update, protocol="responses")
_event = partial(_update, partial=True)


def read(data: Fields) -> list[Update] | None:
    match data:
        case {"type": str(kind)} if kind.startswith("response."):
            return _read_event(kind.removeprefix("response."), data)
        case {"object": "response"} | {"output": [{"type": "message", "content": list()}, *_]}:
            return [_update(**_response(data))]
        case {"status": "incomplete", "incomplete_details": {"reason": str()}}:
            return [_update(**_response(data))]
        case {"output": [{"type": "reasoning" | "function_call", **item}, *_]} if item.keys() & _ITEM_FIELDS:
            return [_update(**_response(data))]
    return None


def _read_event(kind: str, event: Fields) -> list[Update]:
    response = fields_of(event.get("response"))
    item = fields_of(event.get("item"))
    delta = event.get("delta")
    call = {"index": event.get("output_index")}
    match kind, item.get("type"):
        case "created", _:
            return [_event(opens=True, model=response.get("model"))]
        case "completed" | "incomplete" | "failed", _:
            return [_event(**_response({"status": kind} | response), repeats="whole", closes=True)]
        case "output_text.delta" | "refusal.delta", _:
            return [_event(content=delta)]
        case "reasoning_text.delta" | "reasoning.delta", _:
            return [_event(reasoning=delta)]
        case "reasoning_summary_text.delta", _:
            return [_event(reasoning=delta, remarks=[SUMMARISED])]
        case ("reasoning_summary_part.added", _) | ("output_item.added", "reasoning"):
            return [_event(new_paragraph="reasoning")]
        case "output_item.added", "message":
            return [_event(new_paragraph="content")]
        case "output_item.added", "function_call":
            return [_event(tool_calls=[call | {"id": item.get("call_id"), "name": item.get("name")}])]
        case "function_call_arguments.delta", _:
            return [_event(tool_calls=[call | {"arguments": delta}])]
        case "function_call_arguments.done", _:  # LM Studio sends no deltas before it
            return [_event(tool_calls=[call | {"arguments": event.get("arguments")}], repeats="part")]
        case "output_item.done", "function_call":
            return [_event(tool_calls=[call | _call(item)], repeats="part")]
        case "output_item.done", "reasoning" | "message":
            return [_event(**_output([item]), repeats="part")]
        case "output_item.done", _ if _is_call(item):
            return [_event(**_output([item]))]
    return []


def _response(response: Fields) -> Fields:
    status = response.get("status")
    error = at(response, "error", "message")
    limit = response.get("max_output_tokens")
    endings = {"completed": "stop", "failed": "error", "cancelled": "abort"}
    cut_short = at(response, "incomplete_details", "reason") or ("length" if status == "incomplete" else None)
    output = _output(items_of(response.get("output")))
    return output | {
        **totals(response.get("usage")),
        "unread": [_NOT_FINISHED] if status in ("queued", "in_progress") else output["unread"],
        "model": response.get("model"),
        "has_content_field": "output" in response,
        "finish_reason": cut_short or endings.get(str(status)),
        "token_limit": limit if type(limit) is int else None,
        "engine": engine_of_response_id(response.get("id")),
        "error": error,
    }


def _output(items: Sequence[Any]) -> Fields:
    found = Blocks()
    for item in map(fields_of, items):
        if item.get("type") == "reasoning":
            own = text_in(item.get("content"))
            summary = PARAGRAPH.join(map(text_in, items_of(item.get("summary"))))
            found.add("reasoning", own or summary)
            found.remarks += [] if own else [SUMMARISED if summary else ENCRYPTED]
        elif item.get("type") == "message":
            found.add("content", text_in(item.get("content")))
        elif _is_call(item):
            found.add("tool_calls", _call(item))
        else:
            found.others.append(str(item.get("type")))
    return found.fields(between_texts=PARAGRAPH)


def _is_call(item: Fields) -> bool:
    """Whether an output item is a call for the client to answer. The server's own calls have no `call_id`."""
    kind = str(item.get("type"))
    return kind == "function_call" or (kind.endswith("_call") and bool(item.get("call_id")))


def _call(item: Fields) -> Fields:
    """Returns an output item as a call.

    A custom tool's text or a built-in tool's action becomes the argument `input`.
    """
    call = {"id": item.get("call_id"), "name": item.get("name") or item["type"].removesuffix("_call")}
    if item["type"] == "function_call":
        return call | {"name": item.get("name"), "arguments": item.get("arguments")}
    return call | {"arguments": {"input": first(item, "input", "action", "actions", "operation", "arguments")}}


ADAPTER = Adapter(
    read,
    protocol="responses",
    title="Responses API",
    finish_reasons={"length": ("max_output_tokens",)},
    higher_limit="raise `max_output_tokens`, or lower `reasoning.effort`",
    place_of_reasoning="as the `reasoning` item that came",
)
