"""A Parquet file, as one line of JSON for each row."""

import base64
import json
from collections.abc import Iterator
from typing import BinaryIO

from playground import limits
from playground.errors import InputError
from playground.hub import first_line

MAGIC = b"PAR1"
_ROWS_AT_ONCE = 64


class ParquetLines:
    """Reads a page of each column at a time, however large a row group is."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file = file
        self._name = name
        self.share = 0.0

    def __iter__(self) -> Iterator[str]:
        from pyarrow import ArrowException, parquet

        try:
            reader = parquet.ParquetFile(self._file, buffer_size=limits.MIB, pre_buffer=False)
            done = 0
            total = reader.metadata.num_rows
            for batch in reader.iter_batches(_ROWS_AT_ONCE, use_threads=False):
                done += len(batch)
                self.share = done / total
                yield from (json.dumps(row, ensure_ascii=False, default=_as_text) for row in batch.to_pylist())
        except (ArrowException, OSError, UnicodeError, OverflowError) as error:
            if isinstance(error, OSError) and type(error) is not OSError:  # it came from the file, not from Arrow
                raise
            raise InputError(f"{self._name} is a damaged or cut-off Parquet file: {first_line(error)}.") from None


def _as_text(value: object) -> str:
    """Converts a value that JSON has no type for, such as bytes, a time or a decimal, to a string."""
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)
