"""Text from models and users, made safe to show among our own words."""

import re
from pathlib import PureWindowsPath

from playground.wording import printable

_QUOTED_CHARACTERS = 100
_HUB_ID = re.compile(r"(?:hf\.co/)?\w[\w.-]*/[\w.:-]+")
_HUB_CACHE = re.compile(r"models--([\w.-]{1,96}?)--([\w.-]{1,96})[/\\]snapshots")


def code(text: str, whole: bool = False) -> str:
    """One line in single backticks, which the text cannot close. It is shortened, unless it is there to be copied."""
    text = text if whole or len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "…"
    return "`" + (printable(text).replace("\n", r"\n").replace("\t", r"\t").replace("`", r"\x60") or " ") + "`"


def without_folders(model: str) -> str:
    """A model's name for a report that gets published. The folders above a local model may name its user."""
    if cached := _HUB_CACHE.search(model):
        return f"{cached[1]}/{cached[2]}"
    return model if _HUB_ID.fullmatch(model) else PureWindowsPath(model).name or model  # it takes either slash


def listed(items: list[str], most: int = 4) -> str:
    """`a`, `a and b`, `a, b and c`, or `a, b, c, d and 9 more`."""
    items = items if len(items) <= most + 1 else [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)
