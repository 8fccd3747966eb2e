"""Running jobs on the tiny models, and steering a scripted output with no model."""

from dataclasses import replace
from functools import cache

import torch

from playground import parse
from playground.generation.controls.steering import Steering
from playground.generation.job import Job
from playground.generation.prepare import prepare
from playground.generation.runtime import Runtime
from playground.generation.settings import make_settings
from playground.models.profile import load_profile
from playground.models.runners.token_statistics import Belief
from tests.support.tiny_models import QUESTION, tiny_model


@cache
def runtime_for(model):
    """One for each model, so that each loads once."""
    return Runtime()


def job_for(family, question=QUESTION, **values):
    """`values` are fields of the job, or settings."""
    fields = {"precision": "fp32", "messages": [{"role": "user", "content": question}]}
    fields |= {name: values.pop(name) for name in list(values) if name in Job.__dataclass_fields__}
    settings = make_settings(**{"temperature": 0, "max_new_tokens": 80} | values)
    return Job(**{"model": tiny_model(family)} | fields, settings=settings)


def finish(job, runtime=None):
    run = (runtime or runtime_for(job.model)).start(job)
    run.adopt()
    list(run)
    return run.trace


def ask(family, question=QUESTION, **values):
    return finish(job_for(family, question, **values))


def advance(run, count):
    """Iterate until the trace has `count` tokens."""
    while len(run.trace.tokens) < count:
        next(run)
    return run


def free_reasoning_tokens(trace):
    """The lead parser's count, in the output before the first forced token."""
    first = next((index for index, token in enumerate(trace.tokens) if token.forced), None)
    return parse(replace(trace, tokens=trace.tokens[:first])).reasoning_tokens


def scripted(family, text, **values):
    """The trace of a model that wants to write `text`, then to end. Its second choice is always a full stop."""
    job = job_for(family, **values)
    profile = load_profile(job.model)
    request = prepare(job, profile)
    steering, trace = Steering(request, profile), request.trace
    wishes = iter(token.id for piece in text.split("¦") for token in profile.vocabulary.encode(piece))
    while trace.finish_reason is None:
        logits = torch.zeros(len(profile.tokenizer))
        logits[profile.vocabulary.encode(".")[0].id] = 10
        logits[next(wishes, profile.eos_ids[0])] = 20
        belief = Belief(logits, profile.vocabulary)
        ids, forced = steering.choose(belief)
        for token_id in ids:
            step = steering.write(token_id, forced, belief)
            trace.tokens.append(step.token)
            trace.grammar_start = step.grammar_start
            if step.finish:
                trace.finish_reason, trace.stop_reason, _ = step.finish
                break
    return trace
