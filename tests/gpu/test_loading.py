"""Loading on CUDA."""

import pytest
import torch

from playground.models import plan
from playground.models.memory import Hardware, is_out_of_memory
from playground.models.plan import plan_load
from playground.models.pool import ModelPool
from tests.gpu.support import generate
from tests.support.loading import load_once

pytestmark = pytest.mark.gpu


def describe_gpus(monkeypatch, *rooms):
    """Makes the plan believe that each GPU has just so much room for the model."""
    monkeypatch.setattr(plan, "_usable", lambda room: room)
    monkeypatch.setattr(plan, "hardware", lambda: Hardware("cuda", rooms, spare_ram=10**10))


@pytest.mark.parametrize("precision", ["auto", "fp32", "bf16", "fp16", "int8", "nf4"])
def test_each_precision_takes_its_estimate(runtime, model, precision):
    estimate = plan_load(model, precision)
    before = torch.cuda.memory_allocated(estimate.device)
    loaded = load_once(runtime.pool, model, precision)
    assert {weight.device.type for weight in loaded.model.parameters()} == {"cuda"}
    assert torch.cuda.memory_allocated(loaded.device) - before == pytest.approx(estimate.weight_bytes, rel=0.1)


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
    expected = generate(runtime, model, "fp32", temperature=0)[0].output_ids
    load_once(runtime.pool, model, "nf4")
    describe_gpus(monkeypatch, *rooms)
    [trace] = generate(runtime, model, "fp32", temperature=0)
    assert (trace.output_ids, trace.provenance.runner) == (
        expected,
        "eager, since the model is spread over several devices",
    )
    assert len(set(runtime.pool.loaded.model.hf_device_map.values())) == 2


def test_running_out_of_gpu_memory_is_recognised():
    with pytest.raises(RuntimeError) as too_large:
        torch.empty(2**42, dtype=torch.uint8, device="cuda")
    assert is_out_of_memory(too_large.value)
