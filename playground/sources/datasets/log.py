"""A log: lines that each hold a response, a chunk of a stream, or a row of a dataset."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple, TextIO

from playground import limits
from playground.sources.datasets.columns import row_responses
from playground.sources.exchanges.gather import Outcome, read_responses
from playground.sources.paste.commands import without_commands
from playground.sources.paste.literals import read_value
from playground.sources.paste.mending import Damage
from playground.sources.paste.scan import Found, Scan
from playground.sources.protocols.errors import NoResponse, ServerError
from playground.sources.suggest import markers_in_use
from playground.trace import Trace

_UNDECODED = re.compile("[\udc80-\udcff]")
_MID_STREAM = re.compile(
    r"""["'](?:finish_reason|done|stop)["']: ?(?:null|None|[Ff]alse)|"type": ?"[\w.-]*delta"|^event:"""
)
_BROKEN = ~Damage.TRIMMED  # a program wrote the log, so a line that needs more mending than that is damaged
_LINES_TO_RECOGNISE = 200


class Entry(NamedTuple):
    """A response, or what is wrong with a line."""

    line: int  # where it starts
    end: int  # the line after its last
    item: Trace | ValueError
    in_columns: bool  # it is from a row of a dataset, and in no server's protocol


def read_log(lines: Iterable[str], first: int = 1) -> Iterator[Entry]:
    """The lines of one stream are one response."""
    reached = first  # a response is known to have ended only once the next has begun

    def data() -> Iterator[tuple[Found, list[Trace | ValueError]]]:
        nonlocal reached
        for reached, line in enumerate(lines, first):
            for found in _data(line, reached):
                yield found, row_responses(found.value)
        reached += 1

    for in_columns, run in groupby(data(), lambda pair: bool(pair[1])):
        rows: Iterator[Outcome] = ((found.line, item) for found, items in run for item in items)
        for line, item in rows if in_columns else read_responses(found for found, _ in run):
            yield Entry(line, max(reached, line + 1), item, in_columns)


def is_log(lines: Iterable[str], named_so: bool = False) -> bool:
    """Whether these lines hold several responses, and not one stream, one response or a model's text.

    A model may answer in rows of JSON too. So a few rows with no reasoning count only in a file that is `named_so`.
    """
    head = _head(lines)
    if len(head) < 2:
        return False
    head = without_commands("\n".join(head)).split("\n")
    if any(line in ("{", "[") or line.endswith(": [") or markers_in_use().match(line) for line in head):
        return False
    responses, has_damage, is_sure = set(), False, named_so or len(head) >= _LINES_TO_RECOGNISE // 2
    for line, _, item, in_columns in read_log(head):
        if isinstance(item, Trace | ServerError):
            responses.add(line)
            is_sure |= not in_columns or (isinstance(item, Trace) and has_reasoning(item))
        elif head[line - 1].startswith("{"):
            has_damage |= not isinstance(item, NoResponse) or not head[line - 1].endswith("}")
        if is_sure and len(responses) + has_damage > 1:
            return True
    return False


def text_lines(text: TextIO) -> Iterator[str]:
    """A line past the limit is cut there, so that it spoils no other."""
    while line := text.readline(limits.PASTE_CHARACTERS + 1):
        yield line.removesuffix("\n")
        while line and not line.endswith("\n"):
            line = text.readline(limits.MIB)


def has_reasoning(trace: Trace) -> bool:
    return bool(trace.server or markers_in_use().search(trace.text or ""))


def _head(lines: Iterable[str]) -> list[str]:
    """The first lines, less the middle of any stream, so that they reach past it however long it is."""
    head: list[str] = []
    size = chunks_in_a_row = 0
    for line in lines:
        size += len(line) + 1
        if line := line.lstrip("\ufeff").strip():
            is_chunk = len(line) < limits.MIB and _MID_STREAM.search(line)  # a saved trace is one huge line
            chunks_in_a_row = chunks_in_a_row + 1 if is_chunk else 0
            head += [line] * (chunks_in_a_row <= _LINES_TO_RECOGNISE // 8)
        if len(head) == _LINES_TO_RECOGNISE or size > limits.TRACE_FILE_BYTES:
            break
    return head


def _data(line: str, number: int) -> list[Found]:
    if len(line) > limits.PASTE_CHARACTERS:
        return [Found(number, ValueError(f"The line is over the limit of {limits.PASTE_CHARACTERS:,} characters."))]
    if not line.isascii() and _UNDECODED.search(line):
        return [Found(number, ValueError("The line is not UTF-8 text."))]
    line = line.lstrip("\ufeff").strip()
    if line.startswith(('{"', '[{"')):  # nearly every line is plain JSON, which needs no search
        with suppress(ValueError):
            value, end = read_value(line)
            if end == len(line) and (isinstance(value, dict) or row_responses(value)):
                return [Found(number, value)]
    scan = Scan(line, number)
    found = [Found(number, each.fault) if each.fault and each.damage & _BROKEN else each for each in scan]
    return found or [Found(number, NoResponse("The line is not a JSON object."))] * bool(scan.other_lines)
