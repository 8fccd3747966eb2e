"""Numbers as answers write them, in digits or in words, and what looks like a formula."""

import re
import unicodedata
from fractions import Fraction

_LONGEST = 120
_LONGEST_FORMULA = 400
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

_COMMAND = re.compile(r"\\(?:begin|end)\{\w+\*?\}(?:\{[lcr]+\})?|\\[a-zA-Z]+")
_FUNCTION = re.compile(r"(?<![\\a-zA-Z])(?:sin|cos|tan|ln|log|exp)(?![a-zA-Z])")
_NO_FORMULA = re.compile(  # words, names such as x1, numbers side by side, and dates, ranges, times or versions
    r"[a-zA-Z]{4}|(?<![\d}])[a-zA-Z]{3}|\w [a-zA-Z]{2}|[a-zA-Z]{2} \w|[a-zA-Z]\d|(?<![_^])\d \d+(?![\d/])"
    r"|^\d+(?:-\d+)+$|^\d+/\d+/\d+$|\.\d+\."
)
_SYMBOLS = {"π": r"\pi ", "×": r"\times ", "·": r"\cdot ", "⋅": r"\cdot ", "÷": r"\div ", "∞": r"\infty ", "±": r"\pm "}
_SYMBOLS |= {"≤": r"\le ", "≥": r"\ge ", "<=": r"\le ", ">=": r"\ge ", "∪": r"\cup ", "∈": r"\in ", "**": "^"}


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
            total = total + (digits or 1) * numeral
            digits = 0
        else:
            total = (total + digits or 1) * numeral
            digits = 0
    return total + digits


def as_latex(number: Fraction) -> str:
    return str(number) if number.denominator == 1 else rf"\frac{{{number.numerator}}}{{{number.denominator}}}"


def formula_of(text: str) -> str | None:
    """In LaTeX. None for words, which math-verify would read as products of letters, and so equate with anagrams."""
    if len(text) > _LONGEST_FORMULA:
        return None
    for symbol, command in _SYMBOLS.items():
        text = text.replace(symbol, command)
    text = _FUNCTION.sub(r"\\\g<0> ", text)
    text = re.sub(r"(?<!\\)sqrt\(([^()]*)\)", r"\\sqrt{\1}", text)
    bare = _COMMAND.sub("&", text)
    is_plain = re.fullmatch(r"[0-9a-zA-Z .,+*/^_!=<>|&\\(){}\[\]-]+", bare) and not _NO_FORMULA.search(bare)
    if not is_plain or not re.search(r"[\d\\+{=<>]", text):
        return None
    text = re.sub(r"^(-?\d+) (\d+)/(\d+)$", r"\1\\frac{\2}{\3}", text)
    return re.sub(r"\^(-?\d+|\([^()]*\))", r"^{\1}", text)  # by 2^10 a model means the tenth power
