"""A JSONL log of many responses, read a line at a time."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from playground import limits
from playground.sources.paste.commands import without_commands
from playground.sources.paste.scan import Found, Scan
from playground.sources.protocols.responses import Outcome, read_responses
from playground.sources.protocols.shapes import NoResponse, ServerError
from playground.sources.read import Attachments
from playground.sources.suggest import markers_in_use
from playground.trace import Trace

_UNDECODED = re.compile("[\udc80-\udcff]")
_MID_STREAM = re.compile(r"""["'](?:finish_reason|done|stop)["']: ?(?:null|None|[Ff]alse)""")
_LINES_TO_RECOGNISE = 200


def read_log(
    lines: Iterable[str], prompt: str | Iterable[int] | None = None, tokenizer: object = None
) -> Iterator[Outcome]:
    """Each response's trace, or what is wrong with a line. A stream counts once, at its first line."""
    attachments = Attachments(prompt, tokenizer)
    for line, item in read_responses(_data(lines)):
        try:
            outcome = attachments.apply_to(item) if isinstance(item, Trace) else item
        except ValueError as error:
            outcome = error
        yield line, outcome


def peek_at_log(lines: Iterator[str]) -> tuple[bool, Iterator[str]]:
    """Whether the lines are a log, and all of them again. It looks past the first stream, however long that is."""
    head = list(islice(lines, _LINES_TO_RECOGNISE))
    if len(head) < 2 or is_log(head):
        return len(head) > 1, chain(head, lines)
    middle, tail, size = [], [], 0
    for line in lines:
        size += len(line)
        if size > limits.TRACE_FILE_BYTES or (line.strip() and not _MID_STREAM.search(line)):
            tail = [line, *islice(lines, _LINES_TO_RECOGNISE)]
            break
        middle.append(line)
    return bool(tail) and is_log(head + tail), chain(head, middle, tail, lines)


def is_log(first_lines: list[str]) -> bool:
    """Whether these lines begin several responses, and not one stream, one response or a model's text."""
    lines = without_commands("\n".join(line.lstrip("\ufeff").strip() for line in first_lines)).split("\n")
    if any(line in ("{", "[") or line.endswith(": [") or markers_in_use().match(line) for line in lines):
        return False
    outcomes = dict(read_responses(_data(lines)))
    responses = [line for line, item in outcomes.items() if isinstance(item, Trace | ServerError)]
    records = [line for line in outcomes if lines[line - 1].startswith("{")]
    return len(responses) > 1 or (bool(responses) and len(records) > 1)


def log_lines(path: Path) -> Iterator[str]:
    """A line past the limit is cut there, and bytes that are no text are escaped, so one line spoils no other."""
    try:
        with path.open("rb") as file:
            text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), "surrogateescape")
            while line := text.readline(limits.PASTE_CHARACTERS + 1):
                yield line
                while line and not line.endswith("\n"):
                    line = text.readline(limits.MIB)
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise ValueError(f"{path.name} is damaged or cut off inside a character. Save it as UTF-8.") from None


def _data(lines: Iterable[str]) -> Iterator[Found]:
    for number, line in enumerate(lines, 1):
        if len(line) > limits.PASTE_CHARACTERS:
            yield Found(number, ValueError(f"The line is over the limit of {limits.PASTE_CHARACTERS:,} characters."))
        elif _UNDECODED.search(line):
            yield Found(number, ValueError("The line is not UTF-8 text."))
        else:
            scan = Scan(line.lstrip("\ufeff").strip(), number)
            if found := list(scan):
                yield from found
            elif scan.other_lines:
                yield Found(number, NoResponse("The line is not a JSON object."))
