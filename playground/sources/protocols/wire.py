"""What servers send: an `Update` is one choice of a response or of a stream's chunk, from any engine."""

import json
import math
import re
from typing import Annotated, Literal

from pydantic import AliasChoices, AliasPath, BaseModel, BeforeValidator, ConfigDict, Field

from playground.trace.values import Whole

REASONING_FIELDS = ("reasoning", "reasoning_content", "thinking")

_SPELLED_ID = re.compile(r"token_id:(\d{1,9})", re.ASCII)


def _either(*places: str) -> AliasChoices:
    return AliasChoices(*(AliasPath(*place.split(".")) for place in places))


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
    return json.dumps(arguments, ensure_ascii=False, default=str) if isinstance(arguments, dict) else arguments


class CallPart(_Wire):
    """A whole call, or the part of one that a chunk brings."""

    index: int | None = None
    name: str | None = Field(None, validation_alias=_either("function.name", "name"))
    arguments: Annotated[str | None, BeforeValidator(_json_text)] = Field(
        None, validation_alias=_either("function.arguments", "arguments")
    )


class Update(_Wire):
    """The aliases are the table of where each engine puts each fact."""

    api: Literal["chat", "completion"]
    engine: str | None
    partial: bool  # more of this choice follows, or it is a chunk of a stream
    empty_fields: list[str]
    logprobs: list[Logprob]
    may_repeat: bool  # it may hold the whole output so far, not only what is new

    response_id: str | int | None = Field(None, validation_alias=_either("id", "request_id"))
    index: int = 0
    model: str | None = None
    content: str = Field("", validation_alias=_either("content", "text", "response", "generated_text"))
    reasoning: str = Field("", validation_alias=_either(*REASONING_FIELDS))
    reasoning_field: str | None = None
    tool_calls: tuple[CallPart, ...] = ()
    ids: list[Whole] = Field(
        default_factory=list, validation_alias=_either("token_ids", "response_token_ids", "output_ids", "tokens")
    )
    token_total: int | None = Field(
        None,
        validation_alias=_either(
            "usage.completion_tokens", "completion_tokens", "tokens_predicted", "timings.predicted_n"
        ),
    )
    prompt: str | None = Field(None, validation_alias=_either("prompt_text", "prompt"))
    prompt_ids: list[Whole] | None = Field(None, validation_alias=_either("prompt_token_ids", "sglext.input_ids"))
    finish_reason: str | None = Field(
        None, validation_alias=_either("finish_reason.type", "finish_reason", "done_reason", "stop_type")
    )
    stop_reason: str | int | None = Field(
        None, validation_alias=_either("stop_reason", "matched_stop", "finish_reason.matched", "stopping_word")
    )
