"""`diagnose`: the findings of one output, or the totals of a log."""

import io
import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from playground import limits
from playground.analysis.findings.diagnose import diagnose as find
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.fixes import ENGINES, known_engine
from playground.analysis.findings.totals import Totals, total_log
from playground.analysis.quoting import listed
from playground.cli import options
from playground.cli.display import show_finding, show_source
from playground.cli.terminal import show, show_json, styled
from playground.hub import load_vocabulary
from playground.lanes import resolve_parser
from playground.sources.attach import attach
from playground.sources.datasets.log import log_lines, peek_at_log, read_log
from playground.trace import Trace
from playground.wording import counted

_LINES_SHOWN = 10

Engine = Annotated[
    str | None, typer.Option("--engine", metavar="NAME", help=f"Word the fixes for one of: {', '.join(ENGINES)}.")
]


@options.takes_input
def diagnose(
    given: options.Input, parser: options.Parser = None, engine: Engine = None, as_json: options.AsJson = False
) -> None:
    """Say what went wrong and how to fix it; on a JSONL log, total the findings. Exits 1 on a warning."""
    engine = engine if engine is None else known_engine(engine)
    path = None if given.source == options.STDIN else Path(given.source)
    is_log, lines = peek_at_log(log_lines(path) if path else _stdin_lines())
    is_file = path is not None and path.is_file()  # unlike a pipe, it can be read again

    if is_log:
        parser = parser if parser is None else resolve_parser(parser)
        vocabulary = None if given.tokenizer is None else load_vocabulary(given.tokenizer)

        def find_in(trace: Trace) -> list[Finding]:
            attach(trace, thinking=options.is_on(given.thinking))
            return find(trace, parser, engine)

        log = read_log(_with_progress(lines, path if is_file else None), options.read_prompt(given.prompt), vocabulary)
        warned = _report_log(total_log(log, find_in), as_json)
    else:
        trace = given.trace(None if is_file else _joined(lines))
        warned = _report(trace, options.parser_for(trace, parser), engine, as_json)
    raise typer.Exit(1 if warned else 0)


def _stdin_lines() -> Iterator[str]:
    """Bytes that do not decode are carried along, so that they spoil only their own line of a log."""
    stdin = io.BufferedReader(sys.stdin.buffer)  # type: ignore[type-var]
    return io.TextIOWrapper(stdin, json.detect_encoding(stdin.peek(4)), errors="surrogateescape")


def _joined(lines: Iterable[str]) -> str:
    data = bytearray()
    for line in lines:
        data += line.encode(errors="surrogateescape")
        if len(data) > limits.TRACE_FILE_BYTES:
            break
    return options.decode_input(bytes(data))


def _with_progress(lines: Iterable[str], path: Path | None) -> Iterable[str]:
    if not sys.stderr.isatty():
        return lines
    from rich.console import Console
    from rich.progress import track

    count = sum(1 for _ in log_lines(path)) if path else None
    return track(lines, "Diagnosing", total=count, console=Console(stderr=True), transient=True)


def _report(trace: Trace, parser: str, engine: str | None, as_json: bool) -> bool:
    findings = find(trace, parser, engine)
    warnings = sum(finding.severity == "warning" for finding in findings)
    if as_json:
        show_json([asdict(finding) for finding in findings])
    else:
        show_source(trace, parser)
        for finding in findings:
            show_finding(finding, finding.place)
        _show_verdict(f"{counted(warnings, 'warning')}." if warnings else "No warnings.", warnings)
    if len(trace.family) > 1 and trace.origin == "pasted":
        which = f"trace {trace.index + 1} of {len(trace.family):,}"
        show(f"Only {which} was diagnosed. A log with one response on each line is diagnosed whole.", err=True)
    return bool(warnings)


def _report_log(totals: Totals, as_json: bool) -> bool:
    if not totals.responses:
        line, cause = next(iter(totals.bad_lines.items()))
        raise ValueError(f"No line of the log could be diagnosed. Line {line}: {cause}")
    if as_json:
        show_json(_log_data(totals))
        return bool(totals.responses_with_warnings)
    for kind in totals.kinds:
        lines = listed([str(line) for line in kind.lines], _LINES_SHOWN)
        show_finding(kind.example, f"{counted(len(kind.lines), 'time')} · line{'s' * (len(kind.lines) > 1)} {lines}")
    for line, cause in islice(totals.bad_lines.items(), _LINES_SHOWN):
        show(styled(f"skipped line {line}", "red"), f": {cause}")
    counts = f"{counted(totals.responses, 'response')}, {totals.responses_with_warnings:,} with a warning"
    skipped = f"; {counted(len(totals.bad_lines), 'line')} skipped" if totals.bad_lines else ""
    _show_verdict(f"{counts}{skipped}.", totals.responses_with_warnings)
    return bool(totals.responses_with_warnings)


def _log_data(totals: Totals) -> dict[str, object]:
    findings = [
        {name: getattr(kind.example, name) for name in ("code", "severity", "message", "fix")}
        | {"count": len(kind.lines), "lines": kind.lines}
        for kind in totals.kinds
    ]
    return {
        "responses": totals.responses,
        "responses_with_warnings": totals.responses_with_warnings,
        "findings": findings,
        "bad_lines": [{"line": line, "error": cause} for line, cause in totals.bad_lines.items()],
    }


def _show_verdict(text: str, warnings: int) -> None:
    show(styled(text, "yellow" if warnings else "green", bold=True))
