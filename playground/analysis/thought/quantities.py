"""Numbers as answers write them, in digits or in words; the units beside them; and what looks like a formula."""

import re
import unicodedata
from fractions import Fraction

_LONGEST = 120
_LONGEST_FORMULA = 400
_FLOAT_NOISE = Fraction(1, 10**15)
_TO_SIXTEEN = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_SMALL = [*_TO_SIXTEEN.split(), "seventeen", "eighteen", "nineteen"]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_WORDS = {word: n for n, word in enumerate(_SMALL)} | {word: 20 + 10 * n for n, word in enumerate(_TENS)}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALES |= {"万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_HAN = "零〇一二两兩三四五六七八九十百千万萬"

_DIGITS = r"(?:[1-9]\d{0,2}(?:[, ]\d{3}(?!\d))+(?:\.\d+)?|\d+(?:[.,]\d+)?|\.\d+)"
_WORD = rf"\b(?:(?:{'|'.join(_TENS)})[ -](?:{'|'.join(_SMALL[1:10])})|{'|'.join(_WORDS)})\b"
NUMBER = re.compile(
    rf"(?P<sign>-?)[$€£¥]?(?:(?P<digits>{_DIGITS})(?:e(?P<power>[+-]?\d{{1,3}})\b| ?/ ?(?P<divisor>\d+)(?![.,]?\d))?"
    rf"|(?P<word>{_WORD})|(?P<han>[{_HAN}]+))(?: ?(?P<scale>{'|'.join(_SCALES)})(?![a-z]))?",
    re.IGNORECASE,
)
MINUS_IN_WORDS = re.compile(rf"(^|\b(?:is|are|be) |[:=*] ?)(?:minus|negative) (?={NUMBER.pattern})", re.IGNORECASE)

MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_MEASURES = (  # each string holds the spellings of one unit
    *("mm millimeter millimetre", "cm centimeter centimetre", "m meter metre", "km kilometer kilometre", "mile"),
    *("inch inches", "ft foot feet", "g gram", "kg kilogram", "ml milliliter", "l liter litre"),
    *("sec second", "min minute", "h hr hour", "day", "week", "month", "year", "am", "pm", "cent", "$ dollar usd"),
    *("€ euro eur", "£ gbp lb pound", "¥ yen yuan", "km/h kph kmh", "mph", "m/s", "kb", "mb", "gb", "tb"),
    *("% percent", "° degree", "bc bce", "ad ce", "unit", *MONTHS.split("|")),
)
_UNITS = {spelling: measure for measure in _MEASURES for spelling in measure.split()}
_POWERS = {"2": "square", "3": "cubic"}
_UNIT_WITH_POWER = re.compile(r"\b([a-z]{2,})\^\{?([23])\}?")
_DIRECTIONS = (  # each string holds synonyms for one direction, as in "3 more" or "3 extra"
    *("more extra additional 多", "fewer less 少", "older", "younger", "before earlier ago", "after later"),
    "up rose rise rises increase increased increases higher",
    "down fell fall falls decrease decreased decreases lower",
    *("profit gain gained", "loss", "above", "longer taller", "shorter", "faster", "slower", "heavier", "lighter"),
    *("north", "south", "east", "west", "clockwise", "counterclockwise anticlockwise", "ahead", "behind"),
)
_DIRECTION_OF = {word: same for same in _DIRECTIONS for word in same.split()}
_CHARACTERS_BEFORE_A_NUMBER = 40
# Words that say a number is a count, but not of what: "3 times" is the same answer as "3 letters" or "3 r's".
_COUNTERS = re.compile(
    r"[个個つ次回개번]|です|입니다|\b(?:in total|total|the|of them)\b"
    r"|\b(?:time|occurrence|instance|item|thing|piece)s?$|(?<!\w)['\"‘“]?[a-z]['\"’”]{1,2}s\b|['’]s\b"
)
_PLURAL_ENDING = re.compile(r"(?:ies|y|es|e|(?<!s)s)$")  # so that box and boxes, or berry and berries, share a stem

_COMMAND = re.compile(r"\\(?:begin|end)\{\w+\*?\}(?:\{[lcr]+\})?|\\[a-zA-Z]+")
_FUNCTION = re.compile(r"(?<![\\a-zA-Z])(?:(?:arc)?(?:sin|cos|tan)h?|cot|sec|csc|ln|log|exp|pi)(?![a-zA-Z])")
_NO_FORMULA = re.compile(  # words, names such as x1, numbers side by side, and dates, ranges, times or versions
    r"[a-zA-Z]{4}|(?<![\d}])[a-zA-Z]{3}|\w [a-zA-Z]{2}|[a-zA-Z]{2} \w|[a-zA-Z]\d|(?<![_^])\d \d+(?![\d/])"
    r"|^\d+(?:-\d+)+$|^\d+/\d+/\d+$|\.\d+\."
    r"|(?<![\w^])\d+_"  # a number with a subscript, which math-verify would drop
)
_SYMBOLS = {"π": r"\pi ", "×": r"\times ", "·": r"\cdot ", "⋅": r"\cdot ", "÷": r"\div ", "∞": r"\infty ", "±": r"\pm "}
_SYMBOLS |= {"≤": r"\le ", "≥": r"\ge ", "<=": r"\le ", ">=": r"\ge ", "∪": r"\cup ", "∈": r"\in "}


def number_of(found: re.Match[str]) -> Fraction | None:
    """Returns the value of a `NUMBER` match. A comma before three digits groups thousands; any other is decimal."""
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
    number = number * scale / int(found["divisor"] or 1)
    return -number if found["sign"] else number


def same_number(one: Fraction, other: Fraction) -> bool:
    """Whether two numbers are equal, allowing fractions the float noise of 0.1 + 0.2 = 0.30000000000000004."""
    if one.denominator == other.denominator == 1:
        return one == other
    return abs(one - other) <= min(abs(one) * _FLOAT_NOISE, Fraction(1, 10**6))


def _han_number(text: str) -> int:
    total = 0
    digits = 0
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


def unit_of(text: str) -> str | None:
    """One name for all the spellings of a unit. None for any other word."""
    text = text.strip().casefold()
    if with_power := _UNIT_WITH_POWER.fullmatch(text):
        return unit_of(with_power[1])
    singular = text.removesuffix("s") if len(text) > 2 else text  # "ms" is no plural of "m"
    return _UNITS.get(text) or _UNITS.get(singular)


def words_of(text: str) -> tuple[str, ...]:
    """Returns the words beside a number, normalised so that case, plurals and a unit's spelling do not matter."""
    text = _UNIT_WITH_POWER.sub(lambda found: f"{_POWERS[found[2]]} {found[1]}", text.casefold())
    words = re.findall(r"[%°]|[\w/]+", _COUNTERS.sub(" ", text))
    return tuple(unit_of(word) or _DIRECTION_OF.get(word) or _PLURAL_ENDING.sub("", word) for word in words)


def directions_beside(number: re.Match[str]) -> list[str]:
    """Returns the directions, such as "more", next to a number. In "after the sale, the total is 12", 12 has none."""
    before = number.string[: number.start()][-_CHARACTERS_BEFORE_A_NUMBER:].casefold()
    before = re.sub(r"\b(?:by|of|is|was) $|了$", "", before)
    after = re.split("[,;:，]", number.string[number.end() :].casefold())[0]
    beside = [*re.findall(r"([a-z]+|[多少]) ?$", before), *re.findall("[a-z]+|[多少]", after)[:2]]
    return sorted({_DIRECTION_OF[word] for word in beside if word in _DIRECTION_OF})


def as_latex(number: Fraction) -> str:
    return str(number) if number.denominator == 1 else rf"\frac{{{number.numerator}}}{{{number.denominator}}}"


def formula_of(text: str) -> str | None:
    """Returns the text as LaTeX, or None if it is not a formula.

    Words must be refused: math-verify reads them as products of letters, so anagrams would be equal.
    """
    if len(text) > _LONGEST_FORMULA:
        return None
    for symbol, command in _SYMBOLS.items():
        text = text.replace(symbol, command)
    text = re.sub(r"\ba(sin|cos|tan)\(", r"arc\1(", text)  # as Python names them
    text = _FUNCTION.sub(r"\\\g<0> ", text)
    text = re.sub(r"(?<![\\a-z])sqrt\(((?:[^()]|\([^()]*\))*)\)", r"\\sqrt{\1}", text)
    bare = _COMMAND.sub("&", text)
    is_plain = re.fullmatch(r"[0-9a-zA-Z .,+*/^_!=<>|&\\(){}\[\]-]+", bare) and not _NO_FORMULA.search(bare)
    if not is_plain or not re.search(r"[\d\\+{=<>]", text):
        return None
    text = re.sub(r"^(-?\d+) (\d+)/(\d+)$", r"\1\\frac{\2}{\3}", text)
    return re.sub(r"\^(-?\d+(?:\.\d+)?|\([^()]*\))", r"^{\1}", text)  # by 2^10 a model means the tenth power
