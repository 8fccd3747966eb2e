"""Which server each set of traces came from, so that its branches, samples and early answers run there too."""

from collections.abc import Generator
from weakref import WeakKeyDictionary

from playground.generation.served.decode import WAITING
from playground.generation.served.runtime import ServedRuntime
from playground.models.progress import Progress, watch
from playground.sources.server.endpoint import ServerRequest
from playground.sources.server.engines import JOB_ENGINES
from playground.trace import Trace, TraceSet


class Servers:
    """Maps each set of traces to its server. URLs and keys are kept only in memory, and never read from a trace."""

    def __init__(self, public: bool) -> None:
        self._public = public
        self._by_set: WeakKeyDictionary[TraceSet[Trace], ServerRequest] = WeakKeyDictionary()

    def note(self, trace: Trace, request: ServerRequest) -> None:
        if not self._public and (trace.server is None or trace.server.engine in JOB_ENGINES):
            self.choose(trace, ServerRequest(request.url, request.key, trace.provenance.model))

    def choose(self, trace: Trace, request: ServerRequest) -> None:
        """Records the server and model to use for this trace's set."""
        self._by_set[trace.trace_set] = request

    def of(self, trace: Trace | None, model: str | None) -> ServerRequest | None:
        """The server of the trace's set, or None if it has none or `model` is not the model used there."""
        request = self._by_set.get(trace.trace_set) if trace else None
        return request if request and request.model == model else None


def connect(request: ServerRequest, preferred: str | None = None) -> Generator[Progress, None, ServedRuntime]:
    """Connects to the server on another thread, so that Stop works even if the server does not answer."""
    return watch(lambda _: ServedRuntime(request.url, request.key, request.model, preferred), WAITING)
