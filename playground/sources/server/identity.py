"""Which engine a server is, and which model to ask."""

from typing import NamedTuple

from playground.sources.server.connection import Connection, Refusal, Waiting
from playground.trace.server import ENGINE_TITLES

_OWNERS = {"vllm": "vllm", "sglang": "sglang", "llamacpp": "llama.cpp", "library": "ollama"}
_VERSIONS = {
    "vllm": ("/version", "version"),
    "sglang": ("/server_info", "version"),
    "llama.cpp": ("/props", "build_info"),
    "ollama": ("/api/version", "version"),
}


class Identity(NamedTuple):
    model: str
    engine: str | None = None
    version: str | None = None

    @property
    def title(self) -> str:
        return " ".join(filter(None, [ENGINE_TITLES.get(self.engine or "", "An unknown engine"), self.version]))


def identify(connection: Connection, model: str | None) -> Waiting[Identity]:
    """With no model named, it is the first that the server lists."""
    model, owner = (model or "").strip(), None
    try:
        listing = yield from connection.ask(f"{connection.endpoint.api_path}/models")
    except Refusal:
        if not model:
            raise
        listing = {}
    match listing:
        case {"data": [{"id": str(first)} as entry, *_]}:
            model, owner = model or first, str(entry.get("owned_by"))
    if not model:
        raise ValueError(f"{connection.endpoint.name} lists no model. Check the URL, or name the model.")
    if owner in _OWNERS:
        return Identity(model, _OWNERS[owner])
    # Ollama gives each model's namespace as its owner.
    ollama = yield from with_version(connection, Identity(model, "ollama"))
    return ollama if ollama.version else Identity(model)


def with_version(connection: Connection, server: Identity) -> Waiting[Identity]:
    if server.engine is None or server.version:
        return server
    route, field = _VERSIONS[server.engine]
    version = (yield from connection.look_up(connection.endpoint.root_path + route)).get(field)
    return server._replace(version=connection.endpoint.safe(version)[:40] if isinstance(version, str) else None)
