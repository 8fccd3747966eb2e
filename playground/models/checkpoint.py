"""A model's weight files: which there are, how large, and fetching or unpacking them. Only safetensors load."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from tqdm import tqdm

from playground.errors import InputError
from playground.gguf_models.folder import GgufModel, gguf_model
from playground.hub import model_file, model_json, model_name, raise_unless_absent
from playground.models.progress import Progress, Report, in_bytes

_WHOLE = "model.safetensors"
_INDEX = "model.safetensors.index.json"


class Shard(NamedTuple):
    name: str
    size: int
    on_disk: bool


def list_shards(model: str) -> list[Shard]:
    """The model's weight files with their sizes. A GGUF file counts as one, at its unpacked size.

    The Hub is asked only for the sizes of files that are not on disk.
    """
    model = model_name(model)
    if gguf := gguf_model(model):
        return [Shard(_WHOLE, gguf.weights_size(), on_disk=True)]
    index = {} if _path_on_disk(model, _WHOLE) else model_json(model, _INDEX)
    files = index.get("weight_map", {"": _WHOLE})
    names = sorted(set(map(str, files.values()))) if isinstance(files, dict) else []
    # transformers would unpickle any other file that the index names.
    if not names or not all(name.endswith(".safetensors") for name in names):
        raise InputError(f"{_INDEX} of {model} must list safetensors files, and no others.")
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(partial(_shard, model), names))


def bytes_to_fetch(shards: list[Shard]) -> int:
    return sum(shard.size for shard in shards if not shard.on_disk)


def require_disk_space(model: str, size: int) -> None:
    if gguf := gguf_model(model):
        _require_room_to_unpack(gguf)
        return
    if not size:
        return
    free = shutil.disk_usage(constants.HF_HUB_CACHE).free
    if size > free:
        raise InputError(
            f"{model} is a download of {in_bytes(size)}, and the disk of the Hub's cache has {in_bytes(free)} free. "
            "Make room, or set HF_HOME to another folder."
        )


def download(model: str, report: Report) -> None:
    """Download the missing weight files. Each enters the Hub's cache only when complete, so stopping is safe."""
    missing = [shard for shard in list_shards(model) if not shard.on_disk]
    total = bytes_to_fetch(missing)
    finished = 0

    def report_file(received: int) -> None:
        done = min(finished + received, total)
        report(Progress("download", done, total, f"Downloading {model}: {in_bytes(done)} of {in_bytes(total)}"))

    class Bar(tqdm):  # type: ignore[misc]
        monitor_interval = 0  # otherwise tqdm leaves a monitor thread running

        def __init__(self, *, total: int | None = None, initial: int = 0, **_: Any) -> None:
            super().__init__(total=total, initial=initial, disable=True)

        def update(self, n: int = 1) -> None:
            self.n += n
            report_file(self.n)

    for shard in missing:
        report_file(0)
        model_file(model, shard.name, Bar)
        finished += shard.size
    report_file(0)


def weights_source(model: str, report: Report = lambda _: None) -> str:
    """The Hub ID or the folder to give `from_pretrained`. A GGUF file's weights are unpacked on the first call."""
    gguf = gguf_model(model)
    if gguf is None:
        return model
    if not gguf.has_weights():
        _require_room_to_unpack(gguf)
        total = gguf.weights_size()

        def report_bytes(written: int) -> None:
            done = min(written, total)
            report(Progress("unpack", done, total, f"Unpacking {model}, once: {in_bytes(done)} of {in_bytes(total)}"))

        gguf.unpack_weights(report_bytes)
    return str(gguf.folder())


def _require_room_to_unpack(gguf: GgufModel) -> None:
    size = gguf.weights_size()
    free = shutil.disk_usage(gguf.folder()).free
    if size > free and not gguf.has_weights():
        raise InputError(
            f"{gguf.source.name} unpacks to {in_bytes(size)}, and the disk of the cache has {in_bytes(free)} free. "
            f"Make room, or set XDG_CACHE_HOME to another folder. Or leave it packed: {gguf.source.how_to_serve}"
        )


def _path_on_disk(model: str, filename: str) -> Path | None:
    if os.path.isdir(model):
        return model_file(model, filename)
    cached = try_to_load_from_cache(model, filename)
    return Path(cached) if isinstance(cached, str) else None


def _shard(model: str, name: str) -> Shard:
    if path := _path_on_disk(model, name):
        return Shard(name, path.stat().st_size, on_disk=True)
    if not os.path.isdir(model):
        try:
            return Shard(name, get_hf_file_metadata(hf_hub_url(model, name)).size or 0, on_disk=False)
        except Exception as error:
            raise_unless_absent(model, name, error)
    if name == _WHOLE:
        raise InputError(f"{model} has no {_WHOLE}. Only safetensors weights are loaded, since pickles can run code.")
    raise InputError(f"{model} lacks {name!r:.80}, which its index lists.")
