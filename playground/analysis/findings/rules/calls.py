"""Rules for tool calls that were left as text in the reasoning or in the answer."""

import re
from collections.abc import Sequence
from itertools import islice

from playground.analysis.findings.bent_calls import bent_call, may_hold_a_bent_call
from playground.analysis.findings.call_search import StrayCall, any_sign, joined
from playground.analysis.findings.evidence import Evidence, Place
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.fixes import KEEP_SPECIAL_TOKENS, RAW_OUTPUT
from playground.analysis.findings.rule import CALLS, MISREAD, rule
from playground.analysis.quoting import code, listed
from playground.parsing.format import Format
from playground.parsing.registry import sound_formats

_SPANS_TRIED = 4
_LABEL_AND_NAME = 100  # characters
# Matches a tool's name at the text's end, as a client prints one: `tool=tide`, `Tool 'tide` or `unknown tool: tide`.
_PRINTED_NAME = re.compile(
    r"""(?:(?<![<\w])(?:tool|function|(?:tool_?)?name)(?:=["']?|["']?:? ["'])"""
    r"""|(?:unknown|invalid|no such) (?:tool|function):? )(?P<name>[\w.-]{1,64})\Z""",
    re.IGNORECASE,
)


@rule(CALLS, needs={"output"}, about="calls", explained_by={"tool-in-content"})
def tool_in_reasoning(seen: Evidence) -> Finding | None:
    strays = seen.calls_in_reasoning
    own = seen.strays([tool.opener for tool in seen.format.tools], "reasoning")  # a format of the user's has no syntax
    taken = _call_that_ends_reasoning(seen)
    places: list[Place] = [*strays[-1:], *own]
    at = places[0] if places else taken
    if at is None:
        return None
    opener = strays[-1].sign if strays else seen.text[at.start : at.end]
    lost = (not seen.has_call and (bool(taken) or not seen.has_answer)) or _ends_in_a_lost_call(seen)
    if seen.chat and not seen.has_call and {"end", "tool_calls"} <= seen.unseen:
        message = f"A tool call opens with {code(opener)} inside reasoning. "
        message += "The copy ends before it shows whether the server returned a call."
    elif strays or own or lost:
        message = f"A tool call opens with {code(opener)} inside reasoning, and {seen.reader} did not return it."
    elif lost := _only_calls_are_inside(seen):
        message = "The only tool call lies inside the block, which closes after it, and there is no answer."
        message += " Many servers lose such a call."
    else:
        message = f"A tool call opens with {code(opener)} before the block has closed."
    if strays and not strays[-1].has_opener:
        opener = (strays[-1].syntax and strays[-1].syntax.opener) or opener

    family = [format for format in (seen.format, *sound_formats()) if format.closers == seen.format.closers]
    if not seen.format.reasoning_markers:  # the opener is the only sign of the model's format
        family = [format for format in sound_formats() if any(tool.opener == opener for tool in format.tools)]
    keeping = [format for format in family if _leaves_reasoning_at(format, opener)]
    losing = [format.name for format in family if format not in keeping]
    advice = f"{listed([code(name) for name in dict.fromkeys(losing)])} would lose it. " if losing else ""
    if keeping:
        remedy = seen.fixes.parser(keeping, exact=True)
        fix = seen.fixes.advise(f"{advice}Use a parser that ends reasoning at a call.", remedy)
    else:
        fix = seen.fixes.advise(f"{advice}Turn thinking off where tools are offered.", seen.fixes.thinking_off())
    may_follow = seen.interrupted or "answer" in seen.unseen  # a thought may draft a call, and make it later
    return seen.finding("tool-in-reasoning", message, fix, at, warn=lost and not (seen.assumed or may_follow))


def _ends_in_a_lost_call(seen: Evidence) -> bool:
    """Whether the reasoning ends with a call that was not returned. A call with more thought after it is a draft."""
    if not seen.calls_in_reasoning:
        return False
    last = seen.calls_in_reasoning[-1]
    returned = {call.name for call in seen.lane.split.calls}
    goes_on = seen.text[last.end : seen.spans("reasoning")[-1].end].strip()
    return not goes_on and any(
        each.call.arguments is not None and each.call.name not in returned for each in last.calls
    )


def _only_calls_are_inside(seen: Evidence) -> bool:
    """Whether a raw output, which no server has parsed, has no answer and its calls all come before the closer."""
    kinds = [boundary.kind for boundary in seen.boundaries("tool_opener", "closer")]
    return seen.lane is seen.meant and not seen.chat and not seen.has_answer and kinds[-1] == "closer"


def _call_that_ends_reasoning(seen: Evidence) -> Place | None:
    ending = {tool.opener for tool in seen.format.tools if tool.ends_reasoning}
    first = next(iter(seen.boundaries("closer", "wrapper", "tool_opener")), None)
    if first is None or first.text not in ending or seen.meant is None or first in seen.quoted_call_openers:
        return None
    opened = seen.boundaries("opener") or (seen.meant.start == "open" and not seen.meant.assumed_start)
    return first if opened or seen.meant.split.reasoning else None


def _leaves_reasoning_at(format: Format, opener: str) -> bool:
    return any(tool.opener == opener and tool.in_reasoning != "text" for tool in format.tools)


@rule(CALLS, needs={"output"}, about="calls", explained_by={"literal-marker"})
def quoted_opener(seen: Evidence) -> Finding | None:
    """Reports a call's opener that the model only quoted, but a parser took for a call.

    It is harmless, and not reported, if a chat server left it in the content.
    """
    if not seen.quoted_call_openers or (seen.chat and seen.lane is seen.meant):
        return None
    at = seen.quoted_call_openers[0]
    if not any(span.start <= at.start < span.end for span in seen.spans("marker")):
        return None
    message = f"The model only spoke of {code(at.text)}, and {seen.reader} took the text after it for a call."
    fix = "A parser that matches token IDs can tell the marker from its letters. Else keep the tag out of prompts."
    return seen.finding("literal-marker", message, fix, at, warn=True)


@rule(CALLS, needs={"output"}, explained_by={"malformed-call"})
def tool_in_content(seen: Evidence) -> Finding | None:
    stray = seen.call_in_answer
    if stray is None:
        return None
    if not (stray.has_opener or seen.chat) and seen.unseen & {"start", "middle"}:
        return None  # the opener may be in what was left out
    if in_a_name := _marker_in_a_printed_name(seen, stray):
        return in_a_name
    names = listed([code(name) for name in dict.fromkeys(stray.names) if name])
    what = f"a call to {names}" if names else f"{code(stray.sign)}, a piece of a call,"
    returns_calls = bool(seen.chat) or seen.parser.parses_calls
    reader = "the server" if seen.chat else seen.reader
    remedy = seen.fixes.tool_parser(stray.syntax)
    if stray.sign and not stray.has_opener:
        where = f"{reader} left {what} in the answer," if returns_calls else f"The answer holds {what}"
        message = f"{where} with no opener before it."
        advice = "The model left the opener out, so no parser sees a call. Check that the prompt lists the tools in "
        advice += "the model's own template, or make the server constrain the call with `tool_choice`."
        if seen.chat and (seen.chat.tool_calls or seen.trace.tokens is None):
            advice = "Either the model left the opener out, or the server's parser took it and let the rest through."
            return seen.finding(
                "tool-in-content", message, seen.fixes.advise(advice, remedy, RAW_OUTPUT), stray, warn=True
            )
        return seen.finding("tool-in-content", message, advice, stray, warn=True)
    if not stray.sign:
        advice = "The model wrote no markers around it, or they were skipped as special tokens."
        if any_sign().occur_in(seen.text[stray.start : stray.end]):
            advice = "The model put it in a block of code. Check that the template is the model's own."
        message = f"The answer holds {what}, as plain text."
        fix = seen.fixes.advise(advice, remedy, KEEP_SPECIAL_TOKENS)
        if not stray.certain:
            doubt = "Unless it is only an example" if seen.schemas else "If the request offered that tool"
            message = f"The answer has the shape of {what}. {doubt}, the call was missed."
            fix = fix if seen.schemas else f"Paste the request too, since its tools will tell. {fix}"
        offers_none = bool(seen.trace.request.messages) and not seen.schemas  # the prompt may teach a syntax of its own
        return seen.finding("tool-in-content", message, fix, stray, warn=stray.certain and not offers_none)
    written = f" It is written as {stray.syntax.title}." if stray.syntax else ""
    if returns_calls:
        fix = seen.fixes.advise(_advice_on_unparsed_call(seen, stray.names), remedy)
        return seen.finding("tool-in-content", f"{reader} returned {what} as text.{written}", fix, stray, warn=True)
    readers = [format for format in sound_formats() if any(tool.opener == stray.sign for tool in format.tools)]
    readers.sort(key=lambda format: not stray.syntax or format.name not in stray.syntax.formats)
    advice = f"Parse it with {code(readers[0].name)}." if readers else "Add its markers to a format of your own."
    message = f"The answer holds {what} in markers that {reader} does not know.{written}"
    return seen.finding(
        "tool-in-content", message, seen.fixes.advise(advice, remedy), stray, warn=bool(seen.format.tools)
    )


def _marker_in_a_printed_name(seen: Evidence, stray: StrayCall) -> Finding | None:
    """Reports a marker that is joined to a tool's name in a client's line. Such a line is no answer of a model's."""
    if seen.trace.server or seen.trace.provenance.origin != "pasted" or stray.has_opener or not stray.sign:
        return None
    printed = _PRINTED_NAME.search(seen.text, max(stray.start - _LABEL_AND_NAME, 0), stray.start)
    if printed is None or "finish" not in seen.unseen or seen.lane.split.boundaries:
        return None
    message = f"The name of the tool {code(printed['name'])} runs on into {code(stray.sign)}, a marker of a call."
    advice = "Either the tool parser is not this model's, or the model bent the syntax. The raw output will tell."
    fix = seen.fixes.advise(advice, seen.fixes.tool_parser(stray.syntax), RAW_OUTPUT)
    return seen.finding("malformed-call", message, fix, stray, warn=True)


@rule(CALLS, needs={"output"}, explained_by=MISREAD | {"tool-in-content", "malformed-call"})
def call_in_unknown_syntax(seen: Evidence) -> Finding | None:
    answer = seen.lane.split.answer
    if not (seen.schemas or may_hold_a_bent_call(answer)) or (seen.call_in_answer and seen.call_in_answer.certain):
        return None
    found = (bent_call(seen.text, span, seen.schemas) for span in joined(seen.spans("answer")))
    bent = next(filter(None, islice(found, _SPANS_TRIED)), None)
    if bent is None:
        return None
    # An agent may teach a syntax of its own in the prompt, and read the calls itself.
    taught = bent.wrapper.partition(" ")[0] or f"<{bent.name}"
    is_taught = not seen.schemas and taught in f"{seen.trace.prompt.text} {seen.trace.request.messages}"
    how = f"in {code(bent.wrapper)}, a syntax that no parser knows" if bent.wrapper else "as plain text"
    fix = (
        "The model did not write its template's syntax. Check that the template is the model's own and lists the "
        'tools, and that no prompt shows another syntax. Or constrain the call with `"tool_choice": "required"`.'
    )
    message = f"The answer holds a call to {code(bent.name)} {how}."
    return seen.finding("tool-in-content", message, fix, bent, warn=not is_taught)


def _advice_on_unparsed_call(seen: Evidence, names: Sequence[str]) -> str:
    """Returns advice for a call returned as text. Servers parse calls only if the request offers and allows tools."""
    if not seen.schemas:
        if seen.trace.request.messages:
            return "Send `tools` with the request, and use the tool parser for this syntax."
        return "Check that the request has `tools`, and use the tool parser for this syntax."
    if seen.trace.request.settings.get("tool_choice") == "none":
        return 'The request turns calls off: leave out `"tool_choice": "none"`. Use the tool parser for this syntax.'
    if unknown := [code(name) for name in dict.fromkeys(names) if name and name not in seen.schemas]:
        return f"The request does not offer {listed(unknown)}: add that, and use the tool parser for this syntax."
    return "Use the tool parser for this syntax."
