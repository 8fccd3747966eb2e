"""What went wrong in a trace: the findings of every rule that can run, and the verdict."""

import os
from dataclasses import asdict, dataclass
from typing import Any

from playground.analysis.findings.controls import COMMANDS, Controls
from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.registry import rules_for
from playground.analysis.findings.rules.training import ABOUT_SERVING
from playground.analysis.findings.scope import Scope, scope_of
from playground.analysis.findings.verdict import NOT_BEGUN, State, Verdict, verdict_of
from playground.errors import InputError
from playground.lanes import find_parser
from playground.parsing.custom import parser_name
from playground.parsing.format import Format
from playground.sources.server.engines import known_engine
from playground.templates.training import Training
from playground.trace import Trace


@dataclass
class Diagnosis:
    findings: list[Finding]
    verdict: Verdict
    seen: Evidence | None  # None where the output has not begun

    @property
    def scope(self) -> Scope:
        """What was checked and what was not seen. It is built on demand, since the rows of a log never need it."""
        return scope_of(self.seen) if self.seen else Scope()


def diagnose(
    trace: Trace, parser: str | os.PathLike[str] | Format | None = None, engine: str | None = None
) -> list[Finding]:
    """Returns the findings of one parser's reading, warnings first. Raises `ValueError` if it cannot read the trace.

    `parser` defaults to the trace's own. Fixes are worded for `engine`, which defaults to the parser's engine or the
    trace's server. If neither is known, they are worded for both vLLM and SGLang.
    """
    return diagnosis_of(trace, parser, engine).findings


def verdict(trace: Trace, parser: str | os.PathLike[str] | Format | None = None) -> State:
    """Whether one trace is `sound`, `faulty` or `unknown`. Having no warning is not enough to be sound."""
    return diagnosis_of(trace, parser).verdict.state


def diagnosis_of(
    trace: Trace,
    parser: str | os.PathLike[str] | Format | None = None,
    engine: str | None = None,
    controls: Controls = COMMANDS,
    training: Training | None = None,
) -> Diagnosis:
    if not isinstance(trace, Trace):
        raise InputError(f"A diagnosis takes a trace, not {type(trace).__name__}. Make one with read_trace().")
    if parser is None:
        parser = trace.parser or "none"
    elif not isinstance(parser, (str, Format)):
        parser = parser_name(parser)
    engine = None if engine is None else known_engine(str(engine))
    if _has_not_begun(trace):
        return Diagnosis([], NOT_BEGUN, None)
    seen = Evidence(find_parser(parser, trace), engine, controls, training)
    findings = _findings(seen)
    return Diagnosis(findings, verdict_of(seen, findings), seen)


def findings_as_data(diagnoses: dict[int, Diagnosis]) -> list[dict[str, Any]]:
    """Returns the findings as dicts, for `diagnose --json` and /diagnose. With several traces, each has an index."""
    return [
        asdict(finding) | ({"trace": index} if len(diagnoses) > 1 else {})
        for index, diagnosis in diagnoses.items()
        for finding in diagnosis.findings
    ]


def _findings(seen: Evidence) -> list[Finding]:
    findings: list[Finding] = []
    warned: set[str] = set()
    for rule in rules_for(seen.unseen, seen.subjects).run:
        if warned and warned & rule.explained_by:
            continue
        if found := rule.check(seen):
            found = found if isinstance(found, list) else [found]
            if seen.training:
                found = [finding for finding in found if finding.code not in ABOUT_SERVING]
            findings += found
            warned.update([finding.code for finding in found if finding.severity == "warning"])
    return sorted(findings, key=lambda finding: finding.severity != "warning") if warned else findings


def _has_not_begun(trace: Trace) -> bool:
    if trace.coverage.only_prompt:
        return False
    server = trace.server
    replied = server and (server.reasoning or server.content or server.tool_calls)
    is_over = trace.ending.finish_reason not in (None, "stopped") or (
        server is not None and trace.provenance.origin == "pasted"
    )
    return not (trace.text or trace.output.undecoded_ids or replied or is_over)
