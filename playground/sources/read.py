"""`read_trace` and `read_traces`: they turn any input into traces, with a prompt and a tokenizer attached."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sized
from itertools import chain, islice
from pathlib import Path
from typing import Any

from playground import limits
from playground.errors import InputError
from playground.hub import load_vocabulary
from playground.sources.attach import as_ids, attach
from playground.sources.conversations.linking import Linker
from playground.sources.datasets.columns import as_row, row_responses
from playground.sources.datasets.dataset import Dataset
from playground.sources.datasets.gold_column import attach_gold, with_gold
from playground.sources.datasets.hub_dataset import FILE_SUFFIXES, address_unless_path
from playground.sources.datasets.output_column import choose_outputs
from playground.sources.door import Opened, open_input, without_keys_in_data
from playground.sources.paste.ids import read_ids
from playground.sources.paste.wrapping import unwrap
from playground.sources.redaction import Redactor
from playground.sources.suggest import suggest_parser
from playground.sources.transcript import split_off_prompt
from playground.trace import Trace, TraceBuilder, TraceSet
from playground.wording import counted, printable

_ROWS_TO_CHOOSE_BY = 100


def read_trace(
    source: object,
    prompt: str | Iterable[int] | None = None,
    tokenizer: object = None,
    output_column: str | None = None,
) -> Trace:
    """Reads a trace from pasted text (a `str`), a file (a `Path`), a dict, a client's response or token IDs.

    Further responses or choices are in the trace's `family`.
    """
    opened = open_input(source, output_column)
    traces = _whole(opened.rows) if opened.rows else opened.traces()
    attachments = Attachments(prompt, tokenizer)
    for trace in traces:
        attachments.apply_to(trace)
    if len(traces) > 1 and not opened.rows:  # a dataset's traces were linked as they were read
        linker = Linker()
        for trace in traces:
            linker.link(trace)
    if len(traces) > 1:
        TraceSet(*traces)
    return traces[0]


def read_traces(
    source: str | Path | Iterable[Any],
    prompt: str | Iterable[int] | None = None,
    tokenizer: object = None,
    output_column: str | None = None,
) -> Iterator[Trace]:
    """Each response of a log, an array or a dataset, lazily. A damaged line is skipped, with a Python warning.

    A `Path` is a file. A `str` is a Hub dataset's ID, or else pasted text. Any other iterable holds rows or responses.
    """
    attachments = Attachments(prompt, tokenizer)
    if not isinstance(source, str | os.PathLike | bytes | dict) and isinstance(source, Iterable):
        return map(attachments.apply_to, map(Linker().link, _traces_of_items(source, output_column)))
    opened = open_source(source, output_column)
    if opened.rows:
        return _warning_of_faults(opened.rows, attachments)
    return iter(read_trace(opened, prompt, tokenizer).family)


def open_source(source: object, output_column: str | None) -> Opened:
    """As `open_input`, but a `str` may also be a Hub dataset's ID."""
    address = None
    if isinstance(source, str) and len(source.split(maxsplit=1)) == 1:
        address = address_unless_path(source)
        if not address and (source.endswith(FILE_SUFFIXES) or os.path.isfile(source)):
            raise InputError(
                f"A str is pasted text or a Hub dataset's ID. To read the file {source:.200}, pass a Path."
            )
    return open_input(address or source, output_column)


class Attachments:
    """A prompt and a tokenizer, read once for any number of traces."""

    def __init__(self, prompt: str | Iterable[int] | None, tokenizer: object) -> None:
        self._prompt: str | list[int] | None = None
        if prompt is not None:
            self._prompt = _pasted_prompt(prompt) if isinstance(prompt, str) else as_ids(prompt)
        self._vocabulary = None if tokenizer is None else load_vocabulary(tokenizer)

    def apply_to(self, trace: Trace) -> Trace:
        is_saved_text = trace.is_from_file and trace.text is not None  # a saved trace opens as it was saved
        attach(trace, self._prompt, self._vocabulary)
        if trace.provenance.origin == "pasted" and not is_saved_text:
            split_off_prompt(trace)
        TraceBuilder(trace).describe(parser=trace.parser or suggest_parser(trace))
        return trace


def _pasted_prompt(text: str) -> str | list[int]:
    """Returns a pasted prompt as text, or as IDs if it is a list of them.

    The text is kept exactly, except that keys are removed and a quoted, escaped or fenced prompt is unwrapped.
    """
    text = open_input(text).text.removeprefix("\ufeff")
    if text.rstrip().endswith(("\\n", "'", '"', "```")):
        text, _ = unwrap(text.replace("\r\n", "\n"))
    rows = read_ids(text)
    return rows[0] if rows else text


def _whole(dataset: Dataset) -> list[Trace]:
    """Every response at once, for a dataset that is small enough."""
    traces: list[Trace] = []
    faults: list[tuple[int, str]] = []
    for line, item in dataset.responses(most_characters=limits.TRACE_FILE_BYTES):
        if isinstance(item, Trace):
            traces.append(item)
        else:
            faults.append((line, str(item)))
    if not traces:
        raise dataset.refusal(faults[0] if faults else None)
    remarks = [f"one of {len(traces):,}"] if len(traces) > 1 else []
    if faults:
        remarks.append(f"{counted(len(faults), f'bad {dataset.unit}')} skipped")
    for trace in traces:
        TraceBuilder(trace).remark(*remarks)
        TraceSet(trace)  # detaches a saved trace from the set that it was saved with
    return traces


def traces_of_rows(dataset: Dataset) -> Iterator[Trace]:
    """As `read_traces`, for a dataset that is already open."""
    return _warning_of_faults(dataset, Attachments(None, None))


def _warning_of_faults(dataset: Dataset, attachments: Attachments) -> Iterator[Trace]:
    has_any = False
    first_fault = None
    for line, item in dataset.responses():
        try:
            if isinstance(item, ValueError):
                raise item
            trace = attachments.apply_to(item)
        except InputError as error:
            first_fault = first_fault or (line, str(error))
            # Python prints a warning unescaped, along with the source line that it points at. So this one is made
            # printable, and points at no real file.
            message = printable(f"Skipped {dataset.unit} {line} of {dataset.name}: {error}"[: limits.ERROR_CHARACTERS])
            warnings.warn_explicit(message, UserWarning, "<read_traces>", line, __name__, registry={})
            continue
        has_any = True
        yield trace
    if not has_any:
        raise dataset.refusal(first_fault)


def _traces_of_items(source: Iterable[Any], output_column: str | None) -> Iterator[Trace]:
    """Yields the traces of an iterable of rows or responses.

    An iterator may be live, so its output column is chosen from the first item alone.
    """
    redactor = Redactor()
    items = (without_keys_in_data(item, redactor) if isinstance(item, dict | list) else item for item in source)
    first = list(islice(items, _ROWS_TO_CHOOSE_BY if isinstance(source, Sized) else 1))
    rows = [item for item in first if isinstance(item, dict) and (output_column or as_row(item))]
    choice = with_gold(choose_outputs(rows, output_column), rows) if first else None
    for item in chain(first, items):
        responses = row_responses(item, choice) or read_trace(item).family
        attach_gold(responses, item, choice)
        for response in responses:
            if isinstance(response, ValueError):
                raise response
            yield response
