"""A local model's name in a trace file. Its path may name its user, and trace files get shared.

The file has an alias such as `<local 3fa9c2d1e0b4>/model.gguf`. The key in it is random, and only this user's cache
knows the path that it stands for.
"""

import os
import re
import secrets
from contextlib import suppress
from functools import cache
from pathlib import Path

from playground.cache import cache_home
from playground.errors import InputError
from playground.files import write_text

_ALIAS = re.compile(r"<local (?P<key>[0-9a-f]{12})>/(?P<name>.+)")
# matches the part of a Hub cache path that names the model, and not the user
_IN_HUB_CACHE = re.compile(r"models--[^/\\]+[/\\]snapshots[/\\].+")

# Paths of the models loaded on this machine. Only these get an alias: a server's name for its model may look like a
# path too, and must be sent back as it is.
_paths: set[str] = set()


def note_model(name: str) -> None:
    """Remember the path of a model or tokenizer loaded on this machine, so that saved files hide it."""
    if os.path.isabs(name):
        _paths.add(name)


def alias_of(name: str) -> str:
    return f"<local {_key_of(name, _registry())}>/{_last_part(name)}" if name in _paths else name


def path_of(name: str) -> str:
    """The path that an alias stands for. Any other name, or an alias from another machine, is returned unchanged."""
    if alias := _ALIAS.fullmatch(name):
        with suppress(OSError, ValueError):
            name = (_registry() / alias["key"]).read_text(encoding="utf-8")
            note_model(name)
    return name


def refuse_alias(name: str) -> None:
    if alias := _ALIAS.fullmatch(name):
        raise InputError(
            f"This trace was made with a local model, {alias['name']!r:.120}, and does not say where that is. "
            "Name your copy of it as the model."
        )


def without_paths(message: str) -> str:
    for path in sorted(_paths.copy(), key=len, reverse=True):
        message = message.replace(path, _last_part(path))
    return message


def _last_part(path: str) -> str:
    cached = _IN_HUB_CACHE.search(path)
    return cached[0] if cached else Path(path).name


def _registry() -> Path:
    return cache_home() / "local-models"


@cache
def _key_of(path: str, registry: Path) -> str:
    """The random key for a path, looked up in `registry` or added to it.

    If the registry cannot be written, the key still hides the path, but the user must name the model again later.
    """
    key = secrets.token_hex(6)
    with suppress(OSError, ValueError):
        registry.mkdir(parents=True, exist_ok=True)
        for entry in registry.glob("[0-9a-f]" * 12):
            if entry.read_text(encoding="utf-8") == path:
                return entry.name
        write_text(registry / key, path)
    return key
