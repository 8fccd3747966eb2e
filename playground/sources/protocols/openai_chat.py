"""`/v1/chat/completions` and `/v1/completions`, with the fields that vLLM, SGLang and llama.cpp add."""

from playground import limits
from playground.sources.protocols.adapter import Adapter
from playground.sources.protocols.logprobs import logprob_entries
from playground.sources.protocols.message import read_message
from playground.sources.protocols.update import Excerpt, Fields, Update, at, fields_of, first, items_of, totals
from playground.sources.server.engines import engine_of_reply


def read(response: Fields) -> list[Update] | None:
    choices = response.get("choices")
    if not isinstance(choices, list):
        return None
    if not choices:
        if response.get("error"):
            return None
        if response.get("object") == "chat.completion" or not response.keys() & {"object", "usage", "sglext"}:
            return None
        # A stream's last chunks have no choices: they bring the count of tokens, or all of SGLang's IDs at once.
        choices = [{"delta": {}} for _ in items_of(at(response, "sglext", "output_ids")) or [None]]
    for choice in choices:
        if not _is_choice(choice, response):
            return None
    shared = response if len(choices) == 1 else response | {"usage": None}  # usage counts all choices together
    return [read_choice(shared, choice, number) for number, choice in enumerate(choices)]


def _is_choice(choice: object, response: Fields) -> bool:
    match choice:
        case {"message": dict()} | {"delta": dict()} | {"finish_reason": _}:
            return True
        case {"text": str(), **others}:  # a quiz has `choices` with `text` too
            return bool(response.keys() & {"object", "model", "usage"}) or (len(response) == 1 and not others)
    return False


def read_choice(response: Fields, choice: Fields, number: int = 0) -> Update:
    fields = {**response, **fields_of(response.get("meta_info")), **choice}
    if fields.get("message") and not any(fields_of(fields.get("delta")).values()):
        fields.pop("delta", None)  # some servers put an empty one beside a whole message
    message = first(fields, "delta", "message")
    if message is None and isinstance(choice, Excerpt) and "text" not in choice:
        message = Excerpt()
    index = choice.get("index", number)
    if message is None:
        text = fields.get("text")
        output: Fields = {"api": "completion", "content": "" if text is None else text}
        partial = fields.get("finish_reason", "") is None
        output["may_open"] = True
    else:
        output = read_message(fields_of(message))
        partial = fields.get("delta") is not None
        output["may_open"] = partial and bool(at(message, "role"))  # some servers repeat the role in every delta
    prompt = first(fields, "prompt_text", "prompt")
    error = _error(fields)
    output["token_total"] = at(fields, "timings", "predicted_n")
    output |= totals(fields.get("usage"))
    return Update(
        **output,
        engine=engine_of_reply(fields),
        response_id=first(fields, "id", "request_id"),
        index=index,
        model=fields.get("model"),
        partial=partial,
        token_ids=_ids(fields, index),
        logprobs=logprob_entries(fields),
        prompt=prompt if isinstance(prompt, str) else None,
        prompt_ids=first(response, "prompt_token_ids")
        or choice.get("prompt_token_ids")
        or at(fields, "sglext", "input_ids"),
        finish_reason="error" if error else fields.get("finish_reason"),
        error=error,
        stop_reason=first(fields, "stop_reason", "matched_stop"),
    )


def _error(fields: Fields) -> str | None:
    """Returns the message of an `error` field, which gateways put beside the choices or inside one."""
    error = fields.get("error")
    return str(at(error, "message") or error)[: limits.ERROR_CHARACTERS] if error else None


def _ids(fields: Fields, index: object) -> list[int] | None:
    rows = items_of(at(fields, "sglext", "output_ids"))
    own = rows[index] if isinstance(index, int) and 0 <= index < len(rows) else None
    return first(fields, "token_ids", "response_token_ids", "output_ids") or own


ADAPTER = Adapter(read)
