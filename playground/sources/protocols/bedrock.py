"""Bedrock's Converse and ConverseStream, as boto3 returns them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from playground.sources.protocols.adapter import Adapter
from playground.sources.protocols.message import ENCRYPTED, Blocks, text_in
from playground.sources.protocols.update import Fields, Update, at, fields_of, totals

_update = partial(Update, protocol="bedrock")
_event = partial(_update, partial=True)


def read(data: Fields) -> list[Update] | None:
    match data:
        case {"output": {"message": {"content": list(blocks)}}}:
            return [_update(**_blocks(blocks), **totals(data.get("usage")), finish_reason=data.get("stopReason"))]
        case {"messageStart": dict()}:
            return [_event(opens=True)]
        case {"contentBlockStart": {"start": {"toolUse": dict(call)}} as event} if not _is_servers(call):
            opened = {"index": event.get("contentBlockIndex"), "id": call.get("toolUseId"), "name": call.get("name")}
            return [_event(tool_calls=[opened | {"may_lack_arguments": True}])]
        case {"contentBlockDelta": {"delta": {"toolUse": dict(call)}} as event}:
            more = {"index": event.get("contentBlockIndex"), "arguments": call.get("input"), "may_be_servers": True}
            return [_event(tool_calls=[more])]
        case {"contentBlockDelta": {"delta": dict(delta)}}:
            return [_event(**_blocks([delta]))]
        case {"contentBlockStop": dict()}:
            return [_event(new_paragraph="reasoning")]
        case {"messageStop": dict(event)}:
            return [_event(finish_reason=event.get("stopReason"), closes=True)]
        case {"metadata": {"usage": dict(usage), "metrics": dict()}}:
            return [_event(**totals(usage))]
        case {"contentBlockStart": dict()}:
            return []
    return None


def _blocks(blocks: Sequence[Any]) -> Fields:
    """Reads content blocks, or their deltas, into an update's fields. A block's only key is its type."""
    found = Blocks()
    for block in map(fields_of, blocks):
        match block:
            case {"text": text} | {"citationsContent": text}:
                found.add("content", text_in(text))
            case {"reasoningContent": {"redactedContent": _}}:
                found.remarks.append(ENCRYPTED)
            case {"reasoningContent": thought}:
                found.add("reasoning", text_in(at(thought, "reasoningText") or thought))
            case {"toolUse": dict(call)} if not _is_servers(call):
                whole = {"id": call.get("toolUseId"), "name": call.get("name"), "arguments": call.get("input")}
                found.add("tool_calls", whole)
            case _:
                found.others += block
    return found.fields()


def _is_servers(call: Fields) -> bool:
    return call.get("type") == "server_tool_use"


ADAPTER = Adapter(
    read,
    protocol="bedrock",
    title="Bedrock Converse",
    is_hosted=True,
    finish_reasons={
        "stop": ("end_turn", "stop_sequence"),
        "length": ("max_tokens", "model_context_window_exceeded"),
        "tool_calls": ("tool_use",),
        "content_filter": ("content_filtered", "guardrail_intervened"),
    },
    higher_limit="raise `inferenceConfig.maxTokens`",
    place_of_reasoning="as the `reasoningContent` block that came",
)
