"""A row of the log that `record` writes: one request, its route and its response. docs/record.md has the layout."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from playground import limits
from playground.errors import InputError
from playground.sources.exchanges.request import read_request
from playground.sources.paste.scan import Found, Mark, Scan
from playground.sources.protocols.adapters import updates_of
from playground.sources.protocols.errors import NoOutput, ServerError
from playground.sources.protocols.update import Fields, Update

# Matches an error in a stream's text. It may not be JSON, and the stream may still end normally after it.
_COMPLAINT = re.compile(r"^(?:event: ?error\r?\ndata:|error:|data:(?= ?[^\s{\[]))(.+)", re.MULTILINE)


class Recorded(NamedTuple):
    route: str
    request: Fields
    status_code: int | None  # None where the server had not begun to answer
    body: Any  # the data of a whole response, or the text of anything else
    failure: str | None = None  # of the connection to the server
    client_left: bool = False

    def row(self, time: str) -> Fields:
        response = {"status_code": self.status_code, "body": self.body}
        response |= {name: getattr(self, name) for name in ("failure", "client_left") if getattr(self, name)}
        return {"time": time, "route": self.route, "request": self.request, "response": response}


def recorded_in(row: object) -> Recorded | None:
    match row:
        case {"route": str(route), "request": dict(sent), "response": {"status_code": int() | None, "body": _} as got}:
            failure = str(got["failure"]) if got.get("failure") else None
            return Recorded(route, sent, got["status_code"], got["body"], failure, bool(got.get("client_left")))
    return None


def opened_row(found: Found) -> Iterator[Found]:
    """Yields a recorded row's request, its response's events, and any failure. Other data is yielded unchanged."""
    recorded = recorded_in(found.value)
    if recorded is None:
        yield found
        return
    line = found.line
    body = recorded.body
    if request := read_request(recorded.request, was_sent=True):
        yield Found(line, request)
    latest: dict[int, Update] = {}  # the last update of each choice
    finished: set[int] = set()
    is_first = True
    for event in Scan(body) if isinstance(body, str) else [Found(line, body, found.damage, found.fault)]:
        try:
            updates = updates_of(event.value)
        except ServerError as error:
            yield Found(line, ServerError(error.said))  # a recorded body is from a server, so this is a real error
            return
        except InputError:
            updates = []
        latest |= {update.index: update for update in updates}
        finished |= {update.index for update in updates if update.finish_reason}
        if updates and is_first:
            is_first = False
            yield Found(line, Mark.RECORDED)
        if latest:
            yield event._replace(line=line)
        if any(update.error for update in updates):
            return
    if complaint := isinstance(body, str) and _COMPLAINT.search(body):
        said = complaint[1].strip()[: limits.ERROR_CHARACTERS]
        recorded = recorded._replace(failure=str(ServerError(said)))
        finished = set()
    if not latest:
        yield Found(line, NoOutput(recorded.failure or _why_no_output(recorded)))
    elif recorded.failure or recorded.client_left:  # a choice that had already finished is not cut short
        cut = (update for index, update in latest.items() if update.partial and index not in finished)
        yield from (Found(line, _ending(recorded, update)) for update in cut)


def _ending(recorded: Recorded, last: Update) -> Update:
    same = last.model_dump(include={"protocol", "api", "response_id", "index", "partial"})
    return Update(**same, finish_reason="error" if recorded.failure else "stopped", error=recorded.failure)


def _why_no_output(recorded: Recorded) -> str:
    if recorded.client_left:
        return "The client hung up before the server had sent any output."
    said = " ".join(str(recorded.body)[:200].split())
    what = f"The server answered {recorded.status_code} with no output"
    return f"{what}: {said}" if said else f"{what}."
