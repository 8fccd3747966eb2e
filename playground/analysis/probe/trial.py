"""A trial: one request, sent once or under several seeds, and what was wrong with each reply."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from playground.analysis.findings.finding import Finding
from playground.lanes import lead_lane
from playground.parsing.lane import CallFault
from playground.sources.server.whole_request import WholeRequest
from playground.trace import Trace

Outcome = Literal["fault", "fixed", "passed", "unsure"]


class Try(NamedTuple):
    request: WholeRequest  # with its seed
    trace: Trace
    findings: list[Finding]
    hit_limit: bool
    doubt: str  # the verdict, where having no warning is no all-clear

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "warning"]

    @property
    def doubt_of_ending(self) -> str:
        """An output that broke off may lack a fault only because it never got that far."""
        return "" if self.trace.finish_reason in ("stop", "tool_calls", "length") else self.doubt

    @property
    def lost_a_call(self) -> bool:
        """The raw output holds a call that the server did not return."""
        faults = lead_lane(self.trace, self.trace.parser or "none").faults
        return any(isinstance(fault, CallFault) and fault.kind == "lost" for fault in faults)

    @property
    def codes(self) -> set[str]:
        return {finding.code for finding in self.warnings}


@dataclass
class Trial:
    change: str
    tries: list[Try] = field(default_factory=list)
    fixed: bool = False
    doubt: str = ""  # why having no fault proves little

    @property
    def failures(self) -> list[Try]:
        return [each for each in self.tries if each.warnings]

    @property
    def shown(self) -> Try:
        return (self.failures or self.tries)[0]

    @property
    def outcome(self) -> Outcome:
        return "fault" if self.failures else "unsure" if self.doubt else "fixed" if self.fixed else "passed"
