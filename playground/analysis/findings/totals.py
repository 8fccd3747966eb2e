"""The findings of many responses, counted by kind."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from playground.analysis.findings.finding import Finding
from playground.trace import Trace


@dataclass
class Total:
    example: Finding  # the first of its kind
    lines: list[int] = field(default_factory=list)


@dataclass
class Totals:
    responses: int
    responses_with_warnings: int
    kinds: list[Total]  # warnings first, then the commonest
    bad_lines: dict[int, str]


def total_log(log: Iterable[tuple[int, Trace | ValueError]], diagnose: Callable[[Trace], list[Finding]]) -> Totals:
    """Holds one trace at a time. A line that cannot be read or diagnosed is noted and skipped."""
    totals = Totals(0, 0, [], {})
    kinds: dict[tuple[str, str], Total] = {}
    for line, item in log:
        try:
            if isinstance(item, ValueError):
                raise item
            findings = diagnose(item)
        except ValueError as error:
            totals.bad_lines[line] = str(error)
            continue
        totals.responses += 1
        totals.responses_with_warnings += any(finding.severity == "warning" for finding in findings)
        for finding in findings:
            kinds.setdefault((finding.severity, finding.code), Total(finding)).lines.append(line)
    totals.kinds = sorted(kinds.values(), key=lambda kind: (kind.example.severity != "warning", -len(kind.lines)))
    return totals
