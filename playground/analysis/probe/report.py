"""What a probe has found so far, as data for the terminal and the page, and as Markdown for a bug report."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from playground.analysis.findings.finding import Finding
from playground.analysis.findings.verdict import State
from playground.analysis.probe.probe import Probe
from playground.analysis.probe.search import Search
from playground.analysis.probe.template_blame import blamed_on_template
from playground.analysis.probe.trial import Outcome, Trial, Try
from playground.analysis.quoting import code, listed, without_folders
from playground.sources.server.client import Client
from playground.sources.server.whole_request import WholeRequest
from playground.wording import counted

_PARSER = "the server's parser"
_GRAMMAR = "the server's grammar"
_TEMPLATE = "the template"
_NEED_A_RESTART = (_PARSER, _GRAMMAR, _TEMPLATE)
# The codes of the findings that each culprit causes.
_CULPRITS = {
    _PARSER: "reasoning-in-content prompt-opened wrong-parser chunk-boundary special-tokens-stripped "
    "duplicated-reasoning tool-in-content tool-in-reasoning server-parse-error answer-wrapper literal-marker",
    _TEMPLATE: "tools-dropped stale-history-marker template-drops template-leak",
    "the server": "call-index finish-reason broken-stream",
    "the request": "history-dropped",
    "a stop string": "stop-string",
    _GRAMMAR: "structured-output schema-ignored",
    "the model": "loop",
}


class TrialRow(NamedTuple):
    change: str
    outcome: Outcome
    detail: str
    traces: list[int]  # indexes in the trace set, starting with the trace to open


class ProbeFault(NamedTuple):
    finding: Finding
    culprit: str | None
    cleared_by: str | None  # the title of the change that cleared the fault

    @property
    def remedy(self) -> str:
        """Advice for the fault: the change that cleared it, the finding's own fix, or both.

        Both are given if the real fix needs a server restart, which a probe cannot try.
        """
        untried = f"Not tried: {self.finding.fix}"
        if self.cleared_by is None:
            return untried
        needs_restart = self.culprit in _NEED_A_RESTART
        tried = f"Tried: “{self.cleared_by}” clears it."
        return f"{tried} {untried}" if needs_restart else tried


@dataclass(frozen=True)
class ProbeReport:
    server: str
    headline: str
    rows: list[TrialRow]
    faults: list[ProbeFault]
    request: WholeRequest | None  # the changed request that worked, if any
    verdict: State  # on the request as it was given, or on the deployment

    @property
    def request_text(self) -> str | None:
        return json.dumps(self.request.body, indent=2, ensure_ascii=False) if self.request else None

    @property
    def table(self) -> list[str]:
        cells = [
            ("Trial", "Result", "Detail"),
            *((r.change, r.outcome, r.detail.replace("|", "\\|")) for r in self.rows),
        ]
        widths = [max(len(row[column]) for row in cells) for column in range(3)]
        cells.insert(1, ("-" * widths[0], "-" * widths[1], "-" * widths[2]))
        return [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells]

    @property
    def markdown(self) -> str:
        """The report as Markdown, without the server's address or the request, so that it can be published."""
        faults = [f"- {code(f.finding.code)}: {f.finding.message} {f.remedy}" for f in self.faults]
        return "\n\n".join(filter(None, [self.server, "\n".join(self.table), "\n".join(faults), self.headline])) + "\n"


def report_of(probe: Probe) -> ProbeReport:
    trials = list(probe.trials)
    server = probe.server
    about = _about(server) if server else ""
    if isinstance(probe, Search):
        judged = [*trials[:1], *(trial for _, trial in probe.kept)]
        is_fixed = any(trial.fixed for trial in trials)
        faults = _faults(judged, [change.title for change, _ in probe.kept], probe.template)
        found = _found_by_search(probe, trials, faults)
        request = probe.best if is_fixed else None
    else:
        faults = _faults(trials, [], probe.template)
        found = _found_by_checkup(trials)
        request = None
    if isinstance(probe, Search) and probe.is_question and found:
        found = f"Your text was asked as a chat question. {found}"
    if not probe.is_complete:
        found = _why_incomplete(probe, len(trials))
    return ProbeReport(about, found.strip(), [*map(_row, trials)], faults, request, _verdict(probe, faults))


def _why_incomplete(probe: Probe, trials: int) -> str:
    if not probe.has_ended:
        return ""
    return f"{'Gave up' if probe.error else 'Stopped'} after {counted(trials, 'trial')}. {probe.error_in_public}"


def _verdict(probe: Probe, faults: list[ProbeFault]) -> State:
    if faults:
        return "faulty"
    is_proved = probe.is_complete and all(trial.outcome == "passed" for trial in probe.trials)
    return "sound" if is_proved else "unknown"


def _about(server: Client) -> str:
    model = code(without_folders(server.model))
    if server.is_listed:
        return f"{server.title}, serving {model}"
    return f"{server.title}, asked for {model}, which it does not list"


def _row(trial: Trial) -> TrialRow:
    tries = len(trial.tries)
    failures = len(trial.failures)
    codes = ", ".join(dict.fromkeys(code(finding.code) for each in trial.failures for finding in each.warnings))
    share = f"in {failures or tries} of {tries} tries" if tries > 1 and trial.outcome != "unsure" else ""
    places = [trial.shown.trace.index, *(each.trace.index for each in trial.tries)]
    detail = trial.doubt if trial.outcome == "unsure" else codes
    return TrialRow(trial.change, trial.outcome, f"{detail} {share}".strip(), list(dict.fromkeys(places)))


def _faults(trials: list[Trial], changes: list[str], template: str | None) -> list[ProbeFault]:
    """The distinct faults of the trials, each with its culprit and the change that cleared it.

    `changes[n]` is the title of the change made between trial n and trial n + 1.
    """
    faults: dict[str, ProbeFault] = {}
    for number, trial in enumerate(trials):
        for failed in trial.failures:
            for finding in failed.warnings:
                later = zip(changes[number:], trials[number + 1 :], strict=False)
                gone = (change for change, after in later if not any(finding.code in t.codes for t in after.tries))
                key = finding.message if finding.code == "server-error" else finding.code
                is_back = any(finding.code in each.codes for each in trials[-1].tries)
                blamed = blamed_on_template(finding, failed, template)
                culprit = _TEMPLATE if blamed else _culprit(finding, failed)
                faults.setdefault(key, ProbeFault(blamed or finding, culprit, None if is_back else next(gone, None)))
    return list(faults.values())


def _culprit(finding: Finding, failed: Try) -> str | None:
    if culprit := next((name for name, codes in _CULPRITS.items() if finding.code in codes.split()), None):
        return culprit
    if finding.code in ("empty-answer", "output-dropped") and failed.lost_a_call and not failed.hit_limit:
        return _PARSER
    if finding.code == "thinking-switch" and failed.trace.prompt.text is not None:
        return None if failed.trace.server and failed.trace.server.content.strip() else _PARSER
    return "the token limit" if failed.hit_limit else None


def _found_by_search(search: Search, trials: list[Trial], faults: list[ProbeFault]) -> str:
    if not trials:
        return ""
    tries = len(trials[0].tries)
    failures = len(trials[0].failures)
    if not failures:
        sent = "1 try" if tries == 1 else f"{tries} tries"
        if trials[0].doubt:
            return f"After {sent} it is unknown whether this request works. {trials[0].doubt}"
        if "history-dropped" in trials[0].shown.noted_codes:
            return f"The reply is sound in {sent}, but the template drops the reasoning that the request sends back."
        return f"No fault in {sent}, so nothing was changed."
    changes = listed([f"“{change.title}”" for change, _ in search.kept], most=len(trials))
    if left := [code(fault.finding.code) for fault in faults if not fault.cleared_by]:
        if changes:
            return f"{changes} helped, but no change to the request clears {listed(left)}."
        return f"No change to the request clears {listed(left)}."
    luck = ""
    if failures < tries:
        luck = f"Unchanged, it failed in only {failures} of {tries} tries, so this may be chance."
    return " ".join(filter(None, [f"Fixed by {changes}.", *(change.cost for change, _ in search.kept), luck]))


def _found_by_checkup(trials: list[Trial]) -> str:
    outcomes = [trial.outcome for trial in trials]
    failed = outcomes.count("fault")
    unsure = outcomes.count("unsure")
    if failed:
        return f"{failed} of {len(trials)} checks failed."
    return f"No fault, but {unsure} of {len(trials)} checks proved nothing." if unsure else "All checks passed."
