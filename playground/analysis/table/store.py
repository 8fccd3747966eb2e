"""A table's rows in a temporary SQLite file, which sorts, filters and searches them in flat memory."""

import json
import re
import sqlite3
import threading
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

from playground.analysis.findings.finding import news_in
from playground.analysis.scoring.scores import Score
from playground.analysis.table.query import DAMAGED, FAILED, FAULTY, SOUND, STATES, UNKNOWN, Query
from playground.analysis.table.rows import Row
from playground.analysis.thought.grading import Grade
from playground.errors import InputError
from playground.sources.conversations.linking import Placing
from playground.trace import Loss

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE rows (
        id INTEGER PRIMARY KEY, batch, place, first_line, end_line, spoiled, findings, marks,
        line, title, reasoning, answer, finish_reason, model, fault, doubt,
        grade, value, gold, question, score_group, is_undecided, conversation, turn, losses
    );
    CREATE INDEX rows_by_batch ON rows (batch);
    CREATE TABLE texts (id INTEGER PRIMARY KEY, text);
    CREATE TABLE hits (id INTEGER PRIMARY KEY);
"""
_LABEL_CHARACTERS = 120
_EXCERPT_CHARACTERS = 200
_BEFORE_A_HIT = 30
_MOST_BINS = 32


class Listed(NamedTuple):
    id: int
    marks: list[str]
    line: int
    title: str | None
    reasoning: int | None
    answer: int | None
    finish_reason: str | None
    model: str | None
    fault: str | None
    doubt: str | None  # why its verdict is unknown
    grade: Grade | None
    value: str | None
    gold: str | None
    conversation: int | None
    turn: int | None
    excerpt: tuple[str, str, str]  # the text before the search match, the match, and the text after


class Histogram(NamedTuple):
    width: int
    bins: list[tuple[int, int]]  # for each bin: (rows, faulty rows)
    is_open_ended: bool  # the last bin also holds everything longer


class RowStore:
    """Stores a table's rows, and answers queries on them. Thread-safe. A row's ID is its index in the dataset."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)  # with no name, SQLite deletes the file itself
        weakref.finalize(self, self._db.close)
        self._db.executescript(_SCHEMA)
        self._lock = threading.RLock()
        self._searched = ("", 0)  # what the `hits` table is for: (search text, number of rows searched)
        self.rows = 0
        self.batches = 0
        self.totals: Counter[str] = Counter()  # the number of rows with each mark
        # optional columns that no row has filled yet
        self.empty_columns = {"finish_reason", "model", "grade", "conversation"}

    def add(self, rows: list[Row]) -> None:
        """Stores the rows of the next batch."""
        marks = [_marks(row) for row in rows]
        spoiled = {row.start for row, own in zip(rows, marks, strict=True) if own[0] != SOUND}
        ends = {row.start: row.end for row in rows}
        with self._using() as db:
            for place, row in enumerate(rows):
                row_id = self.rows + place
                where = {"id": row_id, "batch": self.batches, "place": place, "spoiled": row.start in spoiled}
                lines = {"first_line": row.start, "end_line": ends[row.start]}
                cells = where | lines | _cells(row, marks[place]) | _placing_cells(row.placing)
                slots = ", ".join("?" for _ in cells)
                db.execute(f"INSERT INTO rows ({', '.join(cells)}) VALUES ({slots})", [*cells.values()])
                db.execute("INSERT INTO texts VALUES (?, ?)", (row_id, row.text.encode(errors="replace")))
                # The conversation column counts as filled only once some row continues an earlier one.
                filled = cells | {"conversation": row.placing and row.placing.continues}
                self.empty_columns = {name for name in self.empty_columns if not filled.get(name)}
            self.rows += len(rows)
            self.batches += 1
            self.totals = self.totals + Counter(mark for own in marks for mark in own)

    def place_of(self, row_id: int) -> tuple[int, int]:
        """The number of the row's batch, and the row's index in that batch."""
        with self._using() as db:
            place = db.execute("SELECT batch, place FROM rows WHERE id = ?", (row_id,)).fetchone()
        if place is None:
            raise InputError("That row has not been read yet.")
        return place[0], place[1]

    def losses_of(self, row_id: int) -> list[Loss] | None:
        """What the row's history lost from earlier replies. It is stored because those may be in other batches."""
        with self._using() as db:
            (losses,) = db.execute("SELECT losses FROM rows WHERE id = ?", (row_id,)).fetchone()
        return None if losses is None else [Loss(**fields) for fields in json.loads(losses)]

    def first_readable(self) -> int | None:
        with self._using() as db:
            row_id: int | None = db.execute("SELECT min(id) FROM rows WHERE fault IS NULL").fetchone()[0]
        return row_id

    def count(self, query: Query) -> int:
        with self._using() as db:
            where, values = self._filter(query)
            return int(db.execute(f"SELECT count(*) FROM rows WHERE {where}", values).fetchone()[0])

    def page(self, query: Query, size: int) -> list[Listed]:
        sort = "line" if query.sort in self.empty_columns else query.sort
        order = f"{sort} IS NULL, {sort} {'DESC' if query.descending else 'ASC'}, id"
        columns = "id, marks, line, title, reasoning, answer, finish_reason, model, fault, doubt, grade, value, gold"
        columns += ", conversation, turn"
        with self._using() as db:
            where, values = self._filter(query)
            sql = f"SELECT {columns} FROM rows WHERE {where} ORDER BY {order} LIMIT ? OFFSET ?"
            found = db.execute(sql, (*values, size, query.page * size)).fetchall()
            rows = ((id, marks.split(), *facts, _excerpt(self.text(id), query.search)) for id, marks, *facts in found)
            return [*map(Listed._make, rows)]

    def scores(self, query: Query) -> list[Score]:
        """The scores of the filtered rows that have a gold answer."""
        columns = "grade, value, gold, question, reasoning, score_group, is_undecided"
        with self._using() as db:
            where, values = self._filter(query)
            found = db.execute(f"SELECT {columns} FROM rows WHERE grade IS NOT NULL AND {where}", values)
            return [*map(Score._make, found)]

    def places(self, query: Query, batch: int) -> list[int]:
        """The indexes, within one batch, of the rows that pass the filter."""
        with self._using() as db:
            where, values = self._filter(query)
            sql = f"SELECT place FROM rows WHERE batch = ? AND {where} ORDER BY id"
            return [place for (place,) in db.execute(sql, (batch, *values))]

    def text(self, row_id: int) -> str:
        with self._using() as db:
            return str(db.execute("SELECT text FROM texts WHERE id = ?", (row_id,)).fetchone()[0].decode())

    def histogram(self, query: Query) -> Histogram:
        """A histogram of reasoning lengths, over the rows that pass every filter but the one on length.

        The axis does not change with the filters: it covers all rows except the longest 1%.
        """
        with self._using() as db:
            longest = "SELECT reasoning FROM rows WHERE fault IS NULL ORDER BY reasoning DESC LIMIT ?"
            lengths = db.execute(longest, (self.rows // 100 + 1,)).fetchall() or [(0,)]
            width, bins = _bins_up_to(lengths[-1][0])
            where, values = self._filter(query.model_copy(update={"lengths": None}))
            sql = f"""SELECT min(reasoning / ?, ?), count(*), sum(instr(marks, ' {FAULTY} ') > 0)
                FROM rows WHERE fault IS NULL AND {where} GROUP BY 1"""
            counts = {bin: (rows, warned) for bin, rows, warned in db.execute(sql, (width, bins - 1, *values))}
        return Histogram(width, [counts.get(bin, (0, 0)) for bin in range(bins)], lengths[0][0] >= width * bins)

    def line_ranges(self, query: Query, batches: range) -> list[tuple[int, int, int]]:
        """(batch, first line, end line) for the filtered rows, in the source's order.

        Lines that hold several responses are listed once, and count as sound only if all of those responses are.
        """
        with self._using() as db:
            where, values = self._filter(query)
            sql = f"""SELECT DISTINCT batch, first_line, end_line FROM rows
                WHERE batch >= ? AND batch < ? AND NOT (? AND spoiled) AND {where} ORDER BY first_line"""
            return db.execute(sql, (batches.start, batches.stop, query.mark == SOUND, *values)).fetchall()

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except sqlite3.OperationalError as error:
            raise InputError(f"The rows cannot be kept in the temporary folder: {error}.") from None

    def _filter(self, query: Query) -> tuple[str, list[Any]]:
        low, high = query.lengths or (None, None)
        mark = f" {_storable(query.mark)} " if query.mark else None
        tests = {"instr(marks, ?)": mark, "reasoning >= ?": low, "reasoning < ?": high}
        tests |= {"grade = ?": query.grade, "score_group = ?": query.group and _storable(query.group)}
        used = {test: value for test, value in tests.items() if value is not None}
        if query.search:
            self._search(query.search)
        return " AND ".join(["id IN hits" if query.search else "1", *used]), [*used.values()]

    def _search(self, text: str) -> None:
        """Fills the `hits` table with the rows that contain `text`, ignoring case.

        SQLite's LIKE ignores case only in ASCII. Repeating a search reads only the rows added since.
        """
        needle = text.casefold()
        before, searched = self._searched
        if needle != before:
            self._db.execute("DELETE FROM hits")
            searched = 0
        self._db.create_function("has_needle", 1, lambda data: needle in data.decode().casefold())
        self._db.execute("INSERT INTO hits SELECT id FROM texts WHERE id >= ? AND has_needle(text)", (searched,))
        self._searched = needle, self.rows


def _cells(row: Row, marks: list[str]) -> dict[str, Any]:
    is_unknown = row.verdict is not None and row.verdict.state == UNKNOWN
    cells = {
        "findings": STATES.index(marks[0]) * 1_000 + len(marks),  # sorts by state, then by number of findings
        "marks": f" {' '.join(marks)} ",
        "line": row.line,
        "title": _label(row.title),
        "reasoning": row.reasoning,
        "answer": row.answer,
        "finish_reason": _label(row.finish_reason),
        "model": _label(row.model),
        "fault": row.fault and _storable(row.fault),
        "doubt": row.verdict.headline if row.verdict and is_unknown else None,
    }
    if row.score is None:
        return cells
    return cells | {
        "grade": row.score.grade,
        "value": _label(row.score.value),
        "gold": _label(row.score.gold),
        "question": row.score.question,
        "score_group": row.score.group,
        "is_undecided": row.score.is_undecided,
    }


def _placing_cells(placing: Placing | None) -> dict[str, Any]:
    if placing is None:
        return {}
    losses = None if placing.losses is None else json.dumps([vars(loss) for loss in placing.losses])
    return {"conversation": placing.conversation, "turn": placing.turn, "losses": losses}


def _marks(row: Row) -> list[str]:
    if row.verdict is None:
        return [FAILED if row.has_failed else DAMAGED]
    return [
        row.verdict.state,
        *dict.fromkeys(f"{finding.severity}:{finding.code}" for finding in news_in(row.findings)),
    ]


def _storable(text: str) -> str:
    """The text with lone surrogates replaced by "?". JSON can contain them, and SQLite refuses them."""
    return text.encode(errors="replace").decode()


def _label(text: str | None) -> str | None:
    return text and _storable(text[:_LABEL_CHARACTERS])


def _excerpt(text: str, search: str) -> tuple[str, str, str]:
    hit = re.search(re.escape(search), text, re.IGNORECASE) if search else None
    start, end = hit.span() if hit else (0, 0)
    before = f"…{text[start - _BEFORE_A_HIT : start]}" if start > _BEFORE_A_HIT else text[:start]
    return before, text[start:end], text[end : end + _EXCERPT_CHARACTERS]


def _bins_up_to(length: int) -> tuple[int, int]:
    """A round bin width (1, 2, 5, 10, ...), and the number of such bins needed to cover `length`."""
    widths = (step * 10**power for power in count() for step in (1, 2, 5))
    width = next(width for width in widths if length < width * _MOST_BINS)
    return width, length // width + 1
