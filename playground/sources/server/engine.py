"""The base class of serving engines. Each file in `engines/` overrides the defaults where its engine differs.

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
    """A POST request that makes the server generate."""

    route: str
    body: Fields
    # Sets of fields that ask for IDs or logprobs, best first. A server that refuses one gets the next, and then none.
    extras: tuple[Fields, ...] = ()


class RenderedPrompt(NamedTuple):
    text: str | None = None
    ids: list[int] | None = None


class Regenerated(NamedTuple):
    """The raw output of a second generation, run with no parser, as text or as IDs."""

    text: str | None = None
    ids: list[int] | None = None
    token_total: object = None


@dataclass(frozen=True)
class Signs:
    """How to recognise an engine."""

    # On a live server.
    owner: str | None = None  # `owned_by` in `/v1/models`
    version_at: tuple[str, str] | None = None  # a route, and the field of its reply
    # if set, a server that answers on that route is this engine, whatever its owner
    version_route_is_unique: bool = False
    # In a paste.
    reply_fields: frozenset[str] = frozenset()  # the fields that the engine adds to a chat or text completion
    reply_fields_are_shared: bool = False  # other engines send some of them too, so any other engine's sign wins
    fingerprint: str | None = None  # `system_fingerprint`, up to its first hyphen
    fingerprint_is_model: bool = False  # the engine puts the model's name in `system_fingerprint`
    response_id: re.Pattern[str] | None = None  # matches the engine's response IDs on `/v1/responses`
    log: re.Pattern[str] | None = None  # matches the engine's log or a traceback from it


@dataclass(frozen=True)
class Advice:
    """The wording of this engine's step in each kind of fix. Each field completes a sentence such as "vLLM: ..."."""

    higher_limit: str = "raise `max_tokens`"
    larger_context: str = "give the model a longer context"
    higher_server_limits: str = "give the model a longer context, and raise the server's own limit on tokens"
    without_budget: str = "we know of no thinking budget there"  # for an engine whose `budget_step` gives none
    # Where the steps for `/v1/messages` differ from what Anthropic's API documents.
    higher_limit_in_messages: str | None = None
    budget_in_messages: str | None = None
    no_stop: str = "leave `stop` out of the request"
    sampling: str = "send the card's `temperature`, `top_p`, `top_k` and `presence_penalty`"
    thinking_off: str = "send {}"  # `{}` is filled with the result of `spell_switch`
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
    """A serving engine. This base class is a server that speaks only OpenAI's API, and is used for unknown engines."""

    name = ""  # in traces and in `--engine`
    title = "An unknown engine"
    rank = 100  # its place in menus
    address = "localhost:8000"  # where it listens by default
    signs = Signs()
    advice = Advice()
    # The engine's own API, if it has one, as Ollama does. Then `advice` is for that API, and `advice_on_v1` for the
    # `/v1` routes.
    own_protocol: str | None = None
    advice_on_v1: Advice | None = None

    # The message fields from which the engine reads earlier reasoning in a chat completion. Its replies use the first.
    # Empty if we do not know.
    reasoning_fields: tuple[str, ...] = ()
    own_reasoning_field: str | None = None  # in `own_protocol`
    renamed_settings: ClassVar[Mapping[str, str]] = {}  # our name for a sampling setting -> the engine's name
    ignored_fields: tuple[str, ...] = ()  # chat completion fields that the engine accepts but ignores
    parser_on: ClassVar[Fields] = {"separate_reasoning": None, "include_reasoning": None}  # None takes a field out
    special_tokens_kept: ClassVar[Fields] = {}
    tokenize_field = "prompt"  # the field that holds the text in a `/tokenize` request

    ignores_model_name = False  # with one model loaded, the engine uses it whatever model is asked for
    needs_gguf = False  # its `serve_command` takes a GGUF file
    ignores_tool_choice = False
    hides_cut_in_responses = False  # on `/v1/responses`, an output cut by the token limit is reported as complete
    templates_completions = False  # it puts the chat template around a completion's prompt
    regenerates = False  # its replies may lack the raw output, and `regenerate` gets it

    def sampling(self, settings: Fields) -> Fields:
        """Returns the sampling settings under the engine's own names. Those not in `renamed_settings` are unchanged."""
        return {self.renamed_settings.get(name, name): value for name, value in settings.items()}

    def chat_extras(self) -> tuple[Fields, ...]:
        """Returns the `Post.extras` for a streamed chat completion that we build."""
        return (WITH_USAGE | {"return_token_ids": True},)

    def observing_fields(self, request: WholeRequest) -> Fields:
        """Returns fields that ask for IDs or logprobs in the user's own chat completion. None may change the output."""
        return {}

    def completion(self, prompt: str, settings: Fields) -> Post:
        """Builds a streamed completion request for a prompt that is already rendered."""
        body = self.sampling(settings) | {"prompt": prompt, "stream": True, "n": 1}
        return Post("/v1/completions", body, (WITH_USAGE | {"return_token_ids": True, "skip_special_tokens": False},))

    def takes_switch(self, model: str) -> bool:
        return not always_thinks(model)

    def switch_fields(self, switch: Switch, thinking: bool, protocol: str | None) -> Fields:
        """Returns the request fields that turn thinking on or off. Both our requests and our advice use them."""
        if is_effort(switch) or protocol == "ollama":
            return effort_fields(switch, thinking, protocol)
        return keyword_fields(switch, thinking)

    def spell_switch(self, switch: Switch, protocol: str | None) -> str:
        """Returns the setting that turns thinking off, as the user would type it."""
        return json.dumps(self.switch_fields(switch, False, protocol))[1:-1]

    def history_fields(self, replied_in: str | None) -> tuple[str, ...]:
        """Returns the fields from which the engine reads an earlier turn's reasoning.

        `replied_in` is the field that held the reply's reasoning, which shows what route was used.
        """
        return self.reasoning_fields

    def budget_step(self, format: Format) -> str | None:
        """Returns advice on setting a thinking budget, or None if the engine cannot force the closing marker."""
        return None

    def serve_command(self, model: str, format: Format, syntax: CallSyntax | None) -> str | None:
        """The command that serves a model with its reasoning and calls parsed, if there is one."""
        return None

    def chat_template(self, ask: Ask) -> Waiting[str | None]:
        yield from ()
        return None

    def prompt_of(self, ask: Ask, request: WholeRequest) -> Waiting[RenderedPrompt]:
        """Asks the server to render the request's prompt. For engines that send no prompt with their reply."""
        yield from ()
        return RenderedPrompt()

    def prompt_of_question(self, ask: Ask, body: Fields) -> Waiting[RenderedPrompt]:
        """As `prompt_of`, for a chat or completion body that we built."""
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
