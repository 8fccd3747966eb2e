"""Memory and speed of real models in each precision, as a Markdown table.

    python -m benchmarks.precisions [MODEL:PRECISION,PRECISION ...]

Each row is measured in a process of its own, so that one's memory does not count towards the next.
"""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import psutil

from playground import parse
from playground.generation.job import Job
from playground.generation.runtime import Runtime
from playground.generation.settings import Settings
from playground.models.plan import plan_load

CASES = ["HuggingFaceTB/SmolLM2-135M-Instruct:fp32,bf16,fp16,int8,nf4", "HuggingFaceTB/SmolLM3-3B:bf16,nf4"]
# The example turn makes SmolLM3 think in one sentence.
MESSAGES = [
    {"role": "system", "content": "Reasoning Mode: /think Be brief. /system_override"},
    {"role": "user", "content": "1+1?"},
    {"role": "assistant", "content": "<think>\nOkay, 1+1 is 2.\n</think>\n2"},
    {"role": "user", "content": "2+2?"},
]
COLUMNS = ["Model", "Precision", "Estimate, MB", "Weights, MB", "Process, MB", "Tokens/s", "Reasoning", "Answer"]


def measure(model: str, precision: str) -> list[str]:
    estimate = plan_load(model, precision).weight_bytes
    runtime = Runtime()
    run = runtime.start(Job(model, precision, MESSAGES, settings=Settings(temperature=0, max_new_tokens=32)))
    for _ in run:
        pass
    loaded, seconds = runtime.pool.loaded, run.trace.token_seconds
    sizes = (estimate, loaded.memory_bytes, psutil.Process().memory_info().rss)
    split = parse(run.trace, loaded.profile.parser)
    return [
        model.rpartition("/")[2],
        f"{loaded.precision} on {loaded.device}",
        *(f"{size / 1e6:,.0f}" for size in sizes),
        f"{(len(seconds) - 1) / (seconds[-1] - seconds[0]):.2f}",
        *(f"`{text[:32]!r}`" if text else "" for text in (split.reasoning, split.answer)),
    ]


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    for case in sys.argv[1:] or CASES:
        model, _, precisions = case.rpartition(":")
        for precision in precisions.split(","):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                print_row(process.submit(measure, model, precision).result())


if __name__ == "__main__":
    main()
