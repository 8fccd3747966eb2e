"""Settling every row of a dataset: at the same budgets, in batches, and saving each row as it is done."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, Protocol

from playground import limits
from playground.errors import InputError
from playground.files import require_writable
from playground.generation.job import Job
from playground.generation.run import Run
from playground.generation.subject import thought_of
from playground.models.progress import Progress, time_range
from playground.settling.batch import BatchJob, BatchRun, NothingToRun
from playground.settling.budgets import BudgetTotals, SettledRow, choose_budgets, did_not_think, settled_row
from playground.settling.job import SettleJob, check_sizes, settle_job
from playground.sources.conversations.history import question_of
from playground.trace import Trace, TraceBuilder
from playground.trace.file import KIND, dump_trace, is_trace_file
from playground.trace.load import load_trace
from playground.wording import counted

_THOUGHTS_IN_A_BATCH = 16  # enough to fill the runner several times, and few enough to hold as tokens
_CHARACTERS_IN_A_TOKEN = 3.5  # a rough figure, used only to choose budgets and for the estimate
_OUR_LINE = json.dumps({"kind": KIND}, separators=(",", ":"))[:-1].encode()


class Starter(Protocol):
    """A local runtime or a server."""

    def start(self, job: Job) -> Run: ...


class _Row(NamedTuple):
    number: int
    job: SettleJob
    characters: int  # of its thought
    digest: str


class DatasetRun:
    """Settles the rows of a dataset. If it is stopped, `done` and the file `out` hold the rows finished so far."""

    def __init__(
        self,
        traces: Iterable[Trace],
        out: Path | None = None,
        points: int = limits.SETTLE_POINTS,
        on_settled: Callable[[int, Trace], None] = lambda number, trace: None,
        **options: Any,
    ) -> None:
        """`options` are those of `settle_job`. `on_settled` gets each row's number, and its trace with the answers."""
        check_sizes(points, options.get("answer_tokens"))
        if out:
            require_writable(out)
        self.done: list[SettledRow] = []
        self._left_out: dict[int, str] = {}
        self._unthinking: dict[int, Trace] = {}  # these count last, or they would outweigh the rest of a stopped job
        self._out = out
        self._on_settled = on_settled
        self._seconds = 0.0
        self._characters_run = 0
        self._waiting = {row.number: row for row in self._rows(traces, points, options)}
        if not self._waiting:
            raise self._refusal()
        self.model = next(iter(self._waiting.values())).job.model
        lengths = [row.characters / _CHARACTERS_IN_A_TOKEN for row in self._waiting.values()]
        self._budgets = choose_budgets(median(lengths), max(lengths), points - 1)
        self._characters_left = sum(row.characters for row in self._waiting.values())
        if out and out.is_file():
            self._resume(out)

    def totals(self, engine: str | None = None) -> BudgetTotals:
        return BudgetTotals(self.done, self._left_out, len(self._waiting) + len(self._unthinking), engine)

    def _rows(self, traces: Iterable[Trace], points: int, options: dict[str, Any]) -> Iterator[_Row]:
        for number, trace in enumerate(traces, 1):
            try:
                job = settle_job(replace(trace, settling=None), points, **options)
            except InputError as error:
                if did_not_think(trace):
                    self._unthinking[number] = replace(trace, settling=None)
                else:
                    self._left_out[number] = str(error)
                continue
            options = options | {"model": job.model}  # one model answers for every row
            split = thought_of(trace, job.settings.parser).split
            asked = [trace.request.messages, trace.prompt.text, split.reasoning, split.answer, repr(job.options)]
            digest = blake2b(json.dumps([*asked, job.model], default=str).encode(), digest_size=8).hexdigest()
            yield _Row(number, job, len(split.reasoning), digest)

    def _refusal(self) -> InputError:
        if not self._left_out:
            return InputError("No row has reasoning to cut short.")
        number, why = min(self._left_out.items())
        return InputError(f"No row can be settled. Trace {number}: {why}")

    def _resume(self, out: Path) -> None:
        numbers: dict[str | None, list[int]] = defaultdict(list)  # of the rows that are alike, the last first
        for number, row in reversed(self._waiting.items()):
            numbers[row.digest].append(number)
        for number, trace in reversed(self._unthinking.items()):
            numbers[_exchange(trace)].append(number)
        for trace in _saved_traces(out):
            alike = numbers[trace.settling.source if trace.settling else _exchange(trace)]
            if not alike:
                raise InputError(f"{out} holds other rows, or those of another model or options. Name another file.")
            number = alike.pop()
            given = self._waiting[number].job.parent if trace.settling else self._unthinking[number]
            assert given is not None
            TraceBuilder(trace).set_request(gold=given.gold)  # the gold answer may have been corrected since
            self._count(number, trace)

    def run(self, runtime: Starter) -> Generator[Progress, None, None]:
        if self._waiting:
            yield from self._run_waiting(runtime)
        for number, trace in list(self._unthinking.items()):
            self._keep(number, trace)

    def _run_waiting(self, runtime: Starter) -> Generator[Progress, None, None]:
        rows = list(self._waiting.values())
        characters = self._characters_left
        tokens = int(float(f"{characters / _CHARACTERS_IN_A_TOKEN:.2g}"))
        earlier = f" {counted(len(self.done), 'row')} had been done." if self.done else ""
        size = f"{counted(len(rows), 'row')} to settle, of about {tokens:,} tokens."
        yield Progress("estimate", detail=size + earlier)

        # A row of the usual length goes first and alone, so that an estimate of the time comes soon.
        usual = sorted(rows, key=lambda row: row.characters)[len(rows) // 2]
        rows.remove(usual)
        has_estimate = False
        with closing(self._run_batch(runtime, [usual])) as events:
            for progress in events:
                if progress.seconds is None:
                    yield progress
                    continue
                has_estimate = True
                least, most = (seconds * characters / usual.characters for seconds in progress.seconds)
                yield Progress("estimate", detail=f"On this CPU they should take {time_range(least, most)}.")
        if rows and self._characters_run and not has_estimate:
            yield Progress("estimate", detail=f"At the pace of the first row, the rest takes {self._time_left()}.")
        for first in range(0, len(rows), _THOUGHTS_IN_A_BATCH):
            with closing(self._run_batch(runtime, rows[first : first + _THOUGHTS_IN_A_BATCH])) as events:
                # A last batch of one row makes an estimate of its own, which would read as that of the whole job.
                yield from (progress for progress in events if progress.stage != "estimate")
        if not self.done:
            raise self._refusal()

    def _run_batch(self, runtime: Starter, rows: list[_Row]) -> Generator[Progress, None, None]:
        jobs = tuple(replace(row.job, options=replace(row.job.options, budgets=self._budgets)) for row in rows)
        try:
            run = runtime.start(BatchJob(jobs[0].model, jobs[0].precision, jobs=jobs))
        except NothingToRun as error:
            self._leave_out(rows, error.refusals)
            return
        assert isinstance(run, BatchRun)
        self._leave_out(rows, run.refusals)
        try:
            for event in run:
                self._keep_finished(run, rows)
                if isinstance(event, Progress) and event.stage != "prefill":
                    yield event
                    continue
                total = len(self.done) + len(self._waiting)
                detail = f"Rows: {len(self.done):,} of {total:,}."
                if self._characters_run and self._waiting:
                    detail += f" The rest takes {self._time_left()}."
                if isinstance(event, Progress):  # a CPU may read for minutes before a batch's first row is done
                    detail += f" {event.detail}"
                yield Progress("settle", len(self.done), total, detail)
        finally:
            run.close()
            self._keep_finished(run, rows)
        self._seconds += run.seconds
        self._characters_run += sum(row.characters for place, row in enumerate(rows) if place not in run.refusals)
        if run.error:
            raise InputError(run.error)

    def _time_left(self) -> str:
        seconds = self._seconds / self._characters_run * self._characters_left
        return time_range(seconds, seconds)

    def _leave_out(self, rows: list[_Row], refusals: dict[int, str]) -> None:
        for place, why in refusals.items():
            self._left_out[rows[place].number] = why
            self._stop_waiting(rows[place].number)

    def _stop_waiting(self, number: int) -> None:
        if row := self._waiting.pop(number, None):
            self._characters_left -= row.characters

    def _keep_finished(self, run: BatchRun, rows: list[_Row]) -> None:
        for place, trace in run.take_finished().items():
            assert trace.settling is not None
            TraceBuilder(trace).settle(replace(trace.settling, source=rows[place].digest))
            self._keep(rows[place].number, trace)

    def _keep(self, number: int, trace: Trace) -> None:
        if self._out:
            _append(self._out, dump_trace(trace))
        self._count(number, trace)

    def _count(self, number: int, trace: Trace) -> None:
        self.done.append(settled_row(number, trace))
        self._stop_waiting(number)
        self._unthinking.pop(number, None)
        self._on_settled(number, trace)


def _exchange(trace: Trace) -> str:
    """Tells apart the rows that have no early answers, and so no digest."""
    return json.dumps([question_of(trace), thought_of(trace).split.answer])


def _append(path: Path, line: str) -> None:
    try:
        with path.open("ab") as file:
            file.write(line.encode())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _saved_traces(path: Path) -> Iterator[Trace]:
    """Yields the traces that an earlier run saved. A half-written last line is truncated from the file."""
    foreign = InputError(f"{path} exists, and is not what `settle` saved of these rows. Name another file.")
    whole_lines = 0  # their size in bytes
    with path.open("rb") as file:
        for line in file:
            if not line.endswith(b"\n") and _is_torn(line):
                os.truncate(path, whole_lines)
                return
            try:
                data = json.loads(line)
            except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
                raise foreign from None
            if not is_trace_file(data) or not line.endswith(b"\n"):
                raise foreign
            yield load_trace(data)
            whole_lines += len(line)


def _is_torn(line: bytes) -> bool:
    """Whether the line is a half-written trace of ours. Valid JSON that only lacks its newline must not be cut."""
    try:
        json.loads(line)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
        return line.startswith(_OUR_LINE[: len(line)])
    return False
