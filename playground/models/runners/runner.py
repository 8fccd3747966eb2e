"""The interface of every runner."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import torch


class Prefix(NamedTuple):
    """The IDs that one row begins with."""

    prompt: tuple[int, ...]
    output: tuple[int, ...] = ()

    @property
    def ids(self) -> list[int]:
        return [*self.prompt, *self.output]


class Runner(Protocol):
    name: str  # for the status line and the trace

    def scores(self) -> torch.Tensor:
        """The logits of each row's next token, as [rows, vocabulary]. Those of a dropped row mean nothing."""

    def feed(self, tokens: Mapping[int, Sequence[int]]) -> None:
        """Give each row its next token, without waiting.

        Further tokens in a row's list are forced, and may be read ahead.
        """

    def drop(self, row: int) -> None:
        """The row has ended, and is fed no more."""

    def close(self) -> None:
        """Leave what was read in the prefix cache, and free the rest."""
