"""A constructed trace of any length, in the real Qwen3 vocabulary, with Markdown and maths."""

from dataclasses import replace

from playground import read_trace
from playground.trace import Alternative, TraceBuilder
from tests.support.traces import changed
from tests.support.vocabularies import encode, tokenizer_folder

PROMPT = "<|im_start|>user\nCount the cases.<|im_end|>\n<|im_start|>assistant\n"
ENDING = "\n</think>\n\nThat was **every** case.<|im_end|>"


def long_ids(count):
    steps = "".join(
        f"Case {n}: if $x_{{{n}}} = {n}^2$, the sum is **{n * 7}**, so let me check that the bound still holds there."
        f" It does, because nothing else in the list has changed.\n\n- keep `{n}`\n- drop the rest\n\n"
        for n in range(count // 40 + 1)
    )
    ending = encode("qwen3", ENDING)
    return encode("qwen3", f"<think>\n{steps}")[: count - len(ending)] + ending


def long_trace(count):
    trace = read_trace(str(long_ids(count)), PROMPT, tokenizer_folder("qwen3"))
    others = tuple(Alternative(token.id, token.text, 0.02) for token in trace.tokens[2:7])
    TraceBuilder(trace).set_output(
        tokens=[replace(token, probability=0.9, entropy=0.5, alternatives=others) for token in trace.tokens]
    )
    return changed(trace, origin="constructed", title="Long", tokenizer=None)
