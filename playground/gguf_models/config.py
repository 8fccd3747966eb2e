"""The config.json that a GGUF file's header amounts to."""

import math
from typing import Any

import numpy as np

from playground.gguf_models.header import GgufHeader, Unsupported
from playground.gguf_models.tensors import is_fp32, read_tensor

# Maps llama.cpp's name for an architecture to transformers' model type and class.
_ARCHITECTURES = {
    "llama": ("llama", "LlamaForCausalLM"),
    "smollm3": ("smollm3", "SmolLM3ForCausalLM"),
    "qwen2": ("qwen2", "Qwen2ForCausalLM"),
    "qwen3": ("qwen3", "Qwen3ForCausalLM"),
    "qwen35": ("qwen3_5_text", "Qwen3_5ForCausalLM"),
}
# Header keys that change what the model computes in ways that transformers' classes do not support.
_FOREIGN_KEYS = ("attention.scale", "rope.scaling.attn_factor", "rope.scaling.yarn_", "rope.scaling.alpha", "hadamard")


def config_of(header: GgufHeader) -> dict[str, Any]:
    family = header.architecture
    if header.get(f"{family}.expert_count", int, 0):
        raise Unsupported("it is a mixture of experts, which would grow to several times its size here")
    if family not in _ARCHITECTURES:
        raise Unsupported(f"its architecture is {family!r:.40}, and only {', '.join(_ARCHITECTURES)} load here")
    if "token_embd.weight" not in header.tensors:
        raise Unsupported("it holds no model's weights")
    for key in header.metadata:
        if ".vision." not in key and any(f".{foreign}" in key for foreign in _FOREIGN_KEYS):
            raise Unsupported(f"it sets {key!r:.80}, which we cannot follow")

    def count(key: str, default: int | None = None) -> int:
        return _count(header, key, default)

    model_type, model_class = _ARCHITECTURES[family]
    heads = count("attention.head_count")
    width = count("embedding_length")
    head_size = count("attention.key_length", width // heads)
    # The last blocks may be multi-token prediction layers, which transformers does not use.
    layers = count("block_count") - header.get(f"{family}.nextn_predict_layers", int, 0)
    if not 0 < layers <= len(header.tensors):
        raise Unsupported("it has fewer layers than its header says")
    config = {
        "model_type": model_type,
        "architectures": [model_class],
        "dtype": "float32" if is_fp32(header) else "bfloat16",
        "vocab_size": header.tensors["token_embd.weight"].shape[0],
        "hidden_size": width,
        "intermediate_size": count("feed_forward_length"),
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": count("attention.head_count_kv", heads),
        "head_dim": head_size,
        "max_position_embeddings": count("context_length"),
        "rms_norm_eps": header.get(f"{family}.attention.layer_norm_rms_epsilon", float),
        "rope_parameters": _rope(header, head_size),
        "tie_word_embeddings": "output.weight" not in header.tensors,
        "attention_bias": "blk.0.attn_output.bias" in header.tensors,
        "mlp_bias": "blk.0.ffn_up.bias" in header.tensors,
        "bos_token_id": None,
        "eos_token_id": None,  # generation_config.json has them
        "pad_token_id": None,
    }
    if family == "smollm3":
        turns = header.items("smollm3.attention.rope_pattern", bool, [(layer + 1) % 4 != 0 for layer in range(layers)])
        config["no_rope_layers"] = [int(has_rope) for has_rope in turns]  # despite its name, 1 means RoPE
    if family == "qwen35":
        config |= _linear_attention(header, layers)
    return config


def _count(header: GgufHeader, key: str, default: int | None = None) -> int:
    """A positive count from the header. A per-layer list must hold one value, apart from zeros for other layers."""
    key = f"{header.architecture}.{key}"
    if isinstance(header.metadata.get(key), list):
        counts = set(header.items(key, int)) - {0}
    else:
        counts = {header.get(key, int, default)}
    if len(counts) != 1 or min(counts) < 1:
        raise Unsupported(f"its {key} is not one number above zero")
    return counts.pop()


def _linear_attention(header: GgufHeader, layers: int) -> dict[str, Any]:
    value_heads = _count(header, "ssm.time_step_rank")
    has_keys = [f"blk.{layer}.attn_k.weight" in header.tensors for layer in range(layers)]
    return {
        "layer_types": ["full_attention" if is_full else "linear_attention" for is_full in has_keys],
        "linear_conv_kernel_dim": _count(header, "ssm.conv_kernel"),
        "linear_num_key_heads": _count(header, "ssm.group_count"),
        "linear_key_head_dim": _count(header, "ssm.state_size"),
        "linear_num_value_heads": value_heads,
        "linear_value_head_dim": _count(header, "ssm.inner_size") // value_heads,
    }


def _rope(header: GgufHeader, head_size: int) -> dict[str, Any]:
    prefix = f"{header.architecture}.rope."
    theta = header.get(f"{prefix}freq_base", float, 10_000.0)
    rope: dict[str, Any] = {"rope_type": "default", "rope_theta": theta}
    turned = _count(header, "rope.dimension_count", head_size)
    if header.architecture == "qwen35":
        rope["partial_rotary_factor"] = turned / head_size
        rope["mrope_section"] = header.items(f"{prefix}dimension_sections", int)[:3]
        rope["mrope_interleaved"] = True
    elif turned != head_size:
        raise Unsupported("its RoPE turns only a part of each head")

    if "rope_freqs.weight" in header.tensors:
        return rope | _llama3_scaling(read_tensor(header.tensors["rope_freqs.weight"]), theta, head_size)
    scaling = header.get(f"{prefix}scaling.type", str, "linear")
    factor = header.get(f"{prefix}scaling.factor", float, header.get(f"{prefix}scale_linear", float, 0.0))
    if scaling == "none" or (scaling == "linear" and factor in (0, 1)):
        return rope
    if scaling == "linear":
        return rope | {"rope_type": "linear", "factor": factor}
    if scaling == "yarn":
        original = _count(header, "rope.scaling.original_context_length", _count(header, "context_length"))
        return rope | {"rope_type": "yarn", "factor": factor, "original_max_position_embeddings": original}
    raise Unsupported(f"it scales RoPE by {scaling!r:.40}")


def _llama3_scaling(divisors: np.ndarray, theta: float, head_size: int) -> dict[str, Any]:
    """Llama 3's RoPE settings, if they reproduce the file's `divisors`. Otherwise raise `Unsupported`.

    The file holds a divisor for each frequency, and not the settings that gave them.
    """
    factor = float(divisors.max(initial=1))
    frequencies = theta ** -(np.arange(0, head_size, 2) / head_size)
    turns_in_context = 8192 * frequencies / (2 * math.pi)
    kept = np.clip((turns_in_context - 1) / (4 - 1), 0, 1)
    expected = 1 / (kept + (1 - kept) / factor)
    if divisors.shape != expected.shape or not np.allclose(divisors, expected, rtol=1e-3):
        raise Unsupported("it scales RoPE in a way of its own")
    return {
        "rope_type": "llama3",
        "factor": factor,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    }
