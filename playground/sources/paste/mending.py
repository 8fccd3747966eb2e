"""Data that was trimmed, edited or cut off, as JSON, a Python repr or JavaScript's console prints it.

`json_repair` mends the structure. It also trims and rewrites strings, so it gets only a skeleton, in which a number
stands for each string.
"""

import json
import re
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any, NamedTuple

from playground import limits
from playground.errors import InputError
from playground.sources.paste.literals import TooDeep, read_string, word_of
from playground.sources.protocols.update import CLASS


class Damage(Flag):
    NONE = 0
    SYNTAX = auto()  # no more than commas, comments or quotes
    TRIMMED = auto()  # `...` stands for something
    OUTPUT_TRIMMED = auto()  # it stands for blocks or calls
    BARE_QUOTES = auto()
    GARBLED = auto()  # words outside any string were dropped
    CUT = auto()
    CUT_IN_OUTPUT = auto()


class Mended(NamedTuple):
    value: Any
    end: int
    damage: Damage


# A quote ends its string only before what may follow a value.
_FOLLOWER = (
    r"""\s{0,200}(?:\Z|[:}\])+]|//|\#|\.\.\.|…|```|"\w+":|(?<=\s)\w+="""
    r"""|,\s{0,200}(?:["'{}\[\]().…/\#<`\d-]|\Z|\w+[=:(]|true|false|null|None))"""
)
_STRING = "|".join(
    rf"{quote}(?P<{name}>(?:[^{quote}\\]+|\\.?|{quote}(?!{_FOLLOWER}))*)(?:{quote}|\Z)"
    for name, quote in (("double", '"'), ("single", "'"), ("template", "`"))
)
_PIECE = re.compile(
    rf'''(?P<end>\n[ \t]*(?:```|~~~|</?think|<\|)|\n\n(?=[^\s"'{{}}\[\]).…/])(?!\w+[=:(]))
    |(?P<space>[ \t]+|\n)
    |(?P<string>b?(?:"""(?P<triple>.*?)"""|{_STRING}))
    |(?P<elision>(?:\.\.+|…+)(?:[ ]*\([^()\n]*\)|(?:[ ]*[^\s"'{{}}\[\](),=:]+(?![^\s,)\]}}]))*))
    |(?P<comment>(?://|[#]|<-)[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<object>[A-Za-z_][\w.]*\()
    |(?P<key>[A-Za-z_]\w*)[ ]?[=:]
    |(?P<opener>[\[{{(])|(?P<closer>[\]}})])|(?P<mark>[,:+])
    |(?P<word><[^<>\n]*>|[^\s"'{{}}\[\](),:]+)|.''',
    re.VERBOSE | re.DOTALL,
)
_SCALAR = re.compile(r"-?\d{1,30}(?:\.\d+)?(?:[eE][-+]?\d{1,2})?|true|false|null", re.ASCII)
_WORDS = {"None": "null", "undefined": "null", "True": "true", "False": "false"}
_ESCAPE = re.compile(r"""\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt'])?|\"""")
_CLOSING_FENCE = re.compile(r"\n```\s*(?:\n.*)?\Z", re.DOTALL)
# A part of one of these is worse than none: an ID would be at the wrong place, or a tool unknown.
_WHOLE_OR_NOTHING = re.compile(r"ids$|^tokens$|logprobs$|probabilities$|^tools$")
_OUTPUT_LISTS = {"content", "tool_calls", "parts", "output"}
_ARGUMENTS = {"arguments", "args", "input"}
_OUTPUT = {"message", "delta", "text", "response", "thinking", "reasoning", "reasoning_content", *_OUTPUT_LISTS}


@dataclass
class _Container:
    closer: str
    key: str  # under which it stands
    start: int  # in the skeleton
    spoilt: bool = False


def mend(text: str, start: int = 0) -> Mended:
    """The value at `start`. Fields with no braces around them are an object, which ends where they do."""
    from json_repair import loads

    skeleton = _Skeleton(text, start)
    value = skeleton.filled(loads(" ".join(skeleton.pieces)))
    return Mended(value, skeleton.end, skeleton.damage or (Damage.NONE if skeleton.is_loose else Damage.SYNTAX))


class _Skeleton:
    def __init__(self, text: str, start: int) -> None:
        self.pieces: list[str] = []
        self.damage = Damage.NONE
        self.end = start
        self.is_loose = not re.compile(r"[\[{]|\w+\(").match(text, start)
        self._strings: list[str] = []
        self._open: list[_Container] = []
        self._key = ""
        if self.is_loose:
            self._begin("{")
        for piece in _PIECE.finditer(text, start):
            if len(self.pieces) > limits.MENDED_PIECES:
                raise InputError(f"does not parse, and is over the limit of {limits.MENDED_PIECES:,} pieces to mend")
            if piece.lastgroup == "end" or self._ends_loose_fields(piece):
                break
            self._take(piece)
            self.end = piece.end()
            if not self._open:
                return
        if len(self._open) > self.is_loose:
            self._cut()
        while self._open:
            self._close()

    def filled(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {str(self.filled(key)): self.filled(field) for key, field in value.items() if field != "?"}
        if isinstance(value, list):
            return [self.filled(item) for item in value]
        return self._strings[int(value[1:])] if isinstance(value, str) and re.fullmatch(r"s\d+", value) else value

    def _ends_loose_fields(self, piece: re.Match[str]) -> bool:
        """At a word, or at the end of a line with no comma."""
        if not self.is_loose or len(self._open) > 1 or self.pieces[-1] == ":":
            return False
        return piece.lastgroup == "word" or (piece[0] == "\n" and self.pieces[-1] != ",")

    def _take(self, piece: re.Match[str]) -> None:
        text = piece[0]
        match piece.lastgroup:
            case "string":
                self._add_string(piece)
            case "key":
                self._add_text(piece["key"])
                self._add_colon()
            case "mark":
                self._add_colon() if text == ":" else self.pieces.append(text)
            case "opener":
                self._begin("{" if text == "{" else "[")
            case "object":
                self._begin_object(piece)
            case "closer":
                self._close()
            case "elision":
                self._elide()
            case "comment":
                self._elide() if re.search(r"\.\.|…|omit|trunc|snip", text) else None
            case "word":
                self._add_word(text)

    def _add_string(self, piece: re.Match[str]) -> None:
        quote = piece[0].removeprefix("b")[0]
        body = next(group for group in piece.group("triple", "double", "single", "template") if group is not None)
        if piece["triple"] is None and (not piece[0].endswith(body + quote) or len(piece[0]) < 2):
            body = _CLOSING_FENCE.sub("", body).rstrip("\n")
            self._cut(self._key if self.pieces[-1:] == [":"] else "")
        if piece["triple"] is None and quote in re.sub(r"\\.", "", body):
            self.damage |= Damage.BARE_QUOTES
        if self.pieces[-1:] == ["+"] and self._strings:  # JavaScript prints a long string a line at a time
            self.pieces.pop()
            self._strings[-1] += _unescaped(body, piece[0])
        else:
            self._add_text(_unescaped(body, piece[0]))

    def _add_text(self, text: str) -> None:
        self._add_value(f'"s{len(self._strings)}"')
        self._strings.append(text)

    def _add_value(self, piece: str) -> None:
        self.pieces += [",", piece] if self.pieces and self.pieces[-1] not in "{[,:" else [piece]

    def _add_colon(self) -> None:
        self._key = self._strings[-1] if self.pieces[-1].startswith('"s') else ""
        self.pieces.append(":")

    def _add_word(self, word: str) -> None:
        word = _WORDS.get(word, word)
        if _SCALAR.fullmatch(word):
            self._add_value(word)
        elif word.startswith("<") and word_of(word) == word:  # such as <snip>
            self._elide()
        elif self.pieces[-1] == ":":
            self._add_text(word_of(word))
        elif word in ("Object", "Array"):  # where JavaScript's console stops
            self._elide()
        else:
            self.damage |= Damage.GARBLED

    def _begin(self, opener: str) -> None:
        if len(self._open) >= limits.NESTING_DEPTH:
            raise TooDeep
        key = self._key if self.pieces[-1:] == [":"] else ""
        self._add_value(opener)
        self._open.append(_Container("}" if opener == "{" else "]", key, len(self.pieces) - 1))

    def _begin_object(self, piece: re.Match[str]) -> None:
        has_fields = re.compile(r"\s*(?:\w+=|\.\.\.|\))").match(piece.string, piece.end())
        self._begin("{" if has_fields else "[")
        if has_fields:
            self._add_text(CLASS)
            self.pieces.append(":")
            self._add_text(piece[0][:-1])
        else:  # tensor([1, 2]), or a date
            self._open[-1].spoilt = True

    def _close(self) -> None:
        container = self._open.pop()
        if self.pieces[-1] == ":":
            self.pieces.append('"?"')
        elif container.closer == "}" and self.pieces[-1].startswith('"') and self.pieces[-2] != ":":
            self.pieces.pop()  # a key that was cut off
        self.pieces.append(container.closer)
        if container.spoilt:
            self.pieces[container.start :] = ["null"]

    def _elide(self) -> None:
        self.damage |= Damage.TRIMMED
        if not _ARGUMENTS.isdisjoint([self._key * (self.pieces[-1] == ":"), *(each.key for each in self._open)]):
            self.damage |= Damage.OUTPUT_TRIMMED
        if self.pieces[-1] == ":":
            self.pieces.append('"?"')
        elif self._open[-1].closer == "]" and self._open[-1].key in _OUTPUT_LISTS:
            self.damage |= Damage.NONE if self._spoil() else Damage.OUTPUT_TRIMMED
        elif self._open[-1].closer == "]":
            self._spoil()

    def _cut(self, in_key: str = "") -> None:
        self._spoil()
        is_after = _OUTPUT.isdisjoint([in_key, *(container.key for container in self._open)])
        self.damage |= Damage.CUT if is_after else Damage.CUT | Damage.CUT_IN_OUTPUT

    def _spoil(self) -> bool:
        spoilt = [container for container in self._open if _WHOLE_OR_NOTHING.search(container.key)]
        for container in spoilt:
            container.spoilt = True
        return bool(spoilt)


def _unescaped(body: str, literal: str) -> str:
    """An escape that JSON lacks, as in LaTeX that was pasted by hand, stays as it is."""
    try:
        return read_string(literal) if literal[0] != '"' else str(json.loads(literal, strict=False))
    except ValueError:
        legal = _ESCAPE.sub(lambda found: {"\\": "\\\\", '"': '\\"', "\\'": "'"}.get(found[0], found[0]), body)
        return str(json.loads(f'"{legal}"', strict=False))
