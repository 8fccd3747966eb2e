"""Deciding what a paste is: token IDs, responses or a saved trace, or else the model's own text."""

import re
from itertools import chain

from playground import limits
from playground.sources.paste.commands import hide_keys, without_commands
from playground.sources.paste.ids import read_ids
from playground.sources.paste.literals import TooDeep
from playground.sources.paste.scan import Scan
from playground.sources.paste.wrapping import unwrap
from playground.sources.protocols.responses import read_responses
from playground.sources.protocols.shapes import NoResponse, ServerError
from playground.sources.suggest import markers_in_use
from playground.trace import Trace, TraceSet
from playground.trace.file import is_trace_file
from playground.wording import counted

_TOO_DEEP = re.compile(rf"(?:\s*[\[{{(]){{{limits.NESTING_DEPTH + 1}}}")


def read_paste(paste: str) -> list[Trace]:
    paste = paste.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    text, wrappings = unwrap(paste)
    if not text.strip():
        raise ValueError("There is no output here. Paste what the model or the server sent back.")
    if _TOO_DEEP.match(text):
        raise TooDeep
    try:
        return _as_ids(text, wrappings) or _as_data(text, wrappings, paste) or [_as_text(text, wrappings, paste)]
    except ServerError as error:
        raise ValueError(hide_keys(str(error), paste)[: limits.ERROR_CHARACTERS]) from None


def _as_ids(text: str, remarks: list[str]) -> list[Trace]:
    rows = read_ids(text) or []
    return [
        Trace(
            undecoded_ids=row,
            title=f"row {number}" if len(rows) > 1 else None,
            note=", ".join([counted(len(row), "token ID"), *remarks]),
        )
        for number, row in enumerate(rows)
    ]


def _as_text(text: str, remarks: list[str], paste: str) -> Trace:
    safe = hide_keys(text, paste)
    return Trace(untokenised_text=safe, note=", ".join(["Plain text", *remarks, *["a key removed"] * (safe != text)]))


def _as_data(text: str, remarks: list[str], paste: str) -> list[Trace]:
    scan = Scan(without_commands(text))
    data = iter(scan)
    if (first := next(data, None)) is None:
        return []
    outcomes = list(read_responses(chain([first], data)))
    if _uses_markers(other_lines := scan.other_lines):
        return []
    traces = [(line, item) for line, item in outcomes if isinstance(item, Trace)]
    faults = [item for _, item in outcomes if isinstance(item, ValueError)]
    if is_trace_file(first.value) and len(outcomes) == len(traces) == 1:
        return [traces[0][1]]  # a saved trace keeps its own note
    if other_lines and len(traces) < 2 and not any(_names_its_source(trace) for _, trace in traces):
        traces = []  # prose that shows a message
    if not traces:
        _refuse_if_no_output(faults, amid_prose=bool(other_lines), has_command=without_commands(paste) != paste)
        return []

    is_log = traces[0][0] != traces[-1][0]
    bad_lines = len(faults) + (len(other_lines) if is_log else 0)
    remarks = [f"one of {len(traces):,}"] * (len(traces) > 1) + remarks
    remarks += [f"{counted(bad_lines, 'bad line')} skipped"] * bool(bad_lines)
    remarks += ["other text left out"] * bool(other_lines and not is_log)
    for line, trace in traces:
        trace.title = ", ".join(filter(None, [f"line {line}", trace.title])) if is_log else trace.title
        trace.note = ", ".join(filter(None, [trace.note, *remarks]))
        trace.error = trace.error and hide_keys(trace.error, paste)[: limits.ERROR_CHARACTERS]
        TraceSet(trace)  # a saved trace among other data leaves its own set behind
    return [trace for _, trace in traces]


def _refuse_if_no_output(faults: list[ValueError], amid_prose: bool, has_command: bool) -> None:
    """An error object may be a model's answer, or an example in one. Beside a command, it is the server's."""
    for fault in faults:
        may_be_output = isinstance(fault, NoResponse) or (isinstance(fault, ServerError) and amid_prose)
        if not may_be_output or (isinstance(fault, ServerError) and has_command):
            raise fault


def _uses_markers(lines: list[str]) -> bool:
    """Whether the text around some data is a model's output. A bug report only mentions markers, as words."""
    markers = (marker for line in lines for marker in markers_in_use().finditer(line))
    return any(marker.string[marker.start() - 1 : marker.start()] not in (" ", '"', "'") for marker in markers)


def _names_its_source(trace: Trace) -> bool:
    return bool(trace.model or (trace.server and (trace.server.engine or trace.server.chunks or trace.finish_reason)))
