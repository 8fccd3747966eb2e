"""The final value of an answer, by which answers are compared. Where there is doubt, there is no value."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

from playground.analysis.thought.formulas import FormulaComparer
from playground.analysis.thought.quantities import NUMBER, as_latex, formula_of, number_of
from playground.parsing.lane import Split

How = Literal["JSON", "boxed", "stated", "whole answer", "opening word", "bold", "only number", "closing number"]

_ENDING = 4_000  # the characters at the end of an answer in which its value is looked for
_PHRASE_WORDS = 3
_PHRASE_CHARACTERS = 40
_UNSPACED_CHARACTERS = 6
_YES = ("yes", "true", "oui", "ja", "sí", "sim", "да", "是", "是的", "对", "はい", "네", "예")
_NO = ("no", "false", "non", "nein", "não", "нет", "否", "不是", "不", "いいえ", "아니요")
_VERDICTS = dict.fromkeys(_YES, "yes") | dict.fromkeys(_NO, "no")
_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_MEASURES = (  # the spellings of each
    *("mm millimeter millimetre", "cm centimeter centimetre", "m meter metre", "km kilometer kilometre", "mile"),
    *("inch inches", "ft foot feet", "g gram", "kg kilogram", "ml milliliter", "l liter litre"),
    *("sec second", "min minute", "h hr hour", "day", "week", "month", "year", "am", "pm", "cent", "$ dollar usd"),
    *("€ euro eur", "£ gbp lb pound", "¥ yen yuan", "km/h kph kmh", "mph", "m/s", "kb", "mb", "gb", "tb"),
    *("% percent", "° degree", "bc bce", "ad ce", *_MONTHS.split("|")),
)
_UNITS = {spelling: measure for measure in _MEASURES for spelling in measure.split()}
_DIRECTIONS = (  # words that say which way a number counts, with those that mean the same
    *("more extra additional 多", "fewer less 少", "older", "younger", "before earlier ago", "after later"),
    *(
        "up rose rise rises increase increased increases higher",
        "down fell fall falls decrease decreased decreases lower",
    ),
    *("profit gain gained", "loss", "above", "longer taller", "shorter", "faster", "slower", "heavier", "lighter"),
    *("north", "south", "east", "west", "clockwise", "counterclockwise anticlockwise", "ahead", "behind"),
)
_DIRECTION_OF = {word: same for same in _DIRECTIONS for word in same.split()}
# Counters and endings that Chinese, Japanese and Korean put after any number, and words that add nothing to one.
_FILLER = re.compile(r"[个個つ개]|です|입니다|\b(?:in total|total|the|of them)\b|['’]s\b")

_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_FENCED = re.compile(r"```(?:json)?\s*([\[{].*?)```", re.DOTALL)
_IN_INITIALS = r"(?<=\b[A-Z])\. [A-Z]\.|(?<=\b[A-Z]\. [A-Z])\."
_SENTENCE_END = re.compile(rf"(?<!\b[A-J])(?!{_IN_INITIALS})[.!?](?=[*$]*(?:\s|$))|[。\n]|</answer>")
_STATEMENT = re.compile(
    r"(?:<answer>|^#### (?=-?[\d,.]+$)|\b(?:final|the|correct|my) answer is\b:?|(?:答案|答え)(?:是|为|為|は):?"
    r"|(?:\b(?:answer|antwort|réponse|respuesta|resposta|risposta|ответ)|答案?|答え|정답)\** ?:|final answer\**$)"
    r"(?:\*\*(?=\s))?\s*(?:(?:\$\$|\\\[)\s*)?",
    re.IGNORECASE | re.MULTILINE,
)
_REASON = re.compile(r",? (?:because|since)\b|, (?:as|which)\b|,因为")
_PLEASANTRY = re.compile(r"(?<=[.!\n])\s(?:Let me know|Feel free|(?:I h|H)ope th|Would you like|Do you want)[^\n]*\Z")
_CHOICE = re.compile(rf"(?i:(?:option|choice|选项) ?)?(?:\(([A-Ja-j])\)|([A-J])(?!{_IN_INITIALS})(?:[).:](?= |$)|$))")
_BOLD = re.compile(r"\*\*([^*\n]{1,200})\*\*(?! ?:)")
_DOUBT = re.compile(
    r"\b(?:not|no|never|cannot|or|than|least|most|if|nicht|pas|не)\b|n['’]t\b|[不没或?<>≠≤≥]|ない|ません", re.IGNORECASE
)
_NUMBER_IN_PROSE = re.compile(rf"(?<![a-zA-Z\d_.])(?!one\b|一(?![十百千万]))(?:{NUMBER.pattern})", re.IGNORECASE)
_SIGN_IN_WORDS = re.compile(rf"(^|\b(?:is|are|be) |[:=*] ?)(?:minus|negative) (?={NUMBER.pattern})", re.IGNORECASE)
_IS_BESIDE_THE_POINT = re.compile(rf"(?:^|\b(?:in|of|on|since|step|number|that|{_MONTHS})) ?$", re.IGNORECASE)
_CHANGES_A_NUMBER = re.compile(r"\b(?:is|are|was|and|half|thirds?|pi|squared|cubed|factorial|dozen|below)\b")
_IS_A_CHECK = re.compile(r"\b(?:check|verif|confirm|for example|note\b)|验[证算]|检验", re.IGNORECASE)
_SECOND_THOUGHT = re.compile(r"(?:^|[.!\n])\W*(?:wait|but|however|actually|correction)\b[^\n]*\d", re.IGNORECASE)
_IS_NO_VERDICT = re.compile(  # a second thought, an offer, or the rest of a list of verdicts
    r" ?(?:wait\b|but\b|I(?: can|'d| would|'ll| will)\b|(?:yes|no|true|false),)", re.IGNORECASE
)
_IS_CLAUSE = re.compile(r"[?:]$|\b(?:is|are|was|it's|not|cannot|or)\b|n['’]t\b|[是は]", re.IGNORECASE)
_SEVERAL_RESULTS = re.compile(r"(?:=|\b(?:is|are)) ?-?\d+(?:\.\d+)?(?: \w+)?(?:,|,? and) ")
_PLURAL_ENDING = re.compile(r"(?:ies|y|es|e|(?<!s)s)$")  # so that box and boxes, or berry and berries, share a stem
_LEADS_TO_RESULT = re.compile(r"(?:(?<![=!])=|[是为]|等于|\b(?:is|are|equals|be)) ?$")


@dataclass(frozen=True)
class Value:
    text: str  # what is compared, as the answer wrote it
    how: How  # where it was found
    key: Fraction | str
    latex: str | None = None  # of a number or a formula
    words: tuple[str, ...] = ()  # those that go with a number or a choice: its unit, its direction, what it names
    in_full: str | None = None  # the text with those words
    variable: str | None = None  # as in "x = 2"

    def equals(self, other: "Value", formulas: FormulaComparer | None = None) -> bool:
        """One may say more than the other, as "3 sisters" does than "3", but not something else."""
        if any(ours != theirs for ours, theirs in zip(self.words, other.words, strict=False)):
            return False
        if self.variable and other.variable and self.variable != other.variable:
            return False
        if self.key == other.key:
            return True
        are_numbers = isinstance(self.key, Fraction) and isinstance(other.key, Fraction)
        if are_numbers or self.latex is None or other.latex is None:
            return False
        return (formulas or FormulaComparer()).are_same(self.latex, other.latex)


def answer_of(split: Split) -> str:
    """A turn that calls tools has those calls as its answer."""
    if not split.calls or any(call.arguments is None for call in split.calls):
        return "\n".join(split.tool_calls) or split.answer
    calls = [{"name": call.name, "arguments": call.arguments} for call in split.calls]
    return json.dumps(calls if calls[1:] else calls[0], ensure_ascii=False)


def value_of(answer: str, cut_off: bool = False) -> Value | None:
    """An answer that was `cut_off` has a value only where it says so outright: the rest might have changed it."""
    if value := _json_value(answer.strip()):
        return value
    text = _normalised(answer.strip()[-_ENDING:])
    if _BOX.search(text):
        boxes = _last_boxes(text) or ""
        is_list = re.fullmatch(r"-?[1-9]\d*,\d\d?", boxes)  # LaTeX writes a decimal comma in braces
        return (_formula(boxes, "boxed") if is_list else _brief(boxes, "boxed")) or _as_text(boxes, "boxed")
    if statements := [*_STATEMENT.finditer(text)]:
        sentence, *rest = _SENTENCE_END.split(text[statements[-1].end() :], maxsplit=1)
        claim, *reason = _REASON.split(sentence, maxsplit=1)
        opens_a_list = sentence == "1" and re.search(r"^2\. ", "".join(rest), re.MULTILINE)
        if opens_a_list or _SECOND_THOUGHT.search("".join(rest)):
            return None
        if (rest or reason or not cut_off) and (value := _brief(claim, "stated")):
            return value
        if verdict := _opening_verdict(sentence):
            return _verdict_value(verdict, "stated")
    if verdict := _opening_verdict(text):
        return _verdict_value(verdict, "opening word")
    text = _PLEASANTRY.sub("", text)
    if cut_off:
        opening, gap, _ = text.partition("\n\n")
        return _bold(opening, [opening]) if gap and len(_sentences(opening)) == 1 and opening[0].isalnum() else None
    return _brief(text, "whole answer") or _from_prose(text)


def grouped(values: Iterable[Value | None]) -> tuple[list[Value], list[int | None]]:
    """The distinct values as they first come, and which of those each one is."""
    groups: list[list[Value]] = []
    places: list[int | None] = []
    formulas = FormulaComparer()
    for value in values:
        if value is None:
            places.append(None)
            continue
        fitting = (n for n, group in enumerate(groups) if all(value.equals(member, formulas) for member in group))
        place = next(fitting, len(groups))
        if place == len(groups):
            groups.append([])
        groups[place].append(value)
        places.append(place)
    return [group[0] for group in groups], places


def told_apart(values: Sequence[Value | None]) -> list[Value | None]:
    """Two that differ only in their words are shown with them, or "3 more" and "3 fewer" would both show as 3."""
    worded = [value for value in values if value and (value.words or value.variable)]

    def shown(value: Value) -> Value:
        has_twin = any(other.key == value.key and not other.equals(value) for other in worded)
        return replace(value, text=value.in_full) if has_twin and value.in_full else value

    return [value and shown(value) for value in values]


def _opening_verdict(text: str) -> re.Match[str] | None:
    """As in "No, it is 17 times 23"."""
    word = re.match(r"\W*(\w+)\**[,.!、。]", text)
    return word if word and word[1].casefold() in _VERDICTS else None


def _verdict_value(word: re.Match[str], how: How) -> Value | None:
    return None if _IS_NO_VERDICT.match(word.string, word.end()) else _brief(word[1], how)


def _json_value(answer: str) -> Value | None:
    fenced = _FENCED.findall(answer[-_ENDING:])
    text = fenced[0] if len(fenced) == 1 and answer[:1] not in "[{" else answer
    try:
        data = json.loads(text, parse_float=lambda digits: int(n) if (n := float(digits)).is_integer() else n)
        shown, key = (json.dumps(data, ensure_ascii=False, sort_keys=is_key) for is_key in (False, True))
    except (ValueError, RecursionError):
        return None
    return Value(shown, "JSON", key) if isinstance(data, dict | list) else None


def _normalised(text: str) -> str:
    """Full-width and superscript characters, and LaTeX that only styles or spaces, become plain."""
    text = re.sub("[⁰¹²³⁴-⁹⁻]+", r"^{\g<0>}", text)
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text)
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("⁄", "/")
    text = re.sub(r"\{,\}(?=\d{3}(?!\d))", ",", text).replace("{,}", ".")
    text = _SIGN_IN_WORDS.sub(r"\1-", text)
    text = re.sub(r"√(\d+|\w)", r"\\sqrt{\1}", text)
    text = re.sub(r"\\(?:text(?:bf|rm|it)?|math(?:bf|rm)|mbox)\{([^{}]*)\}", r"\1", text)
    text = re.sub(r"(?<!\\)\\[,;: ]", " ", re.sub(r"\\!|\\displaystyle|\^\\circ|\^\{\\circ\}|\\(?=[%$])", "", text))
    return re.sub(" +", " ", text).replace("\r\n", "\n")


def _last_boxes(text: str) -> str | None:
    """Several in one paragraph are the parts of one answer."""
    boxes = [*_boxes(text)]
    if not boxes or boxes[-1][1] is None:
        return None
    paragraph = text.rfind("\n\n", 0, boxes[-1][0])
    return ", ".join(dict.fromkeys(inside for start, inside in boxes if start > paragraph and inside))


def _boxes(text: str) -> Iterator[tuple[int, str | None]]:
    """Where each begins, and what it holds if it is closed."""
    position = 0
    while box := _BOX.search(text, position):
        depth = 1
        position = box.end()
        while depth and position < len(text):
            depth += {"{": 1, "}": -1}.get(text[position], 0)
            position += 1
        yield box.start(), None if depth else text[box.end() : position - 1].strip()


def _bare(text: str) -> str:
    text = re.sub(r"\*\*(?!\d+$)|^\*\*|`|\\[()\[\]]|\$(?![\d.,]+(?: [a-z]+)?\W*$)|\$(?=.*\$)", "", text.strip())
    return re.sub(r"(?<!\d)!$", "", text.strip(" \n\"'“”「」*_").rstrip(" .。").rstrip("\"'”」*_$"))


def _brief(text: str, how: How) -> Value | None:
    """The value of a text that is nothing else: a choice, yes or no, a number with its unit, a formula, or a name."""
    text = _bare(text)
    if not text or "\n" in text:
        return None
    if (choice := _CHOICE.match(text)) and len(_CHOICE.findall(re.sub(r"\B[A-J]", "", text))) <= 1:
        letter = (choice[1] or choice[2]).upper()
        # "A. Einstein" may be a choice or a name. Either way it is not "A. Lincoln".
        return Value(letter, how, letter.casefold(), words=_words(text[choice.end() :]), in_full=text)
    if verdict := _VERDICTS.get(text.casefold()):
        return Value(text, how, verdict)
    if re.fullmatch(r"(?:[a-zA-Z] ?|[\d ()+*/×·^.-]+)=[^=]+", text):
        left, _, right = (side.strip() for side in text.partition("="))
        value = _quantity_or_name(right, how)
        return replace(value, variable=left, in_full=text) if value and left.isalpha() else value
    return _quantity_or_name(text, how)


def _quantity_or_name(text: str, how: How) -> Value | None:
    if (found := NUMBER.match(text)) and _is_label(text[found.end() :], bool(found["digits"])):
        return _number(found, how, _words(text[found.end() :]))
    if formula := _formula(text, how):
        return formula
    longest = _UNSPACED_CHARACTERS if re.search(f"[{_UNSPACED}]", text) else _PHRASE_CHARACTERS
    is_name = len(text.split()) <= _PHRASE_WORDS and len(text) <= longest and not _IS_CLAUSE.search(text)
    has_number = " " in text and not text[0].isdigit() and _from_prose(text)
    return _as_text(text, how) if is_name and not has_number else None


def _is_label(rest: str, after_digits: bool) -> bool:
    """Whether what follows a number only says what was counted, as in "3 sisters"."""
    if not after_digits and re.match(f"[{_UNSPACED}]", rest):
        return rest[0] in "个個次只本人つ"
    if _DOUBT.search(rest) or NUMBER.search(rest) or _CHANGES_A_NUMBER.search(rest):
        return False
    label = rf"""(?:[%°]|[{_UNSPACED}\uac00-\ud7af]{{1,5}}|(?: ["'‘“]?[^\W\d][\w'’"”/]*){{1,2}})?"""
    return _unit(rest) is not None or bool(re.fullmatch(label, rest) and not re.fullmatch(" [^\\W\\d]", rest))


def _unit(text: str) -> str | None:
    text = text.strip().casefold()
    return _UNITS.get(text) or _UNITS.get(text.removesuffix("s") if text[2:] else "")


def _words(text: str) -> tuple[str, ...]:
    """Each in one spelling, whatever its case or number."""
    words = re.findall(r"[%°]|[\w/]+", _FILLER.sub(" ", text.casefold()))
    return tuple(_unit(word) or _DIRECTION_OF.get(word) or _PLURAL_ENDING.sub("", word) for word in words)


def _formula(text: str, how: How) -> Value | None:
    body, _, last_word = text.rpartition(" ")
    has_unit = bool(body and last_word[1:] and _unit(last_word))  # a single letter may be a variable
    body = body if has_unit else text
    latex = formula_of(body)
    value = _as_text(body, how)
    if latex is None or value is None:
        return None
    if how != "boxed" and "," in body and not re.search(r"[=({\[]", body):
        return value  # in a box, a bare list is the solutions. Elsewhere it may be an order, so it stays text.
    return replace(value, text=text, latex=latex, words=_words(last_word) if has_unit else ())


def _number(found: re.Match[str], how: How, words: tuple[str, ...] | None = None) -> Value | None:
    """In a sentence, nouns vary with the phrasing. So without `words`, only a unit and a direction count."""
    if (number := number_of(found)) is None:
        return None
    label = re.match(r" ?[a-zA-Z]+(?:/[a-z]+)?|%|", found.string[found.end() :])
    after = label[0] if label and (_unit(label[0]) or label[0] == "%") else ""
    currency = re.search("[$€£¥]", found[0])
    if words is None:
        words = (*_words(after), *_directions(found))
    if currency:
        words = tuple(dict.fromkeys([_UNITS[currency[0]], *words]))
    return Value(found[0] + after, how, number, as_latex(number), words, found.string)


def _directions(number: re.Match[str]) -> list[str]:
    """Only the words next to it count: "after the sale, the total is 12" gives 12 no direction."""
    before = number.string[: number.start()].casefold()
    before = re.sub(r"\b(?:by|of|is|was) $|了$", "", before)
    after = re.split("[,;:，]", number.string[number.end() :].casefold())[0]
    beside = [*re.findall(r"([a-z]+|[多少]) ?$", before[-_PHRASE_CHARACTERS:]), *re.findall("[a-z]+|[多少]", after)[:2]]
    return sorted({_DIRECTION_OF[word] for word in beside if word in _DIRECTION_OF})


def _as_text(text: str, how: How) -> Value | None:
    key = re.sub(r"\\left|\\right|(?<=\\)[dt](?=frac)|^the |\s", "", _bare(text).casefold())
    return Value(_bare(text), how, key) if key.strip(".…?") else None


def _from_prose(text: str) -> Value | None:
    """Only the first and the last sentence are trusted to give the result."""
    sentences = _sentences(text)
    if not sentences or text.endswith(("?", "```")):
        return None
    if sentences[1:] and _IS_A_CHECK.search(sentences[-1]):  # its number is not the result
        return _bold(text, sentences[:1])
    value = _bold(text, sentences) or _closing_number(_bare(sentences[-1]))
    if value is None and len(sentences) == 1:
        value = _only_number(re.sub(r"(?<=[^\W\d])(?<!\bis)(?<!\bare): \D.*", "", _bare(text)))  # less its reason
    return value


def _sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if re.search(r"\w", sentence)]


def _bold(text: str, sentences: list[str]) -> Value | None:
    """The one thing in bold in the last sentence, or the one in the whole answer, in its first."""
    bold = [each for each in _BOLD.findall(text) if not each.endswith(":")]
    in_last = [each for each in bold if f"**{each}" in sentences[-1]]
    for candidates, sentence in (in_last, sentences[-1]), (bold, sentences[0]):
        value = _the_one(_brief(each, "bold") for each in candidates)
        if value and f"**{candidates[0]}" in sentence:
            before = sentence.partition("**")[0]
            is_heading = not re.search(r"\w", before) and len(sentences) > 1 and value.latex is None
            if not (is_heading or _DOUBT.search(before)):
                return value
    return None


def _closing_number(sentence: str) -> Value | None:
    """As in "1 plus 2 is 3"."""
    if _DOUBT.search(sentence) or not (numbers := [*_NUMBER_IN_PROSE.finditer(sentence)]):
        return None
    before = sentence[: numbers[-1].start()]
    after = sentence[numbers[-1].end() :]
    is_result = _LEADS_TO_RESULT.search(before) and not _SEVERAL_RESULTS.search(before)
    return _number(numbers[-1], "closing number") if is_result and _is_label(after, True) else None


def _only_number(sentence: str) -> Value | None:
    """As in "There are 3 of them", but not where the number is what the sentence is about."""
    if _DOUBT.search(sentence) or not (numbers := [*_NUMBER_IN_PROSE.finditer(sentence)]):
        return None
    before = sentence[: numbers[-1].start()]
    after = sentence[numbers[-1].end() :]
    is_counted = re.match(rf"[ %{_UNSPACED}\uac00-\ud7af]|$", after) and not re.match(" (?:is|was) | ?[是为は]", after)
    if not is_counted or _IS_BESIDE_THE_POINT.search(before):
        return None
    return _the_one(_number(found, "only number") for found in numbers)


def _the_one(values: Iterable[Value | None]) -> Value | None:
    first, *others = [*values] or [None]
    return first if first and all(other and other.equals(first) for other in others) else None
