"""Choosing a token: penalties, temperature, top-k, top-p and min-p, in the order that transformers uses."""

import random
from collections.abc import Iterable

import torch

from playground.generation.settings import Settings

_GREEDY_BELOW = 1e-5


class Sampler:
    def __init__(self, settings: Settings, prompt_ids: Iterable[int], output_ids: Iterable[int]) -> None:
        self._settings = settings
        self._written = set(output_ids)
        self._seen = self._written | set(prompt_ids)

    def note(self, token_id: int) -> None:
        self._written.add(token_id)
        self._seen.add(token_id)

    def choose(self, logits: torch.Tensor, position: int) -> int:
        """The draw depends only on the seed and the position, so no state is shared between runs or lost in a pause."""
        logits, temperature = self._penalised(logits), self._settings.temperature or 0
        if temperature < _GREEDY_BELOW:
            return int(logits.argmax())
        weights, ids = self._candidates((logits - logits.max()) / temperature)
        totals = weights.double().cumsum(0)
        draw = random.Random(f"{self._settings.seed} {position}").random() * float(totals[-1])
        return int(ids[torch.searchsorted(totals, draw, right=True)])

    def _penalised(self, logits: torch.Tensor) -> torch.Tensor:
        """As in vLLM, the repetition penalty looks at the prompt too, and the presence penalty only at the output."""
        repetition, presence = self._settings.repetition_penalty or 1, self._settings.presence_penalty
        if repetition != 1:
            seen = torch.tensor(list(self._seen))
            scores = logits[seen]
            logits = logits.index_put((seen,), torch.where(scores < 0, scores * repetition, scores / repetition))
        if presence and self._written:
            written = torch.tensor(list(self._written))
            logits = logits.index_put((written,), logits[written] - presence)
        return logits

    def _candidates(self, logits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        top_k, top_p, min_p = self._settings.top_k or 0, self._settings.top_p or 1, self._settings.min_p
        ids = torch.arange(len(logits))
        if 0 < top_k < len(logits):
            logits, ids = logits.topk(top_k)
        weights = logits.softmax(0)
        if top_p < 1:
            # Tokens below this floor weigh less than 1 - top_p together, so they need no sorting.
            plausible = weights >= (1 - top_p) / len(weights)
            weights, order = weights[plausible].sort(descending=True, stable=True)
            size = 1 + int((weights.cumsum(0)[:-1] < top_p).sum())
            weights, ids = weights[:size], ids[plausible][order[:size]]
        if min_p:
            weights = weights * (weights >= min_p * weights.max())
        return weights, ids
