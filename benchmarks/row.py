"""One line of the benchmark's table."""

from typing import NamedTuple


class Unmeasurable(Exception):
    """This machine lacks what a part needs."""


class Row(NamedTuple):
    what: str
    ours: float
    against: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def ratio(self) -> float:
        return self.ours / self.against

    @property
    def met(self) -> bool:
        return self.ratio <= self.at_most if self.at_least is None else self.ratio >= self.at_least

    def __str__(self) -> str:
        target = f"≤ {self.at_most}" if self.at_least is None else f"≥ {self.at_least}"
        measured = f"{self.ours:.3g} against {self.against:.3g} {self.unit}"
        return f"| {self.what} | {measured} | {self.ratio:.2f} | {target} | {'met' if self.met else '**missed**'} |"
