"""Diagnosing 50,000 responses of 4,000 characters: against only decoding them, on every core, and in flat memory."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import psutil

from benchmarks.row import Row
from playground.analysis.table.rows import Reading
from playground.analysis.table.totals import total_rows
from playground.analysis.table.workers import read_batches
from playground.sources.datasets.dataset import Dataset
from playground.sources.door import open_input
from tests.support.datasets import prose
from tests.support.responses import chat

RESPONSES = 50_000
DISTINCT = 500
ROUNDS = 3


def from_vllm(reasoning: str, answer: str) -> dict[str, Any]:
    """With every field that vLLM sends."""
    message = dict.fromkeys(["refusal", "annotations", "audio", "function_call"]) | {"tool_calls": []}
    usage = {"prompt_tokens": 20, "total_tokens": 1_020, "completion_tokens": 1_000, "prompt_tokens_details": None}
    unset = ["service_tier", "system_fingerprint", "prompt_logprobs", "prompt_token_ids", "kv_transfer_params"]
    choice = dict.fromkeys(["logprobs", "stop_reason", "token_ids"])
    message |= {"content": answer, "reasoning": reasoning}
    return chat(message, "stop", choice, created=1_767_000_000, usage=usage, **dict.fromkeys(unset))


def from_dataset(reasoning: str, answer: str) -> dict[str, Any]:
    output = f"<think>\n{reasoning}\n</think>\n\n{answer}"
    return {"problem": "When is the pond half full?", "generations": [output], "finish_reasons": ["stop"]}


def written(path: Path, shape: Callable[[str, str], dict[str, Any]], count: int) -> Path:
    lines = [json.dumps(shape(prose(3_400, seed), prose(600, -seed))) + "\n" for seed in range(1, DISTINCT + 1)]
    with path.open("w", encoding="utf-8") as file:
        file.writelines(islice(cycle(lines), count))
    return path


def decode(path: Path) -> None:
    with path.open(encoding="utf-8") as file:
        for line in file:
            json.loads(line)


def diagnose(path: Path, cores: int) -> None:
    dataset = open_input(path).rows
    assert isinstance(dataset, Dataset)
    totals = total_rows(row for _, rows in read_batches(dataset.batches(), Reading(), cores) for row in rows)
    assert (totals.responses, totals.responses_with_warnings) == (RESPONSES, 0)


def seconds(clock: Callable[[], float], *jobs: Callable[[], None]) -> list[float]:
    """The best of a few rounds, in which the jobs take turns."""

    def timed(job: Callable[[], None]) -> float:
        began = clock()
        job()
        return clock() - began

    return [min(times) for times in zip(*([*map(timed, jobs)] for _ in range(ROUNDS)), strict=True)]


def against_decoding(path: Path) -> list[float]:
    return seconds(time.process_time, lambda: diagnose(path, 1), lambda: decode(path))


def peak_megabytes(path: Path) -> float:
    """Of the whole command, with its workers."""
    command = psutil.Popen([sys.executable, "-m", "playground", "diagnose", path], stdout=subprocess.DEVNULL)
    peak = 0
    while command.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in [command, *command.children()]))
        time.sleep(0.05)
    assert command.returncode == 0
    return peak / 1e6


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        log = written(Path(folder, "log.jsonl"), from_vllm, RESPONSES)
        yield Row(
            "A log of 50,000 responses on one core, against `json.loads`", *against_decoding(log), "s", at_most=20
        )
        if (cores := joblib.cpu_count()) > 1:
            times = seconds(time.perf_counter, lambda: diagnose(log, cores), lambda: diagnose(log, 1))
            yield Row(f"The same log on {cores} cores, against one", *times, "s", at_most=0.75)
        peaks = map(peak_megabytes, (log, written(Path(folder, "short.jsonl"), from_vllm, RESPONSES // 5)))
        yield Row("`diagnose`'s memory at 50,000 responses against 10,000", *peaks, "MB", at_most=1.2)
        raw = written(log, from_dataset, RESPONSES)
        yield Row("A dataset of 50,000 raw outputs, against `json.loads`", *against_decoding(raw), "s", at_most=20)
