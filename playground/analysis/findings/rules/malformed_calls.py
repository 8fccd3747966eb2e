"""Rules for calls that no tool could run, and whether the model or a parser broke them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import NamedTuple

from playground import limits
from playground.analysis.findings.cutoffs import cutoff_of
from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.fixes import RAW_OUTPUT, WHOLE_RESPONSE
from playground.analysis.findings.marker_search import in_code
from playground.analysis.findings.rule import CALLS, ENDING, LOST_CALL, rule
from playground.analysis.findings.schemas import misfit
from playground.analysis.findings.sight import WHOLE_OUTPUT
from playground.analysis.findings.token_limits import limit_of
from playground.analysis.quoting import code, listed
from playground.parsing.calls.decode import DecodedCall, syntax_in
from playground.parsing.calls.pairing import identity
from playground.parsing.calls.syntax import call_syntaxes
from playground.parsing.calls.tools import schemas_of
from playground.parsing.lane import CallFault, Span
from playground.parsing.matching import TAG
from playground.wording import counted

_REPORTED = 10
_EXCERPT = 24
_SHORT_COPY = 5_000
_BEFORE_A_CALL = 8  # characters, since a call's text may begin inside the mark of a gap
_NOT_IN_A_NAME = re.compile(r"[^\w.:/@-]|\Afunctions\.|:\d+\Z")  # the last two frame a name for Kimi and Harmony
# Matches what a parser's slip leaves in a value: a special token at either end, or a call's closing tag. A tag
# elsewhere in the value may be a quotation.
_SPECIAL = r"<\|[^<>\s]{1,40}>|</?｜[^<>]{1,40}>"
_LEFT_OVER = re.compile(
    rf"\A(?:{_SPECIAL})|(?:{_SPECIAL})\Z|</(parameter|arg_key|arg_value|tool_call|invoke)>(?=\s*(?:<|\Z))"
)
_ENCODED_TWICE = re.compile(r'"\s*\{')
_IS_A_PLACEHOLDER = re.compile(r"\.\.|…|xxx|\*|redacted|removed|<", re.IGNORECASE)
_NAME_WITH_A_HEADER = re.compile(r"(?<![\w.=`-])[\w.-]{1,64}(?<!assistant)<\|channel\|>(?:commentary|analysis|json)\b")
_GLUED_ARGUMENTS = re.compile(r"""(?:\A\s*|\b[Aa]rg(?:ument)?s\W{1,4})\{(?:\\?"[^\n]{0,4000}?)?(\}\{)(?:\}|\\?")""")
_TAG_IN_ARGUMENTS = re.compile(
    r"""\s*\{\s*"(?:(?!<parameter )[^`]){0,4000}?(<\|\\*"\||</?arg_(?:key|value)>|</parameter>)"""
)
_BUILT_IN = ("python", "browser.", "container.")  # Harmony's, which no request defines
_MISHANDLED = {"lost": "did not return the call", "doubled": "returned twice the call", "invented": "made up the call"}


class _Flaw(NamedTuple):
    message: str
    at: tuple[int, int] | None = None  # within the call's text
    is_cut_off: bool = False
    certain: bool = True


@rule(CALLS, needs={"output"}, about="calls", explained_by={"call-index"})
def malformed_calls(seen: Evidence) -> list[Finding]:
    """One finding for each broken call."""
    in_content = bool(seen.chat) and seen.lane is seen.meant  # our reading of what the server left as text
    calls = [] if in_content else seen.lane.calls
    if not calls and seen.call_in_answer:  # in an answer, text that fits no syntax may not be a call
        calls = [decoded for decoded in seen.call_in_answer.calls if decoded.syntax]
    openers = seen.quoted_call_openers[: limits.CHECKED_CALLS]
    quoted = {len(seen.text) - len(seen.text[mark.end :].lstrip()) for mark in openers}
    found: list[Finding] = []
    for decoded in calls[: limits.CHECKED_CALLS]:
        flaws = () if decoded.start in quoted or not _is_in_sight(seen, decoded) else _flaws(seen, decoded)
        flaw = max(flaws, key=lambda flaw: flaw.certain, default=None)
        if flaw is None or (flaw.is_cut_off and (seen.interrupted or "end" in seen.unseen)):
            continue
        fix = _fix(seen, decoded, flaw)
        found.append(seen.finding("malformed-call", flaw.message, fix, _place(seen, decoded, flaw), warn=flaw.certain))
    if seen.unseen & WHOLE_OUTPUT:
        return _shortened(found)
    return _shortened(found + _mishandled(seen, besides=found)) or _unclosed(seen)


def _is_in_sight(seen: Evidence, decoded: DecodedCall) -> bool:
    """Whether the copy shows the whole call. A call begins with its name, so one with a name has its start."""
    lacks_start = "start" in seen.unseen and not decoded.call.name
    # A trimmed text ends with its elision mark, which must not be judged as part of the call.
    lacks_end = "end" in seen.unseen and seen.trace.text is not None and _is_in_last_span(seen, decoded)
    return not (lacks_start or lacks_end) and not seen.has_gap_in(decoded.start - _BEFORE_A_CALL, decoded.end)


def _is_in_last_span(seen: Evidence, decoded: DecodedCall) -> bool:
    return decoded.start >= seen.lane.spans[-1].start


def _shortened(findings: list[Finding]) -> list[Finding]:
    """Keeps the first `_REPORTED` findings, warnings first, so a loop of broken calls does not fill the page."""
    findings = sorted(findings, key=lambda finding: finding.severity != "warning")
    if len(findings) <= _REPORTED:
        return findings
    last = findings[_REPORTED - 1]
    rest = f"Not listed: {counted(len(findings) - _REPORTED, 'further call')} with a fault."
    return [*findings[: _REPORTED - 1], replace(last, message=f"{last.message} {rest}")]


@rule(ENDING, needs={"answer", "tool_calls"}, explained_by=LOST_CALL)
def missing_call(seen: Evidence) -> Finding | None:
    if seen.trace.ending.finish_reason != "tool_calls" or seen.has_call or seen.trace.output.unread:
        return None
    advice = "Likely causes, in order: the tool parser is not this model's; the model's call is malformed."
    fix = seen.fixes.advise(f"{advice} The raw output will tell.", RAW_OUTPUT)
    message = "The finish reason is `tool_calls`, but the reply holds no call."
    return seen.finding("malformed-call", message, fix, seen.last_word, warn=True)


@rule(CALLS, needs={"output"}, about="calls", explained_by={"call-index"})
def call_id(seen: Evidence) -> Finding | None:
    """Reports calls whose IDs are shared or empty. A missing `id` field is fine, since people trim it from a copy."""
    chat = seen.chat
    if chat is None or chat.protocol is not None or seen.trace.coverage.gaps:
        return None
    ids = [label.id for label, call in zip(chat.call_labels, seen.lane.split.calls, strict=False) if call.name]
    shared = next((each for each, count in Counter(ids).items() if each and count > 1), None)
    if shared and not _IS_A_PLACEHOLDER.search(shared):
        message = f"Several calls have the ID {code(shared)}, so their results cannot be told apart."
    elif "" in ids and "end" not in seen.unseen:
        message = "A call's `id` is empty or null, so no result can answer it."
    else:
        return None
    fix = "The fault is the server's, or a proxy's. In the client, give each call and its result an ID of your own."
    return seen.finding("malformed-call", message, fix, next(reversed(seen.spans("tool_call")), None), warn=True)


@rule(None, needs={"output"})
def part_of_a_broken_call(seen: Evidence) -> Finding | None:
    """Reports a paste of only a broken tool name or arguments: with a marker in them, or joined as `}{`."""
    if seen.trace.server or seen.trace.provenance.origin != "pasted" or "finish" not in seen.unseen or seen.lane.calls:
        return None
    text = seen.text
    name = _NAME_WITH_A_HEADER.search(text) if "<|channel|>" in text and "<|message|>" not in text else None
    glued = _GLUED_ARGUMENTS.search(text, 0, _SHORT_COPY) if "}{" in text else None
    if name:
        message = f"The name of the tool {code(name[0])} holds the rest of a Harmony header."
        advice = "The server's parser took too much for the name: update it, or cut the name at `<|` in the client."
        return seen.finding("malformed-call", message, advice, Span("answer", *name.span(), ""), warn=True)
    if tag := _TAG_IN_ARGUMENTS.match(text):
        message = f"These look like a call's arguments, and hold {code(tag[1])}, a marker of the call's own syntax."
        advice = (
            "Either the model bent the syntax, or the server's tool parser let it through. The raw output will tell."
        )
        at = Span("answer", *tag.span(1), "")
        return seen.finding("malformed-call", message, seen.fixes.advise(advice, RAW_OUTPUT), at, warn=True)
    if glued and not in_code(text, glued.start(1)):
        message = "JSON objects are joined with nothing between, as a call's arguments are if they come more than once."
        advice = "Either the server sent them again, or two calls shared an index. Paste the stream, which will tell."
        at = Span("answer", *glued.span(1), "")
        return seen.finding("malformed-call", message, seen.fixes.advise(advice, WHOLE_RESPONSE), at, warn=True)
    return None


def _flaws(seen: Evidence, decoded: DecodedCall) -> Iterator[_Flaw]:
    name = decoded.call.name
    arguments = decoded.call.arguments
    text = decoded.call.text
    subject = f"The call to {code(name)}" if name else "A call"
    odd = name and (TAG.search(name) or _NOT_IN_A_NAME.search(name))
    if name and odd and name not in seen.schemas:
        yield _Flaw(f"The name of the tool {code(name)} holds {code(odd[0])}.")
    if seen.lane is not seen.meant and arguments is None:  # in a server's split, `text` is the arguments as sent
        if (
            not text
            and "finish" not in seen.unseen
            and not (seen.trace.ending.finish_reason == "length" or cutoff_of(seen))
        ):
            yield _Flaw(f"{subject} has an empty string as arguments.")
        if _ENCODED_TWICE.match(text):
            yield _Flaw(f"{subject} has JSON that is encoded twice as arguments.")
    if (at := decoded.stops_at) is not None:
        where = f" at {code(text[at : at + _EXCERPT])}" if text[at:] else ""
        at_edge = (at, at + 1) if text[at:] else (max(at - 1, 0), at)
        yield _Flaw(f"{subject} stops decoding{where}: {decoded.why}.", at_edge, decoded.is_cut_off)
    if not name or arguments is None:
        return
    if seen.lane is seen.meant and seen.text.startswith("}", decoded.end):  # where a call ends with its JSON
        yield _Flaw(f"{subject} has one `}}` too many, which became the answer.", (len(text), len(text) + 1))
    if (key := decoded.repeated) is not None:
        yield _Flaw(f"{subject} gives {code(key)} more than once, and only the last counts.", decoded.arguments[key])
    as_written = _is_as_written(seen, decoded)
    for key, value in arguments.items():
        leaked = isinstance(value, str) and not as_written and _tag_left_in(value.strip())
        if tag := TAG.search(key) or leaked:
            # An agent that edits a chat template may well write the other special tokens.
            certain = tag is not leaked or tag[0] in _text_of_syntaxes()
            message = f"{subject} has {code(tag[0])} in its argument {code(key)}."
            yield _Flaw(message, decoded.arguments.get(key), certain=certain)
    if seen.schemas and name not in seen.schemas and not _is_built_in(seen, name):
        yield _Flaw(f"{subject} names no tool of the request, which offers {listed([*map(code, seen.schemas)])}.")
    wrong = misfit(arguments, seen.schemas[name]) if name in seen.schemas else None
    if wrong:
        where = f" at {code('.'.join(map(str, wrong.path)))}" if wrong.path else ""
        place = decoded.arguments.get(str(wrong.path[0])) if wrong.path else None
        yield _Flaw(f"{subject} does not fit the tool's schema{where}: {code(wrong.why)}.", place)


def _is_built_in(seen: Evidence, name: str) -> bool:
    """Whether `name` is a built-in tool: one that the request gives only a type, or one of Harmony's own."""
    types = (tool.get("type") for tool in seen.trace.request.tools or () if not schemas_of([tool]))
    return name in types or bool(seen.format.messages and name.startswith(_BUILT_IN))


@cache
def _text_of_syntaxes() -> str:
    parts = ((*s.call, *(s.argument or ()), s.opener, s.header, s.closer, s.quote) for s in call_syntaxes())
    return " ".join(filter(None, chain.from_iterable(parts)))


def _tag_left_in(value: str) -> re.Match[str] | None:
    """Returns a tag that a parser left in an argument's value. A closing tag whose opener is there does not count."""
    tag = _LEFT_OVER.search(value)
    return None if tag and tag[1] and f"<{tag[1]}" in value[: tag.start()] else tag


def _is_as_written(seen: Evidence, decoded: DecodedCall) -> bool:
    written = _written(seen, decoded)
    return written is not None and identity(written.call) == identity(decoded.call)


def _written(seen: Evidence, decoded: DecodedCall) -> DecodedCall | None:
    """Returns the call in the raw output that `decoded` came from, or None if that is unknown."""
    if not seen.lane.calls or (seen.lane is seen.meant):
        return decoded
    return next((each for each in seen.meant.calls if each.start == decoded.start), None) if seen.meant else None


def _place(seen: Evidence, decoded: DecodedCall, flaw: _Flaw) -> Span:
    is_verbatim = seen.text.startswith(decoded.call.text, decoded.start)
    start, end = flaw.at if flaw.at and is_verbatim else (0, decoded.end - decoded.start)
    # An empty call has only the marker before it to point at.
    if start == end:
        start -= 1
    return Span("tool_call", max(decoded.start + start, 0), decoded.start + end, "")


def _fix(seen: Evidence, decoded: DecodedCall, flaw: _Flaw) -> str:
    written = _written(seen, decoded)
    if written and not next(_flaws(seen, written), None):
        advice = f"The model's own call is sound, so {seen.reader} broke it. Use the tool parser for its syntax."
        return seen.fixes.advise(advice, seen.fixes.tool_parser(syntax_in([written])))
    if flaw.is_cut_off and seen.trace.ending.finish_reason == "length":
        limit = limit_of(seen, "Allow more tokens.")
        return f"{limit.cause} cut it off. {limit.fix}"
    cutoff = cutoff_of(seen)
    if flaw.is_cut_off and cutoff:
        return f"{cutoff.cause} cut it off. {cutoff.fix}"
    if written:
        cause = "The output, or this copy of it, stops short" if flaw.is_cut_off else "The model wrote it so"
        return (
            f"{cause}, and no parser can be sure what was meant. Check that the template is the model's own and lists "
            'the tools, and constrain the call with `"strict": true` on the tool, or with `tool_choice`.'
        )
    advice = "Either the model wrote it so, or the server's tool parser broke it. The raw output will tell."
    if seen.chat and seen.chat.chunks:
        return seen.fixes.advise(f"{advice} Parsers slip most when they stream.", WHOLE_RESPONSE, RAW_OUTPUT)
    return seen.fixes.advise(advice, RAW_OUTPUT)


def _mishandled(seen: Evidence, besides: list[Finding]) -> list[Finding]:
    """Reports calls that a parser lost, doubled or made up. A call left in a pane is reported elsewhere."""
    faults = [fault for fault in seen.lane.faults if isinstance(fault, CallFault) and fault.kind != "leaked"]
    # Where nothing at all came back, `empty-answer` says why.
    if not faults or seen.meant is None or not (seen.has_answer or seen.has_call):
        return []
    in_panes = {each.start for stray in seen.calls_in_reasoning for each in stray.calls}
    reported = [finding.start for finding in besides if finding.severity == "warning" and finding.start is not None]
    advice = (
        "The model's own call is sound. Use the tool parser for its syntax, and check that the request offers the tool."
    )
    fix = seen.fixes.advise(advice, seen.fixes.tool_parser(syntax_in(seen.meant.calls)))
    findings = []
    for fault in faults[: limits.CHECKED_CALLS]:
        if fault.start not in in_panes and not any(fault.start - 1 <= start <= fault.end for start in reported):
            message = f"{seen.reader} {_MISHANDLED.get(fault.kind, fault.kind)} {code(fault.text)}."
            findings.append(seen.finding("malformed-call", message, fix, fault, warn=True))
    return findings


def _unclosed(seen: Evidence) -> list[Finding]:
    last = seen.boundaries("tool_opener", "tool_closer")[-1:]
    closer = next((tool.closer for mark in last for tool in seen.format.tools if tool.opener == mark.text), None)
    if not closer or seen.interrupted or last[0] in seen.quoted_call_openers:
        return []
    fix = "Some parsers drop a call that never closes. Check that no stop string or token limit ends the output there."
    return [seen.finding("malformed-call", f"The last call has no {code(closer)}.", fix, last[0], warn=False)]
