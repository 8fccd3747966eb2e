"""From data to traces: chunks are gathered into their stream, and each choice of a response is a trace."""

from collections.abc import Iterable, Iterator
from typing import Any

from playground.parsing.custom import check_saved
from playground.sources.paste.scan import Found
from playground.sources.protocols.reply import Reply
from playground.sources.protocols.shapes import NoResponse, ServerError, updates_of
from playground.sources.protocols.wire import Update
from playground.trace import ServerReply, Trace
from playground.trace.file import is_trace_file
from playground.trace.load import load_trace

Outcome = tuple[int, Trace | ValueError]


def read_responses(data: Iterable[Found]) -> Iterator[Outcome]:
    """Each trace or fault, with the line on which it starts."""
    response: _Response | None = None
    for line, value in data:
        item = _read(value)
        if response and response.take(line, item):
            continue
        yield from response.outcomes() if response else ()
        response = None
        if isinstance(item, list):
            response = _Response(line, item)
        else:
            yield line, item
    yield from response.outcomes() if response else ()


def _read(value: object) -> list[Update] | Trace | ValueError:
    if isinstance(value, ValueError):
        return value
    try:
        return _saved_trace(value) if isinstance(value, dict) and is_trace_file(value) else updates_of(value)
    except ValueError as error:
        return error


def _saved_trace(data: dict[str, Any]) -> Trace:
    trace = load_trace(data)
    for member in trace.family:
        check_saved(member)
    return trace


class _Response:
    def __init__(self, line: int, updates: list[Update]) -> None:
        self._line, self._first = line, updates[0]
        self._replies: dict[int, Reply] = {}
        self._unfinished: set[int] = set()
        self._damaged: list[tuple[int, ValueError]] = []
        self._has_hole = False
        self._add(updates)

    def take(self, line: int, item: list[Update] | Trace | ValueError) -> bool:
        """Take `item` if it belongs to this response, which only a stream allows."""
        if not self._first.partial or isinstance(item, Trace):
            return False
        if isinstance(item, list):
            return self._take_chunk(item)
        if not self._unfinished:
            return False
        if isinstance(item, ServerError):
            while self._unfinished:
                trace = self._replies[self._unfinished.pop()].trace
                trace.finish_reason, trace.error = "error", str(item)
        elif not isinstance(item, NoResponse):  # other data amid a stream is a keep-alive
            self._damaged.append((line, item))
        return True

    def outcomes(self) -> Iterator[Outcome]:
        if self._has_hole:
            line = self._damaged[0][0]
            yield line, ValueError(f"The stream is damaged or shortened at line {line}, so its text has a hole.")
            return
        for index, reply in sorted(self._replies.items()):
            reply.trace.title = f"choice {index}" if len(self._replies) > 1 else None
            yield self._line, reply.finish()
        yield from self._damaged[1:]  # the first is the chunk in which the stream was cut off

    def _take_chunk(self, updates: list[Update]) -> bool:
        chunk = updates[0]
        if chunk.response_id and self._first.response_id and chunk.response_id != self._first.response_id:
            return False
        # After its end, a stream may still send its totals, or begin another choice.
        adds_text = chunk.index in self._replies and (chunk.content or chunk.reasoning or chunk.tool_calls)
        if not self._unfinished and (adds_text or not chunk.partial or not (chunk.response_id or chunk.token_total)):
            return False
        self._has_hole = bool(self._damaged)
        self._add(updates)
        return True

    def _add(self, updates: list[Update]) -> None:
        for update in updates:
            if update.index not in self._replies:
                self._replies[update.index] = Reply(Trace(), ServerReply(api=update.api))
            reply = self._replies[update.index]
            # With several choices, the count of tokens is their sum.
            reply.add(update.model_copy(update={"token_total": None}) if len(self._replies) > 1 else update)
            (self._unfinished.discard if reply.trace.finish_reason else self._unfinished.add)(update.index)
