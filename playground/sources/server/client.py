"""The client for a live server, used by questions, probes and jobs. The server's `Engine` builds the bodies."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field

from playground.errors import InputError
from playground.sources.protocols.adapters import updates_of
from playground.sources.protocols.errors import NoResponse, ServerError
from playground.sources.protocols.update import Fields, Update, at, items_of
from playground.sources.server.connection import Arrival, Connection, Refusal, if_offered
from playground.sources.server.engine import Engine, Post, Waiting, ids_in
from playground.sources.server.engines import ENGINES, UNKNOWN_ENGINE

_SEPARATOR = "Qz7Qz"  # text that no output is likely to hold
_REFUSED_FIELD = (400, 422)
_VERSION_CHARACTERS = 40


@dataclass
class Client:
    """One model on one server. `connect` makes it."""

    connection: Connection
    engine: Engine
    model: str
    listed: dict[str, Fields]  # the entries of `/v1/models`, by name
    version: str | None = None  # see `learn_version`
    _separator_ids: list[int] | None = field(default=None, init=False)

    @property
    def title(self) -> str:
        return f"{self.engine.title} {self.version}" if self.version else self.engine.title

    @property
    def is_listed(self) -> bool:
        """Whether the server lists `model`. If not, `model` is only the name that we ask for."""
        return self.lists(self.model)

    @property
    def summary(self) -> Fields:
        engine = self.engine.name or None
        return {"model": self.model, "engine": engine, "version": self.version, "is_listed": self.is_listed}

    def lists(self, model: str) -> bool:
        """Whether the server lists `model`, either as given or as `model:latest`."""
        return model in self.listed or f"{model}:latest" in self.listed

    def ask(self, route: str, body: Fields | None) -> Waiting[Fields]:
        """POSTs `body` with the model's name added, and returns the JSON reply. Sends a GET if `body` is None."""
        body = None if body is None else {"model": self.model} | body
        return self.connection.ask(self.connection.endpoint.path_of(route), body)

    def look_up(self, route: str, body: Fields | None) -> Waiting[Fields]:
        """As `ask`, but empty where the server does not offer the route."""
        return (yield from if_offered(self.ask(route, body))) or {}

    def send(self, post: Post) -> Generator[Arrival | None, None, None]:
        """Each event of the reply, and None during a silence. Closing this hangs up."""
        path = self.connection.endpoint.path_of(post.route)
        body = {"model": self.model} | post.body
        for extra in post.extras:
            try:
                return (yield from self.connection.events(path, extra | body))
            except Refusal as refusal:
                if refusal.status not in _REFUSED_FIELD:
                    raise
        yield from self.connection.events(path, body)

    def learn_version(self) -> Waiting[None]:
        if self.version is None:
            self.version = yield from self._version_of(self.engine)

    def chat_template(self) -> Waiting[str | None]:
        """Returns the chat template that the server uses, or None if the server does not show it."""
        return self.engine.chat_template(self.look_up)

    def tokenize(self, text: str) -> Waiting[list[int] | None]:
        """Returns the token IDs of `text`, or None if the server's reply holds none."""
        return ids_in(
            (yield from self.ask("/tokenize", {self.engine.tokenize_field: text, "add_special_tokens": False}))
        )

    def detokenize(self, ids: list[int]) -> Waiting[str | None]:
        reply = yield from self.ask("/detokenize", {"tokens": ids, "skip_special_tokens": False})
        texts = (reply.get(name) for name in ("prompt", "text", "content"))
        return next((text for text in texts if isinstance(text, str)), None)

    def detokenize_each(self, runs: Sequence[Iterable[int]]) -> Waiting[list[str] | None]:
        """Returns the text of each run of IDs, or None if the server's reply cannot be split into them.

        The runs are joined with a separator, so one request decodes them all.
        """
        if not self._separator_ids:
            self._separator_ids = yield from self.tokenize(_SEPARATOR)
        separator = self._separator_ids
        if not separator:
            return None
        # SentencePiece puts a space before a separator. An empty first run shows what is added, so it can be removed.
        ids = separator * 2
        for run in runs:
            ids += [*run, *separator]
        text = yield from self.detokenize(ids)
        parts = (text or "").split(_SEPARATOR)[1:-1]
        if len(parts) != len(runs) + 1:
            return None
        padding, *texts = parts
        return [text.removesuffix(padding) for text in texts]

    def recognise_by_version(self) -> Waiting[None]:
        """Identifies the engine by the version route that answers. Used when `/v1/models` names no known owner."""
        for engine in ENGINES.values():
            if not engine.signs.version_route_is_unique:
                continue
            version = yield from self._version_of(engine)
            if version:
                self.engine = engine
                self.version = version
                return

    def _version_of(self, engine: Engine) -> Waiting[str | None]:
        if engine.signs.version_at is None:
            return None
        route, name = engine.signs.version_at
        version = (yield from self.look_up(route, None)).get(name)
        return self.connection.endpoint.safe(version)[:_VERSION_CHARACTERS] if isinstance(version, str) else None


def connect(connection: Connection, model: str | None) -> Waiting[Client]:
    """Identifies the server's engine and returns a client. With no `model`, uses the first that the server lists."""
    model = (model or "").strip()
    try:
        listing = yield from connection.ask(connection.endpoint.path_of("/v1/models"))
    except Refusal:
        if not model:
            raise
        listing = {}
    listed = {entry["id"]: entry for entry in items_of(listing.get("data")) if isinstance(at(entry, "id"), str)}
    engine = UNKNOWN_ENGINE
    if listed:
        first = next(iter(listed))
        engine = _engine_of_owner(listed[first].get("owned_by"))
        if not model or (len(listed) == 1 and engine.ignores_model_name):
            model = first
    if not model:
        raise InputError(f"{connection.endpoint.name} lists no model. Check the URL, or name the model.")
    client = Client(connection, engine, model, listed)
    if engine is UNKNOWN_ENGINE:
        yield from client.recognise_by_version()
    return client


def _engine_of_owner(owner: object) -> Engine:
    return next((engine for engine in ENGINES.values() if owner and engine.signs.owner == owner), UNKNOWN_ENGINE)


def updates_in(data: object) -> list[Update]:
    """Returns the updates in one event. A keep-alive gives none, and an error event raises `ServerError`."""
    try:
        return updates_of(data)
    except ServerError:
        raise
    except NoResponse:
        return []
