"""From a paste to its traces: the responses that its records and labels show, or else an error, or a model's text."""

import json
import re
from collections.abc import Iterable

from pydantic_core import from_json

from playground import limits
from playground.collector import collector_paused
from playground.errors import InputError
from playground.sources.exchanges.gather import LoneRequest, Outcome, read_responses, trace_of_failure, trace_of_request
from playground.sources.exchanges.reply import finish_reason_of
from playground.sources.failures.search import error_in
from playground.sources.failures.signatures import recognise
from playground.sources.failures.voices import explains, reports
from playground.sources.paste.commands import with_bodies_for_commands
from playground.sources.paste.elisions import note_elisions
from playground.sources.paste.ids import traces_of_ids
from playground.sources.paste.labels import finish_reason_in, labelled_records
from playground.sources.paste.literals import TooDeep, check_nesting
from playground.sources.paste.scan import MEANT_AS_A_RESPONSE, Found, Scan
from playground.sources.paste.structure import FIELD_OF_A_RESPONSE, is_models_text, unread_structure
from playground.sources.paste.syntax import LOG_PREFIX, TERMINAL_COLOUR
from playground.sources.paste.wrapping import IN_A_REPORT, unwrap
from playground.sources.printouts import summary_of_a_cut
from playground.sources.protocols.errors import NoResponse, ServerError
from playground.sources.protocols.fragments import values_in
from playground.sources.suggest import markers_in_use, shows_models_syntax
from playground.sources.terminal import records_on_screen
from playground.trace import Output, Provenance, ServerReply, Trace, TraceBuilder, TraceSet
from playground.trace.file import KIND, is_trace_file
from playground.trace.unread import Unread
from playground.wording import counted

_TOO_DEEP = re.compile(rf"(?:\s*[\[{{(]){{{limits.NESTING_DEPTH + 1}}}")
_SAVED_TRACE = re.compile(rf'\s*\{{\s*"kind":\s*"{KIND}"')
_LOG_OR_PROMPT = re.compile(rf"{LOG_PREFIX}|<\|im_start\|>(?:system|user)")
_LONE_REQUEST = Unread("all", "This is a request, with no response after it.", certain=False)
_MORE_BESIDE = Unread("part", "The text beside the response has more fields of one, which were not read.", False)


def read_paste(paste: str) -> list[Trace]:
    paste = paste.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    traces = _saved_traces(paste) or _Paste(paste).traces()
    for trace in traces:
        if trace.ending.error:
            TraceBuilder(trace).end(error=trace.ending.error[: limits.ERROR_CHARACTERS])
    return traces


def read_data(value: object) -> list[Trace]:
    """Returns the traces in data that a program passed. Unlike a paste, it is refused if it cannot be read."""
    outcomes = list(read_responses(Found(1, item) for item in values_in(value)))
    traces = _traces(outcomes)
    faults = [item for _, item in outcomes if isinstance(item, ValueError)]
    if traces:
        return [trace for _, trace in traces] if is_trace_file(value) else _noted(traces, [], len(faults))
    fault = faults[0] if faults else NoResponse("There is no output here.")
    if isinstance(fault, ServerError):
        return _reported_error(json.dumps(value, default=str)) or [trace_of_failure(fault.said)]
    if isinstance(fault, LoneRequest):
        return read_paste(json.dumps(value, default=str))
    message = str(fault)
    if type(fault) is NoResponse and isinstance(value, dict) and value:
        message += f" Its keys are {', '.join(value):.200}."
    raise InputError(message[: limits.ERROR_CHARACTERS])


@collector_paused()
def _saved_traces(text: str) -> list[Trace]:
    """A fast path for a valid trace file. Returns [] for anything else, which the scanner then reads."""
    try:
        data = from_json(text) if _SAVED_TRACE.match(text) else None
    except ValueError:  # pydantic has no narrower error for bad JSON
        return []
    if not isinstance(data, dict) or not is_trace_file(data):
        return []
    traces = read_data(data)
    # Tokens are nearly all of a file, and have been checked for their shape.
    check_nesting(json.dumps({"traces": [entry | {"tokens": None} for entry in data["traces"]]}))
    return traces


class _Paste:
    """All the evidence in a paste: what its records show, and the words around them."""

    def __init__(self, paste: str) -> None:
        self._paste = paste
        self._text, self._wrappings = unwrap(paste)
        if _TOO_DEEP.match(self._text):
            raise TooDeep
        plain = TERMINAL_COLOUR.sub("", paste)
        scanned = with_bodies_for_commands(plain)
        self._has_command = scanned != plain
        is_a_thought = markers_in_use().match(self._text.lstrip()) and IN_A_REPORT not in self._wrappings
        scan = Scan("" if is_a_thought else scanned)
        self._outcomes = list(read_responses(scan))
        self._prose = scan.other_lines
        self._faults = [item for _, item in self._outcomes if isinstance(item, ValueError)]
        self._requests = [fault.request for fault in self._faults if isinstance(fault, LoneRequest)]
        if not (self._text.strip() or any(request.has_history for request in self._requests)):
            raise InputError("There is no output here. Paste what the model or the server sent back.")

    def traces(self) -> list[Trace]:
        if ids := traces_of_ids(self._text, self._wrappings):
            return ids
        traces = self._responses()
        if not traces or all(map(_is_only_an_error, traces)):
            # All of the text decides whether an error's body is reported, or only shown in a model's answer.
            traces = _reported_error(self._text) or _reported_error(self._paste) or self._as_text()
        is_in_an_answer = not traces[0].server and self._prose and not self._wrappings
        if len(traces) == len(self._requests) == 1 and not traces[0].request.messages and not is_in_an_answer:
            self._requests[0].apply_to(traces[0])
        for trace in traces:
            if not trace.is_from_file:
                note_elisions(trace)
        return traces

    def _responses(self) -> list[Trace]:
        traces = _traces(self._outcomes)
        is_named = any(_names_its_source(trace) for _, trace in traces)
        if not is_named and (on_screen := _traces(read_responses(records_on_screen(self._text)))):
            return _noted(on_screen, ["from a chat's screen"])
        records = [] if is_named else labelled_records(self._text)
        if self._wrappings and not (records or is_named):
            records = labelled_records(self._paste)
        if labelled := _traces(read_responses(records or ([] if traces else summary_of_a_cut(self._text)))):
            return _noted(labelled, ["printed a field at a time", *self._wrappings])
        # A paste that begins with a response, a log line or a prompt is not a model's text, even if it has markers.
        is_shown = is_named and (traces[0][0] == 1 or _LOG_OR_PROMPT.match(self._text))
        if not traces or (is_models_text("\n".join(self._prose)) and not is_shown):
            return []
        if traces[0][1].is_from_file and len(self._outcomes) == 1:
            return [traces[0][1]]  # a saved trace keeps its own note
        if self._prose and all(self._is_only_an_example(trace) for _, trace in traces):
            return []
        traces = self._with_error_first(self._actual_first(traces), is_named)
        first = traces[0][1]
        line, last = self._outcomes[-1]
        if isinstance(last, LoneRequest) and last.request.has_history:  # it goes on from the response above
            traces.append((line, trace_of_request(last.request)))
        bad_records = len(self._faults) - len(self._requests)
        if traces[0][0] != traces[-1][0]:
            return _noted(traces, self._wrappings, bad_records + len(self._prose))
        finish = finish_reason_in(self._prose)
        if finish and first.ending.finish_reason is None:
            TraceBuilder(first).end(finish_reason=finish_reason_of(finish))
            TraceBuilder(first).set_coverage(end_seen=True)
        elif any(map(FIELD_OF_A_RESPONSE.search, self._prose)):
            TraceBuilder(first).leave_unread([_MORE_BESIDE])
        remarks = [*self._wrappings, "other text left out"] if self._prose else self._wrappings
        return _noted(traces, remarks, bad_records)

    def _is_only_an_example(self, trace: Trace) -> bool:
        """Whether a response among prose is only an example in an answer, since nothing is wrong with it."""
        server = trace.server or ServerReply()
        if server.reasoning or shows_models_syntax(server.content) or not (server.content or server.tool_calls):
            return False
        prose = "\n".join(self._prose)
        if explains(prose) and not reports(prose):
            return trace.ending.finish_reason != "length"
        return not server.tool_calls and not _names_its_source(trace)

    def _actual_first(self, traces: list[tuple[int, Trace]]) -> list[tuple[int, Trace]]:
        """Swaps two responses if the first is introduced as the expected one, so that the actual one leads."""
        above = self._paste.split("\n", traces[0][0])[: traces[0][0] - 1]
        return traces[::-1] if len(traces) == 2 and "expect" in "".join(above[-4:]).lower() else traces

    def _with_error_first(self, traces: list[tuple[int, Trace]], is_named: bool) -> list[tuple[int, Trace]]:
        """Puts a reported error first if its cause is known, or if the only reply is quoted inside that error."""
        replies = [(line, trace) for line, trace in traces if not _is_only_an_error(trace)]
        if not self._prose or not replies or replies[0][1].ending.error or (is_named and len(replies) > 1):
            return traces
        line = replies[0][0]
        is_quoted = error_in("".join(self._paste.split("\n")[line - 1 : line]).partition("{")[0])
        failures = [trace for _, trace in traces if _is_only_an_error(trace)]
        failures = failures or _reported_error(self._paste if is_quoted else "\n".join(self._prose))
        if failures and (recognise(failures[0].ending.error or "") or (is_quoted and not is_named)):
            return [(line, failures[0]), *replies]
        return traces

    def _as_text(self) -> list[Trace]:
        """Reads the paste as plain text, unless it is a lone request, a server's error or a damaged response."""
        is_meant_as_one = not self._prose or MEANT_AS_A_RESPONSE.search(self._paste)
        for fault in [] if is_models_text("\n".join(self._prose)) else self._faults:
            if isinstance(fault, ServerError):
                if self._has_command or not (self._prose or isinstance(fault, NoResponse)):
                    return [trace_of_failure(fault.said)]
            elif not isinstance(fault, NoResponse) and is_meant_as_one:
                raise fault
        if len(self._requests) == 1 and self._requests[0].has_history and not self._prose:
            return [trace_of_request(self._requests[0])]
        is_request = self._requests and not self._prose and not self._has_command
        unread = [_LONE_REQUEST] if is_request else unread_structure(self._text)
        shape = "Unrecognised input" if any(each.certain for each in unread) else "Plain text"
        note = ", ".join([shape, *self._wrappings])
        return [Trace(output=Output(untokenised_text=self._text, unread=unread), provenance=Provenance(note=note))]


def _reported_error(text: str) -> list[Trace]:
    report = error_in(text)
    return [trace_of_failure(report.said, report.engine)] if report else []


def _traces(outcomes: Iterable[Outcome]) -> list[tuple[int, Trace]]:
    return [(line, item) for line, item in outcomes if isinstance(item, Trace)]


def _noted(traces: list[tuple[int, Trace]], remarks: list[str], bad_lines: int = 0) -> list[Trace]:
    if len(traces) > 1:
        remarks = [f"one of {len(traces):,}", *remarks]
    if bad_lines:
        remarks = [*remarks, f"{counted(bad_lines, 'bad line')} skipped"]
    for line, trace in traces:
        if traces[0][0] != traces[-1][0]:
            TraceBuilder(trace).describe(title=", ".join(filter(None, [f"line {line}", trace.title])))
        TraceBuilder(trace).remark(*remarks)
        TraceSet(trace)  # a saved trace among other data leaves its own set behind
    return [trace for _, trace in traces]


def _is_only_an_error(trace: Trace) -> bool:
    return bool(trace.ending.error) and not trace.text and trace.server == ServerReply()


def _names_its_source(trace: Trace) -> bool:
    server = trace.server or ServerReply()
    return bool(trace.provenance.model or server.engine or server.chunks or trace.ending.finish_reason)
