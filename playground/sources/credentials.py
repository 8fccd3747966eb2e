"""The fields of a request that hold a key. A name must match whole, since to drop any other changes the request."""

import re
from typing import Any

_CREDENTIAL = re.compile(r"(?:.*[-_])?(?:(?:api)?key|token|secret|password|authorization|headers|sig)", re.IGNORECASE)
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


def _public_fields(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value for name, value in fields.items() if not (is_credential(name) and isinstance(value, str | dict))
    }


def is_credential(name: str) -> bool:
    return bool(_CREDENTIAL.fullmatch(name)) and not _SETTINGS.fullmatch(name)
