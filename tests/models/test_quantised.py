"""int8 and int4 on torch's CPU kernels."""

import os
import shutil
import subprocess
import sys

import psutil
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from playground.generation.runtime import Runtime
from playground.models.cpu import quantised, store
from playground.models.cpu.conversion import Share
from playground.models.cpu.quantised import Int4Linear, Int8Linear
from playground.models.joining import Joint, sibling_groups
from playground.models.loading import load
from playground.models.plan import plan_load
from playground.models.pool import ModelPool
from playground.models.progress import Cancelled
from tests.support.cases import ROOT
from tests.support.loading import load_once
from tests.support.random_models import save_random_model, save_tokenizer
from tests.support.running import finish, finish_all, job_for
from tests.support.tiny_models import FAMILIES, taught_output, tiny_model
from tests.support.vocabularies import SMOLLM2

ERRORS = {Int8Linear: 0.025, Int4Linear: 0.1}  # of a product's length


@pytest.fixture(params=[True, False], ids=["FBGEMM", "any CPU"])
def kernel(request, monkeypatch):
    if request.param and not quantised.has_fbgemm():
        pytest.skip("needs FBGEMM")
    monkeypatch.setattr(quantised, "has_fbgemm", lambda: request.param)


def layer_of(kind, weight, bias=None):
    return kind(weight.shape[1], len(weight), kind.rounded(weight), bias)


def worst_error(ours, exact):
    return float(((ours.float() - exact).norm(dim=-1) / exact.norm(dim=-1)).max())


@pytest.mark.parametrize("kind", ERRORS)
@pytest.mark.parametrize("shape", [(), (1, 1), (3, 1), (2, 70)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_each_row_is_near_the_exact_product_whatever_the_size_of_the_others(kernel, kind, shape, dtype):
    torch.manual_seed(0)
    weight = torch.randn(2976, 96)  # more than one piece, and the last does not fill the kernel's block
    bias = torch.randn(2976) / 1000
    inputs = (torch.randn(*shape, 96) * 10 ** torch.randint(-3, 4, (*shape, 1)).float()).to(dtype)
    outputs = layer_of(kind, weight, bias)(inputs)
    assert outputs.dtype == dtype
    assert worst_error(outputs, inputs.float() @ weight.T + bias) < ERRORS[kind]


def test_an_outlier_among_the_inputs_does_not_round_the_others_away(kernel):
    torch.manual_seed(0)
    weight = torch.randn(256, 1024)
    weight[:, 5] = 0
    inputs = torch.randn(4, 1024)
    inputs[:, 5] = 40  # without the rotation, the error is 5% or more
    assert worst_error(layer_of(Int8Linear, weight)(inputs), inputs @ weight.T) < 0.04


def test_the_largest_weights_and_inputs_do_not_overflow(kernel):
    weight = torch.eye(64)  # rotated, every weight and every input is as large as can be
    torch.testing.assert_close(layer_of(Int8Linear, weight)(weight), weight, atol=0.02, rtol=0)


@pytest.mark.parametrize("kind", ERRORS)
def test_zeros_stay_zeros(kernel, kind):
    assert not layer_of(kind, torch.zeros(32, 64))(torch.ones(2, 64)).any()
    assert not layer_of(kind, torch.ones(32, 64))(torch.zeros(2, 64)).any()


@pytest.mark.parametrize("capability", ["default", "avx2"])
def test_int4_and_the_choice_of_kernel_follow_the_cpus_instructions(capability):
    if not quantised.has_fbgemm():
        pytest.skip("needs AVX2")
    program = """
import torch
from playground.models.cpu.quantised import Int4Linear, has_fbgemm
weight = torch.randn(96, 64)
error = (Int4Linear(64, 96, Int4Linear.rounded(weight), None).expanded() - weight).norm() / weight.norm()
print(has_fbgemm(), bool(error < 0.1))
"""
    environment = os.environ | {"ATEN_CPU_CAPABILITY": capability}
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, env=environment, text=True)
    assert printed == f"{capability == 'avx2'} True\n"


def test_siblings_share_one_product_only_for_the_same_input():
    calls = []

    def product(inputs):
        calls.append(inputs)
        return torch.cat([inputs, 2 * inputs], -1)

    joint = Joint(product, [1, 1])
    one, three = torch.ones(2, 1), torch.full((2, 1), 3.0)
    shares = [joint.share(index, inputs) for index, inputs in [(1, one), (0, one), (0, one), (1, three)]]
    assert [share[0].item() for share in shares] == [2, 1, 1, 6]
    assert len(calls) == 3 and all(share.is_contiguous() for share in shares)
    paths = ["a.q_proj", "a.v_proj", "a.o_proj", "b.up_proj", "b.gate_proj"]
    assert sibling_groups(paths) == [("a.q_proj", "a.v_proj"), ("a.o_proj",), ("b.gate_proj", "b.up_proj")]


@pytest.mark.parametrize("precision", ["int8", "int4"])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_architecture_answers_in_several_rows(family, precision):
    runtime = Runtime()
    traces = finish_all(job_for(family, precision=precision, samples=2), runtime)
    assert [(trace.text, trace.provenance.precision) for trace in traces] == [(taught_output(family), precision)] * 2
    assert isinstance(runtime.pool.loaded.model.lm_head, Share)


@pytest.mark.parametrize(
    "kind, shape",
    [
        ("gpt2", {"n_head": 2}),  # its layers are transposed
        ("falcon_mamba", {"time_step_rank": 32}),  # it reads its layers' weights itself
        ("qwen2", {"num_attention_heads": 2, "num_key_value_heads": 1, "intermediate_size": 96}),  # it has biases
        ("gemma3_text", {"num_attention_heads": 2, "num_key_value_heads": 1, "intermediate_size": 96, "head_dim": 32}),
    ],
)
def test_other_kinds_of_layer_give_nearly_the_models_scores(kind, shape, tmp_path):
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, vocab_size=300, hidden_size=64, num_hidden_layers=2, **shape)
    exact = AutoModelForCausalLM.from_config(config).eval()
    for name, weight in exact.named_parameters():
        if name.endswith("bias"):
            weight.data += torch.randn_like(weight) / 10  # they start as zeros
    exact.save_pretrained(tmp_path)
    save_tokenizer(tmp_path, 300)
    ids = torch.arange(5, 25)[None]
    with torch.inference_mode():
        assert worst_error(load_once(ModelPool(), tmp_path, "int8").model(ids).logits, exact(ids).logits) < 0.06


@pytest.mark.parametrize("precision, most", [("int8", 0.02), ("int4", 0.4)])
def test_a_real_model_stays_near_its_own_probabilities_and_decodes_in_place(precision, most):
    runtime = Runtime()
    trace = finish(job_for("qwen3", "Why is the sky blue?", model=SMOLLM2, precision=precision), runtime)
    loaded = runtime.pool.loaded
    ids = torch.tensor([trace.prompt_ids + trace.output_ids])
    with torch.inference_mode():
        exact = AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype="float32")(ids).logits[0].log_softmax(1)
        ours = loaded.model(ids).logits[0].log_softmax(1)
    assert (exact.exp() * (exact - ours)).sum(1)[len(trace.prompt_ids) :].mean() < most
    assert loaded.decodes_in_place


@pytest.mark.skipif(not psutil.LINUX, reason="reads the process's mapped files")
def test_the_checkpoints_pages_leave_the_process_once_they_are_rounded(tmp_path):
    shape = {"hidden_size": 512, "intermediate_size": 2048, "num_hidden_layers": 4, "num_attention_heads": 4}
    save_random_model(tmp_path, "llama", vocab_size=300, **shape)
    os.sync()
    loaded = load_once(ModelPool(), tmp_path, "int4")
    resident = sum(each.rss for each in psutil.Process().memory_maps() if str(tmp_path) in each.path)
    assert loaded.precision == "int4" and resident < (tmp_path / "model.safetensors").stat().st_size / 2


class TestWeightsOnDisk:
    @pytest.fixture
    def model(self, tmp_path, monkeypatch):
        folder = shutil.copytree(tiny_model("qwen3"), tmp_path / "model")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setattr(store, "_SMALLEST_KEPT_BYTES", 0)
        return folder

    @pytest.fixture
    def rounded(self, monkeypatch):
        layers = []
        for kind in ERRORS:
            monkeypatch.setattr(kind, "rounded", lambda weight, real=kind.rounded: layers.append(1) or real(weight))
        return layers

    def run(self, model, precision="int4"):
        return finish(job_for("qwen3", model=str(model), precision=precision, max_new_tokens=4), Runtime()).tokens

    def files(self, model):
        return sorted((model.parent / "cache").rglob("*.safetensors"))

    @pytest.mark.parametrize("precision", ["int8", "int4"])
    def test_a_second_start_rounds_nothing_and_gives_the_same_tokens(self, model, rounded, precision):
        first = self.run(model, precision)
        assert len(rounded) == len(self.files(model)) == 9
        assert self.run(f"{model}/../model", precision) == first and len(rounded) == 9

    def test_a_damaged_file_is_made_again(self, model, rounded):
        first = self.run(model)
        damaged = self.files(model)[0]
        damaged.write_bytes(damaged.read_bytes()[:-5])
        assert self.run(model) == first and len(rounded) == 10

    def test_a_changed_checkpoint_replaces_what_was_kept(self, model):
        first = self.run(model)
        earlier = self.files(model)
        changed = AutoModelForCausalLM.from_pretrained(tiny_model("qwen3"))
        changed.lm_head.weight.data.neg_()
        changed.save_pretrained(model)
        assert self.run(model)[0].id != first[0].id
        assert len(self.files(model)) == 9 and not set(earlier) & set(self.files(model))

    def test_a_cache_that_cannot_be_written_costs_only_time(self, model):
        (model.parent / "cache").write_text("a file")
        assert len(self.run(model)) == 4

    def test_a_load_can_be_cancelled_and_keeps_what_it_did(self, model):
        def cancel(progress):
            if progress.detail.startswith("Preparing"):
                raise Cancelled

        with pytest.raises(Cancelled):
            load(plan_load(str(model), "int8"), False, cancel)
        assert self.files(model)
