"""Text from models and users, made safe to show among our own words."""

import re
from pathlib import PureWindowsPath

from playground.wording import printable

_QUOTED_CHARACTERS = 100
_HUB_ID = re.compile(r"(?:hf\.co/)?\w[\w.-]*/[\w.:-]+")
_HUB_CACHE = re.compile(r"models--([\w.-]{1,96}?)--([\w.-]{1,96})[/\\]snapshots")


def code(text: str, whole: bool = False) -> str:
    """The text as one line of Markdown inline code, with backticks escaped. Shortened unless `whole` is set."""
    text = text if whole or len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "…"
    return "`" + (printable(text).replace("\n", r"\n").replace("\t", r"\t").replace("`", r"\x60") or " ") + "`"


def without_folders(model: str) -> str:
    """A model's name without its local folders, which could reveal the user's name in a published report."""
    if cached := _HUB_CACHE.search(model):
        return f"{cached[1]}/{cached[2]}"
    # PureWindowsPath splits at both / and \
    return model if _HUB_ID.fullmatch(model) else PureWindowsPath(model).name or model


def listed(items: list[str], most: int = 4) -> str:
    """Joins items for a sentence: `a`, `a and b`, `a, b and c`, or `a, b, c, d and 9 more`."""
    items = items if len(items) <= most + 1 else [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)
