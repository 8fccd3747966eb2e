"""A cache that is reserved once and written in place, and one pass of the model's own modules over it."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from playground.errors import InputError
from playground.models.overrides import Override, overriding
from playground.models.runners.batch import Forward
from playground.models.runners.prefix_cache import States

# Takes the new tokens' query, key and value, one layer's cached keys and values, and `scale`. Stores the new tokens.
Attend = Callable[..., torch.Tensor]

_UNSUPPORTED_OPTIONS = ("sliding_window", "softcap", "s_aux", "position_bias")


class StaticStep:
    """Runs a forward pass, and passes itself to the model as the cache of keys and values.

    transformers' StaticCache will not do, since all its rows share one position.
    """

    def __init__(self, forward: Forward, like: States, rows: int, length: int, overrides: Sequence[Override]) -> None:
        self._forward = copy.copy(forward)
        self._forward.overrides = [*forward.overrides, *overrides]
        self._layers = [
            (
                keys.new_empty(rows, len(keys), length, keys.shape[-1]),
                values.new_empty(rows, len(values), length, values.shape[-1]),
            )
            for keys, values in like
        ]
        # A dummy mask, which stops the model from building its own.
        self._mask = torch.ones(1, 1, 1, 1, dtype=torch.bool, device=forward.device)
        self._updated: tuple[torch.Tensor, torch.Tensor, int] | None = None
        self._attended = 0

    def states(self, row: int, length: int) -> States:
        return [(keys[row, :, :length], values[row, :, :length]) for keys, values in self._layers]

    def __call__(self, ids: torch.Tensor, positions: torch.Tensor, attend: Attend) -> torch.Tensor:
        """One forward pass, which gives the scores that follow each of `ids`.

        The model gets them as a batch of one-token sequences. Only `attend` knows which row of the cache each is in.
        """
        self._attended = 0
        with overriding([(ALL_ATTENTION_FUNCTIONS, "sdpa", partial(self._attention, attend))]):
            logits, _ = self._forward(ids[:, None], self, 1, position_ids=positions[:, None], attention_mask=self._mask)
        if self._attended != len(self._layers):
            raise InputError("the model does not use standard attention in every layer")
        return logits[:, 0]

    def update(self, keys: torch.Tensor, values: torch.Tensor, layer: int, *_: Any, **__: Any) -> Any:
        """The cache's `update`, which the model calls.

        It only notes the tensors: `attend` stores them, saving two kernels.
        """
        self._updated = keys, values, layer
        return keys, values

    def _attention(
        self,
        attend: Attend,
        _: Any,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        mask: Any,
        **options: Any,
    ) -> tuple[torch.Tensor, None]:
        updated = self._updated
        self._updated = None
        is_as_cached = updated is not None and updated[0] is key and updated[1] is value and key.shape == value.shape
        has_extras = mask is not self._mask or any(options.get(name) is not None for name in _UNSUPPORTED_OPTIONS)
        if updated is None or not is_as_cached or has_extras:
            raise InputError("the model has an attention of its own kind")
        self._attended += 1
        scale = options.get("scaling") or query.shape[-1] ** -0.5
        return attend(query, key, value, *self._layers[updated[2]], scale=scale), None
