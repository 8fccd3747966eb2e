"""Runs jobs on local models: in this process, or on ZeroGPU in a forked worker."""

import logging
import math
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, nullcontext
from typing import Any

from playground.errors import InputError
from playground.generation.decode import decode
from playground.generation.job import Job
from playground.generation.prompt import begin_trace
from playground.generation.rows import DecodeEvent, DecodeRequest, ModelFailure, Steps
from playground.generation.run import Connection, Decoding, Run
from playground.generation.start import start
from playground.hub import first_line
from playground.models.dtype_lock import TORCH_DEFAULTS
from playground.models.loading import LoadedModel
from playground.models.memory import is_out_of_memory, release_memory
from playground.models.pool import Lease, ModelPool
from playground.models.profile import load_profile
from playground.trace import Trace

# ZeroGPU refuses a booking above the visitor's quota, which can be 120 s, and on some cards counts it 1.5 times.
_LONGEST_BOOKING = 60
_SHORTEST_BOOKING = 10
_READ_A_SECOND = 4000  # tokens
_WRITTEN_A_SECOND = 40
_SPARE_SECONDS = 5  # for moving the weights to the GPU

_log = logging.getLogger(__name__)


class Runtime:
    def __init__(
        self, trust_remote_code: bool = False, gpu: Callable[..., Any] | None = None, concurrency: int = 1
    ) -> None:
        """`gpu` is `spaces.GPU`. With it, only models pinned in `pool` before the first run can be used."""
        self._concurrency = concurrency  # how many runs share the memory
        self.pool = ModelPool(trust_remote_code)
        self._trust_remote_code = trust_remote_code
        self._on_gpu: Decoding | None = gpu(duration=gpu_seconds)(self._decode_pinned) if gpu else None
        # Torch keeps a pool of OpenMP threads for each calling thread. So all runs share one thread, a token at a time.
        self._model_thread = ThreadPoolExecutor(1, thread_name_prefix="model")

    def preview(self, job: Job) -> Trace:
        """The rendered prompt and its tokens. Loads no weights."""
        return begin_trace(job, load_profile(job.model, self._trust_remote_code))

    def start(self, job: Job) -> Run:
        """Validate the job and return its run. Weights load only once the run is iterated."""
        profile = load_profile(job.model, self._trust_remote_code)
        return start(job, profile, lambda request: self._connect(request, job.precision))

    def _connect(self, request: DecodeRequest, precision: str) -> Connection:
        if self._on_gpu:
            loaded = self.pool.pinned(request.model)  # refuse an unknown model before it costs the visitor any quota
            on_gpu = self._on_gpu
            return nullcontext(lambda request: _noting_runner(on_gpu(request), loaded))
        tokens = max(row.length for row in request.rows)
        lease = yield from self.pool.acquire(request.model, precision, tokens)
        return self._decoding_here(lease)

    @contextmanager
    def _decoding_here(self, lease: Lease) -> Iterator[Decoding]:
        def decoding(request: DecodeRequest) -> Generator[DecodeEvent, None, None]:
            events = self._on_model_thread(_guarded(request, lease.loaded, self._concurrency))
            return _noting_runner(events, lease.loaded)

        with lease:
            yield decoding

    def _on_model_thread(self, events: Generator[DecodeEvent, None, None]) -> Generator[DecodeEvent, None, None]:
        step = None
        try:
            while True:
                step = self._model_thread.submit(_next_event, events)
                event = step.result()
                if event is None:
                    return
                yield event
        finally:
            wait([step] if step else [])  # after Ctrl-C, the forward pass must end before the loop can be closed
            with TORCH_DEFAULTS:  # closing frees memory, which must not happen while another run captures a graph
                events.close()

    def _decode_pinned(self, request: DecodeRequest) -> Generator[DecodeEvent, None, None]:
        """Decode in ZeroGPU's worker. Returns before the booked time is up, since ZeroGPU then kills the worker."""
        deadline = time.monotonic() + gpu_seconds(request) - _SPARE_SECONDS
        with closing(_guarded(request, self.pool.pinned(request.model), self._concurrency)) as events:
            for event in events:
                yield event
                if isinstance(event, Steps) and event.can_pause and time.monotonic() > deadline:
                    return


def _noting_runner(
    events: Generator[DecodeEvent, None, None], loaded: LoadedModel
) -> Generator[DecodeEvent, None, None]:
    """Note which runner steps the model, for the status line. The decode loop cannot, since it may be in a fork."""
    with closing(events):
        for event in events:
            if isinstance(event, Steps):
                loaded.runner = event.runner
            yield event


def _next_event(events: Iterator[DecodeEvent]) -> DecodeEvent | None:
    with TORCH_DEFAULTS:
        return next(events, None)


def gpu_seconds(request: DecodeRequest) -> int:
    """How long to book a GPU for. A run that needs longer books again."""
    to_write = max(row.limit - len(row.trace.tokens or ()) for row in request.rows)
    to_read = max(row.length for row in request.rows) - to_write
    seconds = _SHORTEST_BOOKING + to_read / _READ_A_SECOND + to_write / _WRITTEN_A_SECOND
    return min(math.ceil(seconds), _LONGEST_BOOKING)


def _advice(error: Exception, loaded: LoadedModel, rows: int) -> str:
    if is_out_of_memory(error):
        return loaded.out_of_memory_advice(rows)
    if isinstance(error, InputError):
        return f"{first_line(error)}."
    return f"The model failed with {type(error).__name__}: {first_line(error)}."


def _guarded(request: DecodeRequest, loaded: LoadedModel, concurrency: int) -> Generator[DecodeEvent, None, None]:
    """`decode`, with any exception turned into a `ModelFailure` event.

    An exception from a forked worker would arrive as only the name of its class.
    """
    try:
        yield from decode(request, loaded, concurrency)
        return
    except Exception as error:  # a model is a program, and may raise anything
        _log.debug("The model failed.", exc_info=True)
        advice = _advice(error, loaded, len(request.rows))
    # Free memory outside the `except` block, where the traceback no longer holds the failed pass's tensors.
    loaded.scratch.clear()
    release_memory()
    yield ModelFailure(advice)
