"""LangChain's `AIMessage` and `AIMessageChunk`: printed, dumped or serialised."""

from playground.sources.protocols.adapter import Adapter
from playground.sources.protocols.message import read_message
from playground.sources.protocols.update import CLASS, Excerpt, Fields, Update, fields_of, first, items_of, totals

_OTHER_ROLES = ("human", "system", "tool", "function")


def read(data: Fields) -> list[Update] | None:
    match data:
        case {"lc": _, "id": [*_, "AIMessage" | "AIMessageChunk" as kind], "kwargs": dict(message)}:
            pass
        case {"type": "ai" | "AIMessageChunk" as kind, "data": dict(message)}:
            pass
        case {"content": _} if data.keys() & {"additional_kwargs", "response_metadata"} or _is_ai(data):
            kind = str(first(data, CLASS, "type"))
            message = data
        case _:
            return None
    is_chunk = kind.endswith("Chunk") or "tool_call_chunks" in message
    return None if kind.lower().startswith(_OTHER_ROLES) else [_message(message, is_chunk)]


def _is_ai(data: Fields) -> bool:
    return data.get(CLASS) in ("AIMessage", "AIMessageChunk")


def _message(message: Fields, is_chunk: bool) -> Update:
    """Reads a LangChain message. Its `additional_kwargs` has the server's other fields, and its calls as sent."""
    sent = fields_of(message.get("additional_kwargs"))
    facts = fields_of(message.get("response_metadata"))
    decoded = [*items_of(message.get("tool_calls")), *items_of(message.get("invalid_tool_calls"))]
    calls = message.get("tool_call_chunks") or sent.get("tool_calls") or decoded
    fields = sent | {"content": message.get("content"), "tool_calls": calls}
    output = read_message(Excerpt(fields) if isinstance(sent, Excerpt) else fields)
    output["reasoning_field"] = None  # LangChain's name for it says nothing of the server's
    return Update(
        **output,
        **totals(message.get("usage_metadata") or facts.get("token_usage")),
        protocol="langchain",
        may_open=is_chunk,
        engine="ollama" if "done_reason" in facts else None,
        model=first(facts, "model_name", "model", "model_id"),
        partial=is_chunk,
        finish_reason=first(facts, "finish_reason", "done_reason", "stop_reason", "stopReason"),
    )


ADAPTER = Adapter(read, protocol="langchain", title="LangChain")
