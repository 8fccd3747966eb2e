"""Plans for full-size architectures on described machines. No weights are needed, so the files are empty."""

from contextlib import suppress
from unittest.mock import Mock

import pytest
import torch
from accelerate import cpu_offload
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.integrations.accelerate import _get_device_map
from transformers.quantizers.auto import AutoHfQuantizer

from playground.generation.runtime import Runtime
from playground.hub import model_file
from playground.models import plan
from playground.models.estimate import CacheRoom, footprint_of
from playground.models.loading import _quantisation
from playground.models.memory import Hardware
from playground.models.plan import plan_load
from playground.models.profile import load_profile
from tests.support.loading import altered, load_once
from tests.support.running import finish, job_for
from tests.support.tiny_models import FAMILIES, taught_output, tiny_model
from tests.support.vocabularies import SMOLLM2, SMOLLM3

GB = 10**9


def without_weights(folder, config):
    changes = {"config.json": config, "model.safetensors": "", "model.safetensors.index.json": None}
    return altered(model_file(SMOLLM2, "tokenizer.json").parent, folder, changes)


@pytest.fixture(scope="module")
def smollm3(tmp_path_factory):
    return without_weights(tmp_path_factory.mktemp("smollm3"), model_file(SMOLLM3, "config.json").read_text())


@pytest.fixture
def machine(monkeypatch):
    def describe(kind, *rooms, ram=0, has_bf16=True, has_fbgemm=True):
        described = Hardware(kind, tuple(int(room * GB) for room in rooms), ram * GB, has_bf16)
        monkeypatch.setattr(plan, "hardware", lambda: described)
        monkeypatch.setattr(plan, "has_fbgemm", lambda: has_fbgemm)

    return describe


@pytest.mark.parametrize(
    "kind, rooms, precision, device",
    [
        ("cuda", [24], "bf16", "cuda"),
        ("cuda", [6], "int8", "cuda"),
        ("cuda", [4], "nf4", "cuda"),
        ("cuda", [4, 24], "bf16", "cuda:1"),
        ("mps", [12], "bf16", "mps"),
        ("mps", [5.3], "int8", "cpu"),
        ("cpu", [64], "int8", "cpu"),
        ("cpu", [4], "int4", "cpu"),
    ],
)
def test_auto_takes_the_best_precision_that_fits(smollm3, machine, kind, rooms, precision, device):
    machine(kind, *rooms, ram=6 if kind == "mps" else 0)
    chosen = plan_load(smollm3)
    assert (chosen.precision, chosen.device, chosen.max_memory) == (precision, device, None)


def test_a_gpu_without_bf16_takes_fp16(smollm3, machine):
    machine("cuda", 16, has_bf16=False)
    assert plan_load(smollm3).precision == "fp16"
    assert plan_load(smollm3, "nf4").dtype == torch.float16


@pytest.mark.parametrize("room, precision", [(64, "bf16"), (6, "int8"), (4, "int4")])
def test_a_cpu_with_no_quick_kernel_for_int8_quantises_only_to_fit(smollm3, machine, room, precision):
    machine("cpu", room, has_fbgemm=False)
    assert plan_load(smollm3).precision == precision


@pytest.mark.parametrize("room, precision", [(12, "int8"), (9, "bf16"), (7, "bf16")])
def test_a_long_context_takes_bf16_where_only_its_smaller_cache_fits(tmp_path, machine, room, precision):
    machine("cpu", room)
    shape = {"hidden_size": 1024, "intermediate_size": 3072, "num_hidden_layers": 28, "tie_word_embeddings": True}
    config = AutoConfig.for_model("qwen3", num_attention_heads=16, num_key_value_heads=8, **shape)
    assert plan_load(without_weights(tmp_path, config.to_json_string()), max_tokens=32_768).precision == precision


def test_int4_runs_on_the_cpu_beside_any_gpu(smollm3, machine):
    machine("cuda", 24, ram=8)
    assert plan_load(smollm3, "int4").device == "cpu"
    machine("cuda", 24, ram=2)
    with pytest.raises(ValueError, match=r"cpu has room for 1\.5 GB\. What would fit: bf16"):
        plan_load(smollm3, "int4")


@pytest.fixture(scope="module")
def gpt_oss(tmp_path_factory):
    shape = {"num_hidden_layers": 24, "num_local_experts": 32, "quantization_config": {"quant_method": "mxfp4"}}
    return without_weights(tmp_path_factory.mktemp("oss"), AutoConfig.for_model("gpt_oss", **shape).to_json_string())


@pytest.mark.parametrize("asked, dtype", [("auto", torch.bfloat16), ("nf4", torch.bfloat16), ("fp32", torch.float32)])
def test_gpt_oss_stays_out_of_fp16_on_a_t4(gpt_oss, machine, monkeypatch, asked, dtype):
    machine("cuda", 16, has_bf16=False)
    monkeypatch.setattr("transformers.quantizers.quantizer_mxfp4.Mxfp4HfQuantizer.validate_environment", Mock())
    chosen = plan_load(gpt_oss, asked)
    assert (chosen.precision, chosen.dtype) == ("mxfp4", dtype)


def test_a_mixture_of_experts_stays_exact_on_a_cpu_since_int8_would_gain_little(tmp_path, machine):
    machine("cpu", 128)
    folder = without_weights(tmp_path, AutoConfig.for_model("qwen3_moe").to_json_string())
    assert plan_load(folder).precision == "bf16"
    assert plan_load(folder, "int8").dtype == torch.bfloat16


def test_a_prompt_is_read_in_pieces_whose_scores_fit_in_the_reserve(gpt_oss, smollm3, machine):
    machine("cuda", 16)
    reserve = plan_load(smollm3).reserve_bytes

    def piece(model, length):
        return CacheRoom(0, reserve, footprint_of(load_profile(model)), torch.bfloat16).piece_size(length, "cuda")

    assert piece(smollm3, 8192) == 2048
    # gpt-oss holds a score for every head, new token and earlier token.
    assert [piece(gpt_oss, length) for length in (1000, 8192, 32_768)] == [2048, 128, 32]


@pytest.mark.parametrize("room, tokens", [(4, 1515), (16, 8192)])
def test_earlier_runs_stay_cached_only_as_far_as_there_is_room(smollm3, machine, room, tokens):
    machine("cpu", room)
    chosen = plan_load(smollm3, "int4")
    assert CacheRoom(chosen.spare_bytes, 0, footprint_of(chosen.profile), chosen.dtype).kept_tokens == tokens


def test_a_small_model_on_a_cpu_takes_fp32(machine):
    machine("cpu", 16)
    assert plan_load(SMOLLM2).precision == "fp32"


def test_several_gpus_share_a_model_and_keep_room_for_the_cache(smollm3, machine):
    machine("cuda", 4, 4, ram=32)
    chosen = plan_load(smollm3)
    assert (chosen.precision, set(chosen.max_memory), chosen.offloaded) == ("bf16", {0, 1}, False)
    assert chosen.weight_bytes <= sum(chosen.max_memory.values()) <= 8 * GB - chosen.cache_bytes


@pytest.mark.parametrize("precision", ["bf16", "int8", "nf4"])
@pytest.mark.parametrize("gpus", [2, 4])
@pytest.mark.parametrize("tied", [True, False])
def test_transformers_finds_a_place_for_every_layer_on_the_smallest_gpus_that_are_accepted(
    tmp_path, machine, precision, gpus, tied
):
    shape = {"hidden_size": 5120, "intermediate_size": 25600, "num_hidden_layers": 64, "tie_word_embeddings": tied}
    config = AutoConfig.for_model("qwen3", num_attention_heads=64, num_key_value_heads=8, **shape)
    folder, chosen = without_weights(tmp_path, config.to_json_string()), None
    for tenths in range(40, 400):
        machine("cuda", *[tenths / 10] * gpus)
        with suppress(ValueError):
            chosen = plan_load(folder, precision)
            break

    with torch.device("meta"):
        skeleton, quantiser = AutoModelForCausalLM.from_config(config, dtype=chosen.dtype), None
        if chosen.quantiser:
            quantiser = AutoHfQuantizer.from_config(**_quantisation(chosen, False), pre_quantized=False)
            quantiser.preprocess_model(skeleton, device_map="sequential")
    assert set(_get_device_map(skeleton, "sequential", chosen.max_memory, quantiser).values()) == set(range(gpus))


def test_a_model_that_accelerate_leaves_wholly_in_ram_runs_there(monkeypatch):
    monkeypatch.setattr(plan, "_usable", lambda room: room)
    monkeypatch.setattr(plan, "hardware", lambda: Hardware("cuda", (10**6,), spare_ram=GB))
    runtime = Runtime()
    assert finish(job_for("qwen3"), runtime).text == taught_output("qwen3")
    assert (runtime.pool.loaded.device, runtime.pool.loaded.offloaded) == ("cpu", False)


@pytest.mark.parametrize("family", ["qwen3_5", "gpt_oss"])
def test_decoding_works_through_the_hooks_that_fetch_offloaded_layers(family):
    runtime = Runtime()
    cpu_offload(load_once(runtime.pool, tiny_model(family), "fp32").model, torch.device("cpu"))
    assert runtime.pool.loaded.model.lm_head.weight.is_meta
    assert finish(job_for(family), runtime).text == taught_output(family)


def test_offloading_comes_last_unless_a_precision_needs_it(smollm3, machine):
    machine("cuda", 4, ram=32)
    assert not plan_load(smollm3).offloaded
    assert plan_load(smollm3, "bf16").offloaded
    machine("cuda", 2, ram=32)
    assert plan_load(smollm3).offloaded


def test_pinned_models_are_not_room(smollm3, machine):
    machine("cuda", 10)
    assert plan_load(smollm3, taken_bytes=5 * GB).precision == "int8"


def test_each_option_in_a_refusal_fits(smollm3, machine):
    machine("cpu", 8)
    with pytest.raises(ValueError, match=r"6\.2 GB for weights and 4\.8 GB to cache 65,536 tokens") as refusal:
        plan_load(smollm3, "bf16", max_tokens=200_000)
    assert "What would fit: a limit of 15,323 tokens" in str(refusal.value)
    with pytest.raises(ValueError, match=r"What would fit: int8 \(3\.6 GB\); int4 \(2\.5 GB\)"):
        plan_load(smollm3, "bf16", max_tokens=20_000)
    assert plan_load(smollm3, "int8", 20_000).precision == "int8"
    assert plan_load(smollm3, "bf16", 15_323).precision == "bf16"
    with pytest.raises(ValueError, match="does not fit"):
        plan_load(smollm3, "bf16", 15_324)


def test_fused_experts_do_not_shrink_and_a_smaller_model_is_offered(tmp_path, machine):
    machine("cuda", 24)
    gpt_oss_20b = AutoConfig.for_model("gpt_oss", num_hidden_layers=24, num_local_experts=32)
    with pytest.raises(ValueError, match=r"in nf4 it needs 40\.9 GB.* a smaller model, such as Qwen/Qwen3\.5-9B"):
        plan_load(without_weights(tmp_path, gpt_oss_20b.to_json_string()))


def test_mxfp4_is_counted_at_the_size_that_it_grows_to_without_its_kernels(tmp_path, machine, monkeypatch):
    machine("cuda", 80)
    monkeypatch.setattr("transformers.quantizers.quantizer_mxfp4.is_kernels_available", lambda: False)
    shape = {"num_hidden_layers": 24, "num_local_experts": 32, "quantization_config": {"quant_method": "mxfp4"}}
    chosen = plan_load(without_weights(tmp_path, AutoConfig.for_model("gpt_oss", **shape).to_json_string()), "nf4")
    assert (chosen.precision, chosen.quantiser, round(chosen.weight_bytes / GB, 1)) == ("bf16", None, 41.8)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_cache_estimate_matches_a_real_cache(family):
    model = AutoModelForCausalLM.from_pretrained(tiny_model(family))
    with torch.no_grad():
        outputs = model.base_model(torch.zeros(1, 200, dtype=torch.long), use_cache=True)
    cache = outputs.get("cache", outputs.get("past_key_values"))
    layers = [layer for layer in cache.layers if getattr(layer, "keys", None) is not None]
    real = sum(layer.keys.nbytes + layer.values.nbytes for layer in layers)
    estimate = footprint_of(load_profile(tiny_model(family))).cache_bytes(200, torch.float32)
    assert estimate == pytest.approx(real, rel=0.01)


@pytest.mark.parametrize(
    "config, cause",
    [
        (None, "has no config.json"),
        ({"model_type": "from_the_future"}, "does not know 'from_the_future'"),
        ({"model_type": "t5"}, r"\(t5\) cannot be built as a causal language model"),
        ({"hidden_size": "wide"}, "config.json of .* cannot be used"),
        ({"quantization_config": {"quant_method": "aqlm"}}, "quantised in a way that cannot run here.*aqlm"),
    ],
)
def test_a_config_that_cannot_load_is_named(config, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        plan_load(without_weights(tmp_path, config))


def test_an_unknown_precision_lists_the_known():
    with pytest.raises(ValueError, match=r"'int3'\. Choose one of auto, fp32"):
        plan_load(SMOLLM2, "int3")
