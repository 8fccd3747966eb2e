import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import torch

from playground import read_trace
from playground.generation.job import branch_job
from playground.generation.runtime import Runtime
from playground.models.estimate import footprint_of
from playground.models.profile import load_profile
from playground.models.progress import Progress
from tests.support.loading import threads_fall_to
from tests.support.running import advance, ask, failing, finish, job_for, runtime_for
from tests.support.tiny_models import taught_output
from tests.support.vocabularies import SMOLLM2


@pytest.mark.parametrize(
    "error, advice",
    [
        (torch.OutOfMemoryError("CUDA out of memory."), "lower the token limit, or choose a smaller precision"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "Out of memory on cpu"),
        (IndexError("index out of range\nin self"), "The model failed with IndexError: index out of range."),
    ],
)
def test_a_model_that_raises_mid_run_loses_nothing_and_the_next_run_works(error, advice):
    with failing(error, after=5):
        trace = ask("qwen3")
    assert (trace.text, trace.ending.finish_reason) == ("<think>\nOkay, two", "error") and advice in trace.ending.error
    assert ask("qwen3").text == taught_output("qwen3")


def test_a_run_that_failed_keeps_every_score_and_goes_on_from_its_file_as_if_it_had_not(tmp_path):
    sampled = {"temperature": 9, "top_k": 9, "seed": 1, "max_new_tokens": 12}
    whole = ask("qwen3", **sampled)
    with failing(RuntimeError("lost"), after=5):
        ask("qwen3", **sampled).save(tmp_path / "trace.json")
    failed = read_trace(tmp_path / "trace.json")
    assert (failed.tokens, failed.ending.finish_reason, len(failed.output.token_seconds)) == (
        whole.tokens[:5],
        "error",
        5,
    )
    resumed = finish(branch_job(failed, 5, precision="fp32"))
    assert (resumed.output_ids[:12], resumed.ending.error) == (whole.output_ids, None)


def test_one_runs_failure_spares_another_that_is_under_way():
    job = job_for("qwen3")
    other = advance(runtime_for(job.model).start(job), 3)
    with failing(MemoryError(), after=2):
        assert ask("qwen3").ending.finish_reason == "error"
    list(other)
    assert other.trace.tokens == ask("qwen3").tokens


def test_a_failure_before_any_token_raises():
    with failing(MemoryError(), after=0), pytest.raises(ValueError, match="Out of memory"):
        ask("qwen3")


def test_scores_that_overflow_are_explained():
    model = runtime_for(ask("qwen3", max_new_tokens=1).provenance.model).pool.loaded.model
    with model.lm_head.register_forward_hook(lambda *call: call[2] * torch.nan), pytest.raises(ValueError, match="NaN"):
        ask("qwen3")


@pytest.mark.parametrize("tokens", [0, 4])
def test_closing_keeps_the_partial_trace_and_lets_the_model_go(tokens):
    runtime = Runtime()
    run = advance(runtime.start(job_for("qwen3")), tokens)
    run.close()
    assert (list(run), len(run.trace.tokens), run.trace.ending.finish_reason) == ([], tokens, "stopped")
    assert "wait" not in [
        progress.stage for progress in runtime.start(job_for("ernie")) if isinstance(progress, Progress)
    ]


def test_closing_a_run_at_its_last_token_does_not_call_it_stopped():
    job = job_for("qwen3", max_new_tokens=3)
    run = advance(runtime_for(job.model).start(job), 3)
    run.close()
    assert run.trace.ending.finish_reason == "length"


def test_another_thread_may_close_a_run_that_is_being_iterated():
    job = job_for("qwen3", temperature=9, top_k=0, seed=0, max_new_tokens=4000)
    run = advance(runtime_for(job.model).start(job), 1)
    with ThreadPoolExecutor(1) as page:
        iterating = page.submit(list, run)
        run.close()
        iterating.result()
    assert run.trace.ending.finish_reason == "stopped"


def test_a_run_may_be_resumed_on_a_new_thread_each_time_and_leaves_no_mode_behind():
    job = job_for("qwen3")
    run = runtime_for(job.model).start(job)
    while run.trace.ending.finish_reason is None:
        with ThreadPoolExecutor(1) as thread:
            assert not thread.submit(lambda: (next(run), torch.is_inference_mode_enabled())).result()[1]
    assert run.trace.text == taught_output("qwen3")


def test_eight_seeded_runs_at_once_each_get_what_they_get_alone():
    jobs = [job_for("qwen3", f"Question {n % 3}?", temperature=9, top_k=9, seed=n, max_new_tokens=12) for n in range(8)]
    alone = [finish(job).tokens for job in jobs]
    with ThreadPoolExecutor(8) as visitors:
        assert [trace.tokens for trace in visitors.map(finish, jobs)] == alone
    assert len({tuple(token.id for token in tokens) for tokens in alone}) > 4


def test_memory_and_threads_are_level_after_fifty_runs_stops_and_switches():
    runtime = Runtime()

    def memory_after(numbers):
        for number in numbers:
            run = runtime.start(job_for(["qwen3", "qwen3_5"][number // 5 % 2], f"{number}?", max_new_tokens=4))
            advance(run, 2 + number % 3).close()
        gc.collect()
        return psutil.Process().memory_info().rss

    memory = memory_after(range(20))
    threads = threading.active_count()
    memory_later = memory_after(range(20, 70))
    assert memory_later - memory < 60e6  # less than one of these models
    assert threads_fall_to(threads)


def test_sizing_up_another_model_does_not_change_the_dtype_under_a_run():
    runtime, profile, seen = Runtime(), load_profile(SMOLLM2), set()
    finish(job_for("qwen3"), runtime)
    runtime.pool.loaded.model.register_forward_pre_hook(lambda *_: seen.add(torch.get_default_dtype()))
    with ThreadPoolExecutor(1) as visitor:
        sizing = visitor.submit(lambda: [footprint_of.__wrapped__(profile) for _ in range(5)])
        while not sizing.done():
            finish(job_for("qwen3"), runtime)
    assert len(sizing.result()) == 5
    assert seen == {torch.float32}
