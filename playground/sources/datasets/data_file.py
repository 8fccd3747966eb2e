"""One file of any layout, unpacked and decoded. Only here are a file's first bytes and its suffix looked at."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from playground import limits
from playground.errors import InputError
from playground.files import decode_text
from playground.sources.datasets import array, delimited, parquet
from playground.sources.datasets.dataset import Unit
from playground.sources.datasets.lines import text_lines, without_fence

_GZIP_MAGIC = b"\x1f\x8b"
# The first bytes of files that we cannot read, each with what to tell the user.
_NOT_READ = {
    b"PK\x03\x04": "a zip archive or a workbook. Unpack it, or save the sheet as CSV",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it, or pack it with gzip",
    b"\xfd7zXZ\x00": "packed with xz. Unpack it, or pack it with gzip",
    b"BZh91AY&SY": "packed with bzip2. Unpack it, or pack it with gzip",
}
_ROW_SUFFIXES = (".jsonl", ".ndjson")
_DELIMITED_SUFFIXES = (".csv", ".tsv")
_HEAD_BYTES = 64 * 1024


class DataFile:
    """A file that yields its lines when iterated. `whole_text` works until `forget`. The caller closes `file`."""

    def __init__(self, file: BinaryIO, name: str, size: int | None) -> None:
        self._file = file
        self._name = name
        self._size = size
        self._bytes = _Rewinding(file)
        with self._explained():
            magic = self._bytes.head(16)
        if kind := next((kind for start, kind in _NOT_READ.items() if magic.startswith(start)), None):
            raise InputError(f"{name} is {kind}.")
        self._parquet = parquet.ParquetLines(file, name) if magic.startswith(parquet.MAGIC) else None
        is_gzip = magic.startswith(_GZIP_MAGIC)
        self._unpacked = _Rewinding(gzip.GzipFile(fileobj=self._bytes, mode="rb")) if is_gzip else self._bytes
        self._unpacked.copy = bytearray()
        self.is_packed = is_gzip or self._parquet is not None
        self.is_text = self._parquet is None
        self.unit: Unit = "row" if self._parquet else "line"  # final once the first line has been read
        self._plain_name = name.lower().removesuffix(".gz")

    @property
    def is_named_as_rows(self) -> bool:
        return self._plain_name.endswith(_ROW_SUFFIXES + _DELIMITED_SUFFIXES)

    def __iter__(self) -> Iterator[str]:
        if self._parquet and not self._file.seekable():
            raise InputError("Parquet cannot be read from a pipe. Name the file.")
        with self._explained():
            yield from self._parquet or self._text_lines()

    def whole_text(self, limit: int) -> str:
        if not self.is_text:
            raise InputError(f"{self._name} is a Parquet file, and text is needed here.")
        is_too_large = not self.is_packed and (self._size or 0) > limit
        data = self._unpacked.copy
        with self._explained():
            while data is not None and not is_too_large and self._unpacked.read(limits.MIB):
                is_too_large = len(data) > limit
        if data is None or is_too_large or len(data) > limit:
            raise InputError(f"{self._name} is larger than the limit of {limit:,} bytes.")
        return decode_text(bytes(data), self._name)

    def forget(self) -> None:
        """Stops keeping a copy of the text, so that the lines can be read in constant memory."""
        self._unpacked.copy = None

    def share(self) -> float | None:
        if self._parquet:
            return self._parquet.share
        return min(self._bytes.position / self._size, 1) if self._size else None

    def _text_lines(self) -> Iterator[str]:
        """Returns the lines, items or rows of a text file. Undecodable bytes are escaped, and spoil only their line."""
        start = self._unpacked.head(_HEAD_BYTES)
        encoding = json.detect_encoding(start)
        head = start.decode(encoding, "replace")
        text = io.TextIOWrapper(io.BufferedReader(self._unpacked, _HEAD_BYTES), encoding, "surrogateescape")
        if array.is_laid_out(head):
            self.unit = "item"
            return array.items(text)
        if header := delimited.header_in(head, self._plain_name.endswith(_DELIMITED_SUFFIXES)):
            self.unit = "row"
            return delimited.rows(text, header)
        return without_fence(text_lines(text))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise InputError(f"{self._name} is damaged or cut off inside a character. Save it as UTF-8.") from None
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(f"{self._name} is a damaged or cut-off gzip file.") from None


class _Rewinding(io.RawIOBase):
    """A stream whose first bytes can be peeked at with `head`, even if it is a pipe."""

    def __init__(self, file: Any) -> None:
        self._head = b""
        self._read = getattr(file, "read1", file.read)  # with `read1`, a failure loses no bytes that came before it
        self._failure: Exception | None = None
        self.position = 0
        self.copy: bytearray | None = None  # all bytes read so far, kept while `whole_text` may need them

    def head(self, size: int) -> bytes:
        try:
            while len(self._head) < size:
                more = self._read(size)
                if not more:
                    break
                self._head += more
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            self._failure = error  # raised later, once the bytes before it have been read
        return self._head[:size]

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        """Does nothing. A line reader closes its stream when it is done, but the rest may still be needed."""

    def readinto(self, buffer: Any) -> int:
        data = self._head[: len(buffer)] or self._more(len(buffer))
        self._head = self._head[len(buffer) :]
        buffer[: len(data)] = data
        self.position += len(data)
        if self.copy is not None:
            self.copy += data
            if len(self.copy) > 2 * limits.TRACE_FILE_BYTES:
                self.copy = None
        return len(data)

    def _more(self, size: int) -> bytes:
        if self._failure:
            raise self._failure
        try:
            data: bytes = self._read(size)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            self._failure = error
            raise
        return data
