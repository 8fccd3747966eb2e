"""The findings of many responses, counted by kind."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from playground.analysis.findings.finding import Finding
from playground.analysis.table.rows import Row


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

    def as_data(self) -> dict[str, object]:
        """For `diagnose --json` and the /diagnose route."""
        findings = [
            {name: getattr(kind.example, name) for name in ("code", "severity", "message", "fix")}
            | {"count": len(kind.lines), "lines": kind.lines}
            for kind in self.kinds
        ]
        return {
            "responses": self.responses,
            "responses_with_warnings": self.responses_with_warnings,
            "findings": findings,
            "bad_lines": [{"line": line, "error": cause} for line, cause in self.bad_lines.items()],
        }


def total_rows(rows: Iterable[Row]) -> Totals:
    totals = Totals(0, 0, [], {})
    kinds: dict[tuple[str, str], Total] = {}
    for row in rows:
        if row.fault is not None:
            totals.bad_lines[row.line] = row.fault
            continue
        totals.responses += 1
        totals.responses_with_warnings += any(finding.severity == "warning" for finding in row.findings)
        for finding in row.findings:
            kinds.setdefault((finding.severity, finding.code), Total(finding)).lines.append(row.line)
    totals.kinds = sorted(kinds.values(), key=lambda kind: (kind.example.severity != "warning", -len(kind.lines)))
    return totals
