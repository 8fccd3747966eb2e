"""Everything that shapes one generation, and that its trace records: the sampling, the limit and the controls."""

import secrets
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, ValidationError

from playground import limits
from playground.errors import InputError
from playground.sampling import FALLBACKS, SAMPLING, Sampling
from playground.validation import explain

DEFAULT_NEW_TOKENS = 4096

_Stop = Annotated[str, Field(min_length=1, max_length=limits.STOP_CHARACTERS)]


class Settings(Sampling):
    """None stands for the model's own default. A field's `description` is the help of its flag."""

    # The lead parser, which tells the controls where reasoning ends.
    parser: str | None = Field(
        default=None, description="A parser's name or a format file. By default, the one that fits."
    )
    thinking: bool | None = Field(default=None, description="The chat template's thinking switch.")
    seed: int | None = Field(default=None, description="By default, one is drawn and recorded.")
    max_new_tokens: int | None = Field(default=None, ge=1, le=limits.NEW_TOKENS, description="The token limit.")

    thinking_budget: int | None = Field(default=None, ge=0, description="Leave reasoning after this many tokens.")
    budget_message: str = Field(
        default="", max_length=limits.BUDGET_MESSAGE_CHARACTERS, description="A sentence to write before leaving."
    )

    stop: list[_Stop] = Field(default=[], max_length=limits.STOPS, description="A stop string. May be repeated.")
    stop_ids: list[int] = Field(default=[], max_length=limits.STOPS, description="A stop token's ID. May be repeated.")
    stop_scope: Literal["everywhere", "answer"] = Field(default="everywhere", description="Where stops apply.")

    json_schema: str | None = Field(
        default=None, max_length=limits.SCHEMA_BYTES, description="Make the answer fit a schema."
    )
    enforce_from_start: bool = Field(default=False, description="Enforce the schema in reasoning too.")

    @property
    def schema_binds_reasoning(self) -> bool:
        """Whether the schema applies from the first token. The model then cannot write </think>, which is not JSON."""
        return self.enforce_from_start and self.json_schema is not None

    def updated(self, **changes: Any) -> "Settings":
        """A copy with these changes. A value of None resets a setting to its default."""
        return make_settings(**self.model_dump() | changes)

    def resolved(self, model_defaults: Mapping[str, Any], room: int) -> "Settings":
        """The values that a run really uses. `room` is how many tokens the context has left."""
        defaults = {name: model_defaults.get(name, FALLBACKS.get(name)) for name in SAMPLING}
        if not model_defaults.get("do_sample"):
            defaults["temperature"] = 0.0
        defaults["seed"] = secrets.randbelow(2**31)
        wanted = self.max_new_tokens or (DEFAULT_NEW_TOKENS + (self.thinking_budget or 0))
        limit = min(wanted, room, limits.NEW_TOKENS)
        return make_settings(**defaults | self.model_dump(exclude_none=True) | {"max_new_tokens": limit})


S = TypeVar("S", bound=Settings)


def validated(kind: type[S], values: Mapping[str, Any]) -> S:
    """Build `kind` from `values`. A None keeps the default, and a bad value raises `InputError`."""
    try:
        return kind.model_validate({name: value for name, value in values.items() if value is not None})
    except ValidationError as error:
        raise InputError(f"Bad setting {explain(error)}.") from None


def make_settings(**values: Any) -> Settings:
    return validated(Settings, values)


def settings_of(recorded: Mapping[str, Any]) -> Settings:
    """`Settings` from those that a trace records. Unknown names, such as a server's own, are ignored."""
    return make_settings(**{name: value for name, value in recorded.items() if name in Settings.model_fields})
