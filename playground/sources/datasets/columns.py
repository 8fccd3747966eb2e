"""The responses in a row of a dataset, told by the names of its columns."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from playground import limits
from playground.sources.exchanges.gather import read_responses
from playground.sources.paste.classify import read_paste
from playground.sources.paste.scan import FIELD_OF_A_RESPONSE, Found
from playground.sources.suggest import markers_in_use
from playground.trace import ServerReply, Trace

Row = dict[str, Any]
Response = Trace | ValueError

# Only a server's protocol has these.
_WIRE_FIELDS = {"object", "done", "meta_info", "stop_type", "id_slot", "delta", "role", "token_ids", "output_ids"}
_CONVERSATIONS = ("messages", "conversations", "conversation", "input", "prompt")
_QUESTIONS = ("prompt", "problem", "question", "instruction", "query", "input")
_OUTPUTS = (
    *("generations", "generation", "responses", "response", "completions", "completion", "outputs", "output"),
    *("generated_solution", "model_response", "model_output"),
)
_PREFERENCES = ("chosen", "rejected")
_ANSWERS = ("solution", "attempt", "response", "answer", "output", "content")
_REASONING = re.compile(r"(\w+_)??(?:reasoning|thinking|thought|cot)(?:_(?:content|trace|trajectory|text))?")
_MODELS = ("model", "model_name", "generator")
_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "bot": "assistant"}
_DATA = re.compile(r"\s*(?:[\[{]|data:|event:|[A-Z]\w*\()")
_SWITCHES = {"on", "off", "low", "medium", "high"}  # a column named `reasoning` may hold a setting


class _Columns(NamedTuple):
    """Those of a row's columns that may hold each thing, the likeliest first."""

    conversations: list[str]
    questions: list[str]
    outputs: list[str]
    preferences: list[str]
    splits: list[tuple[str, str]]  # reasoning, and its answer
    others: list[str]
    models: list[str]


def row_responses(value: object) -> list[Response]:
    """Empty where the value is no row of a dataset, and so may be in a server's protocol."""
    row = {"messages": value} if isinstance(value, list) and _asks(_messages(value)) else value
    if not isinstance(row, dict) or not _WIRE_FIELDS.isdisjoint(row) or _is_list_of(dict, row.get("choices")):
        return []
    columns = _columns(tuple(row))
    if any(isinstance(row[name], dict) for name in columns.outputs):  # a log's record of a request and its response
        return []
    model = next((row[name] for name in columns.models if isinstance(row[name], str)), None)
    tools = _decoded(row.get("tools"))
    responses: list[Response] = []
    for response in _responses(row, columns):
        if len(responses) == limits.ROW_RESPONSES:
            return [ValueError(f"The row has more than the limit of {limits.ROW_RESPONSES:,} responses.")]
        responses.append(response)
        if isinstance(response, Trace):
            response.model = response.model or model
            response.tools = tools if _is_list_of(dict, tools) else None
    return responses


@lru_cache(maxsize=16)
def _columns(names: tuple[str, ...]) -> _Columns:
    spelled = {name.lower(): name for name in names}

    def named(*wanted: str) -> list[str]:
        return [spelled[name] for name in wanted if name in spelled]

    thoughts = [found for name in spelled if (found := _REASONING.fullmatch(name))]
    answers = [named(*(f"{found[1] or ''}{end}" for end in _ANSWERS)) or named(*_ANSWERS) for found in thoughts]
    splits = [(spelled[found[0]], answer[0]) for found, answer in zip(thoughts, answers, strict=True) if answer]
    others = [name for lowered, name in spelled.items() if not re.search(f"system|{'|'.join(_QUESTIONS)}", lowered)]
    conversations, questions, outputs = named(*_CONVERSATIONS), named(*_QUESTIONS), named(*_OUTPUTS)
    return _Columns(conversations, questions, outputs, named(*_PREFERENCES), splits, others, named(*_MODELS))


def _responses(row: Row, columns: _Columns) -> Iterator[Response]:
    """A dataset often has one output in several forms. The first of these that a row holds is the most complete."""
    talk, messages = next(
        ((name, found) for name in columns.conversations if (found := _messages(row[name]))), ("", [])
    )
    if not messages:
        question = next((row[name] for name in columns.questions if isinstance(row[name], str)), None)
        messages = [] if question is None else [{"role": "user", "content": question}]
    is_answered = bool(messages) and messages[-1]["role"] == "assistant"
    asked = messages[:-1] if is_answered else messages
    outputs = [name for name in columns.outputs if isinstance(row[name], str) or _is_list_of(str, row[name])]
    marked = [name for name in columns.others if isinstance(row[name], str) and markers_in_use().search(row[name])]

    if lists := [name for name in outputs if isinstance(row[name], list)]:
        yield from _generations(row, lists[0], asked)
    elif len(columns.preferences) == len(_PREFERENCES):
        for name in columns.preferences:
            turns = _messages(row[name]) or [{"role": "assistant", "content": row[name]}]
            yield _titled(_turn(turns[-1], turns[:-1] or asked, name), name)
    elif is_answered:
        yield from _turns(messages, talk)
    elif splits := [pair for pair in columns.splits if messages and _is_thought(row[pair[0]])]:
        for reasoning, answer in splits:
            yield _titled(_split(row, reasoning, answer, asked), reasoning if splits[1:] else None)
    else:
        names = [name for name in outputs if name in marked][:1] or (marked if messages else []) or outputs[:1]
        for name in names:
            yield _titled(_output(row[name], name, asked, row.get("finish_reason")), name if names[1:] else None)


def _generations(row: Row, column: str, asked: list[Row]) -> Iterator[Response]:
    texts, reasons = row[column], row.get("finish_reasons")
    reasons = reasons if isinstance(reasons, list) and len(reasons) == len(texts) else [None] * len(texts)
    for number, (text, reason) in enumerate(zip(texts, reasons, strict=True), 1):
        yield _titled(_output(text, column, asked, reason), f"generation {number}" if len(texts) > 1 else None)


def _turns(messages: list[Row], column: str) -> Iterator[Response]:
    places = [place for place, message in enumerate(messages) if message["role"] == "assistant"]
    for number, place in enumerate(places, 1):
        yield _titled(_turn(messages[place], messages[:place], column), f"turn {number}" if len(places) > 1 else None)


def _turn(message: Row, asked: list[Row], column: str) -> Response:
    """Content alone is the raw output. With a field for reasoning or calls, it is read as a server's message is."""
    extras = (field for name, field in message.items() if re.search("reasoning|thinking|call", name))
    if isinstance(message.get("content"), str) and not any(extras):
        return _output(message["content"], column, asked, None)
    _, response = next(read_responses([Found(1, {"content": None} | message)]))
    return _from_column(response, column, asked)


def _output(text: str, column: str, asked: list[Row], finish_reason: object) -> Response:
    if _DATA.match(text) and FIELD_OF_A_RESPONSE.search(text):  # a whole response, kept as text
        try:
            return _from_column(read_paste(text)[0], column, asked)
        except ValueError as error:
            return error
    reason = finish_reason if isinstance(finish_reason, str) else None
    return Trace(untokenised_text=text, messages=asked, finish_reason=reason, note=_note(column))


def _split(row: Row, reasoning: str, answer: str, asked: list[Row]) -> Trace:
    server = ServerReply(reasoning=row[reasoning], content="" if row[answer] is None else str(row[answer]))
    reason = row["finish_reason"] if isinstance(row.get("finish_reason"), str) else None
    return Trace(server=server, messages=asked, finish_reason=reason, note=_note(reasoning, answer))


def _from_column(response: Response, column: str, asked: list[Row]) -> Response:
    if isinstance(response, Trace):
        response.messages, response.note = asked or response.messages, _note(column)
    return response


def _titled(response: Response, title: str | None) -> Response:
    if isinstance(response, Trace):
        response.title = title
    return response


def _note(*columns: str) -> str:
    return f"A dataset's {'columns' if columns[1:] else 'column'} {' and '.join(name[:60] for name in columns)}"


def _messages(value: object) -> list[Row]:
    """As OpenAI has them, also from ShareGPT's `from` and `value`. Parquet fills absent fields with null."""
    messages = []
    for turn in turns if _is_list_of(dict, turns := _decoded(value)) else ():
        message = {
            {"from": "role", "value": "content"}.get(k, k): field for k, field in turn.items() if field is not None
        }
        if not isinstance(role := message.get("role"), str):
            return []
        messages.append(message | {"role": _ROLES.get(role.lower(), role.lower())})
    return messages


def _asks(messages: list[Row]) -> bool:
    return any(message["role"] == "user" for message in messages)


def _is_thought(value: object) -> bool:
    return isinstance(value, str) and value not in _SWITCHES


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _decoded(value: object) -> Any:
    """A column of nested data is often kept as JSON text."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
