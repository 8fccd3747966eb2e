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

_SETS_IN_A_BATCH = 3  # a batch may take as long to compare formulas as so many sets of samples


class Row(NamedTuple):
    line: int
    # The lines that hold it, without their end. Responses of one line, or choices of one stream, share them.
    start: int
    end: int
    title: str | None = None  # tells those apart
    findings: tuple[Finding, ...] = ()
    fault: str | None = None  # why it could not be read
    reasoning: int | None = None  # tokens where a tokenizer is given, or else characters
    answer: int | None = None
    finish_reason: str | None = None
    model: str | None = None
    text: str = ""
    has_failed: bool = False  # the line is sound, and its fault is that of the exchange
    verdict: Verdict | None = None  # None where there is a fault, or the reading does not diagnose
    score: Score | None = None  # where it has a gold answer
    fields: Fields | None = None  # its columns in the source, where the reading keeps them
    exchange: Exchange | None = None  # until `Reading.linked` has made a placing of it
    placing: Placing | None = None

    @property
    def scored(self) -> Fields:
        return scored_row(self.fields or {}, self.line, self.title, self.score)

    @property
    def scored_line(self) -> str:
        return f"{json.dumps(self.scored, default=str)}\n"


@dataclass(frozen=True)
class Reading:
    """What applies to every row. It is pickled for the workers."""

    parser: str | Format | None = None  # by default, the one that fits each row
    prompt: str | None = None
    tokenizer: str | None = None
    thinking: bool | None = None
    engine: str | None = None
    keeps_text: bool = False
    admit: Callable[[Trace], object] | None = None  # raises for a trace that may not be read
    tools: list[dict[str, Any]] | None = None
    gold: str | None = None  # the column of gold answers: by default the one that was found, and with "" none
    gold_answer: str | None = None  # one for every row
    by: str | None = None  # the column that scores are grouped by
    diagnoses: bool = True
    scores: bool = False
    keeps_fields: bool = False
    training: Training | None = None  # the template that its rows are trained with

    def check(self) -> None:
        """What would fail in every row fails here, once."""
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
        for place, (entry, fields) in enumerate(paired):
            start = end if entry.line >= end else start
            end = entry.end
            row = Row(batch.number_in_source(entry.line), start, end, fields=fields)
            following = paired[place + 1][0] if place + 1 < len(paired) else None
            training = self.training and _for_row(self.training, batch, entry, following)
            try:
                row = self._filled(row, make_trace(entry), formulas, has_thoughts, training)
            except InputError as error:
                fault = str(error)[: limits.ERROR_CHARACTERS]
                text = batch.lines[entry.line - batch.first] if self.keeps_text else ""
                row = row._replace(fault=fault, text=text, has_failed=isinstance(error, NoOutput))
            rows.append(row if self.keeps_fields else row._replace(fields=None))
        return rows

    def linked(self, batch: Batch, rows: list[Row], linker: Linker) -> list[Row]:
        """A batch's rows, placed in their conversations. Batches are read apart, but must come here in order.

        A row is diagnosed again where earlier replies show more than its request did alone.
        """
        if self.training:  # each row is trained on by itself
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
        """For traces that are in no dataset. They are numbered from 1."""
        formulas = FormulaComparer(_SETS_IN_A_BATCH)
        return [self._filled(Row(line, line, line + 1), trace, formulas) for line, trace in enumerate(traces, 1)]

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
            if self.admit:  # first, so that nothing over a limit is tokenised
                self.admit(entry.item)
            trace = attachments.apply_to(entry.item)
            if self.thinking is not None:
                TraceBuilder(trace).set_request(thinking=self.thinking)
            if self.tools:
                TraceBuilder(trace).set_request(tools=self.tools)
            return trace

        return make

    def _filled(
        self,
        row: Row,
        trace: Trace,
        formulas: FormulaComparer,
        has_thoughts: bool = False,
        training: Training | None = None,
    ) -> Row:
        """`has_thoughts` says that other rows of its dataset have reasoning markers."""
        parser = self.parser or trace.parser or "none"
        diagnosis = diagnosis_of(trace, parser, self.engine, training=training) if self.diagnoses else None
        lane = diagnosis.seen.lane if diagnosis and diagnosis.seen else lead_lane(trace, parser)
        reasoning, answer = self._lengths(trace, lane)
        if self.gold_answer:
            TraceBuilder(trace).set_request(gold=self.gold_answer)
        score = None
        result = graded(trace, lane, formulas) if self.scores else None
        if result:
            if result.is_bare_thought and has_thoughts:  # or the longest thoughts would be plotted as the shortest
                reasoning += answer
                answer = 0
            score = score_of(trace, result, row.fields or {}, row.line, reasoning, self.by)
        return row._replace(
            title=trace.title,
            findings=tuple(diagnosis.findings) if diagnosis else (),
            reasoning=reasoning,
            answer=answer,
            finish_reason=trace.ending.finish_reason,
            model=trace.provenance.model,
            text=_text(trace, lane) if self.keeps_text else "",
            verdict=diagnosis.verdict if diagnosis else None,
            score=score,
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
        encode = load_vocabulary(self.tokenizer).encode  # a server sent only its own split
        return len(encode(reasoning)), len(encode(answer))


def _with_fields(entries: Iterator[Entry]) -> list[tuple[Entry, Fields]]:
    """A list, since reading every entry before judging any is a tenth quicker."""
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
    """What a search looks through. Its start stands for the row, so what best tells rows apart comes first."""
    parts = [question_of(trace), lane.split.answer, *lane.split.tool_calls, lane.split.reasoning]
    return " · ".join(filter(None, parts))
