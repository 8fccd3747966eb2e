"""A constructed thought with turns, one unsure step and a loop, in the real Qwen3 vocabulary."""

from dataclasses import replace

from playground import read_trace
from playground.trace import TraceBuilder
from tests.support.long_trace import PROMPT
from tests.support.traces import changed
from tests.support.vocabularies import encode, tokenizer_folder

UNSURE = "Perhaps a walrus knows."
LOOP = "So the total must be even, and I should add it up once more.\n\n"


def case(number):
    turn = f" Wait, case {number} could be odd." if number % 100 == 50 else ""
    return f"Case {number} gives $x_{{{number}}} = {number}^2$, which is **fine**. The sum is {number * 7}.{turn}\n\n"


def long_thought(cases=600):
    """More text than the server renders at once."""
    before, after = "".join(map(case, range(20))), "".join(map(case, range(20, cases)))
    parts = [
        f"<think>\n{before}",
        f"{UNSURE}\n\n",
        f"{after}{LOOP * 40}A zebra ends it.\n</think>\n\nIt is 4.<|im_end|>",
    ]
    ids = [encode("qwen3", part) for part in parts]
    trace = read_trace(str([token for part in ids for token in part]), PROMPT, tokenizer_folder("qwen3"))
    odds = [probability for part, probability in zip(ids, (0.9, 0.1, 0.9), strict=True) for _ in part]
    TraceBuilder(trace).set_output(
        tokens=[replace(token, probability=p) for token, p in zip(trace.tokens, odds, strict=True)]
    )
    return changed(trace, origin="constructed", title="Long thought", tokenizer=None)
