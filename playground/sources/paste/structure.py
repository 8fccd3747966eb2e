"""Whether text that no reader took is a model's output, or some program's structure around one."""

import html
import re

from playground.sources.suggest import first_call_opener, markers_in_use, shows_raw_output
from playground.trace.unread import Unread

FIELD_OF_AN_API = re.compile(
    r"""\b(?:reasoning_content|(?:finish|stop|done)_?[rR]eason|tool_calls|additional_kwargs|response_metadata"""
    r"""|(?:completion|prompt|output)_tokens|content_block|contentBlock\w+)\\?["']?[ ]?[:=]"""
    r"""|\brole\\?["']?[ ]?[:=][ ]?\\?["'](?:assistant|model)\b"""
)
FIELD_OF_A_RESPONSE = re.compile(
    rf"{FIELD_OF_AN_API.pattern}"
    r"""|["'](?:delta|candidates|message)\\?["']: ?\[?\s*\{\s*\\?["'](?:role|content|reasoning)"""
    r"""|["']type["']: ?["'](?:response\.|thinking|reasoning)"""
)
_FENCED = re.compile(r"^[ \t]*```.*?(?:^[ \t]*```|\Z)", re.MULTILINE | re.DOTALL)
_DATA = re.compile(r"""\s*(?:\[\s*)*(?:\{\s*["']|[A-Z]\w*\(\w+=|<[\w.]+ object at)|\s*\[\s*["'].*\]\s*\Z""", re.DOTALL)
_MEMBERS = re.compile(r"""(?:["']\w{1,40}["']: .{0,200}?,\s{1,40}){2}|["'\]]\s{0,40}[\]}]\s{0,40}\}""")
_LOG_LINE = (
    r"(?:\(\w+ pid=\d+\) )?"
    r"(?:\W?\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d:|\W?(?:INFO|DEBUG|WARNING|ERROR)\b(?! [a-z]+ )\W"
    r"|time=\d|(?:srv|slot) +\w+:)"
)
_PRINTS_A_STRING = re.compile(rf"\A{_LOG_LINE}|[=:] ?'")
_BEGINS_AS_A_LOG = re.compile(rf"\A\s*(?=.{{0,60}}\d:\d\d:\d){_LOG_LINE}")
# The line up to a marker, where a string has opened as a value, an item or an argument, and has not closed.
_OPEN_STRING = re.compile(r"""(?:[=:] ?|[\[(]|(?:None|['"\d]), ?)b?(?:'[^']*|"[^"]*)\Z""")
# As Go, Java, Rust and Ruby print an object, and as a word processor or a spreadsheet rewrites JSON.
_OTHER_DATA = re.compile(r"""\s*(?:[&"]|[\w.]{1,80} ?)?\{\s*["“”:]{0,2}\w{1,40}["“”]{0,2} ?[:=]""")
_FIELD_IN_ANY_SYNTAX = re.compile(r"""(?:finish_?reason|reasoning_?content)["“”* ]{0,9}[:=|>]""", re.IGNORECASE)
# Each kind of program output, with a pattern that recognises it.
_PROGRAMS = {
    "a stream of events": re.compile(r"^(?:b')?data: ?(?:[\[{].*\n\s*(?:b')?(?:data|event):|\[DONE\])", re.MULTILINE),
    "an HTTP message": re.compile(r"\A\s*(?:<? ?HTTP/\d|POST /)"),
    "a log": re.compile(rf"{_BEGINS_AS_A_LOG.pattern}|^{_LOG_LINE}.*\n{_LOG_LINE}", re.MULTILINE),
}


def unread_structure(text: str) -> list[Unread]:
    """Returns any doubt that the text is a model's output. Models write data and logs too, so few are certain."""
    own_words = _FENCED.sub("", text)
    is_data = _DATA.match(text) or (_OTHER_DATA.match(text) and _FIELD_IN_ANY_SYNTAX.search(own_words))
    if not is_data and is_models_text(own_words):
        return _around_an_output(own_words)
    if program := next((name for name, sign in _PROGRAMS.items() if sign.search(own_words)), None):
        return [Unread("all", f"This looks like {program}, and no response could be read from it.")]
    marker = markers_in_use().search(own_words)
    has_field = FIELD_OF_AN_API.search(own_words) or _FIELD_IN_ANY_SYNTAX.search(own_words)
    is_sure = bool(
        is_data and (has_field or (marker and shows_raw_output(own_words) and not is_models_text(own_words)))
    )
    if is_sure or has_field or FIELD_OF_A_RESPONSE.search(own_words):
        return [Unread("all", "This has parts of a response, in a shape that could not be read.", is_sure)]
    if (is_data and not marker) or (_MEMBERS.search(own_words) and not first_call_opener(text)):
        return [Unread("all", "This is data of no known shape, and was taken for the model's answer.", False)]
    if own_words != text and (markers_in_use().search(text) or FIELD_OF_A_RESPONSE.search(text)):
        return [Unread("all", "A code block in this text may hold an output, and was taken for a quotation.", False)]
    if not marker and markers_in_use().match(html.unescape(text.lstrip()[:200]).replace("\\", "")):
        return [Unread("all", "This begins with a marker that was escaped for HTML or Markdown.", False)]
    return _around_an_output(own_words)


def _around_an_output(text: str) -> list[Unread]:
    """Returns a doubt if a program's words seem to surround the output, as in a log line or a printed string."""
    if _BEGINS_AS_A_LOG.match(text):
        return [Unread("all", "This begins as a log does, and all of it was taken for the model's words.", False)]
    marker = markers_in_use().search(text)
    if marker and _OPEN_STRING.search(_line_before(marker)) and not _is_only_named(marker):
        return [Unread("all", "The first marker is inside a string, and the text around it was not removed.", False)]
    return []


def _is_only_named(marker: re.Match[str]) -> bool:
    return marker.string[marker.start() - 1] + marker.string[marker.end() : marker.end() + 1] in ('""', "''")


def _line_before(marker: re.Match[str]) -> str:
    return marker.string[max(marker.start() - 2000, 0) : marker.start()].rpartition("\n")[2]


def is_models_text(text: str) -> bool:
    """Whether the text uses a marker as a model would, and not in a sentence or inside a string."""
    for marker in markers_in_use().finditer(_FENCED.sub("", text)):
        before = _line_before(marker)
        is_in_string = before.count('"') % 2 or _PRINTS_A_STRING.search(before)
        if not is_in_string and not before.endswith((" ", '"', "'")):
            return True
    return False
