"""The probe of one request: send it as it is, and then with one change at a time until its faults are gone."""

from typing import Any

from playground.analysis.probe.changes import CALLS, CHANGES, Change
from playground.analysis.probe.probe import SEED, Probe
from playground.analysis.probe.trial import Trial, Try
from playground.errors import InputError
from playground.sources.server.bodies import with_thinking
from playground.sources.server.client import Client
from playground.sources.server.connection import Connection
from playground.sources.server.engine import Engine, Waiting
from playground.sources.server.engines import UNKNOWN_ENGINE
from playground.sources.server.whole_request import WholeRequest

TRIES = 3  # seeds to try for a request whose temperature is not 0
_TRIES_OF_AN_ERROR = 2  # a server error may go away by itself, and any change would then seem to fix it


class Search(Probe):
    """Searches for the changes that fix a request.

    A change that clears only some of the faults is kept, and the search goes on for the rest.
    """

    def __init__(
        self,
        request: WholeRequest,
        connection: Connection,
        model: str | None = None,
        thinking: bool | None = None,
        is_question: bool = False,
        **options: Any,
    ) -> None:
        """`model` and `thinking` override the request's own.

        `is_question` means that the request was built from plain text, as a chat question.
        """
        super().__init__(connection, model or str(request.body.get("model") or ""), **options)
        self._request = request
        self._thinking = thinking
        self.is_question = is_question
        self.kept: list[tuple[Change, Trial]] = []
        self.best: WholeRequest | None = None  # the request with the kept changes, without a seed added by the probe

    def _most_tries(self) -> int:
        """An upper bound on the number of tries.

        Each change is tried at most once. Changes that apply only after another change are counted too.
        """
        engine = self.server.engine if self.server else UNKNOWN_ENGINE
        requests = [self._request]
        requests += filter(None, (change.of(self._request, engine) for change in CHANGES))
        changes = sum(any(change.of(request, engine) for request in requests) for change in CHANGES)
        return max(len(self._seeds(self._request)), _TRIES_OF_AN_ERROR) + changes * TRIES

    def _seeds(self, request: WholeRequest) -> list[int]:
        own = self._request.get("seed")
        first = own if type(own) is int and own >= 0 else SEED
        return [first + offset for offset in range(1 if request.get("temperature") == 0 else TRIES)]

    def _try_all(self, server: Client) -> Waiting[None]:
        request = self._request.addressed_to(server.model, server.engine.ignored_fields)
        current = Trial("as it is")
        if self._thinking is not None:
            request = with_thinking(request, server.engine, self._thinking)
        for seed in self._seeds(request):
            self._keep(current, (yield from self._send(current.change, request.set("seed", seed))))
            yield
        if len(current.tries) < _TRIES_OF_AN_ERROR and "server-error" in current.shown.codes:
            self._keep(current, (yield from self._send(current.change, current.shown.request)))
            yield
        current.doubt = next((each.doubt for each in current.tries if each.doubt), "")
        untried = list(CHANGES)
        while current.failures:
            step = _next_change(untried, request, current.shown, server.engine)
            if step is None:
                break
            change, changed = step
            untried.remove(change)
            trial = Trial(" + ".join([*(kept.title for kept, _ in self.kept), change.title]))
            if (yield from self._clears(trial, changed, change, current.shown)):
                trial.fixed = not trial.failures
                self.kept.append((change, trial))
                request = self.best = changed
                current = trial
        if current.failures and (current.shown.was_dropped or any(trial.is_void for trial in self.trials)):
            raise InputError("The server broke off its replies, so it is not known whether a change helps.")

    def _clears(self, trial: Trial, request: WholeRequest, change: Change, failed: Try) -> Waiting[bool]:
        """Sends the changed request under each seed, and returns whether the change clears the faults it targets.

        The seed that failed goes first. The other seeds are sent only to confirm a success.
        """
        targets = change.targets(failed)
        seeds = self._seeds(request)
        for seed in sorted(seeds, key=lambda seed: seed != failed.request.get("seed")):
            sent = yield from self._send(trial.change, request.set("seed", seed))
            self._keep(trial, sent)
            if _gave_out(sent, failed):
                trial.is_void = True
                trial.doubt = sent.trace.ending.error or "The server aborted the reply."
            elif "history-dropped" in targets and "history-dropped" in sent.noted_codes:
                trial.doubt = "The template drops it under this name too."
            elif not sent.warnings:
                trial.doubt = sent.doubt or _doubt_of_call(targets, failed, sent)
            yield
            if trial.doubt or targets & sent.codes or "server-error" in sent.codes - failed.codes:
                return False
            if not change.codes and sent.warnings:  # a general change may have swapped one fault for another
                return not sent.codes - (failed.codes - targets)
        return True


def _gave_out(sent: Try, failed: Try) -> bool:
    """Whether the server failed for a reason unrelated to the change, which voids the trial.

    A refusal does not count, since it is the server's answer to the change. Nor does an error when the unchanged
    request also had one, since that error is the fault under test.
    """
    is_new_error = "server-error" in sent.codes and not failed.trace.ending.error
    return sent.was_dropped or (is_new_error and not sent.was_refused)


def _doubt_of_call(targets: set[str], failed: Try, sent: Try) -> str:
    has_call = sent.trace.server and sent.trace.server.tool_calls
    meant_a_call = targets & set(CALLS.split()) or failed.lost_a_call
    return "The model no longer calls the tool." if meant_a_call and not has_call else ""


def _next_change(
    untried: list[Change], request: WholeRequest, failed: Try, engine: Engine
) -> tuple[Change, WholeRequest] | None:
    for change in untried:
        changed = change.of(request, engine) if change.targets(failed) else None
        if changed:
            return change, changed
    return None
