"""`Value`, an answer's number, choice, formula or name: how to parse one from a short text, and compare two."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

from playground.analysis.thought.formulas import FormulaComparer
from playground.analysis.thought.quantities import (
    MINUS_IN_WORDS,
    NUMBER,
    as_latex,
    directions_beside,
    formula_of,
    number_of,
    same_number,
    unit_of,
    words_of,
)

How = Literal[
    "JSON", "boxed", "stated", "whole answer", "opening word", "last line", "bold", "only number", "closing number"
]

UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"  # Thai, Lao, Japanese and Chinese put no space between words
HANGUL = "\uac00-\ud7af"
IN_INITIALS = r"(?<=\b[A-Z])\. [A-Z]\.|(?<=\b[A-Z]\. [A-Z])\."  # matches at either full stop of "T. S. Eliot"
DOUBT = re.compile(
    r"\b(?:not|no|never|cannot|or|than|least|most|if|nicht|pas|не)\b|n['’]t\b|[不没或?<>≠≤≥]|ない|ません", re.IGNORECASE
)
_YES = ("yes", "true", "oui", "ja", "sí", "sim", "да", "是", "是的", "对", "はい", "네", "예")
_NO = ("no", "false", "non", "nein", "não", "нет", "否", "不是", "不", "いいえ", "아니요")
YES_OR_NO = dict.fromkeys(_YES, "yes") | dict.fromkeys(_NO, "no")

_NAME_WORDS = 3
_NAME_CHARACTERS = 40
_UNSPACED_NAME_CHARACTERS = 6
_MOST_ITEMS = 100
_CHOICE = re.compile(rf"(?i:(?:option|choice|选项) ?)?(?:\(([A-Za-j])\)|([A-J])(?!{IN_INITIALS})(?:[).:](?= |$)|$))")
_SECOND_CHOICE = re.compile(r"(?:, ?|,? (?:and|or) )(?:\([A-Ja-j]\)|[A-J](?:[,)]|$))")
_CHANGES_A_NUMBER = re.compile(r"\b(?:is|are|was|and|half|thirds?|pi|squared|cubed|factorial|dozen|below)\b")
_IS_CLAUSE = re.compile(r"[?:]$|<[a-z ]+>|\b(?:is|are|was|it's|not|cannot|or)\b|n['’]t\b|[是は]", re.IGNORECASE)
# Matches the start of "x = 2", "f(x) = 2x", "a_n = 2^n", "\theta = 0", "(x, y) = (1, 2)" and "x \in [0, 1]".
_NAMING = re.compile(
    r"(?P<name>(?:[a-zA-Z]|[A-Z]{2,3}|\\[a-z]+)(?:_\w|_\{\w+\})?(?:\(\w\))?|\([a-z](?:, ?[a-z])+\)) ?(?:=|∈|\\in\b)"
)
# Matches the left of "1 + 2 = 3", which has no unknown.
_SUM = re.compile(r"(?:[\d ()+*/×·^.,{}!-]|\\(?:[dt]?frac|sqrt|cdot|times|div|binom|pi))+=")
_REPEATING_DECIMAL = re.compile(
    r"(?P<sign>-?)(?P<whole>\d{0,99})\.(?P<fixed>\d{0,99})\\(?:overline|bar) ?\{(?P<period>\d{1,99})\}"
)
_IN_A_BASE = re.compile(r"(?P<digits>-?\d{1,99}(?:\.\d{1,99})?)_\{?(?P<base>\d\d?)\}?")
_LIST_SEPARATOR = re.compile(r"(?:, ?| )and |, |,(?!\d{3}(?!\d))")


@dataclass(frozen=True)
class Value:
    text: str  # what is compared, as the answer wrote it
    how: How  # where it was found
    key: Fraction | str
    latex: str | None = None  # of a number or a formula
    words: tuple[str, ...] = ()  # the words beside a number or a choice, such as its unit or direction
    in_full: str | None = None  # `text` together with those words
    variable: str | None = None  # as in "x = 2"
    is_choice: bool = False
    option: "Value | None" = None  # what a choice stands for, as Paris in "(B) Paris"
    items: tuple["Value", ...] = ()  # of a bare list, such as "1, 2, 3"
    answer_field: "Value | None" = None  # of a JSON object, as 3 in {"answer": 3, "confidence": 0.9}
    aliases: tuple["Value", ...] = ()  # of a gold answer that any one of them meets
    entries: tuple["Value", ...] = ()  # of a gold list that may hold either aliases or the parts of one answer

    def equals(self, other: "Value", formulas: FormulaComparer | None = None) -> bool:
        """Whether two values agree. One may add detail, so "3 sisters" equals "3", but not "3 brothers"."""
        if self.aliases:
            return any(alias.equals(other, formulas) for alias in self.aliases)
        if other.aliases:
            return other.equals(self, formulas)
        if (self.answer_field is None) != (other.answer_field is None):  # two objects are compared whole
            return (self.answer_field or self).equals(other.answer_field or other, formulas)
        if self.option and not other.is_choice and self.key != other.key:
            return self.option.equals(other, formulas)
        if other.option and not self.is_choice and self.key != other.key:
            return self.equals(other.option, formulas)
        if any(ours != theirs for ours, theirs in zip(self.words, other.words, strict=False)):
            return False
        if self.variable and other.variable and self.variable != other.variable:
            return False
        if self.key == other.key:
            return True
        if isinstance(self.key, Fraction) and isinstance(other.key, Fraction):
            if _is_percentage_beside_number(self, other) and same_number(self.key / 100, other.key):
                return True
            if _is_percentage_beside_number(other, self) and same_number(self.key, other.key / 100):
                return True
            return same_number(self.key, other.key)
        formulas = formulas or FormulaComparer()
        if self.items and other.items:
            return _same_items(self, other, formulas)
        if _text_key(self.text) == _text_key(other.text):  # such as "3,5", which is a number or a list
            return True
        return self.latex is not None and other.latex is not None and formulas.are_same(self.latex, other.latex)


def _is_percentage_beside_number(one: Value, other: Value) -> bool:
    return unit_of("%") in one.words[:1] and not other.words


def _same_items(one: Value, other: Value, formulas: FormulaComparer) -> bool:
    """Whether two lists have equal items. Order is ignored only if one is boxed, as a set of solutions is."""
    if len(one.items) != len(other.items):
        return False
    if "boxed" not in (one.how, other.how):
        return all(ours.equals(theirs, formulas) for ours, theirs in zip(one.items, other.items, strict=True))
    unmatched = list(other.items)
    for item in one.items:
        partner = next((each for each in unmatched if item.equals(each, formulas)), None)
        if partner is None:
            return False
        unmatched.remove(partner)
    return True


def grouped(
    values: Iterable[Value | None], formulas: FormulaComparer | None = None
) -> tuple[list[Value], list[int | None]]:
    """Groups equal values. Returns the first value of each group, and each input's group number, or None."""
    groups: list[list[Value]] = []
    places: dict[Value, int] = {}
    listed = list(values)
    formulas = formulas or FormulaComparer()
    for value in dict.fromkeys(filter(None, listed)):
        fitting = (n for n, group in enumerate(groups) if all(value.equals(member, formulas) for member in group))
        place = next(fitting, len(groups))
        if place == len(groups):
            groups.append([])
        groups[place].append(value)
        places[value] = place
    return [group[0] for group in groups], [places[value] if value else None for value in listed]


def told_apart(values: Sequence[Value | None]) -> list[Value | None]:
    """Gives values their full text where only their words differ, so "3 more" and "3 fewer" do not both show as 3."""
    worded = [value for value in values if value and (value.words or value.variable)]

    def shown(value: Value) -> Value:
        has_twin = any(other.key == value.key and not other.equals(value) for other in worded)
        return replace(value, text=value.in_full) if has_twin and value.in_full else value

    return [value and shown(value) for value in values]


def normalised(text: str) -> str:
    """Makes full-width and superscript characters plain, and removes LaTeX that only styles or spaces.

    Each group of changes is skipped where it can find nothing, since every row of a dataset comes through here.
    """
    if not text.isascii():
        text = re.sub("[⁰¹²³⁴-⁹⁻]+", r"^{\g<0>}", text)
        text = re.sub("[¼-¾⅐-⅞]", r" \g<0>", text)  # or 1½ would become 11/2
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("⁄", "/")
        text = re.sub(r"√(\d+|\w)", r"\\sqrt{\1}", text).replace("√(", "sqrt(")
    if "{,}" in text:  # LaTeX's comma inside a number
        text = re.sub(r"\{,\}(?=\d{3}(?!\d))", ",", text).replace("{,}", ".")
    if "**" in text:  # Python's power, as in x**2, which must not be taken for bold
        text = re.sub(r"\*\*(?<=[a-zA-Z\d)]\*\*)(?<![a-zA-Z]{2}\*\*)(?=-?\d|\(|[a-z]\b)", "^", text)
    if "inus " in text or "egative " in text:
        text = MINUS_IN_WORDS.sub(r"\1-", text)
    if "\\" in text:
        text = re.sub(r"\\(?:text(?:bf|rm|it|normal)?|math(?:bf|rm)|mbox)\s?\{([^{}]*)\}", r"\1", text)
        text = re.sub(r"\\(?:! ?|displaystyle|(?=[%$])|(?:left|right)(?![a-z]))", "", text)
        text = re.sub(r"\^ ?(?:\\circ|\{\\circ\})", "", text)
        text = re.sub(r"\\(?<!\\\\)(?:[,;: ]|q?quad)", " ", text)
    return re.sub("  +", " ", text).replace("\r\n", "\n")


def bare(text: str) -> str:
    """Strips bold, quotes, a final full stop and the delimiters around maths. A dollar sign before a price stays."""
    text = re.sub(r"\*\*|`|\\[()\[\]]|\$(?![\d.,]+(?: [a-z]+)?\W*$)|\$(?=.*\$)", "", text.strip())
    text = text.strip(" \n\"'“”「」*_").rstrip(" .。").rstrip("\"'”」*_$")
    return re.sub(r"(?<!\d)!$", "", text)


def brief_value(text: str, how: How) -> Value | None:
    """Parses a text that is only a value: a choice, yes or no, a number with its unit, a formula, or a name."""
    text = bare(text)
    if not text or "\n" in text:
        return None
    if choice := _choice(text, how):
        return choice
    if yes_or_no := YES_OR_NO.get(text.casefold()):
        return Value(text, how, yes_or_no)
    if items := _items(text, how):
        return Value(text, how, _text_key(text), formula_of(text), items=items)
    naming = _NAMING.match(text)
    if naming and text.count("=") <= 1:
        value = _quantity_or_name(text[naming.end() :].strip(), how)
        return value and replace(value, variable=naming["name"].replace(" ", ""), in_full=text)
    if "=" in text and _SUM.match(text):
        return _quantity_or_name(text.rpartition("=")[2].strip(), how)
    return _quantity_or_name(text, how)


def enclosed_value(text: str, how: How) -> Value | None:
    """The value of a text that is known to be the answer, such as a box's. If nothing else, it is compared as text."""
    text = with_list_spaced(" ".join(text.split()))
    return brief_value(text, how) or text_value(text, how)


def with_list_spaced(text: str) -> str:
    """Turns "3,5" into "3, 5". In maths that is a list, since LaTeX writes a decimal comma in braces."""
    return re.sub(r"^(-?\d+),(\d\d?)$", r"\1, \2", text)


def text_value(text: str, how: How) -> Value | None:
    text = bare(text)
    key = _text_key(text)
    return Value(text, how, key) if key.strip(".…?") else None


def number_value(found: re.Match[str], how: How, words: tuple[str, ...] | None = None) -> Value | None:
    """Returns the value of a `NUMBER` match.

    Without `words`, only a unit and a direction are kept, since the other words of a sentence vary with its phrasing.
    """
    number = number_of(found)
    if number is None:
        return None
    next_word = re.match(r" ?[a-zA-Z]+(?:/[a-z]+)?|%", found.string[found.end() :])
    unit = next_word[0] if next_word and unit_of(next_word[0]) else ""
    if words is None:
        words = (*words_of(unit), *directions_beside(found))
    if currency := re.search("[$€£¥]", found[0]):
        words = tuple(dict.fromkeys([unit_of(currency[0]) or "", *words]))
    return Value(found[0] + unit, how, number, as_latex(number), words, found.string)


def is_label(rest: str, after_digits: bool = True) -> bool:
    """Whether what follows a number only says what was counted, as in "3 sisters"."""
    if not rest:
        return True
    if not after_digits and re.match(f"[{UNSPACED}]", rest):
        return rest[0] in "个個次只本人つ"
    if unit_of(rest):
        return True
    if DOUBT.search(rest) or NUMBER.search(rest) or _CHANGES_A_NUMBER.search(rest):
        return False
    is_variable = re.fullmatch(r" [^\W\d]", rest)
    one_or_two_words = rf"""[{UNSPACED}{HANGUL}]{{1,5}}|(?: ["'‘“]?[^\W\d][\w'’"”/]*){{1,2}}"""
    return not is_variable and re.fullmatch(one_or_two_words, rest) is not None


def _choice(text: str, how: How) -> Value | None:
    found = _CHOICE.match(text)
    if not found:
        return None
    letter = (found[1] or found[2]).upper()
    rest = text[found.end() :]
    if not rest:
        return choice_value(letter, "", how)
    is_product = rest[0] not in " .,:"  # as in (a)(b)
    lists_the_options = re.search(rf"\s\(?{chr(ord(letter) + 1)}\)", rest)
    if is_product or lists_the_options or _SECOND_CHOICE.match(rest):
        return None
    choice = choice_value(letter, rest.lstrip(" .,:"), how)
    # "A. Einstein" may be a choice or a name. Either way it is not "A. Lincoln".
    return replace(choice, words=() if ")" in found[0] else words_of(rest), in_full=text)


def choice_value(letter: str, option: str, how: How) -> Value:
    """Returns the value of a choice and its option. An option that looks like a choice, as "I" does, is dropped."""
    meaning = enclosed_value(option, how) if option and not _CHOICE.match(bare(option)) else None
    return Value(letter, how, letter.casefold(), is_choice=True, option=meaning)


def _items(text: str, how: How) -> tuple[Value, ...]:
    """The parts of a list with no brackets around it, if each is a number or a formula."""
    if ("," not in text and " and " not in text) or NUMBER.fullmatch(text):
        return ()
    parts = []
    start = 0
    for separator in _LIST_SEPARATOR.finditer(text):
        part = text[start : separator.start()]
        if sum(map(part.count, "([{")) == sum(map(part.count, ")]}")):
            parts.append(part)
            start = separator.end()
    if not 0 < len(parts) < _MOST_ITEMS:
        return ()
    values = [brief_value(part, how) for part in (*parts, text[start:])]
    items = tuple(value for value in values if value and value.latex)
    return items if len(items) == len(values) else ()


def _quantity_or_name(text: str, how: How) -> Value | None:
    if fraction := re.fullmatch(r"(-?)\\[dt]?frac ?(?:\{(-?\d{1,99})\}|(\d)) ?(?:\{([1-9]\d{0,99})\}|([1-9]))", text):
        number = Fraction(int(fraction[2] or fraction[3]), int(fraction[4] or fraction[5]))
        number = -number if fraction[1] else number
        return Value(text, how, number, as_latex(number))
    if repeating := _REPEATING_DECIMAL.fullmatch(text):
        number = _repeating_number(repeating)
        return Value(text, how, number, as_latex(number))
    if in_base := _IN_A_BASE.fullmatch(text):  # the base acts as a unit, so 52_8 equals a bare 52, but not 52_9
        return Value(text, how, Fraction(in_base["digits"]), in_base["digits"], (f"base {in_base['base']}",))
    found = NUMBER.match(text)
    if found and is_label(text[found.end() :], after_digits=bool(found["digits"])):
        return number_value(found, how, words_of(text[found.end() :]))
    if formula := _formula(text, how):
        return formula
    longest = _UNSPACED_NAME_CHARACTERS if re.search(f"[{UNSPACED}]", text) else _NAME_CHARACTERS
    is_name = len(text.split()) <= _NAME_WORDS and len(text) <= longest and not _IS_CLAUSE.search(text)
    return text_value(text, how) if is_name else None


def _repeating_number(found: re.Match[str]) -> Fraction:
    period = Fraction(int(found["period"]), 10 ** len(found["period"]) - 1)
    decimals = (int(found["fixed"] or 0) + period) / 10 ** len(found["fixed"])
    number: Fraction = int(found["whole"] or 0) + decimals
    return -number if found["sign"] else number


def _formula(text: str, how: How) -> Value | None:
    body, _, last_word = text.rpartition(" ")
    has_unit = bool(body) and len(last_word) > 1 and unit_of(last_word) is not None  # one letter may be a variable
    if not has_unit:
        body = text
    latex = formula_of(body)
    if latex is None:
        return None
    return Value(text, how, _text_key(body), latex, words=words_of(last_word) if has_unit else ())


def _text_key(text: str) -> str:
    return re.sub(r"(?<=\\)[dt](?=frac)|^the |\s", "", text.casefold())
