"""Runs jobs on local models: in this process, or on ZeroGPU in a forked worker."""

import logging
import math
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, nullcontext
from typing import Any

from playground.generation.decode import decode
from playground.generation.job import Job
from playground.generation.prepare import prepare
from playground.generation.prompt import begin_trace
from playground.generation.request import Event, Finish, Request, Step
from playground.generation.run import Connection, Decoding, Run
from playground.hub import first_line
from playground.models.dtype_lock import TORCH_DEFAULTS
from playground.models.loading import LoadedModel, out_of_memory_advice
from playground.models.memory import is_out_of_memory, release_memory
from playground.models.pool import Lease, ModelPool
from playground.models.profile import load_profile
from playground.trace import Trace

# ZeroGPU refuses a booking above the visitor's quota, which can be 120 s, and on some cards counts it 1.5 times.
_LONGEST_BOOKING = 60
_SPARE_SECONDS = 5  # for moving the weights to the GPU

_log = logging.getLogger(__name__)


class Runtime:
    def __init__(self, trust_remote_code: bool = False, gpu: Callable[..., Any] | None = None) -> None:
        """`gpu` is `spaces.GPU`. With it, only models pinned in `pool` before the first run can be used."""
        self.pool = ModelPool(trust_remote_code)
        self._trust_remote_code = trust_remote_code
        self._on_gpu: Decoding | None = gpu(duration=gpu_seconds)(self._decode_pinned) if gpu else None
        # Torch keeps a pool of OpenMP threads for each thread that calls it. So runs take turns on one, a token each.
        self._model_thread = ThreadPoolExecutor(1, thread_name_prefix="model")

    def preview(self, job: Job) -> Trace:
        """The rendered prompt and its tokens. Loads no weights."""
        return begin_trace(job, load_profile(job.model, self._trust_remote_code))

    def start(self, job: Job) -> Run:
        """Weights load only once the run is iterated."""
        request = prepare(job, load_profile(job.model, self._trust_remote_code))
        return Run(job, request, self._connect(request, job.precision))

    def _connect(self, request: Request, precision: str) -> Connection:
        if self._on_gpu:
            self.pool.pinned(request.model)  # refuse an unknown model before it costs the visitor any quota
            return nullcontext(self._on_gpu)
        tokens = len(request.trace.prompt_tokens or ()) + request.limit
        return self._decoding_here((yield from self.pool.acquire(request.model, precision, tokens)))

    @contextmanager
    def _decoding_here(self, lease: Lease) -> Iterator[Decoding]:
        with lease:
            yield lambda request: self._on_model_thread(_guarded(request, lease.loaded))

    def _on_model_thread(self, events: Generator[Event, None, None]) -> Generator[Event, None, None]:
        with closing(events):
            while True:
                step = self._model_thread.submit(_next_event, events)
                try:
                    event = step.result()
                finally:
                    wait([step])  # after Ctrl-C, the loop cannot be closed until its pass has ended
                if event is None:
                    return
                yield event

    def _decode_pinned(self, request: Request) -> Generator[Event, None, None]:
        """Ends before the booking does, since ZeroGPU kills a worker that outstays it."""
        deadline = time.monotonic() + gpu_seconds(request) - _SPARE_SECONDS
        with closing(_guarded(request, self.pool.pinned(request.model))) as events:
            for event in events:
                yield event
                if isinstance(event, Step) and not event.token.forced and time.monotonic() > deadline:
                    return


def _next_event(events: Iterator[Event]) -> Event | None:
    with TORCH_DEFAULTS:
        return next(events, None)


def gpu_seconds(request: Request) -> int:
    """How long to book a GPU for. A run that needs longer books again."""
    written = len(request.trace.tokens or ())
    read = len(request.trace.prompt_tokens or ()) + written
    return min(math.ceil(10 + read / 4000 + (request.limit - written) / 40), _LONGEST_BOOKING)


def _advice(error: Exception, loaded: LoadedModel) -> str:
    if is_out_of_memory(error):
        return out_of_memory_advice(loaded)
    if isinstance(error, ValueError):
        return f"{first_line(error)}."
    return f"The model failed with {type(error).__name__}: {first_line(error)}."


def _guarded(request: Request, loaded: LoadedModel) -> Generator[Event, None, None]:
    """A failure is an event: from a forked worker, an exception arrives as nothing but the name of its class."""
    try:
        yield from decode(request, loaded)
        return
    except Exception as error:  # a model is a program, and may raise anything
        _log.debug("The model failed.", exc_info=True)
        advice = _advice(error, loaded)
    # Only now has the traceback let go of the tensors of the pass that failed.
    loaded.scratch.clear()
    release_memory()
    yield Finish("error", error=advice)
