"""A request as a client sends it, in one of the engines' protocols, and where each protocol keeps a setting."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from playground.sampling import SAMPLING
from playground.sources.protocols.update import Fields, at, fields_of

Protocol = Literal["chat", "responses", "messages", "ollama"]
Setting = Literal["max_tokens", "stop", "schema", "seed", "temperature"]

ROUTES: dict[Protocol, str] = {
    "chat": "/chat/completions",
    "responses": "/responses",
    "messages": "/messages",
    "ollama": "/api/chat",
}
# The fields in which each protocol may hold a setting, the usual one first. `a.b` is field `b` of object `a`.
_PLACES: dict[Setting, dict[Protocol, str]] = {
    "max_tokens": {
        "chat": "max_tokens max_completion_tokens n_predict",
        "responses": "max_output_tokens",
        "messages": "max_tokens",
        "ollama": "options.num_predict",
    },
    "stop": {"chat": "stop", "responses": "stop", "messages": "stop_sequences", "ollama": "options.stop"},
    "schema": {
        "chat": "response_format structured_outputs guided_json json_schema grammar",
        "responses": "text.format",
        "messages": "output_config.format output_format",
        "ollama": "format",
    },
    "seed": {"chat": "seed", "ollama": "options.seed"},
    "temperature": dict.fromkeys(ROUTES, "temperature") | {"ollama": "options.temperature"},
}
_SAMPLING = (*SAMPLING, "seed", "frequency_penalty", "repeat_penalty", "stop")


def protocol_of_route(path: str) -> Protocol | None:
    return next((protocol for protocol, route in ROUTES.items() if path.rstrip("/").endswith(route)), None)


@dataclass(frozen=True)
class WholeRequest:
    protocol: Protocol
    body: Fields
    ignored_fields: tuple[str, ...] = field(default=(), compare=False)  # a setting in one of these counts as absent

    def addressed_to(self, model: str, ignored_fields: tuple[str, ...]) -> "WholeRequest":
        """Returns a copy that names `model`. `ignored_fields` are the fields that the server's engine does not read."""
        return replace(self.updated(model=model), ignored_fields=ignored_fields)

    @property
    def streams(self) -> bool:
        return bool(self.body.get("stream", self.protocol == "ollama"))

    @property
    def route(self) -> str:
        return ("" if self.protocol == "ollama" else "/v1") + ROUTES[self.protocol]

    @property
    def sampling(self) -> Fields:
        """The settings that decide which tokens are drawn, wherever the protocol keeps them."""
        given = self.body | fields_of(self.body.get("options"))
        settings = {name: given[name] for name in _SAMPLING if given.get(name) is not None}
        if isinstance(settings.get("stop"), str):
            settings["stop"] = [settings["stop"]]
        return settings

    def get(self, setting: Setting) -> Any:
        values = (at(self.body, *place) for place in self._places(setting))
        return next((value for value in values if value is not None), None)

    def set(self, setting: Setting, value: object) -> "WholeRequest":
        """Returns a copy with the setting changed where the request has it, or else in its usual field.

        A `value` of None removes the setting.
        """
        places = self._places(setting)
        body = self.body
        for place in [place for place in places if at(body, *place) is not None] or places[:1]:
            body = _with(body, place, value)
        return replace(self, body=body)

    def updated(self, **fields: object) -> "WholeRequest":
        """Returns a copy with these top-level fields set. A value of None removes the field."""
        body = self.body
        for name, value in fields.items():
            body = _with(body, [name], value)
        return replace(self, body=body)

    def _places(self, setting: Setting) -> list[list[str]]:
        places = _PLACES[setting].get(self.protocol, "").split()
        return [place.split(".") for place in places if place not in self.ignored_fields]


def _with(fields: Fields, place: list[str], value: object) -> Fields:
    """A copy with the value at that path. None takes it out, and also any object that is left empty."""
    name, *deeper = place
    if deeper:
        value = _with(fields_of(fields.get(name)), deeper, value) or None
    if value is None:
        return {key: kept for key, kept in fields.items() if key != name}
    return fields | {name: value}
