"""What a number or a short formula is worth, so that 1/2, 0.5 and \\frac{1}{2} compare as equal.

A formula is never run as code. It is worked out in floats, which overflow where whole numbers would take for ever.
"""

import ast
import math
import operator
import re
import unicodedata
from collections.abc import Callable
from fractions import Fraction
from typing import Any
from xml.etree.ElementTree import Element

Quantity = Fraction | float  # exact where it was written in digits

_LONGEST = 120
_LARGEST = 1e12  # above this, floats would take neighbouring whole numbers for one
_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_SMALL = [*_UNITS.split(), "seventeen", "eighteen", "nineteen"]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_WORDS = {word: n for n, word in enumerate(_SMALL)} | {word: 20 + 10 * n for n, word in enumerate(_TENS)}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALES |= {"万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_HAN = "零〇一二两兩三四五六七八九十百千万萬"

_DIGITS = r"(?:[1-9]\d{0,2}(?:[, ]\d{3}(?!\d))+(?:\.\d+)?|\d+(?:[.,]\d+)?|\.\d+)"
_WORD = rf"\b(?:(?:{'|'.join(_TENS)})[ -](?:{'|'.join(_SMALL[1:10])})|{'|'.join(_WORDS)})\b"
NUMBER = re.compile(
    rf"(?P<sign>-?)[$€£¥]?(?:(?P<digits>{_DIGITS})(?:e(?P<power>[+-]?\d\d?)\b| ?/ ?(?P<divisor>\d+)(?![.,]?\d))?"
    rf"|(?P<word>{_WORD})|(?P<han>[{_HAN}]+))(?: ?(?P<scale>{'|'.join(_SCALES)})(?![a-z]))?",
    re.IGNORECASE,
)

_NO_FORMULA = re.compile(  # words, names such as x1, numbers side by side, and dates or ranges
    r"[a-zA-Z]{3}|\w [a-zA-Z]{2}|[a-zA-Z]{2} \w|[a-zA-Z]\d|\d \d+(?![\d/])|^\d+(?:-\d+)+$|^\d+/\d+/\d+$"
)
_MIXED_NUMBER = re.compile(r"^(-?)(\d+)(?: ?\\[dt]?frac\{| )(\d+)(?:\}\{|/)(\d+)\}?$")
_SIGNS = {"−": "-", "×": "*", "·": "*", "⋅": "*", "÷": "/", "[": "(", "]": ")"}
_OPERATIONS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_TEMPLATES = {"mfrac": "({})/({})", "msup": "({})**({})", "msqrt": "({})**0.5", "mroot": "({})**(1/({}))"}


def number_of(found: re.Match[str]) -> Fraction | None:
    """Of a match of `NUMBER`. A comma before three digits groups thousands, and any other is a decimal comma."""
    if len(found[0]) > _LONGEST or not int(found["divisor"] or 1):
        return None
    if digits := found["digits"]:
        digits = re.sub(r"[, ](?=\d{3}(?!\d))", "", digits) if digits[0] != "0" else digits
        number = Fraction(digits.replace(",", ".")) * Fraction(10) ** int(found["power"] or 0)
    elif word := found["word"]:
        number = Fraction(sum(_WORDS.get(part, 0) for part in re.split("[ -]", word.casefold())))
    else:
        number = Fraction(_han_number(found["han"]))
    scale = _SCALES.get((found["scale"] or "").casefold(), 1)
    return number * scale / int(found["divisor"] or 1) * (-1 if found["sign"] else 1)


def _han_number(text: str) -> int:
    total = digits = 0
    for numeral in (int(unicodedata.numeric(character, 2)) for character in text):  # 两 has no value in Unicode
        if numeral < 10:
            digits = 10 * digits + numeral
        elif numeral < 10_000:
            total, digits = total + (digits or 1) * numeral, 0
        else:
            total, digits = (total + digits or 1) * numeral, 0
    return total + digits


def formula_worth(latex: str) -> float | None:
    """Each letter stands for a number of its own, so x+1 and 1+x are worth the same. None if it is no such formula."""
    bare = re.sub(r"\\(?:[dt]?frac|sqrt|pi|cdot|times|div|left|right)(?![a-zA-Z])", " ", latex)
    is_plain = re.fullmatch(r"[0-9a-zA-Zπ×·÷ .+*/^(){}\[\]-]+", bare) and not _NO_FORMULA.search(bare)
    if len(latex) > _LONGEST or not is_plain or not re.search(r"[\d\\π+]", latex):
        return None
    latex = _MIXED_NUMBER.sub(r"\1(\2+\3/\4)", latex)
    from latex2mathml.converter import convert_to_element

    try:
        mathml = convert_to_element(_braced(latex))
        worth = _worth(ast.parse(_arithmetic(mathml), mode="eval").body)
    except Exception:  # the converter has an error class for each way to be malformed
        return None
    return worth if abs(worth) < _LARGEST else None


def _braced(latex: str) -> str:
    """By 2^10 a model means the tenth power, whatever LaTeX makes of it."""
    return re.sub(r"\^(-?\d+|\([^()]*\))", r"^{\1}", latex)


def _arithmetic(element: Element) -> str:
    text = re.sub(r"&#x(\w+);", lambda entity: chr(int(entity[1], 16)), element.text or "")
    if element.tag == "mn":
        return repr(float(text))
    if element.tag in ("mi", "mo"):
        return repr(math.pi if text == "π" else math.log(ord(text) - 60)) if text.isalpha() else _SIGNS.get(text, text)
    if element.tag == "msup" and (base := _arithmetic(element[0])) == ")":
        return f"{base}**({_arithmetic(element[1])})"
    parts = [*map(_arithmetic, element)]
    if element.tag in _TEMPLATES:
        return f"({_TEMPLATES[element.tag].format(*parts)})"
    row = ""
    for part in parts:
        row += "*" * bool(re.search(r"[\d)]$", row) and re.match(r"[\d(]", part)) + part
    return f"({row})"


def _worth(node: ast.expr) -> float:
    match node:
        case ast.Constant(value=float(number)):
            return number
        case ast.UnaryOp(op=operation, operand=operand):
            return float(_OPERATIONS[type(operation)](_worth(operand)))
        case ast.BinOp(left=left, op=operation, right=right):
            return float(_OPERATIONS[type(operation)](_worth(left), _worth(right)))
    raise ValueError("This is not arithmetic.")


def are_equal(one: Quantity, other: Quantity) -> bool:
    if isinstance(one, Fraction) and isinstance(other, Fraction):
        return one == other
    return math.isclose(one, other, rel_tol=1e-13)
