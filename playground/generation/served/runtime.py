"""Runs jobs on a server, as `Runtime` does on local models."""

from contextlib import nullcontext, suppress
from functools import partial

from playground.errors import InputError
from playground.generation.job import Job
from playground.generation.prompt import begin_trace
from playground.generation.rows import DecodeRequest
from playground.generation.run import Connection as RunConnection
from playground.generation.run import Run
from playground.generation.served.by_ids import id_profile
from playground.generation.served.by_text import text_profile
from playground.generation.served.decode import WAITING, decode_on_server
from playground.generation.served.profile import ServedProfile
from playground.generation.start import start
from playground.sources.attach import attach, decode_prompt
from playground.sources.server.client import connect
from playground.sources.server.connection import Connection, Refusal
from playground.sources.server.endpoint import Endpoint
from playground.sources.server.engine_kinds import IdEngine, TextEngine
from playground.sources.server.engines import JOB_ENGINE_TITLES
from playground.sources.suggest import suggest_parser
from playground.trace import Trace, TraceBuilder


class ServedRuntime:
    def __init__(self, url: str, key: str | None, model: str | None, preferred: str | None = None) -> None:
        """Connect and identify the server.

        With no `model`, use `preferred` if it is served, or else the first model.
        """
        self.profile = _profile(Connection(Endpoint(url, key)), model, preferred)
        self.model = self.profile.name

    def spell(self, trace: Trace) -> None:
        """Give tokens to a trace that has only IDs, as naming its tokenizer would."""
        if trace.output.undecoded_ids:
            attach(trace, tokenizer=self.profile.vocabulary)
            TraceBuilder(trace).describe(
                parser=suggest_parser(trace) if trace.parser in (None, "none") else trace.parser
            )
        decode_prompt(trace, self.profile.vocabulary)

    def preview(self, job: Job) -> Trace:
        self._learn(job.parent)
        return begin_trace(job, self.profile)

    def start(self, job: Job) -> Run:
        if job.settings.json_schema is not None:
            raise InputError(
                "A JSON schema cannot be enforced on a server from where the answer starts. "
                "Remove the schema, or run the model here."
            )
        self._learn(job.parent)
        return start(job, self.profile, self._connect)

    def _learn(self, parent: Trace | None) -> None:
        with suppress(Refusal):  # an ID outside the vocabulary is reported later, with a better message
            self.profile.learn([*(parent.prompt_ids or ()), *(parent.output_ids or ())] if parent else [])

    def _connect(self, request: DecodeRequest) -> RunConnection:
        yield WAITING
        return nullcontext(partial(decode_on_server, profile=self.profile))


def _profile(connection: Connection, model: str | None, preferred: str | None) -> ServedProfile:
    endpoint = connection.endpoint
    client = connection.wait(connect(connection, model))
    engine = client.engine
    if not isinstance(engine, IdEngine | TextEngine):
        what = f"is {engine.title}, which runs no jobs" if engine.name else "does not say which engine it is"
        raise InputError(
            f"{endpoint.name} {what}. A job needs {JOB_ENGINE_TITLES}. "
            "The page's Server tab and `probe` can ask any server."
        )
    if model and not client.lists(model.strip()):  # some engines would answer with another model, and not say so
        served = ", ".join(client.listed)
        raise InputError(endpoint.safe(f"{endpoint.name} has no model {model!r}. It serves {served}."))
    if not model and preferred and client.lists(preferred):
        client.model = preferred
    capacity = connection.wait(engine.capacity(client.look_up, client.listed.get(client.model, {})))
    if isinstance(engine, IdEngine):
        return id_profile(client, engine, capacity)
    return text_profile(client, engine, capacity)
