"""The engines' native ways to generate, such as `/generate`, which return the output unsplit."""

from playground.sources.protocols.adapter import Adapter
from playground.sources.protocols.logprobs import logprob_entries
from playground.sources.protocols.openai_chat import read_choice
from playground.sources.protocols.update import Fields, Update, at, first


def read(data: Fields) -> list[Update] | None:
    match data:
        case {"meta_info": dict(facts)} if "finish_reason" in facts or data.keys() & {"text", "output_ids"}:
            return [_sglang(data | facts)]
        case {"content": str(), "stop": bool()} | {"content": str(), "stop_type": _}:
            return [_llama_cpp(data)]
        case {"outputs": [{"text": _}, *_] as outputs, "request_id": _} if all(isinstance(o, dict) for o in outputs):
            return [read_choice(data, output, number) for number, output in enumerate(outputs)]  # vLLM's RequestOutput
        case {"generated_text": [*_, {"content": str(text)}]}:  # a pipeline of transformers returns the whole chat
            return [Update(api="completion", content=text)]
    return None


def _sglang(fields: Fields) -> Update:
    """Reads SGLang's `/generate`. By default, each chunk repeats all that came before."""
    finish = fields.get("finish_reason")
    text = fields.get("text")
    return Update(
        api="completion",
        engine="sglang",
        response_id=fields.get("id"),
        index=fields.get("index") or 0,
        partial=fields.get("finish_reason", "") is None,
        may_open=True,
        repeats="so_far",
        content="" if text is None else text,
        token_ids=first(fields, "output_ids", "token_ids"),
        logprobs=logprob_entries(fields),
        token_total=fields.get("completion_tokens"),
        prompt_ids=fields.get("prompt_token_ids"),
        finish_reason=at(finish, "type") if isinstance(finish, dict) else finish,
        stop_reason=at(finish, "matched"),
    )


def _llama_cpp(fields: Fields) -> Update:
    """Reads llama.cpp's `/completion`."""
    how = "limit" if fields.get("stopped_limit") else "stop"
    ended = how if fields.get("stop") is True else None
    return Update(
        api="completion",
        engine="llama.cpp",
        index=fields.get("index") or 0,
        model=fields.get("model"),
        partial=fields.get("stop") is False,
        may_open=True,
        content=fields["content"],
        token_ids=fields.get("tokens"),
        logprobs=logprob_entries(fields),
        token_total=fields.get("tokens_predicted") or at(fields, "timings", "predicted_n"),
        prompt=fields["prompt"] if isinstance(fields.get("prompt"), str) else None,
        finish_reason=fields.get("stop_type") or ended,
        stop_reason=fields.get("stopping_word"),
    )


ADAPTER = Adapter(read)
