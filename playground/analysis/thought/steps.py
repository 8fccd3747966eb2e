"""A thought as steps: its sentences and lines, in any script, with code and maths kept whole, in linear time.

A step takes the line breaks after it and leaves a space to the next one, as tokenizers do.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from playground.parsing.lane import Span, TokenIndex

_LONGEST_MATHS = 2_000
_LONGEST_PROSE = 600  # characters; longer text is split even if it has no punctuation
_SHORTEST_PHRASE = 40  # Thai and Lao put a space between sentences, but also around names and clauses

_CLOSING = r"""["'”’»)\]*_」』）】]{0,4}"""
_BREAK = r"[ \t\r]{0,80}\n(?:[ \t\r]{0,80}\n){0,80}"
# Each branch begins with a fixed character, so that the search skips plain words quickly.
_EVENT = re.compile(
    rf"""(?=[`~$\\.!?…։。！？｡؟۔।॥።፧។៕။།\n]|[ ](?<=[\u0e01-\u0eff][ ]))(?:
    (?P<whole>
        (?P<fence>`{{3,12}}|~{{3,12}})[\w+\#. -]{{0,40}}\r?\n(?s:.*?)(?:(?P=fence)|\Z)
      | ```[^`]{{1,{_LONGEST_MATHS}}}``` | ``[^\n]{{1,200}}?`` | `[^`\n]{{1,300}}`
      | \$\$[^$]{{1,{_LONGEST_MATHS}}}\$\$
      | \$(?!\s)[^$\n]{{1,300}}(?<!\s)\$(?!\d) | \$[ ](?=[^$\n]{{0,200}}[\\^_=])[^$\n]{{1,300}}[ ]\$(?!\d)
      | \\\[(?:(?!\\\[)[\s\S]){{1,{_LONGEST_MATHS}}}?\\\]
      | \\\((?:(?!\\\()[\s\S]){{1,{_LONGEST_MATHS}}}?\\\)
      | \\begin\{{(?P<name>[a-zA-Z*]{{1,20}})\}}
        (?:(?!\\begin\{{(?P=name)\}})[\s\S]){{1,{_LONGEST_MATHS}}}?\\end\{{(?P=name)\}}
      | \\[$\\]
    )
  | (?P<stop>(?:[。！？｡؟۔।॥።፧។៕။།]{{1,8}}|[!?](?=[\u3040-\u9fff])){_CLOSING}(?:{_BREAK})?)
  | (?P<dot>[.!?…։]{{1,8}}{_CLOSING})(?:{_BREAK}|(?=[ \u00a0]{{1,8}}(?P<next>\S)))
  | (?P<line>{_BREAK})
  | (?P<phrase>[ ](?=[\u0e01-\u0e45\u0e81-\u0ec4]))
    )""",
    re.VERBOSE,
)
_ABBREVIATION = re.compile(
    r"(?<![\w'’])(?:Mrs?|Ms|Dr|Prof|Sra?|Mme|St|Mt|[Vv]s|[Cc]f|[Ff]igs?|[Ee]qs?|[Aa]pprox|ca|bzw|vgl|Nr|Vol|pp|resp"
    r"|[^\W\d_]\. ?[^\W\d_]|p\. ?ej|см|рис|напр)\Z"
)
_INITIAL = re.compile(r"(?<!\w)[^\W\d_]\. [^\W\d_]\.")
_LIST_NUMBER = re.compile(r"[\s#*>(-]*(?:(?:[^\W\d_]+ )?\d{1,3}(?:\.\d{1,3})*|[A-Za-z]|[IVXivx]{2,4})")
_SET_APART = re.compile(r"[ \t]{0,8}(?:```|~~~|\$\$|\\\[|\\begin)")
_WORD = re.compile(r"\w")


class Step(NamedTuple):
    """Ranges exclude their end. `start` and `end` count code points in the trace's text."""

    start: int
    end: int
    token_start: int | None
    token_end: int | None


def steps_of(text: str, spans: Iterable[Span], index: TokenIndex | None) -> list[Step]:
    """The steps of a lane's reasoning. A token that lies across two steps belongs to the first."""
    steps: list[Step] = []
    for start, end in reasoning_ranges(spans):
        first = index.first_at(start) if index else None
        for stop in step_ends(text, start, end):
            last = index.first_after(stop) if index else None
            if index and first == last:
                steps[-1] = steps[-1]._replace(end=stop)
            else:
                steps.append(Step(start, stop, first, last))
            start = stop
            first = last
    return steps


def reasoning_ranges(spans: Iterable[Span]) -> list[tuple[int, int]]:
    ranges: list[tuple[int, int]] = []
    for span in spans:
        if span.role == "reasoning":
            start = ranges.pop()[0] if ranges and ranges[-1][1] == span.start else span.start
            ranges.append((start, span.end))
    return ranges


def step_ends(text: str, start: int, end: int) -> list[int]:
    """Where each step of the range ends. The last ends with the range, and a range with no word in it has none."""
    ends = [*_ends(text, start, end)]
    if _WORD.search(text, ends[-1] if ends else start, end):
        return [*ends, end]
    return [*ends[:-1], end] if ends else []


def _ends(text: str, start: int, end: int) -> Iterator[int]:
    plain = start  # where the last piece of code or maths ended
    worded = _first_word(text, start, end)
    for event in [*_EVENT.finditer(text, start, end), None]:
        reach = event.start() if event else end
        limit = max(start + _LONGEST_PROSE, plain, worded + 1)
        while limit < reach:
            space = text.rfind(" ", max(limit - _LONGEST_PROSE // 2, plain, worded + 1), limit)
            start = space if space >= 0 else limit
            yield start
            worded = _first_word(text, start, end)
            limit = max(start + _LONGEST_PROSE, plain, worded + 1)
        if event is None:
            return
        if event["whole"]:
            plain = event.end()
        elif worded < event.start() and _ends_step(text, start, event):
            start = event.start() if event["phrase"] else event.end()
            yield start
            worded = _first_word(text, start, end)


def _first_word(text: str, start: int, end: int) -> int:
    word = _WORD.search(text, start, end)
    return word.start() if word else end


def _ends_step(text: str, start: int, event: re.Match[str]) -> bool:
    at = event.start()
    following = event["next"]
    if event["phrase"]:
        return at - start >= _SHORTEST_PHRASE
    if event["line"]:
        before = text[max(start, at - 8) : at].rstrip(" \r*")[-1:]
        after = text[event.end() : event.end() + 1]
        runs_on = event["line"].count("\n") == 1 and (after.islower() or before == after == "|")
        return not (runs_on or before in ":：,，=" or _SET_APART.match(text, event.end(), event.endpos))
    if following is None:
        return True
    if following.islower() or following in "=+/×÷^<>,;)":  # as in "5! = 120" and "1, 2, ... , n"
        return False
    if not event["dot"].startswith("."):
        return True
    line = max(start, text.rfind("\n", start, at) + 1)
    return not (
        _ABBREVIATION.search(text, max(start, at - 6), at)
        or _INITIAL.match(text, at - 1)
        or (at - line < 24 and text[line - 1 : line] in "\n>" and _LIST_NUMBER.fullmatch(text, line, at))
    )
