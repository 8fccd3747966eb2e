"""The viewer's actions on a table. They also keep the table and the open row on the same lead parser."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from playground import limits
from playground.analysis.table.query import Count, Query
from playground.analysis.table.rows import Reading
from playground.errors import InputError
from playground.parsing.format import Format
from playground.service.public.policy import Policy
from playground.service.visitor.table import Table
from playground.service.visitor.visitor import Visitor
from playground.view.patches import Json
from playground.view.state import default_parsers

_SHOWN_OF_A_LINE = 20_000


def show_row(visitor: Visitor, table: Table, row: int, reading: Reading | None = None, **state: Any) -> None:
    """Shows a row's trace. A new `reading` is then applied to the whole table, unless it fails on this row."""
    trace = table.trace(row, reading)
    parser = (reading or table.reading).parser
    with visitor.screen.lock:
        view = visitor.screen.view
        is_open = visitor.table is table
        lead = [] if parser is None else [parser.name if isinstance(parser, Format) else parser]
        lanes = [*lead, *default_parsers(trace)]
        added = [name for name in view.parsers if name in view.formats or (is_open and name not in table.lanes)]
        state = {"engine": view.engine, "labels": view.labels, "opened": table.file_name} | state
        visitor.show(trace, [*dict.fromkeys(lanes + added)][: limits.LANES], table, **state)
        table.selected = row
        table.lanes = lanes
        if reading and reading != table.reading:
            table.read_again(reading)


class TableActions:
    """Each action takes the table's ID, since the table may have been replaced while the request was in flight."""

    def __init__(self, visitor: Visitor, policy: Policy) -> None:
        self._visitor = visitor
        self._policy = policy

    def table_page(self, table: str, query: Query | None = None) -> Json | None:
        shown = self._visitor.table
        return shown.page(query) if shown and shown.id == table else None

    def open_row(self, table: str, row: Count) -> None:
        show_row(self._visitor, self._table(table), row)

    def row_text(self, table: str, row: Count) -> str:
        return self._table(table).text(row)[:_SHOWN_OF_A_LINE]

    def read_table_with(self, table: str, parser: str | None) -> None:
        shown = self._table(table)
        view = self._visitor.screen.view
        lead = None if parser is None else view.definition(view.parser(self._policy.parser(parser)).name)
        show_row(self._visitor, shown, shown.selected, replace(shown.reading, parser=lead))

    def grade_against(self, table: str, column: str) -> None:
        """Makes `column` the column of gold answers. "" means no column."""
        shown = self._table(table)
        show_row(self._visitor, shown, shown.selected, shown.scored_reading(column, shown.reading.by))

    def group_scores_by(self, table: str, column: str) -> None:
        shown = self._table(table)
        shown.read_again(shown.scored_reading(shown.reading.gold, column))

    def keep_reading(self, table: str, wanted: bool) -> None:
        shown = self._table(table)
        if wanted:
            shown.read_on()
        else:
            shown.stop()

    def download_rows(self, table: str, query: Query, part: Count, scored: bool = False) -> Json:
        shown = self._table(table)
        return {"text": shown.scored_part(query, part) if scored else shown.download_part(query, part)}

    def _table(self, table_id: str) -> Table:
        table = self._visitor.table
        if table is None or table.id != table_id:
            raise InputError("That table is no longer open.")
        return table

    @contextmanager
    def _table_following_lead(self) -> Iterator[None]:
        """Reads the table again if the wrapped action changed the lead parser, or edited the lead format."""
        before = self._visitor.screen.view
        table = self._visitor.table
        yield
        with self._visitor.screen.lock:
            view = self._visitor.screen.view
            if table and table is self._visitor.table and view.trace is before.trace:
                lead = view.definition(view.parsers[0])
                if lead not in (before.definition(before.parsers[0]), table.reading.parser):
                    table.read_again(replace(table.reading, parser=lead))
