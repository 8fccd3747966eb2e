"""Jobs on an engine that takes and returns only text. IDs are looked up locally, in the vocabulary that it serves."""

from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property

from tokenizers import Tokenizer, pre_tokenizers

from playground.errors import InputError
from playground.generation.prompt import encode_continuation
from playground.generation.rows import RowFinish
from playground.generation.served.profile import (
    FIELDS_READ,
    SAMPLE_CHAT,
    SERVERS_DEFAULTS,
    NewTokens,
    ServedProfile,
    parser_shown_by,
)
from playground.gguf_models.header import GgufHeader, Unsupported
from playground.gguf_models.tokenizer import Tokens
from playground.models.runners.choice import ChosenToken
from playground.parsing.format import Switch
from playground.parsing.registry import builtin_format
from playground.sources.protocols.update import Fields, Logprob, Update
from playground.sources.server.client import Client, updates_in
from playground.sources.server.connection import Refusal
from playground.sources.server.engine_kinds import Capacity, Messages, TextEngine
from playground.trace import Trace
from playground.trace.record import REPLACEMENT
from playground.vocabulary import Vocabulary

_STAND_IN_RULES = {"tokenizer.ggml.pre": "gpt-4o"}
_TO_BYTE_LEVEL = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
_last_vocabulary: "dict[tuple[str, str], GgufVocabulary]" = {}


class GgufVocabulary(Vocabulary):
    infers_ids = True

    def __init__(self, metadata: Fields) -> None:
        tokens = Tokens(GgufHeader(metadata, {}))
        super().__init__(_tokenizer(metadata), None, [tokens.pieces[token_id] for token_id in tokens.eos_ids])
        self.bos = tokens.forced_bos or ""  # the server puts it before every prompt

    def id_of(self, text: str | None) -> int | None:
        """The ID of the single token with this text, or None.

        A text with U+FFFD, for part of a character, gives None.
        """
        if not text or REPLACEMENT in text:
            return None
        byte_level = "".join(part for part, _ in _TO_BYTE_LEVEL.pre_tokenize_str(text))
        for piece in text, byte_level, text.replace(" ", "▁"), f"<0x{ord(text[0]):02X}>":
            token_id = self.tokenizer.token_to_id(piece)
            if token_id is not None and self.lookup(token_id)[1] == text.encode():
                return int(token_id)
        return None


def _tokenizer(metadata: Fields) -> Tokenizer:
    """The tokenizer from GGUF metadata, with stand-in pre-tokenizer rules if the model's own are unknown.

    The server is sent only text, so the stand-in does not change what the model reads.
    """
    try:
        return Tokens(GgufHeader(metadata, {})).tokenizer()
    except Unsupported:
        return Tokens(GgufHeader(metadata | _STAND_IN_RULES, {})).tokenizer()


@dataclass(frozen=True, eq=False)
class TextProfile(ServedProfile):
    vocabulary: GgufVocabulary
    engine: TextEngine

    def _sample(self, so_far: Trace, sampling: Fields, most: int) -> Generator[NewTokens, None, None]:
        """Stream a continuation of the text so far. The server sends no end-of-turn token, and none is added."""
        title = self.engine.title
        if so_far.tokens and so_far.tokens[-1].partial:
            raise InputError(f"{title} takes only text, so it cannot go on from inside a character. Branch before it.")
        text = (so_far.prompt.text or "").removeprefix(self.vocabulary.bos) + (so_far.text or "")
        with closing(self.client.send(self.engine.continuation(text, sampling, most))) as arrivals:
            for arrival in arrivals:
                if arrival is None:
                    yield NewTokens([])
                    continue
                for update in updates_in(arrival.data):
                    yield NewTokens(self._choices(update))
                    if update.finish_reason in ("stop", "length"):
                        yield NewTokens([], RowFinish(update.finish_reason))
                        return
        raise InputError(f"{title} ended the stream before the output was finished{self.engine.when_cut_short}.")

    def _choices(self, update: Update) -> list[ChosenToken]:
        """The tokens of an update, from its logprobs. If those do not spell its text, the text is encoded, unscored."""
        choices = [choice for choice in map(self._choice, update.logprobs) if choice]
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

    def _render(self, messages: Messages, variables: Fields) -> str:
        prompt = self.client.connection.wait(self.engine.render(self.client.ask, messages, variables))
        return self.vocabulary.bos + (prompt.text or "")

    @cached_property
    def switch(self) -> Switch | None:
        """The thinking switch, or None if it does not change the prompt.

        The engine has one keyword for all models. It takes an effort level if the model cannot skip its thought.
        """
        keyword = self.engine.switch_keyword
        own = builtin_format(self.parser).switch
        if own and own.only_lowers:
            switch = own.model_copy(update={"keywords": (keyword,)})
        else:
            switch = Switch(keywords=(keyword,))
        with suppress(Refusal):  # a server may refuse the keyword for a model that cannot think
            if self._render(SAMPLE_CHAT, {keyword: switch.on}) != self._render(SAMPLE_CHAT, {keyword: switch.off}):
                return switch
        return None


def text_profile(client: Client, engine: TextEngine, capacity: Capacity) -> TextProfile:
    name = client.model
    vocabulary = _vocabulary(client, engine)
    profile = TextProfile(name, None, vocabulary, None, FIELDS_READ, SERVERS_DEFAULTS, "none", client, engine, capacity)
    return replace(profile, parser=parser_shown_by(name, profile.rendered_sample(), vocabulary.added_tokens))


def _vocabulary(client: Client, engine: TextEngine) -> GgufVocabulary:
    """Fetch the model's vocabulary. The latest is cached: it takes a second or two, and each job connects anew."""
    key = (client.model, client.connection.wait(engine.weights_key(client.ask)))
    if vocabulary := _last_vocabulary.get(key):
        return vocabulary
    metadata = client.connection.wait(engine.gguf_metadata(client.ask))
    try:
        vocabulary = GgufVocabulary(metadata)
    except Unsupported as error:
        raise InputError(f"{engine.title} shows no vocabulary of {client.model} that a job can use: {error}.") from None
    _last_vocabulary.clear()
    _last_vocabulary[key] = vocabulary
    return vocabulary
