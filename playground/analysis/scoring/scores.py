"""One response's score, and its row with that score added."""

import json
import zlib
from hashlib import blake2b
from typing import Any, NamedTuple

from playground.analysis.thought.grading import Grade, Graded
from playground.sources.conversations.history import question_of
from playground.sources.datasets.gold_column import Fields, flattened
from playground.sources.datasets.output_column import QUESTIONS
from playground.trace import Trace

_QUESTION_IDS = ("question_id", "problem_id", "task_id", "id")
_GROUP_CHARACTERS = 200


class Score(NamedTuple):
    grade: Grade
    value: str | None  # None if unanswered
    gold: str
    question: str  # a hash that is the same in all the rollouts of one question
    length: int  # of its reasoning
    group: str | None = None  # its entry in the column that rows are grouped by
    is_undecided: bool = False  # as in `Graded`


def score_of(trace: Trace, result: Graded, fields: Fields, line: int, length: int, by: str | None) -> Score:
    identity = next((fields[name] for name in _QUESTION_IDS if name in fields), line)
    asked = question_of(trace) or trace.prompt.text or identity
    words = " ".join(f"{asked} \0 {trace.gold}".split())  # a spreadsheet may add or change spaces
    question = blake2b(words.encode(errors="replace"), digest_size=8).hexdigest()
    value = result.value.text if result.value else None
    group = None if by is None else _group(trace, fields, by)
    return Score(result.grade, value, result.gold.text, question, length, group, result.is_undecided)


def own_fields(record: object, place: int, responses: int) -> Fields:
    """Returns the row's columns for response number `place`.

    A list with an entry for each response gives that entry.
    """
    if not isinstance(record, dict):
        return {}
    if responses == 1:
        return record
    return {name: value[place] if _is_per_response(name, value, responses) else value for name, value in record.items()}


def scored_row(fields: Fields, line: int, title: str | None, score: Score | None) -> Fields:
    """Returns the row with the score's columns added.

    A source column with a clashing name gets the prefix `source_`.
    """
    added: dict[str, Any] = {"line": line}
    if title:
        added["part"] = title
    added["grade"] = score and score.grade
    added["final_answer"] = score and score.value
    added["gold"] = score and score.gold
    added["reasoning_length"] = score and score.length
    kept = {}
    for name, value in fields.items():
        free_name = name
        while free_name in added or (free_name != name and free_name in fields):
            free_name = f"source_{free_name}"
        kept[free_name] = value
    return added | kept


def _is_per_response(name: str, value: object, responses: int) -> bool:
    is_about_the_question = name in ("choices", "options", "messages", "conversations", "prompt", "tools")
    return isinstance(value, list) and len(value) == responses and not is_about_the_question


def _group(trace: Trace, fields: Fields, by: str) -> str:
    value = fields[by] if by in fields else flattened(fields).get(by)
    if value is None and by in QUESTIONS:  # "question" works whatever the question's column is called
        value = question_of(trace)
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if value is None:
        return ""
    text = " ".join(value.split()) if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    data = text.encode(errors="replace")
    if len(text) <= _GROUP_CHARACTERS:
        return data.decode()
    # the hash tells apart long texts that begin alike
    return f"{data.decode()[:_GROUP_CHARACTERS]}… ({zlib.crc32(data):08x})"
