"""The time that `settle` takes on a CPU, against the time that SmolLM3 took for the thought."""

import time
from collections.abc import Iterator

from benchmarks.row import Row, Unmeasurable
from playground import limits
from playground.generation.job import Job
from playground.generation.runtime import Runtime
from playground.generation.settings import Settings
from playground.models.catalogue import DEFAULT_MODEL
from playground.models.memory import has_gpu
from playground.settling.job import settle_job
from playground.trace import Trace
from tests.support.running import finish

QUESTION = "How many positive divisors does 720 have?"
THOUGHT_TOKENS = 400


def settle_seconds(trace: Trace, runtime: Runtime) -> float:
    """With nothing left in the prefix cache, as for a trace that is opened from a file."""
    runtime.pool.loaded.scratch.clear()
    began = time.perf_counter()
    settling = finish(settle_job(trace), runtime).settling
    seconds = time.perf_counter() - began
    if len(settling.answers) < limits.SETTLE_POINTS:
        raise RuntimeError(f"The thought gave only {len(settling.answers)} points.")
    return seconds


def rows() -> Iterator[Row]:
    if has_gpu():
        raise Unmeasurable("it is for a CPU")
    runtime = Runtime()
    messages = [{"role": "user", "content": QUESTION}]
    settings = Settings(max_new_tokens=THOUGHT_TOKENS, temperature=0)
    trace = finish(Job(DEFAULT_MODEL, "auto", messages, settings=settings), runtime)
    ours = settle_seconds(trace, runtime)
    thought = trace.output.token_seconds[-1]
    yield Row(
        f"CPU: settling {len(trace.tokens)} tokens of SmolLM3 against thinking them", ours, thought, "s", at_most=1
    )
