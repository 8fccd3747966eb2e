"""Loading and decoding on CUDA. The model and its tokenizer are built here, so no network is needed."""

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from playground.generation.job import Job
from playground.generation.runtime import Runtime
from playground.generation.settings import Settings
from playground.models import plan
from playground.models.memory import Hardware, is_out_of_memory
from playground.models.plan import plan_load
from playground.models.pool import ModelPool
from tests.support.loading import greedy_ids, load_once

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")]

TOKENS = 16


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """About 100 MB in bf16: large enough that the allocator's rounding does not matter."""
    folder = tmp_path_factory.mktemp("model")
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({letter: i for i, letter in enumerate(letters)}, []))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    PreTrainedTokenizerFast(tokenizer_object=backend, chat_template="{{ messages[0].content }}").save_pretrained(folder)
    shape = {"hidden_size": 1024, "intermediate_size": 3072, "num_attention_heads": 8, "num_key_value_heads": 4}
    config = AutoConfig.for_model("qwen3", vocab_size=len(letters), num_hidden_layers=4, **shape)
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def runtime():
    runtime = Runtime()
    yield runtime
    runtime.pool.loaded.free()


def generate(runtime, model, precision, **settings):
    messages = [{"role": "user", "content": "What is 2+2?"}]
    run = runtime.start(Job(model, precision, messages, settings=Settings(max_new_tokens=TOKENS, **settings)))
    list(run)
    assert (run.trace.finish_reason, run.trace.error) == ("length", None)
    return run.trace


def describe_gpus(monkeypatch, *rooms):
    """Makes the plan believe that each GPU has just so much room for the model."""
    monkeypatch.setattr(plan, "_usable", lambda room: room)
    monkeypatch.setattr(plan, "hardware", lambda: Hardware("cuda", rooms, spare_ram=10**10))


@pytest.mark.parametrize("precision", ["auto", "fp32", "bf16", "fp16", "int8", "nf4"])
def test_each_precision_takes_its_estimate_and_decodes_as_generate_does(runtime, model, precision):
    estimate = plan_load(model, precision)
    before = torch.cuda.memory_allocated(estimate.device)
    loaded = load_once(runtime.pool, model, precision)
    assert {weight.device.type for weight in loaded.model.parameters()} == {"cuda"}
    assert torch.cuda.memory_allocated(loaded.device) - before == pytest.approx(estimate.weight_bytes, rel=0.1)
    trace = generate(runtime, model, precision, temperature=0)
    assert trace.output_ids == greedy_ids(loaded, trace.prompt_ids, TOKENS)


def test_a_seed_reproduces(runtime, model):
    first, again, other = (generate(runtime, model, "auto", temperature=1, seed=seed) for seed in (1, 1, 2))
    assert first.output_ids == again.output_ids != other.output_ids


def test_a_switch_gives_the_memory_back(model):
    pool = ModelPool()
    large = load_once(pool, model, "fp32")
    before = torch.cuda.memory_allocated(large.device)
    load_once(pool, model, "nf4")
    assert before - torch.cuda.memory_allocated(large.device) > large.memory_bytes / 2
    pool.loaded.free()


@pytest.mark.parametrize("rooms", [(150_000_000,), (170_000_000, 170_000_000)], ids=["offloaded", "on two GPUs"])
def test_a_model_spread_over_devices_decodes_as_on_one(runtime, model, rooms, monkeypatch):
    if len(rooms) > torch.cuda.device_count():
        pytest.skip("needs two GPUs")
    expected = generate(runtime, model, "fp32", temperature=0).output_ids
    load_once(runtime.pool, model, "nf4")
    describe_gpus(monkeypatch, *rooms)
    assert generate(runtime, model, "fp32", temperature=0).output_ids == expected
    assert len(set(runtime.pool.loaded.model.hf_device_map.values())) == 2


def test_running_out_of_gpu_memory_is_recognised():
    with pytest.raises(RuntimeError) as too_large:
        torch.empty(2**42, dtype=torch.uint8, device="cuda")
    assert is_out_of_memory(too_large.value)
