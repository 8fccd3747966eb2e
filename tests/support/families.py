"""Constructed sets of traces: samples, and a thought with early answers."""

from playground import read_trace
from playground.analysis.thought.steps import steps_of
from playground.lanes import lead_lane
from playground.parsing.lane import TokenIndex
from playground.trace import TraceSet
from playground.trace.settling import EarlyAnswer, Settling
from tests.support.traces import changed
from tests.support.vocabularies import encode, tokenizer_folder

PROMPT = "<|im_start|>user\nA private question<|im_end|>\n<|im_start|>assistant\n"
THOUGHT = "I guess seven. Let me add them up. That makes nine. Wait, I missed three. So it is twelve. Yes, twelve."
EARLY = ["7", "7", "9", "It is hard to say what they all come to.", "12", "$\\boxed{12}$"]


def constructed(thought, answer, **fields):
    ids = encode("qwen3", f"<think>\n{thought}\n</think>\n\n{answer}<|im_end|>")
    trace = read_trace(str(ids), PROMPT, tokenizer_folder("qwen3"))
    return changed(trace, **{"origin": "constructed", "finish_reason": "stop", "note": None} | fields)


def samples(*replies):
    traces = [constructed(*reply, sample=number) for number, reply in enumerate(replies, 1)]
    TraceSet(*traces)
    return traces


def settled(answers=EARLY, own="The answer is 12.", **fields):
    """An early answer for each of THOUGHT's six steps. One that is None was not tried."""
    trace = constructed(THOUGHT, own, **{"model": "a/model"} | fields)
    steps = steps_of(trace.text, lead_lane(trace, "qwen3").spans, TokenIndex(trace.tokens))
    trace = changed(trace, settling=Settling(trace.provenance.model, {}, [step.token_end for step in steps]))
    for cut, answer in zip(trace.settling.cuts, answers, strict=True):
        if answer is not None:
            tokens = constructed("", answer).tokens[1:]
            trace.settling.answers.append(EarlyAnswer(cut, cut - 1, answer, tokens, "stop"))
    return trace
