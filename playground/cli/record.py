"""`record`: stand between a client and its server, log what passes, and print each finding."""

import os
import signal
import sys
from concurrent.futures import BrokenExecutor, Executor
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import typer

from playground import limits
from playground.analysis.findings.diagnose import diagnosis_of
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.verdict import State
from playground.analysis.table.workers import worker_pool
from playground.cli import options
from playground.cli.diagnose import Engine
from playground.cli.display import show_finding
from playground.cli.terminal import show, show_json, styled
from playground.errors import InputError
from playground.sources.conversations.linking import Linker
from playground.sources.datasets.log import read_log
from playground.sources.read import Attachments
from playground.sources.server.engines import known_engine
from playground.trace import Trace
from playground.wording import counted

if TYPE_CHECKING:
    from playground.sources.recorder.recorder import LoggedExchange, Recorder

_COLOURS = {"sound": "green", "unknown": None, "faulty": "yellow", "error": "red"}


def record(
    context: typer.Context,
    upstream: Annotated[str, typer.Option(metavar="URL", help="The server, as the client names it now.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The log, in JSON lines. It is appended to.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 takes a free one.")] = 7870,
    engine: Engine = None,
    as_json: options.AsJson = False,
) -> None:
    """Log what an agent and its server send each other, and flag faults.

    It passes each request on unchanged. Ctrl-C ends it.
    """
    from playground.sources.recorder.recorder import Recorder
    from playground.sources.server.endpoint import Endpoint

    if context.find_root().params.get("public"):
        raise InputError("record is not offered in public mode. Run it on the machine of the client.")
    engine = engine and known_engine(engine)
    endpoint = Endpoint(upstream, None)
    recorder = Recorder(endpoint, out, port)
    report = _Report(engine, as_json)
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: _stop(recorder))
    show(f"Set the client's base URL to {recorder.url}", err=True)
    show(styled(f"Forwarding to {endpoint.name} and appending to {out}. Ctrl-C ends it.", dim=True), err=True)
    for entry in recorder:
        with suppress(typer.Exit, OSError):  # keep forwarding even if our own output is closed
            report.add(entry)
    show(f"Logged {counted(report.logged, 'request')} in {out}, {report.warned:,} with a warning.", err=True)


def _stop(recorder: "Recorder") -> None:
    if not recorder.stop():
        return
    if count := recorder.under_way:
        with suppress(typer.Exit, OSError, RuntimeError):  # the signal may have come in the middle of printing
            show(f"Waiting for {counted(count, 'response')} under way. Press Ctrl-C again to end now.", err=True)


class _Outcome(NamedTuple):
    """What to print for one choice of a response."""

    facts: list[str | None]
    findings: list[Finding]
    verdict: str
    state: State | Literal["error"]


@cache
def _linker() -> Linker:
    """The `Linker` of the worker process. There is only one worker, so it sees every row."""
    return Linker()


def _diagnose(line: str, engine: str | None) -> list[_Outcome]:
    outcomes = []
    for entry in read_log([line]):
        if not isinstance(entry.item, Trace):
            outcomes.append(_Outcome([], [], str(entry.item)[: limits.ERROR_CHARACTERS], "error"))
            continue
        trace = _linker().link(Attachments(None, None).apply_to(entry.item))
        diagnosis = diagnosis_of(trace, None, engine)
        codes = dict.fromkeys(finding.code for finding in diagnosis.findings if finding.severity == "warning")
        said = ", ".join(codes) or diagnosis.verdict.headline
        facts = [trace.title, trace.provenance.model, trace.ending.finish_reason]
        outcomes.append(_Outcome(facts, diagnosis.findings, said, diagnosis.verdict.state))
    return outcomes


def _worker() -> Executor:
    """The process that diagnoses. It starts at once and at low priority, so that it never delays a stream."""
    pool = worker_pool(1)
    pool.submit(_lower_priority)
    return pool


def _lower_priority() -> None:
    if sys.platform != "win32":
        os.nice(5)


class _Report:
    """Diagnoses and prints each logged exchange.

    Diagnosis runs in another process, so that forwarding never waits for the GIL.
    """

    def __init__(self, engine: str | None, as_json: bool) -> None:
        self._engine = engine
        self._as_json = as_json
        self._pool = _worker()
        self._explained: set[tuple[str, str]] = set()
        self.logged = 0
        self.warned = 0

    def add(self, entry: "LoggedExchange") -> None:
        if entry.number is not None:
            self.logged += 1
        if entry.fault:
            show(styled(f"Forwarded a request to {entry.route}, but did not log it: {entry.fault}.", "red"), err=True)
        outcomes = self._outcomes(entry.line) if entry.line else []
        if any(outcome.state == "faulty" for outcome in outcomes):
            self.warned += 1
        for outcome in outcomes:
            if self._as_json:
                findings = [asdict(finding) for finding in outcome.findings]
                said = {"state": outcome.state, "verdict": outcome.verdict, "findings": findings}
                show_json({"line": entry.number, "route": entry.route, **said})
            else:
                self._show(entry, outcome)

    def _outcomes(self, line: str) -> list[_Outcome]:
        try:
            return self._pool.submit(_diagnose, line, self._engine).result()
        except Exception as error:  # a fault of ours must not end the client's session
            if isinstance(error, BrokenExecutor):
                self._pool = _worker()
            return [_Outcome([], [], f"It could not be diagnosed: {error!r:.200}", "error")]

    def _show(self, entry: "LoggedExchange", outcome: _Outcome) -> None:
        """Prints one line for the outcome. A finding is explained only the first time, since agents repeat faults."""
        facts = [f"line {entry.number}" if entry.number else None, entry.route, *outcome.facts]
        verdict = styled(outcome.verdict, _COLOURS[outcome.state])
        show(*(" ".join(fact.split()) + " · " for fact in facts if fact), verdict)
        for finding in outcome.findings:
            kind = (finding.code, finding.severity)
            if kind not in self._explained:
                self._explained.add(kind)
                show_finding(finding, finding.place)
