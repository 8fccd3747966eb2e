"""What the operator decides when starting the app."""

import ipaddress
import os
from dataclasses import dataclass, field
from pathlib import Path

from playground.generation.settings import DEFAULT_NEW_TOKENS
from playground.models.catalogue import DEFAULT_MODEL, SMALL_MODEL, Precision, catalogue

_ZERO_GPU_NEW_TOKENS = 1_024


@dataclass(frozen=True)
class Options:
    host: str = "127.0.0.1"
    port: int | None = None
    share: bool = False
    force_public: bool = False
    login: tuple[str, str] | None = field(default=None, repr=False)
    listed_models: tuple[str, ...] = ()
    precision: Precision = "auto"
    trust_remote_code: bool = False
    concurrency: int = 2
    server_url: str | None = field(default=None, repr=False)
    server_key: str | None = field(default=None, repr=False)
    runs_folder: Path | None = None  # where runs are kept, unless the app is public

    @property
    def public(self) -> bool:
        """Whether strangers may reach the page."""
        return self.force_public or self.share or on_spaces() or not _is_loopback(self.host)

    @property
    def default_new_tokens(self) -> int:
        """The default token limit of a run.

        It is lower on ZeroGPU, which refuses a run that reserves more GPU time than the visitor has left. That quota
        starts at two minutes.
        """
        return _ZERO_GPU_NEW_TOKENS if on_zero_gpu() else DEFAULT_NEW_TOKENS

    @property
    def models(self) -> list[str]:
        """The models on offer. The first is the default."""
        if self.public:
            return list(self.listed_models or (DEFAULT_MODEL, SMALL_MODEL))
        return list(dict.fromkeys([*self.listed_models, DEFAULT_MODEL, *(entry.id for entry in catalogue())]))


def runs_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "reasoning-playground" / "runs"


def on_spaces() -> bool:
    return bool(os.environ.get("SPACE_ID"))


def on_zero_gpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
