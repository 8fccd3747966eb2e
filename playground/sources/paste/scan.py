"""The scanner: it finds the records in a paste, wherever they lie among prose, log prefixes, framing and dots.

A record is any data. What it means is for the adapters in `sources/protocols/` to say.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from playground.errors import InputError
from playground.sources.paste.elisions import DOTS_LINE
from playground.sources.paste.literals import Damage, read_string, unescaped, value_at
from playground.sources.paste.syntax import LOG_PREFIX, STRING
from playground.sources.protocols.errors import NoResponse
from playground.sources.protocols.fragments import values_in
from playground.sources.protocols.update import Excerpt

_FIELDS = (
    "id|object|model|choices|index|message|delta|role|content|refusal|reasoning|reasoning_content|thinking"
    "|tool_calls|function|output|candidates|usage|done_reason"
)
_ENCODED = r"""(?:\{\\?"|data: ?[{\[]|event: )"""
_START = re.compile(
    rf"""(?P<done>data:[ ]?\[DONE\])|(?P<dots>{DOTS_LINE})
    # Data inside a string, or escaped as if it were.
    |(?P<quoted>(?<!\w)b?(?=["'](?-x:{_ENCODED}))(?:{STRING}))|(?P<escaped>\{{\\"(?:{_FIELDS})\\":.*)
    |(?P<data>(?:(?<=data:)|(?<=data:\s))\{{|(?:\[\s{{0,200}})?
        (?:\{{[\s│]{{0,200}}(?:["'][^\n"']{{0,80}}["']\s?:|…|\.\.\.|//|\w{{1,60}}:\s)
        |(?<![\w.])[A-Z]\w{{0,60}}\(\s{{0,200}}(?:\w{{1,60}}=|\.\.\.))
        |(?:(?<=completions\.)|(?<=responses\.)|(?<=messages\.))create\(\s{{0,200}}\w+=
        # Fields with no braces, which were copied from a response, or printed by pydantic.
        |["'](?:{_FIELDS}|finish_reason(?=.{{3,20}},\s*["'](?:content|reasoning|tool_calls|usage))
            |name(?=.{{3,90}},\s*["']arguments["']:\s?["']))["']:
        |(?:^[a-z_]{{1,40}}|(?<![\w.])(?:{_FIELDS}))=(?:['"]|\[[A-Z{{]|None))""",
    re.VERBOSE | re.MULTILINE,
)
_FRAMING = re.compile(
    rf"(?:{LOG_PREFIX})?(?:data:\s*(?:\[D.*|[\[{{]?)|d|da|dat|data|error:|(?:event|id|retry|):.*|[][,>]*)",
)
# Matches a line's prefix from a log, a block quote, a diff or an editor's line numbers.
_LINE_PREFIX = re.compile(rf"""^(?:{LOG_PREFIX}|(?:> ?)+|\+| {{0,9}}\d{{1,6}}[ \t|]+(?=["{{}}\[\]]))""", re.MULTILINE)
_PREFIXED_LINES = re.compile(rf"(?:{_LINE_PREFIX.pattern}.*\n?){{2,}}", re.MULTILINE)
_MORE_DATA = re.compile(r"""\n(?<=[^\n]\n) {0,9}data:(?=  | ?[]}"'])""")  # one event over several lines
_LOGGED = re.compile(r"\d\d:\d\d:\d\d|INFO|DEBUG")
# `_REMARK` matches someone's own words: a line that no log, stream, fence or `curl -v` wrote.
_FRAMED = r"[> \t]*(?:[*<{}`:]|(?:data|event|id|retry):)"
_REMARK = re.compile(rf"^(?!{_FRAMED}|{LOG_PREFIX}|.{{0,80}}(?:{_LOGGED.pattern})).*?(?:[^\W\d]|\.$).*", re.MULTILINE)
# Enough to tell that data which does not parse was meant as a response or a trace.
MEANT_AS_A_RESPONSE = re.compile(
    r"""["'](?:chat\.completion|text_completion|chatcmpl-|cmpl-|reasoning-playground)"""
    r"""|["'](?:meta_info|output_ids|id_slot|tokens_predicted|custom_id)["']\s*:"""
    r"""|["']choices["']\s*:\s*\[\s*\{\s*["'](?:index|message|delta|finish_reason)"""
    r"""|^\[?\s*(?:(?:ChatCompletion\w*|RequestOutput)\(|\w*Response\(model="""
    r"""|\{\s*"(?:model":[^,]*,\s*"created_at|index":[^,]*,\s*"content))"""
)


class Mark(Enum):
    """A sign between records that says something about the stream, such as a gap or its end."""

    DOTS = auto()  # the copy leaves something out here
    WORDS = auto()  # someone's remark, which in a stream may stand for chunks
    DONE = auto()
    RECORDED = auto()  # a program wrote down all of the response that follows


class Found(NamedTuple):
    line: int
    value: Any  # a ValueError where the data cannot be read, or a `Mark`
    damage: Damage = Damage.NONE
    fault: ValueError | None = None  # for damaged data, the error to give if no output can be read from it
    is_inner: bool = False  # it was copied from the middle of a larger record


class Scan:
    """Iterating yields the text's records. They are not stored, as a long stream's would slow garbage collection."""

    def __init__(self, text: str, first_line: int = 1) -> None:
        self._text = _MORE_DATA.sub("\n", _PREFIXED_LINES.sub(_without_prefixes, text)) if "\n" in text else text
        self._first_line = first_line
        self._around: list[str] = []

    @property
    def other_lines(self) -> list[str]:
        """The text around the records, less a stream's framing. It is known once the iteration ends."""
        lines = map(str.strip, "\n".join(self._around).split("\n"))
        return [line for line in lines if line and not _FRAMING.fullmatch(line)]

    def __iter__(self) -> Iterator[Found]:
        text = self._text
        self._around = []
        line = self._first_line
        position = 0
        last_label = ""
        while start := _START.search(text, position):
            between = text[position : start.start()]
            line += between.count("\n")
            above, _, lead = between.rpartition("\n")
            self._around += [above] if _LOGGED.search(lead) else [above, lead]
            label = re.sub(r"\d", "", "".join(_REMARK.findall(above)[-1:])) if above.strip() else ""
            if above.endswith(("...", "…")) or "..." in lead or "…" in lead:
                yield Found(line, Mark.DOTS)
            elif position and label not in ("", last_label):  # a program may print one label above every chunk
                yield Found(line, Mark.WORDS)
            last_label = label
            records, position = _records_at(start, line)
            yield from records
            line += text.count("\n", start.start(), position)
        self._around.append(text[position:])


def _without_prefixes(lines: re.Match[str]) -> str:
    """Strips the lines' prefixes if data runs over several of them. Otherwise the prefixes are skipped as prose."""
    return _LINE_PREFIX.sub("", lines[0]) if re.search(r"[,{\[(']\n", lines[0]) else lines[0]


def _records_at(start: re.Match[str], line: int) -> tuple[list[Found], int]:
    """Returns the records that begin at `start`, and where they end. Each item of a list is its own record."""
    text = start.string
    if start.lastgroup in ("done", "dots"):
        return [Found(line, Mark.DONE if start["done"] else Mark.DOTS)], start.end()
    if start.lastgroup != "data":
        inner = read_string(start[0]) if start["quoted"] else unescaped(start[0])
        return [found._replace(line=line) for found in Scan(inner)], start.end()
    try:
        data, end, damage = value_at(text, start.start())
    except InputError as past_a_limit:
        return [Found(line, past_a_limit)], len(text)
    end = max(end, start.start() + 1)
    if not damage:
        is_inner = isinstance(data, Excerpt) or text.endswith(('": ', "': ", '":', '": ['), 0, start.start())
        return [Found(line, item, is_inner=is_inner) for item in values_in(data)], end

    is_event = text.endswith(("data:", "data: "), 0, start.start())
    cause = "is cut off" if Damage.CUT in damage else "is damaged"
    message = f"The data that starts on line {line} {cause}. Paste or save all of it, unedited."
    is_response = is_event or MEANT_AS_A_RESPONSE.search(text[start.start() : end])
    fault = InputError(message) if is_response else NoResponse(message)
    if is_event and damage & (Damage.CUT | Damage.GARBLED) and Damage.TRIMMED not in damage:
        return [Found(line, fault)], end  # a stream keeps only its whole chunks
    *whole, last = values_in(data) or [None]
    earlier = [Found(line, item, damage & ~(Damage.CUT | Damage.CUT_IN_OUTPUT)) for item in whole]
    return [*earlier, Found(line, last, damage, fault)], end
