"""Values as models write them: in JSON, as Python literals, or in Gemma's notation."""

import ast
import json
import math
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from playground import limits

_SPACE = re.compile(r"\s*")
_STRING = re.compile(r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'""", re.DOTALL)
_LONG_STRING = re.compile(r"""((["'])\2\2)[^\\]*?(?:\\.[^\\]*?)*?\1""", re.DOTALL)
_PYTHON_FLOAT = re.compile(r"-?(?:[0-9]+\.|\.[0-9]+)")
_WORD = re.compile(r"[^\s,:=(){}\[\]<>\"']+")
_BARE_KEY = re.compile(r"[^\s,:=(){}\[\]<>\"'][^,:=(){}\[\]<>\"'\n]*(?<!\s)")
_CONSTANTS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
_CLOSERS = {"{": "}", "[": "]", "(": ")"}
_JSON = json.JSONDecoder()


class Stop(Exception):
    """Raised where text stops decoding. `at` is the position, and `why` a clause for the message."""

    def __init__(self, at: int, why: str) -> None:
        self.at = at
        self.why = why


class CutOff(Stop):
    """The text ends where more had to follow."""


class KeyValue(NamedTuple):
    key: str
    value: Any
    start: int  # of the key
    value_start: int
    end: int


class Cursor:
    def __init__(self, text: str, at: int = 0, quote: str | None = None) -> None:
        """`quote` is a syntax's own string delimiter, if it has one. Strings between two of them have no escapes."""
        self.text = text
        self.at = at
        self._quote = quote
        self._depth = 0

    def skip_space(self) -> int:
        self.match(_SPACE)
        return self.at

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def take(self, literal: str) -> bool:
        found = self.text.startswith(literal, self.skip_space())
        if found:
            self.at += len(literal)
        return found

    def expect(self, literal: str) -> None:
        if not self.take(literal):
            raise self.lacks(f"`{literal}`")

    @property
    def at_end(self) -> bool:
        return self.skip_space() == len(self.text)

    def lacks(self, expected: str) -> Stop:
        if self.at_end:
            return CutOff(self.skip_space(), f"it ends before {expected}")
        return Stop(self.skip_space(), f"{expected} should stand here")

    def json(self) -> Any:
        try:
            value, self.at = _JSON.raw_decode(self.text, self.skip_space())
        except json.JSONDecodeError as error:
            if error.pos == len(self.text) or error.msg.startswith("Unterminated"):
                raise CutOff(len(self.text), "it ends inside its JSON") from None
            cause = error.msg.removesuffix(" at")
            raise Stop(error.pos, f"the JSON is invalid ({cause[0].lower()}{cause[1:]})") from None
        except (RecursionError, ValueError):
            raise Stop(self.at, "the JSON is nested too deeply, or has too long a number") from None
        return value

    def literal(self) -> Any:
        start = self.skip_space()
        if (string := self._string()) is not None:
            return string
        if self.text.startswith(("{", "[", "("), start):
            self._depth += 1
            if self._depth > limits.NESTING_DEPTH:
                raise Stop(start, "the value is nested too deeply")
            value = as_dict(self.members("{", ":", self.literal)) if self.text[start] == "{" else self._list()
            self._depth -= 1
            return value
        found = self.match(_WORD)
        word = found[0] if found else ""
        if word in _CONSTANTS:
            return _CONSTANTS[word]
        try:
            number = float(word) if _PYTHON_FLOAT.fullmatch(word) else json.loads(word)
        except ValueError:
            number = math.nan
        if isinstance(number, float) and not math.isfinite(number):  # refuse `NaN` and `Infinity` too
            self.at = start
            raise self.lacks("a value")
        return number

    def members(self, opener: str, sign: str, value: Callable[[], Any]) -> list[KeyValue]:
        """Read bracketed key-value pairs, such as `{"a": 1}`, `{a:1}` or `(a=1)`."""
        members = []
        for start in self._entries(opener):
            key = self._key()
            self.expect(sign)
            value_start = self.skip_space()
            members.append(KeyValue(key, value(), start, value_start, self.at))
        return members

    def _key(self) -> str:
        if (quoted := self._string()) is not None:
            return quoted
        if bare := self.match(_BARE_KEY):
            return bare[0]
        raise self.lacks("an argument's name")

    def _list(self) -> list[Any]:
        return [self.literal() for _ in self._entries(self.text[self.at])]

    def _entries(self, opener: str) -> Iterator[int]:
        self.expect(opener)
        while not self.take(_CLOSERS[opener]):
            yield self.skip_space()
            if not self.take(","):
                return self.expect(_CLOSERS[opener])
        return None

    def _string(self) -> str | None:
        if self._quote and self.take(self._quote):
            start = self.at
            end = self.text.find(self._quote, self.at)
            if end >= 0:
                self.at = end + len(self._quote)
                return self.text[start:end]
        elif not self.text.startswith(("'", '"'), self.at):
            return None
        elif found := self.match(_LONG_STRING):
            return _unescaped(found[0], found.start(), 3)
        elif found := self.match(_STRING):
            return _unescaped(found[0], found.start(), 1)
        raise CutOff(len(self.text), "it ends inside a string")


def _unescaped(string: str, at: int, quotes: int) -> str:
    if "\\" not in string:
        return string[quotes:-quotes]
    try:
        return str(json.loads(string, strict=False))
    except ValueError:
        pass
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python keeps an unknown escape, and warns of it
            return str(ast.literal_eval(string.replace("\n", r"\n").replace("\r", r"\r")))
    except (SyntaxError, ValueError):
        raise Stop(at, "this string has an invalid escape") from None


def as_dict(members: list[KeyValue]) -> dict[str, Any]:
    return {member.key: member.value for member in members}


def literal_in(text: str) -> Any:
    """Parse `text` as a single literal. If it is not one, return it unchanged."""
    cursor = Cursor(text)
    try:
        value = cursor.literal()
    except Stop:
        return text
    return value if cursor.at_end else text
