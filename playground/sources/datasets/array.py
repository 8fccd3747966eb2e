"""Turns multi-line JSON into one line for each item. Reads an array, or objects one after another."""

import json
import re
from collections.abc import Iterator
from typing import TextIO

from playground import limits
from playground.errors import InputError

_ABOVE = r"\s*(?:(?:```|//).*\n\s*){0,9}"  # a code fence, or comments
_OPENING = re.compile(_ABOVE + r"(?:(?P<array>\[)\s*(?=(?:\[\s*)?\{)|(?=\{[ \t]*\r?\n))")
_BETWEEN = re.compile(r"[\s,\]`]*")
_FIRST_KEY = re.compile(r'[\s\[{]{1,200}"[^"\n]{0,100}"')
_LINE_BREAK = re.compile(r"\n\s*")
# a JSON error this close to the end of the text read so far may only be an unfinished word or escape
_LONGEST_WORD = 16
_decode = json.JSONDecoder().raw_decode


def is_laid_out(head: str) -> bool:
    """Whether `head` begins JSON that `items` must split. False for a log that has a whole array on each line."""
    first, _, rest = re.sub(_ABOVE, "", head, count=1).rstrip("`\r\n ").partition("\n")
    return bool(_OPENING.match(head)) and not (rest and first.rstrip().endswith("]"))


def items(text: TextIO) -> Iterator[str]:
    """Yields each item as one line. A damaged item is yielded too, up to where the next item seems to begin."""
    held = text.read(limits.MIB)
    opening = _OPENING.match(held)
    start = opening.end() if opening else 0
    next_item = _start_like(held, start)
    is_all = False
    while True:
        start = _BETWEEN.match(held, start).end()  # type: ignore[union-attr]
        end = _end_of_item(held, start, next_item)
        if end is None and not is_all:
            if len(held) - start > limits.PASTE_CHARACTERS:
                raise InputError(f"An item is over the limit of {limits.PASTE_CHARACTERS:,} characters.")
            more = text.read(max(len(held) - start, limits.MIB))
            held = held[start:] + more
            start = 0
            is_all = not more
        elif start == len(held):
            return
        else:
            yield _LINE_BREAK.sub("", held[start:end]).rstrip(", \t")
            start = end or len(held)


def _start_like(text: str, start: int) -> re.Pattern[str]:
    """Returns a pattern for the start of the next item: the indent of the item at `start`, or else its first key."""
    indent = text[text.rfind("\n", 0, start) + 1 : start]
    if not indent.strip():
        return re.compile(rf"\n{indent}(?=[\[{{])")
    key = _FIRST_KEY.match(text, start)
    return re.compile(rf",\s{{0,200}}(?={re.escape(key[0] if key else '{')})")


def _end_of_item(text: str, start: int, next_item: re.Pattern[str]) -> int | None:
    """Returns where the item at `start` ends, or None if the text ends first.

    Decodes short slices, because building a `JSONDecodeError` counts all the lines before the error.
    """
    size = 1024
    while True:
        part = text[start : start + size]
        try:
            return start + _decode(part)[1]
        except json.JSONDecodeError as error:
            if error.pos < len(part) - _LONGEST_WORD and not error.msg.startswith("Unterminated"):
                break
        except (ValueError, RecursionError):
            break
        if start + size >= len(text):
            return None
        size *= 8
    following = next_item.search(text, start + 1)
    return following.start() if following else None
