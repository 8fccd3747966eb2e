"""The one verdict on an output: sound, faulty or unknown. The page, tables, exit codes and `probe` all read it."""

import re
from typing import Literal, NamedTuple

from playground import limits
from playground.analysis.findings.cutoffs import cutoff_of
from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.marker_search import is_between_quotes
from playground.analysis.findings.schemas import can_check
from playground.sources.server.engines import engine_called
from playground.wording import counted

State = Literal["sound", "faulty", "unknown"]

_KNOWN_ENDINGS = (None, "stop", "tool_calls", "length")
_DOUBTFUL_NOTES = (
    "reasoning-in-content",
    "duplicated-reasoning",
    "loop",
    "tool-in-content",
    "malformed-call",
    "history-changed",
    "unanswered-call",
    "run-on",
    "template-leak",
)
_JSON_START = re.compile(r'(?:```json\s*)?(?:\[\s*)?\{\s*"')
_JSON_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?', re.DOTALL)


class Verdict(NamedTuple):
    """The verdict on one output.

    `sound` needs more than no warnings: nothing in the input may leave room for a fault.
    """

    state: State
    headline: str  # for people; code reads `state`
    warnings: int = 0


NOT_BEGUN = Verdict("unknown", "There is no output yet.")
_SOUND = Verdict("sound", "No warnings.")
_SOUND_WITHOUT_REASONING = Verdict("sound", "No warnings, and no reasoning was found.")


def verdict_of(seen: Evidence, findings: list[Finding]) -> Verdict:
    warnings = [finding for finding in findings if finding.severity == "warning"]
    if warnings:
        # `unread-input` is about the copy that we were given, and says nothing against the output.
        if any(finding.code != "unread-input" for finding in warnings):
            return Verdict("faulty", f"{counted(len(warnings), 'warning')}.", len(warnings))
        headline = "Nothing was checked." if seen.trace.output.is_unread else "Not all of it could be checked."
        return Verdict("unknown", headline, len(warnings))
    if doubt := _doubt_of_ending(seen) or _doubt_of_split(seen) or _doubt_of_the_rest(seen, findings):
        return Verdict("unknown", f"No warnings, but {doubt}.")
    return _SOUND_WITHOUT_REASONING if _lacks_reasoning(seen) else _SOUND


def _doubt_of_ending(seen: Evidence) -> str | None:
    trace = seen.trace
    if trace.output.unread:
        return (
            "this may not be a model's output" if trace.output.unread[0].extent == "all" else "not all of it was read"
        )
    if trace.coverage.only_prompt:
        return "there is no output to check"
    if not trace.coverage.is_whole:
        return "this is only part of the output"
    if seen.interrupted:
        return "the run was stopped before its end"
    if trace.ending.finish_reason not in _KNOWN_ENDINGS:
        return "its unusual finish reason may mean that the output was cut short"
    if isinstance(trace.ending.stop_reason, int) and cutoff_of(seen):
        return "a stop ID ended the output, and may have cut it short"
    if trace.ending.finish_reason is None and trace.server and trace.server.chunks:
        return "the stream is cut off"
    if _may_hide_a_cut(seen):
        return "on this route, this server calls an output complete even if a token limit cut it"
    if _is_open_json(seen.lane.split.answer):
        return "the answer's JSON never closes"
    return None


def _doubt_of_split(seen: Evidence) -> str | None:
    if seen.assumed and seen.ends_in_reasoning:
        return "only the prompt can tell whether this is a thought or an answer"
    if _lacks_reasoning(seen) and (_was_to_think(seen) or "finish" in seen.unseen):
        return "no reasoning was found, so there was no boundary to check"
    if _may_be_more_than_an_output(seen):
        return "this may be text about an output, or around one"
    return None


def _doubt_of_the_rest(seen: Evidence, findings: list[Finding]) -> str | None:
    for finding in findings:
        if finding.code in _DOUBTFUL_NOTES:
            return "a note may point at a fault"
    if len(seen.lane.calls) > limits.CHECKED_CALLS:
        return f"only the first {limits.CHECKED_CALLS} calls were checked"
    for call in seen.lane.split.calls:
        schema = seen.schemas.get(call.name or "")
        if schema and not can_check(call.arguments, schema):
            return "part of a tool's schema could not be checked"
    return None


def _lacks_reasoning(seen: Evidence) -> bool:
    """Whether the output has no reasoning and no markers, though it did not start after a closed block."""
    return not (
        seen.lane.split.reasoning or seen.start.block == "closed" or seen.boundaries("opener", "closer", "header")
    )


def _was_to_think(seen: Evidence) -> bool:
    opened_by_prompt = seen.start.block == "open" and not seen.start.assumed
    return bool(seen.trace.request.thinking or opened_by_prompt or seen.format.always_thinks)


def _is_open_json(answer: str) -> bool:
    if not _JSON_START.match(answer):
        return False
    structure = _JSON_STRING.sub("", answer)
    return structure.count("{") + structure.count("[") > structure.count("}") + structure.count("]")


def _may_hide_a_cut(seen: Evidence) -> bool:
    """Whether the server may have called a cut-off output complete, with no token count and limit to rule that out."""
    server = seen.trace.server
    if not server or server.protocol != "responses" or seen.has_call:
        return False
    if not engine_called(server.engine).hides_cut_in_responses:
        return False
    return not (server.token_total and "max_tokens" in seen.trace.request.settings)


def _may_be_more_than_an_output(seen: Evidence) -> bool:
    """Whether a paste may include text that is not the model's, such as a banner or a question about the markers.

    With no prompt, everything before a closer is read as reasoning, so such text would pass unnoticed.
    """
    if not seen.assumed or seen.trace.server or seen.trace.provenance.origin != "pasted":
        return False
    closers = [closer.start for closer in seen.boundaries("closer")]
    openers = [match for match in seen.matches if match.marker in seen.openers and match.role == "reasoning"]
    if any(not opener.quoted and not opener.spelled for opener in openers):
        return True
    return any(
        is_between_quotes(seen.text, match.start, match.end)
        or (match.mentioned and seen.text[match.end :][:2].islower())
        for match in seen.matches
        if match.start in closers
    )
