"""Many rows in one job, through both runners."""

import gc
import weakref
from dataclasses import replace

import pytest
import torch

from playground import parse, read_trace
from playground.generation.job import Job, branch_job, continue_job, recorded_settings
from playground.generation.runtime import Runtime
from playground.generation.settings import make_settings
from playground.models.progress import Progress
from playground.models.runners import takeover
from playground.models.runners.eager import EagerRunner
from playground.models.runners.in_place import attend_folded
from playground.models.runners.sampler import Sampler
from playground.trace.entry import entry_fields
from tests.support.running import advance, ask, finish, finish_all, job_for, runtime_for, together
from tests.support.static_step import plain_attend, pretend_to_capture
from tests.support.tiny_models import ANSWER, FAMILIES, taught_output, tiny_model
from tests.support.traces import changed
from tests.support.vocabularies import SMOLLM2

WILD = {"temperature": 5, "top_k": 8, "seed": 10, "max_new_tokens": 30}
HYBRID = "eager, since the model's cache has sliding windows or recurrent states"


@pytest.fixture(params=["eager", "graph"])
def runner(request, monkeypatch):
    if request.param == "graph":
        pretend_to_capture(monkeypatch)
    else:
        monkeypatch.setattr("playground.models.runners.takeover._is_cuda", lambda device: False)
    return request.param


def passes_of(runtime, action):
    """The shape of the input to each forward pass."""
    shapes = []
    note = lambda _, __, options: shapes.append(tuple(options["input_ids"].shape))  # noqa: E731
    with runtime.pool.loaded.model.register_forward_pre_hook(note, with_kwargs=True):
        action()
    return shapes


def assert_same(trace, alone):
    assert trace.output_ids == alone.output_ids
    for name in ("finish_reason", "stop_reason", "grammar_start"):
        assert entry_fields(trace)[name] == entry_fields(alone)[name]
    for ours, theirs in zip(trace.tokens, alone.tokens, strict=True):
        assert ours.forced == theirs.forced
        assert (ours.probability, ours.entropy) == pytest.approx((theirs.probability, theirs.entropy), abs=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_graph_runner_gives_the_eager_runners_trace_or_says_why_not(family, monkeypatch):
    eager = ask(family, **WILD)
    pretend_to_capture(monkeypatch)
    trace = ask(family, **WILD)
    assert_same(trace, eager)
    assert (eager.provenance.runner, trace.provenance.runner) == (
        "eager",
        HYBRID if family in ("qwen3_5", "gpt_oss") else "CUDA graph",
    )
    assert runtime_for(trace.provenance.model).pool.loaded.runner == trace.provenance.runner


@pytest.mark.parametrize("family", FAMILIES)
def test_each_sample_is_the_single_run_of_its_seed(family, runner):
    steered = WILD | {"thinking_budget": 6, "repetition_penalty": 1.2, "presence_penalty": 0.3}
    samples = finish_all(job_for(family, samples=4, **steered))
    assert [(trace.provenance.sample, trace.request.settings["seed"]) for trace in samples] == [
        (1, 10),
        (2, 11),
        (3, 12),
        (4, 13),
    ]
    assert len({trace.text for trace in samples}) > 1
    for trace in samples:
        assert_same(trace, ask(family, **recorded_settings(trace).model_dump()))


@pytest.mark.parametrize("family", FAMILIES)
def test_rows_keep_their_own_position_budget_stops_and_grammar(family, runner):
    parent = ask(family)
    settings = recorded_settings(parent)
    jobs = [
        branch_job(parent, fork, text=text, precision="fp32", settings=settings.updated(**changes))
        for fork, text, changes in [
            (9, None, {"json_schema": '{"type": "boolean"}'}),
            (0, None, {"thinking_budget": 3, "budget_message": "Time is up."}),
            (4, None, {"stop": ["four"]}),
            (6, " two plus two", {"max_new_tokens": 7}),
            (4, None, {}),
        ]
    ]
    traces = together(jobs, runtime_for(parent.provenance.model))
    assert len({len(trace.tokens) for trace in traces}) > 2
    for trace, job in zip(traces, jobs, strict=True):
        assert_same(trace, finish(job))


def test_a_shared_prefix_is_read_once_and_rows_share_each_pass():
    runtime = Runtime()
    parent = finish(job_for("qwen3"), runtime)
    prompt = len(parent.prompt_ids)
    runtime.pool.loaded.scratch.clear()
    passes = passes_of(runtime, lambda: finish_all(job_for("qwen3", samples=5, max_new_tokens=3), runtime))
    assert passes == [(1, prompt), (5, 1), (5, 1)]

    runtime.pool.loaded.scratch.clear()
    short = recorded_settings(parent).updated(max_new_tokens=2)
    jobs = [branch_job(parent, fork, precision="fp32", settings=short) for fork in (9, 2, 5)]
    assert passes_of(runtime, lambda: together(jobs, runtime)) == [(1, prompt), (1, 2), (1, 3), (1, 4), (3, 1)]


def test_rows_that_do_not_fit_together_run_in_waves():
    job, runtime = job_for("qwen3", samples=5, **WILD), Runtime(concurrency=2)
    at_once, loaded = finish_all(job, runtime), runtime.pool.loaded
    loaded.room = replace(loaded.room, spare_bytes=70_000_000)  # a row takes 15 MB, and a run may use half
    in_waves = []
    assert max(passes_of(runtime, lambda: in_waves.extend(finish_all(job, runtime))))[0] == 2
    for trace, expected in zip(in_waves, at_once, strict=True):
        assert_same(trace, expected)


def test_running_out_of_memory_keeps_every_row(runner):
    runtime = Runtime()
    run = advance(runtime.start(job_for("qwen3", samples=3)), 5)

    def exhaust_memory(*_):
        raise torch.OutOfMemoryError

    with runtime.pool.loaded.model.register_forward_pre_hook(exhaust_memory):
        list(run)
    for trace in run.traces:
        assert (trace.text, trace.ending.finish_reason) == (
            "<think>\nOkay, two",
            "error",
        ) and "fewer samples" in trace.ending.error
    assert finish(job_for("qwen3"), runtime).text == taught_output("qwen3")


def test_answer_now_and_stop_reach_every_sample(runner):
    runtime = runtime_for(tiny_model("qwen3"))
    run = advance(runtime.start(job_for("qwen3", samples=3)), 4)
    run.answer_now()
    assert {rows * tokens % 3 for rows, tokens in passes_of(runtime, lambda: list(run))[1:]} == {0}
    assert [(parse(t).reasoning, parse(t).answer, t.output.answer_now_at) for t in run.traces] == [
        ("Okay,", ANSWER, 4)
    ] * 3

    run = advance(runtime.start(job_for("qwen3", samples=3)), 4)
    run.close()
    assert [(len(trace.tokens), trace.ending.finish_reason) for trace in run.traces] == [(4, "stopped")] * 3


def test_samples_are_siblings_in_one_file(tmp_path):
    samples = finish_all(job_for("qwen3", samples=3, **WILD))
    finish_all(replace(branch_job(samples[1], 2), samples=2))
    samples[0].save(tmp_path / "samples.json")
    places = [
        (t.provenance.sample, t.parent, t.fork, t.provenance.runner)
        for t in read_trace(tmp_path / "samples.json").trace_set.traces
    ]
    assert places == [(n, None, None, "eager") for n in (1, 2, 3)] + [(n, 1, 2, "eager") for n in (1, 2)]


def test_a_graph_that_differs_or_fails_gives_way_to_the_eager_runner(monkeypatch):
    def forgetful(*tensors, lengths, **others):
        return plain_attend(*tensors, lengths=lengths - 1, **others)

    def broken(*_, **__):
        raise RuntimeError("no C compiler")

    for attend, reason in [(forgetful, "graph's scores differed by"), (broken, "the capture failed: no C compiler")]:
        pretend_to_capture(monkeypatch, attend)
        trace = ask("qwen3")
        assert (
            trace.text == taught_output("qwen3")
            and trace.provenance.runner.startswith("eager")
            and reason in trace.provenance.runner
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_a_cpu_writes_a_plain_cache_in_place_and_gives_the_eager_runners_trace(family, monkeypatch):
    steered = WILD | {"thinking_budget": 4, "budget_message": "Time is up."}
    runtime = Runtime()
    in_place = finish(job_for(family, **steered), runtime)
    assert runtime.pool.loaded.decodes_in_place == (family not in ("qwen3_5", "gpt_oss"))
    monkeypatch.setattr(takeover, "_on_cpu", lambda loaded, eager, *_: eager)
    assert_same(in_place, ask(family, **steered))


def test_a_cpu_stays_with_the_eager_runner_where_the_cache_in_place_gives_other_scores(monkeypatch):
    def forgetful(*tensors, places, scale):
        return attend_folded(*tensors, places=[(row, 0) for row, _ in places], scale=scale)

    monkeypatch.setattr("playground.models.runners.in_place.attend_folded", forgetful)
    runtime = Runtime()
    assert finish(job_for("qwen3"), runtime).text == taught_output("qwen3")
    assert not runtime.pool.loaded.decodes_in_place


def test_a_cpu_never_holds_a_single_rows_cache_twice(monkeypatch):
    runtime = Runtime()
    finish(job_for("qwen3", max_new_tokens=2), runtime)
    runtime.pool.loaded.scratch.clear()
    read, alive, states, copy = [], [], EagerRunner.states, torch.Tensor.copy_

    def noting(eager):
        read.extend(weakref.ref(layer.keys) for layer in eager._starts[0].cache.layers)
        return states(eager)

    def counting(target, source, **options):
        alive.append(sum(layer() is not None for layer in read))
        return copy(target, source, **options)

    monkeypatch.setattr(EagerRunner, "states", noting)
    monkeypatch.setattr(torch.Tensor, "copy_", counting)
    finish(job_for("qwen3", max_new_tokens=80), runtime)
    assert len(read) == 2 and alive.count(2) <= 2
    [kept] = runtime.pool.loaded.scratch["prefix_cache"]._snapshots
    assert kept.cache.layers[0].keys.untyped_storage().nbytes() > kept.cache.layers[0].keys.nbytes  # and so no copy


def test_a_cpu_reads_forced_tokens_together_and_leaves_ended_rows_out():
    runtime = Runtime()
    parent = finish(job_for("qwen3"), runtime)
    settings = recorded_settings(parent)
    forced = branch_job(parent, 3, text=" one two three four", settings=settings.updated(max_new_tokens=7))
    short = branch_job(parent, 3, settings=settings.updated(max_new_tokens=2))
    assert passes_of(runtime, lambda: together([forced, short], runtime))[-3:] == [(5, 1), (1, 1), (1, 1)]


def test_a_sampler_that_cannot_be_captured_costs_only_the_graph(monkeypatch):
    def no_room(_):
        raise torch.OutOfMemoryError

    pretend_to_capture(monkeypatch)
    monkeypatch.setattr(Sampler, "capture", no_room)
    trace = ask("qwen3")
    assert trace.text == taught_output("qwen3") and trace.provenance.runner.startswith("eager, since there is no room")


@pytest.mark.parametrize(("missed", "name"), [(0, "CUDA graph"), (1, "eager, since")])
def test_the_reserved_cache_is_freed_at_once_whether_or_not_the_graph_was_used(missed, name, monkeypatch):
    caches = []

    def attend(*tensors, lengths, **others):
        caches.append(weakref.ref(tensors[3]))
        return plain_attend(*tensors, lengths=lengths - missed, **others)

    pretend_to_capture(monkeypatch, attend)
    gc.disable()
    try:
        assert ask("qwen3").provenance.runner.startswith(name)
        assert {cache() is None for cache in caches} == {True}
    finally:
        gc.enable()


def test_a_real_model_in_bf16_passes_the_graphs_check_and_a_wrong_cache_does_not(monkeypatch):
    messages = [{"role": "user", "content": "Why is the sky blue?"}]
    job, runtime = Job(SMOLLM2, "bf16", messages, settings=make_settings(temperature=0, max_new_tokens=3)), Runtime()
    pretend_to_capture(monkeypatch)
    assert finish(job, runtime).provenance.runner == "CUDA graph"
    pretend_to_capture(monkeypatch, lambda *given, lengths, **rest: plain_attend(*given, lengths=lengths // 2, **rest))
    assert "differed" in finish(job, runtime).provenance.runner


def test_a_branch_reuses_what_the_graph_runner_wrote(monkeypatch):
    pretend_to_capture(monkeypatch)
    runtime = Runtime()
    parent, branches = finish(job_for("qwen3"), runtime), []
    passes = passes_of(runtime, lambda: branches.append(finish(branch_job(parent, 12, precision="fp32"), runtime)))
    assert set(passes) == {(1, 1)}
    assert_same(branches[0], parent)


@pytest.mark.parametrize("cut", [{"max_new_tokens": 5}, {"stop": ["two"]}])
def test_continuing_adds_to_the_same_trace(cut, runner):
    trace = ask("qwen3", **cut)
    while trace.ending.finish_reason != "stop" or trace.ending.stop_reason:
        assert finish(continue_job(trace, precision="fp32")) is trace
    assert (trace.text, trace.trace_set.traces) == (taught_output("qwen3"), [trace])
    assert len(trace.output.token_seconds) == len(trace.tokens) and trace.output.token_seconds == sorted(
        trace.output.token_seconds
    )
    with pytest.raises(ValueError, match="nothing to continue"):
        continue_job(trace)


@pytest.mark.parametrize("hurried", [False, True])
@pytest.mark.parametrize("cut", [1, 3, 7])
def test_continuing_finishes_a_way_out_that_was_cut_off(hurried, cut):
    def stopped_after(tokens):
        job = job_for("qwen3", budget_message="Time is up, I answer.", thinking_budget=None if hurried else 3)
        run = advance(runtime_for(job.model).start(job), 4)
        if hurried:
            run.answer_now()
        advance(run, 4 + tokens).close()
        return run.trace

    whole, trace = stopped_after(14), stopped_after(cut)
    assert trace.tokens[-1].forced
    finish(continue_job(trace, precision="fp32"))
    assert trace.output_ids[:18] == whole.output_ids


def test_more_samples_than_the_cache_keeps_are_read_again_with_progress():
    job = replace(job_for("qwen3", temperature=50, top_k=0, seed=1, max_new_tokens=8), samples=10)
    run = advance(runtime_for(job.model).start(job), 4)
    run.answer_now()
    assert any(isinstance(progress, Progress) and progress.detail.startswith("Reading") for progress in run)


def test_continuing_with_other_settings_makes_a_branch_and_a_failed_start_changes_nothing():
    trace = ask("qwen3", max_new_tokens=5)
    before = changed(trace, tokens=list(trace.tokens))
    branch = finish(continue_job(trace, precision="fp32", settings=recorded_settings(trace).updated(thinking_budget=1)))
    assert (branch.parent, branch.fork, branch.tokens[5].forced) == (0, 5, True)
    runtime_for(trace.provenance.model).start(continue_job(trace, precision="fp32")).close()
    assert trace == before
