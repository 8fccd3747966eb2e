"""What to send each engine, so that it returns token IDs and obeys the thinking switch."""

from typing import Any

from playground.parsing.format import Switch
from playground.parsing.registry import builtin_format, builtin_formats
from playground.sources.protocols.update import fields_of
from playground.sources.server.endpoint import ServerRequest
from playground.sources.server.engines import engine_called
from playground.sources.server.switches import always_thinks, is_mistral
from playground.sources.server.whole_request import WholeRequest
from playground.sources.suggest import suggest_parser
from playground.trace import Provenance, Trace

Body = dict[str, Any]

_ALTERNATIVES = 5
# In place of `/v1/completions`, where llama.cpp gives no IDs, and Ollama puts the chat template around the prompt.
RAW_ROUTES = {"llama.cpp": "/completion", "ollama": "/api/generate"}


def base_body(request: ServerRequest, model: str, engine: str | None) -> Body:
    body = {name: value for name, value in request.options.items() if value is not None}
    thinking = body.pop("thinking", None)
    if request.raw_prompt is not None and engine == "ollama":
        options = {"num_predict" if name == "max_tokens" else name: value for name, value in body.items()}
        return {"model": model, "prompt": request.raw_prompt, "raw": True, "think": False, "options": options}
    body |= {"model": model, "stream": True, "n": 1}
    if request.raw_prompt is not None:
        return body | {"prompt": request.raw_prompt}
    switch = {} if thinking is None else _thinking_fields(model, engine, thinking)
    if "chat_template_kwargs" in switch:
        switch["chat_template_kwargs"] |= body.get("chat_template_kwargs", {})
    return body | switch | {"messages": request.messages}


def extensions(engine: str | None, chat: bool) -> list[Body]:
    """Fields that ask for IDs, best first. A server that refuses one set gets the next, and in the end none."""
    counted: Body = {"stream_options": {"include_usage": True}}
    logprobs = {"logprobs": True, "top_logprobs": _ALTERNATIVES} if chat else {"logprobs": _ALTERNATIVES}
    ids: Body = counted | {"return_token_ids": True} | ({} if chat else {"skip_special_tokens": False})
    if engine == "vllm":
        prompt = {"return_prompt_text": True} if chat else {}
        return [ids | logprobs | prompt | {"return_tokens_as_token_ids": True}, ids, {}]
    if engine == "sglang" and chat:  # it refuses return_token_ids in a chat stream
        return [counted | {"return_input_ids_in_sglext": True, "return_output_ids_in_sglext": True}, {}]
    if engine == "llama.cpp" and chat:
        return [counted | logprobs | {"timings_per_token": True}, {}]
    if engine == "llama.cpp":
        markers = sorted({marker for format in builtin_formats() for marker in format.reasoning_markers})
        return [{"return_tokens": True, "n_probs": _ALTERNATIVES, "preserved_tokens": markers}, {}]
    if engine == "ollama":  # it sends no IDs, and alternatives could not be shown without them
        return [(counted if chat else {}) | {"logprobs": True}, {}]
    return [ids, {}]


def observers(engine: str | None, request: WholeRequest) -> list[Body]:
    """As `extensions`, for a request that is to stay as it is: only fields that change no output."""
    if request.protocol != "chat" or engine is None:
        return [{}]
    counted: Body = {"stream_options": {"include_usage": True}} if request.streams else {}
    own: dict[str, Body] = {
        "vllm": {"return_token_ids": True, "return_prompt_text": True},
        "sglang": {"return_input_ids_in_sglext": True, "return_output_ids_in_sglext": True},
        "llama.cpp": {} if request.streams else {"logprobs": True, "top_logprobs": _ALTERNATIVES},
    }
    return [*filter(None, [counted | own.get(engine, {})]), {}]


def with_thinking(request: WholeRequest, engine: str | None, thinking: bool) -> WholeRequest:
    fields = _thinking_fields(str(request.body.get("model")), engine, thinking, request.protocol)
    for name in fields.keys() & {"chat_template_kwargs", "reasoning", "output_config"}:  # they hold other settings too
        fields[name] = fields_of(request.body.get(name)) | fields[name]
    return request.updated(**fields)


def _thinking_fields(model: str, engine: str | None, thinking: bool, protocol: str | None = None) -> Body:
    if always_thinks(model) and engine != "ollama":
        return {}
    switch = builtin_format(
        "mistral" if is_mistral(model) else suggest_parser(Trace(provenance=Provenance(model=model)))
    ).switch
    # A name may mislead, as a fine-tune's does, and a template ignores a keyword that it does not read.
    usual = Switch(keywords=("enable_thinking", "thinking"))
    fields = engine_called(engine).switch_fields(switch or usual, thinking, protocol)
    if "chat_template_kwargs" in fields and isinstance((switch or usual).off, bool):
        fields["chat_template_kwargs"] |= dict.fromkeys(usual.keywords, thinking)
    return fields
