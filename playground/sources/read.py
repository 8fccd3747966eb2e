"""`read_trace`: a paste or a file, of any shape, as a trace."""

import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from playground import limits
from playground.files import read_text
from playground.hub import load_vocabulary
from playground.sources.attach import as_ids, attach
from playground.sources.datasets.columns import row_responses
from playground.sources.datasets.log import has_reasoning
from playground.sources.paste.classify import read_data, read_paste
from playground.sources.paste.ids import read_ids
from playground.sources.paste.mending import Damage
from playground.sources.paste.objects import plain_data
from playground.sources.paste.scan import Scan
from playground.sources.paste.wrapping import unwrap
from playground.sources.protocols.errors import parser_failure_of
from playground.sources.suggest import suggest_parser
from playground.sources.transcript import split_off_prompt
from playground.trace import Trace, TraceSet


def read_trace(source: object, prompt: str | Iterable[int] | None = None, tokenizer: object = None) -> Trace:
    """A `str` is pasted text, and a `Path` a file. It also takes a dict, what a client returns, or token IDs.

    Further responses or choices are in the trace's `family`.
    """
    traces = _traces_in(source)
    attachments = Attachments(prompt, tokenizer)
    for trace in traces:
        attachments.apply_to(trace)
    if len(traces) > 1:
        TraceSet(*traces)
    return traces[0]


class Attachments:
    """A prompt and a tokenizer, read once for any number of traces."""

    def __init__(self, prompt: str | Iterable[int] | None, tokenizer: object) -> None:
        self._prompt = None if prompt is None else _pasted_prompt(prompt) if isinstance(prompt, str) else as_ids(prompt)
        self._vocabulary = None if tokenizer is None else load_vocabulary(tokenizer)

    def apply_to(self, trace: Trace) -> Trace:
        is_saved_text = trace.trace_set.from_file and trace.text is not None  # it opens as it was saved
        attach(trace, self._prompt, self._vocabulary)
        if trace.origin == "pasted" and not is_saved_text:
            split_off_prompt(trace)
        trace.parser = trace.parser or suggest_parser(trace)
        return trace


def _pasted_prompt(text: str) -> str | list[int]:
    """A prompt is kept to the letter, unless it is token IDs, or ends as only a printed or fenced one does."""
    text = text.removeprefix("\ufeff")
    if text.rstrip().endswith(("\\n", "'", '"', "```")):
        text, _ = unwrap(text.replace("\r\n", "\n"))
    rows = read_ids(text)
    return rows[0] if rows else text


def _traces_in(source: object) -> list[Trace]:
    if isinstance(source, os.PathLike):
        return _read_text(read_text(Path(source), limits.TRACE_FILE_BYTES))
    if hasattr(source, "status_code"):  # of httpx or requests
        return _read_reply(source.status_code, getattr(source, "text", None))
    if isinstance(source, str):
        if len(source) > limits.PASTE_CHARACTERS:
            raise ValueError(f"The paste is longer than the limit of {limits.PASTE_CHARACTERS:,} characters.")
        return _read_text(source)
    data = plain_data(source)
    if not isinstance(data, dict | list):
        raise ValueError(f"Expected pasted text, a Path or a response, not {type(source).__name__}.")
    ids = data.get("sequences", data) if isinstance(data, dict) else data  # as `generate` returns them
    are_ids = isinstance(ids, list) and ids and isinstance(ids[0], int | list)
    if are_ids and read_ids(str(ids)):
        return read_paste(str(ids))
    try:
        return read_data(data)
    except ValueError:
        if row := _traces_of_row(data):
            return row
        raise


def _read_reply(status: object, body: object) -> list[Trace]:
    """The body of an HTTP error is no model's output, though it may tell how the server's parser failed on one."""
    is_error = isinstance(status, int) and status >= 400
    if is_error and not parser_failure_of(str(body)):
        raise ValueError(f"The server answered {status}: {' '.join(str(body).split())}"[: limits.ERROR_CHARACTERS])
    return _traces_in(body)


def _read_text(text: str) -> list[Trace]:
    """One row of a dataset counts only with reasoning in it: a model may answer in such JSON too."""
    traces = read_paste(text)
    if traces[0].server or traces[0].trace_set.from_file or not any(each.certain for each in traces[0].unread):
        return traces
    data = list(islice(Scan(traces[0].text or ""), 2))
    row = _traces_of_row(data[0].value) if len(data) == 1 and data[0].damage in Damage.SYNTAX else []
    return row if any(map(has_reasoning, row)) else traces


def _traces_of_row(value: object) -> list[Trace]:
    responses = row_responses(value)
    traces = [response for response in responses if isinstance(response, Trace)]
    return traces if len(traces) == len(responses) else []
