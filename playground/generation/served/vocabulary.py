"""A server's vocabulary, learned from its own routes as IDs turn up. So no tokenizer has to be named or downloaded."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any, TypeVar

from playground.errors import InputError
from playground.sources.server.client import Client
from playground.sources.server.engine import Waiting
from playground.trace import Token, text_of
from playground.trace.record import REPLACEMENT
from playground.vocabulary import Decoder, Vocabulary

T = TypeVar("T")
Run = tuple[int, ...]  # the IDs of tokens that follow each other

_CHARACTER_TOKENS = 4  # the most that one character takes
_LONGEST_RUN = 32  # a longer run of partial tokens is taken to be invalid bytes
_SLACK = 16  # characters by which a tokenizer that normalises may shorten a token


class ServedVocabulary(Vocabulary):
    """A vocabulary that asks the server. A token's piece is its text, and part of a character appears as U+FFFD."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.name = None
        self.end_of_turn = []
        self.added_tokens = {}
        self.special_ids = []
        self.whole_tokens = {}
        self._texts: dict[Run, str] = {}
        self._encoded: dict[str, list[int]] = {"": []}

    def lookup(self, token_id: int) -> tuple[str, bytes]:
        piece = self.spelled((token_id,))
        return piece, piece.encode(errors="replace")

    def decoder(self) -> Decoder:
        return _RunDecoder(self)

    def encode(self, text: str) -> list[Token]:
        if text not in self._encoded:
            self._encoded[text] = self._got(self._client.tokenize(text), "tokenize")
        tokens = self.decode(self._encoded[text])
        return tokens if text_of(tokens) == text else _fitted(tokens, text)

    def text_for(self, ids: list[int]) -> str:
        """The text of these IDs. From now on, `encode` gives these same IDs for that text."""
        text = text_of(self.decode(ids))
        self._encoded[text] = ids
        return text

    def learn(self, ids: list[int]) -> None:
        """Cache the texts of IDs, in two requests: each ID alone, then short runs of those that split a character."""
        self._spell([(token_id,) for token_id in ids])
        groups = groupby(ids, key=lambda token_id: REPLACEMENT in self._texts[(token_id,)])
        stretches = [tuple(group) for is_split, group in groups if is_split]
        sizes = range(2, _CHARACTER_TOKENS + 1)
        self._spell([each[at : at + size] for each in stretches for at in range(len(each)) for size in sizes])

    def spelled(self, run: Run) -> str:
        if run not in self._texts:
            self._spell([run])
        return self._texts[run]

    def _spell(self, runs: list[Run]) -> None:
        if new := [run for run in dict.fromkeys(runs) if run not in self._texts]:
            self._texts.update(zip(new, self._got(self._client.detokenize_each(new), "detokenize"), strict=True))

    def _got(self, waiting: Waiting[T | None], route: str) -> T:
        connection = self._client.connection
        result = connection.wait(waiting)
        if result is None:
            raise InputError(f"{connection.endpoint.name} gave no usable answer on /{route}, which a job needs.")
        return result


class _RunDecoder(Decoder):
    """Decodes without bytes: tokens that share a character are sent to the server to be decoded together."""

    def __init__(self, vocabulary: ServedVocabulary) -> None:
        self._served = vocabulary
        self._run: Run = ()
        self._credited = 0  # how many characters of the run's text its earlier tokens were given

    def decode(self, ids: Iterable[Any]) -> list[Token]:
        ids = list(ids)
        self._served.learn(ids)
        return [*map(self._next, ids)]

    def _next(self, token_id: int) -> Token:
        run = (*self._run, token_id)
        credited = self._credited
        text = self._served.spelled(run)
        partial = text.endswith(REPLACEMENT) and len(run) < _LONGEST_RUN
        text = text.rstrip(REPLACEMENT) if partial else text
        self._run = run if partial else ()
        self._credited = max(len(text), credited) if partial else 0
        return Token(token_id, self._served.spelled((token_id,)), text[credited:], partial)


def _fitted(tokens: list[Token], text: str) -> list[Token]:
    """The tokens, with texts adjusted to join to `text`, where the tokenizer added a space or normalised it."""
    fitted = []
    start = 0
    for number, token in enumerate(tokens, 1):
        own = next((own for own in (token.text, token.text.removeprefix(" ")) if text.startswith(own, start)), None)
        if number == len(tokens):
            token = replace(token, partial=False)
            end = len(text)
        elif own is not None:
            end = start + len(own)
        else:
            following = tokens[number].text
            end = max(text.find(following, start + 1, start + len(token.text + following) + _SLACK), start)
        fitted.append(replace(token, text=text[start:end]))
        start = end
    return fitted
