"""The graph runner, really captured."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from playground import parse
from playground.generation.job import branch_job, recorded_settings
from tests.gpu.support import TOKENS, assert_follows_the_model, generate, job_of, reference_logs
from tests.support.loading import greedy_ids, load_once
from tests.support.random_models import save_random_model
from tests.support.running import advance, together

pytestmark = pytest.mark.gpu

GRAPH = "CUDA graph"
HYBRID = "eager, since the model's cache has sliding windows or recurrent states"
ROUNDING = {"fp32": 1e-3, "bf16": 0.15, "fp16": 0.03, "int8": 0.4, "nf4": 0.15}  # of the scores' spread
SHAPE = {"vocab_size": 512, "hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 4}
SHAPE |= {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 64, "initializer_range": 0.05}
EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 128}
ARCHITECTURES = {
    "smollm3": ({}, GRAPH),
    "llama": ({}, GRAPH),
    "qwen2": ({}, GRAPH),
    "glm4": ({}, GRAPH),
    "phi3": ({}, GRAPH),
    "olmo2": ({}, GRAPH),
    "granite": ({}, GRAPH),
    "seed_oss": ({}, GRAPH),
    "qwen3_moe": (EXPERTS | {"num_experts": 4}, GRAPH),
    "glm4_moe": (EXPERTS | {"n_routed_experts": 4}, GRAPH),
    "gpt_oss": (EXPERTS | {"num_local_experts": 4, "sliding_window": 16}, HYBRID),
    "qwen3_5_text": ({"linear_num_key_heads": 2, "linear_num_value_heads": 2}, HYBRID),
}


@pytest.mark.parametrize("precision", ROUNDING)
def test_greedy_ids_are_those_of_generate_up_to_a_near_tie(runtime, model, precision):
    [trace] = generate(runtime, model, precision, temperature=0)
    loaded = runtime.pool.loaded
    assert trace.provenance.runner == (
        GRAPH if precision != "int8" else "eager, since int8 layers change their shapes at every token"
    )
    assert_follows_the_model(loaded, trace, ROUNDING[precision])
    pairs = zip(trace.output_ids, greedy_ids(loaded, trace.prompt_ids, TOKENS), strict=True)
    for (ours, theirs), logs in zip(pairs, reference_logs(loaded, trace), strict=True):
        if ours != theirs:
            assert abs(logs[ours] - logs[theirs]) < ROUNDING[precision] * logs.std()
            break


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_architecture_is_captured_or_says_why_not(runtime, architecture, tmp_path):
    shape, runner = ARCHITECTURES[architecture]
    model = save_random_model(tmp_path, architecture, **SHAPE | shape)
    for trace in generate(runtime, model, "bf16", samples=3, temperature=1, seed=1, max_new_tokens=16):
        assert trace.provenance.runner == runner
        assert_follows_the_model(runtime.pool.loaded, trace, 0.5)  # rounding can change which expert is chosen


@pytest.mark.parametrize("sampling", [{"top_k": 0, "top_p": 0.9}, {"top_k": 20, "min_p": 0.1}, {"top_k": 0}])
def test_each_sample_is_the_single_run_of_its_seed(runtime, model, sampling):
    settings = sampling | {"temperature": 0.8, "repetition_penalty": 1.3, "presence_penalty": 0.5}
    samples = generate(runtime, model, "fp32", samples=4, seed=7, **settings)
    assert len({trace.text for trace in samples}) == 4
    for seed, trace in enumerate(samples, 7):
        assert trace.output_ids == generate(runtime, model, "fp32", seed=seed, **settings)[0].output_ids


def test_rows_keep_their_own_position_budget_and_grammar(runtime, model):
    [parent] = generate(runtime, model, "fp32", temperature=1, seed=1)
    schema = json.dumps({"enum": ["yes", "no"]})
    changes = [(30, {"max_new_tokens": 3}), (0, {"thinking_budget": 5, "json_schema": schema}), (11, {"seed": 2})]
    settings = recorded_settings(parent)
    jobs = [branch_job(parent, fork, precision="fp32", settings=settings.updated(**own)) for fork, own in changes]
    short, steered, other = traces = together(jobs, runtime)
    assert short.output_ids == parent.output_ids[:33] and other.output_ids[11:48] != parent.output_ids[11:]
    assert parse(steered).answer.lstrip().startswith(('"yes"', '"no"')) and steered.tokens[5].forced
    for trace in traces:
        assert trace.provenance.runner == GRAPH
        assert_follows_the_model(runtime.pool.loaded, trace, ROUNDING["fp32"])


def test_other_runs_never_change_a_seeded_run(runtime, model):
    def run(number):
        traces = generate(runtime, model, "bf16", 1 + number % 3, "Why? " * (40 * number + 1), temperature=1, seed=1)
        return [(trace.provenance.runner, trace.tokens) for trace in traces]

    alone = [run(number) for number in range(6)]
    with ThreadPoolExecutor(6) as visitors:
        assert list(visitors.map(run, range(6))) == alone
    assert {runner for runner, _ in itertools.chain(*alone)} == {GRAPH}


def test_memory_levels_off_over_runs_that_end_or_are_stopped(runtime, model):
    def reserved_after(runs):
        for number in range(runs):
            run = advance(runtime.start(job_of(model, "bf16", samples=8, temperature=1)), 5)
            run.close() if number % 2 else list(run)
        return torch.cuda.memory_reserved()

    assert reserved_after(6) >= reserved_after(20)


def test_with_no_room_to_reserve_the_cache_the_run_goes_on_and_keeps_what_it_wrote(runtime, model):
    load_once(runtime.pool, model, "fp32")
    torch.cuda.empty_cache()
    total = torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 200_000_000) / total)
    try:
        run = runtime.start(job_of(model, "fp32", samples=64, temperature=1, max_new_tokens=2000))
        list(run)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    for trace in run.traces:
        assert trace.provenance.runner == "eager, since there is no room to reserve the whole cache"
        assert len(trace.tokens) > 2 and "fewer samples" in trace.ending.error
    assert generate(runtime, model, "fp32")[0].provenance.runner == GRAPH


def test_a_model_that_cannot_be_captured_runs_eagerly_and_spoils_no_later_capture(runtime, model):
    [expected] = generate(runtime, model, "fp32", temperature=0)

    def read_back(_, inputs):
        inputs[0].sum().item()

    with runtime.pool.loaded.model.lm_head.register_forward_pre_hook(read_back):
        [trace] = generate(runtime, model, "fp32", temperature=0)
    assert trace.provenance.runner == "eager, since the model reads values back from the GPU at every token"
    assert trace.output_ids == expected.output_ids
    assert generate(runtime, model, "fp32")[0].provenance.runner == GRAPH
