"""How reasoning and the output ended, or failed to."""

import re

from playground.analysis.findings.cutoffs import cutoff_of, failure_of, matched_stop_string
from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.fixes import GRAMMAR_AFTER_REASONING, NO_STOP
from playground.analysis.findings.rule import ENDING, NO_ANSWER, SPLIT, rule
from playground.analysis.findings.token_limits import limit_of
from playground.analysis.quoting import code
from playground.parsing.lane import Boundary, Span
from playground.trace import Trace

_JSON_START = re.compile(r'\{\s*["}]|\[\s*(?:[\[{"]|-?[\d.]+\s*,)')
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?', re.DOTALL)
_WORDS = re.compile(r"[^\W\d_]{2} [^\W\d_]|[^\W\da-zA-Z_]{2}")
_JSON_LINE = re.compile(r'^\{\s*"', re.MULTILINE)
# Signs that a budget cut a thought: what servers write before a forced closer, and endings of unfinished sentences.
_FORCING = re.compile(r"limited time|out of (?:\w+ )?(?:time|tokens)|(?:thinking|reasoning|token) budget")
_UNFINISHED = (",", " the", " of", " and", " to", " that", " with", " because")
_LAST_SENTENCE = 120
_SPLIT_CHARACTER = 3  # a budget waits for a character to finish, which takes up to this many more tokens


@rule(SPLIT, needs={"output", "content"})
def structured_output(seen: Evidence) -> Finding | None:
    """A whole response shows that `content` is empty even if its copy stops short. A stream or a text does not."""
    if "answer" in seen.unseen and (not seen.chat or "stream" in seen.subjects or seen.trace.output.unread):
        return None
    reasoning = seen.lane.split.reasoning
    trace = seen.trace
    if not reasoning or not _never_closed(seen):
        return None
    is_json = _is_json(reasoning, may_be_cut=trace.ending.finish_reason != "stop")
    message = "The JSON is inside a block that never closes, so the answer is empty"
    if is_json or trace.output.grammar_start is not None:
        message += ": a grammar left no way to close it."
    elif trace.ending.finish_reason in (None, "stop") and _ends_in_json(seen, reasoning):
        message += ": the model began it without writing the closer."
    else:
        return None
    fix = seen.fixes.advise("Start the grammar where reasoning ends.", seen.fixes.parser(), GRAMMAR_AFTER_REASONING)
    at = next(iter(seen.spans("reasoning")), None)
    return seen.finding("structured-output", message, fix, at, warn=not seen.assumed)


def _is_json(text: str, may_be_cut: bool) -> bool:
    """Whether the text is JSON throughout, with no words outside strings. A thought may merely begin with a list."""
    if not _JSON_START.match(text) or not (may_be_cut or text.endswith(("}", "]"))):
        return False
    return not _WORDS.search(_STRING.sub("", text))


def _never_closed(seen: Evidence) -> bool:
    if seen.format.messages and seen.meant:  # in a message format, the end of the turn also ends the message
        return not (seen.has_answer or seen.has_call or seen.boundaries("message_end"))
    never_opened = "response_format" in seen.trace.request.settings and seen.start.block == "silent"
    if never_opened and not seen.boundaries("closer"):  # a server's parser may begin in reasoning all the same
        return seen.lane.unclosed
    return seen.lane.unclosed and (seen.meant is None or seen.meant.unclosed)


def _ends_in_json(seen: Evidence, reasoning: str) -> bool:
    """Whether the reasoning ends in a JSON object that starts a line, is not a call, and was not cut by a stop."""
    is_call = seen.strays([tool.opener for tool in seen.format.tools], "reasoning")
    if is_call or isinstance(seen.trace.ending.stop_reason, str) or seen.interrupted:
        return False
    return reasoning.rstrip("`\n").endswith("}") and bool(_JSON_LINE.search(reasoning))


@rule(ENDING, needs={"answer"}, explained_by=NO_ANSWER)
def stop_string(seen: Evidence) -> Finding | None:
    trace = seen.trace
    matched = matched_stop_string(seen)
    if not (seen.meant or seen.lane).unclosed or trace.ending.finish_reason not in ("stop", None):
        return None
    if matched:
        message = f"The stop string {code(matched)} ended the output inside reasoning."
    elif _stopped_short_of_its_end(seen):
        message = "The output stopped inside reasoning with no end-of-turn token, as it does at a stop string."
    else:
        return None
    fix = seen.fixes.advise("Stop in the answer only: look for the string in the client, after reasoning.", NO_STOP)
    return seen.finding("stop-string", message, fix, seen.last_word, warn=not seen.assumed)


def _stopped_short_of_its_end(seen: Evidence) -> bool:
    trace = seen.trace
    if trace.ending.finish_reason != "stop" or trace.ending.stop_reason is not None or seen.boundaries("end_of_turn"):
        return False
    return bool(trace.request.settings.get("stop")) or (trace.tokens is not None and not trace.output.retokenised)


@rule(None, needs={"output"}, about="tokens")
def thinking_budget(seen: Evidence) -> Finding | None:
    """Reports a forced closer, or reasoning that ran past its budget. Both show only in the tokens."""
    budget = seen.trace.request.settings.get("thinking_budget")
    tokens = seen.trace.tokens or []
    budget = budget if isinstance(budget, int) and budget >= 0 else None
    spans = [span for span in (seen.meant or seen.lane).spans if span.role == "reasoning"]
    ends = seen.boundaries("closer", "message_end")
    used = (seen.meant or seen.lane).split.reasoning_tokens
    if forced := next((end for end in ends if any(t.forced for t in tokens[end.token_start : end.token_end])), None):
        fix = seen.fixes.advise("If the answer suffered, allow a larger budget.", seen.fixes.budget())
        cause = "" if budget is None else f", with a thinking budget of {budget:,} tokens"
        if by_hand := _forced_by_hand(seen.trace, forced, is_spent=budget is not None and (used or 0) >= budget):
            cause = f": {by_hand}"
            fix = "If the answer suffered, let the model think for longer."
        message = f"{code(forced.text)} was forced, not chosen by the model{cause}."
        return seen.finding("thinking-budget", message, fix, forced, warn=False)
    if budget is not None and used and used > budget + _SPLIT_CHARACTER:
        message = f"Reasoning took {used:,} tokens, past its budget of {budget:,}."
        fix = seen.fixes.advise("Check that the budget is enforced.", seen.fixes.budget())
        return seen.finding("thinking-budget", message, fix, spans[-1], warn=not seen.assumed)
    return None


@rule(None, needs={"output"}, explained_by={"thinking-budget"})
def thought_cut_short(seen: Evidence) -> Finding | None:
    if not _is_cut_short(seen.lane.split.reasoning[-_LAST_SENTENCE:].lower()) or not seen.has_answer:
        return None
    spans = [span for span in (seen.meant or seen.lane).spans if span.role == "reasoning"]
    if not spans or any(token.forced for token in seen.trace.tokens or ()):
        return None
    message = "Reasoning ends the way it does when a thinking budget forces the closer."
    fix = seen.fixes.advise("If the answer suffered, allow a larger budget.", seen.fixes.budget())
    at = Span("reasoning", max(spans[-1].start, spans[-1].end - _LAST_SENTENCE), spans[-1].end, "")
    return seen.finding("thinking-budget", message, fix, at, warn=False)


def _forced_by_hand(trace: Trace, closer: Boundary, is_spent: bool) -> str | None:
    end = closer.token_end or 0
    if trace.output.answer_now_at is not None and trace.output.answer_now_at < end:
        return "Answer now ended the reasoning"
    since_fork = [] if trace.fork is None else (trace.tokens or [])[trace.fork : end]
    is_typed = since_fork and all(token.forced for token in since_fork) and not is_spent
    return "the branch begins with it" if is_typed else None


def _is_cut_short(ending: str) -> bool:
    return ending.endswith(_UNFINISHED) or (_mentions_a_limit(ending) and bool(_FORCING.search(ending)))


def _mentions_a_limit(ending: str) -> bool:
    return "time" in ending or "tokens" in ending or "budget" in ending


@rule(ENDING, needs={"answer"}, explained_by={"loop"})
def out_of_tokens(seen: Evidence) -> Finding | None:
    if not seen.ends_in_reasoning or seen.trace.ending.finish_reason != "length":
        return None
    limit = limit_of(seen, "Allow more tokens, or set a thinking budget so that an answer still fits.")
    return _unclosed(seen, f"{limit.cause} ended the output inside reasoning", limit.fix)


@rule(ENDING, needs={"answer"}, explained_by=NO_ANSWER | {"stopped-at-once"})
def unclosed_reasoning(seen: Evidence) -> Finding | None:
    if not seen.ends_in_reasoning or seen.trace.ending.finish_reason == "length":
        return None
    if seen.interrupted:
        return _unclosed(seen, "The run was stopped inside reasoning", "Let it run on, or set a thinking budget.")
    if cutoff := cutoff_of(seen):
        return _unclosed(seen, f"{cutoff.cause} ended the output inside reasoning", cutoff.fix)
    if seen.boundaries("end_of_turn") or seen.trace.ending.finish_reason == "stop":
        advice = "Check that the chat template is the model's own, and sample again; a budget can force the closer."
        return _unclosed(
            seen, "The model ended its turn inside reasoning", seen.fixes.advise(advice, seen.fixes.budget())
        )
    advice = "If this is the whole output, allow more tokens or set a thinking budget."
    return _unclosed(
        seen, "The output breaks off inside reasoning", seen.fixes.advise(advice, seen.fixes.more_tokens())
    )


@rule(
    ENDING,
    needs={"finish"},
    explained_by={"loop", "unclosed-reasoning", "empty-answer", "malformed-call", "server-parse-error"},
)
def cut_off(seen: Evidence) -> Finding | None:
    """Reports an output that a token limit or a failure ended. The request's own stop strings and IDs are no fault."""
    if seen.trace.ending.finish_reason == "length" and not _ends_its_turn(seen):
        cause, fix = limit_of(seen, "Allow more tokens.")
    elif failure := failure_of(seen.trace):
        cause, fix = failure
    else:
        return None
    return seen.finding("cut-off", f"{cause} ended the output {_place_of_cut(seen)}.", fix, seen.last_word, warn=True)


@rule(None, needs={"output"}, explained_by=NO_ANSWER | {"cut-off"})
def copy_ends_in_reasoning(seen: Evidence) -> Finding | None:
    if "end" not in seen.unseen or not seen.ends_in_reasoning or seen.assumed:
        return None
    message = "The copy ends inside reasoning, so it does not show whether an answer followed."
    advice = "If the output itself ended here, check the server's log, and allow more tokens or set a thinking budget."
    return seen.finding("unclosed-reasoning", message, advice, seen.last_word, warn=False)


def _ends_its_turn(seen: Evidence) -> bool:
    """Whether the text ends with an end of turn. The model may finish with the last token that the limit allows."""
    ends = seen.boundaries("end_of_turn")
    return bool(ends) and not seen.text[ends[-1].end :].strip()


def _place_of_cut(seen: Evidence) -> str:
    if seen.has_call or not seen.has_answer or seen.ends_in_reasoning:
        return "before the model had finished"
    return "inside the answer"


def _unclosed(seen: Evidence, what: str, fix: str) -> Finding:
    message = f"{what}, so there is no answer." if not seen.has_answer else f"{what}."
    if seen.assumed:
        message = f"{what}, if it began there as {code(seen.format.name)} assumes with no prompt."
        fix = f"To settle that, {seen.fixes.controls.prompt}, or {seen.fixes.controls.thinking_off}. {fix}"
    warn = not (seen.assumed or seen.interrupted)
    return seen.finding("unclosed-reasoning", message, fix, seen.last_word, warn=warn)
