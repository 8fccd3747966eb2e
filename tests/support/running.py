"""Running jobs on the tiny models, and steering a scripted output with no model."""

from dataclasses import replace
from functools import cache
from itertools import count

import torch

from playground import parse
from playground.generation.controls.steering import Steering
from playground.generation.job import Job
from playground.generation.prepare import prepare
from playground.generation.run import Run
from playground.generation.runtime import Runtime
from playground.generation.settings import make_settings
from playground.models.profile import load_profile
from playground.models.runners.runner import Prefix
from playground.models.runners.sampler import Sampler
from playground.sampling import Sampling
from playground.trace import TraceBuilder
from tests.support.tiny_models import QUESTION, tiny_model
from tests.support.traces import changed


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


def finish_all(job, runtime=None):
    run = (runtime or runtime_for(job.model)).start(job)
    run.adopt()
    list(run)
    return run.traces


def finish(job, runtime=None):
    [trace] = finish_all(job, runtime)
    return trace


def together(jobs, runtime):
    """The traces of several jobs, as the rows of one."""
    requests = [prepare(job, load_profile(job.model)) for job in jobs]
    request = replace(requests[0], rows=tuple(row for each in requests for row in each.rows))
    run = Run(jobs[0], request, runtime._connect(request, jobs[0].precision))
    list(run)
    return run.traces


def ask(family, question=QUESTION, **values):
    return finish(job_for(family, question, **values))


def failing(error, after, runtime=None):
    """Makes the tiny Qwen3 raise after that many tokens, in a pass whose first layer has written to the cache."""
    job = job_for("qwen3", max_new_tokens=3)
    runtime = runtime or runtime_for(job.model)
    # A model's first step tries out the in-place cache. Get those passes over with, or they would be counted here.
    finish(job, runtime)
    passes = count()

    def hook(*_):
        if next(passes) == after:
            raise error

    return runtime.pool.loaded.model.model.layers[1].register_forward_pre_hook(hook)


def advance(run, length):
    """Iterate until the trace has `length` tokens."""
    while len(run.trace.tokens) < length:
        next(run)
    return run


def free_reasoning_tokens(trace):
    """The lead parser's count, in the output before the first forced token."""
    first = next((index for index, token in enumerate(trace.tokens) if token.forced), None)
    return parse(changed(trace, tokens=trace.tokens[:first])).reasoning_tokens


def scripted(family, text, **values):
    """The trace of a model that wants to write `text`, then to end. Its second choice is always a full stop."""
    job = job_for(family, **values)
    profile = load_profile(job.model)
    request = prepare(job, profile)
    [row] = request.rows
    steering, trace, scores = Steering(row, request.format, profile), row.trace, torch.zeros(1, len(profile.tokenizer))
    sampler = Sampler(Sampling(temperature=0), [Prefix(())], profile.vocabulary, scores)
    wishes = iter(token.id for piece in text.split("¦") for token in profile.vocabulary.encode(piece))
    step = None
    while trace.ending.finish_reason is None:
        if not (step and step.more_forced):
            scores.zero_()[0, profile.vocabulary.encode(".")[0].id] = 10
            scores[0, next(wishes, profile.eos_ids[0])] = 20
        while not steering.accepts((choice := sampler.choose(scores, {0: steering.draw()})[0]).id):
            pass
        step = steering.write(choice)
        trace.tokens.append(step.token)
        TraceBuilder(trace).set_output(grammar_start=step.grammar_start)
        if step.finish:
            TraceBuilder(trace).end(finish_reason=step.finish[0], stop_reason=step.finish[1])
    return trace
