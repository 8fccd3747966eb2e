"""A served model's profile, from the server's own template and tokenizer."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from playground.errors import InputError
from playground.generation.served.sampling import Sampled, sample
from playground.generation.served.server import Server
from playground.generation.served.vocabulary import ServedVocabulary
from playground.generation.settings import SAMPLING, Settings
from playground.models.profile import Profile
from playground.parsing.infer import infer_parser
from playground.parsing.registry import builtin_format, sound_formats, turns
from playground.sources.server.connection import Refusal
from playground.sources.server.prompts import ids_in
from playground.sources.suggest import suggest_parser
from playground.templates.sandbox import STAND_IN_EOS, JinjaTemplate
from playground.trace import Prompt, Provenance, TokenizerFacts, Trace

_TAG = re.compile(r"</?[|｜]?[^\W\d][^\s<>\"']{0,60}>|\[/?[A-Z_]{3,30}\]")
_SAID = "Said earlier"
CHAT = [{"role": role, "content": _SAID if role == "assistant" else "Hello"} for role in ("user", "assistant", "user")]
# The server fits messages to its own template, so they keep the fields of OpenAI's API.
FIELDS_READ = "message.reasoning_content message.tool_calls"
SERVERS_DEFAULTS = {"do_sample": True, **dict.fromkeys(SAMPLING)}  # what is not sent is the server's to choose


@dataclass(frozen=True, eq=False)
class ServedProfile(Profile, ABC):
    server: Server

    @property
    def context_length(self) -> int | None:
        return self.server.context_length

    @cached_property
    def jinja(self) -> JinjaTemplate | None:
        """Only to be studied: the server renders the prompts."""
        tokens = (("bos_token", ""), ("eos_token", next(iter(self.vocabulary.end_of_turn), STAND_IN_EOS)))
        return JinjaTemplate(self.server.template, self.name, tokens) if self.server.template else None

    @abstractmethod
    def learn(self, ids: list[int]) -> None:
        """Make ready to spell these IDs."""

    @abstractmethod
    def sample(self, so_far: Trace, settings: Settings, most: int) -> Generator[Sampled, None, None]:
        """Go on from a trace. Where this ends with no finish before `most` tokens, ask again."""


@dataclass(frozen=True, eq=False)
class IdProfile(ServedProfile):
    """vLLM, SGLang and llama.cpp take token IDs, and give them back."""

    vocabulary: ServedVocabulary

    def learn(self, ids: list[int]) -> None:
        self.vocabulary.learn(ids)

    def sample(self, so_far: Trace, settings: Settings, most: int) -> Generator[Sampled, None, None]:
        output = so_far.output_ids or []
        return sample(self.server, [*(so_far.prompt_ids or ()), *output], len(output), settings, most)

    @cached_property
    def eos_ids(self) -> tuple[int, ...]:
        """The server may end a row at others too."""
        return tuple(self.vocabulary.added_tokens[text] for text in self.vocabulary.end_of_turn)

    def _render(self, messages: Sequence[Mapping[str, Any]], variables: dict[str, Any]) -> str:
        switches = {name: value for name, value in variables.items() if name != "tools"}
        body = {"messages": [*map(_for_api, messages)], "tools": variables.get("tools")}
        body = {name: value for name, value in (body | {"chat_template_kwargs": switches}).items() if value}
        if self.server.is_llama and isinstance(text := self.server.ask("/apply-template", body).get("prompt"), str):
            return self._start + text
        if not self.server.is_llama and (ids := ids_in(self.server.ask("/tokenize", body))):
            return self.vocabulary.text_for(ids)
        raise InputError(f"{self.server.connection.endpoint.name} did not render the prompt.")

    @cached_property
    def _start(self) -> str:
        """llama.cpp leaves the first token out of a rendered prompt, if its tokenizer would add that."""
        ids = ids_in(self.server.ask("/tokenize", {"content": "", "add_special": True})) or []
        return self.vocabulary.label(ids[0]) if ids else ""


def id_profile(server: Server) -> IdProfile:
    name = server.identity.model
    vocabulary = ServedVocabulary(server)
    profile = IdProfile(name, None, vocabulary, None, FIELDS_READ, SERVERS_DEFAULTS, "none", server)
    chat = ""
    with suppress(Refusal):  # a model with no template still takes a raw prompt
        chat = profile.render(CHAT)
    added = vocabulary.added_tokens = _marker_tokens(vocabulary, f"{server.template}\n{chat}")
    if server.template:
        parser = infer_parser(added_tokens=added, template=server.template, model=name)
    else:
        parser = parser_shown_by(name, chat, added)
    format = builtin_format(parser)
    after = (tag for tag in _TAG.findall(chat.partition(_SAID)[2].partition("Hello")[0]) if tag not in format.wrappers)
    if (end := next(after, "")) in added and end not in format.reasoning_markers:
        vocabulary.end_of_turn = [end]
        vocabulary.special_ids = [added[end]]
    return replace(profile, parser=parser)


def parser_shown_by(model: str, chat: str, added_tokens: dict[str, int]) -> str:
    """For a server that shows no Jinja template. `chat` is `CHAT` as it rendered that."""
    return suggest_parser(
        Trace(
            provenance=Provenance(model=model),
            prompt=Prompt(text=chat.rpartition("Hello")[2]),
            tokenizer=TokenizerFacts(added_tokens=added_tokens),
        )
    )


def _marker_tokens(vocabulary: ServedVocabulary, template: str) -> dict[str, int]:
    """No server lists its added tokens. These are the tags of any format, or of the template, that are one token."""
    written = [template, str(turns()), *(format.model_dump_json() for format in sound_formats())]
    tags = {*_TAG.findall("\n".join(written)), *turns().end_of_turn}
    tags |= {marker for format in sound_formats() for marker in format.reasoning_markers}
    return {token.piece: token.id for token in vocabulary.encode("\n".join(sorted(tags))) if token.piece in tags}


def _for_api(message: Mapping[str, Any]) -> dict[str, Any]:
    fields = dict(message)
    if reasoning := fields.get("reasoning_content"):
        fields["reasoning"] = reasoning  # as vLLM calls it
    if calls := fields.get("tool_calls"):
        fields["tool_calls"] = [*map(_with_written_arguments, calls)]
    return fields


def _with_written_arguments(call: Any) -> Any:
    match call:
        case {"function": {"arguments": dict(arguments)} as function}:
            return call | {"function": {**function, "arguments": json.dumps(arguments, ensure_ascii=False)}}
    return call
