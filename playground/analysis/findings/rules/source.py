"""Reports input that could not be read, in whole or in part."""

from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.rule import rule
from playground.wording import printable

_FIXES = {
    "all": "Paste the server's response or stream as it came, or the model's raw output alone.",
    "answer": "Paste the whole response, unedited.",
    "part": "Paste the whole response, unedited, and on its own.",
}


@rule(None, needs=())
def unread_input(seen: Evidence) -> Finding | None:
    if not seen.trace.output.unread:
        return None
    unread = max(seen.trace.output.unread, key=lambda each: each.certain)
    message = " ".join(printable(unread.what).split())
    if seen.trace.output.is_unread:
        message += " Nothing was checked."
    fix = _FIXES[unread.extent]
    if not unread.certain:
        fix = f"If that {'is wrong' if unread.extent == 'all' else 'matters'}, {fix[0].lower()}{fix[1:]}"
    return seen.finding("unread-input", message, fix, warn=unread.certain)
