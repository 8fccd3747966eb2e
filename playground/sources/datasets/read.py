"""`read_traces`, and telling a dataset from one response."""

import io
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from playground import limits
from playground.files import decode_text
from playground.sources.datasets.columns import row_responses
from playground.sources.datasets.data_file import DataFile
from playground.sources.datasets.dataset import Dataset, kept
from playground.sources.datasets.hub_dataset import FILE_SUFFIXES, address_unless_path, open_hub_dataset
from playground.sources.datasets.log import is_log, read_log
from playground.sources.read import Attachments, read_trace
from playground.sources.siblings import begins_a_response
from playground.trace import Trace
from playground.trace.file import dump_trace

PASTE = "The paste"  # its name
_LOG_SUFFIXES = (".jsonl", ".ndjson")


def read_traces(
    source: str | Path | Iterable[Any], prompt: str | Iterable[int] | None = None, tokenizer: object = None
) -> Iterator[Trace]:
    """Each response of a log, an array or a dataset, lazily. A damaged line is skipped, with a Python warning.

    A `Path` is a file. A `str` is a Hub dataset's ID, or else pasted text. Any other iterable holds rows or responses.
    """
    attachments = Attachments(prompt, tokenizer)
    if not isinstance(source, str | os.PathLike | bytes | dict) and isinstance(source, Iterable):
        return map(attachments.apply_to, chain.from_iterable(map(_traces_of_item, source)))
    if isinstance(source, str) and len(source.split(maxsplit=1)) == 1:
        if address := address_unless_path(source):
            return _traces(open_hub_dataset(address), attachments)
        if source.endswith(FILE_SUFFIXES) or os.path.isfile(source):
            raise ValueError(
                f"A str is pasted text or a Hub dataset's ID. To read the file {source:.200}, pass a Path."
            )
    opened: Any = open_source(source) if isinstance(source, str | os.PathLike) else source
    if isinstance(opened, Dataset):
        return _traces(opened, attachments)
    return iter(read_trace(opened, prompt, tokenizer).family)


def open_source(source: str | os.PathLike[str], unpack: bool = True) -> Dataset | str | Path:
    """A paste or a file as a dataset, or where it holds one response, as what to give `read_trace`."""
    if isinstance(source, str):
        with suppress(UnicodeError):
            if len(source) <= limits.PASTE_CHARACTERS:
                data = source.encode()
                opened = _open(io.BytesIO(data), PASTE, len(data), unpack)
                return opened if isinstance(opened, Dataset) else source
        return source
    path = Path(source)
    with _explained(str(path)):
        if not path.is_file():
            return open_pipe(path.open("rb"), path.name)
        return _open(path.open("rb"), path.name, path.stat().st_size, unpack) or path


def dataset_of(trace: Trace, name: str) -> Dataset | None:
    """The responses that `read_trace` found in one document, such as a HAR file. Each becomes a line as a trace file.

    Choices, a batch of IDs and a saved trace's family belong together, and are no dataset.
    """
    firsts = [each for each in trace.family if begins_a_response(each.title)]
    if len(firsts) < 2 or trace.trace_set.from_file:
        return None
    return Dataset(name, "item", (dump_trace(replace(each)).rstrip() for each in trace.family))


def open_pipe(pipe: BinaryIO, name: str) -> Dataset | str:
    """A pipe cannot be read again, so what it took to recognise its contents is kept."""
    recorded = _Recorded(pipe)
    if dataset := _open(io.BufferedReader(recorded), name, None, unpack=True):
        recorded.copy = None
        return dataset
    with pipe:
        data = bytes(recorded.copy or b"")
        data += pipe.read(max(limits.TRACE_FILE_BYTES + 1 - len(data), 0))
    if len(data) > limits.TRACE_FILE_BYTES:
        raise ValueError(f"{name} is larger than the limit of {limits.TRACE_FILE_BYTES:,} bytes.")
    return decode_text(data, name)


def _open(file: BinaryIO, name: str, size: int | None, unpack: bool) -> Dataset | None:
    """The dataset closes `file` once it is read or dropped. With no dataset, the file is closed now."""

    def lines() -> Iterator[str]:
        with file, _explained(name):
            yield from data

    with ExitStack() as unless_dataset:
        data = DataFile(unless_dataset.enter_context(file), name, size)
        if data.is_packed and not unpack:
            raise ValueError("This app is public, so it unpacks no Parquet or gzip file. Save the rows as JSONL.")
        head: list[str] = []
        rest = lines()
        if not data.is_packed and not _holds_many(kept(rest, head), name):
            return None
        head = head or [*islice(rest, 1)]  # which tells the unit
        dataset = Dataset(name, data.unit, chain(head, rest), data.share)
        if dataset.first_fields.get("role") in ("system", "developer", "user") and not data.is_packed:
            return None  # the messages of one conversation
        unless_dataset.pop_all()
        return dataset


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ValueError(f"Cannot read {name}: {error.strerror}.") from None


def _holds_many(lines: Iterator[str], name: str) -> bool:
    with suppress(ValueError):  # `read_trace` names the cause
        return is_log(lines, name.lower().endswith(_LOG_SUFFIXES))
    return False


def _traces(dataset: Dataset, attachments: Attachments) -> Iterator[Trace]:
    has_any, first_fault = False, None
    for line, _, item, _ in read_log(dataset.lines):
        try:
            if isinstance(item, ValueError):
                raise item
            trace = attachments.apply_to(item)
        except ValueError as error:
            first_fault = first_fault or (line, str(error))
            # Python remembers each distinct warning unless it is given a registry to forget.
            message = f"Skipped {dataset.unit} {line} of {dataset.name}: {error}"
            warnings.warn_explicit(message, UserWarning, dataset.name, line, __name__, {})
            continue
        has_any, trace.title = True, title_of(trace, f"{dataset.unit} {line:,}")
        yield trace
    if not has_any:
        raise dataset.refusal(first_fault)


def title_of(trace: Trace, place: str) -> str:
    return ", ".join(filter(None, [place, trace.title]))


def _traces_of_item(item: Any) -> Iterator[Trace]:
    for response in row_responses(item) or read_trace(item).family:
        if isinstance(response, ValueError):
            raise response
        yield response


class _Recorded(io.RawIOBase):
    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe = pipe
        self.copy: bytearray | None = bytearray()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._pipe.read(len(buffer))
        buffer[: len(data)] = data
        if self.copy is not None:
            self.copy += data
            if len(self.copy) > 2 * limits.TRACE_FILE_BYTES:
                raise ValueError(f"The input is larger than the limit of {limits.TRACE_FILE_BYTES:,} bytes.")
        return len(data)
