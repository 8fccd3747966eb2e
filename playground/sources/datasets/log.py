"""A log: lines that each hold a response, a chunk of a stream, or a row of a dataset."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from playground import limits
from playground.errors import InputError
from playground.sources.datasets.columns import as_row, row_responses
from playground.sources.datasets.gold_column import attach_gold, with_gold
from playground.sources.datasets.lines import DamagedLine
from playground.sources.datasets.output_column import Choice, Row, UnclearColumn, choose_outputs
from playground.sources.exchanges.gather import Outcome, read_responses
from playground.sources.paste.commands import bodies_sent, without_commands
from playground.sources.paste.literals import Damage, read_value
from playground.sources.paste.scan import Found, Scan
from playground.sources.protocols.errors import NoOutput, NoResponse, ServerError
from playground.sources.suggest import markers_in_use
from playground.trace import Trace
from playground.trace.file import is_trace_file

_UNDECODED = re.compile("[\udc80-\udcff]")
_MID_STREAM = re.compile(
    r"""["'](?:finish_reason|done|stop)["']: ?(?:null|None|[Ff]alse)|"type": ?"[\w.-]*delta"|^event:"""
)
_BROKEN = ~Damage.TRIMMED  # logs are written by programs, so any damage other than trimming makes a line an error
# matches an object that holds a list of strings and is not a saved trace
_LIST_OF_TEXTS = re.compile(r'\{(?!\s*"kind").*?": ?\[ ?"')
_LINES_TO_RECOGNISE = 200
_CHARACTERS_TO_RECOGNISE = limits.MIB // 2


class Entry(NamedTuple):
    """A response, or what is wrong with a line."""

    line: int  # where it starts
    end: int  # the line after its last
    item: Trace | ValueError
    in_columns: bool  # whether it came from a dataset row's columns, and not from a server's protocol
    record: object = None  # the data on its first line


def read_log(lines: Iterable[str], first: int = 1, choice: Choice | None = None) -> Iterator[Entry]:
    """Yields an entry for each response or bad line. All the lines of one stream make one response.

    `first` is the first line's number, and `choice` says which columns of a row hold the output.
    """
    reached = first  # the line being read; a response ends only when the next one begins
    records: dict[int, object] = {}  # by line

    def data() -> Iterator[tuple[Found, list[Trace | ValueError]]]:
        nonlocal reached
        for reached, line in enumerate(lines, first):
            for found in _data(line, reached):
                records[found.line] = found.value
                responses = row_responses(found.value, choice)
                attach_gold(responses, found.value, choice)
                yield found, responses
        reached += 1

    for in_columns, run in groupby(data(), lambda pair: bool(pair[1])):
        rows: Iterator[Outcome] = ((found.line, item) for found, items in run for item in items)
        for line, item in rows if in_columns else read_responses(found for found, _ in run):
            record = records.get(line)
            if in_columns:
                records.pop(line - 1, None)  # rows come in order, so the one before is done with
            else:
                attach_gold([item], record, choice)
            yield Entry(line, max(reached, line + 1), item, in_columns, record)


class Head:
    """The first lines of a source, and what they show of it."""

    def __init__(self, lines: Iterable[str], output_column: str | None = None) -> None:
        self._output_column = output_column
        self._lines: list[str] = []
        self.failure: ValueError | None = None  # set if the source failed while these lines were being read
        try:
            self._take(lines)
        except InputError as error:
            self.failure = error

    @cached_property
    def choice(self) -> Choice:
        choice = choose_outputs(self._rows, self._output_column if self._rows else None)
        records = [value for value in self._values if isinstance(value, dict) and not is_trace_file(value)]
        return with_gold(choice, records)

    def is_log(self, named_so: bool = False) -> bool:
        """Whether the source holds several responses, and not one stream, one response or a model's text.

        A model may answer in rows of JSON too. So a few rows with no reasoning count only with `named_so`, which means
        that the file is packed or has a suffix such as .jsonl.
        """
        if len(self._lines) < 2:
            return self._is_row_of_generations()
        text = "\n".join(self._lines)
        if len(bodies_sent(text)) > 1:  # a session in a terminal, whose commands hold the requests
            return False
        lines = without_commands(text).split("\n")
        if any(map(_is_no_line_of_a_log, lines)):
            return False
        if self._is_one_conversation():
            return False
        is_sure = named_so or self._output_column is not None or len(lines) >= _LINES_TO_RECOGNISE // 2
        responses = set()
        has_damage = False
        for line, _, item, in_columns, _ in read_log(lines, choice=self.choice):
            if isinstance(item, Trace) and "content" in item.coverage.unseen_fields and not in_columns:
                continue  # a call or a block, which is only a part of a response
            if isinstance(item, Trace | ServerError) or (in_columns and isinstance(item, NoOutput)):
                responses.add(line)
                is_sure |= not in_columns or (isinstance(item, Trace) and has_reasoning(item))
            elif lines[line - 1].startswith("{"):
                has_damage |= not isinstance(item, NoResponse) or not lines[line - 1].endswith("}")
            if is_sure and len(responses) + has_damage > 1:
                return True
        return is_sure and not responses and len(self._rows) > 1 and bool(self.choice.offered)

    def ask_if_unclear(self, name: str) -> None:
        """Raises `UnclearColumn` for rows with text in which no column is clearly the output."""
        offered = self.choice.offered
        if self._output_column is not None and not self._rows and not self.failure:
            raise InputError(f"There is no column {self._output_column:.60}: {name} is no dataset.")
        if self.choice.outputs or not offered:
            return
        if not any(isinstance(entry.item, Trace | NoOutput) for entry in read_log(self._lines, choice=self.choice)):
            question = f"Which column holds the model's output? {name} has {', '.join(offered):.400}."
            raise UnclearColumn(question, offered)

    def _take(self, lines: Iterable[str]) -> None:
        """Keeps the file's first lines, as the sample from which its layout is recognised.

        Of a streamed response, only the first chunks are kept. Otherwise one long stream would fill the whole sample.
        """
        size = 0
        held = 0
        chunks_in_a_row = 0
        for line in lines:
            size += len(line) + 1
            if line := line.lstrip("\ufeff").strip():
                is_chunk = len(line) < limits.MIB and _MID_STREAM.search(line)  # a saved trace is one huge line
                chunks_in_a_row = chunks_in_a_row + 1 if is_chunk else 0
                if chunks_in_a_row <= _LINES_TO_RECOGNISE // 8:
                    self._lines.append(line)
                    held += len(line)
            has_enough = held > _CHARACTERS_TO_RECOGNISE and len(self._lines) >= _LINES_TO_RECOGNISE // 8
            if len(self._lines) == _LINES_TO_RECOGNISE or has_enough or size > limits.TRACE_FILE_BYTES:
                return

    @cached_property
    def _values(self) -> list[object]:
        lines = (line for line in self._lines if line.startswith(("{", "[")))
        return [found.value for line in lines for found in _data(line, 1)]

    @cached_property
    def _rows(self) -> list[Row]:
        if self._output_column is not None:
            return [value for value in self._values if isinstance(value, dict)]
        return [row for row in map(as_row, self._values) if row and not is_trace_file(row)]

    def _is_one_conversation(self) -> bool:
        first = next(iter(self._values), None)
        return isinstance(first, dict) and first.get("role") in ("system", "developer", "user")

    def _is_row_of_generations(self) -> bool:
        if not self._lines or not _LIST_OF_TEXTS.match(self._lines[0]):
            return False
        if len(self._rows) != 1 or not (self.choice.has_markers or self.choice.is_users):
            return False
        columns = [self._rows[0].get(output.column) for output in self.choice.outputs]
        return any(isinstance(column, list) and len(column) > 1 for column in columns)


def _is_no_line_of_a_log(line: str) -> bool:
    """Whether the line shows that this is not a log: multi-line data, a trimmed line, a report or a model's text."""
    if line.startswith("```") or line.lower().lstrip("*# ").startswith("expected"):  # someone's report
        return True
    is_left_open = line.endswith(",") and line.count("{") > line.count("}") and "'" in line  # as pprint breaks lines
    if line in ("{", "[") or line.endswith(("={", "> {", ": {", ": [")) or is_left_open:
        return True
    return (line.startswith(("...", "…")) and line.endswith("}")) or markers_in_use().match(line) is not None


def has_reasoning(trace: Trace) -> bool:
    return bool(trace.server or markers_in_use().search(trace.text or ""))


def _data(line: str, number: int) -> list[Found]:
    if isinstance(line, DamagedLine):
        return [Found(number, InputError(line.cause))]
    if len(line) > limits.PASTE_CHARACTERS:
        return [Found(number, InputError(f"The line is over the limit of {limits.PASTE_CHARACTERS:,} characters."))]
    if not line.isascii() and _UNDECODED.search(line):
        return [Found(number, InputError("The line is not UTF-8 text."))]
    line = line.lstrip("\ufeff").strip()
    if line.startswith(('{"', '[{"')):  # nearly every line is plain JSON, which needs no search
        with suppress(InputError):
            value, end = read_value(line)
            if end == len(line) and (isinstance(value, dict) or row_responses(value)):
                return [Found(number, value)]
    scan = Scan(line, number)
    found = [Found(number, each.fault) if each.fault and each.damage & _BROKEN else each for each in scan]
    if not found and scan.other_lines:
        return [Found(number, NoResponse("The line is not a JSON object."))]
    return found
