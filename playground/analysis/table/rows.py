"""One row for each response of a batch: its findings, lengths and score, or why it could not be read."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from operator import attrgetter
from typing import Any, NamedTuple

from playground import limits
from playground.analysis.findings.diagnose import diagnosis_of
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.verdict import Verdict
from playground.analysis.scoring.scores import Score, own_fields, score_of, scored_row
from playground.analysis.thought.formulas import FormulaComparer
from playground.analysis.thought.grading import checked_gold, graded
from playground.collector import collector_paused
from playground.errors import InputError
from playground.hub import load_vocabulary
from playground.lanes import find_parser, lead_lane
from playground.parsing.format import Format
from playground.parsing.lane import Lane, TokenIndex
from playground.sources.conversations.history import question_of
from playground.sources.conversations.linking import Exchange, Linker, Placing, exchange_of
from playground.sources.datasets.columns import turns_read
from playground.sources.datasets.dataset import Batch
from playground.sources.datasets.gold_column import Fields, with_named_gold
from playground.sources.datasets.log import Entry
from playground.sources.protocols.errors import NoOutput
from playground.sources.protocols.update import fields_of
from playground.sources.read import Attachments
from playground.templates.training import Training
from playground.trace import Trace, TraceBuilder

_SETS_IN_A_BATCH = 3  # a batch's time limit for comparing formulas is that of this many sets of samples


class Row(NamedTuple):
    line: int
    # The range of lines that hold the response, with `end` exclusive. Responses on one line, or the choices of one
    # stream, share a range.
    start: int
    end: int
    title: str | None = None  # distinguishes responses that share their lines
    findings: tuple[Finding, ...] = ()
    fault: str | None = None  # why the response could not be read
    reasoning: int | None = None  # its length: in tokens if a tokenizer is given, or else in characters
    answer: int | None = None
    finish_reason: str | None = None
    model: str | None = None
    text: str = ""
    has_failed: bool = False  # the line is valid, but records a request that gave no output
    verdict: Verdict | None = None  # None if `fault` is set, or if `Reading.diagnoses` is off
    score: Score | None = None  # None without a gold answer
    fields: Fields | None = None  # the source's own columns, if `Reading.keeps_fields` is on
    exchange: Exchange | None = None  # `Reading.linked` replaces this with `placing`
    placing: Placing | None = None

    @property
    def scored(self) -> Fields:
        return scored_row(self.fields or {}, self.line, self.title, self.score)

    @property
    def scored_line(self) -> str:
        return f"{json.dumps(self.scored, default=str)}\n"


class _Lines(NamedTuple):
    """The first fields of a `Row`, which say where its response is."""

    line: int
    start: int
    end: int


@dataclass(frozen=True)
class Reading:
    """The settings for reading a dataset, and the methods that make its rows. It is pickled for the workers."""

    parser: str | Format | None = None  # by default, the one that fits each row
    prompt: str | None = None
    tokenizer: str | None = None
    thinking: bool | None = None
    engine: str | None = None
    keeps_text: bool = False
    admit: Callable[[Trace], object] | None = None  # raises for a trace that may not be read
    tools: list[dict[str, Any]] | None = None
    gold: str | None = None  # the column of gold answers: None to detect it, "" for no column
    gold_answer: str | None = None  # a single gold answer for all rows
    by: str | None = None  # the column that scores are grouped by
    diagnoses: bool = True
    scores: bool = False
    keeps_fields: bool = False
    training: Training | None = None  # the chat template that the rows will be trained with

    def check(self) -> None:
        """Raises now for a bad setting, which would otherwise fail again in every row."""
        self._trace_maker()
        checked_gold(self.gold_answer)
        if self.parser is not None:
            find_parser(self.parser, Trace())

    @property
    def starts_engine(self) -> bool:
        return self.parser is not None and find_parser(self.parser, Trace()).runs_in_worker

    @property
    def length_unit(self) -> str:
        return "token" if self.tokenizer else "character"

    @collector_paused()
    def rows(self, batch: Batch) -> list[Row]:
        make_trace = self._trace_maker()
        formulas = FormulaComparer(_SETS_IN_A_BATCH)
        has_thoughts = bool(batch.choice and batch.choice.has_markers)
        rows = []
        start = end = batch.first
        paired = _with_fields(self._entries(batch))
        # One step for all rows and then the next is faster, since each step's code stays in the CPU's caches.
        traces = [_trace_or_fault(make_trace, entry) for entry, _ in paired]
        for place, (entry, fields) in enumerate(paired):
            start = end if entry.line >= end else start
            end = entry.end
            lines = _Lines(batch.number_in_source(entry.line), start, end)
            following = paired[place + 1][0] if place + 1 < len(paired) else None
            training = self.training and _for_row(self.training, batch, entry, following)
            try:
                trace = traces[place]
                if isinstance(trace, InputError):
                    raise trace
                row = self._row(lines, fields, trace, formulas, has_thoughts, training)
            except InputError as error:
                fault = str(error)[: limits.ERROR_CHARACTERS]
                text = batch.lines[entry.line - batch.first] if self.keeps_text else ""
                kept = fields if self.keeps_fields else None
                row = Row(*lines, fault=fault, text=text, has_failed=isinstance(error, NoOutput), fields=kept)
            rows.append(row)
        return rows

    def linked(self, batch: Batch, rows: list[Row], linker: Linker) -> list[Row]:
        """A batch's rows, each placed in its conversation. Batches must be passed here in order.

        A row is diagnosed again if comparing its history with earlier replies reveals losses.
        """
        if self.training:  # training rows are independent, so they are not linked
            return rows
        rows = [
            row._replace(exchange=None, placing=linker.place(row.exchange)) if row.exchange else row for row in rows
        ]
        if not any(row.placing and row.placing.losses is not None for row in rows):
            return rows
        make_trace = self._trace_maker()
        for place, entry in enumerate(self._entries(batch)):
            row = rows[place]
            if row.placing and row.placing.losses is not None:
                trace = make_trace(entry).with_request(losses=row.placing.losses)
                diagnosis = diagnosis_of(trace, self.parser or trace.parser or "none", self.engine)
                rows[place] = row._replace(findings=tuple(diagnosis.findings), verdict=diagnosis.verdict)
        return rows

    def rows_of(self, traces: Sequence[Trace]) -> list[Row]:
        """A row for each of these traces, which come from no dataset. The rows are numbered from 1."""
        formulas = FormulaComparer(_SETS_IN_A_BATCH)
        return [self._row(_Lines(line, line, line + 1), None, trace, formulas) for line, trace in enumerate(traces, 1)]

    def trace(self, batch: Batch, place: int) -> tuple[int, Trace]:
        """The line and the trace of `rows(batch)[place]`."""
        entry = next(islice(self._entries(batch), place, None))
        return batch.number_in_source(entry.line), self._trace_maker()(entry)

    def _entries(self, batch: Batch) -> Iterator[Entry]:
        gold = self.gold if self.scores else ""
        return batch._replace(choice=with_named_gold(batch.choice, gold)).entries()

    def _trace_maker(self) -> Callable[[Entry], Trace]:
        attachments = Attachments(self.prompt, self.tokenizer)

        def make(entry: Entry) -> Trace:
            if isinstance(entry.item, ValueError):
                raise entry.item
            if self.admit:  # before tokenising, so that nothing over a limit is tokenised
                self.admit(entry.item)
            trace = attachments.apply_to(entry.item)
            if self.thinking is not None:
                TraceBuilder(trace).set_request(thinking=self.thinking)
            if self.tools:
                TraceBuilder(trace).set_request(tools=self.tools)
            return trace

        return make

    def _row(
        self,
        lines: _Lines,
        fields: Fields | None,
        trace: Trace,
        formulas: FormulaComparer,
        has_thoughts: bool = False,
        training: Training | None = None,
    ) -> Row:
        """The row of a trace, with its findings, lengths and score.

        `has_thoughts` means that other rows of the dataset have reasoning markers.
        """
        parser = self.parser or trace.parser or "none"
        diagnosis = diagnosis_of(trace, parser, self.engine, training=training) if self.diagnoses else None
        lane = diagnosis.seen.lane if diagnosis and diagnosis.seen else lead_lane(trace, parser)
        reasoning, answer = self._lengths(trace, lane)
        if self.gold_answer:
            TraceBuilder(trace).set_request(gold=self.gold_answer)
        score = None
        result = graded(trace, lane, formulas) if self.scores else None
        if result:
            # Count an unmarked thought as reasoning, or the longest thoughts would be plotted as the shortest.
            if result.is_bare_thought and has_thoughts:
                reasoning += answer
                answer = 0
            score = score_of(trace, result, fields or {}, lines.line, reasoning, self.by)
        return Row(
            *lines,
            title=trace.title,
            findings=tuple(diagnosis.findings) if diagnosis else (),
            reasoning=reasoning,
            answer=answer,
            finish_reason=trace.ending.finish_reason,
            model=trace.provenance.model,
            text=_text(trace, lane) if self.keeps_text else "",
            verdict=diagnosis.verdict if diagnosis else None,
            score=score,
            fields=fields if self.keeps_fields else None,
            exchange=exchange_of(trace) if diagnosis else None,
        )

    def _lengths(self, trace: Trace, lane: Lane) -> tuple[int, int]:
        reasoning = lane.split.reasoning
        answer = lane.split.answer
        if self.tokenizer is None:
            return len(reasoning), len(answer)
        if trace.tokens is not None:
            index = TokenIndex(trace.tokens)
            return index.count(lane.spans, "reasoning"), index.count(lane.spans, "answer")
        encode = load_vocabulary(self.tokenizer).encode  # the trace has no tokens: the server sent only its split
        return len(encode(reasoning)), len(encode(answer))


def _trace_or_fault(make_trace: Callable[[Entry], Trace], entry: Entry) -> Trace | InputError:
    try:
        return make_trace(entry)
    except InputError as fault:
        return fault


def _with_fields(entries: Iterator[Entry]) -> list[tuple[Entry, Fields]]:
    """Pairs each entry with its own columns. Returns a list, because reading all entries first is 10% faster."""
    paired = []
    for _, group in groupby(entries, attrgetter("line")):
        own = list(group)
        paired += [(entry, own_fields(entry.record, place, len(own))) for place, entry in enumerate(own)]
    return paired


def _for_row(training: Training, batch: Batch, entry: Entry, following: Entry | None) -> Training:
    if following and following.line == entry.line and _turns_before(following) > _turns_before(entry):
        return training._replace(ends_row=False)
    keywords = fields_of(fields_of(entry.record).get("chat_template_kwargs"))
    return training._replace(messages=turns_read(entry.record, batch.choice), keywords=keywords)


def _turns_before(entry: Entry) -> int:
    return len(entry.item.request.messages) if isinstance(entry.item, Trace) else 0


def _text(trace: Trace, lane: Lane) -> str:
    """The row's searchable text. The table shows its start, so the most distinctive parts come first."""
    parts = [question_of(trace), lane.split.answer, *lane.split.tool_calls, lane.split.reasoning]
    return " · ".join(filter(None, parts))
