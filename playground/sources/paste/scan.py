"""Finding the data in a paste, among prompts, commands, log prefixes and the framing of server-sent events."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from playground.errors import InputError
from playground.sources.paste.literals import TooDeep, read_value
from playground.sources.paste.mending import Damage, mend
from playground.sources.protocols.errors import NoResponse
from playground.sources.protocols.fragments import values_in
from playground.sources.suggest import markers_in_use

_OPENING = (
    r"""\[?\s{0,200}(?:\{\s{0,200}(?:["'…]|\.\.\.|//|\w{1,60}: )|[A-Z]\w{0,60}\(\s{0,200}(?:\w{1,60}=|\.\.\.))"""
    # pydantic prints an object as its fields alone
    r"""|(?:(?<![^\n])[a-z_]{1,40}|(?<= )(?:model|id|role|content))=(?:['"[]|None)"""
)
# Fields that were copied from the middle of a response, with no brace before them.
_LOOSE_FIELDS = re.compile(
    r"""^(?P<indent>[ \t]*)(?P<prefix>)(?=["'](?:id|object|model|choices|index|message|delta|role|content|refusal"""
    r"""|reasoning(?:_content)?|thinking|tool_calls|finish_reason|output|candidates)["']: ?)""",
    re.MULTILINE,
)
_START = re.compile(
    rf"""^(?P<indent>[ \t]*)(?![ \t])(?P<prefix>|[^\n{{"']{{0,200}}?[^\n\w{{"'=(])(?=\S)(?={_OPENING})""", re.MULTILINE
)
# A last resort, for a response straight after `=`, a number or a quoted name. Inside a string it would be escaped.
_START_ANYWHERE = re.compile(
    r"""^(?:[^\n{"']|'[^\n{"']{0,80}'|"[^\n{"']{0,80}"){1,400}(?=\{\s{0,40}["'](?:id|object|choices|model)["']:)""",
    re.MULTILINE,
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
FIELD_OF_AN_API = re.compile(
    r"""\b(?:reasoning_content|(?:finish|stop|done)_?[rR]eason|tool_calls|additional_kwargs|response_metadata"""
    r"""|(?:completion|prompt|output)_tokens|content_block|contentBlock\w+)\\?["']?[ ]?[:=]"""
    r"""|\brole\\?["']?[ ]?[:=][ ]?\\?["'](?:assistant|model)\b"""
)
# Enough to try mending it. If that shows no output, it may still be a model's own text.
FIELD_OF_A_RESPONSE = re.compile(
    rf"{FIELD_OF_AN_API.pattern}"
    r"""|["'](?:delta|candidates|message)\\?["']: ?\[?\s*\{\s*\\?["'](?:role|content|reasoning)"""
    r"""|["']type["']: ?["'](?:response\.|thinking|reasoning)"""
)
_WORTH_MENDING = re.compile(rf"""{FIELD_OF_A_RESPONSE.pattern}|\b(?:messages|content|error)["']?[ ]?[:=]""")
_HAS_NO_BRACE = re.compile(r"""["']|\w+=""")
_BARE_TEXT = re.compile(r'\{\s*"(?:text|content)":')


class Found(NamedTuple):
    line: int
    value: Any  # a ValueError where the data does not parse
    damage: Damage = Damage.NONE
    fault: ValueError | None = None  # for data that had to be mended: what to say if it then shows no output


class Scan:
    """Iterate for the data, which is not kept: a long stream's chunks would keep the garbage collector busy."""

    def __init__(self, text: str, first_line: int = 1) -> None:
        self._text = _MORE_DATA.sub("", text) if text.lstrip().startswith(("data:", "event:")) else text
        self._first_line = first_line
        self.other_lines: list[str] = []  # around the data, and more than framing; known once the iteration ends

    def __iter__(self) -> Iterator[Found]:
        text = self._text
        around = []
        line = self._first_line
        position = 0
        for start, end in _blocks(text):
            block = text[start:end]
            line += text.count("\n", position, start)
            values, used = _values(block, line, streamed=text.endswith(("data:", "data: "), 0, start))
            yield from values
            if values and (elision := _ELISION.search(block, used)):
                yield Found(line + block.count("\n", 0, elision.start()), InputError("Part of the data was left out."))
            above, _, prefix = text[position:start].rpartition("\n")
            around += [above, "" if _LOG_PREFIX.search(prefix) else prefix, block[used:]]
            line = line + block.count("\n")
            position = end
        lines = map(str.strip, "\n".join([*around, text[position:]]).split("\n"))
        self.other_lines = [rest for rest in lines if rest and not _FRAMING.fullmatch(rest)]


def _blocks(text: str) -> Iterator[tuple[int, int]]:
    """Each runs from the start of some data to the line on which other data starts."""
    brace = text.find("{")
    current = _LOOSE_FIELDS.search(text, 0, len(text) if brace < 0 else brace) if brace else None
    if current and not _START.search(text, 0, current.start()):
        yield current.end(), len(text)
        return
    current = None
    for _, (start, *_) in groupby(_START.finditer(text), re.Match.start):  # an empty match is tried again, longer
        if current and _continues(text, current, start):
            continue
        if current:
            yield current.end(), start.start()
        current = start
    if not current and brace > 0 and FIELD_OF_A_RESPONSE.search(text):
        current = _START_ANYWHERE.search(text)
    if current:
        yield current.end(), len(text)


def _continues(text: str, current: re.Match[str], start: re.Match[str]) -> bool:
    """Whether a line that could begin data is only an item of data that is printed over several lines."""
    same_level = len(start["indent"]) <= len(current["indent"]) and text.startswith('{"', start.end())
    if same_level or start["prefix"].startswith("data:"):
        return False
    above = text[max(start.start() - 200, 0) : start.start()].rstrip()
    is_deeper = len(start["indent"]) > len(current["indent"])
    return above.endswith((",", "[", "(", "{")) or (is_deeper and above.endswith(("...", "…")))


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
            values, end = _value_at(block, start, line, streamed)
        except TooDeep as error:
            return [*found, Found(line, error)], len(block)
        found += values
        # Each failure costs a pass over the block, so only one value of a block is mended.
        if not values or values[-1].fault or not (following := _NEXT.match(block, end)):
            return found, end
        start = following.end()


def _value_at(block: str, start: int, line: int, streamed: bool) -> tuple[list[Found], int]:
    """Each item of a list comes alone. Mending is slow, so it is tried only where strict reading fails."""
    try:
        if _HAS_NO_BRACE.match(block, start):
            raise InputError("is damaged")
        value, end = read_value(block, start)
        return [Found(line, item) for item in values_in(value)], end
    except TooDeep:
        raise
    except ValueError as error:
        cause = error
    is_response = streamed or _is_meant_as_response(block[start:])
    if not is_response and not _WORTH_MENDING.search(block, start):
        return [], start

    def fault(cause: ValueError) -> ValueError:
        message = f"The data that starts on line {line} {cause}. Paste or save all of it, unedited."
        return InputError(message) if is_response else NoResponse(message)

    try:
        value, end, damage = mend(block, start)
    except TooDeep:
        raise
    except ValueError as too_long:
        return [Found(line, fault(too_long))], _end_of_damage(block, start)
    if streamed and damage & (Damage.CUT | Damage.GARBLED):  # a stream keeps only its whole chunks
        return [Found(line, fault(cause))], _end_of_damage(block, start)
    *whole, last = values_in(value) or [None]
    earlier = [Found(line, item, damage & ~(Damage.CUT | Damage.CUT_IN_OUTPUT)) for item in whole]
    cause = InputError("is cut off") if Damage.CUT in damage else cause
    return [*earlier, Found(line, last, damage, fault(cause))], end
