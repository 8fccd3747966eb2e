"""Jobs on Ollama, which takes and gives only text. It does show the model's vocabulary, so IDs are looked up here."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from tokenizers import Tokenizer, pre_tokenizers

from playground.errors import InputError
from playground.generation.prompt import encode_continuation
from playground.generation.rows import RowFinish
from playground.generation.served.profile import CHAT, FIELDS_READ, SERVERS_DEFAULTS, ServedProfile, parser_shown_by
from playground.generation.served.sampling import Sampled, sampling_fields, updates_in
from playground.generation.served.server import Server
from playground.generation.settings import Settings
from playground.gguf_models.header import GgufHeader, Unsupported
from playground.gguf_models.tokenizer import Tokens
from playground.models.runners.choice import ALTERNATIVES, ChosenToken
from playground.parsing.format import Switch
from playground.parsing.registry import builtin_format
from playground.sources.protocols.update import Fields, Logprob, Update, at, fields_of
from playground.sources.server.connection import Refusal
from playground.trace import Trace
from playground.trace.record import REPLACEMENT
from playground.vocabulary import Vocabulary

_STAND_IN_RULES = {"tokenizer.ggml.pre": "gpt-4o"}
_SPARE_TOKENS = 16
_TO_BYTE_LEVEL = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
_last_vocabulary: "dict[tuple[str, str], OllamaVocabulary]" = {}


class OllamaVocabulary(Vocabulary):
    infers_ids = True

    def __init__(self, metadata: Fields) -> None:
        tokens = Tokens(GgufHeader(metadata, {}))
        super().__init__(_tokenizer(metadata), None, [tokens.pieces[token_id] for token_id in tokens.eos_ids])
        self.bos = tokens.forced_bos or ""  # Ollama puts it before every prompt

    def id_of(self, text: str | None) -> int | None:
        """Of the one token that is this text. Ollama spells part of a character U+FFFD, which tells nothing."""
        if not text or REPLACEMENT in text:
            return None
        byte_level = "".join(part for part, _ in _TO_BYTE_LEVEL.pre_tokenize_str(text))
        for piece in text, byte_level, text.replace(" ", "▁"), f"<0x{ord(text[0]):02X}>":
            token_id = self.tokenizer.token_to_id(piece)
            if token_id is not None and self.lookup(token_id)[1] == text.encode():
                return int(token_id)
        return None


def _tokenizer(metadata: Fields) -> Tokenizer:
    """Many of Ollama's models name no rules for cutting words. It is sent only text, so others do no harm there."""
    try:
        return Tokens(GgufHeader(metadata, {})).tokenizer()
    except Unsupported:
        return Tokens(GgufHeader(metadata | _STAND_IN_RULES, {})).tokenizer()


@dataclass(frozen=True, eq=False)
class OllamaProfile(ServedProfile):
    vocabulary: OllamaVocabulary

    def learn(self, ids: list[int]) -> None:
        """The whole vocabulary is here already."""

    def sample(self, so_far: Trace, settings: Settings, most: int) -> Generator[Sampled, None, None]:
        tokens = so_far.tokens or []
        if tokens and tokens[-1].partial:
            raise InputError("Ollama takes only text, so it cannot go on from inside a character. Branch before it.")
        options = sampling_fields(settings, len(tokens))
        if "repetition_penalty" in options:
            options["repeat_penalty"] = options.pop("repetition_penalty")
        # Our own count ends the row, and Ollama's may run ahead of it. So its `length` means a full context.
        options["num_predict"] = 2 * most + _SPARE_TOKENS
        body = {
            "model": self.name,
            "prompt": (so_far.prompt.text or "").removeprefix(self.vocabulary.bos) + (so_far.text or ""),
            "options": options,
            "stream": True,
            "raw": True,
            "think": False,  # or it would take the markers out, even in raw mode
            "truncate": False,  # or it would silently drop the start of a long thought
            "shift": False,  # and likewise once the context is full
            "logprobs": True,
            "top_logprobs": ALTERNATIVES,
        }
        try:
            yield from self._stream(body)
        except Refusal as refusal:
            if "context length" not in str(refusal):
                raise
            raise InputError(
                f"The prompt and the output so far do not fit the context that Ollama gives {self.name}. "
                "Raise `num_ctx` in its Modelfile, or start Ollama with a larger OLLAMA_CONTEXT_LENGTH."
            ) from None

    def _stream(self, body: Fields) -> Generator[Sampled, None, None]:
        """Ollama never sends the token that ends a turn, and none is written for it."""
        connection = self.server.connection
        with closing(connection.events(f"{connection.endpoint.root_path}/api/generate", body)) as events:
            for event in events:
                if event is None:
                    yield Sampled([])
                    continue
                for update in updates_in(event.data):
                    yield Sampled(self._choices(update))
                    if update.finish_reason in ("stop", "length"):
                        yield Sampled([], RowFinish(update.finish_reason))
                        return
        raise InputError(
            "Ollama ended the stream before the output was finished, as it does when a model repeats a token 30 times."
        )

    def _choices(self, update: Update) -> list[ChosenToken]:
        """Its logprobs spell each token. Where they do not add up to the text, that is encoded and has no figures."""
        choices = [choice for entry in update.logprobs if (choice := self._choice(entry))]
        if "".join(self.vocabulary.label(choice.id) for choice in choices) == update.content:
            return choices
        return [ChosenToken(token_id) for token_id in encode_continuation(self.vocabulary, update.content)]

    def _choice(self, entry: Logprob) -> ChosenToken | None:
        token_id = self.vocabulary.id_of(entry.token)
        if token_id is None:
            return None
        others = ((self.vocabulary.id_of(other.token), other.probability) for other in entry.top_logprobs or ())
        alternatives = [(other, chance) for other, chance in others if other is not None and chance is not None]
        return ChosenToken(token_id, entry.probability, alternatives=alternatives)

    def _render(self, messages: Sequence[Mapping[str, Any]], variables: dict[str, Any]) -> str:
        body = {
            "messages": [*map(_for_api, messages)],
            "tools": variables.get("tools"),
            "think": variables.get("think"),
            "stream": False,
            "truncate": False,
            "_debug_render_only": True,
            "options": {"num_predict": 1},  # a release that does not know that field would generate
        }
        prompt = at(self.server.ask("/api/chat", body), "_debug_info", "rendered_template")
        if not isinstance(prompt, str):
            raise InputError("This release of Ollama does not show its prompts, which a job needs. Upgrade it.")
        return self.vocabulary.bos + prompt

    @cached_property
    def switch(self) -> Switch | None:
        """Ollama has one, `think`, which takes a level where the model cannot skip its thought."""
        own = builtin_format(self.parser).switch
        switch = (own if own and own.only_lowers else Switch(keywords=("think",))).model_copy(
            update={"keywords": ("think",)}
        )
        with suppress(Refusal):  # as for a model that cannot think
            if self._render(CHAT, {"think": switch.on}) != self._render(CHAT, {"think": switch.off}):
                return switch
        return None


def ollama_profile(server: Server) -> OllamaProfile:
    name = server.identity.model
    vocabulary = _vocabulary(server)
    profile = OllamaProfile(name, None, vocabulary, None, FIELDS_READ, SERVERS_DEFAULTS, "none", server)
    chat = ""
    with suppress(Refusal):  # a model with no template still takes a raw prompt
        chat = profile.render(CHAT)
    return replace(profile, parser=parser_shown_by(name, chat, vocabulary.added_tokens))


def _vocabulary(server: Server) -> OllamaVocabulary:
    """The last is kept: it takes megabytes and a second or two, and the page connects anew for each job."""
    shown = server.ask("/api/show", {})
    release = (server.identity.model, str(shown.get("modelfile")))  # a Modelfile names its weights by their hash
    if vocabulary := _last_vocabulary.get(release):
        return vocabulary
    metadata = fields_of(server.ask("/api/show", {"verbose": True}).get("model_info"))
    try:
        vocabulary = OllamaVocabulary(metadata)
    except Unsupported as error:
        name = server.identity.model
        raise InputError(f"Ollama shows no vocabulary of {name} that a job can use: {error}.") from None
    _last_vocabulary.clear()
    _last_vocabulary[release] = vocabulary
    return vocabulary


def _for_api(message: Mapping[str, Any]) -> dict[str, Any]:
    names = {"reasoning_content": "thinking", "name": "tool_name"}
    return {names.get(name, name): value for name, value in message.items()}
