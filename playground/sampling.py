"""The settings that decide how a token is drawn.

A field added to `Sampling` becomes a flag, a box on the page, a key of the route's `settings`, a part of the saved
trace and a field of what a server is sent. Only its arithmetic is left to write, in `models/runners/sampler.py`.
A stranger's whole request may hold it only once `service/public/request.py` allows it.
"""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field


@dataclass(frozen=True)
class Fallback:
    """The value for a local model whose generation_config.json gives none. These are the defaults of transformers."""

    value: float


class Sampling(BaseModel):
    """None leaves a setting to the model or the server. `title` labels its box, and `description` its flag."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    # The bounds of 1000 are far past any use. They only keep the scores within float32.
    temperature: Annotated[float | None, Fallback(1.0)] = Field(
        default=None, ge=0, le=1000, title="Temperature", description="0 is greedy."
    )
    top_p: Annotated[float | None, Fallback(1.0)] = Field(
        default=None, gt=0, le=1, title="Top-p", description="1 keeps every token."
    )
    # Some engines switch top-k off with 0, and others with -1.
    top_k: Annotated[int | None, Fallback(50)] = Field(
        default=None, ge=-1, title="Top-k", description="0 keeps every token."
    )
    min_p: Annotated[float | None, Fallback(0.0)] = Field(
        default=None, ge=0, le=1, title="Min-p", description="Drop tokens below this share of the likeliest."
    )
    repetition_penalty: Annotated[float | None, Fallback(1.0)] = Field(
        default=None, ge=0.001, le=1000, title="Repetition penalty", description="1 is none."
    )
    presence_penalty: Annotated[float | None, Fallback(0.0)] = Field(
        default=None, ge=-1000, le=1000, title="Presence penalty", description="0 is none."
    )


SAMPLING = tuple(Sampling.model_fields)
FALLBACKS = {
    name: note.value
    for name, field in Sampling.model_fields.items()
    for note in field.metadata
    if isinstance(note, Fallback)
}
