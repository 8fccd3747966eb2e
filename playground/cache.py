"""The cache folder. Everything in it can be rebuilt, so it is safe to delete."""

import os
from pathlib import Path


def cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "reasoning-playground"
