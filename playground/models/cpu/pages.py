"""`madvise` hints about the memory that holds weights. They change no data, and do nothing outside Linux."""

import ctypes
import mmap
import sys
from pathlib import Path

import torch

_MADV_PAGEOUT = 21
_MADV_COLLAPSE = 25  # since Linux 6.1


def page_out(tensor: torch.Tensor) -> None:
    """Release the pages of a tensor in a memory-mapped checkpoint now, and not only when memory runs short."""
    if sys.platform == "linux":
        _advise(tensor.data_ptr() - tensor.data_ptr() % mmap.PAGESIZE, tensor.nbytes, _MADV_PAGEOUT)


def use_huge_pages() -> None:
    """Ask Linux to move the process's memory to huge pages.

    Every token reads every weight, and with 4 KB pages the page lookups can take a third of that time. FBGEMM does not
    expose where it keeps its weights, so this covers the heap and all private anonymous mappings.
    """
    if sys.platform == "linux":
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            span, permissions, _offset, _device, _inode, *name = line.split()
            if permissions == b"rw-p" and name in ([], [b"[heap]"]):
                start, end = (int(address, 16) for address in span.split(b"-"))
                _advise(start, end - start, _MADV_COLLAPSE)


def _advise(start: int, size: int, advice: int) -> None:
    ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), advice)
