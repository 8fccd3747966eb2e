"""From every row's scores to its token and statistics, on the device that holds the scores."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial

import torch

from playground.errors import InputError
from playground.models.runners.capture import Captured
from playground.models.runners.choice import ALTERNATIVES, ChosenToken, Draw
from playground.models.runners.runner import Prefix
from playground.sampling import Sampling
from playground.vocabulary import Vocabulary

_GREEDY_BELOW = 1e-5


class Sampler:
    """Applies penalties, temperature, top-k, top-p and min-p, in transformers' order. It skips a setting of None."""

    def __init__(
        self, sampling: Sampling, prefixes: Sequence[Prefix], vocabulary: Vocabulary, scores: torch.Tensor
    ) -> None:
        self._sampling = sampling
        self._device = device = scores.device if scores.is_cuda else torch.device("cpu")  # MPS has no float64
        self._scores = torch.zeros(scores.shape, dtype=torch.float32, device=device)
        self._draws = torch.zeros(len(scores), 3, dtype=torch.float64, device=device)
        self._unnamed = _unnamed_ids(vocabulary, scores.shape[1]).to(device)
        self._banned, self._seen, self._written = torch.zeros(3, *scores.shape, dtype=torch.bool, device=device)
        self._has_bans = False
        self._penalises = sampling.repetition_penalty not in (None, 1) or bool(sampling.presence_penalty)
        self._replay: Callable[[], torch.Tensor] | None = None
        for row, prefix in enumerate(prefixes if self._penalises else ()):
            self._seen[row, prefix.ids] = self._written[row, list(prefix.output)] = True

    def capture(self) -> None:
        self._replay = Captured(partial(self._figures, slice(None)), self._device)

    def choose(self, scores: torch.Tensor, draws: Mapping[int, Draw]) -> dict[int, ChosenToken]:
        inputs = [(0.0, -1, 0)] * len(scores)
        for row, draw in draws.items():
            inputs[row] = draw.chance, -1 if draw.forced_id is None else draw.forced_id, draw.watched_id or 0
        self._draws.copy_(torch.tensor(inputs, dtype=torch.float64), non_blocking=True)
        self._scores.copy_(scores)
        self._ban(draws)
        if self._replay:
            figures = self._replay().tolist()
            return {row: _choice(figures[row]) for row in draws}
        return dict(zip(draws, map(_choice, self._figures([*draws]).tolist()), strict=True))

    def note(self, written: Mapping[int, int]) -> None:
        if self._penalises:
            rows, ids = torch.tensor([*written.items()]).T.to(self._device, non_blocking=True)
            for marks in (self._seen, self._written):
                marks.view(-1).index_fill_(0, rows * marks.shape[1] + ids, True)

    def _ban(self, draws: Mapping[int, Draw]) -> None:
        if self._has_bans:
            self._banned.zero_()
        restricted = {row: draw for row, draw in draws.items() if draw.allowed is not None or draw.banned_ids}
        self._has_bans = bool(restricted)
        size = self._banned.shape[1]
        for row, draw in restricted.items():
            allowed = bytearray(b"\1" * size if draw.allowed is None else draw.allowed[:size].ljust(size, b"\0"))
            for token_id in draw.banned_ids:
                allowed[token_id] = 0
            on_device = torch.frombuffer(allowed, dtype=torch.uint8).to(self._device, non_blocking=True)
            torch.eq(on_device, 0, out=self._banned[row])

    def _figures(self, rows: slice | list[int]) -> torch.Tensor:
        """Sample the rows, and pack their IDs, probabilities and entropy into one tensor, which `_choice` unpacks.

        Reading that tensor back is the only time in a step that Python waits for the GPU.
        """
        scores = self._scores[rows]
        (chance, forced, watched) = self._draws[rows].split(1, dim=1)
        logs = scores.log_softmax(1)
        probabilities = logs.exp()
        entropy = (probabilities * logs.clamp(min=-1e4)).sum(1, keepdim=True) / -math.log(2)
        scores = scores.masked_fill(self._unnamed, -torch.inf)
        drawn = self._sample(self._penalised(scores, rows).masked_fill(self._banned[rows], -torch.inf), chance)
        chosen = torch.where(forced < 0, drawn, forced.long())
        ids = torch.cat([chosen, watched.long(), scores.topk(ALTERNATIVES).indices], dim=1)
        return torch.cat([ids.float(), probabilities.gather(1, ids), entropy], dim=1)

    def _penalised(self, scores: torch.Tensor, rows: slice | list[int]) -> torch.Tensor:
        """Apply the penalties. As in vLLM, repetition counts the prompt too, and presence only the output."""
        repetition = self._sampling.repetition_penalty
        if repetition is not None and repetition != 1:
            lowered = torch.where(scores < 0, scores * repetition, scores / repetition)
            scores = torch.where(self._seen[rows], lowered, scores)
        if presence := self._sampling.presence_penalty:
            scores = scores - self._written[rows] * presence
        return scores

    def _sample(self, scores: torch.Tensor, chance: torch.Tensor) -> torch.Tensor:
        sampling = self._sampling
        temperature = 1.0 if sampling.temperature is None else sampling.temperature
        top_k = sampling.top_k or 0
        top_p = sampling.top_p or 1.0
        if temperature < _GREEDY_BELOW:
            return scores.argmax(1, keepdim=True)
        ids = None
        if 0 < top_k < scores.shape[1]:
            scores, ids = scores.topk(top_k)
        weights = ((scores - scores.amax(1, keepdim=True)) / temperature).softmax(1)
        if top_p < 1:
            if ids is None:
                weights, ids = _ranked(weights, top_p)
            weights = weights.masked_fill(weights.double().cumsum(1) - weights >= top_p, 0)
        if min_p := sampling.min_p:
            weights = weights.masked_fill(weights < min_p * weights.amax(1, keepdim=True), 0)
        totals = weights.double().cumsum(1)
        place = torch.searchsorted(totals, chance * totals[:, -1:], right=True).clamp(max=totals.shape[1] - 1)
        return place if ids is None else ids.gather(1, place)


def _ranked(weights: torch.Tensor, top_p: float) -> tuple[torch.Tensor, torch.Tensor]:
    """The probabilities in descending order, with their IDs, for top-p.

    On a CPU, tokens below (1 - top_p) / vocabulary are left out for speed. They sum to less than 1 - top_p, so top-p
    would drop them anyway.
    """
    if weights.is_cuda:
        return weights.sort(dim=1, descending=True, stable=True)
    return weights.topk(max(int((weights >= (1 - top_p) / weights.shape[1]).sum(1).max()), 1))


def _choice(figures: list[float]) -> ChosenToken:
    entropy = figures.pop()
    if math.isnan(entropy):
        raise InputError("The model's scores are not numbers (NaN). Try another precision, such as bf16 or fp32.")
    count = len(figures) // 2
    chosen, watched, *alternatives = zip(map(int, figures[:count]), figures[count:], strict=True)
    return ChosenToken(*chosen, abs(entropy), watched[1], alternatives)


@lru_cache(maxsize=4)
def _unnamed_ids(vocabulary: Vocabulary, size: int) -> torch.Tensor:
    """A mask of the IDs that the tokenizer cannot decode, which exist because embeddings are padded."""
    return torch.tensor([vocabulary.tokenizer.id_to_token(token_id) is None for token_id in range(size)])
