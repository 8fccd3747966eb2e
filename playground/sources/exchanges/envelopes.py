"""The requests and responses inside other data: a line of a log, a HAR file, or what a tracing tool exports."""

import base64
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from playground import limits
from playground.errors import InputError
from playground.sources.exchanges.request import Request, read_request
from playground.sources.paste.scan import Mark, Scan
from playground.sources.protocols.adapters import ADAPTERS, PROTOCOLS, updates_of
from playground.sources.protocols.errors import NoResponse
from playground.sources.protocols.update import Fields, Update, at, fields_of, first, items_of
from playground.sources.suggest import shows_raw_output

Part = Request | list[Update] | Mark | ValueError

# Under `_REPLY_KEYS`, any lone message counts as the reply. Elsewhere, a message with only plain text is ignored. An
# error counts only under `_BODY_KEYS`.
_BODY_KEYS = {"response", "body"}
_REPLY_KEYS = {*_BODY_KEYS, "output", "outputs", "completion", "result", "data", "generations", "output.value"}
_HISTORY_KEYS = {"messages", "contents", "conversations", "history", "tools"}
_REQUEST_KEYS = {"request", "request_body", "body", "input", "inputs", "input.value", "prompt", "prompts"}
_DATA_STARTS = ("{", "[", "data:", "event:")


def parts_in(value: object, key: str = "", depth: int = 0, was_sent: bool = False) -> Iterator[Part]:
    """Yields the requests and responses at any depth of `value`, even in JSON strings, each request first.

    `was_sent` means that `value` is part of a request, so its messages are history and not replies.
    """
    if depth > limits.NESTING_DEPTH:
        return
    if isinstance(value, str) and value[:40].lstrip().startswith(_DATA_STARTS):
        value = [found.value for found in Scan(value) if not found.damage]
    if isinstance(value, Mark):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from parts_in(item, key, depth + 1, was_sent)
    elif isinstance(value, dict):
        try:
            updates = updates_of(value, PROTOCOLS if was_sent and key not in _REPLY_KEYS else ADAPTERS)
        except NoResponse:
            yield from _parts_of_envelope(value, depth + 1, was_sent)
        except InputError as error:
            if key in _BODY_KEYS:
                yield error
        else:
            if key in _REPLY_KEYS or any(map(_is_more_than_words, updates)):
                yield updates


def _is_more_than_words(update: Update) -> bool:
    has_ended = update.finish_reason and "content" not in update.unseen_fields  # alone, it is another reply's detail
    has_more = update.protocol or update.partial or update.model or has_ended
    return bool(has_more or update.reasoning or update.tool_calls or shows_raw_output(update.content))


def _parts_of_envelope(envelope: Fields, depth: int, was_sent: bool) -> list[Part]:
    fields = next(filter(None, (opened(envelope) for opened in _EXPORTS)), envelope)
    parts: list[Part] = [*filter(None, [read_request(fields, was_sent)])]
    for key, value in fields.items():
        if key not in _HISTORY_KEYS:
            parts += parts_in(value, key, depth, was_sent or key in _REQUEST_KEYS)
    if sum(isinstance(part, Request) for part in parts) == 1:
        parts.sort(key=lambda part: not isinstance(part, Request))
    return parts


def _har_entry(entry: Fields) -> Fields | None:
    """Returns the request and response bodies of a HAR entry, or None. Headers and cookies are never read."""
    match entry:
        case {"request": {"method": _, "url": _} as request, "response": {"content": {"text": str(body)} as content}}:
            if content.get("encoding") == "base64":
                with suppress(ValueError):
                    body = base64.b64decode(body).decode()
            sent = at(request, "postData", "text")
            return {"request": sent, "response": body if request["method"] == "POST" else None}
    return None


def _genai_span(span: Fields) -> Fields | None:
    """Returns the request and response of an OpenTelemetry GenAI span. For other OTLP spans, decodes the attributes."""
    listed = span.get("attributes")
    attributes = fields_of(listed) or _otlp_value({"kvlistValue": {"values": listed}})
    outputs = [fields_of(message) for message in _decoded(attributes.get("gen_ai.output.messages"))]
    if not outputs:
        return {"span": attributes} if attributes and isinstance(listed, list) else None
    finish = next(iter(items_of(attributes.get("gen_ai.response.finish_reasons"))), None)
    choices = [
        {"message": {"content": m.get("parts")}, "finish_reason": m.get("finish_reason", finish)} for m in outputs
    ]
    request = {key.removeprefix("gen_ai.request."): value for key, value in attributes.items()}
    request["messages"] = _decoded(attributes.get("gen_ai.input.messages"))
    request["tools"] = _decoded(attributes.get("gen_ai.tool.definitions"))
    model = first(attributes, "gen_ai.response.model", "gen_ai.request.model")
    return {"request": request if request["messages"] else None, "response": {"model": model, "choices": choices}}


def _otlp_value(value: object) -> Any:
    match value:
        case {"kvlistValue": {"values": pairs}}:
            return {str(at(pair, "key")): _otlp_value(at(pair, "value")) for pair in items_of(pairs)}
        case {"arrayValue": {"values": values}}:
            return [_otlp_value(item) for item in items_of(values)]
        case {"intValue": str(digits)} if digits.isdecimal() and len(digits) < 20:
            return int(digits)
    return next(iter(fields_of(value).values()), None)


def _decoded(value: object) -> list[Any]:
    return [found.value for found in Scan(value)] if isinstance(value, str) else list(items_of(value))


def _langfuse_generation(record: Fields) -> Fields | None:
    """Returns the request and response of a Langfuse generation, or None.

    For a Langfuse trace, returns only its generations, because the trace repeats their input and output.
    """
    match record:
        case {"observations": [dict(), *_] as observations}:
            return {"observations": [each for each in observations if at(each, "type") == "GENERATION"]}
        case {"type": "GENERATION", "output": output} if output is not None:
            sent = record.get("input")
            given = _decoded(sent) if isinstance(sent, str) else sent
            given = given[0] if isinstance(given, list) and given and at(given[0], "messages") else given
            request = fields_of(given) or {"messages": given}
            if not any(isinstance(part, list) for part in parts_in(output, "output")):
                output = {"role": "assistant", **(fields_of(output) or {"content": output})}
            settings = {"model": record.get("model")} | fields_of(record.get("modelParameters"))
            return {"request": settings | request, "response": output}
    return None


def _inspect_sample(sample: Fields) -> Fields | None:
    """Returns the request and response of an Inspect sample, or None. Its events repeat the output, and are skipped.

    Inspect's `stop_reason` is renamed, since it is a finish reason and not, as in vLLM, a stop string.
    """
    match sample:
        case {"epoch": _, "output": {"choices": list(choices)} as output}:
            renamed = [{"message": at(each, "message"), "finish_reason": at(each, "stop_reason")} for each in choices]
            request = {"messages": list(items_of(sample.get("messages"))[:-1])}
            return {"request": request, "response": {"model": output.get("model"), "choices": renamed}}
    return None


# Each function recognises one tool's records. It returns the fields to search, or None for any other record.
_EXPORTS: tuple[Callable[[Fields], Fields | None], ...] = (
    _har_entry,
    _genai_span,
    _langfuse_generation,
    _inspect_sample,
)
