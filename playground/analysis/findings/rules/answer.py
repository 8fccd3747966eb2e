"""Rules for an output that has no answer, other than those for reasoning that never ended."""

from playground.analysis.findings.cutoffs import cutoff_of, matched_stop_string
from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.fixes import RAW_OUTPUT, UNPARSED_OUTPUT
from playground.analysis.findings.rule import ENDING, NO_ANSWER, rule
from playground.analysis.findings.sight import WHOLE_OUTPUT
from playground.analysis.findings.token_limits import limit_of
from playground.parsing.calls.decode import syntax_in

_FIRST_TOKENS = 2  # the end of turn, perhaps after a line break
_MARKER_TOKENS = 7  # an empty block and the end of turn, or a message's header
_UNSHOWN_TOKENS = 32  # all the markers of a reply, with room to spare


@rule(ENDING, needs=WHOLE_OUTPUT)
def stopped_at_once(seen: Evidence) -> Finding | None:
    if seen.lane.split.answer or seen.has_call or seen.trace.ending.finish_reason not in ("stop", None):
        return None
    ends = seen.boundaries("end_of_turn")
    written = seen.trace.server.token_total if seen.trace.server else None
    by_text = bool(ends) and not seen.text[: ends[0].start].strip()
    by_count = written is not None and written <= _FIRST_TOKENS and not seen.text.strip()
    if not (by_text or by_count) or matched_stop_string(seen):
        return None
    fix = (
        "No parser is at fault. Look at the prompt's end: it should be the assistant's header, as the model's own "
        "template writes it, with no finished answer after it. Also check that the prompt fits the context."
    )
    return seen.finding(
        "stopped-at-once", "The model ended its turn with its first token.", fix, seen.last_word, warn=True
    )


@rule(None, needs=WHOLE_OUTPUT | {"usage"}, about="server", explained_by={"server-parse-error"})
def output_dropped(seen: Evidence) -> Finding | None:
    """Reports a usage count far above what the fields hold, given that a token is at least one byte.

    It warns only if there is no text at all. Otherwise the rest may be reasoning that the server hides on purpose.
    """
    trace = seen.trace
    server = trace.server
    if server is None or trace.tokens or trace.ending.finish_reason not in ("stop", "tool_calls"):
        return None
    written = (server.token_total or 0) - (server.reasoning_total or 0)
    if not seen.text.strip() and not seen.has_call and written > _MARKER_TOKENS:
        message = f"The usage counts {written:,} tokens of output, and no field holds any of them."
    elif written > len(seen.text) and written > len(seen.text.encode(errors="replace")) + _UNSHOWN_TOKENS:
        if server.protocol not in (None, "ollama"):
            return None  # the hosted protocols return a summary of the reasoning
        message = f"The usage counts {written:,} tokens of output, far more than the fields hold."
    else:
        return None
    advice = (
        "Likeliest, the server's parser swallowed a call or a thought that it could not read. The raw output will tell."
    )
    fix = seen.fixes.advise(advice, UNPARSED_OUTPUT)
    if trace.output.undecoded_ids:
        fix = f"The token IDs here will tell what was dropped: {seen.fixes.controls.tokenizer}."
    return seen.finding("output-dropped", message, fix, warn=not seen.text.strip())


@rule(
    ENDING,
    needs={"answer"},
    explained_by=NO_ANSWER | {"stopped-at-once", "output-dropped", "finish-reason"},
)
def empty_answer(seen: Evidence) -> Finding | None:
    if seen.has_answer or seen.has_call or seen.ends_in_reasoning or seen.interrupted:
        return None
    if "tool_calls" in seen.unseen and seen.trace.ending.finish_reason in (None, "tool_calls"):
        return None  # `content` is empty beside any call
    message, fix = _known_cause(seen) or _likely_causes(seen)
    return seen.finding("empty-answer", message, fix, seen.last_word, warn=True)


def _known_cause(seen: Evidence) -> tuple[str, str] | None:
    """Returns a message and a fix if the evidence shows why there is no answer, or else None."""
    reader = "the server" if seen.chat else seen.reader
    if seen.trace.ending.finish_reason == "length":
        limit = limit_of(seen, "Allow more tokens, or set a thinking budget.")
        return f"{limit.cause} ended the output before the answer began.", limit.fix
    if seen.meant and seen.meant.split.tool_calls:
        advice = "Check that the request offers that tool, that the tool parser is this model's, and the call's syntax."
        fix = seen.fixes.advise(advice, seen.fixes.tool_parser(syntax_in(seen.meant.calls)))
        return f"The raw output has a tool call, but {reader} returned none.", fix
    if cutoff := cutoff_of(seen):
        return f"{cutoff.cause} ended the output before the answer began.", cutoff.fix
    if seen.meant and seen.meant.split.answer:
        advice = "A parser that takes every reply to start inside reasoning must be told when this one will not."
        fix = seen.fixes.advise(advice, seen.fixes.thinking_off())
        return f"The raw output has an answer, but {reader} returned none.", fix
    if seen.boundaries("end_of_turn"):
        fix = "Check that the chat template is the model's own, and sample again."
        return "The model ended its turn with no answer, so no parser could find one.", fix
    return None


def _likely_causes(seen: Evidence) -> tuple[str, str]:
    finish = seen.trace.ending.finish_reason
    if finish == "tool_calls":
        message = "The finish reason is `tool_calls`, but the reply holds neither a call nor an answer."
        causes = "the tool parser is not this model's; the call is malformed"
    elif seen.meant and not seen.chat:
        message = "The output ends with no answer in it."
        causes = "the copy is cut short; a stop string or token fired; the chat template is not the model's own"
    else:
        message = "The server returned no answer."
        causes = (
            "thinking was off in the prompt but not for the parser; the parser is not this model's; "
            "a stop string fired; the model never wrote the closer"
        )
        if finish is None:
            causes = f"the copy is cut short; {causes}"
        if seen.trace.request.tools:
            causes = f"the tool parser is not this model's, and swallowed a call; {causes}"
    advice = f"Likely causes, in order: {causes}."
    if seen.trace.output.undecoded_ids:
        return message, f"{advice} The token IDs here will tell: {seen.fixes.controls.tokenizer}."
    if seen.trace.tokens and not seen.trace.output.retokenised:
        return message, advice
    return message, seen.fixes.advise(f"{advice} The raw output and its IDs will tell.", RAW_OUTPUT)
