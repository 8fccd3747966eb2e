"""One value, as JSON, Python or JavaScript prints it, even if it was trimmed, edited or cut off. Nothing is run."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from enum import Flag, auto
from itertools import accumulate
from typing import Any, NamedTuple

from playground import limits
from playground.errors import InputError
from playground.sources.paste.syntax import PIECE, STRING
from playground.sources.protocols.update import CLASS, Excerpt

_JSON = json.JSONDecoder()
_FIRST_WINDOW = 4096
_OPENS_AS_JSON = re.compile(r'\[?\s*\{\s*"')
_ALL_BUT_BRACKETS = re.compile(rf"""(?:[^][{{}}"]+|{STRING}|".*){{1,1000}}""")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,30})(?:\.\d+)?(?:[eE][-+]?\d{1,3})?", re.ASCII)
_CONSTANTS = {"null": None, "undefined": None, "None": None, "true": True, "True": True, "false": False, "False": False}
_ENUM = re.compile(r"<[\w.]+: '([^']*)'>")
_ESCAPE = re.compile(r"""\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt'])?|\"""")
_JOINT = re.compile(r"(?: \+\s+|\n +)(?=['\"`])")
_ONE_MORE_FIELD = re.compile(r"""[\s,\]}]*(?:\.\.\.[\s,]*)?(?:["'](\w+)["']:|(\w+)=)""")
# Matches keys whose value is dropped if incomplete, since partial IDs or a partial list of tools would mislead.
_WHOLE_OR_NOTHING = re.compile(r"ids$|^tokens$|logprobs$|probabilities$|^tools$")
_OUTPUT_LISTS = {"content", "tool_calls", "parts", "output"}
_ARGUMENTS = {"arguments", "args", "input"}
_OUTPUT = {"message", "delta", "text", "response", "thinking", "reasoning", "reasoning_content", *_OUTPUT_LISTS}
_LEFT_OUT = object()


class Damage(Flag):
    NONE = 0
    SYNTAX = auto()  # JSON with comments or stray commas
    TRIMMED = auto()  # `...` stands for something
    OUTPUT_TRIMMED = auto()  # the `...` stands for blocks, calls or arguments
    BARE_QUOTES = auto()
    GARBLED = auto()  # words outside any string were dropped
    CUT = auto()
    CUT_IN_OUTPUT = auto()


class Datum(NamedTuple):
    data: Any  # an object is a dict, with its name under `CLASS`
    end: int
    damage: Damage = Damage.NONE


class TooDeep(InputError):
    def __init__(self) -> None:
        super().__init__(f"The input is nested deeper than the limit of {limits.NESTING_DEPTH} levels.")


def value_at(text: str, start: int = 0) -> Datum:
    """Parses the value at `start`. A run of fields with no braces around them is read as one object."""
    return _strict_json(text, start) or _Reader(text, start).read()


def read_value(text: str) -> tuple[Any, int]:
    """Returns the value that begins the text, and where it ends. Raises `InputError` if it is damaged."""
    value = value_at(text)
    if value.damage:
        raise InputError("The data is damaged.")
    return value.data, value.end


def read_string(literal: str) -> str:
    """The text of one quoted string. An escape that its language lacks, as in LaTeX, stays as it is."""
    with suppress(json.JSONDecodeError):
        return str(json.loads(literal, strict=False))
    if not re.fullmatch(f"b?(?:{STRING})", literal):
        return unescaped(literal.removeprefix("b")[1:-1])
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of unknown escapes
            text = ast.literal_eval(literal)
    except (SyntaxError, ValueError):  # the second, for a null character
        return unescaped(literal.removeprefix("b")[1:-1])
    return text.decode(errors="replace") if isinstance(text, bytes) else str(text)


def unescaped(body: str) -> str:
    legal = _ESCAPE.sub(lambda found: {"\\": "\\\\", '"': '\\"', "\\'": "'"}.get(found[0], found[0]), body)
    return str(json.loads(f'"{legal}"', strict=False))


def check_nesting(data: str) -> None:
    if _has_many_openers(data):
        depths = accumulate(1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", data))
        if max(depths, default=0) > limits.NESTING_DEPTH:
            raise TooDeep


def _has_many_openers(data: str) -> bool:
    """Whether there are enough to nest too deeply. `find` skips ahead to each, where `count` looks at every sign."""
    count = 0
    for opener in "[{":
        place = data.find(opener)
        while place >= 0:
            count += 1
            if count > limits.NESTING_DEPTH:
                return True
            place = data.find(opener, place + 1)
    return False


def _strict_json(text: str, start: int) -> Datum | None:
    """Parses strict JSON at `start`, or returns None. It tries growing windows, as errors are slow on a long text."""
    size = _FIRST_WINDOW if start else len(text)
    while text.startswith(("{", "["), start):
        window = text[start : start + size]
        try:
            data, end = _JSON.raw_decode(window)
        except RecursionError:
            raise TooDeep from None
        except json.JSONDecodeError as error:
            may_go_on = error.msg.startswith("Unterminated") or error.pos > size - len(r"\u0000") * 2
            if not may_go_on or start + size >= len(text):
                return None
            size *= 8
        except ValueError:  # a number with thousands of digits
            return None
        else:
            check_nesting(window[:end])
            return Datum(data, start + end)
    return None


class _Reader:
    def __init__(self, text: str, start: int) -> None:
        self._text = text
        self._end = start
        self._damage = Damage.NONE
        self._is_json = bool(_OPENS_AS_JSON.match(text, start))
        self._path: list[str] = []  # the key of each open container
        self._is_call = False  # in a client's call, a bare word is a variable
        self._pieces_read = 0

    def read(self) -> Datum:
        first = PIECE.match(self._text, self._end)
        data = self._loose_fields() if first and first.lastgroup == "key" else self._value("")
        return Datum(data, self._end, self._damage or (Damage.SYNTAX if self._is_json else Damage.NONE))

    def _next(self) -> re.Match[str] | None:
        """Returns the next piece other than space, or None where the data breaks off."""
        self._pieces_read += 1
        if self._pieces_read > limits.MENDED_PIECES and (self._is_json or self._damage):
            raise InputError(f"The data does not parse, and is over the limit of {limits.MENDED_PIECES:,} pieces.")
        while piece := PIECE.match(self._text, self._end):
            if piece.lastgroup == "end":
                break
            self._end = piece.end()
            if piece.lastgroup != "space":
                return piece
        return None

    def _loose_fields(self) -> Excerpt:
        """Reads fields that were copied from the middle of an object, so closing brackets may stand among them."""
        fields = Excerpt()
        while more := _ONE_MORE_FIELD.match(self._text, self._end):
            key = more[1] or more[2]
            if key in fields:
                break
            self._end = more.end()
            fields[key] = self._value(key)
        return Excerpt({key: value for key, value in fields.items() if value is not _LEFT_OUT})

    def _value(self, key: str, piece: re.Match[str] | None = None) -> Any:
        piece = piece or self._next()
        if piece is None:
            self._cut(key)
            return _LEFT_OUT
        if piece.lastgroup == "string":
            return self._string(piece, key)
        if piece.lastgroup == "stop":
            return piece[0]
        if piece.lastgroup == "opener":
            return self._container("{" if piece[0].endswith("{") else piece[0], key)
        if piece.lastgroup == "word":
            return self._word(piece[0])
        if piece.lastgroup != "dots":
            self._end = piece.start()
        self._trim(key)
        return _LEFT_OUT

    def _word(self, word: str) -> Any:
        if word in _CONSTANTS:
            self._is_json &= not word.istitle()
            return _CONSTANTS[word]
        if _NUMBER.fullmatch(word):
            return json.loads(word)
        return None if self._is_call else _ENUM.sub(r"\1", word)

    def _string(self, piece: re.Match[str], key: str) -> str:
        """Reads a string, joining the parts into which pprint or JavaScript's console splits a long one."""
        parts = []
        while True:
            if piece["triple"] is not None:
                parts.append(unescaped(piece["triple"]))
            elif piece["closed"] or piece["plain"] or piece["bare_json"]:
                parts.append(read_string(piece[0]))
            else:
                parts.append(unescaped(piece["body"].partition("\n```\n")[0].removesuffix("\n```").rstrip("\n")))
                self._cut(key)
            if piece["body"] and piece["quote"] in re.sub(r"\\.", "", piece["body"]):
                self._damage |= Damage.BARE_QUOTES
            joint = _JOINT.match(self._text, self._end)
            following = joint and PIECE.match(self._text, joint.end())
            if not following or following.lastgroup != "string":
                return "".join(parts)
            piece = following
            self._end = piece.end()

    def _container(self, opener: str, key: str) -> Any:
        if len(self._path) >= limits.NESTING_DEPTH:
            raise TooDeep
        self._is_call |= opener.endswith("create(")
        self._path.append(key)
        members = list(self._members(opener))
        self._path.pop()
        is_whole = all(value is not _LEFT_OUT for _, value in members)
        fields = {name: value for name, value in members if name is not None and value is not _LEFT_OUT}
        items = [value for name, value in members if name is None and value is not _LEFT_OUT]
        if not is_whole and any(map(_WHOLE_OR_NOTHING.search, [*self._path, key])):
            return _LEFT_OUT
        if opener == "(" and len(items) == 1 and isinstance(items[0], str):
            return items[0]
        if opener in ("[", "("):
            if not is_whole and key in _OUTPUT_LISTS and Damage.CUT not in self._damage:
                self._damage |= Damage.OUTPUT_TRIMMED
            return [*items, Excerpt(fields)] if fields else items
        if opener != "{" and items and (not fields or isinstance(items[-1], list)):
            return items[-1]  # tensor([1, 2]) or array('l', [1, 2])
        for item in items:
            if isinstance(item, dict):  # its key was trimmed away too, so merge its fields in
                fields |= item
            elif opener == "{":
                self._damage |= Damage.GARBLED
        is_block = not _OUTPUT_LISTS.isdisjoint(self._path)
        if is_block and not is_whole and fields.keys().isdisjoint({*_OUTPUT, *_ARGUMENTS, "function"}):
            self._damage |= Damage.OUTPUT_TRIMMED
        if opener != "{":
            fields = {CLASS: opener.removesuffix("("), **fields}
        return fields if is_whole else Excerpt(fields)

    def _members(self, opener: str) -> Iterator[tuple[str | None, Any]]:
        """Each value with its key, if it has one."""
        while piece := self._next():
            if piece.lastgroup == "closer":
                return
            if piece.lastgroup == "key":
                name = piece["name"] or read_string(piece["quoted"])
                yield name, self._value(name)
            elif opener == "{" and piece.lastgroup == "word" and self._text[piece.start() - 1] == "\n":
                self._end = piece.start() - 1  # a line of prose, below data that lacks its last brackets
                break
            elif opener == "{" and piece.lastgroup == "string" and self._end == len(self._text):
                break  # a key that was cut off
            else:
                yield None, self._value("", piece)
        self._cut("")
        yield None, _LEFT_OUT

    def _trim(self, key: str) -> None:
        self._damage |= Damage.TRIMMED
        if not _ARGUMENTS.isdisjoint([*self._path, key]):
            self._damage |= Damage.OUTPUT_TRIMMED

    def _cut(self, key: str) -> None:
        self._damage |= Damage.CUT
        if not _OUTPUT.isdisjoint([*self._path, key]):
            self._damage |= Damage.CUT_IN_OUTPUT
