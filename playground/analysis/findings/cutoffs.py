"""What ended an output, where neither the model nor the token limit did."""

from typing import NamedTuple

from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.fixes import NO_STOP
from playground.analysis.quoting import code
from playground.parsing.registry import turns
from playground.trace import Trace

_ADVICE_BY_FINISH_REASON = {
    "error": "The server's log has the cause.",
    "abort": "Check the server's log, and the time-outs of the client and of any proxy.",
    "content_filter": "A filter withheld the output, and no parser's setting changes that.",
    "repetition": "The model was looping. Sample with the settings that its makers advise.",
    "load": "Ollama only loads the model when a request has no `messages` or `prompt`. Send one.",
}


class Cutoff(NamedTuple):
    cause: str  # the subject of a sentence that continues "ended the output"
    fix: str


def failure_of(trace: Trace) -> Cutoff | None:
    """Returns the error or abnormal finish reason that ended the output, or None."""
    if trace.ending.error:
        return Cutoff("An error", f"Mend its cause, and run again: {code(trace.ending.error)}")
    finish = trace.ending.finish_reason or ""
    if advice := _ADVICE_BY_FINISH_REASON.get(finish):
        return Cutoff(f"The finish reason {code(finish)} shows that the server", advice)
    return None


def cutoff_of(seen: Evidence) -> Cutoff | None:
    """Returns what cut the output short: a failure, or the request's own stop string or stop token. Otherwise None."""
    trace = seen.trace
    if failure := failure_of(trace):
        return failure
    if matched := matched_stop_string(seen):
        advice = "Look for the string in the client, once the answer has begun."
        return Cutoff(f"The stop string {code(matched)}", seen.fixes.advise(advice, NO_STOP))
    # Servers report the model's own end of turn as a stop ID too, so only its text tells the two apart.
    last = trace.tokens[-1] if trace.tokens else None
    if last and last.id == trace.ending.stop_reason and not seen.boundaries("end_of_turn"):
        return Cutoff(f"The stop token {last.id}, {code(last.text)},", "Take that ID out of the request's stop IDs.")
    return None


def matched_stop_string(seen: Evidence) -> str | None:
    matched = seen.trace.ending.stop_reason
    if not isinstance(matched, str):
        return None
    return None if matched in (*turns().end_of_turn, *seen.trace.tokenizer.end_of_turn) else matched
