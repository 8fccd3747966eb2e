"""Strips an error's text of the escapes, colours and prefixes that JSON, terminals and loggers add."""

import html
import re

_LEVEL = r"(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|ERR|CRITICAL|FATAL)"
_TIME = r"(?:(?:\d{4}[-/])?\d\d[-/]\d\d[ T])?\d\d:\d\d:\d\d[\d.,:Z+-]{0,20}"
# One piece of what a container, a process manager or a logger puts before a line.
_PREFIX_PIECE = (
    r"[\w.-]{1,60} {1,40}\|(?= |$)"  # Docker Compose
    r"|\([\w ]{1,40} pid=\d{1,9}\)"  # vLLM and Ray
    rf"|(?:[A-Z][a-z]{{2}} [ \d]\d ){_TIME} \S{{1,64}} \S{{1,64}}:"  # journalctl
    rf"|\[{_TIME}[\w ]{{0,30}}\]|(?:time=)?{_TIME}"
    rf"|\[{_LEVEL}\]|(?:level=)?{_LEVEL}\b|[\w.]{{1,60}}(?= - {_LEVEL} )"
    r"|\[[\w./-]{1,80}:\d{1,6}\]|source=\S{1,80}|\[rank\d{1,4}\]:"  # the place in the source
    r"|(?:\d{1,5}\.\d\d\.\d{3}\.\d{3} [DIWE] )?(?:srv|slot) {1,20}[\w()]{1,40}:"  # llama.cpp
)
LOG_PREFIX = re.compile(rf"^[ \t>]{{0,20}}(?:(?:{_PREFIX_PIECE})(?: [-|](?= )|:)? ?){{1,8}}", re.MULTILINE)
COLOUR = re.compile(r"(?:\x1b\[|\\u001b\[|\\x1b\[|\[)[\d;]{1,20}m")

# An escape gains backslashes each time it is nested in a string. These match the whole run, from its first backslash.
_ESCAPED_NEWLINE = re.compile(r"\\(?<!\\\\)\\*(?:r\\+)?n")
_ESCAPED_QUOTE = re.compile(r"""\\(?<!\\\\)\\*(["'])""")
_ESCAPED_CHARACTER = re.compile(r"\\(?<!\\\\)\\*u(?![dD][89a-fA-F])([0-9a-fA-F]{4})")
_ENTITY = re.compile(r"&(?:quot|apos|lt|gt|amp|#\d{2,3}|#x[0-9a-fA-F]{2});")
_BOX_OR_BLOCK_QUOTE = re.compile("[\u2500-\u257f]+|^(?:> ?)+", re.MULTILINE)
# Matches a `raise` or `throw` in source code that an error quotes. Its message may never have been raised.
_UNRAISED = re.compile(r"(raise_exception|raise [\w.]{1,80}|throw (?:new )?[\w:.]{1,80})\(.*")


def cleaned(text: str) -> str:
    text = _ESCAPED_NEWLINE.sub("\n", COLOUR.sub("", text))
    text = _ESCAPED_CHARACTER.sub(lambda escape: chr(int(escape[1], 16)), text)
    text = _ESCAPED_QUOTE.sub(r"\1", text)
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    text = LOG_PREFIX.sub("", _BOX_OR_BLOCK_QUOTE.sub("", text))
    return _UNRAISED.sub(r"\1(…)", text)
