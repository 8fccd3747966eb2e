"""Telling a server's response from other data, and whose it is."""

from typing import Any

from pydantic import ValidationError

from playground.sources.protocols.logprobs import logprob_entries
from playground.sources.protocols.wire import REASONING_FIELDS, Update
from playground.sources.suggest import markers_in_use
from playground.validation import explain

Fields = dict[str, Any]

_ENGINE_FIELDS = {
    "sglang": {"matched_stop", "meta_info", "sglext"},
    "llama.cpp": {"timings", "stop_type", "id_slot", "tokens_predicted"},
    "ollama": {"done", "done_reason"},
    "vllm": {"stop_reason", "prompt_logprobs", "kv_transfer_params", "token_ids", "prompt_token_ids"},
}
_FINGERPRINTS = {"vllm": "vllm", "fp_ollama": "ollama"}


class NoResponse(ValueError):
    """The data is sound, and may be anything: a request, or a model's own JSON answer."""


class ServerError(ValueError):
    def __init__(self, message: str) -> None:
        super().__init__(f"The server sent an error: {' '.join(message.split())}")


class PossibleServerError(ServerError, NoResponse):
    """`{"error": "..."}` is how Ollama fails, and also how a model may answer."""


def updates_of(value: object) -> list[Update]:
    """One for each choice of a response or chunk."""
    response = _unwrapped(value)
    choices = _choices(response)
    if choices is None:
        raise _why_no_response(response)
    shared = {key: field for key, field in response.items() if key != "usage" or len(choices) == 1}
    try:
        return [Update.model_validate(_flattened(shared, {"index": n} | choice)) for n, choice in enumerate(choices)]
    except ValidationError as error:
        raise ValueError(f"The response is malformed at {explain(error)}.") from None


def _unwrapped(value: object) -> Fields:
    """A line of a batch's output, or of a request log, holds the response in a field."""
    match value:
        case {"generated_text": [*_, {"content": str(text)}]}:  # a pipeline of transformers returns the whole chat
            return {"text": text, "finish_reason": ""}
        case {"response": {"body": dict(response)}} | {"response": dict(response)} | dict(response):
            return response
    return {}


def _why_no_response(data: Fields) -> ValueError:
    match data:
        case {"error": {"message": str(message)}} | {"object": "error", "message": str(message)}:
            return ServerError(message)
        case {"error": str(message)} | {"detail": str(message)}:
            return PossibleServerError(message)
        case {"code": int(), "message": str(message), "type": str()}:  # llama.cpp's `error:` event
            return PossibleServerError(message)
        case {"object": "chat.completion" | "chat.completion.chunk" | "text_completion"}:
            return ValueError("The response is malformed: it has no list of choices.")
        case {"version": _, "traces": list()}:
            return ValueError("The trace file is damaged: its `kind` is missing or wrong.")
        case {"object": "response"} | {"type": "response.created" | "message_start"} | {"type": "message", "usage": _}:
            return ValueError("This is from /v1/responses or /v1/messages. Paste a chat or text completion instead.")
    return NoResponse("This is no response of a known shape.")


def _choices(response: Fields) -> list[Fields] | None:
    match response:
        # A stream's last chunks have no choices: they bring the count of tokens, or all of SGLang's IDs at once.
        case {"choices": [], "sglext": {"output_ids": [_, *_] as rows}}:
            return [{"delta": {}} for _ in rows]
        case {"choices": []} if response.keys() & {"object", "usage", "sglext"}:
            return None if response.get("object") == "chat.completion" else [{"delta": {}}]
        case {"choices": [_, *_] as choices} | {"outputs": [_, *_] as choices, "request_id": _}:
            return list(choices) if all(_is_choice(choice, response) for choice in choices) else None
        case (
            {"meta_info": dict()}
            | {"done": bool(), "message": dict()}
            | {"done": bool(), "response": str()}
            | {"content": str(), "stop": bool()}
            | {"content": str(), "stop_type": _}
            | {"role": "assistant", "content": _}
            | {"role": "assistant", "tool_calls": _}
            | {"reasoning_content": _, "content": _}
            | {"message": {"role": "assistant"}}
            | {"delta": dict(), "finish_reason": _}
            | {"text": str(), "finish_reason": _}
            | {"token_ids": list()}
            | {"output_ids": list()}
        ):
            return [{"index": response.get("index", 0)}]
        case {"role": "system" | "developer" | "user" | "tool"}:
            return None
        case {"text": str(text)} | {"content": str(text)} | {"response": str(text)} | {"generated_text": str(text)}:
            return [{}] if markers_in_use().search(text) else None
    return None


def _is_choice(choice: object, response: Fields) -> bool:
    match choice:
        case {"message": dict()} | {"delta": dict()} | {"finish_reason": _}:
            return True
        case {"text": str(), **others}:  # a quiz has `choices` with `text` too
            return bool(response.keys() & {"object", "model", "usage"}) or (len(response) == 1 and not others)
    return False


def _flattened(response: Fields, choice: Fields) -> Fields:
    """Every level of a response in one dict, the inner ones winning, with what only their layout tells."""
    outer = response | _fields(response.get("meta_info")) | choice
    message = outer.get("delta", outer.get("message", outer if outer.keys() & {"role", "reasoning_content"} else None))
    sent = _with_parts_joined(_fields(response if message is None and "done" in response else message))
    fields = {
        key: field
        for level in (response, outer, sent)
        for key, field in level.items()
        if field is not None and (key not in REASONING_FIELDS or sent.get(key))
    }
    match fields:
        case {"sglext": {"output_ids": list(rows)}, "index": int(index)} if 0 <= index < len(rows):
            fields["output_ids"] = rows[index]
    if sent.get("function_call") and not sent.get("tool_calls"):  # as the API first had it
        fields["tool_calls"] = [sent["function_call"]]
    if fields.get("done") is True or fields.get("stop") is True:
        fields.setdefault("stop_type", "limit" if fields.get("stopped_limit") else "stop")
    unfinished = message is None and outer.get("finish_reason", "") is None
    return fields | {
        "api": "completion" if message is None else "chat",
        "engine": _engine(outer),
        "partial": unfinished or "delta" in fields or fields.get("done") is False or fields.get("stop") is False,
        "may_repeat": "meta_info" in response,
        "reasoning_field": next((name for name in REASONING_FIELDS if sent.get(name)), None),
        "empty_fields": [name for name in REASONING_FIELDS if name in sent and not sent[name]],
        "prompt": fields["prompt"] if isinstance(fields.get("prompt"), str) else None,
        "logprobs": logprob_entries(fields),
    }


def _with_parts_joined(message: Fields) -> Fields:
    """`content` may be a list of parts, among which Mistral's API puts the reasoning."""
    if not isinstance(parts := message.get("content"), list):
        return message
    thoughts = [part.get("thinking") for part in parts if _fields(part).get("type") == "thinking"]
    answer = [part for part in parts if _fields(part).get("type") != "thinking"]
    return message | {"content": _text_of(answer)} | ({"thinking": _text_of(thoughts)} if thoughts else {})


def _text_of(part: object) -> str:
    match part:
        case str(text) | {"text": str(text)}:
            return text
        case list(parts):
            return "".join(map(_text_of, parts))
    raise ValueError("The response's `content` has a part that is neither text nor thinking.")


def _engine(fields: Fields) -> str | None:
    by_fields = (engine for engine, own in _ENGINE_FIELDS.items() if not fields.keys().isdisjoint(own))
    return _FINGERPRINTS.get(str(fields.get("system_fingerprint")).partition("-")[0]) or next(by_fields, None)


def _fields(value: object) -> Fields:
    return value if isinstance(value, dict) else {}
