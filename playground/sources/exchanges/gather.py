"""From data to traces: events are gathered into their stream, and each choice of a response is a trace."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from playground.errors import InputError
from playground.parsing.custom import check_saved
from playground.sources.exchanges.envelopes import Part, parts_in
from playground.sources.exchanges.recorded import opened_row
from playground.sources.exchanges.request import Request
from playground.sources.exchanges.response import Response
from playground.sources.failures.excerpt import excerpt
from playground.sources.failures.signatures import recognise
from playground.sources.paste.literals import Damage
from playground.sources.paste.scan import Found, Mark
from playground.sources.protocols.adapters import updates_of
from playground.sources.protocols.errors import NoResponse, ServerError
from playground.sources.protocols.update import Update
from playground.trace import Coverage, Ending, Output, Provenance, ServerReply, Trace
from playground.trace.file import is_trace_file
from playground.trace.load import load_trace

Outcome = tuple[int, Trace | ValueError]
_READ_ALREADY = (ValueError, Request, Update, Mark)


class LoneRequest(NoResponse):
    def __init__(self, request: Request) -> None:
        super().__init__("This is a request, with no response after it.")
        self.request = request


def read_responses(data: Iterable[Found]) -> Iterator[Outcome]:
    """Each trace or fault, with the line on which it starts. A request goes to the response that follows it."""
    waiting: tuple[int, Request] | None = None
    for line, items in _gathered(data):
        if isinstance(items, Request):
            if waiting and waiting[0] != line:
                yield waiting[0], LoneRequest(waiting[1])
            waiting = line, items
            continue
        for item in items:
            if waiting and isinstance(item, ServerError) and waiting[1].has_broken_history:
                item = trace_of_failure(item.said)  # the error is not one we know, but the history may explain it
            if waiting and isinstance(item, Trace):
                waiting[1].apply_to(item)
            yield line, item
        if not isinstance(items[0], NoResponse):
            waiting = None
    if waiting:
        yield waiting[0], LoneRequest(waiting[1])


def trace_of_request(request: Request) -> Trace:
    """Returns a trace for a request with no response, so that its history can still be checked."""
    trace = Trace(output=Output(untokenised_text=""), coverage=Coverage(only_prompt=True))
    request.apply_to(trace)
    return trace.with_provenance(note="A request, with no response")


def trace_of_failure(message: str, engine: str | None = None) -> Trace:
    """Returns a trace that holds only an error, so that the error can be diagnosed."""
    return Trace(
        output=Output(untokenised_text=""),
        ending=Ending(finish_reason="error", error=excerpt(message)),
        provenance=Provenance(note="An error"),
        server=ServerReply(engine=engine),
    )


def _gathered(data: Iterable[Found]) -> Iterator[tuple[int, Request | list[Trace | ValueError]]]:
    response: Response | None = None
    above: Mark | None = None
    records = chain.from_iterable(map(opened_row, data))
    for found, part in ((record, part) for record in records for part in _parts(record) if part != []):
        if isinstance(part, Mark) and part is not Mark.RECORDED:
            above = above if part is Mark.WORDS else part
            if response:
                response.take_mark(found._replace(value=part))
            continue
        if response and isinstance(part, (list, ValueError)) and response.take(found, part):
            above = None
            continue
        if response and isinstance(part, list) and response.is_remnant_before(found, part):
            above = Mark.DOTS
        elif response:
            yield response.line, [*response.finish()]
        response = None
        if isinstance(part, list):
            response = Response(found, part, above)
        elif isinstance(part, ServerError) and recognise(part.said, is_error=not isinstance(part, NoResponse)):
            yield found.line, [trace_of_failure(part.said)]
        elif not isinstance(part, Mark):
            yield found.line, part if isinstance(part, Request) else [part]
        if not isinstance(part, ValueError):
            above = part if isinstance(part, Mark) else None
    if response:
        yield response.line, [*response.finish()]


def _parts(found: Found) -> list[Part | Trace]:
    if found.fault and is_trace_file(found.value):  # a damaged saved trace is refused, never repaired
        return [found.fault]
    parts = _read(found.value)
    if found.fault and not any(_is_worth_reading(part, found.damage) for part in parts):
        return [found.fault]
    return parts


def _read(value: object) -> list[Part | Trace]:
    if isinstance(value, _READ_ALREADY):
        return [[value] if isinstance(value, Update) else value]
    try:
        return [_saved_trace(value) if isinstance(value, dict) and is_trace_file(value) else updates_of(value)]
    except NoResponse as unknown:
        return [*parts_in(value)] or [unknown]
    except InputError as error:
        return [error]


def _is_worth_reading(part: Part | Trace, damage: Damage) -> bool:
    """Whether a part that was repaired from damaged data still holds anything useful."""
    if isinstance(part, list) and damage & (Damage.CUT | Damage.GARBLED):
        return any(update.reasoning or update.content or update.tool_calls for update in part)
    return isinstance(part, list | Request | ServerError)


def _saved_trace(data: dict[str, Any]) -> Trace:
    trace = load_trace(data)
    for member in trace.family:
        check_saved(member)
    return trace
