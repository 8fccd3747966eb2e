"""`probe`: find the change that fixes a request on a live server, or check the whole deployment."""

import re
import sys
from contextlib import closing, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playground.analysis.findings.diagnose import diagnose
from playground.cli import options
from playground.cli.destination import TraceFile, save_however_it_ends
from playground.cli.running import Key, server_key
from playground.cli.signals import INTERRUPTED
from playground.cli.terminal import show, show_json, styled
from playground.errors import InputError
from playground.hub import load_vocabulary
from playground.sources.datasets.log import read_log
from playground.sources.protocols.errors import NoOutput
from playground.sources.server.endpoint import Endpoint
from playground.sources.server.whole_request import WholeRequest
from playground.trace import Trace
from playground.wording import counted

if TYPE_CHECKING:
    from playground.analysis.probe.probe import Probe
    from playground.analysis.probe.report import ProbeReport

Request = Annotated[
    str | None, typer.Argument(metavar="[REQUEST]", help="A file with JSON, a curl command or a log; - reads stdin.")
]
Url = Annotated[str, typer.Option("--url", metavar="URL", help="The server, such as localhost:8000.")]
Model = Annotated[
    str | None, typer.Option("--model", metavar="NAME", help="By default the request's, or the server's first.")
]
Line = Annotated[
    int | None, typer.Option("--line", metavar="N", help="A log's line. By default the first with a warning.")
]
Timeout = Annotated[
    float | None, typer.Option("--timeout", metavar="SECONDS", min=0.1, help="How long the server may be silent.")
]
Out = Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Save the trials as one trace file.")]


def probe(
    context: typer.Context,
    request: Request = None,
    *,
    url: Url,
    model: Model = None,
    key: Key = None,
    line: Line = None,
    tokenizer: options.Tokenizer = None,
    timeout: Timeout = None,
    out: Out = None,
    as_json: options.AsJson = False,
) -> None:
    """Try fixes for a failing request on your own server.

    With no request, it checks the whole deployment.

    Exits 1 on a fault. Ctrl-C stops it, and keeps the trials that have finished.
    """
    # These load httpx, which --help should not wait for.
    from playground.analysis.probe.checkup import Checkup
    from playground.analysis.probe.search import Search
    from playground.sources.server.connection import Connection

    file = TraceFile(context, "out") if out else None
    endpoint = Endpoint(url, server_key(key))
    connection = Connection(endpoint, timeout)
    vocabulary = tokenizer and load_vocabulary(tokenizer)
    if request is None:
        running: Probe = Checkup(connection, model, tokenizer=vocabulary)
    else:
        running = Search(_read_request(request, line, endpoint), connection, model, tokenizer=vocabulary)
    save_however_it_ends(file, partial(_show_probe, running, as_json), partial(_result, running))


def _result(running: "Probe") -> Trace | None:
    return running.trials[0].shown.trace if running.trials else None


def _show_probe(running: "Probe", as_json: bool) -> None:
    from playground.analysis.probe.report import report_of

    with suppress(KeyboardInterrupt), closing(running):
        _follow(running)
    if running.error and not running.trials:
        raise InputError(running.error)
    report = report_of(running)
    if as_json:
        show_json(_data(running, report))
    else:
        _show(report)
    if running.error:
        raise InputError(running.error)
    if not running.is_complete:
        raise typer.Exit(INTERRUPTED)
    raise typer.Exit(1 if report.verdict == "faulty" else 0)


def _read_request(source: str, line: int | None, endpoint: Endpoint) -> WholeRequest:
    from playground.sources.server.pasted_request import requests_in

    text = options.open_argument(source).text
    found = requests_in(text, endpoint.protocol)
    lines = re.split(r"\r\n?|\n", text)
    if line is not None:
        found = [each for each in found if each.line == line]
        if not found:
            raise InputError(f"No request with `messages` or `input` begins on line {line}.")
    elif len(found) > 1 or sum(each.startswith("{") for each in lines) > 1:  # a log, even if only one row is usable
        chosen = next((each for each in found if _has_warning(lines[each.line - 1])), found[-1])
        taking = f"Taking that on line {chosen.line:,}"
        if len(found) > 1:
            taking += "; --line chooses another"
        show(f"Found {counted(len(found), 'request')}. {taking}.", err=True)
        return chosen.request
    return found[0].request


def _has_warning(row: str) -> bool:
    """Whether a log's row has a warning, or the server's error in place of an output."""
    with suppress(InputError):
        for entry in read_log([row]):
            if isinstance(entry.item, Trace):
                if any(finding.severity == "warning" for finding in diagnose(entry.item)):
                    return True
            elif isinstance(entry.item, NoOutput):
                return True
    return False


def _follow(running: "Probe") -> None:
    announced = False
    finished = 0
    for _ in running:
        if running.server and not announced:
            announced = True
            show(f"Sending at most {running.most_requests} requests that generate. Ctrl-C stops.", err=True)
        for trace in running.traces.traces[finished:]:
            finished += 1
            if sys.stderr.isatty():
                show(styled(f"{finished}. {trace.title}", dim=True), err=True)


def _show(report: "ProbeReport") -> None:
    show(report.server, end="\n\n")
    show("\n".join(report.table), end="\n\n")
    for fault in report.faults:
        culprit = styled(f" · at fault: {fault.culprit}", dim=True) if fault.culprit else ""
        show(styled(f"warning {fault.finding.code}", "yellow", bold=True), culprit)
        show(f"  {fault.finding.message}\n  {fault.remedy}", end="\n\n")
    is_well = report.request or report.verdict == "sound"
    show(styled(report.headline, "green" if is_well else "yellow", bold=True))
    if report.request:
        show(f"\nThis body works at {report.request.route}:\n{report.request_text}")


def _data(running: "Probe", report: "ProbeReport") -> dict[str, object]:
    trials = [
        {"change": trial.change, "findings": [*map(asdict, trial.shown.findings)], "fixed": trial.fixed}
        | {"outcome": trial.outcome, "tries": len(trial.tries), "failures": len(trial.failures), "note": trial.doubt}
        for trial in running.trials
    ]
    return (running.server.summary if running.server else {}) | {
        "findings": [asdict(f.finding) | {"culprit": f.culprit, "cleared_by": f.cleared_by} for f in report.faults],
        "trials": trials,
        "verdict": report.verdict,
        "summary": report.headline,
        "route": report.request and report.request.route,
        "request": report.request and report.request.body,
        "complete": running.is_complete,
        "error": running.error,
    }
