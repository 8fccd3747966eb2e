"""The memory that a model needs, from its architecture built on the meta device."""

import copy
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from playground.hub import first_line
from playground.models.dtype_lock import TORCH_DEFAULTS
from playground.models.profile import Profile, auto_class, load_config

FLOAT_TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# Bytes for each weight. NF4 adds one fp32 scale to every block of 64.
QUANTISED_BYTES = {"int8": 1.0, "nf4": 0.5 + 4 / 64}
_SAMPLING_BYTES = 96  # for each token of the vocabulary, in each row: its scores, in every form that sampling needs
_MOST_ROWS = 64


@dataclass(frozen=True)
class Footprint:
    parameters: int
    quantisable: int  # bitsandbytes takes linear layers only: no embeddings, and no fused experts
    kept_layers: tuple[str, ...]  # the linear layers that must not be quantised
    layers: int
    head: int  # the output layer's weights, unless it shares the embeddings'
    vocabulary: int
    cache_width: int  # the numbers that one layer caches for one token
    windows: tuple[int | None, ...]  # for each layer that caches tokens, the most that it keeps

    def weight_bytes(self, precision: str) -> int:
        if precision in FLOAT_TYPES:
            return self.parameters * FLOAT_TYPES[precision].itemsize
        return int(self.quantisable * QUANTISED_BYTES[precision]) + 2 * (self.parameters - self.quantisable)

    def cache_bytes(self, tokens: int, dtype: torch.dtype) -> int:
        return sum(min(tokens, window or tokens) for window in self.windows) * self.cache_width * dtype.itemsize


@dataclass(frozen=True)
class CacheRoom:
    """The memory that the plan left beside the weights.

    What is free at the moment plays no part: the size of a batch changes its rounding, and so a seeded run.
    """

    spare_bytes: int
    footprint: Footprint
    dtype: torch.dtype

    def rows_at_once(self, read: int, length: int, concurrency: int) -> int:
        """Rows begin with `read` tokens and grow to `length`. Moving them to their batch holds the former twice."""
        caches = sum(self.footprint.cache_bytes(tokens, self.dtype) for tokens in (read, length))
        row_bytes = caches + self.footprint.vocabulary * _SAMPLING_BYTES
        return min(max(self.spare_bytes // concurrency // row_bytes, 1), _MOST_ROWS)


@lru_cache(maxsize=8)
def footprint_of(profile: Profile, trust_remote_code: bool = False) -> Footprint:
    config = copy.deepcopy(profile.config or load_config(profile.name, trust_remote_code))
    try:
        with TORCH_DEFAULTS, torch.device("meta"):
            skeleton = auto_class(config).from_config(config, trust_remote_code=trust_remote_code)
    except Exception as error:  # each architecture validates in its own way
        raise ValueError(
            f"{profile.name} ({config.model_type}) cannot be built as a causal language model: {first_line(error)}."
        ) from None
    head = skeleton.get_output_embeddings()
    linear = {name: layer for name, layer in skeleton.named_modules() if type(layer) in (torch.nn.Linear, Conv1D)}
    kept = {name for name, layer in linear.items() if layer is head or _is_narrow(*layer.weight.shape)}
    text = skeleton.config.get_text_config(decoder=True)
    has_own_head = head is not None and head.weight is not skeleton.get_input_embeddings().weight
    return Footprint(
        parameters=sum(weight.numel() for weight in skeleton.parameters()),
        quantisable=sum(layer.weight.numel() for name, layer in linear.items() if name not in kept),
        kept_layers=tuple(sorted(kept)),
        layers=getattr(text, "num_hidden_layers", None) or 1,
        head=head.weight.numel() if has_own_head else 0,
        vocabulary=len(skeleton.get_input_embeddings().weight),
        cache_width=_cache_width(text),
        windows=_windows(text),
    )


def _is_narrow(outputs: int, inputs: int) -> bool:
    """Routers and gates: they save next to nothing, and crash bitsandbytes' NF4 kernels."""
    return outputs % 32 != 0 or outputs * 32 <= inputs


def _cache_width(config: Any) -> int:
    heads = getattr(config, "num_attention_heads", None)
    if not heads:
        return 0
    head_size = getattr(config, "head_dim", None) or config.hidden_size // heads
    return int(2 * (getattr(config, "num_key_value_heads", None) or heads) * head_size)


def _windows(config: Any) -> tuple[int | None, ...]:
    """Recurrent layers hold a small state of fixed size, and are left out."""
    window = getattr(config, "sliding_window", None)
    kinds = getattr(config, "layer_types", None)
    if not kinds:
        return (window,) * getattr(config, "num_hidden_layers", 0)
    caching = [kind for kind in kinds if kind not in ("linear_attention", "mamba", "conv")]
    return tuple(window if kind == "sliding_attention" else None for kind in caching)
