"""What we can know of a serving engine. Each file in `engines/` says where one engine differs from these defaults.

An engine does no HTTP. It makes bodies, and where it has to look something up, it is handed the client's `ask`.
Routes are written from the server's root, as in `/v1/completions` and `/props`.
"""

import json
import re
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import ClassVar, NamedTuple, TypeVar

from playground.gguf_models.source import find_source
from playground.parsing.calls.syntax import CallSyntax
from playground.parsing.format import Format, Switch
from playground.sources.protocols.update import Fields
from playground.sources.server.switches import always_thinks, effort_fields, is_effort, keyword_fields
from playground.sources.server.whole_request import WholeRequest

T = TypeVar("T")
# A call to a server, used with `yield from`. It yields four times a second until the answer comes; closing it hangs up.
Waiting = Generator[None, None, T]
# Takes a route, and a body to POST with the model's name added, or None for a GET.
Ask = Callable[[str, Fields | None], Waiting[Fields]]

ALTERNATIVES = 5  # for each token, from the engines that give any
WITH_USAGE: Fields = {"stream_options": {"include_usage": True}}


class Post(NamedTuple):
    """A request that generates."""

    route: str
    body: Fields
    # Sets of fields that ask for IDs or logprobs, best first. A server that refuses one gets the next, and then none.
    extras: tuple[Fields, ...] = ()


class RenderedPrompt(NamedTuple):
    text: str | None = None
    ids: list[int] | None = None


class Regenerated(NamedTuple):
    """An output that no parser has seen, as text or as IDs."""

    text: str | None = None
    ids: list[int] | None = None
    token_total: object = None


@dataclass(frozen=True)
class Signs:
    """How to recognise an engine."""

    # On a live server.
    owner: str | None = None  # `owned_by` in `/v1/models`
    version_at: tuple[str, str] | None = None  # a route, and the field of its reply
    version_route_is_unique: bool = False  # so that a server which answers there is this engine, whatever its owner
    # In a paste.
    reply_fields: frozenset[str] = frozenset()  # that it adds to a chat or text completion
    reply_fields_are_shared: bool = False  # others send some of them too, so any other engine's sign overrules them
    fingerprint: str | None = None  # `system_fingerprint`, up to its first hyphen
    fingerprint_is_model: bool = False  # it repeats the model's name there
    response_id: re.Pattern[str] | None = None  # on `/v1/responses`
    log: re.Pattern[str] | None = None  # in its log or a traceback


@dataclass(frozen=True)
class Advice:
    """The step that a finding's fix gives for each need. Each completes a sentence such as "vLLM: ..."."""

    higher_limit: str = "raise `max_tokens`"
    larger_context: str = "give the model a longer context"
    higher_server_limits: str = "give the model a longer context, and raise the server's own limit on tokens"
    without_budget: str = "we know of no thinking budget there"  # for an engine whose `budget_step` gives none
    # Where the steps for `/v1/messages` differ from what Anthropic's API documents.
    higher_limit_in_messages: str | None = None
    budget_in_messages: str | None = None
    no_stop: str = "leave `stop` out of the request"
    sampling: str = "send the card's `temperature`, `top_p`, `top_k` and `presence_penalty`"
    thinking_off: str = "send {}"  # around what `spell_switch` gives
    whole_response: str = 'send `"stream": false`'
    one_token_a_delta: str | None = None  # by default, `whole_response`
    keep_special_tokens: str = "turn on its reasoning parser, so that it splits before it drops them"
    raw_output: str = "send the rendered prompt to `/v1/completions`"
    unparsed_output: str | None = None  # a way to `raw_output` that runs no parser; by default, the same
    enforce_tool_choice: str | None = None  # by default, `raw_output`
    grammar_after_reasoning: str = "drop `response_format`, or turn thinking off with it"
    reasoning_parser: str = "turn on its reasoning parser, with the model's own chat template"
    tool_parser: str = "turn on its tool parser, with the model's own chat template"
    own_template: str = "use the model's own chat template"


class Engine:
    """As it stands, this is a server that only speaks OpenAI's API, which is how we treat one that we do not know."""

    name = ""  # in traces and in `--engine`
    title = "An unknown engine"
    rank = 100  # its place in menus
    address = "localhost:8000"  # where it listens by default
    signs = Signs()
    advice = Advice()
    # An API of its own, such as Ollama's. Then `advice` is for that one, and `advice_on_v1` for the others.
    own_protocol: str | None = None
    advice_on_v1: Advice | None = None

    # Where a chat completion's history may hold reasoning. It replies in the first. Empty where we do not know.
    reasoning_fields: tuple[str, ...] = ()
    own_reasoning_field: str | None = None  # in `own_protocol`
    renamed_settings: ClassVar[Mapping[str, str]] = {}  # its names for the sampling settings that we call otherwise
    ignored_fields: tuple[str, ...] = ()  # that it accepts in a chat completion, and does not read
    parser_on: ClassVar[Fields] = {"separate_reasoning": None, "include_reasoning": None}  # None takes a field out
    special_tokens_kept: ClassVar[Fields] = {}
    tokenize_field = "prompt"  # that holds the text for `/tokenize`

    ignores_model_name = False  # with one model loaded, it answers with that one whichever is asked for
    needs_gguf = False  # its `serve_command` takes a GGUF file
    ignores_tool_choice = False
    hides_cut_in_responses = False  # on `/v1/responses`, it calls an output complete that the token limit cut
    templates_completions = False  # it puts the chat template around a completion's prompt
    regenerates = False  # its replies may lack the raw output, and `regenerate` gets it

    def sampling(self, settings: Fields) -> Fields:
        """Our sampling settings as it takes them. One that it does not rename is sent as it is."""
        return {self.renamed_settings.get(name, name): value for name, value in settings.items()}

    def chat_extras(self) -> tuple[Fields, ...]:
        """For a streamed chat completion that we wrote."""
        return (WITH_USAGE | {"return_token_ids": True},)

    def observing_fields(self, request: WholeRequest) -> Fields:
        """As `chat_extras`, for the user's own chat completion. So none of them may change its output."""
        return {}

    def completion(self, prompt: str, settings: Fields) -> Post:
        """Goes on from a prompt that is already rendered."""
        body = self.sampling(settings) | {"prompt": prompt, "stream": True, "n": 1}
        return Post("/v1/completions", body, (WITH_USAGE | {"return_token_ids": True, "skip_special_tokens": False},))

    def takes_switch(self, model: str) -> bool:
        return not always_thinks(model)

    def switch_fields(self, switch: Switch, thinking: bool, protocol: str | None) -> Fields:
        """What turns thinking on or off. What we send and what we advise both come from here."""
        if is_effort(switch) or protocol == "ollama":
            return effort_fields(switch, thinking, protocol)
        return keyword_fields(switch, thinking)

    def spell_switch(self, switch: Switch, protocol: str | None) -> str:
        """Thinking off, as the user would type it."""
        return json.dumps(self.switch_fields(switch, False, protocol))[1:-1]

    def history_fields(self, replied_in: str | None) -> tuple[str, ...]:
        """Where it reads an earlier turn's reasoning, on the route whose reply had its reasoning in `replied_in`."""
        return self.reasoning_fields

    def budget_step(self, format: Format) -> str | None:
        """How to set a thinking budget, if it can force the closer."""
        return None

    def serve_command(self, model: str, format: Format, syntax: CallSyntax | None) -> str | None:
        """The command that serves a model with its reasoning and calls parsed, if there is one."""
        return None

    def chat_template(self, ask: Ask) -> Waiting[str | None]:
        yield from ()
        return None

    def prompt_of(self, ask: Ask, request: WholeRequest) -> Waiting[RenderedPrompt]:
        """For an engine that sends no prompt with its reply, but renders one when asked."""
        yield from ()
        return RenderedPrompt()

    def prompt_of_question(self, ask: Ask, body: Fields) -> Waiting[RenderedPrompt]:
        """As `prompt_of`, for a chat or a completion that we wrote."""
        yield from ()
        return RenderedPrompt()

    def regenerate(self, ask: Ask, prompt: str, request: WholeRequest) -> Waiting[Regenerated]:
        """Generates again from the request's prompt and seed, with no parser."""
        yield from ()
        return Regenerated()

    def own_stops(self, ask: Ask) -> Waiting[list[str]]:
        """The stop strings that the server applies to a request that has none."""
        yield from ()
        return []


def ids_in(reply: Fields) -> list[int] | None:
    ids = reply.get("tokens")
    return ids if isinstance(ids, list) and all(type(token_id) is int for token_id in ids) else None


def gguf_file(model: str) -> str | None:
    source = find_source(model)
    return str(source.first_file.absolute()) if source else None


def short_name(model: str) -> str:
    """The last part of a model's name, in characters that need no quoting in a shell."""
    return re.sub(r"[^A-Za-z0-9._]+", "-", PureWindowsPath(model).name.removesuffix(".gguf")).strip("-.") or "model"
