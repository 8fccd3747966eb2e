"""Rounded weights on disk, so that only a model's first start pays for rounding them."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch
from huggingface_hub import try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from playground.cache import cache_home
from playground.models.cpu.quantised import Rounded

_FORMAT = 1  # raise it whenever `rounded` gives other tensors
_SMALLEST_KEPT_BYTES = 200_000_000  # a smaller model is rounded in a second or two
_SPARE_DISK_BYTES = 2_000_000_000


class RoundedStore:
    """A disk cache of rounded weights, with one file for each layer, so that an interrupted load keeps its work."""

    def __init__(self, model: str, precision: str, source: str, size: int) -> None:
        """`source` is the folder or the Hub ID that the weights load from, and `size` what they take once rounded."""
        stamps = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in _weight_files(source)]
        layout = (_FORMAT, torch.__version__, torch.backends.cpu.get_cpu_capability())
        self._versions = cache_home() / "rounded" / f"{_digest(_full_name(model))}-{precision}"
        self._folder = self._versions / _digest((stamps, layout))
        self._keeps = size >= _SMALLEST_KEPT_BYTES and self._make_room(size)

    def get(self, name: str, round_now: Callable[[], Rounded]) -> Rounded:
        path = self._folder / f"{_digest(name)}.safetensors"
        with suppress(OSError, SafetensorError):
            return load_file(path)
        rounded = round_now()
        if self._keeps:
            partial = path.with_suffix(f".{uuid.uuid4().hex}.part")
            try:
                save_file(rounded, partial)
                partial.replace(path)
            except (OSError, SafetensorError):
                self._keeps = False
                partial.unlink(missing_ok=True)
        return rounded

    def _make_room(self, size: int) -> bool:
        """Delete this model's stale versions and unfinished files, and return whether the disk has room for `size`."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            for version in self._versions.iterdir():
                if version != self._folder:
                    shutil.rmtree(version, ignore_errors=True)
            for unfinished in self._folder.glob("*.part"):
                unfinished.unlink(missing_ok=True)
            return shutil.disk_usage(self._folder).free > size + _SPARE_DISK_BYTES
        except OSError:
            return False


def _full_name(model: str) -> str:
    """A unique name for a model: a local path made absolute and resolved, or else the name as given."""
    return os.path.realpath(model) if os.path.exists(model) else model


def _weight_files(source: str) -> list[Path]:
    folder = Path(source)
    if not folder.is_dir():
        folder = Path(str(try_to_load_from_cache(source, "config.json"))).parent
    return sorted(folder.rglob("*.safetensors"))


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
