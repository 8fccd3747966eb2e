"""What every adapter makes: an `Update` is one choice of a response, or of an event in a stream."""

import json
import math
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from playground.trace.unread import Unread
from playground.trace.values import Whole

Fields = dict[str, Any]
UpdateField = Literal["reasoning", "content", "tool_calls"]
CLASS = "__class__"  # the key that holds the name of an object that was printed or passed

_SPELLED_ID = re.compile(r"token_id:(\d{1,9})", re.ASCII)


class Excerpt(Fields):
    """An object of which the copy shows only some fields, so one that is missing may have been there."""


class _Wire(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Logprob(_Wire):
    id: Whole | None = None
    token: str | None = None
    bytes: list[Annotated[int, Field(ge=0, le=255)]] | None = None
    logprob: float | None = None
    top_logprobs: list["Logprob"] | None = None

    @property
    def token_id(self) -> int | None:
        spelled = _SPELLED_ID.fullmatch(self.token or "")
        return int(spelled[1]) if spelled else self.id

    @property
    def probability(self) -> float | None:
        return None if self.logprob is None or math.isnan(self.logprob) else math.exp(min(self.logprob, 0))


def _json_text(arguments: object) -> object:
    return json.dumps(arguments, ensure_ascii=False, default=str) if isinstance(arguments, dict | list) else arguments


def _text_or_none(value: object) -> str | None:
    return str(value) if isinstance(value, str | int) else None


class CallPart(_Wire):
    """A whole call, or the part of one that an event brings."""

    index: int | None = None
    id: Annotated[str | None, BeforeValidator(_text_or_none)] = None
    name: str | None = None
    arguments: Annotated[str | None, BeforeValidator(_json_text)] = None
    may_lack_arguments: bool = False  # if none follow, the protocol means a call that takes none
    is_free_text: bool = False  # as a custom tool takes. It is shown as one argument
    may_be_servers: bool = False  # unless it goes on with an open call, it is for a tool that the server runs


class Update(_Wire):
    """Adapters pass on what they find unchecked: a value of the wrong type is refused here, by its name."""

    protocol: str | None = None
    api: Literal["chat", "completion"] = "chat"
    engine: str | None = None
    response_id: str | int | None = None
    index: int = 0
    model: str | None = None

    partial: bool = False  # it is an event of a stream
    opens: bool = False  # it is the first
    may_open: bool = False  # it may be the first, or the only one: nothing in it tells
    closes: bool = False  # it is the last
    # What it may say again: the output so far, a part that has just ended, or the whole output.
    repeats: Literal["so_far", "part", "whole"] | None = None
    new_paragraph: Literal["reasoning", "content"] | None = None

    reasoning: str = ""
    content: str = ""
    tool_calls: tuple[CallPart, ...] = ()
    # Where the protocol has blocks: the field of each in turn, and how many characters or calls of it that block has.
    order: tuple[tuple[UpdateField, int], ...] = ()
    reasoning_field: str | None = None
    empty_fields: tuple[str, ...] = ()
    has_content_field: bool = True
    unseen_fields: tuple[UpdateField, ...] = ()  # those that an excerpt of a message does not show

    token_ids: list[Whole] | None = None
    logprobs: tuple[Logprob, ...] = ()
    token_total: int | None = None
    prompt_total: int | None = None
    reasoning_total: int | None = None
    token_limit: int | None = None
    prompt: str | None = None
    prompt_ids: list[Whole] | None = None

    finish_reason: str | None = None  # as the protocol spells it; `Adapter.finish_reasons` translates it
    stop_reason: str | int | None = None
    error: str | None = None
    remarks: tuple[str, ...] = ()
    unread: tuple[Unread, ...] = ()


def blocks_of(update: Update) -> list[tuple[UpdateField, Any]]:
    """Its text and its calls, as they came. A field that came beside the blocks stands where a message has it."""
    usual: list[tuple[UpdateField, Any]] = [
        ("reasoning", update.reasoning),
        ("content", update.content),
        ("tool_calls", update.tool_calls),
    ]
    if len(update.order) < 2:
        return usual
    fields = dict(usual)
    blocks = []
    taken = dict.fromkeys(fields, 0)
    for name, length in update.order:
        blocks.append((name, fields[name][taken[name] : taken[name] + length]))
        taken[name] += length
    rest = [(name, value[taken[name] :]) for name, value in fields.items()]
    return [*blocks, *rest] if taken["reasoning"] else [rest[0], *blocks, *rest[1:]]


def totals(usage: object) -> Fields:
    """The counts of tokens, under the names that any protocol gives them."""
    counts = fields_of(usage)
    details = fields_of(first(counts, "completion_tokens_details", "output_tokens_details", "output_token_details"))
    found = {
        "token_total": first(counts, "completion_tokens", "output_tokens", "outputTokens"),
        "prompt_total": first(counts, "prompt_tokens", "input_tokens", "inputTokens"),
        "reasoning_total": first(counts | details, "reasoning_tokens", "reasoning"),
    }
    return {name: count for name, count in found.items() if type(count) is int}


def at(value: object, *path: str) -> Any:
    """What lies at the end of a path of keys, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def first(fields: Fields, *keys: str) -> Any:
    """The first of these fields that is not null."""
    for key in keys:
        if (value := fields.get(key)) is not None:
            return value
    return None


def fields_of(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def items_of(value: object) -> Sequence[Any]:
    return value if isinstance(value, list) else ()
