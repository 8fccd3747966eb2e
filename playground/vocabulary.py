"""Token IDs to text and back, for any tokenizer that `tokenizers` can run."""

import codecs
import copy
import operator
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from playground.errors import InputError
from playground.trace import Token, Trace, TraceBuilder, text_of
from playground.trace.local_models import note_model
from playground.trace.record import REPLACEMENT

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_FALLBACK_BYTE = re.compile(r"<0x([0-9A-F]{2})>")
# Byte-level vocabularies spell printable bytes as themselves, and the others from U+0100 up.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(0x100 + rank): byte for rank, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}


class Vocabulary:
    infers_ids = False  # True where a server sends only text, and token IDs are inferred from that text

    def __init__(self, tokenizer: "Tokenizer", name: str | None = None, end_of_turn: Iterable[str] = ()) -> None:
        # Truncation or padding would corrupt `encode`. Turn them off in a copy, to leave the caller's tokenizer alone.
        if tokenizer.truncation or tokenizer.padding:
            tokenizer = copy.deepcopy(tokenizer)
            tokenizer.no_truncation()
            tokenizer.no_padding()
        self.tokenizer = tokenizer
        self.name = name
        if name:
            note_model(name)
        self.end_of_turn = list(end_of_turn)
        added = tokenizer.get_added_tokens_decoder()
        self.added_tokens: dict[str, int] = {token.content: token_id for token_id, token in added.items()}
        self.special_ids: list[int] = sorted(token_id for token_id, token in added.items() if token.special)
        # Tokens are decoded after this dummy token, because SentencePiece drops a first token's leading space.
        self._anchor: list[int] = tokenizer.encode("a", add_special_tokens=False).ids[:1]
        self._anchor_length = len(tokenizer.decode(self._anchor, skip_special_tokens=False))
        self.whole_tokens: dict[int, Token] = {
            token_id: Token(token_id, content, content) for content, token_id in self.added_tokens.items()
        }

    def lookup(self, token_id: int) -> tuple[str, bytes]:
        """A token's piece, and the bytes that it stands for."""
        if known := self.whole_tokens.get(token_id):
            return known.piece, known.text.encode()
        piece = self.tokenizer.id_to_token(token_id) if 0 <= token_id < 2**32 else None
        if piece is None:
            owner = f"the vocabulary of {self.name}" if self.name else "the vocabulary"
            size = self.tokenizer.get_vocab_size()
            raise InputError(f"Token ID {token_id} is outside {owner}, which has {size:,} tokens.")
        text = self.tokenizer.decode([*self._anchor, token_id], skip_special_tokens=False)[self._anchor_length :]
        if REPLACEMENT in text:
            if fallback := _FALLBACK_BYTE.fullmatch(piece):
                return piece, bytes.fromhex(fallback[1])
            if all(letter in _BYTE_OF for letter in piece):
                return piece, bytes(_BYTE_OF[letter] for letter in piece)
        self.whole_tokens[token_id] = Token(token_id, piece, text)
        return piece, text.encode()

    def label(self, token_id: int) -> str:
        """One token's text on its own, with the bytes of a split character escaped."""
        return self.lookup(token_id)[1].decode(errors="backslashreplace")

    def decode(self, ids: Iterable[Any]) -> list[Token]:
        return self.decoder().decode(ids)

    def decoder(self) -> "Decoder":
        return Decoder(self)

    def encode(self, text: str) -> list[Token]:
        """Tokens whose texts join to exactly `text`, even where the tokenizer normalises it."""
        try:
            [encoding] = self.tokenizer.encode_batch([text], add_special_tokens=False)  # unlike `encode`, frees the GIL
        except TypeError:
            raise InputError("The text holds half of a surrogate pair, which no tokenizer can encode.") from None
        tokens = self.decode(encoding.ids)
        if text_of(tokens) == text or not tokens:
            return tokens
        edges = [0, *(start for start, _ in encoding.offsets[1:]), len(text)]
        return [
            replace(token, text=text[start:end], partial=start == end < len(text))
            for token, start, end in zip(tokens, edges, edges[1:], strict=False)
        ]

    def stamp(self, trace: Trace) -> None:
        """Record what parsers need of this vocabulary, so that the trace opens without it."""
        build = TraceBuilder(trace)
        build.set_tokenizer(
            name=self.name,
            added_tokens=dict(self.added_tokens),
            special_ids=list(self.special_ids),
            end_of_turn=list(self.end_of_turn),
        )
        if self.infers_ids:
            build.set_output(retokenised=True)


class Decoder:
    """Decodes a stream of IDs. Works on bytes, so each character is credited to the token that completes it."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._whole_tokens = vocabulary.whole_tokens
        self._unfinished = b""

    def decode(self, ids: Iterable[Any]) -> list[Token]:
        """Decode the next IDs into tokens. A bad ID raises `InputError`, and leaves the decoder's state unchanged."""
        tokens = []
        unfinished = self._unfinished
        for token_id in ids:
            if type(token_id) is not int:
                token_id = as_id(token_id)
            token = None if unfinished else self._whole_tokens.get(token_id)
            if token is None:
                piece, data = self._vocabulary.lookup(token_id)
                data = unfinished + data
                text, used = codecs.utf_8_decode(data, "replace", False)
                unfinished = data[used:]
                token = Token(token_id, piece, text, bool(unfinished))
            tokens.append(token)
        self._unfinished = unfinished
        return tokens


def as_id(value: Any) -> int:
    """Convert an integer, including one of NumPy or torch, to a plain `int`. Anything else raises `InputError`."""
    try:
        if not isinstance(value, bool):
            return operator.index(value)
    except TypeError:
        pass
    raise InputError(f"Token IDs are whole numbers in one flat list; {value!r:.40} is not one.")
