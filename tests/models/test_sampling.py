from collections import Counter

import pytest
import torch
import transformers

from playground.generation.job import recorded_settings
from playground.generation.settings import Settings
from playground.models.runners.choice import Draw
from playground.models.runners.runner import Prefix
from playground.models.runners.sampler import Sampler
from playground.sampling import Sampling
from playground.vocabulary import Vocabulary
from tests.support.running import ask
from tests.support.vocabularies import tokenizer

LOGITS = torch.tensor([1.0, 3.0, -1.0, 2.5, 0.0, 2.0, -torch.inf, 1.5])
PROMPT, OUTPUT = [1, 2], [3]
REFERENCES = {
    "repetition_penalty": transformers.RepetitionPenaltyLogitsProcessor,
    "temperature": transformers.TemperatureLogitsWarper,
    "top_k": transformers.TopKLogitsWarper,
    "top_p": transformers.TopPLogitsWarper,
    "min_p": transformers.MinPLogitsWarper,
}


def sampler_for(rows, **values):
    prefixes = [Prefix(tuple(PROMPT), tuple(OUTPUT))] * rows
    return Sampler(Sampling(**values), prefixes, Vocabulary(tokenizer("qwen3")), LOGITS.expand(rows, -1))


@pytest.mark.parametrize(
    "values",
    [
        {"temperature": 1.0},
        {"temperature": 0.5, "top_p": 0.9},
        {"temperature": 2.0, "top_k": 4, "top_p": 0.7},
        {"temperature": 1.0, "min_p": 0.3},
        {"repetition_penalty": 2.0, "temperature": 1.0, "top_p": 0.01},
        {"repetition_penalty": 1.5, "temperature": 1.3, "top_k": 50},
    ],
)
def test_draws_follow_the_distribution_that_transformers_samples_from(values):
    scores = LOGITS[None].clone()
    for name, value in values.items():
        scores = REFERENCES[name](value)(torch.tensor([PROMPT + OUTPUT]), scores)
    expected = scores[0].softmax(0)
    draws = {row: Draw((row + 0.5) / 2000) for row in range(2000)}
    choices = sampler_for(2000, **values).choose(LOGITS.expand(2000, -1), draws)
    counts = Counter(choice.id for choice in choices.values())
    assert set(counts) == set(expected.nonzero().flatten().tolist())
    assert [counts[i] / 2000 for i in range(len(LOGITS))] == pytest.approx(expected.tolist(), abs=0.001)


def test_the_presence_penalty_counts_the_output_and_not_the_prompt():
    sampler, draws = sampler_for(2, temperature=0, presence_penalty=1.2), {0: Draw(0), 1: Draw(0)}
    assert [choice.id for choice in sampler.choose(LOGITS.expand(2, -1), draws).values()] == [1, 1]
    sampler.note({1: 1})
    assert [choice.id for choice in sampler.choose(LOGITS.expand(2, -1), draws).values()] == [1, 5]


def test_each_row_has_its_own_mask_bans_and_forced_token():
    sampler, scores = sampler_for(4, temperature=0), LOGITS.expand(4, -1)
    draws = {0: Draw(0, allowed=bytes([1, 0, 1])), 1: Draw(0, banned_ids=[1, 3]), 2: Draw(0, forced_id=2), 3: Draw(0)}
    choices = sampler.choose(scores, draws).values()
    assert [choice.id for choice in choices] == [0, 5, 2, 1]
    assert [choice.probability for choice in choices] == pytest.approx(LOGITS.softmax(0)[[0, 5, 2, 1]].tolist())
    assert {choice.id for choice in sampler.choose(scores, dict.fromkeys(draws, Draw(0))).values()} == {1}


def test_defaults_come_from_the_model_and_a_users_value_wins():
    settings = ask("qwen3", temperature=None, top_k=5, max_new_tokens=1).request.settings
    assert (settings["temperature"], settings["top_p"], settings["top_k"]) == (0.6, 0.95, 5)
    assert Settings().resolved({"temperature": 0.6}, room=10).temperature == 0  # no do_sample means greedy


def test_a_drawn_seed_is_recorded_and_reproduces_the_run():
    wild = {"temperature": 9, "top_k": 0, "max_new_tokens": 8}
    first = ask("qwen3", **wild)
    assert ask("qwen3", **recorded_settings(first).model_dump()).output_ids == first.output_ids
    assert ask("qwen3", seed=first.request.settings["seed"] + 1, **wild).output_ids != first.output_ids


def test_what_a_models_config_leaves_out_is_what_generate_would_use():
    ours = Settings().resolved({"do_sample": True}, room=10).model_dump()
    theirs = transformers.GenerationConfig._get_default_generation_params()
    for name in ("temperature", "top_k", "top_p", "repetition_penalty"):
        assert ours[name] == theirs[name]
