"""Compares simple formulas by evaluating them, which is a hundred times quicker than asking math-verify.

It handles numbers, letters, fractions, roots and powers, and brackets or matrices of those. Anything else is undecided.
"""

import re
import zlib
from functools import cache, lru_cache
from typing import Any, NamedTuple

Number = Any  # an mpmath number; mpmath has no type hints

_DIGITS = 60
_SAME_WITHIN = 1e-45
_DIFFERENT_BEYOND = 1e-9
_LARGEST = 1e15  # outside these bounds, rounding could hide a term, as in 1 + 2^{-999}
_SMALLEST = 1e-15
_LARGEST_EXPONENT = 200
_DEEPEST = 30

_TOKEN = re.compile(r"\d+(?:\.\d+)?|\.\d+|\\[a-zA-Z]+|\S")
_MIXED_NUMBER = re.compile(r"(?<![\w.^])(\d+) ?(\\frac\{\d+\}\{\d+\})")
_BARE_DIGITS = re.compile(r"\\frac ?(\d|\{[^{}]*\}) ?(\d|(?=\{))")
_MATRIX = re.compile(r"\\begin\{[pb]matrix\}(.*?)(?:\\\\ ?)?\\end\{[pb]matrix\}")
_CLOSERS = {"(": ")", "{": "}"}
_PRODUCTS = ("*", r"\cdot", r"\times")
_QUOTIENTS = ("/", r"\div")
_ENDS_A_TERM = ("", "+", "-", ")", "}", "]")


class _CannotEvaluate(Exception):
    pass


class _Worked(NamedTuple):
    layout: str  # such as "(,]" for a half-open interval, and "" for one number
    numbers: list[Number]


def come_to_the_same(one: str, other: str) -> bool | None:
    """Whether two LaTeX formulas evaluate to the same numbers, or None if evaluating cannot decide."""
    first = _worked(one)
    second = _worked(other)
    if first is None or second is None:
        return None
    if len(first.numbers) != len(second.numbers):
        return False
    pairs = zip(first.numbers, second.numbers, strict=True)
    gap = max(abs(ours - theirs) / max(abs(ours), abs(theirs), _SMALLEST) for ours, theirs in pairs)
    if gap > _DIFFERENT_BEYOND:
        return False
    return True if gap < _SAME_WITHIN and first.layout == second.layout else None


@lru_cache(maxsize=4096)
def _worked(latex: str) -> _Worked | None:
    """Evaluates each part of a formula, or returns None. Letters are tried with both signs, to tell |x| from x."""
    latex = re.sub(r"\\[dt]frac", r"\\frac", latex.strip())
    latex = _BARE_DIGITS.sub(lambda found: rf"\frac{_braced(found[1])}{_braced(found[2])}", latex)
    latex = _MIXED_NUMBER.sub(r"(\1+\2)", latex)
    layout, parts = _parts(latex)
    try:
        return _Worked(layout, [_Calculator(part, sign).result() for part in parts for sign in (1, -1)])
    except (_CannotEvaluate, ZeroDivisionError):
        return None


def _braced(argument: str) -> str:
    return f"{{{argument}}}" if argument.isdigit() else argument


def _parts(latex: str) -> tuple[str, list[str]]:
    if matrix := _MATRIX.fullmatch(latex):
        return "".join(re.findall(r"&|\\\\", matrix[1])), re.split(r"&|\\\\", matrix[1])
    if "," in latex and latex[0] in "([" and latex[-1] in ")]" and not re.search(r"\d,\d{3}", latex):
        parts = latex[1:-1].split(",")
        return latex[0] + "," * (len(parts) - 1) + latex[-1], parts
    return "", [latex]


@cache
def _maths() -> Any:
    import mpmath  # type: ignore[import-untyped]

    context = mpmath.MPContext()
    context.dps = _DIGITS
    return context


class _Calculator:
    """Evaluates one formula by recursive descent. Each letter gets its own fixed number, with this `sign`."""

    def __init__(self, latex: str, sign: int) -> None:
        self._tokens = ["", *reversed(_TOKEN.findall(latex))]  # the next one is last
        self._sign = sign
        self._depth = 0

    def result(self) -> Number:
        if self._tokens in (["", r"\infty"], ["", r"\infty", "+"], ["", r"\infty", "-"]):  # an interval's end
            return -2 * _LARGEST if self._take("-") else 2 * _LARGEST
        total = self._sum()
        if self._next:
            raise _CannotEvaluate
        return total

    @property
    def _next(self) -> str:
        return self._tokens[-1]

    def _take(self, *wanted: str) -> bool:
        if self._next not in wanted:
            return False
        self._tokens.pop()
        return True

    def _sum(self) -> Number:
        total = _maths().zero if self._next in ("+", "-") else self._product()
        while self._next in ("+", "-"):
            if self._tokens.pop() == "+":
                total += self._product()
            else:
                total -= self._product()
        return total

    def _product(self) -> Number:
        product = self._power()
        has_divided = False
        while self._next not in _ENDS_A_TERM:
            if self._take(*_QUOTIENTS):
                product /= self._power()
                has_divided = True
            elif self._take(*_PRODUCTS) or not (has_divided or self._next[-1].isdigit()):
                product *= self._power()
            else:
                raise _CannotEvaluate  # 1/2x is read in two ways, and x2 may be a name
            _require_moderate(product)
        return product

    def _power(self) -> Number:
        base = self._atom()
        if not self._take("^"):
            return base
        exponent = self._argument()
        if abs(exponent) > _LARGEST_EXPONENT:
            raise _CannotEvaluate
        return _raised(base, exponent)

    def _argument(self) -> Number:
        """Reads an argument or exponent. Gives up on `2^10`, where LaTeX takes one digit but a model may mean both."""
        if self._next[:1].isdigit() and len(self._next) > 1:
            raise _CannotEvaluate
        return self._atom()

    def _atom(self) -> Number:
        self._depth += 1
        if not self._next or self._depth > _DEEPEST:
            raise _CannotEvaluate
        value = self._value_of(self._tokens.pop())
        self._depth -= 1
        _require_moderate(value)
        return value

    def _value_of(self, token: str) -> Number:
        maths = _maths()
        if token in _CLOSERS:
            return self._up_to(_CLOSERS[token])
        if token == r"\frac":
            return self._argument() / self._argument()
        if token == r"\sqrt":
            degree = self._up_to("]") if self._take("[") else maths.mpf(2)
            return _raised(self._argument(), 1 / degree)
        if token in (r"\pi", "e", "i"):
            return {r"\pi": +maths.pi, "e": +maths.e, "i": maths.j}[token]
        if token.isascii() and token[-1].isdigit() and len(token) < _DIGITS // 2:
            return maths.mpf(token)
        if token.isascii() and token.islower() and len(token) == 1:
            return self._sign * maths.log(3 + zlib.crc32(token.encode()) % 997) / 3
        raise _CannotEvaluate

    def _up_to(self, closer: str) -> Number:
        inside = self._sum()
        if not self._take(closer):
            raise _CannotEvaluate
        return inside


def _raised(base: Number, exponent: Number) -> Number:
    """Returns `base**exponent`. Gives up on a negative base's roots, other than the square root, as ambiguous."""
    maths = _maths()
    is_positive = maths.im(base) == 0 and maths.re(base) > 0
    if not is_positive and not maths.isint(exponent) and exponent != 0.5:
        raise _CannotEvaluate
    power = base**exponent
    _require_moderate(power)
    return power


def _require_moderate(number: Number) -> None:
    if number != 0 and not _SMALLEST < abs(number) < _LARGEST:
        raise _CannotEvaluate
