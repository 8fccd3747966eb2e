"""Stop strings and stop IDs. The token that completes a stop stays in the trace."""

from collections.abc import Collection

from playground.generation.controls.transcript import Transcript
from playground.generation.rows import RowFinish
from playground.generation.settings import Settings
from playground.trace import Token


class Stops:
    def __init__(self, transcript: Transcript, settings: Settings, eos_ids: Collection[int]) -> None:
        self._transcript = transcript
        self._eos_ids = eos_ids
        self._strings = settings.stop
        self._ids = set(settings.stop_ids)
        self._answer_only = settings.stop_scope == "answer"
        self._reach = max(map(len, self._strings), default=1)  # how far back a stop can begin, in characters
        # A stop may begin in the tokens that a branch kept.
        kept = transcript.reader.machine.answer.text if self._answer_only else transcript.trace.text or ""
        self._tail = kept[-self._reach :]
        self._blank = ""  # whitespace after the tail, which the answer pane holds back until more text comes
        for token in transcript.tokens[-self._reach :]:
            self._note_blank(token)

    def check(self, token: Token, was_reasoning: bool) -> RowFinish | None:
        """How this token ends the row, or None. Call once for each new token, after adding it to the transcript."""
        in_scope = not self._answer_only or (not was_reasoning and self._transcript.reader.content_start is not None)
        if token.id in self._ids and in_scope:
            return RowFinish("stop", token.id)
        if string := self._completed_string(token):
            return RowFinish("stop", string)
        return RowFinish("stop") if token.id in self._eos_ids else None

    def _completed_string(self, token: Token) -> str | None:
        """The stop string that this token completes. Of several, the one that ends first."""
        checked = len(self._tail) + len(self._blank)
        text = self._tail + (self._transcript.new_answer if self._answer_only else token.text)
        self._tail = text[-self._reach :]
        self._note_blank(token)
        text += self._blank
        starts = {string: text.find(string, max(checked - len(string) + 1, 0)) for string in self._strings}
        ends = {string: start + len(string) for string, start in starts.items() if start >= 0}
        return min(ends, key=ends.__getitem__, default=None)

    def _note_blank(self, token: Token) -> None:
        if self._answer_only and self._tail and self._transcript.in_answer:
            recent = self._blank + token.text
            self._blank = recent[len(recent.rstrip()) :]
