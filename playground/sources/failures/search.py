"""Whether pasted text reports an error, or is a model's text that may only speak of one."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from playground.sources.failures.cleaning import COLOUR, LOG_PREFIX
from playground.sources.failures.excerpt import EXCEPTION, excerpt
from playground.sources.failures.signatures import Recognised, recognise
from playground.sources.failures.voices import explains, reports, thinks_aloud
from playground.sources.server.engines import engine_of_log
from playground.sources.suggest import markers_in_use

_MOST_PROSE = 1500  # characters; with more prose than this, an error counts only if the writer reports it
_LINES_OF_A_NOTICE = 5
_LINE_CHARACTERS = 400  # only this much of a line's start is searched for signs of an error

_FENCE = re.compile(r"[ \t>]*(?:```|~~~)[\w-]*\s*$")
_DECORATION = " \t>*`\"'|+│╭─⎿■✗✖×❌⚠️"
_STATUS = r"(?:Error code|API Error|status.code)[:=]? ?[45]\d\d\b ?(?:[-:,{(]|$)"
# Matches line starts that only a program prints: a stack frame, an exception with its module, or an HTTP status.
_PRINTED = re.compile(
    r"""Traceback \(most recent call last\)|File ".{1,300}", line \d|at \S.{0,200}:\d+:\d+\)?$"""
    r"|[a-z_]\w{0,40}(?:\.\w{1,40}){0,8}\.[A-Z]\w{0,60}(?:Error|Exception|Behavior)(?::|$)|AI_\w{1,40}Error\b"
    r"|terminate called|what\(\):|panic: |thread '.{1,80}' panicked|curl: \(\d|\S{1,200}:\d+: GGML_ASSERT"
    rf"|{_STATUS}|API Error: |Error: [45]\d\d |<? ?HTTP/[\d.]{{1,3}} [45]\d\d\b|Internal Server Error$"
    r"|Segmentation fault(?: \(core dumped\))?$|CUDA (?:out of memory\. Tried|error: )"
    r"|.{0,60}<title>[45]\d\d "
)
_BODY = (
    r"""["'](?:[Ee]rror\\*["']: ?\{|(?:object|type)\\*["']: ?\\*["']error\\*["']"""
    r"""|detail": ?(?:\[\{"|"Not Found"|"Method Not Allowed"))"""
)
_OPENS_AS_A_BODY = re.compile(rf"(?:data: )?[\s\[{{]{{0,40}}{_BODY}")
# Weaker signs, which a model or a person may write too: `_LABEL` at the start of a line, and `_MENTIONS` anywhere in
# it.
_LABEL = re.compile(
    r"\W{0,3}(?!Type (?:I|II|1|2) |(?:Standard|Sampling|Measurement|Absolute|Relative|Percent|Common) )"
    r"(?:error|ERROR|(?:\w{1,20} ){0,2}(?:Error|Exception)|(?i:template|stream|server|API|provider|request) error"
    r"|Error (?i:message|details))"
    r"\]?: (?![\d.]+%?(?:[ ,]|$))"
    r"""|[45]\d\d:? (?:[{"]|Bad Request|Internal Server|(?:Invalid|Unknown|Unsupported|Missing) \S*['"`_])"""
)
_MENTIONS = [
    re.compile(pattern)
    for pattern in (
        _BODY,
        r"""["'](?:error|detail)["']: ?["']""",
        r"E(?<=\wE)(?:rror|xception)\]?: \S",
        _STATUS,
        r"Traceback \(most recent call last\)",
        "got exception: ",
    )
]
_ERROR_LEVEL = re.compile(r"ERR|CRITICAL|FATAL|send_error|\d E ")
_IS_A_LOG = re.compile(r"\d:\d\d:\d\d|pid=|srv |slot |level=|\[[A-Z]{4,8}\]|^[A-Z]{4,8}:(?:  |[\w.]{1,80}:)")
_OF_A_MODEL_SERVER = re.compile(
    r"vllm|sglang|llama|ggml|gguf|mlx|lm ?studio|openai|anthropic|gemini|bedrock|litellm|langchain|pydantic.ai|cuda"
    r"|transformers|/v1/|chat.completion|tool.call|max.tokens|invalid_request_error|error code: [45]",
    re.IGNORECASE,
)
_IN_CODE = re.compile(r"""(?:[(\[]|= |\b(?:if|in|assert|return) )f?["'][^"']*$|^\s*(?:#|//) """)
_BEGINS_A_CLAUSE = re.compile(r"(?:^|[:：] ?|\b[45]\d\d )(?:[A-Z]\w{0,20} )?\W?$")
# Matches a bare message: it names a value, is not a piece of JSON, and has no full stop.
_NO_SENTENCE = re.compile(r"""(?=.*[_:"'=\d])(?!.*["']: )[^<{\[].*[^.!?。]""")
# Signs that a bare line is an error message: it names a field as code spells it, or begins with a word such as
# "invalid".
_NAMES_A_FIELD = re.compile(r"""\w_\w|\w\[\d+\]|\w\.\d+[.:]|[a-z][A-Z]|(?<!\w)[`'"][\w.]+[`'"]|<\|""")
_COMPLAINS = re.compile(
    r"(?:invalid|unsupported|unknown|unrecognized|unexpected|missing|malformed|failed to|unable to|could not) "
    r".*(?:tool|function|reasoning|thinking|message|template|stream|chunk|param|grammar)",
    re.IGNORECASE,
)
_SPEAKS_TO_SOMEONE = re.compile(r"\A(?:Yes|No|Sorry|Sure)\b|\b(?:I|[Yy]ou|[Ww]e|since|so|but)\b")
# A line of a program, which may name an error without reporting one.
_STATEMENT = re.compile(
    r"(?:return|raise|throw|except|catch|if|elif|assert|const|let|var|class|#|//) |[\w.]{1,60}(?:\(| = )(?!pid|.*\): )"
)
# Matches `{"error": ...}` that mentions a model, which tells Ollama's error from a model's own JSON answer.
_BODY_ABOUT_A_MODEL = re.compile(r"""\{\s*["']error["']: ?["'].{0,200}\bmodel\b""")


class Report(NamedTuple):
    said: str  # the lines that tell most, short enough for a trace
    engine: str | None


@dataclass
class _Sorted:
    """The lines of a paste, by who wrote them."""

    errors: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # the rest of a log, or of a code block
    warnings: list[str] = field(default_factory=list)  # the lines of `others` that were logged as warnings
    prose: list[str] = field(default_factory=list)
    opens_as_printed: bool = False  # the first line is a program's beyond doubt
    has_bare_print: bool = False  # a line that only a program prints stands outside any code block
    has_marker: bool = False  # a reasoning marker begins a line outside any code block


def error_in(text: str) -> Report | None:
    """The error that a paste reports, among a log's other lines or its reporter's words."""
    text = COLOUR.sub("", text).strip()
    if markers_in_use().match(text) or thinks_aloud(text.partition(": ")[0]):
        return None
    is_bare = _opens_with_a_message(text) or _is_a_complaint(text) or _has_a_complaint(text)
    error = text if is_bare else _error_of(_sort_lines(text))
    if error is None:
        return None
    return Report(excerpt(error), engine_of_log(text))


def _opens_with_a_message(text: str) -> bool:
    """Whether the text begins with a known error message, which may go on to quote a model, markers and all."""
    head = text[:_LINE_CHARACTERS].partition("\n")[0]
    if head == text and _NO_SENTENCE.fullmatch(text) and not explains(text):
        known = recognise(text)
        return bool(known and _stands_alone(known, is_prose=True))
    known = recognise(head, is_error=False) if ":" in head else None
    if known is None:
        return False
    start, end = known.places[0]
    begins_text = start == 0 or _LABEL.fullmatch(known.text, 0, start)
    return bool(begins_text) and known.text[end:].lstrip(" 0123456789").startswith(":")


def _is_a_complaint(text: str) -> bool:
    """Whether the text is a one-line error message. It may end with a full stop, and need not match a signature."""
    if len(text) > _LINE_CHARACTERS or "\n" in text or text.startswith(("{", "[", "<")) or explains(text):
        return False
    names_a_field = bool(_NAMES_A_FIELD.search(text))
    if _COMPLAINS.match(text) and (names_a_field or ": " in text):
        return True
    known = recognise(text) if not _SPEAKS_TO_SOMEONE.search(text) else None
    if known is None or not _stands_alone(known, is_prose=True):
        return False
    return names_a_field or "this model" in text.lower()


def _has_a_complaint(text: str) -> bool:
    """Whether a few short lines hold a known error message, and only things such as a title or an ID beside it."""
    lines = [line.strip(_DECORATION) for line in text[:_MOST_PROSE].splitlines() if line.strip()]
    if len(text) > _MOST_PROSE or not 1 < len(lines) <= _LINES_OF_A_NOTICE or "```" in text or explains(text):
        return False
    others = [line for line in lines if not (_is_a_complaint(line) and recognise(line))]
    return len(others) < len(lines) and not any(line.endswith((".", ":", "。")) or "<" in line for line in others)


def _error_of(lines: _Sorted) -> str | None:
    errors = "\n".join(lines.errors)
    others = "\n".join(lines.others)
    prose = "\n".join(lines.prose)
    if lines.warnings and not (lines.has_marker or prose or recognise(errors)) and recognise("\n".join(lines.warnings)):
        return "\n".join(lines.warnings)
    if not errors and not recognise(f"{others}\n{prose}", is_error=False):
        return None
    is_reported = reports(prose)
    is_explained = not is_reported and (len(prose) > _MOST_PROSE or explains(f"{prose}\n{errors}"))
    if not lines.opens_as_printed and (lines.has_marker or is_explained):
        return None
    if errors and recognise(errors):
        return errors
    for text in (others, prose):
        known = recognise(text, is_error=False) if text else None
        if known and (lines.opens_as_printed or is_reported or _stands_alone(known, text is prose)):
            return text
    if not errors:
        return None
    if lines.opens_as_printed or lines.has_bare_print or is_reported or _OF_A_MODEL_SERVER.search(errors):
        return errors
    if prose or others:
        return None
    may_be_an_answer = errors.lstrip().startswith(("{", "[")) and not _BODY_ABOUT_A_MODEL.match(errors)
    return None if may_be_an_answer else errors


def _stands_alone(known: Recognised, is_prose: bool) -> bool:
    """Whether the matched wording is a message of its own, and not part of code or of someone's sentence."""
    start, end = known.places[0]
    before = known.text[:start].rpartition("\n")[2]
    after = known.text[end:].partition("\n")[0]
    if _IN_CODE.search(before[-_LINE_CHARACTERS:]):
        return False
    if not is_prose:
        return True
    for quote in '"`':
        if before.count(quote) % 2 and not known.text.count(quote, start, end) % 2:
            introduction = before.rpartition(quote)[0].strip()
            continuation = after.partition(quote)[2]
            return introduction[-1:] in ("", ":", "：") and not any(map(str.isalpha, continuation))
    return "\n" not in known.text or bool(_BEGINS_A_CLAUSE.search(before))


def _sort_lines(text: str) -> _Sorted:
    """Sorts lines into errors, other output and prose. An error ends at a blank line, a fence or an INFO line."""
    lines = _Sorted(opens_as_printed=bool(_OPENS_AS_A_BODY.match(text)))
    in_fence = False
    in_error = False
    for line in text.splitlines():
        if not line.strip() or _FENCE.match(line):
            in_fence ^= bool(line.strip())
            in_error = False
            continue
        head = line[:_LINE_CHARACTERS]
        found = LOG_PREFIX.match(head)
        prefix = found[0] if found else ""
        is_logged = bool(prefix and _IS_A_LOG.search(head, 0, len(prefix) + 40))
        words = head[len(prefix) :].strip(_DECORATION)
        is_printed = bool(_PRINTED.match(words) or (is_logged and _ERROR_LEVEL.search(prefix)))
        if (is_printed or is_logged) and not (lines.prose or lines.others):
            lines.opens_as_printed = True
        if is_printed and not in_fence:
            lines.has_bare_print = True
        if not in_fence and markers_in_use().match(line):
            lines.has_marker = True
        is_docstring = in_fence and line.startswith("    ")
        if is_printed or (not is_docstring and _may_show_an_error(head, words)):
            in_error = True
        elif "INFO" in prefix or "DEBUG" in prefix:
            in_error = False
        if in_error:
            lines.errors.append(line)
        elif in_fence or is_logged or words.startswith(("{", "[", "}", "]")):
            lines.others.append(line)
            if "WARN" in prefix:
                lines.warnings.append(line)
        else:
            lines.prose.append(line)
    return lines


def _may_show_an_error(line: str, words: str) -> bool:
    if _STATEMENT.match(words):
        return False
    if EXCEPTION.match(words) or _LABEL.match(words) or _LABEL.match(line):
        return True
    return any(mention.search(line) for mention in _MENTIONS)
