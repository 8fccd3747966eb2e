"""Each precision's memory, speed and distance from bf16, as a Markdown table.

    python -m benchmarks.precisions [MODEL:PRECISION,PRECISION ...]

The model must have SmolLM3's tokenizer, since it is scored on the recorded thought. The first precision is the one
that the others are set against. Each start is measured in a process of its own, with nothing kept on disk before the
first.
"""

import multiprocessing
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from huggingface_hub import constants

from benchmarks.thought import recorded_thought
from playground.generation.job import branch_job, recorded_settings
from playground.generation.runtime import Runtime
from playground.models.catalogue import DEFAULT_MODEL
from playground.models.runners.batch import Forward
from tests.support.loading import load_once
from tests.support.running import finish

CASES = [f"{DEFAULT_MODEL}:bf16,int8,int4"]
SCORED_TOKENS = 500
WRITTEN_TOKENS = 32
COLUMNS = ["Precision", "Weights, GB", "First start, s", "Its peak, GB", "Later start, s", "Its peak, GB", "Tokens/s"]
COLUMNS += ["Mean KL", "Same top token"]


def measure(model: str, precision: str, scores: Path | None) -> dict[str, float]:
    """With `scores`, it then saves the log probabilities of the recorded thought there."""
    runtime = Runtime()
    began = time.perf_counter()
    loaded = load_once(runtime.pool, model, precision)
    figures = {"start": time.perf_counter() - began, "weights": loaded.memory_bytes / 1e9}

    thought = recorded_thought()
    settings = recorded_settings(thought).updated(max_new_tokens=WRITTEN_TOKENS + 2)
    times = finish(
        branch_job(thought, 0, model=model, precision=precision, settings=settings), runtime
    ).output.token_seconds
    figures["rate"] = WRITTEN_TOKENS / (times[-1] - times[1])
    figures["peak"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    if scores:
        ids = torch.tensor([thought.prompt_ids + thought.output_ids[:SCORED_TOKENS]], device=loaded.device)
        with torch.inference_mode():
            logits, _ = Forward(loaded)(ids, None, SCORED_TOKENS)
        torch.save(logits[0].float().log_softmax(1).cpu(), scores)
    return figures


def measure_apart(model: str, precision: str, scores: Path | None) -> dict[str, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, model, precision, scores).result()


def row_of(model: str, precision: str, reference: str, folder: Path) -> list[str]:
    first = measure_apart(model, precision, None)
    later = measure_apart(model, precision, folder / precision)
    ours = torch.load(folder / precision)
    exact = torch.load(folder / reference)
    divergence = (exact.exp() * (exact - ours)).sum(1).mean()
    agreement = (exact.argmax(1) == ours.argmax(1)).float().mean()
    cells = [f"`{precision}`", f"{later['weights']:.1f}"]
    for start in (first, later):
        cells += [f"{start['start']:.0f}", f"{start['peak']:.1f}"]
    return [*cells, f"{later['rate']:.1f}", f"{divergence:.4f}", f"{agreement:.1%}"]


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"  # they would break up the table
    os.environ["HF_HOME"] = constants.HF_HOME  # downloads stay where they are, while our own cache moves
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    for case in sys.argv[1:] or CASES:
        model, _, listed = case.rpartition(":")
        precisions = listed.split(",")
        with TemporaryDirectory() as folder:
            os.environ["XDG_CACHE_HOME"] = folder
            for precision in precisions:
                print_row(row_of(model, precision, precisions[0], Path(folder)))


if __name__ == "__main__":
    main()
