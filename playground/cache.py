"""Where the project keeps what it can make again. Deleting it loses nothing but time."""

import os
from pathlib import Path


def cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "reasoning-playground"
