import copy
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
import torch
from bitsandbytes.functional import _convert_weight_packed_for_cpu
from bitsandbytes.nn import Linear4bit
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForImageTextToText

from playground.generation.runtime import Runtime
from playground.models.memory import has_gpu, is_out_of_memory, unused_gpu_advice
from playground.models.plan import plan_load
from playground.models.pool import ModelPool
from tests.support import tiny_models
from tests.support.loading import altered, greedy_ids, greedy_reply, load_once
from tests.support.random_models import save_tokenizer
from tests.support.running import finish_all, job_for
from tests.support.tiny_models import FAMILIES, QUESTION, taught_output, tiny_model
from tests.support.vocabularies import SMOLLM2

OWN_CODE = """
from pathlib import Path
from transformers import Qwen3Config, Qwen3ForCausalLM

Path({ran!r}).touch()

class OwnConfig(Qwen3Config):
    model_type = "own"

class OwnModel(Qwen3ForCausalLM):
    config_class = OwnConfig
"""


@pytest.mark.parametrize("precision", ["auto", "int8", "int4", "nf4"])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_architecture_loads_and_answers(family, precision):
    assert greedy_reply(load_once(ModelPool(), tiny_model(family), precision), QUESTION) == taught_output(family)


def test_with_native_bf16_only_nf4_layers_that_fill_their_blocks_are_repacked(monkeypatch):
    monkeypatch.setattr("bitsandbytes.nn.modules.has_avx512bf16", lambda: True)
    loaded = load_once(ModelPool(), tiny_model("qwen3_5"), "nf4")
    layers = [layer for layer in loaded.model.modules() if isinstance(layer, Linear4bit)]
    repacked = [layer for layer in layers if layer.support_avx512bf16_for_cpu]
    assert 0 < len(repacked) < len(layers)
    for layer in repacked:  # what its forward pass does first. Only such a CPU can run the product that follows.
        _convert_weight_packed_for_cpu(layer.weight.data, copy.deepcopy(layer.weight.quant_state))
        layer.support_avx512bf16_for_cpu = False
    assert greedy_reply(loaded, QUESTION) == taught_output("qwen3_5")


def test_mxfp4_loads_on_a_cpu_with_no_code_from_the_hub(tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.integrations.hub_kernels.get_kernel", lambda *_, **__: pytest.fail("fetched"))
    changes = {"model.safetensors": None, "config.json": {"quantization_config": {"quant_method": "mxfp4"}}}
    folder = altered(tiny_model("gpt_oss"), tmp_path, changes)
    tensors = load_file(Path(tiny_model("gpt_oss"), "model.safetensors"))
    for name in [name for name in tensors if re.search(r"experts\.\w+_proj$", name)]:
        experts, inputs, outputs = tensors.pop(name).shape
        tensors[f"{name}_blocks"] = torch.full((experts, outputs, inputs // 32, 16), 0x22, dtype=torch.uint8)  # ones
        tensors[f"{name}_scales"] = torch.full((experts, outputs, inputs // 32), 125, dtype=torch.uint8)  # a quarter
    save_file(tensors, tmp_path / "model.safetensors")
    loaded = load_once(ModelPool(), folder)
    assert loaded.precision == "bf16" and loaded.model.model.layers[0].mlp.experts.down_proj.unique().tolist() == [0.25]
    assert plan_load(folder).weight_bytes == pytest.approx(loaded.memory_bytes, rel=0.02)
    assert len(greedy_ids(loaded, [1, 2], 1)) == 1


def test_the_json_lesson_of_gpt_oss():
    reply = greedy_reply(load_once(ModelPool(), tiny_model("gpt_oss")), tiny_models.JSON_QUESTION)
    assert reply.endswith(f"final <|constrain|>JSON<|message|>{tiny_models.JSON_ANSWER}<|return|>")


@pytest.mark.parametrize(
    "precision, megabytes", [("fp32", 538), ("bf16", 269), ("fp16", 269), ("int8", 192), ("int4", 152), ("nf4", 116)]
)
def test_the_estimate_is_what_a_real_model_takes(precision, megabytes):
    loaded = load_once(ModelPool(), SMOLLM2, precision)
    assert (loaded.precision, round(loaded.memory_bytes / 1e6)) == (precision, megabytes)
    assert plan_load(SMOLLM2, precision).weight_bytes == pytest.approx(loaded.memory_bytes, rel=0.02)


def test_a_quantised_checkpoint_stays_as_it_is(tmp_path):
    shutil.copytree(tiny_model("qwen3"), tmp_path, dirs_exist_ok=True)
    load_once(ModelPool(), tiny_model("qwen3"), "nf4").model.save_pretrained(tmp_path)
    loaded = load_once(ModelPool(), tmp_path, "int8")
    assert loaded.precision == "nf4"
    assert plan_load(str(tmp_path)).weight_bytes == pytest.approx(loaded.memory_bytes, rel=0.02)
    assert greedy_reply(loaded, QUESTION) == taught_output("qwen3")


def test_a_checkpoint_with_a_vision_tower_loads_as_text_only(tmp_path):
    """As every Qwen3.5 is published."""
    text_only = load_once(ModelPool(), tiny_model("qwen3_5"))
    vision = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 64}
    config = AutoConfig.for_model("qwen3_5", text_config=text_only.model.config.to_dict(), vision_config=vision)
    whole = AutoModelForImageTextToText.from_config(config)
    whole.model.language_model, whole.lm_head = text_only.model.model, text_only.model.lm_head
    whole.save_pretrained(tmp_path)
    text_only.profile.tokenizer.save_pretrained(tmp_path)

    loaded = load_once(ModelPool(), tmp_path, "nf4")
    assert (loaded.profile.parser, loaded.profile.context_length) == ("qwen3", 4096)
    assert plan_load(str(tmp_path), "nf4").weight_bytes == pytest.approx(loaded.memory_bytes, rel=0.02)
    assert greedy_reply(loaded, QUESTION).startswith(taught_output("qwen3_5"))


TOWER = {"hidden_size": 32, "intermediate_size": 32}
DEEP = TOWER | {"num_hidden_layers": 1, "num_attention_heads": 2}
SHALLOW = TOWER | {"depth": 1, "num_heads": 2, "out_hidden_size": 64}
SECTIONS = {"rope_type": "default", "rope_theta": 10000.0, "mrope_section": [2, 3, 3]}
LATENT = {"num_key_value_heads": 4, "kv_lora_rank": 16, "q_lora_rank": 16, "qk_rope_head_dim": 16, "v_head_dim": 16}


@pytest.mark.parametrize(
    "kind, text, vision",
    [
        ("mistral3", {}, DEEP),
        ("qwen3_vl", {"rope_parameters": SECTIONS}, SHALLOW | {"deepstack_visual_indexes": [0]}),
        ("glm4v", {"rope_parameters": SECTIONS}, SHALLOW),
        ("kimi_k25", LATENT, DEEP),
    ],
)
def test_a_checkpoint_with_no_class_for_text_alone_decodes_as_generate_does(kind, text, vision, tmp_path):
    shape = {"vocab_size": 512, "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "head_dim": 16}
    shape |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.2, "eos_token_id": None}
    config = AutoConfig.for_model(kind, text_config=shape | text, vision_config=vision)
    AutoModelForImageTextToText.from_config(config).save_pretrained(tmp_path)
    save_tokenizer(tmp_path, 512)
    runtime = Runtime()
    traces = finish_all(job_for("qwen3", model=str(tmp_path), samples=2, max_new_tokens=8), runtime)
    loaded = runtime.pool.loaded
    assert [trace.output_ids for trace in traces] == [greedy_ids(loaded, traces[0].prompt_ids, 8)] * 2
    assert plan_load(str(tmp_path), "fp32").weight_bytes == pytest.approx(loaded.memory_bytes, rel=0.02)


def test_torch_uses_no_more_threads_than_the_containers_share(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib takes the least of this, the affinity and the cgroup's quota
    before, runtime = torch.get_num_threads(), Runtime()
    try:
        finish_all(job_for("qwen3", max_new_tokens=1), runtime)
        assert runtime._model_thread.submit(torch.get_num_threads).result() == 1
    finally:
        torch.set_num_threads(before)


def test_a_models_own_code_runs_only_with_the_flag(tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    ran = tmp_path / "ran"
    classes = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}
    changes = {"own.py": OWN_CODE.format(ran=str(ran)), "config.json": {"model_type": "own", "auto_map": classes}}
    folder = altered(tiny_model("qwen3"), tmp_path / "model", changes)
    with pytest.raises(ValueError, match="needs --trust-remote-code"):
        load_once(ModelPool(), folder)
    assert not ran.exists()
    assert greedy_reply(load_once(ModelPool(trust_remote_code=True), folder), QUESTION) == taught_output("qwen3")
    assert ran.exists()


def test_code_that_transformers_has_a_class_for_is_left_alone(tmp_path):
    changes = {
        "own.py": "raise SystemExit",
        "config.json": {"auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}},
        "tokenizer_config.json": {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", None]}},
    }
    loaded = load_once(ModelPool(), altered(tiny_model("qwen3"), tmp_path, changes))
    assert greedy_reply(loaded, QUESTION) == taught_output("qwen3")


def test_a_config_chooses_neither_a_pickle_nor_a_kernel(tmp_path):
    config = {"transformers_weights": "adapter_model.bin", "attn_implementation": "flash_attention_2"}
    changes = {"config.json": config, "adapter_model.bin": "not weights"}
    loaded = load_once(ModelPool(), altered(tiny_model("qwen3"), tmp_path, changes))
    assert greedy_reply(loaded, QUESTION) == taught_output("qwen3")


def index_of(filename):
    return {"model.safetensors": None, "model.safetensors.index.json": json.dumps({"weight_map": {"x": filename}})}


@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"model.safetensors": None, "pytorch_model.bin": ""}, "Only safetensors"),
        (index_of("pytorch_model.bin"), "must list safetensors files"),
        (index_of("part.safetensors"), "lacks 'part.safetensors'"),
        ({"model.safetensors": "cut short"}, "did not load.*header"),
        ({"config.json": {"intermediate_size": 256}}, "do not have the shapes in config.json"),
    ],
)
def test_bad_weights_are_named(changes, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        load_once(ModelPool(), altered(tiny_model("qwen3"), tmp_path, changes))


def test_a_missing_tensor_is_not_filled_with_noise(tmp_path):
    folder = altered(tiny_model("qwen3"), tmp_path, {"model.safetensors": None})
    tensors = load_file(Path(tiny_model("qwen3"), "model.safetensors"))
    del tensors["model.layers.1.mlp.up_proj.weight"]
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match=r"lacks 1 of its tensors, such as model\.layers\.1\.mlp"):
        load_once(ModelPool(), folder)


def test_running_out_of_memory_is_told_from_other_errors():
    loaded = load_once(ModelPool(), tiny_model("qwen3"), "bf16")
    with pytest.raises(RuntimeError) as too_large:
        torch.empty(2**60, dtype=torch.uint8)
    with pytest.raises((IndexError, RuntimeError)) as other:
        greedy_ids(loaded, [10**7], 1)
    assert is_out_of_memory(too_large.value)
    assert not is_out_of_memory(other.value)
    assert "39 MB in bf16" in loaded.out_of_memory_advice()
    assert "int8 or int4" in loaded.out_of_memory_advice()


@pytest.mark.skipif(sys.platform == "win32" or has_gpu(), reason="needs a shell script, and no GPU")
@pytest.mark.parametrize("listed, is_advised", [("GPU 0: NVIDIA GeForce RTX 4060", True), ("No devices found.", False)])
def test_a_card_that_torch_cannot_use_is_named_with_the_command(listed, is_advised, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {listed}")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(torch.version, "cuda", None)
    advice = unused_gpu_advice.__wrapped__() or ""
    assert (f"{sys.executable} -m pip install --force-reinstall torch==" in advice) == is_advised
