"""What `benchmarks/logs.py` opens its log with."""

from pathlib import Path

from playground.sources.datasets.dataset import Dataset
from playground.sources.door import open_input


def open_source(path: Path) -> Dataset | None:
    return open_input(path).rows
