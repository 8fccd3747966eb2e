"""A call to a tool, whoever wrote it and in whatever syntax."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ToolCall:
    """`name` and `arguments` are None where they do not decode. `text` is the call without its markers or header."""

    name: str | None
    arguments: dict[str, Any] | None
    text: str
