"""Everything that shapes one generation, as one object."""

import secrets
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from playground import limits
from playground.errors import InputError
from playground.validation import explain

DEFAULT_NEW_TOKENS = 4096
_GENERATE_DEFAULTS = {  # those of transformers, for what a model's generation_config.json leaves out
    "temperature": 1.0,
    "top_p": 1.0,
    "top_k": 50,
    "min_p": 0.0,
    "repetition_penalty": 1.0,
    "presence_penalty": 0.0,
}
SAMPLING = tuple(_GENERATE_DEFAULTS)

_Stop = Annotated[str, Field(min_length=1, max_length=limits.STOP_CHARACTERS)]


class Settings(BaseModel):
    """None stands for the model's own default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    parser: str | None = None  # the lead parser, which tells the controls where reasoning ends
    thinking: bool | None = None

    # Far past any use, the bounds keep scores within float32.
    temperature: float | None = Field(default=None, ge=0, le=1000)
    top_p: float | None = Field(default=None, gt=0, le=1)
    top_k: int | None = Field(default=None, ge=-1)  # engines switch it off with 0 or -1
    min_p: float | None = Field(default=None, ge=0, le=1)
    repetition_penalty: float | None = Field(default=None, ge=0.001, le=1000)
    presence_penalty: float | None = Field(default=None, ge=-1000, le=1000)
    seed: int | None = None
    max_new_tokens: int | None = Field(default=None, ge=1, le=limits.NEW_TOKENS)

    thinking_budget: int | None = Field(default=None, ge=0)
    budget_message: str = Field(default="", max_length=limits.BUDGET_MESSAGE_CHARACTERS)

    stop: list[_Stop] = Field(default=[], max_length=limits.STOPS)
    stop_ids: list[int] = Field(default=[], max_length=limits.STOPS)
    stop_scope: Literal["everywhere", "answer"] = "everywhere"

    json_schema: str | None = Field(default=None, max_length=limits.SCHEMA_BYTES)
    enforce_from_start: bool = False

    @property
    def schema_binds_reasoning(self) -> bool:
        """Then no way out of reasoning can be written, since it is not JSON."""
        return self.enforce_from_start and self.json_schema is not None

    def updated(self, **changes: Any) -> "Settings":
        return make_settings(**self.model_dump() | changes)

    def resolved(self, model_defaults: Mapping[str, Any], room: int) -> "Settings":
        """The values that a run really uses. `room` is how many tokens the context has left."""
        defaults = {name: model_defaults.get(name, value) for name, value in _GENERATE_DEFAULTS.items()}
        if not model_defaults.get("do_sample"):
            defaults["temperature"] = 0.0
        defaults["seed"] = secrets.randbelow(2**31)
        limit = min(self.max_new_tokens or DEFAULT_NEW_TOKENS + (self.thinking_budget or 0), room, limits.NEW_TOKENS)
        return make_settings(**defaults | self.model_dump(exclude_none=True) | {"max_new_tokens": limit})


def make_settings(**values: Any) -> Settings:
    """A value of None is left at its default."""
    try:
        return Settings(**{name: value for name, value in values.items() if value is not None})
    except ValidationError as error:
        raise InputError(f"Bad setting {explain(error)}.") from None


def settings_of(recorded: Mapping[str, Any]) -> Settings:
    """From `Trace.settings`, which may also hold a server's own names."""
    return make_settings(**{name: value for name, value in recorded.items() if name in Settings.model_fields})
