import shutil

import psutil
import pytest
import torch
from transformers import AutoModelForCausalLM

from playground.generation.runtime import Runtime
from playground.models.cpu.packing import PackedLinear, pack
from playground.models.loading import load
from playground.models.plan import plan_load
from playground.models.pool import ModelPool
from playground.models.progress import Cancelled
from tests.support.loading import load_once
from tests.support.running import finish, job_for
from tests.support.tiny_models import FAMILIES, taught_output, tiny_model
from tests.support.vocabularies import SMOLLM2


@pytest.fixture(autouse=True)
def packing_on_any_x86_cpu(monkeypatch):
    if "fbgemm" not in torch.backends.quantized.supported_engines:
        pytest.skip("needs FBGEMM")
    monkeypatch.setattr("playground.models.loading.gains_from_packing", lambda: True)


def is_packed(model):
    return any(isinstance(layer, PackedLinear) for layer in model.modules())


@pytest.mark.parametrize("shape", [(), (0,), (1, 1), (1, 2), (3, 70)])
@pytest.mark.parametrize("bias", [False, True])
def test_a_packed_layer_gives_the_exact_product_to_bf16s_last_digit(shape, bias):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        layer, inputs = torch.nn.Linear(97, 1001, bias, dtype=torch.bfloat16), torch.randn(*shape, 97).bfloat16()
    packed = PackedLinear(layer)
    exact = layer.double()(inputs.double()).bfloat16()
    torch.testing.assert_close(packed(inputs), exact, rtol=2**-7, atol=2**-9)


@torch.inference_mode()
def test_a_model_that_reads_a_weight_pays_for_one_copy_and_gets_the_same_product():
    layer, inputs = torch.nn.Linear(96, 128, dtype=torch.bfloat16), torch.randn(1, 96).bfloat16()
    packed = PackedLinear(layer)
    first, second = packed.weight, packed.weight
    assert torch.equal(first, layer.weight) and first.data_ptr() == second.data_ptr()
    torch.testing.assert_close(packed(inputs), layer(inputs), rtol=2**-6, atol=2**-7)


@pytest.mark.parametrize("size", [0, 1e-12, 0.02, 1e9])
def test_weights_outside_the_range_of_fp16_keep_their_values(size):
    layer = torch.nn.Linear(64, 1, bias=False, dtype=torch.bfloat16)
    layer.weight.data[0] = -size * torch.logspace(0, -8.9, 64)
    assert torch.equal(PackedLinear(layer).weight, layer.weight)


def test_tied_weights_stay_one():
    model = AutoModelForCausalLM.from_pretrained(tiny_model("qwen3"), dtype="bfloat16")
    first, second = (layer.mlp for layer in model.model.layers)
    second.up_proj.weight = first.up_proj.weight
    size = model.get_memory_footprint()
    pack(model, "tied", lambda _: None)
    assert is_packed(model) and model.get_memory_footprint() == size


@pytest.mark.parametrize("family", FAMILIES)
def test_each_architecture_answers_when_packed(family):
    runtime = Runtime()
    assert finish(job_for(family, precision="bf16"), runtime).text == taught_output(family)
    assert is_packed(runtime.pool.loaded.model)


def test_a_real_model_keeps_its_size_and_is_as_near_to_fp32_as_the_stock_one():
    loaded = load_once(ModelPool(), SMOLLM2, "bf16")
    assert is_packed(loaded.model) and round(loaded.memory_bytes / 1e6) == 269
    ids = loaded.profile.tokenizer("The sky is blue because the air scatters short waves.", return_tensors="pt")

    @torch.inference_mode()
    def scores_token_by_token(model):
        cache, rows = None, []
        for token in ids.input_ids.T:
            output = model(token[None], cache=cache, use_cache=True)
            cache = output.past_key_values
            rows.append(output.logits[0, 0].float().log_softmax(0))
        return torch.stack(rows)

    stock, exact = (AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=dtype) for dtype in ("bfloat16", "float32"))
    ours, stock, exact = map(scores_token_by_token, (loaded.model, stock, exact))
    assert (ours - exact).abs().mean() < 1.5 * (stock - exact).abs().mean()


@pytest.mark.skipif(not psutil.LINUX, reason="reads the process's mapped files")
def test_the_checkpoint_does_not_stay_in_memory_beside_its_packed_copy(tmp_path):
    shutil.copytree(tiny_model("qwen3"), tmp_path, dirs_exist_ok=True)
    AutoModelForCausalLM.from_pretrained(tiny_model("qwen3"), dtype="bfloat16").save_pretrained(tmp_path)
    loaded = load_once(ModelPool(), tmp_path, "bf16")
    assert is_packed(loaded.model)
    assert [each.path for each in psutil.Process().memory_maps() if str(tmp_path) in each.path] == []


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8", "nf4"])
def test_other_precisions_are_left_alone(precision):
    assert not is_packed(load_once(ModelPool(), tiny_model("qwen3"), precision).model)


def test_a_load_can_be_cancelled_while_it_packs():
    def cancel(progress):
        if progress.detail.startswith("Arranging") and progress.done:
            raise Cancelled

    with pytest.raises(Cancelled):
        load(plan_load(tiny_model("qwen3"), "bf16"), False, cancel)
