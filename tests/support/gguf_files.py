"""GGUF files made from a model's folder, laid out as llama.cpp's converter does, and a store such as Ollama's."""

import hashlib
import json
from pathlib import Path

import gguf
import numpy as np
import torch
from safetensors.torch import load_file
from transformers import AutoConfig, PreTrainedTokenizerFast
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

_FAMILIES = {"qwen3_5_text": "qwen35"}
Types = gguf.GGMLQuantizationType


def write_gguf(folder, path, pre="qwen2", quantised=Types.F32, keys=None, edit=None, vocabulary_only=False, **options):
    """`keys` replace those of the header, and `edit` changes the tensors before they are written."""
    config = None if vocabulary_only else AutoConfig.from_pretrained(folder)
    family = _FAMILIES.get(config.model_type, config.model_type) if config else "llama"
    metadata = _vocabulary(folder, pre, config.vocab_size if config else 0)
    weights = {}
    if config:
        metadata |= {f"{family}.{key}": value for key, value in _shape(config).items()}
        weights = _weights(folder, config, family)
    metadata |= keys or {}
    writer = gguf.GGUFWriter(path, metadata.pop("general.architecture", family), **options)
    for key, value in metadata.items():
        if value is not None and value != []:
            kind = gguf.GGUFValueType.get_type(value)
            writer.add_key_value(key, value, gguf.GGUFValueType.UINT32 if type(value) is int else kind)
    if edit:
        edit(weights)
    for name, weight in weights.items():
        kind = quantised if weight.ndim == 2 and weight.shape[1] % 32 == 0 else Types.F32
        writer.add_tensor(name, gguf.quantize(weight, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return str(path)


def add_to_ollama(store, place, file, **layers):
    """`place` is host/namespace/model/tag. Each of `layers` is a text, such as `system` or `params`."""
    contents = {kind: text.encode() for kind, text in layers.items()}
    if file:
        contents["model"] = Path(file).read_bytes()
    listed = []
    (store / "blobs").mkdir(parents=True, exist_ok=True)
    for kind, data in contents.items():
        digest = hashlib.sha256(data).hexdigest()
        (store / "blobs" / f"sha256-{digest}").write_bytes(data)
        listed.append({"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{digest}"})
    manifest = store / "manifests" / place
    manifest.parent.mkdir(parents=True, exist_ok=True)
    manifest.write_text(json.dumps({"schemaVersion": 2, "layers": listed}))
    return manifest


def _vocabulary(folder, pre, rows):
    tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
    merges = json.loads(Path(folder, "tokenizer.json").read_bytes())["model"]["merges"]
    pieces = {token_id: piece for piece, token_id in tokenizer.get_vocab().items()}
    ids = range(max(rows, len(pieces)))
    kinds = [gguf.TokenType.NORMAL if token_id in pieces else gguf.TokenType.UNUSED for token_id in ids]
    for token_id, token in tokenizer.added_tokens_decoder.items():
        kinds[token_id] = gguf.TokenType.CONTROL if token.special else gguf.TokenType.USER_DEFINED
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": pre,
        "tokenizer.ggml.tokens": [pieces.get(token_id, f"[PAD{token_id}]") for token_id in ids],
        "tokenizer.ggml.token_type": [int(kind) for kind in kinds],
        "tokenizer.ggml.merges": [pair if isinstance(pair, str) else " ".join(pair) for pair in merges],
        "tokenizer.ggml.bos_token_id": tokenizer.bos_token_id,
        "tokenizer.ggml.eos_token_id": tokenizer.eos_token_id,
        "tokenizer.chat_template": tokenizer.chat_template,
    }


def _shape(config):
    rope = config.rope_parameters
    shape = {
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "block_count": config.num_hidden_layers,
        "attention.head_count": config.num_attention_heads,
        "attention.head_count_kv": config.num_key_value_heads,
        "attention.key_length": config.head_dim,
        "attention.value_length": config.head_dim,
        "attention.layer_norm_rms_epsilon": config.rms_norm_eps,
        "rope.freq_base": float(rope["rope_theta"]),
    }
    if rope["rope_type"] in ("linear", "yarn"):
        shape["rope.scaling.type"] = rope["rope_type"]
        shape["rope.scaling.factor"] = rope["factor"]
        shape["rope.scaling.original_context_length"] = rope.get("original_max_position_embeddings")
    if config.model_type == "qwen3_5_text":
        shape |= {
            "rope.dimension_count": int(config.head_dim * rope["partial_rotary_factor"]),
            "rope.dimension_sections": [11, 11, 10, 0],
            "ssm.conv_kernel": config.linear_conv_kernel_dim,
            "ssm.state_size": config.linear_key_head_dim,
            "ssm.group_count": config.linear_num_key_heads,
            "ssm.time_step_rank": config.linear_num_value_heads,
            "ssm.inner_size": config.linear_num_value_heads * config.linear_value_head_dim,
        }
    return shape


def _weights(folder, config, family):
    [architecture] = (key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == family)
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    weights = {}
    for name, weight in load_file(Path(folder, "model.safetensors")).items():
        name = name.replace("language_model.", "")
        weight = weight.float()
        if family in ("llama", "smollm3") and ("q_proj" in name or "k_proj" in name):
            first_halves, second_halves = torch.arange(len(weight)).view(-1, config.head_dim).chunk(2, dim=1)
            weight = weight[torch.stack([first_halves, second_halves], dim=2).flatten()]
        if family == "qwen35":
            weight = _as_qwen35(name, weight, config)
        new_name = names.get_name(name.replace("dt_bias", "dt_proj.bias"), try_suffixes=(".weight", ".bias"))
        weights[new_name] = np.ascontiguousarray(weight.numpy())
    if config.rope_parameters["rope_type"] == "llama3":
        plain = config.rope_parameters["rope_theta"] ** -(torch.arange(0, config.head_dim, 2) / config.head_dim)
        weights["rope_freqs.weight"] = (plain / ROPE_INIT_FUNCTIONS["llama3"](config)[0]).numpy()
    return weights


def _as_qwen35(name, weight, config):
    if "linear_attn." not in name:
        return weight + 1 if name.endswith("norm.weight") else weight
    role = name.split("linear_attn.")[1].removesuffix(".weight")
    heads = config.linear_num_value_heads
    head_order = torch.arange(heads).view(config.linear_num_key_heads, -1).T.flatten()
    value_order = torch.arange(heads * config.linear_value_head_dim).view(heads, -1)[head_order].flatten()
    if role in ("in_proj_qkv", "conv1d"):
        before = len(weight) - len(value_order)
        return torch.cat([weight[:before], weight[before:][value_order]]).squeeze(1)
    if role == "in_proj_z":
        return weight[value_order]
    if role == "out_proj":
        return weight[:, value_order]
    if role == "A_log":
        return -weight[head_order].exp()
    return weight if role == "norm" else weight[head_order]
