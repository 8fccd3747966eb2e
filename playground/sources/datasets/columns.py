"""The responses in a row of a dataset."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from playground import limits
from playground.errors import InputError
from playground.sources.datasets.conversation import as_messages
from playground.sources.datasets.output_column import (
    CONVERSATIONS,
    FINISH_REASONS,
    PREFERENCES,
    QUESTIONS,
    Choice,
    OutputColumn,
    Row,
    choose_outputs,
    is_output_name,
    is_whole_response,
    plain_name,
    without_nulls,
)
from playground.sources.exchanges.gather import read_responses
from playground.sources.exchanges.reply import finish_reason_of
from playground.sources.paste.literals import read_value
from playground.sources.paste.reading import read_paste
from playground.sources.paste.scan import Found
from playground.sources.protocols.errors import NoOutput
from playground.sources.protocols.message import REASONING_FIELDS
from playground.sources.protocols.update import at
from playground.sources.suggest import markers_in_use
from playground.trace import Ending, Output, Provenance, RecordedRequest, ServerReply, Trace, TraceBuilder

Response = Trace | ValueError

# These fields mark a row as a server's response, unless the row also has a question and an output.
_WIRE_FIELDS = {"object", "done", "meta_info", "stop_type", "id_slot", "delta", "role", "token_ids", "output_ids"}
_ONLY_IN_DATASETS = {"question", "problem", "instruction"}
_MODELS = ("model", "model_name", "generator")


class _Names(NamedTuple):
    """The columns of a row whose names suggest each kind of content, the likeliest first."""

    conversations: list[str]
    questions: list[str]
    outputs: list[str]
    preferences: list[str]
    models: list[str]
    spelled: dict[str, str]  # each column, by its plain name


class _Plan(NamedTuple):
    """How one row is read."""

    row: Row
    outputs: tuple[OutputColumn, ...]
    asked: list[Row]
    turns: list[Row] | None = None  # the conversation's messages, if the conversation is the row's output


def as_row(value: object) -> Row | None:
    """Returns the value as a dataset row, or None if it is not one, as with a server's response."""
    row = {"messages": value} if isinstance(value, list) and _asks(_messages(value)) else value
    if not isinstance(row, dict):
        return None
    if not _WIRE_FIELDS.isdisjoint(row) or _is_list_of(dict, row.get("choices")):
        is_rollout = not _ONLY_IN_DATASETS.isdisjoint(row) and any(
            isinstance(row[name], str) for name in _names(tuple(row)).outputs
        )
        return row if is_rollout else None
    is_record = any(isinstance(row[name], dict) for name in _names(tuple(row)).outputs)  # a logged request and response
    return None if is_record else row


def row_responses(value: object, choice: Choice | None = None) -> list[Response]:
    """Returns the responses in a row's columns, or [] if it has none.

    `choice` gives the dataset's output columns. For a row that lacks those columns, they are chosen afresh.
    """
    plan = _plan(value, choice)
    if plan is None:
        return []
    row = plan.row
    names = _names(tuple(row))
    model = next((row[name] for name in names.models if isinstance(row[name], str)), None)
    listed = _decoded(_field(row, "tools"))
    tools = listed if _is_list_of(dict, listed) else None
    responses: list[Response] = []
    for response in _responses(plan):
        if len(responses) == limits.ROW_RESPONSES:
            return [InputError(f"The row has more than the limit of {limits.ROW_RESPONSES:,} responses.")]
        responses.append(response)
        if not isinstance(response, Trace):
            continue
        own_model = response.provenance.model or model or None
        if own_model != response.provenance.model:
            TraceBuilder(response).describe(model=own_model)
        if tools != response.request.tools:
            TraceBuilder(response).set_request(tools=tools)
    return responses


def columns_read(value: object, choice: Choice | None) -> list[str]:
    plan = _plan(value, choice)
    return [column for output in plan.outputs for column in reversed(output) if column] if plan else []


def turns_read(value: object, choice: Choice | None) -> list[Row]:
    """The messages of a row whose responses are the turns of its conversation. Empty for any other row."""
    plan = _plan(value, choice)
    return (plan.turns or []) if plan else []


def _plan(value: object, choice: Choice | None) -> _Plan | None:
    """Decides how to read a row. Where it holds one output in several forms, the most complete form is taken."""
    row = value if choice and choice.is_users and isinstance(value, dict) else as_row(value)
    if row is None:
        return None
    if choice is None or not (choice.is_users or _fits(choice, row)):
        choice = choose_outputs([row])
    names = _names(tuple(row))
    talk, messages = _conversation(row, names)
    is_answered = bool(messages) and messages[-1]["role"] == "assistant"
    asked = messages[:-1] if is_answered else messages
    values = [row.get(output.column) for output in choice.outputs]
    if choice.is_users or any(isinstance(each, list) for each in values):
        return _Plan(row, choice.outputs, asked)
    if len(names.preferences) == len(PREFERENCES):
        return _Plan(row, tuple(map(OutputColumn, names.preferences)), asked)
    # Beside a raw output, a conversation with no reasoning holds the reference answer.
    if is_answered and not (choice.has_markers and any(values) and not _shows_reasoning(messages)):
        return _Plan(row, (OutputColumn(talk),), asked, messages)
    return _Plan(row, choice.outputs, asked)


def _fits(choice: Choice, row: Row) -> bool:
    if not choice.outputs:  # the first rows showed no clear output column, and a single row will not either
        return bool(choice.offered) and all(column in row for column in choice.offered)
    return any(output.column in row or output.reasoning in row for output in choice.outputs)


@lru_cache(maxsize=16)
def _names(columns: tuple[str, ...]) -> _Names:
    spelled = {plain_name(str(column)): column for column in columns}

    def named(wanted: tuple[str, ...]) -> list[str]:
        return [spelled[name] for name in wanted if name in spelled]

    outputs = [column for name, column in spelled.items() if is_output_name(name)]
    return _Names(named(CONVERSATIONS), named(QUESTIONS), outputs, named(PREFERENCES), named(_MODELS), spelled)


def _field(row: Row, name: str) -> Any:
    return row.get(_names(tuple(row)).spelled.get(name, name))


def _finish_reason(row: Row) -> Any:
    """Returns the row's finish reason, or a list with a reason for each generation."""
    in_columns = (_field(row, name) for name in FINISH_REASONS)
    reason = next(filter(None, in_columns), None) or at(row, "details", "finish_reason")
    return reason or ("length" if _field(row, "truncated") is True else None)


def _responses(plan: _Plan) -> Iterator[Response]:
    if plan.turns:
        yield from _turns(plan.turns, plan.outputs[0].column)
        return
    for output in plan.outputs:
        for response in _in_column(plan.row, output, plan.asked):
            if isinstance(response, Trace) and len(plan.outputs) > 1:
                TraceBuilder(response).describe(
                    title=", ".join(filter(None, [output.reasoning or output.column, response.title]))
                )
            yield response


def _conversation(row: Row, names: _Names) -> tuple[str, list[Row]]:
    """Returns the conversation's column and its messages. A plain question becomes one user message."""
    for name in names.conversations:
        if messages := _messages(row[name]):
            return name, messages
    for name in names.questions:
        if isinstance(row[name], str):
            return name, [{"role": "user", "content": row[name]}]
    return "", []


def _shows_reasoning(messages: list[Row]) -> bool:
    replies = [message for message in messages if message["role"] == "assistant"]
    return any(_has_split_fields(reply) or markers_in_use().search(str(reply.get("content"))) for reply in replies)


def _in_column(row: Row, output: OutputColumn, asked: list[Row]) -> Iterator[Response]:
    column = output.column
    value: Any = row.get(column)
    if plain_name(column).endswith("s"):  # in a column of one answer, a JSON list is that answer
        value = _decoded(value)
    calls = _decoded(_field(row, "tool_calls"))
    value = without_nulls(value)
    if _is_list_of(str, value):
        yield from _generations(value, _decoded(_finish_reason(row)), column, asked)
    elif turns := _messages(value):
        if plain_name(column) in PREFERENCES:  # `chosen` and `rejected` differ only in their last turn
            yield _turn(turns[-1], turns[:-1] or asked, column)
        else:
            yield from _turns(turns if _asks(turns) else [*asked, *turns], column)
    elif isinstance(value, dict) and value is row[column]:
        yield _from_column(next(read_responses([Found(1, value)]), (1, _no_output(column)))[1], column, asked)
    elif output.reasoning or _is_list_of(dict, calls):
        yield _split(row, output, calls, asked)
    # such as a row of totals
    elif value in (None, []) or (value == "" and not any(turn.get("content") for turn in asked)):
        yield _no_output(column)
    else:
        yield _output(str(row[column]), column, asked, _finish_reason(row))


def _no_output(column: str) -> NoOutput:
    return NoOutput(f"The row has nothing in its column {column:.60}.")


def _generations(texts: list[str], reasons: object, column: str, asked: list[Row]) -> Iterator[Response]:
    listed = reasons if isinstance(reasons, list) else [reasons]
    if len(listed) != len(texts):
        listed = [None] * len(texts)
    for number, (text, reason) in enumerate(zip(texts, listed, strict=True), 1):
        yield _titled(_output(text, column, asked, reason), f"generation {number}" if len(texts) > 1 else None)


def _turns(messages: list[Row], column: str) -> Iterator[Response]:
    places = [place for place, message in enumerate(messages) if message["role"] == "assistant"]
    for number, place in enumerate(places, 1):
        yield _titled(_turn(messages[place], messages[:place], column), f"turn {number}" if len(places) > 1 else None)


def _turn(message: Row, asked: list[Row], column: str) -> Response:
    """Reads an assistant message: as a server's split if it has reasoning or call fields, or else as raw output."""
    if isinstance(message.get("content"), str) and not _has_split_fields(message):
        return _output(message["content"], column, asked, None)
    _, response = next(read_responses([Found(1, {"content": None} | message)]))
    return _from_column(response, column, asked)


def _has_split_fields(message: Row) -> bool:
    return any(field for name, field in message.items() if re.search("reasoning|thinking|call", name))


def _output(text: str, column: str, asked: list[Row], finish_reason: object) -> Response:
    if is_whole_response(text):
        try:
            return _from_column(read_paste(text)[0], column, asked)
        except InputError as error:
            return error
    return Trace(
        output=Output(untokenised_text=text),
        request=RecordedRequest(messages=asked),
        ending=Ending(finish_reason=_reason(finish_reason)),
        provenance=Provenance(note=_note(column)),
    )


def _split(row: Row, output: OutputColumn, calls: object, asked: list[Row]) -> Response:
    """Reads a row that keeps its reasoning or calls apart from its answer.

    A row with calls, or with a server's field names, is read as a server's message.
    """
    thought = row.get(output.reasoning or "")
    answer = row.get(output.column)
    answer = None if answer is None else str(answer)
    reason = _reason(_finish_reason(row))
    note = _note(*filter(None, [output.reasoning, output.column]))
    field = plain_name(output.reasoning or "")
    is_message = field in REASONING_FIELDS and plain_name(output.column) == "content"
    if is_message or _is_list_of(dict, calls):
        message = {"role": "assistant", "content": answer, "tool_calls": calls or None, "finish_reason": reason}
        if output.reasoning:
            message[field if field in REASONING_FIELDS else "reasoning"] = thought
        _, response = next(read_responses([Found(1, message)]))
        if isinstance(response, Trace):
            TraceBuilder(response).set_request(messages=asked)
            TraceBuilder(response).describe(note=note)
        return response
    if not isinstance(thought, str) or not thought:
        return _no_output(output.column) if answer is None else _output(answer, output.column, asked, reason)
    server = ServerReply(reasoning=thought, content=answer or "")
    return Trace(
        request=RecordedRequest(messages=asked),
        ending=Ending(finish_reason=reason),
        provenance=Provenance(note=note),
        server=server,
    )


def _reason(value: object) -> str | None:
    return finish_reason_of(value.strip()) if isinstance(value, str) else None


def _from_column(response: Response, column: str, asked: list[Row]) -> Response:
    if isinstance(response, Trace):
        TraceBuilder(response).set_request(messages=asked or response.request.messages)
        TraceBuilder(response).describe(note=_note(column))
    return response


def _titled(response: Response, title: str | None) -> Response:
    if isinstance(response, Trace) and title != response.title:
        TraceBuilder(response).describe(title=title)
    return response


def _note(*columns: str) -> str:
    return f"A dataset's {'columns' if columns[1:] else 'column'} {' and '.join(name[:60] for name in columns)}"


def _messages(value: object) -> list[Row]:
    turns = _decoded(value)
    return as_messages(turns) if _is_list_of(dict, turns) else []


def _asks(messages: list[Row]) -> bool:
    return any(message["role"] == "user" for message in messages)


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _decoded(value: object) -> Any:
    """Parses a cell that holds a list or object as JSON or as pandas prints it. Other values are returned as is."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(InputError):
            data, end = read_value(value)
            return value if value[end:].strip() else data
    return value
