"""A schema's `pattern`, run by pydantic's engine, whose time is linear in the text whatever the pattern."""

import re
from functools import lru_cache
from math import prod

from pydantic_core import SchemaError, SchemaValidator, core_schema

# The largest pattern that is compiled, counting each copy that a repeat such as {100} makes. Compiling takes time for
# every copy, and far more for a Unicode class.
_MOST_EXPANDED = 16_384
_COUNT = re.compile(r"\{(?:\d*,)?(\d{1,9}),?\}")
_ESCAPE = re.compile(r"\\.")
_IN_ASCII = {
    r"\d": "[[:digit:]]",
    r"\D": "[[:^digit:]]",
    r"\s": "[[:space:]]",
    r"\S": "[[:^space:]]",
    r"\w": "[[:word:]]",
    r"\W": "[[:^word:]]",
}


def matches(pattern: str, text: str) -> bool | None:
    """Whether `pattern` matches `text`. None if it has lookaround or backreferences, is huge, or needs Unicode."""
    escapes = set(_ESCAPE.findall(pattern))
    if escapes & {r"\p", r"\P"} or (escapes & _IN_ASCII.keys() and not text.isascii()):
        return None
    compiled = _compiled(pattern)
    return compiled.isinstance_python(text) if compiled else None


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> SchemaValidator | None:
    if len(pattern) > _MOST_EXPANDED:
        return None
    counts = [max(int(count), 1) for count in _COUNT.findall(pattern)]
    may_nest = "){" in pattern or "}{" in pattern
    copies = prod(counts) if may_nest else max(counts, default=1)
    if len(pattern) * copies > _MOST_EXPANDED:
        return None
    in_ascii = _ESCAPE.sub(lambda escape: _IN_ASCII.get(escape[0], escape[0]), pattern)
    try:
        return SchemaValidator(core_schema.str_schema(pattern=in_ascii, regex_engine="rust-regex"))
    except SchemaError:
        return None
