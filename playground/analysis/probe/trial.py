"""A trial: one request, sent once or under several seeds, and what was wrong with each reply."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from playground.analysis.findings.finding import Finding
from playground.analysis.findings.verdict import Verdict
from playground.errors import InputError
from playground.lanes import lead_lane
from playground.parsing.lane import CallFault
from playground.sources.server.connection import Dropped, Refusal
from playground.sources.server.whole_request import WholeRequest
from playground.trace import Trace

Outcome = Literal["fault", "fixed", "passed", "unsure"]


class Try(NamedTuple):
    request: WholeRequest  # with its seed
    trace: Trace
    findings: list[Finding]
    verdict: Verdict
    failure: InputError | None

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "warning"]

    @property
    def doubt(self) -> str:
        """Why the verdict on this reply is `unknown`, or "" if the verdict is known."""
        return self.verdict.headline if self.verdict.state == "unknown" else ""

    @property
    def hit_limit(self) -> bool:
        return self.trace.ending.finish_reason == "length"

    @property
    def was_dropped(self) -> bool:
        """Whether the server broke off the reply without a reason, which says nothing about the request."""
        return isinstance(self.failure, Dropped) or self.trace.ending.finish_reason == "abort"

    @property
    def was_refused(self) -> bool:
        return isinstance(self.failure, Refusal) and self.failure.status != 500

    @property
    def lost_a_call(self) -> bool:
        """Whether the raw output holds a tool call that the server did not return."""
        faults = lead_lane(self.trace, self.trace.parser or "none").faults
        return any(isinstance(fault, CallFault) and fault.kind == "lost" for fault in faults)

    @property
    def codes(self) -> set[str]:
        return {finding.code for finding in self.warnings}

    @property
    def noted_codes(self) -> set[str]:
        """The codes of the findings that are only notes, not warnings."""
        return {finding.code for finding in self.findings} - self.codes


@dataclass
class Trial:
    change: str
    tries: list[Try] = field(default_factory=list)
    fixed: bool = False
    doubt: str = ""  # why the trial is inconclusive, or ""
    is_void: bool = False  # the server failed for an unrelated reason, so the change was not tested

    @property
    def failures(self) -> list[Try]:
        return [each for each in self.tries if each.warnings]

    @property
    def shown(self) -> Try:
        return min(self.failures or self.tries, key=lambda each: each.was_dropped)

    @property
    def outcome(self) -> Outcome:
        if self.failures and not self.is_void:
            return "fault"
        if self.doubt:
            return "unsure"
        return "fixed" if self.fixed else "passed"
