"""`read_trace`: a paste or a file, of any shape, as a trace."""

import os
from collections.abc import Iterable
from pathlib import Path

from playground import limits
from playground.files import read_text
from playground.hub import load_vocabulary
from playground.sources.attach import as_ids, attach
from playground.sources.paste.classify import read_paste
from playground.sources.paste.ids import read_ids
from playground.sources.paste.wrapping import unwrap
from playground.sources.suggest import suggest_parser
from playground.trace import Trace, TraceSet


def read_trace(source: str | Path, prompt: str | Iterable[int] | None = None, tokenizer: object = None) -> Trace:
    """A `str` is pasted text, and a `Path` a file. Further responses or choices are in the trace's `family`."""
    traces = read_paste(_text_of(source))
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
        attach(trace, self._prompt, self._vocabulary)
        trace.parser = trace.parser or suggest_parser(trace)
        return trace


def _pasted_prompt(text: str) -> str | list[int]:
    """A prompt is kept to the letter, unless it is token IDs, or ends as only a printed or fenced one does."""
    text = text.removeprefix("\ufeff")
    if text.rstrip().endswith(("\\n", "'", '"', "```")):
        text, _ = unwrap(text.replace("\r\n", "\n"))
    rows = read_ids(text)
    return rows[0] if rows else text


def _text_of(source: str | Path) -> str:
    if isinstance(source, os.PathLike):
        return read_text(Path(source), limits.TRACE_FILE_BYTES)
    if not isinstance(source, str):
        raise ValueError(f"Expected pasted text or a Path, not {type(source).__name__}.")
    if len(source) > limits.PASTE_CHARACTERS:
        raise ValueError(f"The paste is longer than the limit of {limits.PASTE_CHARACTERS:,} characters.")
    return source
