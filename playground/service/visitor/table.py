"""A visitor's table of many responses. It is read on a background thread, and rows can be used as they arrive."""

import threading
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from secrets import token_hex

from playground import limits
from playground.analysis.table.query import Query
from playground.analysis.table.rows import Reading, Row
from playground.analysis.table.scoreboard import scoreboard
from playground.analysis.table.store import RowStore
from playground.analysis.table.workers import Read, read_batches
from playground.parsing.format import Format
from playground.service.public.policy import Policy
from playground.service.visitor.activity import explain_failure
from playground.sources.conversations.linking import Linker
from playground.sources.datasets.dataset import Batch, Dataset, title_of
from playground.sources.datasets.gold_column import column_to_group_by, gold_name, other_columns, with_named_gold
from playground.sources.datasets.hub_dataset import Address
from playground.sources.datasets.spool import Spool
from playground.trace import Loss, Trace, TraceBuilder
from playground.view.patches import Json

Source = str | Path | Address  # a paste, an upload, or a dataset on the Hub

PAGE_ROWS = 50
_BATCHES_TO_FIND_A_RESPONSE = 5
_BATCHES_IN_A_DOWNLOAD_PART = 8


@dataclass
class _Pass:
    """One pass over the dataset with fixed settings. Changing the parser or the tokenizer starts a new pass."""

    reading: Reading
    until: int | None = None  # stop after this many batches; None reads all
    store: RowStore = field(default_factory=RowStore)
    linker: Linker = field(default_factory=Linker)
    stopping: threading.Event = field(default_factory=threading.Event)
    thread: threading.Thread | None = None
    share: float | None = None
    is_complete: bool = False
    failure: str | None = None

    @property
    def is_reading(self) -> bool:
        return self.thread is not None and self.thread.is_alive()


class Table:
    def __init__(self, source: Source, dataset: Dataset, reading: Reading, policy: Policy) -> None:
        """Reads as far as the first response. `read_on` does the rest."""
        self.id = token_hex(8)
        self.source = source
        self._dataset = dataset
        self._policy = policy
        self._spool = Spool(dataset, limits.TABLE_BYTES)
        self._pass = _Pass(
            replace(reading, keeps_text=True, scores=True, admit=policy.trace if policy.public else None)
        )
        self._edition = 0
        self._last_place: dict[int, tuple[int, int, list[Loss] | None]] = {}
        self._last_scoreboard: tuple[object, Json | None] = (None, None)  # (its inputs, the cached scoreboard)
        self.query = Query()
        self.lanes: list[str] = []  # the lanes that the open row was given, not those that the visitor added
        self.selected = self._first_response()

    @property
    def reading(self) -> Reading:
        return self._pass.reading

    @property
    def file_name(self) -> str | None:
        return None if isinstance(self.source, str) else self._dataset.name

    def read_on(self) -> None:
        if not self._pass.is_reading and not self._pass.failure:
            self._pass.until = None
            self._start()

    def stop(self) -> None:
        self._pass.stopping.set()

    def read_again(self, reading: Reading) -> None:
        """Starts a new pass with these settings. If the table was stopped, the new pass stops at the same batch."""
        before = self._pass
        until = before.store.batches if before.stopping.is_set() and not before.is_complete else before.until
        self.stop()
        self._pass = _Pass(reading, until)
        self._edition += 1
        self._start()

    def scored_reading(self, gold: str | None, by: str | None) -> Reading:
        """The current reading with these gold and group-by columns. Raises `InputError` for an unknown column."""
        choice = with_named_gold(self._dataset.choice, gold)
        return replace(self.reading, gold=gold, by=column_to_group_by(choice, by) if by else None)

    def trace(self, row: int, reading: Reading | None = None) -> Trace:
        number, place, losses = self._place_of(row)
        line, trace = (reading or self.reading).trace(self._spool[number], place)
        TraceBuilder(trace).describe(title=title_of(trace, f"{self._dataset.unit} {line:,}"))
        if losses is not None:
            TraceBuilder(trace).set_request(losses=losses)
        return self._policy.trace(trace)

    def text(self, row: int) -> str:
        self._pass.store.place_of(row)  # raises if the row has not been read yet
        return self._pass.store.text(row)

    def state(self) -> Json:
        """The small part of the table's state that goes with each update. The viewer fetches rows with `page`."""
        parser = self.reading.parser
        name = parser.name if isinstance(parser, Format) else parser
        return {"id": self.id, "edition": self._edition, "selected": self.selected, "parser": name}

    def page(self, query: Query | None) -> Json:
        """One page of rows, with the totals, histogram and scores. None repeats the last query, as after a reload."""
        current = self._pass
        query = query or self.query
        is_reading = current.is_reading  # read before the rows, or we could report "complete" without the last ones
        store = current.store
        count = store.count(query)
        last_page = max(count - 1, 0) // PAGE_ROWS
        query = query.model_copy(update={"page": min(query.page, last_page)})
        self.query = query
        ending = "complete" if current.is_complete else "stopped"
        return {
            "name": self._dataset.name,
            "unit": self._dataset.unit,
            "columnsRead": self._dataset.columns_read,
            "columnsOffered": self._dataset.columns_offered,
            "lengthUnit": current.reading.length_unit,
            "status": "reading" if is_reading else ending,
            "share": current.share,
            "failure": current.failure,
            "total": store.rows,
            "totals": dict(store.totals.most_common()),
            "histogram": store.histogram(query)._asdict(),
            "query": query.model_dump(),
            "count": count,
            "pageRows": PAGE_ROWS,
            "emptyColumns": sorted(store.empty_columns),
            "gold": gold_name(with_named_gold(self._dataset.choice, current.reading.gold)),
            "otherColumns": other_columns(self._dataset.choice),
            "by": current.reading.by,
            "scores": self._scoreboard(store, query),
            "rows": [row._asdict() for row in store.page(query, PAGE_ROWS)],
        }

    def download_part(self, query: Query, part: int) -> str | None:
        """One part of a download: the source lines of the filtered rows in a few batches. None after the last part."""
        store = self._pass.store
        first = part * _BATCHES_IN_A_DOWNLOAD_PART
        if first >= store.batches:
            return None
        ranges = store.line_ranges(query, range(first, first + _BATCHES_IN_A_DOWNLOAD_PART))
        lines = []
        for number, own in groupby(ranges, itemgetter(0)):
            batch = self._spool[number]
            lines += [line for _, start, end in own for line in batch.lines[start - batch.first : end - batch.first]]
        return "".join(f"{line}\n" for line in lines if line.strip())

    def scored_part(self, query: Query, part: int) -> str | None:
        """One part of a scored download: a JSON line for each filtered row in a batch. None after the last part.

        The batch is graded again, because the store does not keep the source's columns.
        """
        current = self._pass
        if part >= current.store.batches:
            return None
        places = current.store.places(query, part)
        if not places:
            return ""
        reading = replace(current.reading, diagnoses=False, keeps_text=False, keeps_fields=True)
        with self._policy.table_turn():
            rows = reading.rows(self._spool[part])
        return "".join(rows[place].scored_line for place in places)

    def _scoreboard(self, store: RowStore, query: Query) -> Json | None:
        """The scoreboard, cached so that paging and sorting do not compute it again."""
        basis = (store, store.rows, query.mark, query.search, query.lengths, query.group)
        known_basis, board = self._last_scoreboard
        if basis != known_basis:
            board = scoreboard(store, query)
            self._last_scoreboard = (basis, board)
        return board

    def _place_of(self, row: int) -> tuple[int, int, list[Loss] | None]:
        """The row's batch, its index in the batch, and its losses.

        The last result is cached, and holds for every pass. So the open row stays available before a new pass has
        reached it.
        """
        if row not in self._last_place:
            store = self._pass.store
            self._last_place = {row: (*store.place_of(row), store.losses_of(row))}
        return self._last_place[row]

    def _first_response(self) -> int:
        current = self._pass
        fault = None
        for batch, rows in self._rows(current, _BATCHES_TO_FIND_A_RESPONSE):
            self._add(current, batch, rows)
            if (found := current.store.first_readable()) is not None:
                return found
            fault = fault or next(((row.line, row.fault or "") for row in rows), None)
        raise self._dataset.refusal(fault)

    def _start(self) -> None:
        self._pass.stopping.clear()
        self._pass.thread = threading.Thread(target=self._read, args=[self._pass], name="table", daemon=True)
        self._pass.thread.start()

    def _read(self, current: _Pass) -> None:
        try:
            with closing(self._rows(current, current.until)) as read:
                for batch, rows in read:
                    self._add(current, batch, rows)
                    if current.stopping.is_set():
                        return
            current.is_complete = current.store.batches != current.until
        except Exception as error:
            current.failure = explain_failure(error)

    def _rows(self, current: _Pass, until: int | None) -> Read:
        first = current.store.batches
        batches = islice(self._spool.batches(first), None if until is None else until - first)
        with closing(read_batches(batches, current.reading, self._policy.table_cores, current.linker)) as read:
            while True:
                with self._policy.table_turn():
                    done = next(read, None)
                if done is None:
                    return
                yield done

    def _add(self, current: _Pass, batch: Batch, rows: list[Row]) -> None:
        most = self._policy.table_rows
        room = most - current.store.rows
        if len(rows) > room:
            current.failure = f"The rest is past the limit of {most:,} rows for a table."
            current.stopping.set()
        current.store.add(rows[:room])
        current.share = batch.share
