"""One token of a prompt or an output."""

from dataclasses import dataclass
from typing import NamedTuple

from playground.trace.values import Amount, Flag, Probability, Whole


class Alternative(NamedTuple):
    id: Whole
    text: str
    probability: Probability


@dataclass(frozen=True, slots=True)
class Token:
    id: Whole
    piece: str  # as the vocabulary spells it
    text: str  # the characters that this token completes
    partial: Flag = False  # it ends inside a character, which a later token completes
    probability: Probability | None = None
    alternatives: tuple[Alternative, ...] = ()
    entropy: Amount | None = None  # in bits
    closer_probability: Probability | None = None
    forced: Flag = False
