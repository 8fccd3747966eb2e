"""Extracts the final value from an answer, such as 42 from "So the total is 42". In doubt, it gives no value."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from playground.analysis.thought.quantities import MONTHS, NUMBER
from playground.analysis.thought.values import (
    DOUBT,
    HANGUL,
    IN_INITIALS,
    UNSPACED,
    YES_OR_NO,
    How,
    Value,
    bare,
    brief_value,
    enclosed_value,
    is_label,
    normalised,
    number_value,
    text_value,
)
from playground.parsing.lane import Split

_LONGEST_LAST_LINE = 200
_ENDING = 4_000  # the characters at the end of an answer in which its value is looked for

_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_JOINS_TWO_BOXES = re.compile(r"^\W*$|[,;\n]|\b(?:and|or)\b|[和或、]")
_PARTS_TWO_BOXES = re.compile(r"\n\n|[.!?。](?!\d)|\b(?:so|thus|therefore|hence|then|which|answer)\b", re.IGNORECASE)
_FENCED = re.compile(r"```(?:json)?\s*([\[{].*?)```", re.DOTALL)
_ANSWER_FIELDS = ("final_answer", "answer")
# Matches an answer that ends with such a field, with or without its braces, as some benchmarks' prompts ask for.
_CLOSING_FIELD = re.compile(r'"(?:final_)?answer" ?: ?("[^"\n]*"|-?\d+(?:\.\d+)?)[\s}*`.]*\Z', re.IGNORECASE)
_SENTENCE_END = re.compile(rf"(?<!\b[A-J])(?!{IN_INITIALS})[.!?](?=[*$]*(?:\s|$))|[。\n]|</answer>")
# Matches what comes just before a stated answer, such as "the answer is", "**Answer:**" and GSM8K's "####" and "A:".
_STATEMENT = re.compile(
    r"(?:<answer>|(?:^####|\nA:) (?=-?\$?[\d,./]+$)|\b(?:final|the|correct|my) answer is\b:?"
    r"|\b(?:correct|best|right) (?:option|choice|answer) is\b:?|(?:答案|答え)(?:是|为|為|は):?"
    r"|(?:\b(?:answer|antwort|réponse|respuesta|resposta|risposta|ответ)|答案?|答え|정답)\** ?:|final answer\**$)"
    r"(?:\*\*(?=\s))?\s*(?:(?:\$\$|\\\[)\s*)?",
    re.IGNORECASE | re.MULTILINE,
)
_REASON = re.compile(r",? (?:because|since)\b|, (?:as|which)\b|,因为")
_PLEASANTRY = re.compile(r"(?<=[.!\n])\s(?:Let me know|Feel free|(?:I h|H)ope th|Would you like|Do you want)[^\n]*\Z")
_BOLD = re.compile(r"\*\*([^*\n]{1,200})\*\*(?! ?:)")
_NUMBER_IN_PROSE = re.compile(rf"(?<![a-zA-Z\d_.^])(?!one\b|一(?![十百千万]))(?:{NUMBER.pattern})", re.IGNORECASE)
_IS_BESIDE_THE_POINT = re.compile(rf"(?:^|\b(?:in|of|on|since|step|number|that|{MONTHS})) ?$", re.IGNORECASE)
_IS_A_CHECK = re.compile(r"\b(?:check|verif|confirm|for example|note\b)|验[证算]|检验", re.IGNORECASE)
_IS_A_CONCLUSION = re.compile(r"\W*(?:(?:so|thus|therefore|hence|in total|altogether)\b|所以|因此)", re.IGNORECASE)
_SECOND_THOUGHT = re.compile(r"(?:^|[.!\n])\W*(?:wait|but|however|actually|correction)\b[^\n]*\d", re.IGNORECASE)
# After "yes" or "no", these begin a second thought, an offer, or the rest of a list.
_IS_NO_VERDICT = re.compile(r" ?(?:wait\b|but\b|I(?: can|'d| would|'ll| will)\b|(?:yes|no|true|false),)", re.IGNORECASE)
_SEVERAL_RESULTS = re.compile(r"(?:=|\b(?:is|are)) ?-?\d+(?:\.\d+)?(?: \w+)?(?:,|,? and) ")
_LEADS_TO_RESULT = re.compile(r"(?:(?<![=!])=|[是为]|等于|\b(?:is|are|equals|be)) ?$")


class _Box(NamedTuple):
    start: int
    end: int
    inside: str | None  # None if it is never closed


def answer_of(split: Split) -> str:
    """Returns the answer's text. For a turn that calls tools, the calls are the answer."""
    if not split.calls or any(call.arguments is None for call in split.calls):
        return "\n".join(split.tool_calls) or split.answer
    calls = [{"name": call.name, "arguments": call.arguments} for call in split.calls]
    return json.dumps(calls if len(calls) > 1 else calls[0], ensure_ascii=False)


def value_of(answer: str, cut_off: bool = False) -> Value | None:
    """Returns the answer's final value, or None. If the answer was `cut_off`, only an explicit value counts."""
    answer = answer.strip()
    if value := _json_value(answer):
        return _stated_after_fence(answer, cut_off) or value
    ending = answer[-_ENDING:]
    before_closer, closer, _ = ending.rpartition("</answer>")
    if closer and "<answer>" in before_closer:
        return _tagged(before_closer.rpartition("<answer>")[2].strip())
    if _BOX.search(ending):
        return _boxed_or_chosen(ending)
    text = normalised(ending)
    closing_field = None if cut_off else _CLOSING_FIELD.search(text)
    if closing_field:
        return _tagged(closing_field[1].strip('"'))
    last_line = None if cut_off else _last_line(text)
    if last_line and last_line.is_choice:
        return last_line
    if statement := _last_statement(text):
        sentence, *rest = _SENTENCE_END.split(text[statement.end() :], maxsplit=1)
        claim, *reason = _REASON.split(sentence, maxsplit=1)
        opens_a_list = sentence == "1" and re.search(r"^2\. ", "".join(rest), re.MULTILINE)
        if opens_a_list or _SECOND_THOUGHT.search("".join(rest)):
            return None
        is_finished = rest or reason or not cut_off
        value = _brief(claim, "stated") if is_finished else None
        if value:
            return value
        if verdict := _opening_verdict(sentence):
            return _verdict_value(verdict, "stated")
    if verdict := _opening_verdict(text):
        return _verdict_value(verdict, "opening word")
    text = _PLEASANTRY.sub("", text).rstrip()
    if cut_off:
        opening, gap, _ = text.partition("\n\n")
        is_one_sentence = gap and len(_sentences(opening)) == 1 and opening[0].isalnum()
        return _bold(opening, [opening]) if is_one_sentence else None
    return _brief(text, "whole answer") or last_line or _from_prose(text)


def wording_of(answer: str) -> Value | None:
    """Returns the stated answer, or else the whole answer, as a text value to compare with a gold phrase."""
    text = normalised(answer.strip()[-_ENDING:])
    if statement := _last_statement(text):
        return text_value(text[statement.end() :], "stated")
    return text_value(text, "whole answer")


def opens_with_statement(answer: str) -> bool:
    return _STATEMENT.match(answer.lstrip("* \n")) is not None


def _brief(text: str, how: How) -> Value | None:
    """As `brief_value`, but a short sentence that holds a number, such as "It has 3", is not taken for a name."""
    value = brief_value(text, how)
    is_name = value and value.latex is None and not value.is_choice and not value.items
    if value and is_name and " " in value.text and not value.text[0].isdigit() and _from_prose(value.text):
        return None
    return value


def _last_statement(text: str) -> re.Match[str] | None:
    """Finds the last phrase such as "the answer is". The last paragraph is searched first, for speed."""
    last_paragraph = max(text.rfind("\n\n"), 0)
    statements = list(_STATEMENT.finditer(text, last_paragraph)) or list(_STATEMENT.finditer(text))
    return statements[-1] if statements else None


def _tagged(inside: str) -> Value | None:
    """Returns the value inside `<answer>` tags, which may hold the value alone or a whole solution."""
    if _BOX.search(inside):
        return _boxed(inside)
    text = normalised(inside)
    return _json_value(inside) or _brief(text, "stated") or value_of(inside) or text_value(text, "stated")


def _opening_verdict(text: str) -> re.Match[str] | None:
    """Matches an opening yes or no, as in "No, it is 17 times 23"."""
    word = re.match(r"\W*(\w+)\**[,.!、。]", text)
    return word if word and word[1].casefold() in YES_OR_NO else None


def _verdict_value(word: re.Match[str], how: How) -> Value | None:
    return None if _IS_NO_VERDICT.match(word.string, word.end()) else brief_value(word[1], how)


def _json_value(answer: str) -> Value | None:
    text = answer
    if not answer.startswith(("[", "{")):
        fenced = _FENCED.findall(answer[-_ENDING:])
        if len(fenced) != 1:
            return None
        text = fenced[0]
    try:
        data = json.loads(text, parse_float=_whole_if_it_can_be)
    except (ValueError, RecursionError):
        return None
    shown = json.dumps(data, ensure_ascii=False)
    as_maths = brief_value(shown, "JSON") if isinstance(data, list) else None  # [1, 9] may be an interval
    latex = as_maths.latex if as_maths else None
    key = json.dumps(data, ensure_ascii=False, sort_keys=True)
    return Value(shown, "JSON", key, latex, answer_field=_answer_field(data))


def _answer_field(data: object) -> Value | None:
    """Returns the value of a JSON object's `answer`, if that is a text, a number or a boolean."""
    if not isinstance(data, dict):
        return None
    fields = {name.casefold(): entry for name, entry in data.items()}
    for name in _ANSWER_FIELDS:
        if isinstance(fields.get(name), str | int | float):
            text = str(fields[name]).strip()
            return _tagged(text) if len(text) <= _ENDING else None
    return None


def _stated_after_fence(answer: str, cut_off: bool) -> Value | None:
    """Returns a box, or a stated number or choice, that follows fenced JSON. The JSON was then only a step."""
    if answer.startswith(("[", "{")):
        return None
    value = value_of(answer.rpartition("```")[2], cut_off)
    if value is None:
        return None
    is_stated = value.how == "stated" and (value.latex is not None or value.is_choice)
    return value if is_stated or value.how == "boxed" else None


def _whole_if_it_can_be(digits: str) -> float:
    number = float(digits)
    return int(number) if number.is_integer() else number


def _boxed(text: str) -> Value | None:
    r"""Returns the value of the last `\boxed{}`, joined with any boxes listed with it, as in "2 and 3"."""
    boxes = list(_boxes(text))
    if boxes[-1].inside is None:
        return None
    parts = [boxes.pop()]
    while boxes:
        between = text[boxes[-1].end : parts[0].start]
        if _PARTS_TWO_BOXES.search(between) or not _JOINS_TWO_BOXES.search(normalised(between)):
            break
        parts.insert(0, boxes.pop())
    insides = dict.fromkeys(normalised(part.inside).strip() for part in parts if part.inside)
    return enclosed_value(", ".join(insides), "boxed")


def _boxed_or_chosen(text: str) -> Value | None:
    """Returns the boxed value, or the choice that is stated after the box, as in "The answer is (E)"."""
    boxed = _boxed(text)
    after = text[[*_BOX.finditer(text)][-1].end() :]
    statement = _last_statement(after)
    if statement is None:
        return boxed
    sentence = _SENTENCE_END.split(normalised(after[statement.end() :]), maxsplit=1)[0]
    chosen = brief_value(sentence, "stated")
    if chosen is None or not chosen.is_choice:
        return boxed
    return replace(chosen, option=boxed) if boxed and not boxed.is_choice else chosen


def _boxes(text: str) -> Iterator[_Box]:
    r"""Yields each `\boxed{}` in the text. Of nested boxes, yields only the inner one."""
    openers = list(_BOX.finditer(text))
    limits = [*(opener.start() for opener in openers[1:]), len(text)]
    for opener, limit in zip(openers, limits, strict=True):
        depth = 1
        for brace in re.finditer("[{}]", text[opener.end() : limit]):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                yield _Box(opener.start(), opener.end() + brace.end(), brace.string[: brace.start()])
                break
        if depth and limit == len(text):
            yield _Box(opener.start(), limit, None)


def _last_line(text: str) -> Value | None:
    """Returns the choice or number that stands alone in the last paragraph, or None."""
    before, gap, line = text.rpartition("\n\n")
    value = brief_value(line, "last line") if gap and len(line) <= _LONGEST_LAST_LINE else None
    if value is None or not value.is_choice or _STATEMENT.search(line):
        return value if NUMBER.fullmatch(bare(line)) else None
    ends_a_list = value.in_full and re.search(r"^\W*[A-J][).:] ", before, re.MULTILINE)
    return None if ends_a_list else value


def _from_prose(text: str) -> Value | None:
    """Returns the value of an answer in prose, or None. Only the first and the last sentence are trusted."""
    sentences = _sentences(text)
    if not sentences or text.endswith(("?", "```")):
        return None
    if len(sentences) > 1 and _IS_A_CHECK.search(sentences[-1]):  # its number is not the result
        return _bold(text, sentences[:1])
    last = bare(sentences[-1])
    value = _bold(text, sentences) or _closing_number(last)
    if value is None and (len(sentences) == 1 or _IS_A_CONCLUSION.match(last)):
        without_reason = re.sub(r"(?<=[^\W\d])(?<!\bis)(?<!\bare): \D.*", "", last)
        value = _only_number(without_reason)
    return value


def _sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if re.search(r"\w", sentence)]


def _bold(text: str, sentences: list[str]) -> Value | None:
    """Returns the last sentence's only bold value, or else the answer's only one if it is in the first sentence."""
    bold = [each for each in _BOLD.findall(text) if not each.endswith(":")]
    in_last = [each for each in bold if f"**{each}" in sentences[-1]]
    for candidates, sentence in (in_last, sentences[-1]), (bold, sentences[0]):
        value = _the_one(_brief(each, "bold") for each in candidates)
        if value and f"**{candidates[0]}" in sentence:
            before = sentence.partition("**")[0]
            is_heading = not re.search(r"\w", before) and len(sentences) > 1 and value.latex is None
            if not (is_heading or DOUBT.search(before)):
                return value
    return None


def _closing_number(sentence: str) -> Value | None:
    """Returns the number that ends a sentence as its result, as in "1 plus 2 is 3"."""
    numbers = _numbers_asserted(sentence)
    if not numbers:
        return None
    before = sentence[: numbers[-1].start()]
    after = sentence[numbers[-1].end() :]
    is_result = _LEADS_TO_RESULT.search(before) and not _SEVERAL_RESULTS.search(before)
    return number_value(numbers[-1], "closing number") if is_result and is_label(after) else None


def _only_number(sentence: str) -> Value | None:
    """Returns a sentence's only number, as in "There are 3 of them". A subject, as in "3 is odd", does not count."""
    numbers = _numbers_asserted(sentence)
    if not numbers:
        return None
    before = sentence[: numbers[-1].start()]
    after = sentence[numbers[-1].end() :]
    is_counted = re.match(rf"[ %{UNSPACED}{HANGUL}]|$", after) and not re.match(" (?:is|was) | ?[是为は]", after)
    if not is_counted or _IS_BESIDE_THE_POINT.search(before):
        return None
    return _the_one(number_value(found, "only number") for found in numbers)


def _numbers_asserted(sentence: str) -> list[re.Match[str]]:
    """Returns the numbers in a sentence, or [] if the sentence denies, compares or asks."""
    return [] if DOUBT.search(sentence) else list(_NUMBER_IN_PROSE.finditer(sentence))


def _the_one(values: Iterable[Value | None]) -> Value | None:
    first, *others = [*values] or [None]
    return first if first and all(other and other.equals(first) for other in others) else None
