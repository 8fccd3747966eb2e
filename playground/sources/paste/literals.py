"""JSON and Python reprs as plain data. Nothing is ever evaluated."""

import ast
import json
import re
import warnings
from itertools import accumulate
from typing import Any

from playground import limits
from playground.errors import InputError
from playground.sources.protocols.update import CLASS

STRING = r""""[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'"""

_TRIPLE_QUOTED = r'"""(?s:.*?)"""'
_NOT_PYTHON = {"null", "true", "false", "undefined", "+"}
_ENUM = re.compile(r"<[\w.]+: '([^']*)'>")
_STEP = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_ALL_BUT_BRACKETS = re.compile(rf"""(?:[^][{{}}"]+|{STRING}|".*){{1,1000}}""")
_REPR_PIECE = re.compile(
    rf"""(?P<kept>{_TRIPLE_QUOTED}|b?(?:{STRING})|[\s,:=]+|(?:-?(?:0|[1-9]\d{{0,30}})(?:\.\d+)?(?:e[-+]?\d+)?|None|True|False)(?=[\s,:)\]}}]))
    # vLLM prints a stop string with no quotes, whatever it holds.
    |stop_reason=(?!(?:None|\d+)[,)]|['"].*?['"][,)])(?P<stop>(?s:.){{1,{limits.MARKER_CHARACTERS}}}?)(?=\)\s*(?:\]|,\s*Comp|$))
    |(?P<name>[A-Za-z_]\w*(?=[=(]))
    |(?P<bracket>[][(){{}}])
    |(?P<bare><[^<>\n]*>|[^][(){{}}\s,:='"]+)""",
    re.VERBOSE,
)
_CLOSER = re.compile(r'["\]}]')
_JSON = json.JSONDecoder()


class TooDeep(InputError):
    def __init__(self) -> None:
        super().__init__(f"The input is nested deeper than the limit of {limits.NESTING_DEPTH} levels.")


def read_value(text: str, start: int = 0) -> tuple[Any, int]:
    """The JSON at `start`, or the Python repr that begins `text`, and where it ends. An object becomes a dict."""
    try:
        value, end = _JSON.raw_decode(text, start)
    except RecursionError:
        raise TooDeep from None
    except json.JSONDecodeError as error:
        check_nesting(text[start : error.pos])
        is_python = text.count('"', start, error.pos) < 2 or text.startswith(("None", "True", "False"), error.pos)
        if is_python and not start:
            source, end = _as_python(text)
            return _data(_parse(source)), end
        if error.msg.startswith("Unterminated") or not _CLOSER.search(text, error.pos):
            raise InputError("is cut off") from None
        raise InputError(f"is damaged at its line {error.lineno}, column {error.colno}") from None
    except ValueError:  # a number with thousands of digits
        raise InputError("is damaged") from None
    check_nesting(text[start:end])
    return value, end


def check_nesting(data: str) -> None:
    if data.count("[") + data.count("{") > limits.NESTING_DEPTH:
        depths = accumulate(map(_STEP.__getitem__, _ALL_BUT_BRACKETS.sub("", data)))
        if max(depths, default=0) > limits.NESTING_DEPTH:
            raise TooDeep


def read_string(literal: str) -> str:
    """The text of one quoted string: JSON's, or Python's str or bytes."""
    try:
        value = json.loads(literal)
    except ValueError:
        value = _data(_parse(literal))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def read_call(source: str) -> Any:
    """The keywords of one call in Python's own syntax."""
    return _data(_parse(source))


def word_of(bare: str) -> str:
    """A word that a repr prints with no quotes, or the value of `<FinishReason.STOP: 'STOP'>`."""
    return enum[1] if (enum := _ENUM.fullmatch(bare)) else bare


def _as_python(text: str) -> tuple[str, int]:
    """A repr is not always Python: quote its bare words, such as `stop` and `<Role.USER: 1>`."""
    pieces = []
    depth = 0
    end = 0
    previous = ""
    while piece := _REPR_PIECE.match(text, end):
        kind = piece.lastgroup
        end = piece.end()
        if piece[0] in ("(", "[") and previous in (")", "]"):
            raise InputError("is damaged")  # a long chain of calls would overflow the stack of Python's parser
        previous = piece[0].strip() or previous
        if kind == "stop":
            pieces.append(f"stop_reason={piece['stop']!r}")
        elif kind == "bare" and (piece[0] in _NOT_PYTHON or piece[0].startswith(("..", "<...", "…", "//", "#", "`"))):
            raise InputError("is damaged")
        else:
            pieces.append(repr(word_of(piece[0])) if kind == "bare" else piece[0])
        if kind == "bracket":
            depth += _STEP[piece[0]]
            if depth > limits.NESTING_DEPTH:
                raise TooDeep
            if depth <= 0:
                return "".join(pieces), end
    raise InputError("is cut off")


def _parse(source: str) -> ast.expr:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # an unknown escape is no fault of ours
            return ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError("is damaged") from None


def _data(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.List(items) | ast.Tuple(items):
            return [_data(item) for item in items]
        case ast.Dict(keys, values):
            return {str(_data(key)): _data(value) for key, value in zip(keys, values, strict=True)}
        case ast.Call(args=[*_, last]):  # tensor([1, 2]) or array('l', [1, 2])
            return _data(last)
        case ast.Call(func=ast.Name(name), keywords=fields):
            return {CLASS: name} | {str(field.arg): _data(field.value) for field in fields}
    return None
