"""A dataset's batches, kept on disk as they arrive, so that they can be read again."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterator
from itertools import count

from playground.errors import InputError
from playground.sources.datasets.dataset import Batch, Dataset


class Spool:
    """A thread-safe store of batches in an unnamed temporary file, which is closed when the spool is collected."""

    def __init__(self, dataset: Dataset, most_bytes: int) -> None:
        self._source = dataset.batches()
        self._most_bytes = most_bytes
        self._failure: str | None = None
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._edges = [0]  # the offsets in the file at which batches begin and end
        self._file_lock = threading.Lock()
        self._source_lock = threading.Lock()

    def __getitem__(self, number: int) -> Batch:
        with self._file_lock:
            self._file.seek(self._edges[number])
            batch: Batch = pickle.loads(self._file.read(self._edges[number + 1] - self._edges[number]))
        return batch

    def batches(self, first: int = 0) -> Iterator[Batch]:
        """Yields the batches from number `first` on. If the source failed, every pass raises at that same place."""
        for number in count(first):
            if not self._holds(number) and not self._fetch(number):
                return
            yield self[number]

    def _holds(self, number: int) -> bool:
        return number < len(self._edges) - 1

    def _fetch(self, number: int) -> bool:
        with self._source_lock:  # a separate lock, so that stored batches can be read while a slow source is awaited
            try:
                is_due = not self._holds(number) and not self._failure
                batch = next(self._source, None) if is_due else None
                if batch:
                    self._keep(batch)
            except InputError as error:
                self._failure = str(error)
            except OSError as error:
                self._failure = f"The rows cannot be kept in the temporary folder: {error.strerror}."
        if self._failure and not self._holds(number):
            raise InputError(self._failure)
        return self._holds(number)

    def _keep(self, batch: Batch) -> None:
        if self._edges[-1] >= self._most_bytes:
            raise InputError(f"The rest is past the limit of {self._most_bytes:,} bytes for a table.")
        with self._file_lock:
            self._file.seek(self._edges[-1])
            with open(self._file.fileno(), "wb", closefd=False) as file:  # if the disk is full, no buffer is left over
                pickle.dump(batch, file)
            self._edges.append(self._file.tell())
