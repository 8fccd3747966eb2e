"""Whether text that no reader took is a model's output, or some program's structure around one."""

import re

from playground.sources.paste.scan import FIELD_OF_A_RESPONSE
from playground.sources.protocols.errors import parser_failure_of
from playground.sources.suggest import first_call_opener, markers_in_use
from playground.trace.unread import Unread

_FENCED = re.compile(r"^[ \t]*```.*?(?:^[ \t]*```|\Z)", re.MULTILINE | re.DOTALL)
_DATA = re.compile(r"""\s*(?:\[\s*)*(?:\{\s*["']|[A-Z]\w*\(\w+=|<[\w.]+ object at)|\s*\[\s*["'].*\]\s*\Z""", re.DOTALL)
_MEMBERS = re.compile(r"""(?:["']\w{1,40}["']: .{0,200}?,\s{1,40}){2}|["'\]]\s{0,40}[\]}]\s{0,40}\}""")
_LOG_LINE = (
    r"(?:\(\w+ pid=\d+\) )?"
    r"(?:\W?\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d:|\W?(?:INFO|DEBUG|WARNING|ERROR)\b\W|time=\d|(?:srv|slot) +\w+:)"
)
_PRINTS_A_STRING = re.compile(rf"\A{_LOG_LINE}|[=:] ?'")
_SAYS_ERROR = re.compile(r"""(?:error|exception)(?: code)?["']?:|what\(\)|\b500\b""", re.IGNORECASE)
# What each is, and the line that shows it.
_PROGRAMS = {
    "a stream of events": re.compile(r"^(?:b')?data: ?(?:[\[{].*\n\s*(?:b')?(?:data|event):|\[DONE\])", re.MULTILINE),
    "an error's report": re.compile(
        r"^.{0,80}Traceback \(most recent call last\)|\A\s*(?:[\w.]{0,80}(?:Error|Exception)|curl): |^Error code: \d"
        r"|\A\s*Internal Server Error\s*\Z|<title>[45]\d\d ",
        re.MULTILINE,
    ),
    "an HTTP message": re.compile(r"\A\s*(?:<? ?HTTP/\d|POST /)"),
    "a log": re.compile(rf"\A\s*(?=.{{0,60}}\d:\d\d:\d){_LOG_LINE}|^{_LOG_LINE}.*\n{_LOG_LINE}", re.MULTILINE),
}


def unread_structure(text: str) -> list[Unread]:
    """A model may write data, or quote a log, so only what it would hardly write is certain."""
    own_words = _FENCED.sub("", text)
    is_data = _DATA.match(text)
    if not is_data and is_models_text(own_words):
        return []
    if program := next((name for name, sign in _PROGRAMS.items() if sign.search(own_words)), None):
        return [Unread("all", f"This looks like {program}, and no response could be read from it.")]
    marker = markers_in_use().search(own_words)
    if FIELD_OF_A_RESPONSE.search(own_words) or (is_data and marker and not is_models_text(own_words)):
        return [Unread("all", "This has parts of a response, in a shape that could not be read.", bool(is_data))]
    if (is_data and not marker) or (_MEMBERS.search(own_words) and not first_call_opener(text)):
        return [Unread("all", "This is data of no known shape, and was taken for the model's answer.", False)]
    if own_words != text and (markers_in_use().search(text) or FIELD_OF_A_RESPONSE.search(text)):
        return [Unread("all", "A code block in this text may hold an output, and was taken for a quotation.", False)]
    return []


def is_models_text(text: str) -> bool:
    """It uses a marker as a model would. A bug report only mentions one, and data has it inside a string."""
    for marker in markers_in_use().finditer(_FENCED.sub("", text)):
        before = marker.string[max(marker.start() - 2000, 0) : marker.start()].rpartition("\n")[2]
        is_in_string = before.count('"') % 2 or _PRINTS_A_STRING.search(before)
        if not is_in_string and not before.endswith((" ", '"', "'")):
            return True
    return False


def parser_failure_in(text: str) -> str | None:
    """The line of a log, a traceback or a client's error in which a server's parser gives up."""
    failure = None if markers_in_use().match(text.lstrip()) else parser_failure_of(text)
    if failure is None:
        return None
    before = text[: failure.start].rpartition("\n")[2].lstrip()
    is_reported = _SAYS_ERROR.search(before + failure.said[:20]) or any(
        sign.search(text) for sign in _PROGRAMS.values()
    )
    return before[-200:] + failure.said if is_reported or not text[: failure.start].strip() else None
