"""The time that `settle` takes on a CPU, against the time of the thought, and for many rows against each alone."""

import time
from collections.abc import Iterator
from itertools import islice
from unittest.mock import patch

from benchmarks.row import Row, Unmeasurable
from playground import limits, read_traces
from playground.generation import decode
from playground.generation.job import Job
from playground.generation.runtime import Runtime
from playground.generation.settings import Settings
from playground.models.catalogue import DEFAULT_MODEL
from playground.models.memory import has_gpu
from playground.models.progress import Progress
from playground.settling import dataset
from playground.settling.job import settle_job
from playground.trace import Trace
from tests.support.cases import ROOT
from tests.support.running import finish

QUESTION = "How many positive divisors does 720 have?"
THOUGHT_TOKENS = 400
ROLLOUTS = ROOT / "docs" / "guides" / "inputs" / "smollm3-settled.jsonl.gz"
ROWS = 9
ROW_POINTS = 6


def settle_seconds(trace: Trace, runtime: Runtime) -> float:
    """With nothing left in the prefix cache, as for a trace that is opened from a file."""
    runtime.pool.loaded.scratch.clear()
    began = time.perf_counter()
    settling = finish(settle_job(trace), runtime).settling
    seconds = time.perf_counter() - began
    if len(settling.answers) < limits.SETTLE_POINTS:
        raise RuntimeError(f"The thought gave only {len(settling.answers)} points.")
    return seconds


def dataset_seconds(runtime: Runtime) -> float:
    """CPU time. A thought that runs alone would first time the CPU for its estimate, which is no cost of batching."""
    runtime.pool.loaded.scratch.clear()
    settling = dataset.DatasetRun(islice(read_traces(ROLLOUTS), ROWS), points=ROW_POINTS)
    with patch.object(decode, "estimate", return_value=Progress("estimate")):
        began = time.process_time()
        list(settling.run(runtime))
        seconds = time.process_time() - began
    if len(settling.done) < ROWS:
        raise RuntimeError(f"Only {len(settling.done)} rows were settled.")
    return seconds


def many_rows(runtime: Runtime) -> Row:
    together = dataset_seconds(runtime)
    with patch.object(dataset, "_THOUGHTS_IN_A_BATCH", 1):
        alone = dataset_seconds(runtime)
    return Row(
        f"CPU: settling {ROWS} rollouts of SmolLM3 together against one at a time", together, alone, "s", at_most=1
    )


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
    yield many_rows(runtime)
