"""What the model itself believed at one position, before any control had a say."""

import math
from dataclasses import replace
from functools import lru_cache

import torch

from playground.trace import Alternative, Token
from playground.vocabulary import Vocabulary

_ALTERNATIVES = 5


class Belief:
    def __init__(self, logits: torch.Tensor, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        logs = logits.log_softmax(0)
        self._probabilities = logs.exp()
        self._entropy = -float(self._probabilities @ logs.clamp(min=-1e4)) / math.log(2)
        if math.isnan(self._entropy):
            raise ValueError("The model's scores are not numbers (NaN). Try another precision, such as bf16 or fp32.")
        self.logits = logits.index_fill(0, _unnamed_rows(vocabulary, len(logits)), -torch.inf)

    def describe(self, token: Token, forced: bool, closer_id: int | None) -> Token:
        likeliest = self.logits.topk(_ALTERNATIVES).indices.tolist()
        return replace(
            token,
            probability=self._probability(token.id),
            alternatives=tuple(Alternative(i, self._vocabulary.label(i), self._probability(i)) for i in likeliest),
            entropy=round(abs(self._entropy), 4),
            closer_probability=None if closer_id is None else self._probability(closer_id),
            forced=forced,
        )

    def _probability(self, token_id: int) -> float:
        """Six significant digits are all that float32 holds, and they halve the size of a trace file."""
        return float(f"{self._probabilities[token_id].item():.6g}")


@lru_cache(maxsize=4)
def _unnamed_rows(vocabulary: Vocabulary, rows: int) -> torch.Tensor:
    """Embeddings are padded past the vocabulary, with IDs that no tokenizer can decode."""
    return torch.tensor([row for row in range(rows) if vocabulary.tokenizer.id_to_token(row) is None], dtype=torch.long)
