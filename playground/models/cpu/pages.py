"""Advice to Linux about the memory that holds weights. It changes no byte, and other systems go without."""

import ctypes
import mmap
import sys
from pathlib import Path

import torch

_MADV_PAGEOUT = 21
_MADV_COLLAPSE = 25  # since Linux 6.1


def page_out(tensor: torch.Tensor) -> None:
    """Pages read from a mapped checkpoint stay in the process until memory runs short. This lets them go now."""
    if sys.platform == "linux":
        _advise(tensor.data_ptr() - tensor.data_ptr() % mmap.PAGESIZE, tensor.nbytes, _MADV_PAGEOUT)


def use_huge_pages() -> None:
    """Every token reads every weight. In pages of 4 KB, finding those pages can take a third of that time.

    FBGEMM does not say where it keeps its weights, so this takes all the memory that the process has allocated.
    """
    if sys.platform == "linux":
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            span, permissions, _offset, _device, _inode, *name = line.split()
            if permissions == b"rw-p" and name in ([], [b"[heap]"]):
                start, end = (int(address, 16) for address in span.split(b"-"))
                _advise(start, end - start, _MADV_COLLAPSE)


def _advise(start: int, size: int, advice: int) -> None:
    ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), advice)
