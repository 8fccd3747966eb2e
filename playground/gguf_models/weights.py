"""A GGUF file's tensors as safetensors: under transformers' names, with the converter's changes undone."""

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from gguf import GGMLQuantizationType, quantize

from playground.gguf_models.header import GgufHeader, Tensor, Unsupported
from playground.gguf_models.tensors import read_pieces, read_tensor, require_readable, split_rows

Change = Callable[[np.ndarray], np.ndarray]

_OUTER_NAMES = {"token_embd": "model.embed_tokens", "output_norm": "model.norm", "output": "lm_head"}
_LAYER_NAMES = {
    "attn_norm": "input_layernorm",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj",
    "ffn_down": "mlp.down_proj",
}
_QWEN3_NAMES = {"attn_q_norm": "self_attn.q_norm", "attn_k_norm": "self_attn.k_norm"}
_QWEN35_NAMES = {
    "post_attention_norm": "post_attention_layernorm",
    "attn_qkv": "linear_attn.in_proj_qkv",
    "attn_gate": "linear_attn.in_proj_z",
    "ssm_alpha": "linear_attn.in_proj_a",
    "ssm_beta": "linear_attn.in_proj_b",
    "ssm_conv1d": "linear_attn.conv1d",
    "ssm_norm": "linear_attn.norm",
    "ssm_out": "linear_attn.out_proj",
    "ssm_a": "linear_attn.A_log",
    "ssm_dt": "linear_attn.dt_bias",
}
_OWN_NAMES = {"qwen3": _QWEN3_NAMES, "qwen35": _QWEN3_NAMES | _QWEN35_NAMES}
_NAME = re.compile(r"(?:blk\.(?P<layer>\d{1,4})\.)?(?P<role>\w+)(?P<suffix>\.weight|\.bias)?")
# Prefixes of tensors to skip: Ollama's vision tower and drafting head, and RoPE's divisors, which go into the config.
_UNUSED = ("v.", "mm.", "mtp.", "rope_freqs.")


@dataclass(frozen=True)
class Weight:
    name: str
    shape: tuple[int, ...]
    source: Tensor
    change: Change | None
    in_fp32: bool  # or else in bf16

    @property
    def size(self) -> int:
        return math.prod(self.shape) * (4 if self.in_fp32 else 2)


def list_weights(header: GgufHeader, config: dict[str, Any]) -> list[Weight]:
    """The tensors under transformers' names. An unknown one is refused: dropping it would change the model."""
    family = header.architecture
    weights = []
    tensors = _unmerged(header.tensors, config) if family == "qwen35" else header.tensors
    for name, tensor in tensors.items():
        parts = _NAME.fullmatch(name)
        layer = parts["layer"] if parts else None
        is_for_drafting = layer is not None and int(layer) >= config["num_hidden_layers"]
        if is_for_drafting or name.startswith(_UNUSED) or ".nextn." in name:
            continue
        names = _OUTER_NAMES if layer is None else _LAYER_NAMES | _OWN_NAMES.get(family, {})
        has_place = parts is not None and (parts["suffix"] != ".bias" or _takes_bias(parts["role"], family, config))
        if parts is None or parts["role"] not in names or not has_place:
            raise Unsupported(f"it has a tensor that we cannot place, {name!r:.80}")
        require_readable(tensor)
        role = parts["role"]
        prefix = "" if layer is None else f"model.layers.{layer}."
        suffix = "" if role in ("ssm_a", "ssm_dt") else parts["suffix"] or ""
        shape = (tensor.shape[0], 1, tensor.shape[-1]) if role == "ssm_conv1d" else tensor.shape
        in_fp32 = config["dtype"] == "float32" or len(shape) == 1
        weights.append(Weight(prefix + names[role] + suffix, shape, tensor, _change(role, family, config), in_fp32))
    # The wider type comes first, so that each tensor starts at a multiple of its type's size.
    return sorted(weights, key=lambda weight: not weight.in_fp32)


def _unmerged(tensors: dict[str, Tensor], config: dict[str, Any]) -> dict[str, Tensor]:
    """The tensors, with the pairs of matrices that newer Qwen3.5 files stack split apart again."""
    heads = config["linear_num_value_heads"]
    stacks = {
        "attn_qkv_gate": ("attn_qkv", "attn_gate", heads * config["linear_value_head_dim"]),
        "ssm_beta_alpha": ("ssm_beta", "ssm_alpha", heads),
    }
    apart = dict(tensors)
    for layer in range(config["num_hidden_layers"]):
        for role, (upper, lower, lower_rows) in stacks.items():
            if stack := apart.pop(f"blk.{layer}.{role}.weight", None):
                names = [f"blk.{layer}.{upper}.weight", f"blk.{layer}.{lower}.weight"]
                apart.update(zip(names, split_rows(stack, stack.shape[0] - lower_rows), strict=True))
    return apart


def safetensors_of(weights: list[Weight]) -> Iterator[bytes]:
    """Yield the bytes of a safetensors file in pieces. The safetensors package would need every tensor in memory."""
    table: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    start = 0
    for weight in weights:
        dtype = "F32" if weight.in_fp32 else "BF16"
        table[weight.name] = {"dtype": dtype, "shape": weight.shape, "data_offsets": [start, start + weight.size]}
        start += weight.size
    text = json.dumps(table).encode()
    text += b" " * (-(8 + len(text)) % 64)
    yield len(text).to_bytes(8, "little") + text
    for weight in weights:
        kind = GGMLQuantizationType.F32 if weight.in_fp32 else GGMLQuantizationType.BF16
        for piece in _pieces(weight):
            yield quantize(piece, kind).tobytes()


def _pieces(weight: Weight) -> Iterator[np.ndarray]:
    if weight.change is None:
        yield from read_pieces(weight.source)
        return
    whole = read_tensor(weight.source)
    try:
        changed = weight.change(whole)
    except ValueError:  # numpy's, for a shape that does not fit
        raise Unsupported(f"the shape of {weight.name} is not what its header says") from None
    yield np.ascontiguousarray(changed)


def _takes_bias(role: str, family: str, config: dict[str, Any]) -> bool:
    if role in ("attn_q", "attn_k", "attn_v", "attn_output"):
        return role != "attn_output" if family == "qwen2" else bool(config["attention_bias"])
    if role in ("ffn_gate", "ffn_up", "ffn_down"):
        return family in ("llama", "smollm3") and bool(config["mlp_bias"])
    return role == "ssm_dt"


def _change(role: str, family: str, config: dict[str, Any]) -> Change | None:
    if family in ("llama", "smollm3") and role in ("attn_q", "attn_k"):
        return partial(_unpair_rows, head_size=config["head_dim"])
    if family == "qwen35":
        return _qwen35_change(role, config)
    return None


def _unpair_rows(rows: np.ndarray, head_size: int) -> np.ndarray:
    """Reorder q or k rows from llama.cpp's RoPE layout (paired neighbours) to transformers' (paired halves)."""
    return rows.reshape(-1, head_size // 2, 2, *rows.shape[1:]).swapaxes(1, 2).reshape(rows.shape)


def _qwen35_change(role: str, config: dict[str, Any]) -> Change | None:
    key_heads = config["linear_num_key_heads"]
    value_heads = config["linear_num_value_heads"]
    queries_and_keys = 2 * key_heads * config["linear_key_head_dim"]

    def grouped(rows: np.ndarray) -> np.ndarray:
        """Reorder value heads from llama.cpp's interleaved order to transformers', which groups them by key head."""
        return rows.reshape(value_heads // key_heads, key_heads, -1).swapaxes(0, 1).reshape(rows.shape)

    if role in ("attn_gate", "ssm_alpha", "ssm_beta", "ssm_dt"):
        return grouped
    if role in ("attn_qkv", "ssm_conv1d"):
        return lambda rows: np.concatenate([rows[:queries_and_keys], grouped(rows[queries_and_keys:])])
    if role == "ssm_out":
        return lambda rows: grouped(rows.T).T
    if role == "ssm_a":
        return lambda decays: np.log(-grouped(decays))
    if role.endswith("_norm") and role != "ssm_norm":
        return lambda scales: scales - 1  # transformers adds the 1 as it runs
    return None
