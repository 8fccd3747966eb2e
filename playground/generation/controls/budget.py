"""The thinking budget: when to leave reasoning, and the tokens that do it."""

import codecs
import math
from functools import partial

from playground.generation.controls.transcript import Transcript
from playground.generation.prompt import encode_continuation
from playground.parsing.markers import Spelling

_LONGEST_CHARACTER = 4  # bytes, in UTF-8


class Budget:
    def __init__(self, transcript: Transcript, limit: int | None, message: str) -> None:
        self._transcript = transcript
        self._limit = limit
        self._message = message
        self._exit = _exit_text(transcript)
        self.closer_ids = encode_continuation(transcript.vocabulary, self._exit.lstrip())

    def is_spent(self) -> bool:
        return self._room() <= 0 and not self._transcript.inside_character

    def is_overrun_by(self, token_id: int) -> bool:
        """Whether this token begins a character that the budget may have no room to finish."""
        room = self._room()
        if room >= _LONGEST_CHARACTER:
            return False
        vocabulary = self._transcript.vocabulary
        _, token_bytes = vocabulary.lookup(token_id)
        earlier = [vocabulary.lookup(each)[1] for each in self._last_ids(_LONGEST_CHARACTER - 1)]
        written = b"".join(earlier) + token_bytes
        _, whole_bytes = codecs.utf_8_decode(written, "replace", False)
        unfinished = written[whole_bytes:]
        if not 0 < len(unfinished) <= len(token_bytes):
            return False
        missing = _character_size(unfinished[0]) - len(unfinished)
        return missing >= room  # at worst, each missing byte takes a token

    def empty_block(self, token_id: int) -> list[int]:
        """The IDs of an empty reasoning block, to force if the token would start reasoning with no budget left."""
        transcript = self._transcript
        if self._left() > 0 or transcript.in_reasoning or not transcript.runs_into_reasoning(token_id):
            return []
        text = transcript.vocabulary.label(token_id)
        return encode_continuation(transcript.vocabulary, text + self._closing(text))

    def way_out(self) -> list[int]:
        """The IDs to force to end reasoning: the closing sentence and the exit, without any start already written."""
        tokens = self._transcript.tokens
        kept = self._transcript.trace.tokens or []
        encode = partial(encode_continuation, self._transcript.vocabulary)
        was_cut_off_while_forcing = bool(kept) and len(tokens) == len(kept) and kept[-1].forced
        ways = [self.closer_ids]
        if was_cut_off_while_forcing:  # the closing text has two forms: after a word, and after whitespace
            ways = [encode(self._closing("a word")), encode(self._closing("")), *ways]
        for ids in ways:
            for begun in range(len(ids) - 1, 0, -1):
                if self._last_ids(begun) == ids[:begun]:
                    return ids[begun:]
        return encode(self._closing(tokens[-1].text if tokens else ""))

    def _closing(self, before: str) -> str:
        """The closing sentence and the exit. A newline keeps the sentence from running into the word before it."""
        would_run_on = before[-1:].strip() and self._message[:1].strip()
        separator = "\n" if would_run_on else ""
        return separator + self._message + self._exit

    def _left(self) -> float:
        """The tokens of reasoning that the budget still allows."""
        if self._limit is None or not self._exit:
            return math.inf
        return self._limit - self._transcript.reasoning_tokens

    def _room(self) -> float:
        """As `_left`, but with no limit outside reasoning."""
        return self._left() if self._transcript.in_reasoning else math.inf

    def _last_ids(self, count: int) -> list[int]:
        return [token.id for token in self._transcript.tokens[-count:]]


def _character_size(first_byte: int) -> int:
    """The length in bytes of a multi-byte UTF-8 character, from its first byte."""
    if first_byte >= 0xF0:
        return 4
    return 3 if first_byte >= 0xE0 else 2


def _exit_text(transcript: Transcript) -> str:
    """The format's way out of reasoning, with its markers as this vocabulary spells them."""
    format = transcript.format
    spelling = Spelling(format, transcript.vocabulary.added_tokens, (), by_id=True)
    text = format.exit_text or ""
    for closer in format.closers:
        text = text.replace(closer, next(filter(spelling.is_token, spelling.forms(closer)), closer))
    return text
