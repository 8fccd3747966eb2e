"""Reading a dataset's rows, with a bar that shows how far that has come."""

import sys
from collections.abc import Iterator

from playground.analysis.table.rows import Reading, Row
from playground.analysis.table.workers import read_batches
from playground.sources.datasets.dataset import Dataset
from playground.wording import counted


def rows_with_progress(dataset: Dataset, reading: Reading, doing: str) -> Iterator[Row]:
    from rich.console import Console
    from rich.progress import Progress

    responses = 0
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task(doing, total=None)
        for batch, rows in read_batches(dataset.batches(), reading):
            responses += len(rows)
            total = None if batch.share is None else 1
            progress.update(task, description=counted(responses, "response"), total=total, completed=batch.share)
            yield from rows
