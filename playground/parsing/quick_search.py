"""Whether a pattern occurs in a text, told by pydantic's Rust engine several times faster than by `re` or `in`."""

from collections.abc import Callable, Iterable
from functools import cached_property

from pydantic_core import SchemaValidator, core_schema

_NOTHING = r"[^\s\S]"  # a pattern that no text matches
_IS_UNICODE = SchemaValidator(core_schema.str_schema(pattern="")).isinstance_python


class QuickSearch:
    def __init__(self, *patterns: str) -> None:
        """A text must hold every pattern, and they are tried in order. The engine has no lookaround."""
        self._patterns = patterns

    def finds(self, text: str) -> bool:
        # The engine refuses lone surrogates. Asking it leaves the UTF-8 with the string, for this and later searches.
        if text.isascii() or _IS_UNICODE(text):
            return self._holds_all(text)
        return self.finds_in_copy(text)

    def finds_in_copy(self, text: str) -> bool:
        """As `finds`, for a text that is kept and searched only once: it does not grow by its UTF-8."""
        return self._holds_all(text if text.isascii() else text.encode(errors="replace"))

    def _holds_all(self, text: str | bytes) -> bool:
        for test in self._tests:  # noqa: SIM110 (a generator would cost as much as the search)
            if not test(text):
                return False
        return True

    @cached_property
    def _tests(self) -> list[Callable[[str | bytes], bool]]:
        schemas = [core_schema.str_schema(pattern=pattern) for pattern in self._patterns]
        return [SchemaValidator(schema).isinstance_python for schema in schemas]


def one_of(texts: Iterable[str]) -> str:
    """A pattern for any of these texts."""
    spelled = ("".join(f"\\x{{{ord(character):x}}}" for character in text) for text in sorted(texts))
    return "|".join(spelled) or _NOTHING
