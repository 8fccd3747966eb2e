"""Finding out what a server is, and what it can hold."""

from dataclasses import dataclass
from typing import TypeVar

from playground import limits
from playground.errors import InputError
from playground.sources.protocols.update import Fields, at, fields_of, items_of
from playground.sources.server.connection import Connection, Waiting
from playground.sources.server.engine_kinds import JobEngine
from playground.sources.server.engines import ENGINES, engine_called
from playground.sources.server.identity import Identity, identify, is_among
from playground.trace import Trace

T = TypeVar("T")

JOB_ENGINES = {name: engine for name, engine in ENGINES.items() if isinstance(engine, JobEngine)}


@dataclass(frozen=True)
class Server:
    connection: Connection
    identity: Identity
    context_length: int | None
    rows_at_once: int
    template: str = ""  # only llama.cpp shows it

    @property
    def runner(self) -> str:
        return _runner(self.identity.engine or "")

    @property
    def is_llama(self) -> bool:
        return self.identity.engine == "llama.cpp"

    def ask(self, route: str, body: Fields) -> Fields:
        body = {"model": self.identity.model} | body
        return answer(self.connection, self.connection.ask(self.connection.endpoint.root_path + route, body))


def find_server(connection: Connection, model: str | None, preferred: str | None = None) -> Server:
    """With no `model`, it is `preferred` if the server lists that, and otherwise its first."""
    endpoint = connection.endpoint
    identity = answer(connection, identify(connection, model))
    if identity.engine not in JOB_ENGINES:
        raise InputError(
            f"{endpoint.name} does not say which engine it is. A job needs vLLM, SGLang, llama.cpp or Ollama. "
            "The page's Server tab and `probe` can ask any server."
        )
    listing = answer(connection, connection.ask(f"{endpoint.api_path}/models"))
    listed = {str(at(entry, "id")): fields_of(entry) for entry in items_of(listing.get("data"))}
    if model and not is_among(model.strip(), listed):  # some engines would answer with another model, and not say so
        raise InputError(endpoint.safe(f"{endpoint.name} has no model {model!r}. It serves {', '.join(listed)}."))
    if not model and preferred and is_among(preferred, listed):
        identity = identity._replace(model=preferred)
    if identity.engine == "ollama":  # by default it has one slot, and it chooses a context only as it loads a model
        return Server(connection, identity, None, 1)
    if identity.engine != "llama.cpp":
        length = _count(listed[identity.model].get("max_model_len"))
        # SGLang keeps the last place for itself.
        return Server(connection, identity, length and length - (identity.engine == "sglang"), limits.SERVER_ROWS)
    props = answer(connection, connection.look_up(f"{endpoint.root_path}/props"))
    slots = min(_count(props.get("total_slots")) or 1, limits.SERVER_ROWS)  # more rows would evict each other's caches
    length = _count(at(props, "default_generation_settings", "n_ctx"))
    return Server(connection, identity, length, slots, str(props.get("chat_template") or ""))


def engine_behind(trace: Trace) -> JobEngine | None:
    """That of the server which wrote the trace, if it is one that runs jobs."""
    replied = trace.server and trace.server.engine
    for engine in JOB_ENGINES.values():
        if engine.name == replied or _runner(engine.name) == trace.provenance.runner:
            return engine
    return None


def answer(connection: Connection, waiting: Waiting[T]) -> T:
    """Blocks until the server has answered."""
    try:
        while True:
            next(waiting)
    except StopIteration as end:
        result: T = end.value
        return result
    except ValueError as error:
        error.args = (connection.endpoint.safe(str(error)),)
        raise


def _runner(engine: str) -> str:
    return f"{engine_called(engine).title} server"


def _count(value: object) -> int | None:
    return value if type(value) is int and value > 0 else None
