"""llama.cpp's own benchmark, on SmolLM3's weights. It must be a native build: a generic one can be ten times slower."""

import json
import shutil
import subprocess
from pathlib import Path

import gguf
import torch
from transformers import AutoModelForCausalLM

from benchmarks.row import Unmeasurable
from playground.models.catalogue import DEFAULT_MODEL


def require_llama_cpp() -> None:
    if not (shutil.which("llama-bench") and shutil.which("llama-quantize")):
        raise Unmeasurable("it needs llama-bench and llama-quantize on PATH")


def write_models(folder: Path, kinds: list[str]) -> dict[str, Path]:
    """With no tokenizer, and heads in transformers' order: neither changes the time that a token takes."""
    model = AutoModelForCausalLM.from_pretrained(DEFAULT_MODEL, dtype=torch.bfloat16)
    config = model.config
    whole = folder / "bf16.gguf"
    writer = gguf.GGUFWriter(whole, "smollm3")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config.num_hidden_layers)
    for path, weight in model.named_parameters():
        name = names.get_name(path, try_suffixes=[".weight"])
        if weight.ndim == 1:
            writer.add_tensor(name, weight.detach().float().numpy())
        else:
            raw = weight.detach().view(torch.uint8).numpy()
            writer.add_tensor(name, raw, raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

    paths = {kind: folder / f"{kind}.gguf" for kind in kinds}
    for kind, path in paths.items():
        subprocess.run(["llama-quantize", whole, path, kind], check=True, capture_output=True)
    whole.unlink()
    return paths


def llama_rates(model: Path, rounds: int, read: int = 0, write: int = 0, depth: int = 0) -> list[float]:
    """Tokens a second in each round, reading or writing so many after `depth` others, on as many threads as we use."""
    options = {"-m": model, "-p": read, "-n": write, "-d": depth, "-r": rounds, "-t": torch.get_num_threads()}
    command = ["llama-bench", "-o", "json", *(str(part) for pair in options.items() for part in pair)]
    [result] = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return result["samples_ts"]
