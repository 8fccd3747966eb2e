"""Turns what the user asked into what an engine is sent."""

from playground.parsing.format import Switch
from playground.parsing.registry import builtin_format
from playground.sources.protocols.update import Fields, fields_of
from playground.sources.server.endpoint import ServerRequest
from playground.sources.server.engine import WITH_USAGE, Engine, Post
from playground.sources.server.switches import is_mistral
from playground.sources.server.whole_request import WholeRequest
from playground.sources.suggest import suggest_parser
from playground.trace import Provenance, Trace

# The thinking keywords that most templates read. They are sent along with the format's own, because the format is
# guessed from the model's name, which can mislead. A template ignores a keyword that it does not read.
_USUAL_SWITCH = Switch(keywords=("enable_thinking", "thinking"))
_SHARED_FIELDS = {"chat_template_kwargs", "reasoning", "output_config"}  # they hold other settings beside the switch


def question_post(request: ServerRequest, model: str, engine: Engine) -> Post:
    """The request's messages as a streamed chat, or its raw prompt as a completion."""
    settings = {name: value for name, value in request.options.items() if value is not None}
    thinking = settings.pop("thinking", None)
    if request.raw_prompt is not None:
        return engine.completion(request.raw_prompt, settings)
    body = engine.sampling(settings) | {"stream": True, "n": 1, "messages": request.messages}
    switch = {} if thinking is None else _thinking_fields(model, engine, thinking)
    if "chat_template_kwargs" in switch:
        switch["chat_template_kwargs"] |= body.get("chat_template_kwargs", {})
    return Post("/v1/chat/completions", body | switch, engine.chat_extras())


def whole_post(request: WholeRequest, engine: Engine) -> Post:
    """Builds the POST for the user's own request. For a known engine, adds fields that do not change the output."""
    extra: Fields = {}
    if request.protocol == "chat" and engine.name:
        extra = (WITH_USAGE if request.streams else {}) | engine.observing_fields(request)
    return Post(request.route, request.body, (extra,) if extra else ())


def with_thinking(request: WholeRequest, engine: Engine, thinking: bool) -> WholeRequest:
    fields = _thinking_fields(str(request.body.get("model")), engine, thinking, request.protocol)
    for name in fields.keys() & _SHARED_FIELDS:
        fields[name] = fields_of(request.body.get(name)) | fields[name]
    return request.updated(**fields)


def _thinking_fields(model: str, engine: Engine, thinking: bool, protocol: str | None = None) -> Fields:
    if not engine.takes_switch(model):
        return {}
    parser = "mistral" if is_mistral(model) else suggest_parser(Trace(provenance=Provenance(model=model)))
    switch = builtin_format(parser).switch or _USUAL_SWITCH
    fields = engine.switch_fields(switch, thinking, protocol)
    if "chat_template_kwargs" in fields and isinstance(switch.off, bool):
        fields["chat_template_kwargs"] |= dict.fromkeys(_USUAL_SWITCH.keywords, thinking)
    return fields
