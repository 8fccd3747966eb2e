from unittest.mock import Mock

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from playground.generation.job import branch_job, next_turn_job, recorded_settings
from playground.generation.runtime import Runtime
from playground.models.loading import LoadedModel
from playground.models.progress import Progress
from playground.models.runners import prefix_cache
from playground.models.runners.eager import EagerRunner
from playground.models.runners.runner import Prefix
from tests.support.running import finish, job_for
from tests.support.tiny_models import FAMILIES
from tests.support.vocabularies import SMOLLM2

SYSTEM = {"role": "system", "content": "Be brief, and be kind to everyone who asks. " * 30}


def question(family, text, precision="bf16"):
    messages = [SYSTEM, {"role": "user", "content": text}]
    return job_for(family, messages=messages, precision=precision, temperature=2, seed=5, max_new_tokens=6)


def reused_and_trace(runtime, job):
    run = runtime.start(job)
    reused = min(progress.done for progress in run if isinstance(progress, Progress) and progress.stage == "prefill")
    return reused, run.trace


@pytest.mark.parametrize("family", FAMILIES)
def test_a_second_question_reuses_the_shared_prefix_and_changes_not_a_bit(family):
    runtime, job = Runtime(), question(family, "What is two plus two, then?")
    reused, alone = reused_and_trace(runtime, job)
    assert reused == 0

    runtime.pool.loaded.scratch.clear()
    other = finish(question(family, "What is the longest river in the world, please?"), runtime)
    finish(branch_job(other, 3, text="Well", precision="bf16"), runtime)
    for _ in range(2):  # after another's question, then after its own
        reused, again = reused_and_trace(runtime, job)
        assert 300 < reused < len(alone.prompt_ids)
        assert again.tokens == alone.tokens


@pytest.mark.parametrize(
    "kind, shape",
    [
        ("gpt2", {"n_head": 2}),
        ("openai-gpt", {"n_head": 2}),  # has no cache
        ("falcon_mamba", {}),
        ("mistral", {"intermediate_size": 32, "num_attention_heads": 8, "sliding_window": 16}),
        ("qwen3_5_text", FAMILIES["qwen3_5"].config | {"intermediate_size": 32}),
    ],
)
@pytest.mark.parametrize("starts", [[260], [260, 260, 260], [260, 203, 231, 203]], ids=["one", "samples", "branches"])
def test_rows_read_in_pieces_get_the_scores_of_one_pass_for_every_kind_of_cache(kind, shape, starts):
    config = AutoConfig.for_model(kind, vocab_size=100, hidden_size=32, num_hidden_layers=2, **shape)
    model, ids = AutoModelForCausalLM.from_config(config).eval(), [number * 7 % 100 for number in range(270)]
    prefixes = [Prefix(tuple(ids[:200]), tuple(ids[200:start])) for start in starts]
    runner = EagerRunner(
        LoadedModel(model, None, "cpu", "fp32", 0, Mock(kept_tokens=8192, piece_size=lambda *_: 256)), prefixes, ()
    )
    rows = dict(enumerate(starts))
    with torch.inference_mode():
        expected = model(torch.tensor([ids])).logits[0]
        list(runner.prefill())
        for step in range(10):
            for row, start in rows.items():
                torch.testing.assert_close(runner.scores()[row], expected[start + step - 1], rtol=0, atol=1e-5)
            ahead = 1 if step == 0 else 4 - step % 4  # as forced tokens are given
            runner.feed({row: ids[start + step :][:ahead] for row, start in rows.items()})
            if step == 5 and len(rows) > 1:
                runner.drop(0)
                del rows[0]


def test_the_next_turn_does_not_read_the_last_answer_again_and_gives_the_same_tokens():
    runtime = Runtime()
    first = finish(job_for("qwen3", "Count from 1 to 40.", model=SMOLLM2, max_new_tokens=48), runtime)
    job = next_turn_job(first, "Go on.", settings=recorded_settings(first).updated(max_new_tokens=4))
    reused, reply = reused_and_trace(runtime, job)
    assert len(first.tokens) == 48 and reused >= len(first.prompt_ids) + 47
    runtime.pool.loaded.scratch.clear()
    assert finish(job, runtime).output_ids == reply.output_ids


def test_prompts_are_cut_at_turns_and_at_the_longest_piece():
    prompt = [9] + [0] * 299 + [9, 0, 9] + [0] * 40 + [9, 0, 9]
    assert prefix_cache.piece_edges(prompt, {9}, 256) == [256, 300, len(prompt)]


def test_the_store_is_bounded_and_hands_over_a_cache_too_large_to_copy():
    store = prefix_cache.PrefixCache(8192)
    for number in range(50):
        store.keep(prefix_cache.Snapshot([number] * 3000, [3000], [number]))
    assert [store.take([number] * 3001, [3000])[1] for number in (49, 48, 47)] == [3000, 3000, 0]

    store.keep(prefix_cache.Snapshot([7] * 9000, [9000], large := []))
    assert store.take([7] * 9001, [9000])[0] is large
    assert store.take([7] * 9001, [9000]) == (None, 0)
