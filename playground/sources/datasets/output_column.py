"""Which columns of a dataset hold the model's output. Their contents count first, and then their names."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from playground.errors import InputError
from playground.sources.paste.structure import FIELD_OF_A_RESPONSE
from playground.sources.suggest import markers_in_use

Row = dict[str, Any]

CONVERSATIONS = ("messages", "conversations", "conversation", "input", "prompt")
QUESTIONS = ("prompt", "problem", "question", "instruction", "query", "input")
PREFERENCES = ("chosen", "rejected")
# The finish reason's columns, in order of preference. `stop_reason` is last because vLLM uses it for the stop string
# that matched.
FINISH_REASONS = ("finish_reason", "finish_reasons", "done_reason", "stop_reason")

_USUAL_OUTPUTS = (
    *("generations", "generation", "responses", "response", "completions", "completion", "outputs", "output"),
    *("generated_solution", "model_response", "model_output"),
)
# Matches names such as raw_response, output_text, model_answer and response_2, but not response_id.
_OUTPUT = re.compile(
    r"(?:\w+_)?(?:(?:response|output|generation|completion|rollout|prediction|pred|reply)s?"
    r"|(?:model|llm|generated|predicted)_(?:answer|solution|text))(?:_(?:text|raw|[ab]|\d+))?"
)
_MODELS_OWN = re.compile(r"(?:model|llm|generated|predicted)_")
_GOLD = re.compile(r"(?:^|_)(?:gold|golden|reference|ref|target|expected|correct|truth|gt|label|human)(?:_|$)")
_ASKING = re.compile(f"system|{'|'.join(QUESTIONS)}")
_REASONING = re.compile(r"(\w+_)??(?:reasoning|thinking|thought|cot)(?:_(?:content|trace|trajectory|text))?")
_BESIDE_REASONING = ("solution", "attempt", "response", "answer", "output", "content")
_OFTEN_GOLD = ("answer", "solution")
_FACTS = ("id", "model", "model_name", "generator", *FINISH_REASONS, "tools", "tool_calls")
_SWITCHES = {"on", "off", "low", "medium", "high"}  # a column named `reasoning` may hold a setting
_SENTENCE = re.compile(r"\w \w+ \S+[.!?](?:\s|$)")
_DATA = re.compile(r"\s*(?:[\[{]|data:|event:|[A-Z]\w*\()")
_TURNS = re.compile(r"""\s*\[\s*\{\s*["'](?:role|content|from)["']""")


class OutputColumn(NamedTuple):
    column: str
    reasoning: str | None = None  # the column of its reasoning, where the two are kept apart


class GoldColumn(NamedTuple):
    name: str
    first_option: int | None = None  # where it gives the right option by its number: the number of option A


class Choice(NamedTuple):
    """Which columns hold a dataset's outputs and gold answers.

    With no `outputs`, a row may still hold a conversation or a server's response.
    """

    outputs: tuple[OutputColumn, ...] = ()
    offered: tuple[str, ...] = ()  # the columns that a user could choose instead
    has_markers: bool = False
    is_users: bool = False
    gold: GoldColumn | None = None  # gold_column.py fills in these two
    golds_offered: tuple[GoldColumn, ...] = ()


class UnclearColumn(InputError):
    """The output column is unclear or unknown. The user is asked to pick one of `columns`."""

    def __init__(self, message: str, columns: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.columns = columns


def choose_outputs(rows: Sequence[Row], wanted: str | None = None) -> Choice:
    """Chooses the output columns from a dataset's first rows. `wanted` is the column that the user named."""
    columns = _Columns(rows)
    offered = tuple(columns.texts | columns.conversations)
    if wanted is not None:
        return Choice((columns.as_named(wanted, offered),), offered, is_users=True)
    if marked := columns.marked():
        return Choice(tuple(map(OutputColumn, marked)), offered, has_markers=True)
    return Choice(columns.by_name(), offered)


@lru_cache(maxsize=256)
def plain_name(column: str) -> str:
    """Normalises a column's name: "Raw response" becomes "raw_response"."""
    return re.sub(r"[\s.-]+", "_", column.strip().lower())


def is_known_name(column: str) -> bool:
    name = plain_name(column)
    return name in (*CONVERSATIONS, *QUESTIONS, *PREFERENCES) or is_output_name(name) or is_reasoning_name(name)


def is_output_name(column: str) -> bool:
    name = plain_name(column)
    return bool(_OUTPUT.fullmatch(name)) and not _GOLD.search(name)


def is_reasoning_name(column: str) -> bool:
    return bool(_REASONING.fullmatch(plain_name(column)))


def is_whole_response(text: str) -> bool:
    return bool(_DATA.match(text) and FIELD_OF_A_RESPONSE.search(text))


def without_nulls(value: Any) -> Any:
    """In a list of texts, replaces each null with an empty text. A generation that failed is often saved as null."""
    if isinstance(value, list) and all(isinstance(item, str | None) for item in value):
        return [item or "" for item in value]
    return value


def _has_marked_text(text: str) -> bool:
    """Whether text follows a marker. That tells an output from a rendered prompt, whose markers are at its end."""
    marker = markers_in_use().search(text)
    return marker is not None and bool(markers_in_use().sub("", text[marker.end() :]).strip())


class _Columns:
    def __init__(self, rows: Sequence[Row]) -> None:
        self._spelled = {plain_name(column): column for row in rows for column in row}
        self._has_question = any(name in self._spelled for name in (*QUESTIONS, *CONVERSATIONS))
        self.texts: dict[str, list[str]] = {}  # every text of each column that could be an output
        self.conversations: dict[str, list[str]] = {}
        self._lists: set[str] = set()
        for row in rows:
            for column, value in row.items():
                self._add(column, value)

    def _add(self, column: str, value: Any) -> None:
        name = plain_name(column)
        items = without_nulls(value) if isinstance(value, list) else [value]
        if name in _FACTS or not items:
            return
        is_turns = isinstance(value, list) and isinstance(items[0], dict) and bool(items[0].keys() & {"role", "from"})
        if is_turns or (isinstance(value, str) and _TURNS.match(value)):
            self.conversations[column] = []
        elif all(isinstance(item, str) for item in items) and (is_output_name(name) or not _ASKING.search(name)):
            self.texts.setdefault(column, []).extend(items)
            if isinstance(value, list):
                self._lists.add(column)

    def as_named(self, wanted: str, offered: tuple[str, ...]) -> OutputColumn:
        column = wanted if wanted in offered else self._spelled.get(plain_name(wanted))
        if column is None:
            names = ", ".join(self._spelled.values())
            raise UnclearColumn(f"There is no column {wanted:.60}. The columns are {names:.400}.", offered)
        if column in self.marked() or column not in self.texts:
            return OutputColumn(column)
        return self._with_its_reasoning(column)

    def marked(self) -> list[str]:
        """Returns the output columns that hold reasoning markers. These are raw outputs, the most complete form."""
        taken = {column for pair in self._pairs() if not self._may_be_gold(pair) for column in pair}
        marked = [
            column
            for column, texts in self.texts.items()
            if column not in taken and self._may_be_raw(column) and any(map(_has_marked_text, texts))
        ]
        marked = [column for column in marked if not self._is_worked_reference(column)]
        named = [column for column in marked if is_output_name(column)]
        if self._lists.isdisjoint(named):  # beside `model_response`, `response` is a training target
            named = [column for column in named if _MODELS_OWN.match(plain_name(column))] or named
        return self._usual(named)[:1] or named or marked

    def _is_worked_reference(self, column: str) -> bool:
        """Whether the column is a reference `solution` or `answer`, which has markers too if it was distilled.

        It counts as one if another column is named as an output and this column does not contain that output.
        """
        return plain_name(column) in _OFTEN_GOLD and any(
            is_output_name(other) and not self._holds(column, other) for other in self.texts
        )

    def by_name(self) -> tuple[OutputColumn, ...]:
        named = [column for column in self.texts if is_output_name(column) and self._may_be_raw(column)]
        if lists := [column for column in self._usual(named) if column in self._lists]:
            return (OutputColumn(lists[0]),)
        pairs = self._pairs()
        if pairs and not any(map(self._may_be_gold, pairs)):
            return tuple(pairs)
        if not named and pairs and pairs[0].reasoning:
            named = [column for column in self._beside(pairs[0]) if self._holds(column, pairs[0].reasoning)]
        fullest = [column for column in named if all(self._holds(column, other) for other in named)]
        if not fullest:
            return ()
        return (self._with_its_reasoning((self._usual(fullest) or fullest)[0]),)

    def _with_its_reasoning(self, column: str) -> OutputColumn:
        """Pairs an output column with its reasoning column, unless it is raw or already contains the reasoning."""
        pairs = self._pairs()
        own = [pair for pair in pairs if pair.column == column]
        thought = next((pair.reasoning for pair in own or pairs), None)
        if thought is None or "raw" in plain_name(column) or (not own and self._holds(column, thought)):
            return OutputColumn(column)
        return OutputColumn(column, thought)

    def _may_be_raw(self, column: str) -> bool:
        """Whether the column could hold raw output.

        In rows with no question, its name must say so: it might be a field of a server's response or of a log record.
        """
        name = plain_name(column)
        if name in _USUAL_OUTPUTS:
            return True
        if name in PREFERENCES or _GOLD.search(name):
            return False
        return self._has_question or (is_output_name(name) and not any(map(is_whole_response, self.texts[column])))

    def _pairs(self) -> list[OutputColumn]:
        """Each column of reasoning, with the column of its answer."""
        pairs = []
        for name, column in self._spelled.items() if self._has_question else ():
            found = _REASONING.fullmatch(name)
            if found and not _GOLD.search(name) and set(self.texts.get(column, ())) - _SWITCHES:
                with_prefix = [f"{found[1]}{end}" for end in _BESIDE_REASONING] if found[1] else []
                likeliest = sorted(_BESIDE_REASONING, key=lambda end: end in _OFTEN_GOLD)
                answers = [self._spelled[each] for each in (*with_prefix, *likeliest) if each in self._spelled]
                pairs += [OutputColumn(answer, column) for answer in answers[:1]]
        return pairs

    def _may_be_gold(self, pair: OutputColumn) -> bool:
        """Whether the pair's `answer` or `solution` may be gold, because another column could be the output."""
        if plain_name(pair.column) not in _OFTEN_GOLD:
            return False
        return any(
            is_output_name(column)
            or ("answer" in plain_name(column) and plain_name(pair.column) == "answer")
            or self._holds(column, pair.reasoning or column)
            or self._is_prose(column)
            for column in self._beside(pair)
        )

    def _is_prose(self, column: str) -> bool:
        """Whether the column mostly holds sentences, and not labels such as a row's source or subject."""
        texts = self.texts[column]
        return 2 * sum(bool(_SENTENCE.search(text)) for text in texts) > len(texts)

    def _beside(self, pair: OutputColumn) -> list[str]:
        return [column for column in self.texts if column not in pair and self._may_be_raw(column)]

    def _usual(self, columns: list[str]) -> list[str]:
        usual = [column for column in columns if plain_name(column) in _USUAL_OUTPUTS]
        return sorted(usual, key=lambda column: (column not in self._lists, _USUAL_OUTPUTS.index(plain_name(column))))

    def _holds(self, column: str, other: str) -> bool:
        """Whether, in most rows, the text of `column` contains the text of `other`, as an output does its answer."""
        if column == other:
            return True
        pairs = list(zip(self.texts[column], self.texts[other], strict=False))
        return 2 * sum(part.strip() in whole for whole, part in pairs if part.strip()) > len(pairs)
