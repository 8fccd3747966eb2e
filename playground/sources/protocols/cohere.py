"""Cohere's `/v2/chat`. The plan that it writes before a call is its reasoning."""

from functools import partial

from playground.sources.protocols.adapter import Adapter
from playground.sources.protocols.message import read_call, read_message, text_in
from playground.sources.protocols.update import Fields, Update, at, fields_of, totals

_update = partial(Update, protocol="cohere")
_event = partial(_update, partial=True)


def read(data: Fields) -> list[Update] | None:
    sent = fields_of(at(data, "delta", "message"))
    match data:
        case {"message": dict(message), "finish_reason": str(finish)} if finish.isupper():
            output = read_message(message)
            output["reasoning"] = output.get("reasoning") or text_in(message.get("tool_plan"))
            return [_update(**output, **totals(at(data, "usage", "tokens")), finish_reason=finish)]
        case {"type": "message-start"}:
            return [_event(opens=True)]
        case {"type": "content-start" | "content-delta" | "tool-plan-delta"}:
            thought = at(sent, "content", "thinking") or sent.get("tool_plan")
            return [_event(reasoning=thought or "", content=at(sent, "content", "text") or "")]
        case {"type": "tool-call-start" | "tool-call-delta"}:
            return [_event(tool_calls=[read_call(fields_of(sent.get("tool_calls")) | {"index": data.get("index")})])]
        case {"type": "message-end"}:
            end = fields_of(data.get("delta"))
            counts = totals(at(end, "usage", "tokens"))
            return [_event(**counts, finish_reason=end.get("finish_reason"), error=end.get("error"), closes=True)]
        case {"type": "content-end" | "tool-call-end" | "citation-start" | "citation-end"}:
            return []
    return None


ADAPTER = Adapter(
    read,
    protocol="cohere",
    title="Cohere",
    is_hosted=True,
    finish_reasons={
        "stop": ("complete", "stop_sequence"),
        "length": ("max_tokens",),
        "tool_calls": ("tool_call",),
        "abort": ("timeout",),
    },
    higher_limit="raise `max_tokens`, or lower `thinking.token_budget`",
)
