"""Capturing a function of fixed buffers as a CUDA graph, which replays all its kernels in one call."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import torch


class Captured:
    def __init__(self, function: Callable[[], torch.Tensor], device: torch.device) -> None:
        """Runs `function` once first, so it must do no harm to repeat it."""
        self._device = device
        with torch.cuda.device(device):
            self._graph, stream = torch.cuda.CUDAGraph(), _capture_stream(torch.cuda.current_device())
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                with _refusing_to_wait():
                    function()  # compiles kernels, and lets libraries set up their workspaces
                self._graph.capture_begin(capture_error_mode="thread_local")
                try:
                    self._output = function()
                finally:
                    self._graph.capture_end()
            torch.cuda.current_stream().wait_stream(stream)

    def __call__(self) -> torch.Tensor:
        """Returns at once, and always the same tensor."""
        with torch.cuda.device(self._device):
            self._graph.replay()
        return self._output


@cache
def _capture_stream(gpu: int) -> torch.cuda.Stream:
    """One for good, since cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(gpu)


@contextmanager
def _refusing_to_wait() -> Iterator[None]:
    """Reading a value back would spoil a capture half-way, which torch does not clean up. Here it only raises."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode")
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    except RuntimeError as error:
        if "synchronizing CUDA operation" not in str(error):
            raise
        raise ValueError("the model reads values back from the GPU at every token") from None
    finally:
        torch.cuda.set_sync_debug_mode(before)
