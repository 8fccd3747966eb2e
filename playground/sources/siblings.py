"""The titles of traces that came as one: the choices of a response, and the rows of a batch of IDs."""

import re

_SIBLING = re.compile(r"^row \d|choice [1-9]")


def choice_title(index: int) -> str:
    return f"choice {index}"


def batch_title(index: int) -> str:
    return f"row {index}"


def begins_a_response(title: str | None) -> bool:
    """Whether a title is that of a separate response, and not of a later choice or a row of a batch."""
    return not _SIBLING.search(title or "")
