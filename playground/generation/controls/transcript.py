"""The output so far, as the lead parser reads it. The controls use it to tell reasoning from answer."""

from bisect import bisect_right
from dataclasses import replace
from itertools import accumulate

from playground.parsing.format import Format
from playground.parsing.reader import Reader
from playground.trace import Token, Trace, text_of
from playground.vocabulary import Vocabulary


class Transcript:
    def __init__(self, format: Format, trace: Trace, vocabulary: Vocabulary) -> None:
        self.format = format
        self.trace = trace
        self.vocabulary = vocabulary
        self.reader = Reader(format, trace)
        self._decoder = vocabulary.decoder()
        self.tokens: list[Token] = []
        self.reasoning_tokens = _tokens_from(self.reader.start.open_at, trace.prompt.tokens or [])
        self.answer_start: int | None = None  # the first token that showed in the answer pane
        self.new_answer = ""  # what the last token added to that pane
        for token in trace.tokens or ():
            self.append(token.id)

    def append(self, token_id: int) -> Token:
        [token] = self._decoder.decode([token_id])
        was_reasoning = self.in_reasoning
        self.new_answer = self.reader.feed_tokens([token]).answer
        if self.new_answer and self.answer_start is None:
            self.answer_start = len(self.tokens)
        # The last token of an opener counts as reasoning too, if it also holds text inside the block.
        if self.in_reasoning and (was_reasoning or self.reader.machine.spans(-1)[0].role == "reasoning"):
            self.reasoning_tokens += 1
        self.tokens.append(token)
        return token

    @property
    def in_reasoning(self) -> bool:
        return self.reader.in_reasoning

    @property
    def in_answer(self) -> bool:
        """Whether plain text written now would go to the answer."""
        return self.reader.machine.state.role == "answer"

    @property
    def inside_character(self) -> bool:
        return bool(self.tokens) and self.tokens[-1].partial

    def runs_into_reasoning(self, token_id: int) -> bool:
        """Whether this token would end an opener and go on inside its block, as Hunyuan's ">\\n" does."""
        machine = self.reader.machine
        index = self.reader.index
        held = index.length - machine.position if index else 0  # characters that may yet become a marker
        if not held:
            return False
        text = text_of(self.tokens[-held:])[-held:] + self.vocabulary.label(token_id)
        openers = (marker for marker, move in machine.state.moves.items() if move.kind == "opener")
        return any(text.startswith(opener) and text != opener for opener in openers)

    def would_answer(self, token_id: int) -> bool:
        """Whether this token would add to the answer. It is tried on a temporary reader, after any held-back text."""
        machine = self.reader.machine
        index = self.reader.index
        assert index
        held = []
        if index.length > machine.position:
            first = index.first_at(machine.position)
            token, *rest = self.tokens[first:]
            held = [replace(token, text=token.text[machine.position - index.starts[first] :]), *rest]
        spare = Reader(self.format, self.trace, self.reader.start._replace(state=machine.state.name))
        return bool(spare.feed_tokens([*held, *self.vocabulary.decode([token_id])]).answer)


def _tokens_from(position: int | None, tokens: list[Token]) -> int:
    """How many tokens hold text from `position` on."""
    ends = list(accumulate(len(token.text) for token in tokens))
    return 0 if position is None else len(ends) - bisect_right(ends, position)
