"""Calls, and pieces of them, that were left in a pane as text."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from playground.analysis.findings.marker_search import MarkerMatch, find_markers
from playground.parsing.calls.decode import DecodedCall, decode_calls, syntax_in
from playground.parsing.calls.syntax import CallSyntax, call_syntaxes, syntaxes_after
from playground.parsing.calls.tools import Schemas
from playground.parsing.format import Format
from playground.parsing.lane import Span
from playground.parsing.markers import MarkerSet
from playground.parsing.reader import read_with
from playground.trace import Output, Trace

_UNMISTAKABLE = re.compile(r"[|｜]|<arg_|<parameter=")  # `<parameter name=` may be any XML's
_FENCED = re.compile(r"\s*(?:```\w*\s*)?(.*?)(?:```)?", re.DOTALL)
_DEFINITION = r'\s*\{\s*"type"\s*:\s*"object"'  # a tool's parameters, where a call has its arguments
# A call in JSON, up to its arguments. A model may also copy the API's own envelope. `'` stands for either quote.
_IN_JSON = (
    r"(?P<envelope>\{\s*'tool_calls?'\s*:\s*)?(?:\[\s*)?\{\s*(?:'id'\s*:\s*'[\w-]{0,64}'\s*,\s*)?"
    r"(?P<typed>'type'\s*:\s*'(?:function|tool_use|function_call)'\s*,\s*(?:'function'\s*:\s*\{\s*)?)?"
    r"(?:'(?:name|tool|tool_name|function)'\s*:\s*'(?P<in_json>[\w.-]{1,64})'\s*,\s*"
    rf"'(?:arguments|parameters|args|params|input)'\s*:(?!{_DEFINITION})"
    r"|'arguments'\s*:\s*\{(?s:.){0,2000}?\}\s*,\s*'name'\s*:\s*'(?P<name_last>[\w.-]{1,64})'\s*\})"
).replace("'", "[\"']")
# Matches a call in JSON or Python, or what is left of a Kimi, Harmony, Gemma, Mistral or Gemini call without its
# markers.
_BARE_HEAD = re.compile(
    rf"{_IN_JSON}|\A\[(?P<in_python>\w{{1,64}})\(\w+=(?=.*\)\]\Z)"
    r"|(?:to=(?:functions|multi_tool_use|container|browser)\.(?P<addressed>[\w-]{1,64}?)(?:json|(?![\w-])[^{}<]{0,60})"
    r"|functions\.(?P<framed>[\w-]{1,64})(?::\d+| ?json))\s*\{"
    r"|\bcall:(?P<in_braces>[\w.-]{1,64})\{|\b(?P<before_args>[\w-]{1,64})\[ARGS\]\{"
    r"|\bdefault_api[.:](?P<of_gemini>\w{1,64})[({]"
)
_NAME_GROUPS = ("in_json", "name_last", "in_python", "addressed", "framed", "in_braces", "before_args", "of_gemini")
_ENDS_WITH_DATA = re.compile(r"[}\]]\s*(?:</[\w-]{1,40}>)?\Z")
_SHOWS_DATA = re.compile(r"\b(?:here is|here's|example|like this|format|json)\b[^.\n]*:\s*\Z", re.IGNORECASE)
_HEADS_TRIED = 8
_WORDS_OF_CALLS = ('"arg', '"param', '"input"', "'arguments'", "'parameters'", "functions.", "to=", "call:", "[ARGS]")
# Matches a name that looks like a tool's: several words, such as get_weather, or a common one such as bash.
_NAMED_AS_A_TOOL = re.compile(r"[a-z](?:[_.-]+[a-z]|[A-Z])|^(?i:read|write|edit|bash|shell|search|glob|grep|exec)$")


class StrayCall(NamedTuple):
    start: int
    end: int
    sign: str  # the tag that revealed it; empty for a call with no markers
    syntax: CallSyntax | None
    calls: list[DecodedCall]  # empty if only a piece of a call was found
    has_opener: bool = False
    names: tuple[str, ...] = ()
    certain: bool = True  # JSON in the shape of a call may also be the answer that was asked for


@cache
def call_signs() -> dict[str, list[CallSyntax]]:
    """Each tag that begins a call or an argument, or ends a call, with the syntaxes that have it."""
    signs: dict[str, list[CallSyntax]] = {}
    for syntax in call_syntaxes():
        leads = [template.lead for template in (*syntax.calls, *syntax.arguments) if template.lead.startswith("<")]
        for sign in filter(None, [*leads, syntax.opener, syntax.opener and syntax.closer]):
            signs.setdefault(sign, []).append(syntax)
    return signs


@cache
def any_sign() -> MarkerSet:
    return MarkerSet(frozenset(call_signs()))


def stray_calls(
    text: str, spans: Iterable[Span], format: Format, is_spelled: Callable[[str, int], bool]
) -> Iterator[StrayCall]:
    """Yields the calls left as text in `spans`. Skips quoted tags, and those mid-sentence that begin no call."""
    spans = [span for span in spans if any(any_sign().finditer(text, span.start, span.end))]
    end = 0
    for match in find_markers(text, spans, call_signs(), is_spelled) if spans else ():
        if match.marker in call_signs() and not match.quoted and match.start >= end:
            stray = _read_from(match, text, format)
            decodes = any(decoded.call.arguments is not None for decoded in stray.calls)
            is_marker = any(match.marker in (syntax.opener, syntax.closer) for syntax in call_signs()[match.marker])
            if decodes or (not match.mentioned and (is_marker or _UNMISTAKABLE.search(match.marker))):
                end = stray.end
                yield stray


def _read_from(match: MarkerMatch, text: str, format: Format) -> StrayCall:
    """Reads the call that begins at `match` in the best-fitting syntax, supplying its opener if that is missing."""
    own = [syntax for syntax in call_signs()[match.marker] if format.name.partition("@")[0] in syntax.formats]
    has_opener = bool(syntaxes_after(match.marker))
    fitting = syntaxes_after(match.marker, format.name) if has_opener else own or call_signs()[match.marker]
    syntax = fitting[0]
    begins = has_opener or any(template.lead == match.marker for template in syntax.calls)
    if not (begins and syntax.opener):
        return StrayCall(match.start, match.end, match.marker, syntax if len(fitting) == 1 or own else None, [])
    supplied = "" if has_opener else syntax.opener
    reader = syntax.added_to(Format(name=format.name))
    lane = read_with(reader, Trace(output=Output(untokenised_text=supplied + text[match.start :])))
    end = next((mark.end for mark in lane.split.boundaries if mark.kind == "tool_closer"), None)
    end = end or next((span.end for span in lane.spans if span.role == "tool_call"), len(syntax.opener))
    shift = match.start - len(supplied)
    calls = [each.at(each.start + shift, each.end + shift) for each in lane.calls if each.start <= end]
    names = tuple(each.call.name for each in calls if each.call.name)
    return StrayCall(match.start, end + shift, match.marker, syntax_in(calls), calls, has_opener, names)


def bare_call(text: str, span: Span, schemas: Schemas, is_content: bool) -> StrayCall | None:
    """Finds a call with no markers, as when special tokens were skipped. If tools are known, it must name one.

    `is_content` means that the span is a server's `content`. Some models write every call without markers, which is a
    fault there but not in raw output.
    """
    words = text[span.start : span.end].strip()
    before = words[:-3].rpartition("\n```")[0] if words.endswith("```") and words[0] != "`" else ""
    fenced = _FENCED.fullmatch(words, len(before))
    body = fenced[1].strip() if fenced else words
    start = text.rindex(body, span.start, span.end)
    if any(name in body for name in schemas) and not re.search(f'"parameters"\\s*:{_DEFINITION}', body):
        calls = _calls_in(body, schemas)
        if calls and all(decoded.call.name in schemas and decoded.call.arguments is not None for decoded in calls):
            names = tuple(each.call.name or "" for each in calls)
            # After prose, a block of code may be an example.
            return StrayCall(start, start + len(body), "", None, [], names=names, certain=not before)
    if before:
        body = words
        start = text.index(words, span.start)
    for head in islice(_BARE_HEAD.finditer(body), _HEADS_TRIED):
        name = next(filter(None, head.group(*_NAME_GROUPS)))
        is_data = head["in_json"] or head["name_last"] or head["in_python"]
        if body.count("`", 0, head.start()) % 2 or (schemas and name not in schemas):
            continue
        # Alone, such JSON may be the answer that was asked for. In the middle of prose, it is an example.
        is_alone = head.start() == 0
        is_call = bool(schemas or not is_data) or (not is_alone and _ends_prose_as_a_call(body, head, name))
        if is_call or is_alone:
            certain = is_call or bool(
                head["envelope"] or head["typed"] or (is_content and _NAMED_AS_A_TOOL.search(name))
            )
            return StrayCall(start + head.start(), start + head.end(), "", None, [], names=(name,), certain=certain)
    return None


def _ends_prose_as_a_call(body: str, head: re.Match[str], name: str) -> bool:
    """Whether JSON that ends a prose answer looks like a call, and not like data that the answer introduces."""
    if body.startswith(("{", "[")) or not _ENDS_WITH_DATA.search(body[-60:]):
        return False
    introduction = body[max(head.start() - 80, 0) : head.start()]
    return ("arguments" in head[0] or "_" in name) and not _SHOWS_DATA.search(introduction)


def _calls_in(body: str, schemas: Schemas) -> list[DecodedCall]:
    """Returns the calls in `body`, with or without markers, if it holds nothing else."""
    syntaxes = [syntax for syntax in call_syntaxes() if syntax.opener]
    if marked := next((syntax for syntax in syntaxes if body.startswith(syntax.opener or "")), None):
        lane = read_with(marked.added_to(Format(name="none")), Trace(output=Output(untokenised_text=body)))
        return [] if lane.split.answer else lane.calls
    # Where tags follow a bare name, any word would pass for a call.
    return decode_calls(body, [s for s in syntaxes if s.calls[0].body != "tags" or s.calls[0].lead], schemas)


def may_hold_a_bare_call(text: str) -> bool:
    if text.endswith((")", ")]")):
        return text.startswith("[") or "default_api" in text or "{" in text
    return "{" in text and any(word in text for word in _WORDS_OF_CALLS)


def joined(spans: Iterable[Span]) -> list[Span]:
    """Merges adjacent spans. A server's field is split at each marker, but a quotation may run across those."""
    runs: list[Span] = []
    for span in spans:
        if runs and runs[-1].end == span.start:
            runs[-1] = runs[-1]._replace(end=span.end)
        else:
            runs.append(span)
    return runs
