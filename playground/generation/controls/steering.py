"""The controls of one row, in the order in which they act on each token."""

import random

from playground.generation.controls.budget import Budget
from playground.generation.controls.grammar import Grammar
from playground.generation.controls.stops import Stops
from playground.generation.controls.transcript import Transcript
from playground.generation.rows import DecodeRow, RowFinish, TokenStep
from playground.models.profile import Profile
from playground.models.runners.choice import ChosenToken, Draw
from playground.parsing.format import Format
from playground.trace import Alternative, Token, Trace


class Steering:
    """Steers one row. For each token, call `draw` and sample until `accepts` is true, and then call `write`."""

    def __init__(self, row: DecodeRow, format: Format, profile: Profile) -> None:
        settings = row.settings
        self._seed = settings.seed
        self._limit = row.limit
        self._forced = list(row.forced_ids)
        self._banned: list[int] = []
        transcript = Transcript(format, row.trace, profile.vocabulary)
        self._transcript = transcript
        hurried = row.answer_now or (_ends_in_answer_now(row.trace) and not row.forced_ids)
        self._budget = Budget(transcript, 0 if hurried else settings.thinking_budget, settings.budget_message)
        self._grammar = Grammar(transcript, settings, profile)
        self._stops = Stops(transcript, settings, profile.eos_ids)

    def draw(self) -> Draw:
        """The sampler's instructions for the next token: a forced ID, or a random number and the allowed IDs.

        The number depends only on the seed and the position, so rows share no state and a pause loses none.
        """
        if not self._forced and self._budget.is_spent():
            self._forced = self._budget.way_out()
        if self._forced:
            return Draw(0.0, self._forced[0], self._closer_id)
        self._grammar.begin_if_due()
        chance = random.Random(f"{self._seed} {len(self._transcript.tokens)}").random()
        return Draw(chance, None, self._closer_id, self._grammar.allowed(), self._banned)

    def accepts(self, token_id: int) -> bool:
        """Whether the sampled token can stand.

        If not, a control has reacted to it, and the caller must `draw` again.
        """
        if self._forced:
            return True
        if self._grammar.begin_if_due(token_id):
            return False
        self._forced = self._budget.empty_block(token_id)
        if not self._forced and self._budget.is_overrun_by(token_id):
            if self._transcript.inside_character:
                self._banned.append(token_id)  # finish this character without beginning another
                return False
            self._forced = self._budget.way_out()
        return not self._forced

    def coming(self, token_id: int) -> list[int]:
        """An accepted token, and those that are sure to follow it."""
        return [token_id, *self._forced[1:]]

    def write(self, choice: ChosenToken) -> TokenStep:
        transcript = self._transcript
        closer_id = self._closer_id
        was_reasoning = self._transcript.in_reasoning
        forced = bool(self._forced)
        self._forced = self._forced[1:]
        self._banned = []
        if not forced:
            self._grammar.accept(choice.id)
        bare = transcript.append(choice.id)
        finish = self._stops.check(bare, was_reasoning)
        if finish is None and len(transcript.tokens) >= self._limit:
            finish = RowFinish("length")
        label = transcript.vocabulary.label
        closer_probability = None if closer_id is None else choice.watched_probability
        token = Token(
            bare.id,
            bare.piece,
            bare.text,
            bare.partial,
            probability=choice.probability and _rounded(choice.probability),
            alternatives=tuple([Alternative(i, label(i), _rounded(share)) for i, share in choice.alternatives]),
            entropy=choice.entropy and round(choice.entropy, 4),
            closer_probability=closer_probability and _rounded(closer_probability),
            forced=forced,
        )
        return TokenStep(token, self._grammar.start, finish, bool(self._forced))

    @property
    def _closer_id(self) -> int | None:
        return next(iter(self._budget.closer_ids), None) if self._transcript.in_reasoning else None


def _ends_in_answer_now(trace: Trace) -> bool:
    """Whether the output was cut off while Answer now was forcing its way out, which must then be finished."""
    start = trace.output.answer_now_at
    if start is None:
        return False
    return all(token.forced for token in (trace.tokens or [])[start:])


def _rounded(probability: float) -> float:
    """Round to six significant digits, about all that float32 holds. This halves the size of a trace file."""
    return float(f"{probability:.6g}")
