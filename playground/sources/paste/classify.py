"""Deciding what a paste is: token IDs, responses or a saved trace, or else the model's own text."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain

from pydantic_core import from_json

from playground import limits
from playground.collector import collector_paused
from playground.errors import InputError
from playground.sources.exchanges.gather import LoneRequest, Outcome, read_responses, trace_of_failure
from playground.sources.exchanges.reply import finish_reason_of
from playground.sources.exchanges.request import read_request
from playground.sources.failures.search import error_in
from playground.sources.paste.client_calls import arguments_sent
from playground.sources.paste.commands import bodies_sent, without_commands
from playground.sources.paste.ids import read_ids
from playground.sources.paste.literals import TooDeep, check_nesting
from playground.sources.paste.printed import finish_reason_in, read_printed
from playground.sources.paste.scan import FIELD_OF_A_RESPONSE, Found, Scan
from playground.sources.paste.structure import is_models_text, unread_structure
from playground.sources.paste.wrapping import unwrap
from playground.sources.protocols.errors import NoResponse, ServerError
from playground.sources.protocols.fragments import values_in
from playground.sources.siblings import batch_title
from playground.sources.suggest import markers_in_use
from playground.trace import Output, Provenance, ServerReply, Trace, TraceBuilder, TraceSet
from playground.trace.file import KIND, is_trace_file
from playground.trace.unread import Unread
from playground.wording import counted

_TOO_DEEP = re.compile(rf"(?:\s*[\[{{(]){{{limits.NESTING_DEPTH + 1}}}")
_SAVED_TRACE = re.compile(rf'\s*\{{\s*"kind":\s*"{KIND}"')
_REMNANT = re.compile(r"\.\.\.|…|\}$")
_LACKS_START = Unread("part", "The copy may lack the start of the stream.", certain=False)
_LONE_REQUEST = Unread("all", "This is a request, with no response after it.", certain=False)
_MORE_BESIDE = Unread("part", "The text beside the response has more fields of one, which were not read.", False)


def read_paste(paste: str) -> list[Trace]:
    paste = paste.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    traces = _as_saved(paste) or _as_found(paste)
    for trace in traces:
        TraceBuilder(trace).end(error=trace.ending.error and trace.ending.error[: limits.ERROR_CHARACTERS])
    return traces


def _as_found(paste: str) -> list[Trace]:
    text, wrappings = unwrap(paste)
    if not text.strip():
        raise InputError("There is no output here. Paste what the model or the server sent back.")
    if _TOO_DEEP.match(text):
        raise TooDeep
    try:
        traces = _as_ids(text, wrappings) or _as_data(text, wrappings, paste)
    except ServerError as error:
        return _as_error(text) or [trace_of_failure(error.said)]
    except InputError:
        if failures := _as_error(text):
            return failures
        raise
    if any(not trace.ending.error or trace.text or trace.server != ServerReply() for trace in traces):
        return traces
    # All of the text decides whether an error's body is reported, or only shown in a model's answer.
    return _as_error(text) or _as_text(text, wrappings)


def _as_error(text: str) -> list[Trace]:
    report = error_in(text)
    return [trace_of_failure(report.said, report.engine)] if report else []


def read_data(value: object) -> list[Trace]:
    """Data that was passed as such is no model's text, so what cannot be read of it is refused."""
    outcomes = list(read_responses(Found(1, item) for item in values_in(value)))
    traces = [item for _, item in outcomes if isinstance(item, Trace)]
    faults = [item for _, item in outcomes if isinstance(item, ValueError)]
    if traces:
        return traces if is_trace_file(value) else _noted([(1, trace) for trace in traces], [], len(faults))
    if faults and isinstance(faults[0], ServerError):
        return _as_error(json.dumps(value, default=str)) or [trace_of_failure(faults[0].said)]
    keys = f" Its keys are {', '.join(value):.200}." if isinstance(value, dict) and value else ""
    fault = faults[0] if faults else NoResponse("There is no output here.")
    raise InputError(f"{fault}{keys * (type(fault) is NoResponse)}"[: limits.ERROR_CHARACTERS])


@collector_paused()
def _as_saved(text: str) -> list[Trace]:
    """A sound trace file needs no search for its data. Any other is left to that search, which names the fault."""
    with suppress(ValueError):
        if _SAVED_TRACE.match(text) and is_trace_file(data := from_json(text)):
            traces = read_data(data)
            # Tokens are nearly all of a file, and have been checked for their shape.
            check_nesting(json.dumps({"traces": [entry | {"tokens": None} for entry in data["traces"]]}))
            return traces
    return []


def _as_ids(text: str, remarks: list[str]) -> list[Trace]:
    rows = read_ids(text) or []
    return [
        Trace(
            output=Output(undecoded_ids=row),
            provenance=Provenance(
                title=batch_title(number) if len(rows) > 1 else None,
                note=", ".join([counted(len(row), "token ID"), *remarks]),
            ),
        )
        for number, row in enumerate(rows)
    ]


def _as_text(text: str, remarks: list[str]) -> list[Trace]:
    unread = unread_structure(text)
    shape = "Unrecognised input" if any(each.certain for each in unread) else "Plain text"
    note = ", ".join([shape, *remarks])
    return [Trace(output=Output(untokenised_text=text, unread=unread), provenance=Provenance(note=note))]


def _as_data(text: str, remarks: list[str], paste: str) -> list[Trace]:
    scan = Scan(without_commands(text))
    data = iter(scan)
    first = next(data, None)
    outcomes = list(read_responses(chain([first], data))) if first else []
    other_lines = scan.other_lines
    traces = _traces(outcomes)
    faults = [item for _, item in outcomes if isinstance(item, ValueError)]

    is_named = any(_names_its_source(trace) for _, trace in traces)
    if (other_lines or faults) and not is_named and (printed := _traces(read_responses(read_printed(text)))):
        return _noted(printed, ["printed a field at a time", *remarks])
    if not outcomes or is_models_text("\n".join(other_lines)):
        return []
    if first and is_trace_file(first.value) and len(outcomes) == len(traces) == 1:
        return [traces[0][1]]  # a saved trace keeps its own note
    if other_lines and len(traces) == 1 and _is_only_an_example(traces[0][1]):
        traces = []
    if not traces:
        _refuse_if_no_output(faults, amid_prose=bool(other_lines), has_command=without_commands(paste) != paste)
        if any(isinstance(fault, LoneRequest) for fault in faults) and not other_lines:
            return [
                Trace(
                    output=Output(untokenised_text=text, unread=[_LONE_REQUEST]),
                    provenance=Provenance(note="Plain text"),
                )
            ]
        return []

    _add_requests(traces, paste)
    if len(traces) == 1 and not traces[0][1].request.messages:
        faults = _add_request_from_below(traces[0][1], faults)
    if traces[0][0] != traces[-1][0]:
        return _noted(traces, remarks, len(faults) + len(other_lines))
    if other_lines:
        _add_what_stands_beside(traces[0][1], other_lines)
    return _noted(traces, [*remarks, *["other text left out"] * bool(other_lines)], len(faults))


def _traces(outcomes: Iterable[Outcome]) -> list[tuple[int, Trace]]:
    return [(line, item) for line, item in outcomes if isinstance(item, Trace)]


def _noted(traces: list[tuple[int, Trace]], remarks: list[str], bad_lines: int = 0) -> list[Trace]:
    remarks = [f"one of {len(traces):,}"] * (len(traces) > 1) + remarks
    remarks += [f"{counted(bad_lines, 'bad line')} skipped"] * bool(bad_lines)
    for line, trace in traces:
        if traces[0][0] != traces[-1][0]:
            TraceBuilder(trace).describe(title=", ".join(filter(None, [f"line {line}", trace.title])))
        TraceBuilder(trace).remark(*remarks)
        TraceSet(trace)  # a saved trace among other data leaves its own set behind
    return [trace for _, trace in traces]


def _add_requests(traces: list[tuple[int, Trace]], paste: str) -> None:
    """What the commands or a client's calls sent, where there is one for each response."""
    values = [found.value for body in bodies_sent(paste) for found in Scan(body)]
    values = values or arguments_sent(paste)
    requests = list(filter(None, map(read_request, values)))
    lines = sorted({line for line, _ in traces})
    by_line = dict(zip(lines, requests, strict=True)) if len(requests) == len(lines) else {}
    for line, trace in traces:
        if line in by_line and not trace.request.messages:
            by_line[line].apply_to(trace)


def _add_request_from_below(trace: Trace, faults: list[ValueError]) -> list[ValueError]:
    """A report may show the response first. A request with an assistant's turn could be the next one."""
    match [fault for fault in faults if isinstance(fault, LoneRequest)]:
        case [lone] if all(message.get("role") != "assistant" for message in lone.request.messages):
            lone.request.apply_to(trace)
            return [fault for fault in faults if fault is not lone]
    return faults


def _add_what_stands_beside(trace: Trace, lines: list[str]) -> None:
    if trace.ending.finish_reason is None and (finish := finish_reason_in(lines)):
        TraceBuilder(trace).end(finish_reason=finish_reason_of(finish))
    elif any(FIELD_OF_A_RESPONSE.search(line) for line in lines):
        TraceBuilder(trace).leave_unread([_MORE_BESIDE])
    elif trace.server and trace.server.chunks and any(map(_REMNANT.search, lines)):
        TraceBuilder(trace).leave_unread([_LACKS_START])


def _refuse_if_no_output(faults: list[ValueError], amid_prose: bool, has_command: bool) -> None:
    """An error object may be a model's answer, or an example in one. Beside a command, it is the server's."""
    for fault in faults:
        may_be_output = isinstance(fault, NoResponse) or (isinstance(fault, ServerError) and amid_prose)
        if not may_be_output or (isinstance(fault, ServerError) and has_command):
            raise fault


def _is_only_an_example(trace: Trace) -> bool:
    """An answer may show a message. Nobody reports one that holds nothing but plain words."""
    return bool(trace.text) and not _names_its_source(trace) and not markers_in_use().search(trace.text or "")


def _names_its_source(trace: Trace) -> bool:
    server = trace.server
    return bool(
        trace.provenance.model
        or (server and (server.engine or server.protocol or server.chunks or trace.ending.finish_reason))
    )
