import json

import pytest

from playground import parse
from playground.generation.job import Job, branch_job
from playground.generation.runtime import Runtime
from playground.generation.settings import make_settings, settings_of
from playground.models.profile import load_profile
from playground.settling.job import settle_job
from playground.settling.summary import branch_at, summarise
from playground.trace import TraceBuilder
from tests.support.running import finish, free_reasoning_tokens
from tests.support.traces import changed
from tests.support.vocabularies import SMOLLM3

pytestmark = pytest.mark.smollm3

# A brief example turn keeps the model brief.
EXAMPLE = [
    {"role": "system", "content": "Reasoning Mode: /think Be brief. /system_override"},
    {"role": "user", "content": "1+1?"},
    {"role": "assistant", "content": "<think>\nOkay, 1+1 is 2.\n</think>\n2"},
]


@pytest.fixture(scope="module")
def runtime():
    return Runtime()


@pytest.fixture(scope="module")
def ask(runtime):
    def ask(question, **values):
        messages = [*EXAMPLE, {"role": "user", "content": question}]
        return finish(Job(SMOLLM3, "bf16", messages, settings=make_settings(temperature=0, **values)), runtime)

    return ask


def test_it_thinks_and_answers(ask):
    trace = ask("2+2?", max_new_tokens=30)
    split = parse(trace)
    assert (split.reasoning, split.answer, trace.ending.finish_reason) == ("Okay, 2+2 is 4.", "4", "stop")
    assert [trace.output_ids[boundary.token_start] for boundary in split.boundaries] == [128002, 128003, 128012]


@pytest.mark.parametrize("budget", [0, 1, 20])
def test_reasoning_stops_at_the_budget_and_an_answer_follows(ask, budget):
    trace = ask("Is 391 prime? Try each divisor.", thinking_budget=budget, max_new_tokens=budget + 7)
    assert free_reasoning_tokens(trace) == budget
    assert [token.id for token in trace.tokens if token.forced] == [198, 128003, 271]
    assert parse(trace).answer


def test_the_schema_starts_after_the_closer(ask):
    trace = ask("2+2?", thinking_budget=0, json_schema='{"enum": ["four"]}', max_new_tokens=16)
    assert (json.loads(parse(trace).answer), trace.output_ids[trace.output.grammar_start - 1]) == ("four", 128003)


def test_each_point_of_settle_gives_what_a_single_branch_gives(ask, runtime):
    thought = "<think>\nOkay, the letter is A. Wait, no. The user said that the letter is B.\n</think>\nB<|im_end|>"
    trace = ask("The letter is B. Say only the letter.", max_new_tokens=1)
    trace = changed(trace, tokens=load_profile(SMOLLM3).vocabulary.encode(thought), finish_reason="stop")
    TraceBuilder(trace).set_output(token_seconds=[])
    finish(settle_job(trace, precision="bf16", answer_tokens=4), runtime)
    assert len(trace.settling.answers) == 3 and summarise(trace).points[-1].answer == "B"
    for early in trace.settling.answers:
        settings = settings_of(trace.settling.settings).updated(thinking_budget=early.budget)
        single = finish(branch_job(trace, early.token, precision="bf16", settings=settings), runtime)
        for ours, theirs in zip(branch_at(trace, early.token).tokens, single.tokens, strict=False):
            if ours.id != theirs.id:
                assert {each.id: each.probability for each in theirs.alternatives}[ours.id] > 0.75 * theirs.probability
                break
