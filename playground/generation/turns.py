"""An earlier turn as a message, and that message as each chat template expects it."""

import json
import re
from contextlib import suppress
from typing import Any

from playground.errors import InputError
from playground.lanes import lead_lane
from playground.parsing.format import Format
from playground.parsing.lane import Lane
from playground.trace import ToolCall, Trace

Message = dict[str, Any]

_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking", "thoughts")


def whole_turn(trace: Trace) -> Lane:
    """The lead parser's lane for the assistant's whole turn, including the prefill."""
    if trace.request.prefill and trace.prompt.text:
        prompt = trace.prompt.text.removesuffix(trace.request.prefill)
        text = trace.request.prefill + (trace.text or "")
        trace = trace.with_prompt(text=prompt, tokens=None).with_output(untokenised_text=text, tokens=None)
    return lead_lane(trace, trace.parser or "none")


def assistant_message(trace: Trace) -> Message:
    """A trace's turn in the shape of the OpenAI API. A call that does not decode is kept as `text`."""
    lane = whole_turn(trace)
    if lane.error:
        raise InputError(lane.error)
    message: Message = {"role": "assistant", "content": lane.split.answer}
    if lane.split.reasoning:
        message["reasoning_content"] = lane.split.reasoning
    if lane.split.calls:
        # A server, and a format with message headers, give a call's name apart from its text.
        is_named_apart = lane.by_server or all(mark.kind != "tool_opener" for mark in lane.split.boundaries)
        message["tool_calls"] = [
            # Mistral's templates insist on IDs of nine characters.
            {"id": f"call{number:05}", **_in_message(call, is_named_apart)}
            for number, call in enumerate(lane.split.calls)
        ]
    return message


def _in_message(call: ToolCall, is_named_apart: bool) -> Message:
    if call.arguments is None and not (is_named_apart and call.name):  # its text is all that is known of it
        return {"text": call.text}
    arguments = call.text if call.arguments is None else call.arguments
    return {"type": "function", "function": {"name": call.name, "arguments": arguments}}


def tool_messages(said: Message, results: list[str]) -> list[Message]:
    calls = said.get("tool_calls", [])
    if results and len(results) != len(calls):
        raise InputError(f"Give one result for each tool call: there are {len(results)} for {len(calls)}.")
    return [
        {"role": "tool", "tool_call_id": call["id"], "name": call.get("function", {}).get("name"), "content": result}
        for call, result in zip(calls, results, strict=False)
    ]


def for_template(message: Message, template: str, format: Format) -> Message:
    """Put reasoning and calls in the fields that the template reads, or else back in the content, between markers."""
    if not isinstance(message.get("role"), str):
        raise InputError('Each message needs a role, as in {"role": "user", "content": "Hello"}.')
    if isinstance(message.get("content"), list):
        message = message | {"content": _text_of_parts(message["content"])}
    reasoning = message.get("reasoning_content")
    calls = message.get("tool_calls")
    if message["role"] != "assistant" or not (reasoning or calls):
        return message
    if calls and not (isinstance(calls, list) and all(isinstance(call, dict) for call in calls)):
        raise InputError("A message's tool_calls should be a list of objects.")
    calls = [_with_parsed_arguments(call) for call in calls or ()]
    fitted = {key: value for key, value in message.items() if key not in ("reasoning_content", "tool_calls")}
    content = message.get("content") or ""
    field = next((name for name in _REASONING_FIELDS if _reads(template, name)), None)

    if calls and _reads(template, "tool_calls") and all("function" in call for call in calls):
        fitted["tool_calls"] = calls
        if format.messages and reasoning and content:  # gpt-oss's template takes only one text before a call
            reasoning = f"{reasoning}\n{content}"
            content = ""
    elif calls:
        content = "\n".join(filter(None, [content, *(_written_call(call, format) for call in calls)]))

    if reasoning and field:
        fitted[field] = reasoning
    elif reasoning and format.openers:
        way_out = format.exit_text or ""
        content = f"{format.openers[0]}\n{reasoning}{way_out}{content}"
        if len(format.wrappers) > 1 and format.wrappers[0] in way_out:  # such as <answer>, which needs its </answer>
            content += f"\n{format.wrappers[1]}"
    return fitted | {"content": content}


def _text_of_parts(parts: list[Any]) -> str:
    """Join text parts with newlines, as vLLM does. A text model's template would print a list as Python, or drop it."""
    if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in parts):
        raise InputError("A message's content holds a part that is not text. Models run here as text only.")
    return "\n".join(part["text"] for part in parts)


def _with_parsed_arguments(call: Message) -> Message:
    """The call, with its arguments parsed from OpenAI's JSON string into the object that templates expect."""
    with suppress(KeyError, TypeError, ValueError, RecursionError):
        return call | {"function": call["function"] | {"arguments": json.loads(call["function"]["arguments"])}}
    return call


def _reads(template: str, field: str) -> bool:
    """Whether the template reads a field, as message.field, message["field"] or message.get("field")."""
    return bool(re.search(rf"""(message|msg)\w*(\.|\[['"]|\.get\(['"]){field}\b""", template))


def _written_call(call: Message, format: Format) -> str:
    text = call.get("text") or json.dumps(call.get("function"), ensure_ascii=False)
    return f"{format.tools[0].opener}\n{text}\n{format.tools[0].closer or ''}" if format.tools else text
