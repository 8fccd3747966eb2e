from collections import Counter

import pytest
import torch
import transformers

from playground.generation.controls.sampling import Sampler
from playground.generation.job import recorded_settings
from playground.generation.settings import Settings, make_settings
from tests.support.running import ask

LOGITS = torch.tensor([1.0, 3.0, -1.0, 2.5, 0.0, 2.0, -torch.inf, 1.5])
PROMPT, OUTPUT = [1, 2], [3]
REFERENCES = {
    "repetition_penalty": transformers.RepetitionPenaltyLogitsProcessor,
    "temperature": transformers.TemperatureLogitsWarper,
    "top_k": transformers.TopKLogitsWarper,
    "top_p": transformers.TopPLogitsWarper,
    "min_p": transformers.MinPLogitsWarper,
}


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
    sampler = Sampler(make_settings(seed=0, **values), PROMPT, OUTPUT)
    counts = Counter(sampler.choose(LOGITS, position) for position in range(2000))
    assert set(counts) == set(expected.nonzero().flatten().tolist())
    assert [counts[i] / 2000 for i in range(len(LOGITS))] == pytest.approx(expected.tolist(), abs=0.03)


def test_the_presence_penalty_counts_the_output_and_not_the_prompt():
    sampler = Sampler(make_settings(temperature=0, presence_penalty=1.2), PROMPT, OUTPUT)
    assert sampler.choose(LOGITS, 0) == 1
    sampler.note(1)
    assert sampler.choose(LOGITS, 1) == 5


def test_defaults_come_from_the_model_and_a_users_value_wins():
    settings = ask("qwen3", temperature=None, top_k=5, max_new_tokens=1).settings
    assert (settings["temperature"], settings["top_p"], settings["top_k"]) == (0.6, 0.95, 5)
    assert Settings().resolved({"temperature": 0.6}, room=10).temperature == 0  # no do_sample means greedy


def test_a_drawn_seed_is_recorded_and_reproduces_the_run():
    wild = {"temperature": 9, "top_k": 0, "max_new_tokens": 8}
    first = ask("qwen3", **wild)
    assert ask("qwen3", **recorded_settings(first).model_dump()).output_ids == first.output_ids
    assert ask("qwen3", seed=first.settings["seed"] + 1, **wild).output_ids != first.output_ids
