"""The memory that a model needs, from its architecture built on the meta device."""

import copy
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from transformers.pytorch_utils import Conv1D

from playground.errors import InputError
from playground.hub import first_line
from playground.models.dtype_lock import TORCH_DEFAULTS
from playground.models.profile import Profile, auto_class, load_config

FLOAT_TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# Bytes for each weight. int4 adds two bf16 numbers to every group of 32, and NF4 one fp32 scale to every block of 64.
QUANTISED_BYTES = {"int8": 1.0, "int4": 0.5 + 4 / 32, "nf4": 0.5 + 4 / 64}
_SAMPLING_BYTES = 96  # for each token of the vocabulary, in each row: its scores, in every form that sampling needs
_MOST_ROWS = 64
_MOST_KEPT_TOKENS = 8192
_CPU_PIECE = 256
_GPU_PIECE = 2048
_SMALLEST_PIECE = 32
_COPIES = 4  # how many copies of its largest activation a layer holds at once


class AttentionShape(NamedTuple):
    heads: int
    groups: int  # key-value heads, each shared by a group of query heads
    width: int
    is_fused: bool  # it goes through torch's SDPA


@dataclass(frozen=True)
class Footprint:
    parameters: int
    quantisable: int  # weights in the linear layers to quantise: no embeddings, and no fused experts
    quantised_layers: tuple[str, ...]  # the names of those layers
    kept_layers: tuple[str, ...]  # the other linear layers, which are narrow or the output layer
    head_layer: str | None  # the output layer, where it is a linear one that torch's kernels can take
    embeddings: int
    hidden_size: int
    widest_activation: int  # the most values that one token takes up inside a layer
    attention: AttentionShape
    layers: int
    head: int  # the output layer's weights, unless it shares the embeddings'
    vocabulary: int
    windows: tuple[int | None, ...]  # for each layer that caches tokens, the most that it keeps

    def weight_bytes(self, precision: str) -> int:
        if precision in FLOAT_TYPES:
            return self.parameters * FLOAT_TYPES[precision].itemsize
        return int(self.quantisable * QUANTISED_BYTES[precision]) + 2 * (self.parameters - self.quantisable)

    def cpu_weight_bytes(self, precision: str, dtype: torch.dtype) -> int:
        """The size of the weights when quantised for a CPU. The output layer is int8, and a copy even if tied."""
        head = self.vocabulary * self.hidden_size if self.head_layer else 0
        quantised = int(self.quantisable * QUANTISED_BYTES[precision]) + head
        return quantised + 2 * self.embeddings + self.unquantised * dtype.itemsize

    @property
    def unquantised(self) -> int:
        """How many weights stay unquantised on a CPU, not counting embeddings. It is large only with fused experts."""
        return self.parameters - self.quantisable - self.embeddings - (self.head if self.head_layer else 0)

    def reading_bytes(self, piece: int, length: int, dtype: torch.dtype, device: str) -> int:
        """The activation memory that one layer needs to prefill `piece` tokens in a sequence of `length`."""
        has_whole_scores = not self.attention.is_fused or device == "mps"
        scores = length * (self.attention.heads if has_whole_scores else 1)  # a fused kernel needs only the mask
        return _COPIES * piece * max(scores, self.widest_activation) * dtype.itemsize

    def cache_bytes(self, tokens: int, dtype: torch.dtype) -> int:
        token_bytes = 2 * self.attention.groups * self.attention.width * dtype.itemsize
        return sum(min(tokens, window or tokens) for window in self.windows) * token_bytes


@dataclass(frozen=True)
class CacheRoom:
    """The memory that the load plan left for caches and activations.

    Batch sizes come from this, and never from the memory free at the moment: a batch's size changes its rounding, and
    so would change a seeded run.
    """

    spare_bytes: int
    reserve_bytes: int  # for activations
    footprint: Footprint
    dtype: torch.dtype

    def rows_at_once(self, read: int, length: int, concurrency: int) -> int:
        """How many rows fit in memory. Each caches `length` tokens, plus a brief copy of its `read` prefilled ones."""
        caches = sum(self.footprint.cache_bytes(tokens, self.dtype) for tokens in (read, length))
        row_bytes = caches + self.footprint.vocabulary * _SAMPLING_BYTES
        return min(max(self.spare_bytes // concurrency // row_bytes, 1), _MOST_ROWS)

    @property
    def kept_tokens(self) -> int:
        """How many tokens of earlier runs may stay cached. They get up to a quarter of the room."""
        token_bytes = max(self.footprint.cache_bytes(1, self.dtype), 1)
        return min(self.spare_bytes // 4 // token_bytes, _MOST_KEPT_TOKENS)

    def piece_size(self, length: int, device: str) -> int:
        """How many of `length` tokens may be read in one pass."""
        piece = _CPU_PIECE if device == "cpu" else _GPU_PIECE
        while piece > _SMALLEST_PIECE:
            if self.footprint.reading_bytes(min(piece, length), length, self.dtype, device) <= self.reserve_bytes:
                break
            piece //= 2
        return piece


@lru_cache(maxsize=8)
def footprint_of(profile: Profile, trust_remote_code: bool = False) -> Footprint:
    config = copy.deepcopy(profile.config or load_config(profile.name, trust_remote_code))
    try:
        with TORCH_DEFAULTS, torch.device("meta"):
            skeleton = auto_class(config).from_config(config, trust_remote_code=trust_remote_code)
    except Exception as error:  # each architecture validates in its own way
        raise InputError(
            f"{profile.name} ({config.model_type}) cannot be built as a causal language model: {first_line(error)}."
        ) from None
    head = skeleton.get_output_embeddings()
    linear = {name: layer for name, layer in skeleton.named_modules() if type(layer) in (torch.nn.Linear, Conv1D)}
    kept = {name for name, layer in linear.items() if layer is head or _is_narrow(*layer.weight.shape)}
    text = skeleton.config.get_text_config(decoder=True)
    has_own_head = head is not None and head.weight is not skeleton.get_input_embeddings().weight
    tables = {layer.weight for layer in skeleton.modules() if isinstance(layer, torch.nn.Embedding)}
    return Footprint(
        parameters=sum(weight.numel() for weight in skeleton.parameters()),
        quantisable=sum(layer.weight.numel() for name, layer in linear.items() if name not in kept),
        quantised_layers=tuple(name for name in linear if name not in kept),
        kept_layers=tuple(sorted(kept)),
        head_layer=next((name for name, layer in linear.items() if layer is head and _fits_kernels(layer)), None),
        embeddings=sum(weight.numel() for weight in tables),
        hidden_size=head.weight.shape[1] if head is not None else 0,
        widest_activation=_widest_activation(text),
        attention=_attention_shape(text),
        layers=getattr(text, "num_hidden_layers", None) or 1,
        head=head.weight.numel() if has_own_head else 0,
        vocabulary=len(skeleton.get_input_embeddings().weight),
        windows=_windows(text),
    )


def _is_narrow(outputs: int, inputs: int) -> bool:
    """Whether to leave a layer unquantised: a small router or gate, or a shape that does not fill 4-bit blocks."""
    return outputs % 32 != 0 or inputs % 32 != 0 or outputs * 32 <= inputs


def _fits_kernels(head: torch.nn.Module) -> bool:
    return isinstance(head, torch.nn.Linear) and head.in_features % 32 == 0


def _widest_activation(config: Any) -> int:
    """The MLP's width times the experts per token. Each expert counts as a full dense layer, to be safe."""
    width = getattr(config, "intermediate_size", None) or 4 * getattr(config, "hidden_size", 0)
    experts = getattr(config, "num_experts_per_tok", None) or 1
    return math.prod(max(size) if isinstance(size, list) else size for size in (width, experts))


def _attention_shape(config: Any) -> AttentionShape:
    is_fused = config._attn_implementation == "sdpa"
    heads = getattr(config, "num_attention_heads", None)
    if not heads:
        return AttentionShape(0, 0, 0, is_fused)
    width = getattr(config, "head_dim", None) or config.hidden_size // heads
    return AttentionShape(heads, getattr(config, "num_key_value_heads", None) or heads, int(width), is_fused)


def _windows(config: Any) -> tuple[int | None, ...]:
    """The sliding window of each attention layer, or None if it has none. Recurrent layers are left out."""
    window = getattr(config, "sliding_window", None)
    kinds = getattr(config, "layer_types", None)
    if not kinds:
        return (window,) * getattr(config, "num_hidden_layers", 0)
    caching = [kind for kind in kinds if kind not in ("linear_attention", "mamba", "conv")]
    return tuple(window if kind == "sliding_attention" else None for kind in caching)
