"""One token for every row, through the model's own modules, as a function of buffers that never move."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from playground.models.overrides import overriding
from playground.models.runners.batch import Forward
from playground.models.runners.fusion import fused_operations
from playground.models.runners.prefix_cache import States

_UNSUPPORTED_OPTIONS = ("sliding_window", "softcap", "s_aux", "position_bias")


class StaticStep:
    """To the model, this is its cache. transformers' StaticCache will not do, since all its rows share one position."""

    def __init__(
        self, forward: Forward, like: States, rows: int, length: int, attend: Callable[..., torch.Tensor]
    ) -> None:
        self._forward, self._attend = copy.copy(forward), attend
        self._layers = [
            (
                keys.new_empty(rows, len(keys), length, keys.shape[-1]),
                values.new_empty(rows, len(values), length, values.shape[-1]),
            )
            for keys, values in like
        ]
        # For each row: its token, that token's position, and how many earlier tokens it attends to.
        self.inputs = torch.zeros(3, rows, dtype=torch.long, device=forward.device)
        self._mask = torch.ones(rows, 1, 1, 1, dtype=torch.bool, device=forward.device)  # or the model would build one
        self._forward.overrides = fused_operations(forward.model)
        self._updated: tuple[torch.Tensor, torch.Tensor, int] | None = None
        self._attended = 0

    def states(self, row: int, length: int) -> States:
        return [(keys[row, :, :length], values[row, :, :length]) for keys, values in self._layers]

    def __call__(self) -> torch.Tensor:
        ids, positions, _ = self.inputs[..., None]
        self._attended = 0
        # Kept with the other overrides, this would be a cycle that holds the cache long after its run.
        with overriding([(ALL_ATTENTION_FUNCTIONS, "sdpa", self._attention)]):
            logits, _ = self._forward(ids, self, 1, position_ids=positions, attention_mask=self._mask)
        if self._attended != len(self._layers):
            raise ValueError("the model does not use standard attention in every layer")
        return logits[:, 0]

    def update(self, keys: torch.Tensor, values: torch.Tensor, layer: int, *_: Any, **__: Any) -> Any:
        """The attention kernel stores them, which saves launching two more."""
        self._updated = keys, values, layer
        return keys, values

    def _attention(
        self, _: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: Any, **options: Any
    ) -> tuple[torch.Tensor, None]:
        updated, self._updated = self._updated, None
        is_as_cached = updated is not None and updated[0] is key and updated[1] is value and key.shape == value.shape
        has_extras = mask is not self._mask or any(options.get(name) is not None for name in _UNSUPPORTED_OPTIONS)
        if updated is None or not is_as_cached or has_extras:
            raise ValueError("the model has an attention of its own kind")
        self._attended += 1
        scale = options.get("scaling") or query.shape[-1] ** -0.5
        new = (tensor[:, :, 0] for tensor in (query, key, value))
        return self._attend(*new, *self._layers[updated[2]], *self.inputs[1:], scale)[:, None], None
