"""Regroups a log in which the chunks of several streams alternate, so that each stream's lines are together."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from playground import limits
from playground.errors import InputError
from playground.parsing.quick_search import QuickSearch
from playground.sources.datasets.lines import MovedLine
from playground.sources.paste.scan import Scan
from playground.sources.protocols.adapters import updates_of
from playground.sources.protocols.update import Update

# How many lines may pass without a chunk before a stream counts as over: after its finish reason, and before it.
_WAIT_FOR_TOTALS = 1_000
_WAIT_FOR_A_CHUNK = 50_000
_HELD_CHARACTERS = 64 * limits.MIB
_CHUNK_CHARACTERS = 600  # how much of a line's start is searched for `_SIGNS_OF_A_CHUNK`

_SIGNS_OF_A_CHUNK = QuickSearch(r"""delta["'=]|completion\.chunk|text_completion|meta_info|responseId""")
_ENDS = re.compile(r"""finish_?[rR]eason["']?[:=] ?["'{]""")


@dataclass
class _Stream:
    id: str | None
    lines: deque[tuple[int, str]] = field(default_factory=deque)
    last_seen: int = 0
    finished: set[int] = field(default_factory=set)  # its choices that have ended

    def is_over(self, number: int) -> bool:
        if self.id is None:
            return True
        wait = _WAIT_FOR_TOTALS if self.finished else _WAIT_FOR_A_CHUNK
        return number - self.last_seen >= wait


def untangled(lines: Iterable[str]) -> Iterator[str]:
    """Yields the lines grouped by stream, in the order the streams began. A log with no interleaving is unchanged."""
    streams = _Streams()
    for place, (number, line) in enumerate(streams.regrouped(lines), 1):
        if place != number and type(line) is str:
            line = MovedLine(line)
            line.number = number
        yield line


class _Streams:
    def __init__(self) -> None:
        self._waiting: deque[_Stream] = deque()
        self._by_id: dict[str, _Stream] = {}
        self._latest: _Stream | None = None  # the stream of the previous line
        self._held = 0

    def regrouped(self, lines: Iterable[str]) -> Iterator[tuple[int, str]]:
        failure = None
        try:
            for number, line in enumerate(lines, 1):
                if not self._waiting and not _may_be_a_chunk(line):
                    yield number, line
                    continue
                stream = self._stream_of(line)
                stream.lines.append((number, line))
                stream.last_seen = number
                self._held += len(line)
                yield from self._released(number)
        except InputError as error:  # what came before a damaged part still counts
            failure = error
        for stream in self._waiting:
            yield from stream.lines
        if failure:
            raise failure

    def _stream_of(self, line: str) -> _Stream:
        latest = self._latest
        if latest and latest.id and not latest.finished and _goes_on(line, latest.id):
            return latest
        updates = _chunk_in(line) if _may_be_a_chunk(line) else []
        name = str(updates[0].response_id) if updates and updates[0].response_id else None
        if latest and name is None and not line.rstrip().endswith(("}", ")")):
            return latest  # framing, or what is left of a damaged chunk
        stream = self._by_id.get(name) if name else None
        if stream is None or any(each.index in stream.finished and _adds_text(each) for each in updates):
            stream = _Stream(name)
            self._waiting.append(stream)
            if name:
                self._by_id[name] = stream
        stream.finished |= {each.index for each in updates if each.finish_reason}
        self._latest = stream
        return stream

    def _released(self, number: int) -> Iterator[tuple[int, str]]:
        while self._waiting:
            first = self._waiting[0]
            while first.lines:
                self._held -= len(first.lines[0][1])
                yield first.lines.popleft()
            if not first.is_over(number) and self._held < _HELD_CHARACTERS:
                return
            self._waiting.popleft()
            if first.id and self._by_id.get(first.id) is first:
                del self._by_id[first.id]
            if first is self._latest:
                self._latest = None


def _may_be_a_chunk(line: str) -> bool:
    return _SIGNS_OF_A_CHUNK.finds(line[:_CHUNK_CHARACTERS])


def _goes_on(line: str, name: str) -> bool:
    """Whether the line has the stream ID `name` and no finish reason. This spares parsing most lines."""
    return (f'"{name}"' in line or f"'{name}'" in line) and not _ENDS.search(line)


def _chunk_in(line: str) -> list[Update]:
    try:
        updates = next((updates_of(found.value) for found in Scan(line.strip())), [])
    except InputError:
        return []
    return [update for update in updates if update.partial]


def _adds_text(update: Update) -> bool:
    return bool(update.content or update.reasoning or update.tool_calls or update.opens)
