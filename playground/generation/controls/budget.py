"""The thinking budget: when to leave reasoning, and the tokens that do it."""

import codecs
import math
from functools import partial

from playground.generation.controls.transcript import Transcript
from playground.generation.prompt import encode_continuation
from playground.parsing.markers import Spelling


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
        transcript = self._transcript
        if room > 3:
            return False
        *before, data = (transcript.vocabulary.lookup(i)[1] for i in [*self._last_ids(3), token_id])
        written = b"".join(before) + data
        unfinished = written[codecs.utf_8_decode(written, "replace", False)[1] :]
        if not 0 < len(unfinished) <= len(data):
            return False
        size = 2 + (unfinished[0] >= 0xE0) + (unfinished[0] >= 0xF0)
        return size - len(unfinished) >= room

    def empty_block(self, token_id: int) -> list[int]:
        """What to write in place of a token that would open a block and reason at once, with no budget left for it."""
        transcript = self._transcript
        if self._left() > 0 or transcript.in_reasoning or not transcript.runs_into_reasoning(token_id):
            return []
        text = transcript.vocabulary.label(token_id)
        return encode_continuation(transcript.vocabulary, text + self._closing(text))

    def way_out(self) -> list[int]:
        """The closing sentence and the format's exit, or the rest where the model or a cut-off run has begun them."""
        tokens = self._transcript.tokens
        kept = self._transcript.trace.tokens or []
        encode = partial(encode_continuation, self._transcript.vocabulary)
        was_forcing = len(tokens) == len(kept) > 0 and kept[-1].forced
        earlier_ways = [encode(self._closing(before)) for before in ("a word", "")] if was_forcing else []
        for ids in [*earlier_ways, self.closer_ids]:
            for begun in range(len(ids) - 1, 0, -1):
                if self._last_ids(begun) == ids[:begun]:
                    return ids[begun:]
        return encode(self._closing(tokens[-1].text if tokens else ""))

    def _closing(self, before: str) -> str:
        would_run_on = before[-1:].strip() and self._message[:1].strip()
        return "\n" * bool(would_run_on) + self._message + self._exit

    def _left(self) -> float:
        return math.inf if self._limit is None or not self._exit else self._limit - self._transcript.reasoning_tokens

    def _room(self) -> float:
        return self._left() if self._transcript.in_reasoning else math.inf

    def _last_ids(self, count: int) -> list[int]:
        return [token.id for token in self._transcript.tokens[-count:]]


def _exit_text(transcript: Transcript) -> str:
    """The format's way out of reasoning, with its markers as this vocabulary spells them."""
    format = transcript.format
    spelling = Spelling(format, transcript.vocabulary.added_tokens, (), by_id=True)
    text = format.exit_text or ""
    for closer in format.closers:
        text = text.replace(closer, next(filter(spelling.is_token, spelling.forms(closer)), closer))
    return text
