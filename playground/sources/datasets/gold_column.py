"""Which column of a dataset holds the right answer, and that answer as text."""

import json
import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from playground import limits
from playground.errors import InputError
from playground.sources.datasets.output_column import (
    CONVERSATIONS,
    QUESTIONS,
    Choice,
    GoldColumn,
    is_output_name,
    is_reasoning_name,
    plain_name,
)
from playground.sources.paste.literals import read_value
from playground.trace import Trace, TraceBuilder

Fields = dict[str, Any]

# The names of a gold column, the likeliest first. A bare `answer` may also be what was taken out of the output.
_GOLD_NAMES = (
    re.compile(r"(?:gold(?:en)?|ground_?truth|gt|reference|ref|expected|target)s?"),
    re.compile(
        r"(?:gold(?:en)?|ground_?truth|gt|reference|ref|expected|target|correct|true|right)_?(?:final_)?"
        r"(?:answers?|label|letter|choice|option|value)|answer_?(?:key|gt|gold|ref|letter)"
    ),
    re.compile("answers?"),
    re.compile("final_answers?|answer_(?:idx|index)|label"),
    re.compile(r"(?:(?:gold|ground_truth|gt|reference|ref|expected)_)?solution|(?:gold|expected|reference)_output"),
    re.compile(r"(?:gold|ground_truth)_\w+"),
)
ANY_OF = "any_of"  # a gold answer with aliases is the JSON text {"any_of": ["NYC", "New York"]}
_SEVERAL_GOLDS = re.compile("answers|alias|golds|references|targets|truths")
_NO_NAME = re.compile(r"^\W*\d|[\\=]|^\W*[A-Za-z]\W*$")  # a number, a formula or an option's letter
_OPTIONS = ("choices", "options")
_SHORT_ANSWER = 100  # characters
_NAMES_ITS_RESULT = re.compile(r"\\boxed|\n#### |\nA: |answer is\b", re.IGNORECASE)
_OPTION_LINE = re.compile(r"^ ?\(?([A-Z])[).:] (.+)", re.MULTILINE)


def with_gold(choice: Choice, rows: Sequence[Fields]) -> Choice:
    """Returns `choice` with the gold column that `rows` show, if any, and the columns that a user could choose."""
    outputs = {column for output in choice.outputs for column in output}
    flat_rows = [flattened(row) for row in rows]
    names = dict.fromkeys(name for row in flat_rows for name in row if name not in outputs and _may_be_chosen(name))
    offered = [GoldColumn(name, _first_option(name, flat_rows)) for name in names if _texts(name, flat_rows)]
    found = [column for column in offered if _rank(column.name) is not None and _holds_gold(column, flat_rows, choice)]
    gold = min(found, key=lambda column: _rank(column.name) or 0, default=None)
    return choice._replace(gold=gold, golds_offered=tuple(offered))


def with_named_gold(choice: Choice | None, name: str | None) -> Choice | None:
    """Returns `choice` with the gold column that the user named. None keeps the detected column, and "" clears it."""
    if name is None:
        return choice
    choice = choice or Choice()
    if not name:
        return choice._replace(gold=None)
    fitting = [column for column in choice.golds_offered if plain_name(column.name) == plain_name(name)]
    if not fitting:
        names = ", ".join(other_columns(choice))
        others = f" These could be: {names:.400}." if names else ""
        raise InputError(f"There is no column {name:.60} that could hold gold answers.{others}")
    return choice._replace(gold=next((column for column in fitting if column.name == name), fitting[0]))


def gold_name(choice: Choice | None) -> str | None:
    return choice.gold.name if choice and choice.gold else None


def other_columns(choice: Choice | None) -> list[str]:
    """Returns the columns other than the question and the output. Any may hold the gold answer, or group the rows."""
    return [column.name for column in choice.golds_offered] if choice else []


def column_to_group_by(choice: Choice | None, name: str) -> str:
    """Returns `name` as the dataset spells it. Raises `InputError` if there is no such column to group by."""
    names = other_columns(choice)
    fitting = [each for each in (*names, *QUESTIONS) if plain_name(each) == plain_name(name)]
    if not fitting:
        others = ", ".join(["question", *names])
        raise InputError(f"There is no column {name:.60} to group by. These could be: {others:.400}.")
    return name if name in fitting else fitting[0]


def no_gold_error(dataset: str, choice: Choice | None, option: str) -> InputError:
    if choice is None:
        advice = "If it holds rows, remove the text around them."
        return InputError(f"{dataset} was read as separate responses, which have no gold answer. {advice}")
    if name := gold_name(choice):
        return InputError(f"{dataset} has no gold answer in the column {name:.60}. Name another with {option}.")
    names = ", ".join(other_columns(choice))
    advice = f" Name one with {option}: {names:.400}." if names else ""
    return InputError(f"{dataset} has no column that is clearly the gold answer.{advice}")


def attach_gold(responses: Sequence[object], row: object, choice: Choice | None) -> None:
    """Sets the row's gold answer on its traces. In a conversation, only the last turn gets it."""
    if choice is None or choice.gold is None or not isinstance(row, dict):
        return
    traces = [response for response in responses if isinstance(response, Trace)]
    gold = _gold_in(row, choice.gold) if traces else None
    if gold is None:
        return
    longest = max(len(trace.request.messages) for trace in traces)
    for trace in traces:
        if len(trace.request.messages) == longest:
            TraceBuilder(trace).set_request(gold=gold)


def _gold_in(row: Fields, column: GoldColumn) -> str | None:
    fields = flattened(row)
    aliases = _aliases(fields, column.name)
    gold = json.dumps({ANY_OF: aliases}, ensure_ascii=False) if aliases else _as_text(fields.get(column.name))
    if gold is None or len(gold) > limits.GOLD_CHARACTERS:
        return None
    options = _options(fields)
    if column.first_option is not None and gold.isdecimal() and len(gold) <= 2:
        gold = dict(enumerate(options, column.first_option)).get(int(gold), gold)
    return lettered(gold, options)


def _aliases(fields: Fields, name: str) -> list[str]:
    """Returns the cell's texts if they are names for one answer, and otherwise [].

    That takes a column named for several answers. Even there, two numbers may be the two roots of one equation.
    """
    if not _SEVERAL_GOLDS.search(plain_name(name)) or _options(fields):
        return []
    texts = texts_listed(fields.get(name))
    return texts if len([text for text in texts if _NO_NAME.search(text)]) <= 1 else []


def texts_listed(cell: object) -> list[str]:
    """Returns the entries of a list of several texts, and [] for anything else."""
    listed = _as_list(cell)
    return listed if len(listed) > 1 and all(isinstance(each, str) for each in listed) else []


def _as_list(cell: object) -> list[Any]:
    if isinstance(cell, str) and cell.startswith("["):  # as a CSV file holds a list
        try:
            listed, end = read_value(cell)
        except InputError:
            return []
        return listed if isinstance(listed, list) and not cell[end:].strip() else []
    return cell if isinstance(cell, list) else []


def flattened(row: Fields) -> Fields:
    """Flattens a row by one level, so that a nested field becomes a column such as `reward_model.ground_truth`."""
    flat: Fields = {}
    for name, value in row.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{inner}": field for inner, field in value.items()}
        else:
            flat[str(name)] = value
    return flat


def lettered(gold: str, options: dict[str, str]) -> str:
    """Gives "(B) Paris" for either "B" or "Paris", so that an answer may name the letter or the option."""
    letter = gold.strip("() .").upper()
    if letter not in options:
        matching = [each for each, option in options.items() if option.casefold() == gold.casefold()]
        if len(matching) != 1:
            return gold
        letter = matching[0]
    return f"({letter}) {options[letter]}".strip()


def options_in(question: str) -> dict[str, str]:
    """Returns the options that a question lists one to a line, by letter. Of several lists, takes the last."""
    options: dict[str, str] = {}
    for letter, option in _OPTION_LINE.findall(question):
        if letter == "A":
            options = {}
        if ascii_uppercase.index(letter) == len(options):
            options[letter] = option.strip()
    return options if len(options) > 1 else {}


def _options(fields: Fields) -> dict[str, str]:
    """Returns the row's multiple-choice options, by letter."""
    listed = _as_list(next((fields[name] for name in (*_OPTIONS, "choices.text") if name in fields), None))
    if not listed or not all(isinstance(each, str | int | float) for each in listed):
        return {}
    texts = [" ".join(str(each).split()) for each in listed]
    return options_in("\n".join(texts)) or dict(zip(ascii_uppercase, texts, strict=False))


def _first_option(name: str, rows: list[Fields]) -> int | None:
    """Returns the number of option A, 0 or 1, if the column gives the right option by number. Otherwise None."""
    texts = _texts(name, rows)
    if not all(text.isdecimal() and len(text) <= 2 for text in texts):
        return None
    options = [_options(row) for row in rows if _as_text(row.get(name)) is not None]
    are_options_themselves = all(text in own.values() for text, own in zip(texts, options, strict=True))
    if are_options_themselves or not all(options):
        return None
    for first in (0, 1):
        if all(0 <= int(text) - first < len(own) for text, own in zip(texts, options, strict=True)):
            return first
    return None


def _may_be_chosen(name: str) -> bool:
    return plain_name(name) not in (*QUESTIONS, *CONVERSATIONS, *_OPTIONS)


def _rank(name: str) -> int | None:
    """Returns the index of the first of `_GOLD_NAMES` that the name matches, or None.

    A nested field is matched by its inner name. Fields inside the model's output or reasoning never match.
    """
    outer, _, inner = name.rpartition(".")
    if is_output_name(outer) or is_reasoning_name(outer):
        return None
    return next((rank for rank, names in enumerate(_GOLD_NAMES) if names.fullmatch(plain_name(inner))), None)


def _holds_gold(column: GoldColumn, rows: list[Fields], choice: Choice) -> bool:
    r"""Whether most of a column's texts look like gold answers: short, or with a marked result such as `\boxed`.

    A `label` column of scores does not count, nor does a copy of the model's own answer.
    """
    texts = _texts(column.name, rows)
    is_score = {text.casefold() for text in texts} <= {"0", "1", "0.0", "1.0", "-1", "true", "false"}
    if is_score and plain_name(column.name) == "label" and column.first_option is None:
        return False
    usable = 0
    for row in rows:
        text = _as_text(row.get(column.name))
        if text is None:
            continue
        is_short = min(map(len, _aliases(row, column.name) or [text])) <= _SHORT_ANSWER
        is_copy = " " in text and any(str(row.get(each.column)).rstrip().endswith(text) for each in choice.outputs)
        if (is_short or _NAMES_ITS_RESULT.search(text)) and not is_copy:
            usable += 1
    return 2 * usable > len(texts)


def _texts(name: str, rows: list[Fields]) -> list[str]:
    return [text for text in (_as_text(row.get(name)) for row in rows) if text is not None]


def _as_text(value: object) -> str | None:
    """Returns a cell's value as text, or None for an empty cell."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False, default=str) if value else None
    if value is None or isinstance(value, dict) or value != value:  # only NaN differs from itself
        return None
    return str(value).strip() or None
