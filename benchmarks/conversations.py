"""Diagnosing one conversation of 500 turns. Each request repeats the history, so the log grows as the square."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.logs import seconds
from benchmarks.row import Row
from playground.analysis.table.rows import Reading
from playground.analysis.table.totals import total_rows
from playground.analysis.table.workers import read_batches
from playground.sources.datasets.dataset import Dataset
from playground.sources.door import open_input
from tests.support.conversations import exchanges, log_of, steps_of
from tests.support.datasets import prose

TURNS = 500


def written(path: Path, turns: int, is_stripped: bool) -> Path:
    steps = [
        step._replace(reasoning=prose(300, seed), result=prose(200, -seed))
        for seed, step in enumerate(steps_of(turns), 1)
    ]
    returned = [step._replace(reasoning="") for step in steps] if is_stripped else steps
    path.write_text(log_of(exchanges(steps, returned)), encoding="utf-8")
    return path


def milliseconds_for_a_megabyte(folder: str, turns: int, is_stripped: bool) -> float:
    path = written(Path(folder, "log.jsonl"), turns, is_stripped)

    def diagnose() -> None:
        dataset = open_input(path).rows
        assert isinstance(dataset, Dataset)
        totals = total_rows(row for _, rows in read_batches(dataset.batches(), Reading(), 1) for row in rows)
        assert (totals.responses, totals.responses_with_warnings) == (turns + 1, turns if is_stripped else 0)

    return seconds(time.process_time, diagnose)[0] * 1e9 / path.stat().st_size


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        for what, is_stripped in ("A sound conversation", False), ("One that loses every thought", True):
            costs = [milliseconds_for_a_megabyte(folder, turns, is_stripped) for turns in (TURNS, TURNS // 5)]
            yield Row(f"{what}, for each MB of its log: 500 turns against 100", *costs, "ms", at_most=1.25)
