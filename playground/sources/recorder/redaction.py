"""Keeping keys out of a row. No header is stored, but a body may hold a key, or repeat one."""

import re
from typing import Any
from urllib.parse import parse_qsl

from playground.sources.paste.commands import HIDDEN
from playground.sources.recorder.capture import Capture

_SECRET_NAME = re.compile(r"(?:.*[-_])?(?:(?:api)?key|token|secret|password|authorization|headers|sig)", re.IGNORECASE)
# They end as a secret's name does.
_SETTINGS = re.compile(r"prompt_cache_key|(?:bos|eos|pad|stop|max)_token")
_REMOTE_TOOLS = ("tools", "mcp_servers")


def without_credentials(request: dict[str, Any]) -> dict[str, Any]:
    """Gateways take a key as a field of the request, and a remote tool takes its own."""
    kept = _public_fields(request)
    for name in _REMOTE_TOOLS:
        if isinstance(tools := kept.get(name), list):
            kept[name] = [_public_fields(tool) if isinstance(tool, dict) else tool for tool in tools]
    return kept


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
    values = [value for name, value in (*headers, *parse_qsl(capture.query)) if _is_secret(name)]
    return sorted({key for value in values for key in value.split()[-1:]}, key=len, reverse=True)  # less "Bearer"


def _public_fields(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if not (_is_secret(name) and isinstance(value, str | dict))}


def _is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.fullmatch(name)) and not _SETTINGS.fullmatch(name)
