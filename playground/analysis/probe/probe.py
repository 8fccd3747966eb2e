"""The base class of probes. It connects to the server, sends requests, and keeps the trials and their traces."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing

from playground.analysis.findings.controls import COMMANDS, Controls
from playground.analysis.probe.sender import Sender
from playground.analysis.probe.template_blame import UNSPLIT
from playground.analysis.probe.trial import Trial, Try
from playground.errors import InputError
from playground.sources.server.client import Client, connect
from playground.sources.server.connection import Connection
from playground.sources.server.engine import Waiting
from playground.sources.server.whole_request import WholeRequest
from playground.trace import Trace, TraceBuilder, TraceSet
from playground.wording import counted

SEED = 1


class Probe(ABC):
    """Iterate over a probe to run it, and close it to stop. Finished trials survive a stop or a server failure."""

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
        self.server: Client | None = None
        self.template: str | None = None  # the server's chat template, fetched only if it may be at fault
        self.trials: list[Trial] = []
        self.traces: TraceSet[Trace] = TraceSet()
        self.is_complete = False
        self.has_ended = False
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
        """The most generation requests that the probe may send.

        Some engines need a second request for each try, to get the raw output.
        """
        return self._most_tries() * (2 if self.server and self.server.engine.regenerates else 1)

    @property
    def error_in_public(self) -> str:
        """The error with the server's address removed, for a bug report."""
        return self._connection.endpoint.anonymous(self.error or "")

    @property
    def progress(self) -> str:
        run = self._sender and self._sender.run
        if not run:
            return "Waiting for the server"
        step = f"Trying “{self._current}”"
        if run.trace.server and run.trace.server.chunks:
            step += f", {counted(len(run.trace.server.chunks), 'chunk')} so far"
        return f"{step}. At most {self.most_requests} requests in all"

    @abstractmethod
    def _most_tries(self) -> int: ...

    @abstractmethod
    def _try_all(self, server: Client) -> Waiting[None]: ...

    def _run(self) -> Waiting[None]:
        try:
            server = yield from connect(self._connection, self._model)
            yield from server.learn_version()
            self.server = server
            self._sender = Sender(server, *self._sending)
            yield
            with closing(self._try_all(server)) as steps:
                yield from steps
            if any(failed.codes & UNSPLIT for trial in self.trials for failed in trial.failures):
                self.template = yield from server.chat_template()
            self.is_complete = True
        except InputError as error:
            self.error = self._connection.endpoint.safe(str(error))
        finally:
            self.has_ended = True

    def _send(self, change: str, request: WholeRequest) -> Waiting[Try]:
        assert self._sender
        self._current = change
        return (yield from self._sender.send(request))

    def _keep(self, trial: Trial, sent: Try) -> None:
        """Adds a reply to its trial and to the trace set. A trial joins `self.trials` with its first reply."""
        TraceBuilder(sent.trace).describe(title=trial.change + (f", try {len(trial.tries) + 1}" if trial.tries else ""))
        self.traces.add(sent.trace)
        trial.tries.append(sent)
        if len(trial.tries) == 1:
            self.trials.append(trial)
