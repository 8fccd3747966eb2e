"""Keeping keys out of a row. No header is stored, but a body may hold a key, or repeat one."""

import re
from urllib.parse import parse_qsl

from playground.sources.credentials import is_credential
from playground.sources.paste.commands import HIDDEN
from playground.sources.recorder.capture import Capture


def without_keys(text: str, capture: Capture, is_error: bool = False) -> str:
    """A local server's key is often a plain word, such as `EMPTY`. To remove that from an output would falsify it."""
    for key in _keys(capture):
        if len(key) >= 20 or (len(key) >= 7 and not key.isdigit() and any(map(str.isdigit, key))):
            text = text.replace(key, HIDDEN)
        elif is_error:
            text = re.sub(rf"(?<![\w\\]){re.escape(key)}(?!\w)", HIDDEN, text)
    return text


def _keys(capture: Capture) -> list[str]:
    headers = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in capture.request.headers]
    values = [value for name, value in (*headers, *parse_qsl(capture.query)) if is_credential(name)]
    return sorted({key for value in values for key in value.split()[-1:]}, key=len, reverse=True)  # less "Bearer"
