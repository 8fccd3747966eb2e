"""The controls of one run, in the order in which they act on each token."""

import torch

from playground.generation.controls.budget import Budget
from playground.generation.controls.grammar import Grammar
from playground.generation.controls.sampling import Sampler
from playground.generation.controls.stops import Stops
from playground.generation.controls.transcript import Transcript
from playground.generation.request import Finish, Request, Step
from playground.models.profile import Profile
from playground.models.runners.token_statistics import Belief


class Steering:
    def __init__(self, request: Request, profile: Profile) -> None:
        settings, trace = request.settings, request.trace
        self._limit, self._forced = request.limit, list(request.forced_ids)
        self._transcript = transcript = Transcript(request.format, trace, profile.vocabulary)
        self._budget = Budget(
            transcript, 0 if request.answer_now else settings.thinking_budget, settings.budget_message
        )
        self._grammar = Grammar(transcript, settings, profile)
        self._sampler = Sampler(settings, trace.prompt_ids or (), trace.output_ids or ())
        self._stops = Stops(transcript, settings, profile.eos_ids)

    def choose(self, belief: Belief) -> tuple[list[int], bool]:
        """The next IDs, and whether they are forced. Only forced ones come several at a time."""
        if forced := self._forced:
            self._forced = []
            return forced, True
        if self._budget.is_spent():
            return self._budget.way_out(), True
        self._grammar.begin_if_due()
        token_id = self._sample(belief.logits)
        if self._grammar.begin_if_due(token_id):
            token_id = self._sample(belief.logits)
        if forced := self._budget.empty_block(token_id):
            return forced, True
        while self._budget.is_overrun_by(token_id):
            if not self._transcript.inside_character:
                return self._budget.way_out(), True
            belief.logits[token_id] = -torch.inf  # finish this character without beginning another
            token_id = self._sample(belief.logits)
        self._grammar.accept(token_id)
        return [token_id], False

    def write(self, token_id: int, forced: bool, belief: Belief) -> Step:
        was_reasoning = self._transcript.in_reasoning
        closer_id = next(iter(self._budget.closer_ids), None) if was_reasoning else None
        token = self._transcript.append(token_id)
        self._sampler.note(token_id)
        finish = self._stops.check(token, was_reasoning)
        if finish is None and len(self._transcript.tokens) >= self._limit:
            finish = Finish("length")
        return Step(belief.describe(token, forced, closer_id), self._grammar.start, finish)

    def _sample(self, logits: torch.Tensor) -> int:
        return self._sampler.choose(self._grammar.restrict(logits), len(self._transcript.tokens))
