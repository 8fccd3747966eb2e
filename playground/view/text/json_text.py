"""Finding JSON in a pane's text. Markdown would eat the backslashes and stars in its strings."""

import re
from typing import NamedTuple

_STRING = r'"(?:[^"\\\n]|\\.)*'  # without its closing quote
_BARE_STRING = re.compile(rf'\s*{_STRING}(?:"\s*|\\?)')
_TOKENS = rf'(?:{_STRING}"|[\s\[\]{{}}:,\d.eE+-]|true|false|null)*'
_JSON = re.compile(rf"^[ \t]*[\[{{]{_TOKENS}(?P<unfinished>{_STRING}(?P<escape>\\?)\Z)?", re.MULTILINE)


class JsonFound(NamedTuple):
    has_strings: bool = False
    opening: str = ""  # if the JSON is unfinished, the prefix that lets the next block be read as its continuation


def find_json(text: str) -> JsonFound:
    """Looks for JSON: an object or a list that begins a line, or a string that is the whole text."""
    text = f"[{text}" if _BARE_STRING.fullmatch(text) else text
    runs = [*_JSON.finditer(text)]
    has_strings = any('"' in run[0] for run in runs)
    if not runs or runs[-1].end() < len(text):
        return JsonFound(has_strings)
    return JsonFound(has_strings, f'["{runs[-1]["escape"]}' if runs[-1]["unfinished"] else "[")
