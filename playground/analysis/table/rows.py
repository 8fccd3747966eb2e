"""One row for each response of a batch: its findings and lengths, or why it could not be read."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from playground import limits
from playground.analysis.findings.diagnose import diagnosis_of
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.verdict import Verdict
from playground.hub import load_vocabulary
from playground.lanes import find_parser, lead_lane
from playground.parsing.format import Format
from playground.parsing.lane import Lane, TokenIndex
from playground.sources.datasets.dataset import Batch
from playground.sources.datasets.log import Entry
from playground.sources.exchanges.request import question_of
from playground.sources.protocols.errors import NoOutput
from playground.sources.read import Attachments
from playground.trace import Trace, TraceBuilder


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
    verdict: Verdict | None = None  # None where there is a fault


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

    def check(self) -> None:
        """What would fail in every row fails here, once."""
        self._trace_maker()
        if self.parser is not None:
            find_parser(self.parser, Trace())

    @property
    def starts_engine(self) -> bool:
        return self.parser is not None and find_parser(self.parser, Trace()).runs_in_worker

    def rows(self, batch: Batch) -> list[Row]:
        make_trace = self._trace_maker()
        rows = []
        start = end = batch.first
        for entry in list(batch.entries()):  # one job at a time is a tenth quicker
            start = end if entry.line >= end else start
            end = entry.end
            line = batch.number_in_source(entry.line)
            try:
                rows.append(self._row(make_trace(entry), line, start, end))
            except ValueError as error:
                fault = str(error)[: limits.ERROR_CHARACTERS]
                text = batch.lines[entry.line - batch.first] if self.keeps_text else ""
                rows.append(Row(line, start, end, fault=fault, text=text, has_failed=isinstance(error, NoOutput)))
        return rows

    def trace(self, batch: Batch, place: int) -> tuple[int, Trace]:
        """The line and the trace of `rows(batch)[place]`."""
        entry = next(islice(batch.entries(), place, None))
        return batch.number_in_source(entry.line), self._trace_maker()(entry)

    def _trace_maker(self) -> Callable[[Entry], Trace]:
        attachments = Attachments(self.prompt, self.tokenizer)

        def make(entry: Entry) -> Trace:
            if isinstance(entry.item, ValueError):
                raise entry.item
            if self.admit:  # first, so that nothing over a limit is tokenised
                self.admit(entry.item)
            trace = attachments.apply_to(entry.item)
            TraceBuilder(trace).set_request(
                thinking=trace.request.thinking if self.thinking is None else self.thinking,
                tools=self.tools or trace.request.tools,
            )
            return trace

        return make

    def _row(self, trace: Trace, line: int, start: int, end: int) -> Row:
        parser = self.parser or trace.parser or "none"
        diagnosis = diagnosis_of(trace, parser, self.engine)
        lane = diagnosis.seen.lane if diagnosis.seen else lead_lane(trace, parser)
        reasoning, answer = self._lengths(trace, lane)
        return Row(
            line,
            start,
            end,
            trace.title,
            findings=tuple(diagnosis.findings),
            reasoning=reasoning,
            answer=answer,
            finish_reason=trace.ending.finish_reason,
            model=trace.provenance.model,
            text=_text(trace, lane) if self.keeps_text else "",
            verdict=diagnosis.verdict,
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


def _text(trace: Trace, lane: Lane) -> str:
    """What a search looks through. Its start stands for the row, so what best tells rows apart comes first."""
    parts = [question_of(trace), lane.split.answer, *lane.split.tool_calls, lane.split.reasoning]
    return " · ".join(filter(None, parts))
