"""One file of any layout, as lines: plain or gzipped text, or Parquet."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

from playground.sources.datasets import array, parquet
from playground.sources.datasets.dataset import Unit
from playground.sources.datasets.log import text_lines

_GZIP_MAGIC = b"\x1f\x8b"
_HEAD_BYTES = 64 * 1024


class DataFile:
    """Iterate for its lines. The caller closes `file`."""

    def __init__(self, file: BinaryIO, name: str, size: int | None) -> None:
        self._file, self._name, self._size = file, name, size
        self._bytes = _Rewinding(file)
        magic = self._bytes.head(4)
        self._parquet = parquet.ParquetLines(file, name) if magic == parquet.MAGIC else None
        self._is_gzip = magic.startswith(_GZIP_MAGIC)
        self.is_packed = self._is_gzip or self._parquet is not None
        self.unit: Unit = "row" if self._parquet else "line"  # known once the first line is

    def __iter__(self) -> Iterator[str]:
        if self._parquet and not self._file.seekable():
            raise ValueError("Parquet cannot be read from a pipe. Name the file.")
        try:
            yield from self._parquet or self._text_lines()
        except UnicodeError:
            raise ValueError(f"{self._name} is damaged or cut off inside a character. Save it as UTF-8.") from None
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise ValueError(f"{self._name} is a damaged or cut-off gzip file.") from None

    def share(self) -> float | None:
        if self._parquet:
            return self._parquet.share
        return min(self._bytes.position / self._size, 1) if self._size else None

    def _text_lines(self) -> Iterator[str]:
        """Bytes that are no text are escaped, so that they spoil only their own line."""
        data = _Rewinding(gzip.GzipFile(fileobj=self._bytes, mode="rb")) if self._is_gzip else self._bytes
        head = data.head(_HEAD_BYTES)
        encoding = json.detect_encoding(head)
        text = io.TextIOWrapper(io.BufferedReader(data, _HEAD_BYTES), encoding, "surrogateescape")
        if array.is_laid_out(head.decode(encoding, "replace")):
            self.unit = "item"
            return array.items(text)
        return text_lines(text)


class _Rewinding(io.RawIOBase):
    """Lets the start of any stream be looked at before it is read, though it be a pipe."""

    def __init__(self, file: Any) -> None:
        self._file, self._head = file, b""
        self._read = getattr(file, "read1", file.read)  # so that a failure loses nothing that came before it
        self.position = 0

    def head(self, size: int) -> bytes:
        while len(self._head) < size and (more := self._read(size)):
            self._head += more
        return self._head[:size]

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, self._head = self._head[: len(buffer)] or self._read(len(buffer)), self._head[len(buffer) :]
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)
