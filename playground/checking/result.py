"""A whole check: the model's facts, its template's report and verdict, and a comparison with another."""

from dataclasses import asdict, dataclass
from pathlib import PureWindowsPath
from typing import Any

from playground.analysis.findings.verdict import State
from playground.analysis.quoting import listed
from playground.checking.model import ModelCheck, check_model
from playground.checking.source import CheckedSource
from playground.errors import InputError
from playground.templates.reading_back import engines_that_read
from playground.templates.report import Difference, TemplateReport, differences, report_on
from playground.templates.review import TemplateFinding
from playground.wording import counted

_COMPARED_ROWS = ("Thinking switch", "Tool calls", "Reasoning sent back", "Earlier reasoning")


@dataclass(frozen=True)
class TemplateComparison:
    name: str
    against: str
    differences: list[Difference]
    conversations: int  # how many conversations were tried
    findings: list[TemplateFinding]  # the findings of the `against` template
    changes: list[tuple[str, str]]  # (label, text) rows on how the two templates behave differently

    @property
    def headline(self) -> str:
        if not self.differences:
            return f"{self.name} and {self.against} write all {self.conversations} conversations alike."
        return (
            f"From {self.against} to {self.name}, {len(self.differences)} of {self.conversations} conversations change."
        )


@dataclass(frozen=True)
class CheckResult:
    model: ModelCheck
    report: TemplateReport | None  # None where there is no template
    comparison: TemplateComparison | None = None

    @property
    def findings(self) -> list[TemplateFinding]:
        return self.report.findings if self.report else []

    @property
    def state(self) -> State:
        if self.report is None:
            return "unknown"
        return "faulty" if any(finding.severity == "warning" for finding in self.findings) else "sound"

    @property
    def headline(self) -> str:
        if self.report is None:
            return "There is no chat template to check."
        warnings = [finding for finding in self.findings if finding.severity == "warning"]
        count = counted(len(warnings), "warning") if warnings else "No warnings"
        return f"{count} about the template, from {counted(self.report.tried, 'ordinary conversation')}."

    @property
    def awaits_engines(self) -> bool:
        """Whether a check `with_engines` would say more."""
        source = self.model.source
        return bool(self.report and self.report.read_back and engines_that_read(source.fit, source.vocabulary))

    def rows(self) -> list[tuple[str, str]]:
        """The whole result as (label, answer) rows."""
        return [*self.model.rows(), *self.template_rows()]

    def template_rows(self) -> list[tuple[str, str]]:
        """The (label, answer) rows about the template's behaviour. The answers have code in backticks."""
        report = self.report
        if report is None:
            return []
        rows = []
        if report.reasoning_fields:
            rows += [("Reasoning sent back", report.reasoning), ("Earlier reasoning", report.earlier_reasoning)]
        sound = [f"`{each.parser}`" for each in report.read_back if not each.lost and not each.not_run]
        readings = [f"Its turns are read back whole by {listed(sound)}."] if sound else []
        readings += [f"`{each.parser}` loses {listed(each.lost)}." for each in report.read_back if each.lost]
        readings += [f"Not run: {each.not_run}" for each in report.read_back if each.not_run]
        return [*rows, ("Round trip", " ".join(readings))] if readings else rows

    def as_json(self) -> dict[str, Any]:
        template = asdict(self.report) if self.report else None
        findings = template.pop("findings") if template else []
        data = self.model.as_json() | {"verdict": self.state, "findings": findings, "template": template}
        return data | {"against": asdict(self.comparison)} if self.comparison else data


def run_check(source: CheckedSource, against: CheckedSource | None = None, with_engines: bool = False) -> CheckResult:
    """Checks `source`, and compares its template with `against` if that is given.

    `with_engines` adds the installed engines to the round trip. Each takes seconds to start.
    """
    if against is None:
        return _alone(source, with_engines)
    source = source.in_tokens_of(against)
    against = against.in_tokens_of(source)
    if source.study is None or against.study is None:
        lacking = against if source.study else source
        raise InputError(f"{lacking.name} has no chat template to compare.")
    ours = _alone(source, with_engines)
    theirs = _alone(against, with_engines)
    names = _short_names(source.name, against.name)
    found, tried = differences(source.study, against.study, names, source.vocabulary)
    comparison = TemplateComparison(*names, found, tried, theirs.findings, _changes(ours, theirs, names))
    return CheckResult(ours.model, ours.report, comparison)


def _short_names(ours: str, theirs: str) -> tuple[str, str]:
    short = (PureWindowsPath(ours).name, PureWindowsPath(theirs).name)
    if short[0] != short[1]:
        return short
    return (ours, theirs) if ours != theirs else ("the first", "the second")


def _alone(source: CheckedSource, with_engines: bool) -> CheckResult:
    report = report_on(source.study, source.fit, source.vocabulary, with_engines) if source.study else None
    return CheckResult(check_model(source), report)


def _changes(ours: CheckResult, theirs: CheckResult, names: tuple[str, str]) -> list[tuple[str, str]]:
    our_answers = dict(ours.rows())
    changes = [
        (label, f"In {names[1]}: {answer}")
        for label, answer in theirs.rows()
        if label in _COMPARED_ROWS and answer != our_answers.get(label)
    ]
    for label, first, second in (("No longer", theirs, ours), ("New", ours, theirs)):
        shared = {(finding.code, finding.gist) for finding in second.findings}
        changes += [(label, each.message) for each in first.findings if (each.code, each.gist) not in shared]
    return changes
