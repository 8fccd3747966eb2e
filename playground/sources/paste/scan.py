"""Finding the data in a paste, among prompts, commands, log prefixes and the framing of server-sent events."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from playground.sources.paste.literals import TooDeep, read_value
from playground.sources.suggest import markers_in_use

_OPENING = r"""\[?\s{0,200}(?:\{\s{0,200}["']|[A-Z]\w{0,60}\(\s{0,200}\w{1,60}=)"""
_START = re.compile(
    rf"""^(?P<indent>[ \t]*)(?![ \t])(?P<prefix>|[^\n{{"']{{0,200}}?[^\n\w{{"'=(])(?=\S)(?={_OPENING})""", re.MULTILINE
)
_NEXT = re.compile(r'[ \t,]*(?:data: ?)?(?=\{")')
# One event's data may run over several `data:` lines.
_MORE_DATA = re.compile(r"data:(?<=[^\n]\ndata:)(?! ?(?:\{|\[DONE))")
_ELISION = re.compile(r"^[ \t]*(?:data: ?)?[\[(]?(?:\.\.\.|…)", re.MULTILINE)
_FRAMING = re.compile(r"data:\s*(?:\[D.*|[\[{]?)|d|da|dat|data|error:|(?:event|id|retry|):.*|[\[\],]*")
_LOG_PREFIX = re.compile(r"\d\d:\d\d:\d\d|INFO|DEBUG")
# Enough to tell that data which does not parse was meant as a response or a trace.
_SIGNATURE = re.compile(
    r"""["'](?:chat\.completion|text_completion|chatcmpl-|cmpl-|reasoning-playground)"""
    r"""|["'](?:meta_info|output_ids|id_slot|tokens_predicted|finish_reason|custom_id)["']\s*:"""
    r"""|["']choices["']\s*:\s*\[\s*\{\s*["'](?:index|message|delta)"""
    r"""|^\[?\s*(?:(?:ChatCompletion\w*|RequestOutput)\(|\w*Response\(model=|\{\s*"(?:model":[^,]*,\s*"created_at|index":[^,]*,\s*"content))"""
)
_BARE_TEXT = re.compile(r'\{\s*"(?:text|content)":')


class Found(NamedTuple):
    line: int
    value: Any  # a ValueError where the data does not parse


class Scan:
    """Iterate for the data, which is not kept: a long stream's chunks would keep the garbage collector busy."""

    def __init__(self, text: str, first_line: int = 1) -> None:
        self._text = _MORE_DATA.sub("", text) if text.lstrip().startswith(("data:", "event:")) else text
        self._first_line = first_line
        self.other_lines: list[str] = []  # around the data, and more than framing; known once the iteration ends

    def __iter__(self) -> Iterator[Found]:
        text, around, line, position = self._text, [], self._first_line, 0
        for start, end in _blocks(text):
            block = text[start:end]
            line += text.count("\n", position, start)
            values, used = _values(block, line, streamed=text.endswith(("data:", "data: "), 0, start))
            yield from values
            if values and (elision := _ELISION.search(block, used)):
                yield Found(line + block.count("\n", 0, elision.start()), ValueError("Part of the data was left out."))
            above, _, prefix = text[position:start].rpartition("\n")
            around += [above, "" if _LOG_PREFIX.search(prefix) else prefix, block[used:]]
            line, position = line + block.count("\n"), end
        lines = map(str.strip, "\n".join([*around, text[position:]]).split("\n"))
        self.other_lines = [rest for rest in lines if rest and not _FRAMING.fullmatch(rest)]


def _blocks(text: str) -> Iterator[tuple[int, int]]:
    """Each runs from the start of some data to the line on which other data starts."""
    current = None
    for start in _START.finditer(text):
        if current and _continues(text, current, start):
            continue
        if current:
            yield current.end(), start.start()
        current = start
    if current:
        yield current.end(), len(text)


def _continues(text: str, current: re.Match[str], start: re.Match[str]) -> bool:
    """Whether a line that could begin data is only an item of data that is printed over several lines."""
    same_level = len(start["indent"]) <= len(current["indent"]) and text.startswith('{"', start.end())
    if same_level or start["prefix"].startswith("data:"):
        return False
    return text[max(start.start() - 200, 0) : start.start()].rstrip().endswith((",", "[", "(", "{"))


def _end_of_damage(block: str, start: int) -> int:
    """No line of data begins with a marker, so from there on it is a model's text."""
    starts = (marker.start() for marker in markers_in_use().finditer(block, start))
    return next((position for position in starts if block[position - 1] == "\n"), len(block))


def _is_meant_as_response(data: str) -> bool:
    return bool(_SIGNATURE.search(data) or (_BARE_TEXT.match(data) and markers_in_use().search(data)))


def _values(block: str, line: int, streamed: bool) -> tuple[list[Found], int]:
    found: list[Found] = []
    start = 0
    while True:
        try:
            value, end = read_value(block, start)
        except TooDeep as error:
            return [*found, Found(line, error)], len(block)
        except ValueError as error:
            if not streamed and not _is_meant_as_response(block[start:]):
                return found, start
            fault = ValueError(f"The data that starts on line {line} {error}. Paste or save all of it, unedited.")
            return [*found, Found(line, fault)], _end_of_damage(block, start)
        found += [Found(line, item) for item in (value if isinstance(value, list) else [value])]
        if not (following := _NEXT.match(block, end)):
            return found, end
        start = following.end()
