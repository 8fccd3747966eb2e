"""What a client returns, as the plain data that the server sent."""

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any

from playground import limits
from playground.sources.paste.literals import TooDeep
from playground.sources.protocols.update import CLASS


def plain_data(value: Any, depth: int = 0) -> Any:
    """Converts a client's object to dicts and lists of its public fields. A stream is read to its end."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if depth > limits.NESTING_DEPTH:
        raise TooDeep
    if isinstance(value, Enum):
        return plain_data(value.value, depth + 1)
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Mapping):
        return {str(key): plain_data(field, depth + 1) for key, field in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, bytes):
        return None
    if isinstance(value, Iterable) and not hasattr(value, "model_dump"):
        return [plain_data(item, depth + 1) for item in value]
    fields = getattr(value, "__dict__", {}) | (getattr(value, "model_extra", None) or {})
    public = {name: field for name, field in fields.items() if not name.startswith("_")}
    return {CLASS: type(value).__name__, **plain_data(public, depth)}
