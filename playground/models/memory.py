"""The machine's memory: measuring each device's, releasing it, and recognising out-of-memory errors."""

import gc
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import psutil
import torch

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_CUDA_WHEELS = "https://download.pytorch.org/whl/cu130"
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory", "alloc_failed", "invalid buffer size")


class Hardware(NamedTuple):
    kind: Literal["cuda", "mps", "cpu"]
    rooms: tuple[int, ...]  # free bytes on each device of that kind, counting the loaded model as freed
    spare_ram: int = 0  # free RAM on a machine with a GPU, for what the GPU cannot hold or run
    has_bf16: bool = True


def has_gpu() -> bool:
    return torch.cuda.is_available() or torch.backends.mps.is_available()


@cache
def unused_gpu_advice() -> str | None:
    """How to install a CUDA build of torch, if the machine has an NVIDIA card that this build cannot use.

    That is common on Windows, where pip's default torch has no CUDA.
    """
    if torch.version.cuda or has_gpu() or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    if not _has_nvidia_card():
        return None
    release = torch.__version__.partition("+")[0]
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return (
        "This machine has an NVIDIA card, but its torch was built without CUDA. To use the card, run "
        f"`{python} -m pip install --force-reinstall torch=={release} --index-url {_CUDA_WHEELS}`."
    )


def _has_nvidia_card() -> bool:
    if program := shutil.which("nvidia-smi"):
        with suppress(OSError, subprocess.SubprocessError):
            return subprocess.check_output([program, "--list-gpus"], timeout=10).startswith(b"GPU")
    return False


def hardware() -> Hardware:
    """The kind of device, and its free memory.

    Only calls that ZeroGPU emulates are used, since CUDA must not start in the process that ZeroGPU forks from.
    """
    if torch.cuda.is_available():
        gpus = range(torch.cuda.device_count())
        rooms = tuple(torch.cuda.mem_get_info(gpu)[0] + torch.cuda.memory_reserved(gpu) for gpu in gpus)
        return Hardware("cuda", rooms, _ram(), all(map(is_ampere_or_later, gpus)))
    if torch.backends.mps.is_available():
        has_bf16 = torch.backends.mps.is_macos_or_newer(14, 0)
        return Hardware("mps", (torch.mps.recommended_max_memory(),), _ram(), has_bf16)
    return Hardware("cpu", (_ram(),))


def booked_share(weight_bytes: int) -> float:
    """The share of the reported GPU memory that a run gets.

    ZeroGPU may book half a card, unless the weights need more.
    """
    from spaces.config import Config
    from spaces.zero.config import get_config

    threshold = get_config().get("xlarge_threshold") if Config.zero_gpu else None
    return 0.5 if threshold and weight_bytes <= threshold else 1.0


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


def is_ampere_or_later(gpu: torch.device | int) -> bool:
    """Whether the GPU has bf16 and flash attention, which earlier ones such as the T4 lack."""
    return torch.cuda.get_device_capability(gpu)[0] >= 8


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error means out of memory.

    The CPU, MPS and cuBLAS raise a plain RuntimeError, so its text is checked.
    """
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and any(words in str(error).lower() for words in _OUT_OF_MEMORY)
