"""A finding: what went wrong, where, and the fix."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Severity = Literal["warning", "info"]


@dataclass(frozen=True)
class Finding:
    """A `warning` says that this trace went wrong; `info`, that it is sound but would trip some parser or client.

    `message` and `fix` are plain text with code in backticks. Ranges exclude their end; `start` and `end` count code
    points of the raw output, or where there is none, of the server's fields in order.
    """

    code: str
    severity: Severity
    message: str
    fix: str
    start: int | None = None
    end: int | None = None
    token_start: int | None = None
    token_end: int | None = None

    @property
    def place(self) -> str | None:
        """The finding's position in words, such as "tokens 3 to 5". It counts characters if there are no tokens."""
        if self.token_start is not None and self.token_end is not None:
            return _range("token", self.token_start, self.token_end)
        return None if self.start is None or self.end is None else _range("character", self.start, self.end)


def news_in(findings: Iterable[Finding]) -> list[Finding]:
    """Returns the findings without `field-name`, which every response with a reasoning field gets."""
    return [finding for finding in findings if finding.code != "field-name"]


def _range(unit: str, start: int, end: int) -> str:
    return f"{unit}s {start} to {end - 1}" if end > start + 1 else f"{unit} {start}"
