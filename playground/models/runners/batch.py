"""Rows that share one cache of transformers, and so one forward pass."""

import copy
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import DynamicCache
from transformers.integrations import sdpa_attention

from playground.models.cpu.kernels import quick_kernels
from playground.models.loading import LoadedModel
from playground.models.memory import is_ampere_or_later
from playground.models.overrides import overriding
from playground.models.runners.prefix_cache import Snapshot, States, is_plain

_CACHE_ARGUMENTS = ("cache", "past_key_values", "cache_params")
# cuDNN's kernel is left out, though torch prefers it on an H100 and later. It plans anew for every length of the cache,
# and has been reported to corrupt text on a B200 (pytorch#193893).
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Forward:
    """A model's forward pass, under the argument names that this architecture takes."""

    def __init__(self, loaded: LoadedModel) -> None:
        self.model = loaded.model
        self.device = torch.device(loaded.device)
        self._parameters = inspect.signature(self.model.forward).parameters
        self._cache_name = next((name for name in _CACHE_ARGUMENTS if name in self._parameters), None)
        self.overrides = quick_kernels(self.model) if self.device.type == "cpu" else []
        if _groups_heads_badly(self.device, loaded.precision):
            # With this off, transformers groups the heads itself, and does not leave it to torch.
            self.overrides.append((vars(sdpa_attention), "use_gqa_in_sdpa", lambda *_: False))
        # A Mamba layer resumes from its state only for a single token. Given more, it silently starts afresh.
        self.reads_pieces = not any("Mamba" in type(layer).__name__ for layer in self.model.modules())
        self.takes_positions = "position_ids" in self._parameters

    def __call__(self, ids: torch.Tensor, cache: Any, scored: int, **options: Any) -> tuple[torch.Tensor, Any]:
        """The logits after each of the last `scored` tokens, and the cache."""
        if "logits_to_keep" in self._parameters:
            options["logits_to_keep"] = scored
        if self._cache_name:
            options |= {self._cache_name: cache, "use_cache": True}
        with overriding(self.overrides), sdpa_kernel(_ATTENTION_KERNELS):
            output = self.model(input_ids=ids, **options)
        return output.logits[:, -scored:], next((output[name] for name in _CACHE_ARGUMENTS if name in output), None)


def _groups_heads_badly(device: torch.device, precision: str) -> bool:
    """Whether torch's own grouped-query attention should be avoided on this device.

    On a CPU it is slow. On CUDA without flash attention, it holds every attention score in memory at once.
    """
    if device.type == "cuda":
        return precision == "fp32" or not is_ampere_or_later(device)
    return device.type == "cpu"


class RowBatch:
    """Rows decoded together on one cache. Shorter rows are padded on the left, as in `generate()`."""

    def __init__(self, forward: Forward, ids: Mapping[int, Sequence[int]], cache: Any) -> None:
        self._forward = forward
        self.cache = cache
        self.ids = {row: list(read) for row, read in ids.items()}  # in the order of the cache's rows
        self._width = max(map(len, ids.values()))

    def read(self, pieces: Mapping[int, Sequence[int]], scored: int) -> torch.Tensor:
        """Feed each row its piece, all of one length, and return the logits after the last `scored` tokens."""
        forward = self._forward
        size = len(next(iter(pieces.values())))
        cache = self.cache if forward.reads_pieces or size == 1 else None
        self.cache = None  # a pass that fails leaves the cache half written, and then it must not be kept
        for row, ids in self.ids.items():
            ids += pieces[row]
        self._width += size
        unread = [ids if cache is None else ids[-size:] for ids in self.ids.values()]
        logits, self.cache = forward(torch.tensor(unread, device=forward.device), cache, scored, **self._padding(size))
        return logits

    def keep_only(self, rows: Sequence[int]) -> None:
        if len(rows) < len(self.ids):
            if self.cache is not None:
                self.cache.reorder_cache(torch.tensor([*map([*self.ids].index, rows)]))
            self.ids = {row: self.ids[row] for row in rows}

    def states(self, row: int) -> States:
        """Views of one row of a plain cache."""
        place = [*self.ids].index(row)
        length = len(self.ids[row])
        return [(layer.keys[place, :, -length:], layer.values[place, :, -length:]) for layer in self.cache.layers]

    def _padding(self, size: int) -> dict[str, torch.Tensor]:
        padding = [[self._width - len(ids)] for ids in self.ids.values()]
        if max(padding) == [0]:
            return {}
        device = self._forward.device
        positions = torch.arange(self._width, device=device) - torch.tensor(padding, device=device)
        return {"attention_mask": (positions >= 0).long(), "position_ids": positions[:, -size:]}


def batches_of(forward: Forward, starts: Mapping[int, Snapshot]) -> list[RowBatch]:
    """Combine rows into as few batches as the kind of cache allows. The snapshots' caches must not be used again.

    Rows with the same prefix are given the same snapshot object.
    """
    groups: dict[int, dict[int, Snapshot]] = {}
    for row, start in starts.items():
        groups.setdefault(id(start), {})[row] = start
    if len(groups) > 1 and forward.takes_positions and all(is_plain(start.cache) for start in starts.values()):
        cache = _stacked([start.cache for start in starts.values()])
        return [RowBatch(forward, {row: start.ids for row, start in starts.items()}, cache)]
    return [batch for group in groups.values() for batch in _repeated(forward, [*group], next(iter(group.values())))]


def _repeated(forward: Forward, rows: list[int], start: Snapshot) -> list[RowBatch]:
    if len(rows) > 1 and start.cache is not None:
        if not hasattr(start.cache, "reorder_cache"):
            return [RowBatch(forward, {row: start.ids}, copy.deepcopy(start.cache)) for row in rows]
        start.cache.reorder_cache(torch.zeros(len(rows), dtype=torch.long))
    return [RowBatch(forward, dict.fromkeys(rows, start.ids), start.cache)]


def _stacked(caches: list[Any]) -> DynamicCache:
    def stack(states: list[torch.Tensor]) -> torch.Tensor:
        width = max(state.shape[2] for state in states)
        return torch.cat([torch.nn.functional.pad(state, (0, 0, width - state.shape[2], 0)) for state in states])

    layers = zip(*(cache.layers for cache in caches), strict=True)
    return DynamicCache((stack([row.keys for row in rows]), stack([row.values for row in rows])) for rows in layers)
