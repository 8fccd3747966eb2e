"""What is left when someone keeps only a part of a response: a choice, a message, a delta, a call or the text."""

from playground.sources.protocols.adapter import Adapter
from playground.sources.protocols.message import MESSAGE_FIELDS, REASONING_FIELDS
from playground.sources.protocols.openai_chat import read_choice
from playground.sources.protocols.update import CLASS, Excerpt, Fields, Update, at, fields_of, first
from playground.sources.suggest import shows_models_syntax, shows_raw_output

_BESIDE_A_MESSAGE = ("finish_reason", "stop_reason", "matched_stop", "model", "usage", "token_ids", "prompt_token_ids")
_ENDINGS = ("finish_reason", "finishReason", "done_reason", "stop_reason", "stopReason")


def values_in(data: object) -> list[object]:
    """Splits data into its responses or events. A list of one message's blocks or calls stays one message."""
    match data:
        case [{"type": "reasoning", "summary": _}, *_]:
            return [{"output": data}]
        case [{"type": "thinking" | "redacted_thinking"}, *_] | [{"type": "text", "citations": _}, *_]:
            return [{"role": "assistant", "content": data}]
        case {"type": "thinking", "thinking": str(thought)}:
            return [Excerpt(role="assistant", thinking=thought)]
        case [_, _, *_] if all(_is_call(item) and not _is_part_of_a_call(item) for item in data):
            return [Excerpt(tool_calls=data)]
    return data if isinstance(data, list) else [data]


def read(data: Fields) -> list[Update] | None:
    if str(data.get(CLASS)).endswith(("Delta", "DeltaMessage")):
        return [read_choice({}, {"delta": data})]
    calls = data["tool_calls"] if data.keys() == {"tool_calls"} else [data]
    if isinstance(calls, list) and calls and all(map(_is_call, calls)):
        is_numbered = len(calls) == 1 and calls[0].get("index") is not None
        part = "delta" if is_numbered or any(map(_is_part_of_a_call, calls)) else "message"
        update = read_choice({}, {part: Excerpt(tool_calls=calls)})
        return [update.model_copy(update={"remarks": ("only its calls",)})]
    if _is_message(data):
        beside = {key: data[key] for key in _BESIDE_A_MESSAGE if key in data}
        return [read_choice(beside, {"message": data}).model_copy(update={"remarks": ("only the message",)})]
    match data:
        case {"role": str()}:
            return None
        case {"message": dict(message)} if _is_message(message) or data.get("finish_reason"):
            return [read_choice({}, data)]
        case {"delta": dict(delta)} if "finish_reason" in data or not MESSAGE_FIELDS.isdisjoint(delta):
            return [read_choice({}, data)]
        case {"generated_text": str(generated), "details": {"finish_reason": reason}}:  # Text Generation Inference
            return [read_choice({}, {"text": generated, "finish_reason": reason})]
        case {"text": str(), "finish_reason": _} | {"token_ids": list()} | {"output_ids": list()}:
            return [read_choice({}, data)]
        case {"type": "text" | "output_text", "text": str(block)} if shows_models_syntax(block):
            return [read_choice({}, {"message": Excerpt(content=block)})]
    if isinstance(data.get("content"), str) and shows_models_syntax(data["content"]):
        return [read_choice({}, data | {"message": Excerpt(content=data["content"])})]
    if ending := _only_the_ending(data):
        return [ending]
    text = first(data, "text", "response", "generated_text")
    return [read_choice({}, data | {"text": text})] if isinstance(text, str) and shows_raw_output(text) else None


def _only_the_ending(data: Fields) -> Update | None:
    """Someone kept or wrote down how a reply ended, with counts and flags, and none of its text."""
    reason = first(data, *_ENDINGS)
    if not isinstance(reason, str):
        return None
    others = [value for key, value in data.items() if key not in (*_ENDINGS, "usage", "model", "id", CLASS)]
    if any(value and not isinstance(value, int | float) for value in others):
        return None
    shown = Excerpt({key: data[key] for key in ("content", "tool_calls") if key in data and not data[key]})
    return read_choice({"usage": data.get("usage")}, {"message": shown, "finish_reason": reason})


def _is_call(data: object) -> bool:
    """Whether data is an API's call and not a model's own JSON, judging by an ID or arguments held in a string."""
    call = fields_of(data)
    function = fields_of(call.get("function"))
    if isinstance(function.get("arguments"), str) or ("arguments" in function and "id" in call):
        return True
    if call.keys() == {"name", "arguments"} and "<|" in str(call["name"]):  # only a parser leaves a marker in a name
        return True
    arguments = call.get("args" if call.get("type") == "invalid_tool_call" else "arguments")
    if isinstance(arguments, str):
        is_function = str(call.get(CLASS)).endswith(("Function", "Call")) or call.keys() == {"name", "arguments"}
        return "call_id" in call or "args" in call or (is_function and (CLASS in call or arguments.startswith("{")))
    return call.get("type") == "tool_use" and "id" in call and "input" in call


def _is_part_of_a_call(data: object) -> bool:
    call = fields_of(data)
    if "Delta" in str(call.get(CLASS)):
        return True
    is_whole = at(call, "function", "name") and str(at(call, "function", "arguments")).rstrip().endswith("}")
    return call.get("index") is not None and not is_whole


def _is_message(data: Fields) -> bool:
    """Whether data is an assistant message, and not a model's JSON answer that has `reasoning` and `content`.

    With no role or other API field, one of those two must be null or empty, as it hardly would be in an answer.
    """
    if data.get("role") is not None:
        return data["role"] == "assistant" and len(data.keys() & MESSAGE_FIELDS) > 1
    if "reasoning_content" in data:
        return True
    if "content" not in data:
        return False
    thoughts = [data[name] for name in REASONING_FIELDS if name in data]
    return "tool_calls" in data or "finish_reason" in data or bool(thoughts and not all([data["content"], *thoughts]))


ADAPTER = Adapter(read)
