"""The verdicts and findings of many responses, counted."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import get_args

from playground.analysis.findings.finding import Finding
from playground.analysis.findings.verdict import State
from playground.analysis.table.rows import Row


@dataclass
class Total:
    example: Finding  # the first of its kind
    lines: list[int] = field(default_factory=list)


@dataclass
class Totals:
    verdicts: Counter[State] = field(default_factory=Counter)
    responses_with_warnings: int = 0
    kinds: list[Total] = field(default_factory=list)  # warnings first, then the commonest
    doubts: dict[str, list[int]] = field(default_factory=dict)  # the lines of unknown responses, by the reason
    bad_lines: dict[int, str] = field(default_factory=dict)

    @property
    def responses(self) -> int:
        return self.verdicts.total()

    def as_data(self) -> dict[str, object]:
        """The totals as JSON data, for `diagnose --json` and the /diagnose route."""
        findings = [
            {name: getattr(kind.example, name) for name in ("code", "severity", "message", "fix")}
            | {"count": len(kind.lines), "lines": kind.lines}
            for kind in self.kinds
        ]
        return {
            "responses": self.responses,
            **{state: self.verdicts[state] for state in get_args(State)},
            "responses_with_warnings": self.responses_with_warnings,
            "findings": findings,
            "doubts": [{"message": why, "count": len(lines), "lines": lines} for why, lines in self.doubts.items()],
            "bad_lines": [{"line": line, "error": cause} for line, cause in self.bad_lines.items()],
        }


def total_rows(rows: Iterable[Row]) -> Totals:
    totals = Totals()
    kinds: dict[tuple[str, str], Total] = {}
    for row in rows:
        if row.verdict is None:
            totals.bad_lines[row.line] = row.fault or ""
            continue
        totals.verdicts[row.verdict.state] += 1
        if row.verdict.warnings:
            totals.responses_with_warnings += 1
        if row.verdict.state == "unknown":
            totals.doubts.setdefault(row.verdict.headline, []).append(row.line)
        counted = set()  # a response with two broken calls counts once
        for finding in row.findings:
            kind = finding.severity, finding.code
            if kind not in counted:
                counted.add(kind)
                kinds.setdefault(kind, Total(finding)).lines.append(row.line)
    totals.kinds = sorted(kinds.values(), key=lambda kind: (kind.example.severity != "warning", -len(kind.lines)))
    return totals
