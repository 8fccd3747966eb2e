"""Finds calls in a syntax that no parser knows: a tag that the model invented, or a known one that it altered."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from playground.analysis.findings.marker_search import in_code, is_spoken_of
from playground.parsing.calls.tools import Schemas
from playground.parsing.lane import Span
from playground.parsing.quick_search import QuickSearch

_TRIED = 8
_REACH = 600  # how far after its wrapper a call shows its name and its arguments
_NAME = r"[A-Za-z_][\w.:/-]{0,63}"
_CALL_WORD = re.compile("tool|func|call|invoke", re.IGNORECASE)
_ANY_CALL_WORD = QuickSearch(f"(?i){_CALL_WORD.pattern}")
# Matches a wrapper that clearly means a call, unlike `<action>` or `<toolbar>`. Needed when the name is no offered
# tool's.
_CALLING = re.compile(
    r"(?:tool|func(?:tion)?)s?[\W_▁]?(?:call|use|request|code|invo|sep)|(?:use|call|calling)[\W_]?(?:mcp_)?(?:tool|func)"
    r"|^\W*(?:\w+ ?[:|｜]{1,2} ?)?(?:tools?|function|invoke|call)\b",
    re.IGNORECASE,
)
# A tag in any brackets, the label of a code block, or a label that begins a line.
_WRAPPER = re.compile(
    r"< ?[|｜]{0,2} ?[A-Za-z][\w:▁｜| -]{0,40}(?:[=\"][^<>\n]{0,120})?>?|\[[A-Za-z][\w -]{2,30}(?:\]|: )"
    r"|```[a-z]+_[a-z]+\b|^(?:[Tt]ool|TOOL)[ _]?(?:[Cc]alls?|CALLS?):",
    re.MULTILINE,
)
# How a tool's name shows after its wrapper, or in it.
_NAMED = re.compile(
    rf"""(?:name|tool|function)["']?\s*(?:=>|[:=])\s*["']?(?P<by_key>{_NAME})"""
    rf"|<(?:\w+_)?name>\s*(?P<by_tag>{_NAME})\s*<"
    rf"|[>\]:\n]\s*\[?(?:print\()?(?P<by_arguments>{_NAME})(?:<[^<>\n]{{1,30}}>|\n```json)?\s*(?:\(\s*(?:\w+\s*=|[{{)])|\{{\s*[\"'}}])"
)
_ARGUMENTS = re.compile(r"""arg|param(?:s|eter)|input|\{\s*["'}]|\(\s*(?:\w+\s*=|\))""", re.IGNORECASE)
_DEFINITION = re.compile(r"""["'](?:description|properties)["']\s*:.*["'](?:type|properties)["']\s*:""", re.DOTALL)


class BentCall(NamedTuple):
    start: int
    end: int
    wrapper: str  # empty where only the name of an offered tool shows the call
    name: str


def bent_call(text: str, span: Span, schemas: Schemas) -> BentCall | None:
    return next(_wrapped(text, span, schemas), None) or next(_named_after_a_tool(text, span, schemas), None)


def may_hold_a_bent_call(text: str) -> bool:
    """A quick first check: whether the text has any of the words that a call's wrapper must hold."""
    return _ANY_CALL_WORD.finds(text)


def _wrapped(text: str, span: Span, schemas: Schemas) -> Iterator[BentCall]:
    """Yields calls made of a wrapper such as `<tool_use>`, a name and arguments. A tool's definition is skipped."""
    wrappers = (found for found in _WRAPPER.finditer(text, span.start, span.end) if _CALL_WORD.search(found[0]))
    for wrapper in islice(wrappers, _TRIED):
        start = wrapper.start()
        is_shown = in_code(text, start) or is_spoken_of(text, start, wrapper.end())
        body = text[start : min(wrapper.end() + _REACH, span.end)]
        named = _NAMED.search(body)
        if is_shown or named is None or _DEFINITION.search(body):
            continue
        name = named[named.lastindex or 0]
        if name in schemas or (_ARGUMENTS.search(body, 1) and _CALLING.search(wrapper[0])):
            yield BentCall(start, wrapper.end(), wrapper[0].strip(), name)


def _named_after_a_tool(text: str, span: Span, schemas: Schemas) -> Iterator[BentCall]:
    """Yields calls that use an offered tool's name as a tag, or before its arguments at the end of the answer."""
    words = text[span.start : span.end].rstrip()
    for name in (name for name in schemas if name in words):
        escaped = re.escape(name)
        as_tag = rf"<{escaped}(?:>\s*[<{{]|\s+\w+=|\s*/>)"
        as_call = rf"""(?<![\w.`])(?:functions\.)?{escaped}\s*(?:\(\s*(?:\w+\s*=|[{{)"'])|\{{\s*["'}}])"""
        for found in islice(re.finditer(f"{as_tag}|{as_call}", words), _TRIED):
            start = span.start + found.start()
            ends_answer = words.endswith((")", "}", "]", ">")) and "\n\n" not in words[found.end() :]
            if not in_code(text, start) and (found[0].startswith("<") or ends_answer):
                yield BentCall(start, span.start + found.end(), "", name)
