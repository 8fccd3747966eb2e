import gc
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

import psutil
import pytest

from playground.models.pool import ModelPool
from tests.support.cases import ROOT
from tests.support.loading import altered, drive, greedy_reply, load_once, threads_fall_to
from tests.support.tiny_models import QUESTION, taught_output, tiny_model

# The real torch patches of `spaces`, under which starting CUDA raises. A CPU build lacks two names that they read.
ON_ZERO_GPU = """
import sys, torch
torch.version.cuda = torch.version.cuda or "12.8"
vars(torch._C).setdefault("_cuda_init", None)
from spaces.zero.torch import patching
from playground.generation.decode import decode
from playground.models.pool import ModelPool
from playground.generation.prepare import prepare
from tests.support.running import job_for

patching.patch()
loaded = ModelPool().pin(sys.argv[1], "bf16")
devices = {weight.device.type for weight in loaded.model.parameters()}
print(loaded.device, devices, patching.size() >= loaded.memory_bytes)
loaded = ModelPool().pin(sys.argv[1], "fp32")  # the emulation leaves `is_cpu` true, and bf16 would take the CPU kernels
job = job_for("qwen3", temperature=1, seed=0, repetition_penalty=1.1, thinking_budget=0, json_schema='{"const": 7}')
with torch.no_grad():  # in place of inference mode, which the emulation does not follow
    *_, last = decode.__wrapped__(prepare(job, loaded.profile), loaded)
print(last.rows[0].finish.reason)
"""


@pytest.fixture
def pool():
    return ModelPool()


def until(steps, stage):
    next(step for step in steps if step.stage == stage)
    return steps


def test_runs_share_the_loaded_model(pool):
    first, _ = drive(pool.acquire(tiny_model("qwen3")))
    second, steps = drive(pool.acquire(f" {tiny_model('qwen3')}/", first.loaded.precision))
    assert second.loaded is first.loaded is pool.loaded
    assert steps == []


def test_auto_keeps_the_loaded_model_only_where_it_would_have_chosen_it(pool):
    assert load_once(pool, tiny_model("qwen3"), "fp32") is load_once(pool, tiny_model("qwen3"))
    load_once(pool, tiny_model("qwen3"), "int8")
    assert load_once(pool, tiny_model("qwen3")).precision == "fp32"


def test_a_switch_waits_for_leases_and_then_frees_the_old_model(pool):
    with drive(pool.acquire(tiny_model("qwen3")))[0] as lease:
        weights = weakref.ref(lease.loaded.model.lm_head.weight)
        lease.loaded.scratch["cache"] = lease.loaded.model.lm_head.weight
        switch = until(pool.acquire(tiny_model("ernie")), "wait")
        assert [step.stage for step in islice(switch, 2)] == ["wait", "wait"]
        assert greedy_reply(lease.loaded, QUESTION) == taught_output("qwen3")
    assert greedy_reply(drive(switch)[0].loaded, QUESTION) == taught_output("ernie")
    assert weights() is None


def test_later_runs_cannot_starve_a_switch_and_go_on_once_it_is_cancelled(pool):
    lease, _ = drive(pool.acquire(tiny_model("qwen3")))
    switch = until(pool.acquire(tiny_model("ernie")), "wait")
    later = until(pool.acquire(tiny_model("qwen3")), "wait")
    switch.close()
    assert drive(later)[0].loaded is lease.loaded


def test_a_lease_that_is_dropped_does_not_block_a_switch(pool):
    drive(pool.acquire(tiny_model("qwen3")))
    gc.collect()
    assert "wait" not in {step.stage for step in islice(pool.acquire(tiny_model("ernie")), 50)}


@pytest.mark.parametrize("stage", ["check", "load"])
def test_the_next_run_works_after_a_cancel(pool, stage):
    until(pool.acquire(tiny_model("qwen3")), stage).close()
    assert pool.loaded is None
    assert greedy_reply(load_once(pool, tiny_model("qwen3")), QUESTION) == taught_output("qwen3")


def test_a_refusal_keeps_the_loaded_model_and_a_failed_load_leaves_the_pool_working(pool, tmp_path):
    loaded = load_once(pool, tiny_model("qwen3"))
    with pytest.raises(ValueError, match="is missing"):
        load_once(pool, tmp_path)
    assert pool.loaded is loaded
    with pytest.raises(ValueError, match="did not load"):
        load_once(pool, altered(tiny_model("qwen3"), tmp_path, {"model.safetensors": "cut short"}))
    assert greedy_reply(load_once(pool, tiny_model("qwen3")), QUESTION) == taught_output("qwen3")


def test_each_step_may_run_on_another_thread(pool):
    steps = pool.acquire(tiny_model("qwen3"))
    with pytest.raises(StopIteration) as stop:
        while True:
            with ThreadPoolExecutor(1) as thread:
                thread.submit(next, steps).result()
    assert stop.value.value.loaded is pool.loaded


def test_eight_runs_at_once_each_get_the_model_that_they_asked_for(pool):
    def run(family):
        with drive(pool.acquire(tiny_model(family)))[0] as lease:
            return greedy_reply(lease.loaded, QUESTION)

    families = ["qwen3", "ernie"] * 4
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(run, families)) == [taught_output(family) for family in families]


def test_memory_and_threads_are_level_after_many_switches(pool):
    def memory_after(switches):
        for family in islice(cycle(["qwen3", "ernie"]), switches):
            load_once(pool, tiny_model(family), "bf16")
        return psutil.Process().memory_info().rss

    memory = memory_after(4)
    threads = threading.active_count()
    later_memory = memory_after(10)
    assert later_memory - memory < 2 * pool.loaded.memory_bytes
    assert threads_fall_to(threads)


def test_pinned_models_stay_side_by_side(pool, monkeypatch):
    monkeypatch.setenv("HF_DEACTIVATE_ASYNC_LOAD", "0")  # so that it is restored
    pinned = {family: pool.pin(tiny_model(family)) for family in ("qwen3", "ernie")}
    load_once(pool, tiny_model("hunyuan"))
    for family, loaded in pinned.items():
        assert pool.pinned(tiny_model(family)) is load_once(pool, tiny_model(family)) is loaded
        assert greedy_reply(loaded, QUESTION) == taught_output(family)
    with pytest.raises(ValueError, match="was not loaded at start-up"):
        pool.pinned(tiny_model("hunyuan"))


def test_pinning_puts_every_weight_where_zero_gpu_will_pack_it_and_decoding_mixes_no_devices():
    printed = subprocess.check_output([sys.executable, "-c", ON_ZERO_GPU, tiny_model("qwen3")], text=True, cwd=ROOT)
    assert printed.splitlines() == ["cuda {'cuda'} True", "stop"]
