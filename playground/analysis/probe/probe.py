"""What every probe has: a server, trials that are one set of traces, and a count of requests."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing

from playground.analysis.findings.controls import COMMANDS, Controls
from playground.analysis.probe.sender import Sender
from playground.analysis.probe.trial import Trial, Try
from playground.sources.server.connection import Connection, Waiting
from playground.sources.server.identity import Identity, identify, with_version
from playground.sources.server.raw_output import repeats_generation
from playground.sources.server.whole_request import WholeRequest
from playground.trace import Trace, TraceBuilder, TraceSet
from playground.wording import counted

SEED = 1


class Probe(ABC):
    """Iterate to run it, and close it to stop. Either way, and where the server fails, finished trials are kept."""

    def __init__(
        self,
        connection: Connection,
        model: str | None = None,
        tokenizer: object = None,
        controls: Controls = COMMANDS,
        most_tokens: int | None = None,
    ) -> None:
        self._connection = connection
        self._model = model
        self._sending = (tokenizer, controls, most_tokens)
        self.server: Identity | None = None
        self.trials: list[Trial] = []
        self.traces: TraceSet[Trace] = TraceSet()
        self.is_complete = self.has_ended = False
        self.error: str | None = None
        self._sender: Sender | None = None
        self._current = ""
        self._steps = self._run()

    def __iter__(self) -> Iterator[None]:
        return self._steps

    def close(self) -> None:
        self._steps.close()
        self.has_ended = True

    @property
    def most_requests(self) -> int:
        """Those that generate, once the server is known."""
        return self._most_tries() * (2 if self.server and repeats_generation(self.server.engine) else 1)

    @property
    def error_in_public(self) -> str:
        """Without the server's address, for a bug report."""
        return self._connection.endpoint.anonymous(self.error or "")

    @property
    def progress(self) -> str:
        run = self._sender and self._sender.run
        chunks = len(run.trace.server.chunks) if run and run.trace.server else 0
        step = f"Trying “{self._current}”" + f", {counted(chunks, 'chunk')} so far" * bool(chunks)
        return f"{step}. At most {self.most_requests} requests in all" if run else "Waiting for the server"

    @abstractmethod
    def _most_tries(self) -> int: ...

    @abstractmethod
    def _try_all(self, server: Identity) -> Waiting[None]: ...

    def _run(self) -> Waiting[None]:
        try:
            server = yield from identify(self._connection, self._model)
            self.server = server = yield from with_version(self._connection, server)
            self._sender = Sender(self._connection, server, *self._sending)
            yield
            with closing(self._try_all(server)) as steps:
                yield from steps
            self.is_complete = True
        except ValueError as error:
            self.error = self._connection.endpoint.safe(str(error))
        finally:
            self.has_ended = True

    def _send(self, change: str, request: WholeRequest) -> Waiting[Try]:
        assert self._sender
        self._current = change
        return (yield from self._sender.send(request))

    def _keep(self, trial: Trial, sent: Try) -> None:
        """A trial is listed from its first reply on."""
        TraceBuilder(sent.trace).describe(title=trial.change + (f", try {len(trial.tries) + 1}" if trial.tries else ""))
        self.traces.add(sent.trace)
        trial.tries.append(sent)
        if len(trial.tries) == 1:
            self.trials.append(trial)
