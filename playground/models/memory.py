"""The machine's devices: how much room each has, giving it back, and running out of it."""

import gc
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import psutil
import torch

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory", "alloc_failed", "invalid buffer size")


class Hardware(NamedTuple):
    kind: Literal["cuda", "mps", "cpu"]
    rooms: tuple[int, ...]  # bytes on each device of that kind, once the model that is loaded now has gone
    spare_ram: int = 0  # for layers that the GPUs cannot hold
    has_bf16: bool = True


def has_gpu() -> bool:
    return torch.cuda.is_available() or torch.backends.mps.is_available()


def hardware() -> Hardware:
    """Uses only calls that ZeroGPU emulates, since CUDA must not start in the process that it forks from."""
    if torch.cuda.is_available():
        gpus = range(torch.cuda.device_count())
        rooms = tuple(torch.cuda.mem_get_info(gpu)[0] + torch.cuda.memory_reserved(gpu) for gpu in gpus)
        return Hardware("cuda", rooms, _ram(), all(torch.cuda.get_device_capability(gpu)[0] >= 8 for gpu in gpus))
    if torch.backends.mps.is_available():
        has_bf16 = torch.backends.mps.is_macos_or_newer(14, 0)
        return Hardware("mps", (torch.mps.recommended_max_memory(),), has_bf16=has_bf16)
    return Hardware("cpu", (_ram(),))


def _ram() -> int:
    own = psutil.Process().memory_info()
    room: int = psutil.virtual_memory().available + own.rss - getattr(own, "shared", 0)  # mapped files count as free
    for path in _CONTAINER_LIMITS:  # in a container, such as a Space, psutil reports the host
        with suppress(OSError, ValueError):
            room = min(room, int(Path(path).read_bytes()))
    return room


def release_memory() -> None:
    gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    elif torch.backends.mps.is_available():
        torch.mps.empty_cache()


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has a type for it. The CPU, MPS and cuBLAS raise RuntimeError, each in its own words."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and any(words in str(error).lower() for words in _OUT_OF_MEMORY)
