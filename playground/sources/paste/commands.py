"""The command that a user pastes beside its output. It may hold a key, so only the body that it sends is read."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

_SHELL_PROMPT = r"(?:[^\n$#%>❯{\"']{0,120}[$#%>❯]+[ \t]*|!)?"
_CLIENT = (
    r"(?:curl(?:\.exe)?|wget|Invoke-RestMethod|Invoke-WebRequest|irm|iwr)"
    r"(?:[ \t]+(?=[-'\"$\\^`]|\S{0,200}(?:[:/]|[ \t]{1,9}(?:--?[A-Za-z]|\\)))|(?=\\\n))"
)
_SETS_KEY = r"(?:export |set |\$env:)?\w{0,60}(?:KEY|TOKEN|SECRET)=|\$env:\w+ ?=|(?i:authorization|x-api-key): "
_VARIABLE_SET = r"\w+=\S*(?: removed\])?[ \t]+"  # its value may be "[key removed]" by now
_BREAK = r"""\n(?!data:|\{"(?:id|choices)")"""  # a stray quote must not swallow the response
# A command goes on past a line's end inside quotes, and after the continuation mark of sh, cmd or PowerShell.
_ARGUMENTS = (
    rf"""(?:[^'"\\^`\n]+|[\\^`][ \t]*{_BREAK}|\n(?=[ \t]*--?[A-Za-z])|\\."""
    rf"""|'[^'\n]*(?:{_BREAK}[^'\n]*)*'|"[^"\\\n]*(?:(?:\\?{_BREAK}|\\.)[^"\\\n]*)*"|.)*"""
)
_COMMAND = re.compile(
    rf"^[ \t]*{_SHELL_PROMPT}(?:(?:{_VARIABLE_SET}|sudo[ \t]+|time[ \t]+){{0,8}}{_CLIENT}|{_SETS_KEY}){_ARGUMENTS}\n?",
    re.MULTILINE,
)
# What `curl -v` and `curl -i` print before the body.
_HEADERS = re.compile(
    r"\n*(?:\* +(?:Host|Trying|Connected).*\n(?:[*<>{}](?: .*)?\n)*|HTTP/\d.*\n(?:[\w-]+: .*\n)*\n*)?"
)
_BODY_FLAG = r"""\s(?:-[sSNvikLf]{0,6}d|--data(?:-raw|-binary)?|--json|-Body)(?:[\s=]|\\\n){0,20}"""
_PIECE = re.compile(
    r"""\$'(?P<coded>(?:[^'\\]|\\.)*)'|'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]|\\.)*)"|\\(?P<escaped>.)"""
    r"""|(?P<bare>[^\s'"\\|;&<>])""",
    re.DOTALL,
)
_FLAG_BEFORE_QUOTE = re.compile(rf"""{_BODY_FLAG}(?=\$?['"]\s*\{{)""")
_CODE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nrt'\"\\])")
_VARIABLE = re.compile(r"(?<!\\)\$\{?[A-Z_][A-Z0-9_]+\}?")
# A fallback for a body whose shell quoting is broken, as by an apostrophe in it.
_BODY = re.compile(rf"""{_BODY_FLAG}\$?(?:'(?P<single>\s*\{{.*\}}\s*)'|"(?P<double>\{{.*\}})")""", re.DOTALL)
_QUOTE_IN_QUOTES = re.compile(r"""'\\''|'"'"'""")
_ESCAPED = re.compile(r'\\(?:(["\\$`])|\n)')


class Command(NamedTuple):
    line: int
    body: str | None  # the JSON that it sends, out of the shell's quotes
    rest: str
    variable: str | None = None  # a shell variable in the body, which we cannot expand


def below_commands(text: str) -> str:
    """Returns the text without the commands at its top, or the headers that they printed."""
    end = 0
    start = len(text) - len(text.lstrip("\n"))
    while command := _COMMAND.match(text, end or start):
        headers = _HEADERS.match(text, command.end())
        end = (headers or command).end()
    return text[end:]


def without_commands(text: str) -> str:
    """Replaces each command with blank lines, so that the other lines keep their numbers."""
    return _COMMAND.sub(lambda command: "\n" * command[0].count("\n"), text)


def with_bodies_for_commands(text: str) -> str:
    """Replaces each command with the JSON that it sends. Lines keep their numbers."""

    def body(found: re.Match[str]) -> str:
        return (_read(0, found[0]).body or "").replace("\n", " ") + "\n" * found[0].count("\n")

    return _COMMAND.sub(body, text)


def commands_in(text: str) -> Iterator[Command]:
    line = 1
    counted = 0
    for found in _COMMAND.finditer(text) if re.search(_CLIENT, text) else ():
        line += text.count("\n", counted, found.start())
        counted = found.start()
        yield _read(line, found[0])


def bodies_sent(text: str) -> list[str]:
    return [command.body for command in commands_in(text) if command.body]


def _read(line: int, command: str) -> Command:
    if ' ^"' in command:  # a browser's "Copy as cURL (cmd)" puts a caret before each sign
        command = re.sub(r"\^(.)", r"\1", command, flags=re.DOTALL)
    return _as_a_shell_reads(line, command) or _as_it_was_meant(line, command)


def _as_a_shell_reads(line: int, command: str) -> Command | None:
    if not (flag := _FLAG_BEFORE_QUOTE.search(command)):
        return None
    pieces = []
    expanded = []
    end = flag.end()
    while piece := _PIECE.match(command, end):
        kind = str(piece.lastgroup)
        end = piece.end()
        text = piece[kind]
        expanded.append(text if kind in ("double", "bare") else " ")
        if kind == "coded":
            text = _CODE.sub(lambda code: code[0].encode().decode("unicode_escape"), text)
        pieces.append(_ESCAPED.sub(r"\1", text) if kind == "double" else text)
    body = "".join(pieces)
    variable = _VARIABLE.search("".join(expanded))
    for reading in (body, body.replace('\\"', '"')):  # Windows PowerShell needs its quotes escaped
        with suppress(ValueError, RecursionError):
            json.loads(reading)
            return Command(line, reading, command[: flag.start()] + command[end:], variable[0] if variable else None)
    return None


def _as_it_was_meant(line: int, command: str) -> Command:
    if not (found := _BODY.search(command)):
        return Command(line, None, command)
    body = _QUOTE_IN_QUOTES.sub("'", found["single"]) if found["single"] else _ESCAPED.sub(r"\1", found["double"])
    return Command(line, body, command[: found.start()] + command[found.end() :])
