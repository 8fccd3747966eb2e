import torch

from playground.generation.job import Job
from playground.generation.settings import Settings
from tests.support.running import finish_all

TOKENS = 48


def job_of(model, precision, samples=1, question="What is 2+2?", **settings):
    messages = [{"role": "user", "content": question}]
    return Job(model, precision, messages, samples=samples, settings=Settings(**{"max_new_tokens": TOKENS} | settings))


def generate(runtime, *arguments, **options):
    traces = finish_all(job_of(*arguments, **options), runtime)
    assert {(trace.ending.finish_reason, trace.ending.error) for trace in traces} == {("length", None)}
    return traces


@torch.inference_mode()
def reference_logs(loaded, trace):
    """The log probabilities before each output token, from one ordinary forward pass."""
    ids = torch.tensor([trace.prompt_ids + trace.output_ids[:-1]], device=loaded.device)
    return loaded.model(ids).logits[0, -len(trace.tokens) :].float().log_softmax(1).cpu()


def assert_follows_the_model(loaded, trace, tolerance):
    logs = reference_logs(loaded, trace)
    expected = logs[range(len(logs)), trace.output_ids]
    ours = torch.tensor([token.probability for token in trace.tokens]).log()
    assert float((ours - expected).abs().max()) < tolerance * float(logs.std())
