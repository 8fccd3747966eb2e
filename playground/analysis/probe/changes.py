"""The changes to a request that may clear a fault, the least costly first."""

from collections.abc import Callable
from typing import NamedTuple

from playground.analysis.probe.trial import Try
from playground.sources.protocols.message import ALL_REASONING_FIELDS, text_in
from playground.sources.protocols.update import fields_of, items_of
from playground.sources.server.as_chat import as_chat
from playground.sources.server.bodies import with_thinking
from playground.sources.server.engine import Engine
from playground.sources.server.whole_request import WholeRequest

_ENOUGH_TOKENS = 4_096
_GROWTH = 4


class Change(NamedTuple):
    title: str
    apply: Callable[[WholeRequest, Engine], WholeRequest | None]
    codes: str = ""  # the finding codes that this change may clear; empty means any but history-dropped
    cost: str = ""
    when: Callable[[Try], bool] = lambda _: True

    def targets(self, failed: Try) -> set[str]:
        codes = failed.codes & set(self.codes.split()) if self.codes else failed.codes - {"history-dropped"}
        return codes if self.when(failed) else set()

    def of(self, request: WholeRequest, engine: Engine) -> WholeRequest | None:
        """The request with this change applied, or None if the change would leave it as it is."""
        changed = self.apply(request, engine)
        return None if changed == request else changed


def history_field(request: WholeRequest, engine: Engine) -> str:
    """The name of the message field from which the engine reads an earlier turn's reasoning."""
    if request.protocol == "ollama":
        return "thinking"
    return engine.reasoning_fields[0] if engine.reasoning_fields else "reasoning_content"


def _history_renamed(request: WholeRequest, engine: Engine) -> WholeRequest | None:
    def renamed(message: object) -> object:
        fields = fields_of(message)
        thought = next(filter(None, (text_in(fields.get(name)) for name in ALL_REASONING_FIELDS)), None)
        others = {name: value for name, value in fields.items() if name not in ALL_REASONING_FIELDS}
        return others | {history_field(request, engine): thought} if thought else message

    messages = items_of(request.body.get("messages"))
    return request.updated(messages=[*map(renamed, messages)]) if messages else None


def _more_tokens(request: WholeRequest, _: Engine) -> WholeRequest:
    limit = request.get("max_tokens")
    return request.set("max_tokens", max(_GROWTH * limit if isinstance(limit, int) else 0, _ENOUGH_TOKENS))


def _no_stop(request: WholeRequest, _: Engine) -> WholeRequest:
    return request.set("stop", None) if request.get("stop") else request


def _unstreamed(request: WholeRequest, _: Engine) -> WholeRequest | None:
    return request.updated(stream=False, stream_options=None) if request.streams else None


def _special_tokens_kept(request: WholeRequest, engine: Engine) -> WholeRequest | None:
    return request.updated(**engine.special_tokens_kept)


def _parser_on(request: WholeRequest, engine: Engine) -> WholeRequest:
    """The request with the fields that turn the server's parser on, in case the request had turned it off."""
    fields = engine.parser_on if request.protocol == "chat" else Engine.parser_on
    return request.updated(**fields)


def _less_greedy(request: WholeRequest, _: Engine) -> WholeRequest:
    temperature = request.get("temperature")
    return request.set("temperature", 0.6) if isinstance(temperature, int | float) and temperature < 0.6 else request


def _call_required(request: WholeRequest, engine: Engine) -> WholeRequest | None:
    if not request.body.get("tools") or engine.ignores_tool_choice:
        return None
    return request.updated(tool_choice={"type": "any"} if request.protocol == "messages" else "required")


_NO_ANSWER = "unclosed-reasoning empty-answer output-dropped stopped-at-once"
_UNSPLIT = "reasoning-in-content prompt-opened stale-history-marker"
CALLS = "tool-in-content tool-in-reasoning malformed-call"

CHANGES = (
    Change("reasoning sent back in the engine's field", _history_renamed, "history-dropped"),
    Change(
        "more tokens",
        _more_tokens,
        f"{_NO_ANSWER} {_UNSPLIT} cut-off malformed-call server-parse-error",
        when=lambda failed: (failed.hit_limit or bool(failed.trace.ending.error)) and "loop" not in failed.codes,
    ),
    Change("no stop string", _no_stop, f"{_NO_ANSWER} {CALLS} stop-string schema-ignored server-parse-error"),
    Change("the parser on", _parser_on, f"{_UNSPLIT} duplicated-reasoning"),
    Change("special tokens kept", _special_tokens_kept, f"special-tokens-stripped {CALLS}"),
    Change("temperature 0.6", _less_greedy, "loop"),
    Change("unstreamed", _unstreamed),
    Change("as a chat completion", lambda request, engine: as_chat(request, history_field(request, engine))),
    Change(
        "no schema",
        lambda request, _: request.set("schema", None),
        f"{_NO_ANSWER} {CALLS} structured-output loop server-error server-parse-error",
        "The answer is then held to no schema.",
    ),
    Change("a call required", _call_required, CALLS, "The model must then call a tool in every reply."),
    Change(
        "thinking on",
        lambda request, engine: with_thinking(request, engine, True),
        f"{_NO_ANSWER} thinking-switch",
        when=lambda failed: failed.trace.request.thinking is False or "thinking-switch" in failed.codes,
    ),
    Change(
        "thinking off",
        lambda request, engine: with_thinking(request, engine, False),
        f"{_NO_ANSWER} {_UNSPLIT} thinking-switch structured-output tool-in-reasoning wrong-parser literal-marker "
        "repeated-marker duplicated-reasoning stop-string loop server-parse-error",
        "The model then answers without thinking.",
    ),
)
