"""Capturing a function of fixed buffers as a CUDA graph, which replays all its kernels in one call."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from playground.errors import InputError

# A graph uses its stream's cuBLAS workspace, which torch frees with the graph. So no two live graphs share a stream.
# Older releases never free it, so streams are used again.
_spare_streams: defaultdict[torch.device, list[torch.cuda.Stream]] = defaultdict(list)


class Captured:
    def __init__(self, function: Callable[[], torch.Tensor], device: torch.device) -> None:
        """Runs `function` once first, so it must do no harm to repeat it."""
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
        """Returns at once, and always the same tensor."""
        with torch.cuda.device(self._device):
            self._graph.replay()
        return self._output

    def __del__(self) -> None:
        if vars(self).pop("_graph", None) is not None:  # freed before its stream serves another
            _spare_streams[self._device].append(self._stream)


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
        raise InputError("the model reads values back from the GPU at every token") from None
    finally:
        torch.cuda.set_sync_debug_mode(before)
