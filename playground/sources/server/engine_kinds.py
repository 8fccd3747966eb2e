"""Base classes of the engines that can run jobs, by whether they continue an output from IDs or from text.

`generation/served/` has a profile for each of the two.
"""

import json
import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from playground import limits
from playground.parsing.calls.syntax import CallSyntax
from playground.parsing.format import Format
from playground.sources.protocols.update import Fields
from playground.sources.server.engine import (
    ALTERNATIVES,
    Advice,
    Ask,
    Engine,
    Post,
    RenderedPrompt,
    Waiting,
    gguf_file,
    ids_in,
)

Messages = Sequence[Mapping[str, Any]]


class Capacity(NamedTuple):
    context_length: int | None
    rows_at_once: int


class Stretch(NamedTuple):
    """How one unstreamed reply ended, and how fast it was generated."""

    finish: Literal["stop", "length"] | None  # None if the reply only reached the number of tokens that we asked for
    seconds_per_token: float = 0.0


class JobEngine(Engine, ABC):
    """An engine that can run jobs: samples, branches and early answers."""

    @property
    def runner(self) -> str:
        """The name that a trace records as its runner, such as "vLLM server"."""
        return f"{self.title} server"

    @abstractmethod
    def capacity(self, ask: Ask, listed: Fields) -> Waiting[Capacity]:
        """Returns the context length and how many rows can run at once. `listed` is the model's `/v1/models` entry."""

    @abstractmethod
    def render(self, ask: Ask, messages: Messages, variables: Fields) -> Waiting[RenderedPrompt]:
        """The prompt as text or as IDs. `variables` are the template's: `tools`, and the thinking switch."""

    def explain_refusal(self, said: str, model: str) -> str | None:
        """Returns a plainer message for the server's error `said`, or None if there is none."""
        return None


class IdEngine(JobEngine):
    """An engine that takes and returns token IDs. The defaults are vLLM's routes, which other engines also offer."""

    # Set for an engine whose streams omit IDs. It is then asked for unstreamed replies of this many tokens each.
    stretch_tokens: int | None = None

    def capacity(self, ask: Ask, listed: Fields) -> Waiting[Capacity]:
        yield from ()
        return Capacity(positive_count(listed.get("max_model_len")), limits.SERVER_ROWS)

    def render(self, ask: Ask, messages: Messages, variables: Fields) -> Waiting[RenderedPrompt]:
        reply = yield from ask("/tokenize", chat_to_render(messages, variables))
        return RenderedPrompt(ids=ids_in(reply))

    def start_token(self, ask: Ask) -> Waiting[int | None]:
        """The ID that belongs before a prompt which `render` gave as text."""
        yield from ()
        return None

    def continuation(self, ids: list[int], settings: Fields, most: int) -> Post:
        body = self.sampling(settings) | {"prompt": ids, "max_tokens": most, "stream": True, "return_token_ids": True}
        return Post("/v1/completions", body, ({"logprobs": ALTERNATIVES, "return_tokens_as_token_ids": True},))

    def read_stretch(self, reply: Fields, finish_reason: str | None) -> Stretch:
        return Stretch(None if finish_reason == "length" else "stop")


class TextEngine(JobEngine):
    """An engine that takes and returns only text. We look up the IDs in the vocabulary that it shows."""

    switch_keyword: str  # the variable of `render` that turns thinking on and off
    how_to_replace_template: str  # a sentence, for the fixes that `check` gives
    when_cut_short = ""  # a known reason for a stream that ends early, as the end of a sentence

    @abstractmethod
    def continuation(self, text: str, settings: Fields, most: int) -> Post:
        """Builds the request that continues `text`. The reply must end with `length` only if the context is full."""

    @abstractmethod
    def weights_key(self, ask: Ask) -> Waiting[str]:
        """Returns a cache key that changes when the model's weights change, and is quick to get."""

    @abstractmethod
    def gguf_metadata(self, ask: Ask) -> Waiting[Fields]:
        """Returns the model's GGUF metadata, including the whole vocabulary."""


class NamedParserEngine(IdEngine):
    """An engine whose reasoning and tool parsers are chosen by name at launch. Formats and call syntaxes list them."""

    command: str  # the launch command, up to the model's name
    reasoning_flag = "--reasoning-parser"
    tool_flags = "--tool-call-parser"
    ignored_fields = ("n_predict",)
    special_tokens_kept: ClassVar[Fields] = {"skip_special_tokens": False}
    advice = Advice(
        one_token_a_delta='send `"stream": false`, or keep `--stream-interval` at 1 and speculative decoding off',
        keep_special_tokens="send `skip_special_tokens=False` with the request",
        unparsed_output='send the rendered prompt to `/v1/completions` with `"skip_special_tokens": false`',
        own_template="start with the model's own template, or one that renders them, as `--chat-template`",
    )

    def sampling(self, settings: Fields) -> Fields:
        fields = super().sampling(settings)
        if fields.get("top_k") == 0:  # SGLang refuses 0, and both take -1 for off
            fields["top_k"] = -1
        return fields

    def reasoning_parsers(self, format: Format) -> tuple[str, ...]:
        names: tuple[str, ...] = getattr(format, self.name, ())
        return names

    def serve_command(self, model: str, format: Format, syntax: CallSyntax | None) -> str | None:
        flags = []
        if names := self.reasoning_parsers(format):
            flags += [self.reasoning_flag, names[0]]
        tool_parsers = syntax.tool_parsers(self.name) if syntax else ()
        if tool_parsers:
            flags += [*shlex.split(self.tool_flags), tool_parsers[0]]
        return shlex.join([*shlex.split(self.command), gguf_file(model) or model, *flags]) if flags else None


def positive_count(value: object) -> int | None:
    return value if type(value) is int and value > 0 else None


def chat_to_render(messages: Messages, variables: Fields) -> Fields:
    """The body of a chat completion, with no field that is empty."""
    body = {
        "messages": [_openai_message(message) for message in messages],
        "tools": variables.get("tools"),
        "chat_template_kwargs": {name: value for name, value in variables.items() if name != "tools"},
    }
    return {name: value for name, value in body.items() if value}


def _openai_message(message: Mapping[str, Any]) -> Fields:
    fields = dict(message)
    if reasoning := fields.get("reasoning_content"):
        fields["reasoning"] = reasoning  # engines read one name or the other
    if calls := fields.get("tool_calls"):
        fields["tool_calls"] = [_with_arguments_as_text(call) for call in calls]
    return fields


def _with_arguments_as_text(call: Any) -> Any:
    match call:
        case {"function": {"arguments": dict(arguments)} as function}:
            return call | {"function": {**function, "arguments": json.dumps(arguments, ensure_ascii=False)}}
    return call
