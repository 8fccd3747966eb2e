"""The entry point for all input: `open_input` unpacks and decodes it, removes API keys, and says what it holds."""

import io
import json
import os
import re
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from playground import limits
from playground.errors import InputError
from playground.parsing.custom import KIND as FORMAT_KIND
from playground.parsing.format import Format
from playground.sources.datasets.data_file import DataFile
from playground.sources.datasets.dataset import Dataset
from playground.sources.datasets.hub_dataset import Address, open_hub_dataset
from playground.sources.datasets.interleaved import untangled
from playground.sources.datasets.lines import DamagedLine, kept
from playground.sources.datasets.log import Head
from playground.sources.documents import traces_in_data, traces_in_text
from playground.sources.paste.objects import plain_data
from playground.sources.redaction import HIDDEN, Redactor
from playground.sources.siblings import begins_a_response
from playground.templates.recognise import is_template
from playground.trace import Output, Provenance, Trace, TraceBuilder
from playground.trace.file import KIND as TRACE_KIND
from playground.trace.file import dump_trace
from playground.trace.unread import Unread

# What an input holds: the rows of a log or dataset, a format file, a chat template, or one document. `Opened.traces`
# reads a document. A lone request or a program's structure gives a trace marked `unread`, and a server's error is
# raised.
Holds = Literal["rows", "format", "template", "document"]

_PASTE = "The paste"
_SAVED_TRACE = re.compile(rf'[\s\ufeff]*\{{\s*"kind":\s*"{TRACE_KIND}"')
_TEMPLATE_UNREAD = Unread(
    "all", "This is a chat template, and no model's output. Give it to `check`, or on the page to “Check a model”."
)
_MARKER_FIELDS = {"openers", "closers", "wrappers"}


class Pipe(NamedTuple):
    file: BinaryIO
    name: str = "The input"


def open_input(source: object, output_column: str | None = None, may_unpack: bool = True) -> "Opened":
    """Opens any input. A `str` is pasted text, a path is a file, and an `Address` is a dataset on the Hub.

    A `Pipe` or an HTTP response is read, and anything else is taken as data. `output_column` names the dataset column
    that holds the model's output.
    """
    if isinstance(source, Opened):
        return source
    if isinstance(source, Address):
        return _OpenedHubDataset(source, output_column)
    if isinstance(source, Pipe):
        return _OpenedFile(source.file, source.name, None, output_column, may_unpack)
    if isinstance(source, os.PathLike):
        return _open_path(Path(source), output_column, may_unpack)
    if isinstance(source, str):
        return _OpenedPaste(source, output_column)
    if hasattr(source, "status_code"):  # of httpx or requests
        return open_input(_body_of(source.status_code, getattr(source, "text", None)), output_column)
    return _OpenedData(source, output_column)


class Opened:
    """An opened input. It is read lazily, and a file or a pipe is read only once."""

    def __init__(self, name: str, output_column: str | None) -> None:
        self.name = name
        self._output_column = output_column
        self._unclaimed: list[Trace] = []

    @property
    def holds(self) -> Holds:
        if self.rows:
            return "rows"
        if is_template(self._verbatim):
            return "template"
        return "format" if _is_format(self._verbatim) else "document"

    @cached_property
    def rows(self) -> Dataset | None:
        """The input as a dataset, or None. Raises `UnclearColumn` if the user must name the output column."""
        return None

    def verbatim(self, limit: int = limits.TRACE_FILE_BYTES) -> str:
        """Returns the whole text with no keys removed, for input that is meant for a model, such as a schema."""
        raise InputError(f"{self.name} is not text.")

    @cached_property
    def _verbatim(self) -> str:
        return self.verbatim()

    @cached_property
    def text(self) -> str:
        """The whole text, with no key in it."""
        return _without_keys(self._verbatim, Redactor())

    def traces(self) -> list[Trace]:
        """Returns a document's traces. Each call makes new ones, so the caller may change them."""
        traces = self._unclaimed or self._read()
        self._unclaimed = []
        return traces

    def table(self) -> Dataset | None:
        """Returns the input as a dataset if it has rows or several responses, as a HAR file does. Otherwise None.

        The choices of one response, a batch of IDs and a saved trace's family do not count as several responses.
        """
        if self.rows:
            return self.rows
        self._unclaimed = self.traces()
        first = self._unclaimed[0]
        traces = self._unclaimed if len(self._unclaimed) > 1 else first.family
        if first.is_from_file or sum(begins_a_response(each.title) for each in traces) < 2:
            return None
        return Dataset(self.name, "item", (dump_trace(replace(each)).rstrip() for each in self.traces()))

    def _read(self) -> list[Trace]:
        if is_template(self.text):
            return [
                Trace(
                    output=Output(untokenised_text=self.text, unread=[_TEMPLATE_UNREAD]),
                    provenance=Provenance(note="A chat template"),
                )
            ]
        traces = traces_in_text(self.text, self._output_column)
        for trace in traces if self.text != self._verbatim else ():
            if HIDDEN in (trace.text or "") or (trace.server and HIDDEN in repr(trace.server)):
                TraceBuilder(trace).remark("a key removed")
        return traces


class _OpenedFile(Opened):
    def __init__(self, file: BinaryIO, name: str, size: int | None, column: str | None, may_unpack: bool) -> None:
        super().__init__(name, column)
        with _explained(name):
            self._data = DataFile(file, name, size)
        if size is not None:
            weakref.finalize(self._data, file.close)  # the rows may outlive this object
        if self._data.is_packed and not may_unpack:
            raise InputError("This app is public, so it unpacks no Parquet or gzip file. Save the rows as JSONL.")

    def verbatim(self, limit: int = limits.TRACE_FILE_BYTES) -> str:
        with _explained(self.name):
            return self._data.whole_text(limit)

    @cached_property
    def rows(self) -> Dataset | None:
        return _rows_of(self._data, self.name, self._output_column)


class _OpenedPaste(Opened):
    def __init__(self, paste: str, output_column: str | None) -> None:
        if len(paste) > limits.PASTE_CHARACTERS:
            raise InputError(f"The paste is longer than the limit of {limits.PASTE_CHARACTERS:,} characters.")
        super().__init__(_PASTE, output_column)
        self._paste = paste

    def verbatim(self, limit: int = limits.TRACE_FILE_BYTES) -> str:
        return self._paste

    @cached_property
    def rows(self) -> Dataset | None:
        if _SAVED_TRACE.match(self._paste) and "\n" not in self._paste.rstrip():
            return None
        # the byte order mark makes the encoding certain
        data = self._paste.lstrip("\ufeff").encode("utf-8-sig", "surrogatepass")
        return _rows_of(DataFile(io.BytesIO(data), self.name, len(data)), self.name, self._output_column)


class _OpenedHubDataset(Opened):
    def __init__(self, address: Address, output_column: str | None) -> None:
        super().__init__(address.repo, output_column)
        self._address = address

    @cached_property
    def rows(self) -> Dataset | None:
        name, lines, share = open_hub_dataset(self._address)
        lines = _prepared(lines)
        seen: list[str] = []
        head = Head(kept(lines, seen), self._output_column)
        head.ask_if_unclear(name)
        return Dataset(name, "row", _again(seen, head.failure, lines), share, head.choice)


class _OpenedData(Opened):
    def __init__(self, source: object, output_column: str | None) -> None:
        super().__init__("The data", output_column)
        self._data = without_keys_in_data(source, Redactor())
        if not isinstance(self._data, dict | list):
            raise InputError(f"Expected pasted text, a Path or a response, not {type(source).__name__}.")

    @property
    def holds(self) -> Holds:
        return "document"

    def _read(self) -> list[Trace]:
        return traces_in_data(self._data, self._output_column)


def without_keys_in_data(source: object, redactor: Redactor) -> object:
    """Converts an object that a program passed to plain data, with any keys removed."""
    data = plain_data(source)
    text = json.dumps(data, default=str)
    safe = _without_keys(text, redactor)
    return data if safe == text else json.loads(safe)


def _open_path(path: Path, output_column: str | None, may_unpack: bool) -> Opened:
    with _explained(str(path)):
        size = path.stat().st_size if path.is_file() else 0  # a pipe has none
        file = path.open("rb")
    try:
        return _OpenedFile(file, path.name, size, output_column, may_unpack)
    except InputError:
        file.close()
        raise


def _body_of(status: object, body: object) -> object:
    """Returns an HTTP response's body. An error's body is prefixed "Error code: N", so it is not read as output."""
    if isinstance(status, int) and status >= 400:
        return f"Error code: {status} - {' '.join(Redactor().error(str(body)).split())}"
    return body


def _rows_of(data: DataFile, name: str, output_column: str | None) -> Dataset | None:
    def read() -> Iterator[str]:
        with _explained(name):
            yield from data

    lines = _prepared(read())
    seen: list[str] = []
    head = Head(kept(lines, seen), output_column)
    is_cut_archive = data.is_packed and head.failure is not None
    is_table = data.unit == "row" and (data.is_named_as_rows or head.choice.has_markers)
    named_so = data.is_named_as_rows or data.is_packed
    if data.is_text and not (is_cut_archive or is_table or head.is_log(named_so)):
        return None
    head.ask_if_unclear(name)
    data.forget()
    return Dataset(name, data.unit, _again(seen, head.failure, lines), data.share, head.choice)


def _prepared(lines: Iterator[str]) -> Iterator[str]:
    redactor = Redactor()
    return untangled(_line_without_keys(line, redactor) for line in lines)


def _again(seen: list[str], failure: ValueError | None, rest: Iterator[str]) -> Iterator[str]:
    """Yields the lines that were read to recognise a source, then raises its `failure` or yields the rest."""
    seen.reverse()
    while seen:
        yield seen.pop()
    if failure:
        raise failure
    yield from rest


def _line_without_keys(line: str, redactor: Redactor) -> str:
    safe = _without_keys(line, redactor)
    return DamagedLine.of(safe, line.cause) if isinstance(line, DamagedLine) else safe


def _without_keys(text: str, redactor: Redactor) -> str:
    """Removes keys from `text`, unless it is a saved trace, whose text, tokens and chunks must stay consistent."""
    return text if _SAVED_TRACE.match(text) else redactor.text(text)


def _is_format(text: str) -> bool:
    """Whether the text is a format file: it states its kind, or is an object with a name and markers or `extends`."""
    if len(text) > limits.FORMAT_FILE_BYTES or not text.lstrip().startswith("{") or _SAVED_TRACE.match(text):
        return False
    with suppress(ValueError, RecursionError):
        data = json.loads(text)
        has_markers = not _MARKER_FIELDS.isdisjoint(data) or isinstance(data.get("messages"), dict)
        extends_one = "extends" in data and data.keys() <= {"extends", *Format.model_fields}
        if "name" in data and (has_markers or extends_one):
            return True
    return f'"{FORMAT_KIND}"' in text


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
