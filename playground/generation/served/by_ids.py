"""Jobs on an engine that takes token IDs and gives them back, with the server's own template and tokenizer."""

import re
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property

from playground.errors import InputError
from playground.generation.rows import RowFinish
from playground.generation.served.profile import (
    ANSWERED,
    ASKED,
    FIELDS_READ,
    SERVERS_DEFAULTS,
    NewTokens,
    ServedProfile,
    parser_shown_by,
)
from playground.generation.served.vocabulary import ServedVocabulary
from playground.models.runners.choice import ALTERNATIVES, ChosenToken
from playground.parsing.infer import infer_parser
from playground.parsing.registry import builtin_format, sound_formats, turns
from playground.sources.exchanges.sampled import score_of
from playground.sources.protocols.update import Fields, Logprob, Update
from playground.sources.server.client import Client, updates_in
from playground.sources.server.engine import Post
from playground.sources.server.engine_kinds import Capacity, IdEngine, Messages
from playground.trace import Trace
from playground.trace.record import REPLACEMENT

# Matches tags such as <|im_end|>, </think> and [INST].
_TAG = re.compile(r"</?[|｜]?[^\W\d][^\s<>\"']{0,60}>|\[/?[A-Z_]{3,30}\]")
_ENDINGS = {"stop": RowFinish("stop"), "length": RowFinish("length")}


@dataclass(frozen=True, eq=False)
class IdProfile(ServedProfile):
    vocabulary: ServedVocabulary
    engine: IdEngine

    def learn(self, ids: list[int]) -> None:
        self.vocabulary.learn(ids)

    @cached_property
    def eos_ids(self) -> tuple[int, ...]:
        """The IDs known to end a turn. The server may stop at others too."""
        return tuple(self.vocabulary.added_tokens[text] for text in self.vocabulary.end_of_turn)

    def _render(self, messages: Messages, variables: Fields) -> str:
        connection = self.client.connection
        prompt = connection.wait(self.engine.render(self.client.ask, messages, variables))
        if prompt.text is not None:
            return self._start + prompt.text
        if prompt.ids:
            return self.vocabulary.text_for(prompt.ids)
        raise InputError(f"{connection.endpoint.name} did not render the prompt.")

    @cached_property
    def _start(self) -> str:
        token_id = self.client.connection.wait(self.engine.start_token(self.client.ask))
        return "" if token_id is None else self.vocabulary.label(token_id)

    def _sample(self, so_far: Trace, sampling: Fields, most: int) -> Generator[NewTokens, None, None]:
        ids = [*(so_far.prompt_ids or ()), *(so_far.output_ids or ())]
        if self.engine.stretch_tokens:
            yield from self._stretch(ids, sampling, self.engine.stretch_tokens, most)
        else:
            yield from self._stream(self.engine.continuation(ids, sampling, most))

    def _stream(self, post: Post) -> Iterator[NewTokens]:
        """Yield tokens as they stream in.

        The newest is held back, so that a later finish reason can be sent with it.
        """
        choices: list[ChosenToken] = []
        caught_up = 0.0
        try:
            with closing(self.client.send(post)) as arrivals:
                for arrival in arrivals:
                    for update in updates_in(arrival.data) if arrival else ():
                        choices += _choices(update)
                        if update.finish_reason:
                            finish = _finish_of(update)
                            yield NewTokens(_at_least_one(choices), finish)
                            return
                    # Batch the tokens that arrived while the caller was busy, so that one request decodes all their
                    # IDs.
                    if arrival is None or arrival.time > caught_up:
                        yield NewTokens(choices[:-1])
                        choices = choices[-1:]
                        caught_up = time.monotonic()
            raise InputError(f"{self.client.connection.endpoint.name} ended the stream before the output was finished.")
        except InputError:
            if choices:
                yield NewTokens(choices)
            raise

    def _stretch(self, ids: list[int], sampling: Fields, usual: int, most: int) -> Iterator[NewTokens]:
        """Get up to `usual` tokens in one unstreamed request.

        If the reply ends inside a character, it is requested again with more tokens, since the next cannot start there.
        """
        count = min(usual, most)
        while True:
            reply = yield from self._whole_reply(self.engine.continuation(ids, sampling, count))
            update = next(iter(updates_in(reply)), Update())
            stretch = self.engine.read_stretch(reply, update.finish_reason)
            if stretch.finish or count == most or not update.content.endswith(REPLACEMENT):
                break
            count = min(count + count // 4, most)
        finish = RowFinish(stretch.finish) if stretch.finish else None
        yield NewTokens(_at_least_one(_choices(update)), finish, stretch.seconds_per_token)

    def _whole_reply(self, post: Post) -> Generator[NewTokens, None, Fields]:
        with closing(self.client.send(post)) as arrivals:
            for arrival in arrivals:
                if arrival and isinstance(arrival.data, dict):
                    return arrival.data
                yield NewTokens([])
        return {}


def id_profile(client: Client, engine: IdEngine, capacity: Capacity) -> IdProfile:
    name = client.model
    vocabulary = ServedVocabulary(client)
    profile = IdProfile(name, None, vocabulary, None, FIELDS_READ, SERVERS_DEFAULTS, "none", client, engine, capacity)
    template = client.connection.wait(client.chat_template()) or ""
    rendered = profile.rendered_sample()
    added = _marker_tokens(vocabulary, f"{template}\n{rendered}")
    vocabulary.added_tokens = added
    if template:
        parser = infer_parser(added_tokens=added, template=template, model=name)
    else:
        parser = parser_shown_by(name, rendered, added)
    format = builtin_format(parser)
    # The first tag after the assistant's words is the one that ends a turn.
    after_answer = rendered.partition(ANSWERED)[2].partition(ASKED)[0]
    end = next((tag for tag in _TAG.findall(after_answer) if tag not in format.wrappers), "")
    if end in added and end not in format.reasoning_markers:
        vocabulary.end_of_turn = [end]
        vocabulary.special_ids = [added[end]]
    return replace(profile, parser=parser, served_template=template)


def _marker_tokens(vocabulary: ServedVocabulary, template: str) -> dict[str, int]:
    """Guess the added tokens, which no server lists: the tags of any format or of the template that are one token."""
    written = [template, str(turns()), *(format.model_dump_json() for format in sound_formats())]
    tags = {*_TAG.findall("\n".join(written)), *turns().end_of_turn}
    tags |= {marker for format in sound_formats() for marker in format.reasoning_markers}
    return {token.piece: token.id for token in vocabulary.encode("\n".join(sorted(tags))) if token.piece in tags}


def _at_least_one(choices: list[ChosenToken]) -> list[ChosenToken]:
    if not choices:
        raise InputError("The server ended the output without sending a token.")
    return choices


def _finish_of(update: Update) -> RowFinish:
    if update.finish_reason not in _ENDINGS:
        raise InputError(update.error or f"The server ended the output with {update.finish_reason!r}.")
    return _ENDINGS[update.finish_reason]


def _choices(update: Update) -> list[ChosenToken]:
    """The tokens of an update, with their scores.

    An engine may score only the last token of a character, so scores are paired with IDs from the end.
    """
    if update.content and update.token_ids is None:
        raise InputError("The server sends no token IDs with its output, which a job needs. Upgrade it.")
    entries = list(update.logprobs)
    choices = []
    for token_id in reversed(update.token_ids or []):
        is_scored = entries and entries[-1].token_id in (token_id, None)
        score = score_of(entries.pop() if is_scored else Logprob())
        likeliest = sorted(score.alternatives, key=lambda other: -other[1])[:ALTERNATIVES]
        choices.append(ChosenToken(token_id, score.probability, alternatives=likeliest))
    return choices[::-1]
