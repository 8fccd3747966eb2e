"""Capturing a function of fixed buffers as a CUDA graph, which replays all its kernels in one call."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from playground.errors import InputError

# A graph uses its stream's cuBLAS workspace, which torch frees with the graph, so no two live graphs may share a
# stream. Older releases of torch never free the workspace, so streams are reused.
_spare_streams: defaultdict[torch.device, list[torch.cuda.Stream]] = defaultdict(list)


class Captured:
    def __init__(self, function: Callable[[], torch.Tensor], device: torch.device) -> None:
        """Capture `function`. It is first run once as a warm-up, so it must be safe to repeat."""
        self._device = device
        spare = _spare_streams[device]
        self._graph = torch.cuda.CUDAGraph()
        self._stream = spare.pop() if spare else torch.cuda.Stream(device)
        with torch.cuda.device(device):
            stream = self._stream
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
        """Replay the graph, without waiting for the GPU. The result is always the same tensor, overwritten."""
        with torch.cuda.device(self._device):
            self._graph.replay()
        return self._output

    def __del__(self) -> None:
        if vars(self).pop("_graph", None) is not None:  # free the graph before its stream is reused
            _spare_streams[self._device].append(self._stream)


@contextmanager
def _refusing_to_wait() -> Iterator[None]:
    """Raise `InputError` if the block reads a value back from the GPU.

    This guards the warm-up. In a real capture, such a read would fail half-way, and torch does not clean that up.
    """
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode")
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    except RuntimeError as error:
        if "synchronizing CUDA operation" not in str(error):
            raise
        raise InputError("the model reads values back from the GPU at every token") from None
    finally:
        torch.cuda.set_sync_debug_mode(before)
