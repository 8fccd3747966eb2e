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
    """An object that the copy shows only in part, so a missing field may have been in the original."""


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
    may_lack_arguments: bool = False  # if no arguments follow, the call takes none
    is_free_text: bool = False  # a custom tool's input, which is shown as one argument
    may_be_servers: bool = False  # unless it continues an open call, it is for a tool that the server runs


class Update(_Wire):
    """One choice of a response or of a stream's event. Values are validated here, so adapters need not check them."""

    protocol: str | None = None
    api: Literal["chat", "completion"] = "chat"
    engine: str | None = None
    response_id: str | int | None = None
    index: int = 0
    model: str | None = None

    partial: bool = False  # it is an event of a stream
    opens: bool = False  # it is the first
    may_open: bool = False  # it may be the first event, but the protocol does not say
    closes: bool = False  # it is the last
    # What it may repeat of earlier events: the output so far, a part that has just ended, or the whole output.
    repeats: Literal["so_far", "part", "whole"] | None = None
    new_paragraph: Literal["reasoning", "content"] | None = None

    reasoning: str = ""
    content: str = ""
    tool_calls: tuple[CallPart, ...] = ()
    # The order of the blocks, if the protocol has them: each block's field, and its length in characters or calls.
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
    """Returns the update's blocks in their original order. Fields outside any block keep their usual place."""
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
    """Returns the token counts in any protocol's `usage`, under `Update`'s names."""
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
        if not isinstance(value, dict):
            return None
        value = value.get(key)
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
