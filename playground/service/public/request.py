"""What a stranger may put in a whole request.

These are allow-lists, because a request can make a server fetch images, call remote tools and run templates.
"""

from collections.abc import Iterator

from playground import limits
from playground.errors import InputError
from playground.sources.protocols.update import at, fields_of, items_of
from playground.sources.server.whole_request import WholeRequest

_FIELDS = {
    *("model", "messages", "input", "system", "instructions", "tools", "tool_choice", "parallel_tool_calls"),
    *("response_format", "text", "output_config", "stream", "stream_options", "stop", "stop_sequences"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "temperature", "top_p", "top_k", "min_p", "seed"),
    *("presence_penalty", "frequency_penalty", "reasoning", "reasoning_effort", "thinking", "chat_template_kwargs"),
}
_KEYS_OF_A_TURN = {
    *("role", "content", "name", "type", "id", "status", "text", "summary", "signature", "refusal", "index"),
    *("reasoning", "reasoning_content", "thinking", "tool_calls", "tool_call_id", "function", "arguments"),
    *("input", "output", "call_id", "tool_use_id", "is_error"),
}
_TYPES = {
    *(None, "message", "text", "input_text", "output_text", "thinking", "reasoning", "reasoning_text", "summary_text"),
    *("function", "function_call", "function_call_output", "tool_use", "tool_result"),
}
_LONGEST_KEYWORD = 8  # characters, as in "medium"


def check_public(request: WholeRequest) -> None:
    if refused := next(_refused(request), None):
        raise InputError(f"This app is public, so a request cannot have {refused:.80}.")


def _refused(request: WholeRequest) -> Iterator[str]:
    body = request.body
    if request.protocol == "ollama":
        yield "the route /api/chat"
    yield from (f"the field {name!r}" for name in body if name not in _FIELDS)
    for name, value in fields_of(body.get("chat_template_kwargs")).items():
        if not isinstance(value, int | str) or len(str(value)) > _LONGEST_KEYWORD or "template" in name:
            yield f"the template keyword {name!r}"
    for tool in items_of(body.get("tools")):
        if at(tool, "type") not in (None, "function", "custom"):
            yield "a tool that the server runs"
    for place in ("max_tokens", "max_completion_tokens", "max_output_tokens"):
        limit = body.get(place)
        is_within_limit = type(limit) is int and 0 < limit <= limits.PUBLIC_NEW_TOKENS
        if limit is not None and not is_within_limit:
            yield f"a {place} outside 1 to {limits.PUBLIC_NEW_TOKENS:,}"
    yield from _beyond_text([body.get(name) for name in ("messages", "input", "system", "instructions")])
    yield from _remote_references(body)


def _beyond_text(value: object) -> Iterator[str]:
    """Names each part of the messages that is not text, reasoning or a tool call: an image, for example."""
    for item in items_of(value):
        yield from _beyond_text(item)
    fields = fields_of(value)
    kind = fields.get("type")
    if not isinstance(kind, str | None) or kind not in _TYPES:
        yield f"content of the type {kind!r}"
    for key, inner in fields.items():
        if key not in _KEYS_OF_A_TURN and inner:
            yield f"{key!r} in a message"
        if key != "arguments" and (kind, key) != ("tool_use", "input"):  # a call's arguments may hold any data
            yield from _beyond_text(inner)


def _remote_references(value: object) -> Iterator[str]:
    for key, inner in [*fields_of(value).items(), *enumerate(items_of(value))]:
        if key in ("$ref", "$dynamicRef", "$id") and not str(inner).startswith("#"):
            yield "a schema that refers to another document"
        yield from _remote_references(inner)
