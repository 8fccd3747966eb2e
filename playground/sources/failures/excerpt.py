"""Shortens a long error: to a few lines for a trace, or to one line for a finding."""

import re
from itertools import takewhile

from playground import limits
from playground.sources.failures.cleaning import cleaned
from playground.sources.failures.signatures import Recognised, recognise

# The line that ends a traceback, such as `json.decoder.JSONDecodeError: Extra data` or a bare `AssertionError`.
EXCEPTION = re.compile(r"(?:[\w.]{0,120}\.)?[A-Z]\w{0,60}(?:Error|Exception)(?: \[\w{1,60}\])?(?::.*)?$")

_LEAD_CHARACTERS = 120
_QUOTED_CHARACTERS = 240
_LINES_OF_A_MESSAGE = 4
_GOES_ON = re.compile(r"(?!at |Traceback|File ).")
_FRAME = re.compile(r'File "|\.py\b')
_START_OF_MESSAGE = re.compile(r"""\b(?:message|msg|error|detail)(?:["']: ?|=)["']""", re.IGNORECASE)
_END_OF_MESSAGE = re.compile(r"""["'](?:\s{0,9}\}|, ?["']\w{1,40}["']:|,?$)|$""", re.MULTILINE)


def excerpt(error: str) -> str:
    """Returns the error shortened to fit in a trace, keeping the lines that match its signature."""
    if len(error) <= limits.ERROR_CHARACTERS and "\n" not in error:
        return error
    known = recognise(error)
    text = known.text if known else cleaned(error)
    lines = [_message_at(text, start, end) for start, end in known.places] if known else []
    raised = _last_exception(text)
    if raised and not any(EXCEPTION.match(line) or line in raised for line in lines):
        lines.append(raised)
    lines = list(dict.fromkeys(lines)) or [_first_message(text)]
    room = limits.ERROR_CHARACTERS // len(lines) - 1
    return "\n".join(line[:room] for line in lines)


def quotation(error: str, known: Recognised | None) -> str:
    """Returns the error's main message as one short line, to quote in a finding."""
    text = known.text if known else cleaned(error)
    said = _message_at(text, *known.places[0]) if known else _first_message(text)
    if known and _FRAME.search(said):  # a place in a traceback says less than its last line
        said = _last_exception(text) or said
    return said if len(said) <= _QUOTED_CHARACTERS else said[:_QUOTED_CHARACTERS] + "…"


def _message_at(text: str, start: int, end: int) -> str:
    """Returns the quoted message, or else the line, that holds `text[start:end]`."""
    line_start = text.rfind("\n", 0, start) + 1
    earliest = max(line_start, start - _LEAD_CHARACTERS)
    keys = list(_START_OF_MESSAGE.finditer(text, earliest, start))
    if keys:
        start = keys[-1].end()
    elif earliest == line_start:
        start = line_start
    ending = _END_OF_MESSAGE.search(text, end)
    return " ".join(text[start : ending.start() if ending else end].split())


def _last_exception(text: str) -> str | None:
    """Returns the last exception line, with the few lines of its message that follow, or None."""
    lines = [line.strip(" \t|") for line in text.splitlines()]
    last = next((index for index in reversed(range(len(lines))) if EXCEPTION.match(lines[index])), None)
    if last is None:
        return None
    following = lines[last + 1 : last + _LINES_OF_A_MESSAGE]
    return " ".join([lines[last], *takewhile(_GOES_ON.match, following)])


def _first_message(text: str) -> str:
    """Returns the innermost message on the first line that has a field such as `message`, or else the text's start."""
    first = _START_OF_MESSAGE.search(text)
    if first:
        line = text[first.start() :].partition("\n")[0]
        innermost = list(_START_OF_MESSAGE.finditer(line))[-1]
        text = _message_at(line, innermost.end(), innermost.end()) or text
    return " ".join(text[: limits.ERROR_CHARACTERS].split())
