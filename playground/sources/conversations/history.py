"""Reads a request's messages as turns. Messages and blocks are recognised by their keys, in any protocol."""

import json
from collections.abc import Sequence
from typing import Any

from playground.sources.conversations.turns import Call, Result, Role, Turn
from playground.sources.protocols.message import ALL_REASONING_FIELDS, text_in
from playground.sources.protocols.update import Fields, at, fields_of, first, items_of
from playground.trace import RecordedRequest, Trace

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
}
_RESULT_ROLES = ("tool", "function", "ipython")
_REASONING_FIELDS = (*ALL_REASONING_FIELDS, "thinking_blocks", "tool_plan")
_SEALS = ("signature", "thoughtSignature", "thought_signature", "encrypted_content", "redactedContent")
_CALL_IDS = ("call_id", "toolUseId", "toolCallId", "id")
_RESULT_IDS = ("tool_call_id", "tool_use_id", *_CALL_IDS)
_NAMES = ("name", "tool_name", "toolName", "function")
# The types of blocks. Gemini and Converse give a block no type, but one key, which holds the rest.
_THOUGHTS = {"thinking", "reasoning", "reasoning_content", "reasoningContent", "redacted_thinking"}
_FUNCTION_CALLS = {"tool_use", "tool_call", "tool-call", "function_call", "functionCall", "toolUse"}
_RESULTS = {"tool_result", "tool-result", "tool_call_response", "function_response", "functionResponse", "toolResult"}
_KEYED_BLOCKS = _THOUGHTS | _FUNCTION_CALLS | _RESULTS
# With one of these settings, the server puts turns that it has stored before those of the request.
STORED_HISTORY = ("previous_response_id", "conversation", "cachedContent")


def turns_of(request: RecordedRequest) -> list[Turn]:
    history = _History(starts_stored=any(name in request.settings for name in STORED_HISTORY))
    for message in request.messages:
        history.add(_read_message(message), is_item="role" not in message)
    return history.turns


def question_of(trace: Trace) -> str:
    """The text of the user's last message."""
    turns = map(_read_message, reversed(trace.request.messages))
    return next((turn.text for turn in turns if turn.role == "user" and turn.text), "")


class _History:
    def __init__(self, starts_stored: bool) -> None:
        self.turns: list[Turn] = []
        self._latest: Turn | None = None  # the assistant's latest turn
        self._waiting: dict[str, Turn] = {}  # the turn of each call that has no result yet, by its ID
        if starts_stored:
            self._begin(Turn("assistant", is_stored=True))

    def add(self, part: Turn, is_item: bool) -> None:
        """Adds one message. `is_item` means that it is a Responses API item, which is only a part of a turn."""
        results = part.results
        part.results = []
        if part.role == "assistant":
            self._add_assistants(part, is_item)
        for result in results:
            turn = self._waiting.pop(result.call_id, None) or self._latest or self._begin(Turn("assistant"))
            turn.results.append(result)
        if part.role != "assistant" and (part.text or not results):
            self.turns.append(part)
            if part.role == "user" and self._latest and len(self._latest.results) >= len(self._latest.calls):
                self._latest = None  # a later result cannot belong to that turn

    def _begin(self, turn: Turn) -> Turn:
        self.turns.append(turn)
        self._latest = turn
        return turn

    def _add_assistants(self, part: Turn, is_item: bool) -> None:
        turn = self._latest
        if turn and turn is self.turns[-1] and _goes_on(turn, part, is_item):
            turn.texts += part.texts
            turn.thoughts += part.thoughts
            turn.calls += part.calls
            turn.has_sealed_reasoning |= part.has_sealed_reasoning
            turn.is_stored |= part.is_stored
        else:
            turn = self._begin(part)
        for call in part.calls:
            if call.id:
                self._waiting[call.id] = turn


def _goes_on(turn: Turn, part: Turn, is_item: bool) -> bool:
    """Whether `part` continues the assistant's `turn`.

    After a call, only more calls do. A whole message whose calls have IDs is a new turn.
    """
    if turn.results:
        return False
    if not turn.calls:
        return True
    is_only_calls = bool(part.calls) and not (part.text or part.reasoning)
    return is_only_calls and (is_item or not part.calls[0].id)


def _read_message(message: Fields) -> Turn:
    """Returns one message as a turn, with any tool results that it holds."""
    role = str(first(message, "role", "type")).lower()
    content = first(message, "content", "parts")
    if role in _RESULT_ROLES and not any(_typed(block)[0] in _RESULTS for block in items_of(content)):
        return Turn("user", results=[_result(message)])
    if "role" not in message and role not in (*_ROLES, "human", "message", "none"):
        item = Turn("assistant", is_stored=role == "item_reference")
        _read_block(message, item)
        return Turn("user", results=item.results) if item.results else item
    turn = Turn(_ROLES.get(role, "user"))
    for block in content if isinstance(content, list) else [content]:
        _read_block(block, turn)
    if turn.role == "assistant":
        _read_fields(fields_of(message.get("additional_kwargs")) | message, turn)
    return turn


def _read_fields(message: Fields, turn: Turn) -> None:
    """Adds to `turn` the reasoning and calls that a chat message keeps in fields beside `content`."""
    for name in _REASONING_FIELDS:
        if name in message:
            if not any(turn.thoughts):
                turn.thoughts = [text_in(message[name])]
            turn.has_sealed_reasoning |= any(_is_sealed(fields_of(block)) for block in items_of(message[name]))
    calls = message.get("tool_calls") or message.get("function_call")
    listed: Sequence[Any] = calls if isinstance(calls, list) else [calls]
    listed = [call for call in listed if isinstance(call, dict)]
    if listed:
        turn.calls = [_call(call) for call in listed]  # a client may repeat here the calls of its blocks
        turn.has_sealed_reasoning |= any(_is_sealed(fields_of(at(call, "extra_content", "google"))) for call in listed)


def _read_block(block: object, turn: Turn) -> None:
    if not isinstance(block, dict):
        turn.texts.append(text_in(block))
        return
    kind, body = _typed(block)
    turn.has_sealed_reasoning |= _is_sealed(block) and not block.get("thinking")
    if kind in _THOUGHTS or block.get("thought") is True:
        thought = text_in(body.get("reasoningText") or body)
        turn.thoughts.append(thought)
        turn.has_sealed_reasoning |= not thought and (_is_sealed(body) or bool(body.get("id")))
    elif kind in _FUNCTION_CALLS and body.get("type") != "server_tool_use":
        turn.calls.append(_call(body))
    elif kind.endswith("_call") and body.get("call_id"):  # a call with no `call_id` is run by the server itself
        name = _string(body, "name") or kind.removesuffix("_call")
        given = first(body, "input", "action", "actions", "operation", "arguments")
        turn.calls.append(Call(_string(body, "call_id"), name, _as_text(given), is_function=False))
    elif kind in _RESULTS or kind.endswith("_call_output"):
        if turn.role != "assistant" or kind.endswith("_call_output"):  # otherwise the server ran the tool
            turn.results.append(_result(body))
    elif kind.endswith("text") or "text" in block or kind == "refusal":
        turn.texts.append(text_in(block))
    elif turn.role == "user" and kind != "cachePoint":
        turn.texts.append(f"[{kind[:40]}]")  # an image or a file


def _typed(block: object) -> tuple[str, Fields]:
    """A block's type, and the fields that describe it."""
    fields = fields_of(block)
    for key, body in fields.items():
        if key in _KEYED_BLOCKS and isinstance(body, dict) and "type" not in fields:
            return key, body
    return str(fields.get("type") or next(iter(fields), "")), fields


def _is_sealed(block: Fields) -> bool:
    is_encrypted = block.get("type") in ("redacted_thinking", "reasoning.encrypted") or block.get("redacted") is True
    return is_encrypted or any(map(block.get, _SEALS))


def _call(call: Fields) -> Call:
    inner = fields_of(call.get("function")) or fields_of(call.get("custom")) or call
    arguments = first(inner, "arguments", "args", "input", "parameters")
    return Call(_string(call, *_CALL_IDS), _string(inner, *_NAMES), _as_text(arguments))


def _result(result: Fields) -> Result:
    value = first(result, "content", "output", "response", "result")
    ids = ("tool_call_id", "call_id") if "role" in result else _RESULT_IDS  # a message's `id` is not a call's ID
    return Result(_string(result, *ids), _string(result, *_NAMES), text_in(value) or _as_text(value))


def _string(fields: Fields, *keys: str) -> str:
    value = first(fields, *keys)
    return str(value) if isinstance(value, str | int) else ""


def _as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=str)
