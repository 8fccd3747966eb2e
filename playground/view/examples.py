"""The examples: ordinary trace files, so that they open with no download."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from playground.sources.read import read_trace
from playground.trace import Trace
from playground.view.assets import ASSETS


@cache
def example_groups() -> dict[str, dict[str, Path]]:
    """Each group's examples by title. A group is a folder, and files sort by the number in their names."""
    folders = sorted(path for path in (ASSETS / "examples").iterdir() if path.is_dir())
    return {
        folder.name.partition("-")[2].replace("-", " ").capitalize(): {
            read_trace(path).title or path.stem: path for path in sorted(folder.glob("*.json"))
        }
        for folder in folders
    }


def opening_example() -> Trace:
    """The first example, as a shallow copy in a new set.

    The tokens are shared between visitors, because there are many and they never change.
    """
    return replace(_first_example())


@cache
def _first_example() -> Trace:
    return read_trace(next(path for group in example_groups().values() for path in group.values()))
