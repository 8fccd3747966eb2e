"""Reads a request that was pasted with its response, in any protocol. Only known fields are kept, so no API key is."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from playground.parsing.calls.tools import members_of
from playground.sampling import SAMPLING
from playground.sources.conversations.history import STORED_HISTORY, turns_of
from playground.sources.conversations.losses import own_losses
from playground.sources.conversations.turns import Turn
from playground.sources.exchanges.hidden_cut import reveal_cut
from playground.sources.protocols.message import text_in
from playground.sources.protocols.update import Fields, at, fields_of, first, items_of
from playground.sources.server.engines import engine_called
from playground.trace import RecordedRequest, Trace, TraceBuilder

# Each setting under the name that a trace gives it, with its names in other protocols.
_SETTINGS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(SAMPLING, ()),
    "max_tokens": ("max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens", "num_predict"),
    "stop": ("stop_sequences", "stopSequences"),
    "top_p": ("topP",),
    "top_k": ("topK",),
    "repetition_penalty": ("repeat_penalty",),
    "thinking_budget": ("thinking_token_budget", "budget_tokens", "thinkingBudget"),
    "response_format": ("structured_outputs", "guided_json", "json_schema", "format", "responseSchema"),
    "reasoning_effort": ("effort",),
    **dict.fromkeys(("seed", "frequency_penalty", "tool_choice"), ()),
    **dict.fromkeys(("chat_template_kwargs", "skip_special_tokens", "separate_reasoning", "reasoning_format"), ()),
    **dict.fromkeys(STORED_HISTORY, ()),
}
_GROUPS = ("extra_body", "options", "sampling_params", "generationConfig", "inferenceConfig", "thinking", "reasoning")
_SWITCH = {"True": True, "enabled": True, "False": False, "disabled": False}


@dataclass(frozen=True)
class Request:
    model: str | None
    prompt: str | None
    messages: list[Fields]
    tools: list[Fields] | None  # as the chat API declares them
    settings: Fields
    thinking: bool | None

    @property
    def has_history(self) -> bool:
        return any(turn.role == "assistant" for turn in self._turns())

    @property
    def has_broken_history(self) -> bool:
        return any(loss.is_certain for loss in own_losses(self._turns()))

    def _turns(self) -> list[Turn]:
        return turns_of(RecordedRequest(self.messages, settings=self.settings))

    def apply_to(self, trace: Trace) -> None:
        TraceBuilder(trace).set_request(messages=self.messages, tools=self.tools, thinking=self.thinking)
        TraceBuilder(trace).describe(model=trace.provenance.model or self.model)
        TraceBuilder(trace).set_request(settings=dict(self.settings))
        server = trace.server
        is_raw = server and server.api == "completion" and not engine_called(server.engine).templates_completions
        if is_raw and trace.prompt.text is None and trace.prompt.undecoded_ids is None:
            TraceBuilder(trace).set_prompt(text=self.prompt)
        TraceBuilder(trace).remark("with its request")
        reveal_cut(trace, self.settings.get("max_tokens"))


def read_request(value: object, was_sent: bool = False) -> Request | None:
    """Returns `value` as a `Request`, or None if it is not one.

    `was_sent` means that it is known to be a request, so a final assistant turn is a prefill and not the reply.
    """
    body = fields_of(value)
    if not _is_request(body, was_sent):
        return None
    try:  # a trace is saved as JSON, and a repr may hold what JSON cannot
        body = json.loads(json.dumps(body, default=str, allow_nan=False))
    except ValueError:
        return None
    fields = _with_groups_opened(body)
    settings = {name: first(fields, name, *others) for name, others in _SETTINGS.items()}
    model = first(body, "model", "modelId")
    prompt = first(body, "prompt", "text")
    declared = items_of(body.get("tools") or at(body, "toolConfig", "tools"))
    return Request(
        model=model if isinstance(model, str) else None,
        prompt=prompt if isinstance(prompt, str) else None,
        messages=_messages(body),
        tools=[tool for entry in declared for tool in _tools(fields_of(entry))] or None,
        settings={name: setting for name, setting in settings.items() if setting is not None},
        thinking=_thinking(fields),
    )


def _is_request(body: Fields, was_sent: bool) -> bool:
    match body:
        case {"messages": [*_, {"role": "assistant"}]}:  # a prefill, or else a conversation with its reply
            return was_sent or bool(body.keys() & {"stream", "max_tokens", "temperature", "continue_final_message"})
        case {"messages": [{"role": _}, *_]} | {"contents": [{"parts": _}, *_]} | {"sampling_params": dict()}:
            return True
        case {"chat_template_kwargs": dict()} | {"extra_body": dict()}:  # only the part that someone changed
            return True
        case {"model": str(), "messages": list()} | {"model": str(), "input": str() | list()}:
            return "output" not in body
        case {"prompt": str()}:
            return bool(body.keys() & {"model", "n_predict", "max_tokens"})
    return False


def _with_groups_opened(body: Fields) -> Fields:
    fields = dict(body)
    for group in (*_GROUPS, "thinkingConfig"):
        fields |= fields_of(fields.get(group))
    return fields


def _messages(body: Fields) -> list[Fields]:
    turns = first(body, "messages", "input", "contents")
    turns = [{"role": "user", "content": turns}] if isinstance(turns, str) else items_of(turns)
    system = text_in(first(body, "system", "instructions") or at(body, "systemInstruction", "parts"))
    messages = [turn for turn in turns if isinstance(turn, dict)]
    return [{"role": "system", "content": system}, *messages] if system else messages


def _tools(entry: Fields) -> Iterator[Fields]:
    """Yields the entry's tools in the chat API's form. Gemini's `parameters` are not JSON Schema, and are left out."""
    declarations = items_of(first(entry, "functionDeclarations", "function_declarations"))
    members = (first(dict(member), "function", "custom", "toolSpec") or member for member in members_of(entry))
    for tool in map(fields_of, declarations or members):
        schema = first(tool, "parametersJsonSchema", "parameters_json_schema", "input_schema")
        schema = schema or at(tool, "inputSchema", "json") or (None if declarations else tool.get("parameters"))
        function = {"name": first(tool, "name", "type"), "description": tool.get("description"), "parameters": schema}
        if isinstance(function["name"], str):
            yield {"type": "function", "function": {key: part for key, part in function.items() if part is not None}}


def _thinking(fields: Fields) -> bool | None:
    """Returns whether the request turns thinking on or off, or None. Of the efforts, only "none" counts, as off."""
    keywords = fields_of(fields.get("chat_template_kwargs"))
    switches: list[Any] = [keywords.get("enable_thinking"), keywords.get("thinking"), fields.get("think")]
    switches += [fields.get("enable_thinking"), at(fields, "thinking", "type")]
    if first(fields, "reasoning_effort", "effort") == "none":
        switches.append(False)
    return next((_SWITCH[str(switch)] for switch in switches if str(switch) in _SWITCH), None)
