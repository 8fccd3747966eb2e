"""Which engine a server is, and which model to ask."""

from collections.abc import Iterable
from typing import NamedTuple

from playground.errors import InputError
from playground.sources.protocols.update import at, items_of
from playground.sources.server.connection import Connection, Refusal, Waiting
from playground.sources.server.engines import engine_called

_OWNERS = {"vllm": "vllm", "sglang": "sglang", "llamacpp": "llama.cpp", "library": "ollama"}
_VERSIONS = {
    "vllm": ("/version", "version"),
    "sglang": ("/server_info", "version"),
    "llama.cpp": ("/props", "build_info"),
    "ollama": ("/api/version", "version"),
}
_IGNORE_THE_NAME = ("llama.cpp", "sglang")  # with one model loaded, they answer with it whichever is asked for


class Identity(NamedTuple):
    model: str
    engine: str | None = None
    version: str | None = None
    is_listed: bool = True  # otherwise `model` is only the name that is asked for

    @property
    def title(self) -> str:
        return " ".join(filter(None, [engine_called(self.engine).title, self.version]))


def identify(connection: Connection, model: str | None) -> Waiting[Identity]:
    """With no model named, it is the first that the server lists."""
    model = (model or "").strip()
    try:
        listing = yield from connection.ask(f"{connection.endpoint.api_path}/models")
    except Refusal:
        if not model:
            raise
        listing = {}
    entries = [entry for entry in items_of(listing.get("data")) if isinstance(at(entry, "id"), str)]
    names = [entry["id"] for entry in entries]
    engine = _OWNERS.get(str(entries[0].get("owned_by"))) if entries else None
    if names and (not model or (len(names) == 1 and engine in _IGNORE_THE_NAME)):
        model = names[0]
    if not model:
        raise InputError(f"{connection.endpoint.name} lists no model. Check the URL, or name the model.")
    server = Identity(model, engine, is_listed=is_among(model, names))
    if engine:
        return server
    # Ollama gives each model's namespace as its owner.
    ollama = yield from with_version(connection, server._replace(engine="ollama"))
    return ollama if ollama.version else server


def is_among(model: str, listed: Iterable[str]) -> bool:
    """Ollama lists a model that has no tag as `name:latest`."""
    return any(name in (model, f"{model}:latest") for name in listed)


def with_version(connection: Connection, server: Identity) -> Waiting[Identity]:
    if server.engine is None or server.version:
        return server
    route, field = _VERSIONS[server.engine]
    version = (yield from connection.look_up(connection.endpoint.root_path + route)).get(field)
    return server._replace(version=connection.endpoint.safe(version)[:40] if isinstance(version, str) else None)
