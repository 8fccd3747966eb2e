import math
import subprocess
import sys

import pytest
import torch
from transformers import AutoModelForCausalLM

from playground import parse
from playground.generation.job import Job
from playground.generation.settings import make_settings
from playground.models.cpu.kernels import quick_kernels
from playground.models.estimate import FLOAT_TYPES
from playground.models.overrides import overriding
from tests.support.loading import altered, greedy_ids
from tests.support.running import ask, finish, job_for, runtime_for
from tests.support.tiny_models import ANSWER, FAMILIES, REASONING, taught_output, tiny_model
from tests.support.vocabularies import SMOLLM2


@pytest.mark.parametrize("family", FAMILIES)
def test_each_architecture_generates_and_splits(family):
    trace = ask(family)
    split = parse(trace)
    assert (trace.text, trace.ending.finish_reason, trace.ending.stop_reason) == (taught_output(family), "stop", None)
    assert (split.parser, split.reasoning, split.answer) == (FAMILIES[family].parser, REASONING, ANSWER)
    assert trace.output_ids == greedy_ids(runtime_for(trace.provenance.model).pool.loaded, trace.prompt_ids, 80)
    assert len(trace.output.token_seconds) == len(trace.tokens) and trace.output.token_seconds == sorted(
        trace.output.token_seconds
    )


@pytest.mark.slow
def test_greedy_ids_equal_generate_on_a_real_model():
    messages = [{"role": "user", "content": "Why is the sky blue?"}]
    trace = finish(Job(SMOLLM2, "fp32", messages, settings=make_settings(temperature=0, max_new_tokens=24)))
    assert trace.output_ids == greedy_ids(runtime_for(SMOLLM2).pool.loaded, trace.prompt_ids, 24)
    assert trace.ending.finish_reason == "length"


@pytest.mark.parametrize("family", ["qwen3", "hunyuan"])
def test_thinking_off_goes_straight_to_the_answer(family):
    split = parse(ask(family, thinking=False))
    assert (split.reasoning, split.answer, split.content_start) == ("", ANSWER, 0)


def test_probabilities_are_the_models_own_whatever_the_sampling():
    trace = ask("qwen3", "Hm?", temperature=3, top_k=3, repetition_penalty=2, seed=1, thinking_budget=4)
    model = runtime_for(trace.provenance.model).pool.loaded.model
    with torch.inference_mode():
        logits = model(torch.tensor([trace.prompt_ids + trace.output_ids])).logits[0, len(trace.prompt_ids) - 1 : -1]
    for token, row in zip(trace.tokens, logits.double().softmax(-1), strict=True):
        assert token.probability == pytest.approx(float(row[token.id]), rel=1e-2)
        assert [choice.probability for choice in token.alternatives] == pytest.approx(row.topk(5).values, rel=1e-2)
        assert token.entropy == pytest.approx(float(torch.special.entr(row).sum()) / math.log(2), abs=2e-3)
        assert token.closer_probability in (None, pytest.approx(float(row[151668]), rel=1e-2))


@pytest.mark.parametrize("family, first_token", [("qwen3", "</think>"), ("gpt_oss", "<|end|>"), ("hunyuan", "</")])
def test_the_closers_probability_peaks_where_reasoning_ends(family, first_token):
    tokens = ask(family).tokens
    assert max(tokens, key=lambda token: token.closer_probability or 0).text == first_token
    assert tokens[0].closer_probability is None and tokens[-1].closer_probability is None


def test_every_eos_id_ends_the_output(tmp_path):
    model = altered(tiny_model("qwen3"), tmp_path, {"generation_config.json": {"eos_token_id": [151645, 151668]}})
    trace = ask("qwen3", model=model)
    assert (trace.tokens[-1].text, trace.ending.finish_reason) == ("</think>", "stop")


def test_padding_rows_of_the_embedding_are_never_chosen():
    loaded = runtime_for(ask("qwen3", max_new_tokens=1).provenance.model).pool.loaded
    with loaded.model.lm_head.register_forward_hook(lambda *call: call[2].index_fill(-1, torch.tensor(-1), 99)):
        assert ask("qwen3").text == taught_output("qwen3")


def test_a_prefill_joins_the_prompt_and_sets_the_start_state():
    trace = ask("qwen3", prefill="<think>\nOkay, two plus")
    assert trace.prompt.text.endswith("assistant\n<think>\nOkay, two plus")
    assert parse(trace).reasoning == REASONING.removeprefix("Okay, two plus ")


def test_a_raw_prompt_gets_no_template():
    templated = ask("qwen3")
    trace = ask("qwen3", raw_prompt=templated.prompt.text)
    assert (trace.prompt_ids, trace.output_ids, trace.request.messages) == (
        templated.prompt_ids,
        templated.output_ids,
        [],
    )


@pytest.mark.parametrize(
    "values, cause",
    [
        ({"raw_prompt": "a " * 5000}, "takes 5,001 tokens, and the context"),
        ({"raw_prompt": "a" * 5_000_000}, "longer than the limit"),
        ({"messages": [{"role": "assistant", "tool_calls": "add"}]}, "list of objects"),
        ({"raw_prompt": ""}, "prompt is empty"),
        ({"messages": []}, "no message"),
        ({"thinking_budget": 81}, "budget of 81 is above the token limit of 80"),
        ({"thinking_budget": 5, "parser": "none"}, "way out of reasoning"),
        ({"thinking_budget": 5, "parser": "vllm:qwen3"}, "cannot steer"),
        ({"parser": "qwen4000"}, "Unknown parser"),
        ({"stop_ids": [999_999]}, "outside the vocabulary"),
        ({"json_schema": '{"type": '}, "not JSON at line 1"),
        ({"json_schema": "[]"}, "is an object"),
        ({"json_schema": '{"type": "objekt"}'}, "objekt"),
        ({"json_schema": '{"uniqueItems": true, "x-guidance": {"lenient": true}}'}, "uniqueItems"),
        ({"temperature": -1}, "temperature"),
        ({"top_p": float("nan")}, "top_p"),
        ({"stop": [""]}, "stop"),
    ],
)
def test_bad_input_is_explained_before_any_weights_load(values, cause):
    runtime = runtime_for("nothing")
    with pytest.raises(ValueError, match=cause) as refusal:
        runtime.start(job_for("qwen3", **values))
    assert "\n" not in str(refusal.value) and runtime.pool.loaded is None


def test_the_prompt_shows_without_weights():
    runtime = runtime_for("nothing")
    trace = runtime.preview(job_for("qwen3", thinking=False))
    assert trace.prompt.text.endswith("<think>\n\n</think>\n\n") and trace.prompt_ids[-2] == 151668
    assert trace.tokens == [] and runtime.pool.loaded is None


def test_the_token_limit_shrinks_to_what_the_context_holds():
    run = runtime_for("nothing").start(job_for("qwen3", max_new_tokens=9000))
    assert run.trace.request.settings["max_new_tokens"] == 4096 - len(run.trace.prompt_ids)


@pytest.mark.parametrize("rows", [1, 2, 70])
@pytest.mark.parametrize("bias", [False, True])
def test_quick_linear_layers_round_once_and_leave_the_model_as_it_was(monkeypatch, rows, bias):
    monkeypatch.setattr("playground.models.cpu.kernels.has_native_bf16", lambda: False)
    layer, inputs = torch.nn.Linear(96, 1100, bias, dtype=torch.bfloat16), torch.randn(1, rows, 96).bfloat16()
    with torch.inference_mode(), overriding(quick_kernels(layer)):
        assert "forward" in vars(layer)
        outputs = layer(inputs)
    exact = torch.nn.functional.linear(inputs.double(), layer.weight.double(), layer.bias.double() if bias else None)
    torch.testing.assert_close(outputs, exact.bfloat16(), rtol=2**-7, atol=2**-8)
    assert "forward" not in vars(layer)


def test_on_a_cpu_heads_that_share_keys_attend_as_one_matrix_with_any_cache(monkeypatch):
    queries, attend = [], torch.nn.functional.scaled_dot_product_attention

    def noting(query, *others, **options):
        queries.append(tuple(query.shape))
        return attend(query, *others, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", noting)
    assert ask("qwen3_5").text == taught_output("qwen3_5")
    assert queries[-1] == (1, 2, 2, 16)  # and not four heads of one token each


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_real_model_gives_the_greedy_ids_of_stock_transformers(precision):
    trace = finish(job_for("qwen3", "Name the planets.", model=SMOLLM2, precision=precision, max_new_tokens=16))
    stock = AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=FLOAT_TYPES[precision])
    expected = stock.generate(torch.tensor([trace.prompt_ids]), max_new_tokens=16, do_sample=False)
    assert trace.prompt_ids + trace.output_ids == expected[0].tolist()
    assert runtime_for(SMOLLM2).pool.loaded.decodes_in_place


def test_jobs_and_settings_need_no_torch():
    check = "import sys, playground.generation.job; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
