"""What passes between a row's controls and whatever samples for it."""

from collections.abc import Collection
from typing import NamedTuple

ALTERNATIVES = 5


class Draw(NamedTuple):
    """What one row's controls ask of its next token."""

    chance: float  # a random number from 0 to 1, which picks the token
    forced_id: int | None = None
    watched_id: int | None = None  # a token whose probability is wanted, whichever is chosen
    allowed: bytes | None = None  # a byte for each ID, which is 0 where a grammar forbids it
    banned_ids: Collection[int] = ()


class ChosenToken(NamedTuple):
    """A chosen token, with the model's raw probabilities, before any setting or control. A server gives only some."""

    id: int
    probability: float | None = None
    entropy: float | None = None  # in bits
    watched_probability: float | None = None
    alternatives: Collection[tuple[int, float]] = ()
