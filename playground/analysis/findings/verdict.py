"""What a diagnosis adds up to. "No warnings" is a claim too, so it comes with what was checked and what is unknown."""

from typing import Literal, NamedTuple

from playground.analysis.findings.cutoffs import cutoff_of
from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.marker_search import is_between_quotes
from playground.analysis.quoting import code, listed, printable
from playground.trace import Trace
from playground.wording import counted

State = Literal["clear", "unsure", "warning"]
_KNOWN_ENDINGS = (None, "stop", "tool_calls", "stopped")


class Verdict(NamedTuple):
    """Sentences, with code in backticks. It is `clear` only if there was a boundary to check and all of it was read."""

    state: State
    headline: str
    read_as: str
    checked: str = ""
    unknown: str = ""
    advice: str = ""

    @property
    def details(self) -> list[str]:
        return [line for line in (self.read_as, self.checked, f"{self.unknown} {self.advice}".strip()) if line]


def verdict_of(seen: Evidence, findings: list[Finding]) -> Verdict:
    read_as = f"Read as: {_read_as(seen)}."
    if seen.is_unread:
        return Verdict("warning", "Nothing was checked.", read_as)
    state: State
    if warnings := sum(finding.severity == "warning" for finding in findings):
        state, headline = "warning", f"{counted(warnings, 'warning')}."
    elif doubt := _doubt(seen, findings):
        state, headline = "unsure", f"No warnings, but {doubt}."
    else:
        state, headline = "clear", "No warnings."
    checked, unknown = listed(_checked(seen), most=8), listed(_unknown(seen))
    return Verdict(state, headline, read_as, f"Checked: {checked}.", unknown and f"Unknown: {unknown}.", _advice(seen))


def _doubt(seen: Evidence, findings: list[Finding]) -> str | None:
    """The first reason why no warning need not mean no fault."""
    trace, split = seen.trace, seen.lane.split
    if trace.unread:
        return "this may not be a model's output" if trace.unread[0].extent == "all" else "not all of it was read"
    if trace.finish_reason == "length":
        return "the token limit cut the output short"
    if cutoff_of(seen) and not isinstance(trace.stop_reason, str):
        return "the server cut the output short"
    if trace.server and trace.finish_reason not in _KNOWN_ENDINGS:
        return "its unusual finish reason may mean that the output was cut short"
    if trace.finish_reason is None and trace.server and trace.server.chunks:
        return "the stream is cut off"
    if _may_hide_a_cut(seen):
        return "on this route, this server calls an output complete even if a token limit cut it"
    if seen.assumed and seen.ends_in_reasoning:
        return "only the prompt can tell whether this is a thought or an answer"
    if not split.reasoning and not seen.boundaries("opener", "closer", "header") and seen.start.block != "closed":
        return "no reasoning was found, so there was no boundary to check"
    if _may_be_more_than_an_output(seen):
        return "this may be text about an output, or around one"
    if len(trace.family) > 1 and trace.origin == "pasted":
        return f"only one of the {len(trace.family):,} outputs here was checked"
    if any(finding.code in ("reasoning-in-content", "duplicated-reasoning", "loop") for finding in findings):
        return "a note may point at a fault"
    return None


def _may_hide_a_cut(seen: Evidence) -> bool:
    """Only the count of tokens beside the request's limit can settle it."""
    server = seen.trace.server
    if not server or server.protocol != "responses" or server.engine not in ("llama.cpp", "ollama") or seen.has_call:
        return False
    return not (server.token_total and "max_tokens" in seen.trace.settings)


def _may_be_more_than_an_output(seen: Evidence) -> bool:
    """All before a lone closer counts as reasoning: also a banner above the opener, or a question that names both."""
    if not seen.assumed or seen.trace.server or seen.trace.origin != "pasted":
        return False
    closers = [closer.start for closer in seen.boundaries("closer")]
    return bool(seen.strays(seen.openers, "reasoning")) or any(
        is_between_quotes(seen.text, match.start, match.end)
        or (match.mentioned and seen.text[match.end :][:2].islower())
        for match in seen.matches
        if match.start in closers
    )


def _read_as(seen: Evidence) -> str:
    trace = seen.trace
    note = " ".join(printable(trace.note or "").replace("`", "'").split()).rstrip(".")
    return "; ".join(filter(None, [note or f"A {trace.origin} trace", where_reasoning_is(trace)]))


def where_reasoning_is(trace: Trace) -> str | None:
    """The fact behind `field-name`, which is true of every response and so no news on the page."""
    server = trace.server
    if not server or not server.reasoning_field or not server.reasoning.strip():
        return None
    empty = [code(name) for name in server.empty_reasoning_fields]
    return f"reasoning in {code(server.reasoning_field)}" + f", and none in {listed(empty)}" * bool(empty)


def _checked(seen: Evidence) -> list[str]:
    trace, split = seen.trace, seen.lane.split
    checks = {
        "the server's split" if seen.lane.by_server else f"the split of {code(split.parser)}": True,
        "where the prompt starts it": trace.prompt is not None,
        "stray markers": True,
        "chunk edges": trace.server and trace.server.chunks,
        "tool calls": seen.has_call,
        "loops": True,
        "how it ended": trace.finish_reason or seen.boundaries("end_of_turn"),
    }
    return [check for check, was_made in checks.items() if was_made]


def _unknown(seen: Evidence) -> list[str]:
    trace = seen.trace
    facts = {
        "the prompt": trace.prompt is not None,
        "the request's tools": seen.schemas or not seen.has_call,
        "the finish reason": trace.finish_reason or seen.boundaries("end_of_turn"),
        "the raw output": trace.text is not None and not (seen.chat and not trace.tokens and not seen.unsplit),
    }
    return [fact for fact, is_known in facts.items() if not is_known]


def _advice(seen: Evidence) -> str:
    controls = seen.fixes.controls
    if seen.trace.undecoded_ids or seen.trace.undecoded_prompt_ids:
        return f"Its token IDs would tell more: {controls.tokenizer}."
    return f"To settle where the output starts, {controls.prompt}." if seen.assumed else ""
