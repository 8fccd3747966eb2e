"""Ollama's `/api/chat` and `/api/generate`."""

from playground.sources.protocols.adapter import Adapter
from playground.sources.protocols.logprobs import logprob_entries
from playground.sources.protocols.message import read_message
from playground.sources.protocols.update import Fields, Update


def read(data: Fields) -> list[Update] | None:
    match data:
        case {"done": bool(), "message": dict(message)} | {"done_reason": _, "message": dict(message)}:
            output = read_message(message)
        case {"done": bool(), "response": str(text)} | {"done_reason": _, "response": str(text)}:
            thinking = {"thinking": data["thinking"]} if "thinking" in data else {}
            output = read_message({"content": text, **thinking}) | {"api": "completion"}
        case _:
            return None
    return [
        Update(
            **output,
            protocol="ollama",
            engine="ollama",
            model=data.get("model"),
            partial=data.get("done") is False,
            may_open=True,
            closes=data.get("done") is True,
            token_total=data.get("eval_count"),
            prompt_total=data.get("prompt_eval_count"),
            logprobs=logprob_entries(data),
            finish_reason=data.get("done_reason") or ("stop" if data.get("done") else None),
        )
    ]


ADAPTER = Adapter(read, protocol="ollama", place_of_reasoning="in `thinking`")
