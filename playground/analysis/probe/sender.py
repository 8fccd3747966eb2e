"""Sending one request of a probe, and judging the reply."""

from contextlib import closing, suppress

from playground.analysis.findings.controls import Controls
from playground.analysis.findings.diagnose import diagnosis_of
from playground.analysis.findings.finding import Finding, news_in
from playground.analysis.findings.rules.errors import fix_of
from playground.analysis.probe.trial import Try
from playground.errors import InputError
from playground.sources.failures.signatures import Signature, signature_of
from playground.sources.server.client import Client
from playground.sources.server.connection import Refusal, Unreachable
from playground.sources.server.endpoint import ServerRequest
from playground.sources.server.engine import Waiting
from playground.sources.server.live import ServerRun
from playground.sources.server.raw_output import add_raw_output
from playground.sources.server.whole_request import WholeRequest
from playground.wording import printable

# HTTP statuses that changing the request may fix. Any other status would recur in every trial.
_OF_THE_REQUEST = (400, 413, 422, 500, 501)


class Sender:
    def __init__(self, client: Client, tokenizer: object, controls: Controls, most_tokens: int | None) -> None:
        self._client = client
        self._tokenizer = tokenizer
        self._controls = controls
        self._most_tokens = most_tokens
        self.run: ServerRun | None = None

    def send(self, request: WholeRequest) -> Waiting[Try]:
        """Sends the request and diagnoses the reply.

        A failed reply becomes a finding. Raises `InputError` if the server is unreachable, or refuses with a status
        that no change can fix.
        """
        if self._most_tokens:
            request = request.set("max_tokens", min(request.get("max_tokens") or self._most_tokens, self._most_tokens))
        run = ServerRun(ServerRequest("", whole=request), self._tokenizer, self._client)
        self.run = run
        with closing(run), suppress(InputError):  # the run keeps the error as `run.failure`
            yield from run
        failure = run.failure
        trace = run.trace
        if isinstance(failure, Unreachable) or (isinstance(failure, Refusal) and failure.status not in _OF_THE_REQUEST):
            raise failure
        signature = signature_of(trace.ending.error)
        if failure is None or (signature and signature.code == "server-parse-error"):
            yield from add_raw_output(self._client, trace, request, run.token_total)
        diagnosis = diagnosis_of(trace, None, self._client.engine.name or None, self._controls)
        findings = news_in(diagnosis.findings)
        if failure and not any(finding.code == "server-parse-error" for finding in findings):
            findings = [self._error(str(trace.ending.error), signature)]
        return Try(request, trace, findings, diagnosis.verdict, failure)

    def _error(self, said: str, signature: Signature | None) -> Finding:
        """The `server-error` finding for an error message. A probe uses this one code whatever the cause."""
        fix = fix_of(signature, self._controls) if signature else "The server's log has the cause."
        message = printable(said).replace("`", "'")
        return Finding("server-error", "warning", message, fix)
