"""Replacing functions for the length of one forward pass, which leaves the model as it was."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

Override = tuple[Any, str, Any]  # a table, a name in it, and what to put there


@contextmanager
def overriding(overrides: Iterable[Override]) -> Iterator[None]:
    with ExitStack() as undo:
        for table, name, function in overrides:
            if isinstance(table, dict) and name in table:
                undo.callback(table.__setitem__, name, table[name])
            else:  # deleting from one of transformers' registries brings its default back
                undo.callback(table.pop, name)
            table[name] = function
        yield
