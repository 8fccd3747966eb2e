"""The command that a user pastes beside its output. It may hold a key, so only the body that it sends is read."""

import re

HIDDEN = "[key removed]"

_SHELL_PROMPT = r"(?:[^\n$#%>❯{\"']{0,120}[$#%>❯]+[ \t]*|!)?"
_CLIENT = (
    r"(?:curl(?:\.exe)?|wget|Invoke-RestMethod|Invoke-WebRequest|irm|iwr)"
    r"(?:[ \t]+(?=[-'\"$\\^`]|\S{0,200}(?:[:/]|[ \t]{1,9}(?:--?[A-Za-z]|\\)))|(?=\\\n))"
)
_SETS_KEY = r"(?:export |set |\$env:)?\w{0,60}(?:KEY|TOKEN|SECRET)=|\$env:\w+ ?=|(?i:authorization|x-api-key): "
_BREAK = r"""\n(?!data:|\{"(?:id|choices)")"""  # a stray quote must not swallow the response
# A command goes on past a line's end inside quotes, and after the continuation mark of sh, cmd or PowerShell.
_ARGUMENTS = (
    rf"""(?:[^'"\\^`\n]+|[\\^`][ \t]*{_BREAK}|\n(?=[ \t]*--?[A-Za-z])|\\."""
    rf"""|'[^'\n]*(?:{_BREAK}[^'\n]*)*'|"[^"\\\n]*(?:(?:\\?{_BREAK}|\\.)[^"\\\n]*)*"|.)*"""
)
_COMMAND = re.compile(
    rf"^[ \t]*{_SHELL_PROMPT}(?:(?:\w+=\S*[ \t]+|sudo[ \t]+|time[ \t]+){{0,8}}{_CLIENT}|{_SETS_KEY}){_ARGUMENTS}\n?",
    re.MULTILINE,
)
_COMMAND_ANYWHERE = re.compile(rf"(?<!\w)(?:{_CLIENT}|{_SETS_KEY}){_ARGUMENTS}")
# What `curl -v` and `curl -i` print before the body.
_HEADERS = re.compile(
    r"\n*(?:\* +(?:Host|Trying|Connected).*\n(?:[*<>{}](?: .*)?\n)*|HTTP/\d.*\n(?:[\w-]+: .*\n)*\n*)?"
)
_BODY = re.compile(
    r"""\s(?:-d|--data(?:-raw|-binary)?|--json|-Body)[\s=]{0,9}\$?(?:'(?P<single>\s*\{.*\}\s*)'|"(?P<double>\{.*\})")""",
    re.DOTALL,
)
_QUOTE_IN_QUOTES = re.compile(r"""'\\''|'"'"'""")
_ESCAPED = re.compile(r'\\(["\\$])')
_KEY = re.compile(
    r"""(?:authorization["']?\s{0,9}[:=]\s{0,9}["']?(?:(?:bearer|basic|token)\s+)?|bearer\s+"""
    r"""|(?:apikey|[-?&_](?:key|token|auth)|secret|password|cookie|session(?:[-_]?id)?)["']?\s{0,9}[:=]\s{0,9}["']?"""
    r"""|\s(?:-u|--user|--api-key)[\s=]{1,9}["']?|://(?=[^\s/@]{1,200}@))([^\s'"`&@\\]+)""",
    re.IGNORECASE,
)
_KEY_SHAPE = re.compile(r"(?:(?<=-u)|(?<![\w-]))(?:sk-|hf_)(?!your|x)[\w-]{12,}", re.IGNORECASE)
_WORD = re.compile(r"[\w+/-]+(?:\.[\w+/-]+)*=*")
_PLACEHOLDER = re.compile(r"[$<{%\[]|your|(?:sk-)?(?:\.\.\.|xxx)", re.IGNORECASE)


def below_commands(text: str) -> str:
    """What is left after the commands at the top, and the headers that they printed."""
    end, start = 0, len(text) - len(text.lstrip("\n"))
    while (command := _COMMAND.match(text, start)) and (headers := _HEADERS.match(text, command.end())):
        end = start = headers.end()
    return text[end:]


def without_commands(text: str) -> str:
    """Lines keep their numbers."""
    return _COMMAND.sub(lambda command: "\n" * command[0].count("\n"), text)


def bodies_sent(text: str) -> list[str]:
    """The JSON that each command sends, out of the shell's quotes."""
    commands = _COMMAND.findall(text) if re.search(_CLIENT, text) else []
    bodies = filter(None, map(_BODY.search, commands))
    return [
        _QUOTE_IN_QUOTES.sub("'", body["single"]) if body["single"] else _ESCAPED.sub(r"\1", body["double"])
        for body in bodies
    ]


def hide_keys(text: str, paste: str) -> str:
    """`text` without the keys of the commands in `paste`. A command amid other text may be the model's, so it stays."""
    if not re.search(_CLIENT, paste):
        return text
    commands = _COMMAND_ANYWHERE.findall(paste)
    values = (value for command in commands for value in _KEY.findall(command) if not _PLACEHOLDER.match(value))
    keys = {key for value in values for key in value.split(":")}  # a login is user:password
    in_commands = _COMMAND_ANYWHERE.sub(lambda command: _KEY.sub(_hidden, command[0]), text)
    # A server's error may repeat a key. A short one, such as EMPTY, is also a word.
    hidden = _WORD.sub(lambda word: HIDDEN if len(word[0]) >= 8 and word[0] in keys else word[0], in_commands)
    return _KEY_SHAPE.sub(HIDDEN, hidden)


def _hidden(found: re.Match[str]) -> str:
    return found[0] if _PLACEHOLDER.match(found[1]) else found[0].removesuffix(found[1]) + HIDDEN
