"""`/v1/messages`."""

from functools import partial

from playground.sources.protocols.adapter import Adapter
from playground.sources.protocols.message import read_blocks, read_message
from playground.sources.protocols.update import Fields, Update, totals

_DELTA_FIELDS = {"text", "thinking", "partial_json"}

_update = partial(Update, protocol="messages")
_event = partial(_update, partial=True)


def read(data: Fields) -> list[Update] | None:
    match data:
        case {"type": "message", "stop_reason": _} | {"content": list(), "stop_reason": _}:
            return [
                _update(**read_message(data), **_ending(data), **totals(data.get("usage")), model=data.get("model"))
            ]
        case {"type": "message_start", "message": dict(message)}:
            return [_event(**read_message(message), opens=True, model=message.get("model"))]
        case {"type": "content_block_start", "content_block": {"type": "tool_use"} as block}:
            whole = block.get("input") or None  # a server that cannot stream a call sends it here
            call = {
                "index": data.get("index"),
                "id": block.get("id"),
                "name": block.get("name"),
                "arguments": whole,
                "may_lack_arguments": True,
            }
            return [_event(tool_calls=[call])]
        case {"type": "content_block_start", "content_block": dict(block)}:
            return [_event(**read_blocks([block]), new_paragraph="reasoning")]
        case {"type": "content_block_delta", "delta": {"partial_json": text}}:
            return [_event(tool_calls=[{"index": data.get("index"), "arguments": text, "may_be_servers": True}])]
        case {"type": "content_block_delta", "delta": dict(delta)}:
            return [_event(reasoning=delta.get("thinking") or "", content=delta.get("text") or "")]
        case {"type": "text_delta" | "thinking_delta" | "input_json_delta"} if data.keys() & _DELTA_FIELDS:
            return read({"type": "content_block_delta", "delta": data, "index": None})
        case {"type": "message_delta", "delta": dict(delta)}:
            return [_event(**_ending(delta), **totals(data.get("usage")))]
        case {"type": "message_stop"}:
            return [_event(closes=True)]
        case {"type": "content_block_stop" | "ping"}:
            return []
    return None


def _ending(fields: Fields) -> Fields:
    return {"finish_reason": fields.get("stop_reason"), "stop_reason": fields.get("stop_sequence")}


ADAPTER = Adapter(
    read,
    protocol="messages",
    title="Messages API",
    finish_reasons={
        "stop": ("end_turn", "stop_sequence"),
        "length": ("max_tokens", "model_context_window_exceeded"),
        "tool_calls": ("tool_use",),
        "content_filter": ("refusal",),
    },
    higher_limit="raise `max_tokens`, or lower `thinking.budget_tokens`",
    place_of_reasoning="as the `thinking` block that came, with its signature",
)
