"""The real `spaces.GPU` and its forked worker. Only the scheduler, a service of the Hub, and CUDA are stood in for."""

import multiprocessing
import os
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import spaces
import torch

from playground import parse
from playground.generation.job import branch_job
from playground.generation.runtime import Runtime
from playground.models.memory import Hardware
from playground.models.pool import ModelPool
from tests.support.running import advance, ask, finish, job_for
from tests.support.tiny_models import ANSWER, tiny_model


@pytest.fixture
def scheduler(monkeypatch):
    cuda = Mock(size=lambda: 0)  # the real module cannot be imported beside a build of torch for the CPU
    monkeypatch.setitem(sys.modules, "spaces.zero.torch", cuda)
    monkeypatch.setattr(spaces.zero, "torch", cuda, raising=False)
    from spaces.zero import wrappers

    client = Mock(get_duration_seconds=lambda *_: 600)
    client.schedule.return_value = SimpleNamespace(allowToken="", nvidiaIndex=0, nvidiaUUID="", idle=True)
    monkeypatch.setattr(spaces.config.Config, "zero_gpu", True)
    monkeypatch.setattr(wrappers, "client", client)
    monkeypatch.setenv("HF_DEACTIVATE_ASYNC_LOAD", "1")  # which pinning would otherwise leave set
    earlier = set(multiprocessing.active_children())
    yield client
    for worker in set(multiprocessing.active_children()) - earlier:
        worker.kill()


@pytest.fixture
def runtime(scheduler):
    runtime = Runtime(gpu=spaces.GPU)
    runtime.pool.pin(tiny_model("qwen3"), "fp32")
    return runtime


def in_each_pass(runtime, action):
    runtime.pool.pinned(tiny_model("qwen3")).model.register_forward_pre_hook(lambda *_: action())


def test_a_forked_worker_gives_the_same_trace_and_branches(runtime):
    passes_here = []
    in_each_pass(runtime, lambda: passes_here.append(1))
    steered = {"temperature": 2, "seed": 4, "thinking_budget": 5, "json_schema": '{"type": "boolean"}'}
    trace, local = finish(job_for("qwen3", **steered), runtime), ask("qwen3", **steered)
    assert (trace.output_ids, trace.output.grammar_start) == (local.output_ids, local.output.grammar_start)
    assert finish(branch_job(trace, 4), runtime).output_ids == trace.output_ids
    assert passes_here == []
    assert (
        runtime.pool.pinned(trace.provenance.model).runner == trace.provenance.runner == "eager"
    )  # for the status line


@pytest.mark.parametrize("threshold, spare_gb", [(45 * 10**9, 45), (1000, 91), (None, 91)])
def test_caches_are_planned_within_the_part_of_the_card_that_is_booked(scheduler, monkeypatch, threshold, spare_gb):
    monkeypatch.setattr("spaces.zero.config.get_config", lambda: {"xlarge_threshold": threshold})
    monkeypatch.setattr("playground.models.plan.hardware", lambda: Hardware("cpu", (96 * 10**9,)))
    pool = ModelPool()
    first, second = (pool.pin(tiny_model(family), "fp32") for family in ("qwen3", "ernie"))
    assert first.room.spare_bytes == second.room.spare_bytes
    assert first.room.spare_bytes // 10**9 == spare_gb


def test_the_duration_follows_the_token_limit_and_stays_within_any_visitors_quota(runtime, scheduler):
    for limit in (40, 1000, 4000):
        finish(job_for("qwen3", max_new_tokens=limit), runtime)
    assert [call.kwargs["duration"].seconds for call in scheduler.schedule.call_args_list] == [12, 36, 60]


def test_a_run_that_outlasts_its_booking_books_again_and_gives_the_same_trace(runtime, scheduler, monkeypatch):
    monkeypatch.setattr("playground.generation.runtime._SPARE_SECONDS", 999)  # so every booking is over at once
    steered = {"temperature": 1, "seed": 4, "thinking_budget": 3, "json_schema": '{"type": "boolean"}'}
    trace, local = finish(job_for("qwen3", **steered), runtime), ask("qwen3", **steered)
    assert (trace.output_ids, trace.output.grammar_start) == (local.output_ids, local.output.grammar_start)
    bookings = sum(not token.forced for token in trace.tokens) + 1  # the forced tokens share one
    assert (trace.ending.finish_reason, scheduler.schedule.call_count) == ("stop", bookings)


def test_answer_now_is_a_new_request_and_stop_keeps_the_trace(runtime, scheduler):
    run = advance(runtime.start(job_for("qwen3")), 4)
    run.answer_now()
    list(run)
    assert (parse(run.trace).reasoning, parse(run.trace).answer, scheduler.schedule.call_count) == ("Okay,", ANSWER, 2)

    run = advance(runtime.start(job_for("qwen3")), 4)
    run.close()
    assert (run.trace.text, run.trace.ending.finish_reason, scheduler.release.call_count) == (
        "<think>\nOkay,",
        "stopped",
        3,
    )


def exhaust_memory():
    raise torch.OutOfMemoryError


@pytest.mark.parametrize("fault, advice", [(exhaust_memory, "Out of memory"), (lambda: os._exit(1), "task aborted")])
def test_a_worker_that_fails_keeps_the_partial_trace(runtime, fault, advice):
    runtime.pool.pinned(tiny_model("qwen3")).decodes_in_place = True  # or its check would take one of the passes
    passes = iter(range(99))
    in_each_pass(runtime, lambda: fault() if next(passes) == 4 else None)
    trace = finish(job_for("qwen3"), runtime)
    assert (trace.text, trace.ending.finish_reason) == ("<think>\nOkay,", "error") and advice in trace.ending.error
    assert finish(job_for("qwen3", max_new_tokens=3), runtime).ending.finish_reason == "length"


def test_a_model_that_was_not_pinned_books_no_gpu(runtime, scheduler):
    with pytest.raises(ValueError, match="not loaded at start-up"):
        finish(job_for("ernie"), runtime)
    assert not scheduler.schedule.called
