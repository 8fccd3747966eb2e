"""The probe of a deployment: the requests that an application or an agent would send."""

import json

from playground.analysis.findings.finding import Finding
from playground.analysis.probe.changes import history_field
from playground.analysis.probe.probe import SEED, Probe
from playground.analysis.probe.trial import Trial, Try
from playground.parsing.lane import Split
from playground.parsing.native import NativeParser
from playground.sources.failures.signatures import signature_of
from playground.sources.protocols.update import Fields
from playground.sources.server.bodies import with_thinking
from playground.sources.server.client import Client
from playground.sources.server.engine import Waiting
from playground.sources.server.whole_request import WholeRequest

_SYSTEM = {"role": "system", "content": "Give temperatures in Celsius."}
_QUESTION = {"role": "user", "content": "What is 2+2? Be brief."}
_IN_JSON = {"role": "user", "content": 'What is 2+2? Reply in JSON, as {"answer": N}.'}
_WEATHER = {"role": "user", "content": "What is the weather in Paris? Use the tool."}
_ANSWER = {"type": "object", "properties": {"answer": {"type": "integer"}}, "required": ["answer"]}
_SCHEMA = {"type": "json_schema", "json_schema": {"name": "sum", "schema": _ANSWER}}
_CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
_TOOL = {"name": "get_weather", "description": "Gives the weather in a city now.", "parameters": _CITY}
_CALL_ID = "call00001"  # Mistral's templates demand nine letters or digits
_FEW_TOKENS = 6
_OF_A_LIMIT = ("unclosed-reasoning", "empty-answer", "cut-off")
_STREAM_DIFFERS = Finding(
    "chunk-boundary",
    "warning",
    "The model wrote the same output both times, but the server split its stream otherwise than its whole reply.",
    'Send `"stream": false`, and report the fault to the engine.',
)


class Checkup(Probe):
    def _most_tries(self) -> int:
        return 8

    def _try_all(self, server: Client) -> Waiting[None]:
        plain = WholeRequest("chat", {"model": server.model, "messages": [_QUESTION], "seed": SEED, "stream": False})

        on = yield from self._send("thinking on", with_thinking(plain, server.engine, True))
        has_switch = not _refuses_switch(on)
        self._note("thinking on", *_thinking_on(on, has_switch))
        usual = on.request if has_switch else plain

        streamed = yield from self._send("streamed", usual.updated(stream=True))
        self._note("streamed", _against_whole(streamed, on))

        if has_switch:
            off = yield from self._send("thinking off", with_thinking(plain, server.engine, False))
            self._note("thinking off", *_thinking_off(off, on))

        with_schema = usual.updated(messages=[_IN_JSON], response_format=_SCHEMA)
        self._note("a schema", (yield from self._send("a schema", with_schema)))

        with_tool = usual.updated(messages=[_WEATHER], tools=[{"type": "function", "function": _TOOL}])
        call = yield from self._send("a tool call", with_tool)
        self._note("a tool call", *_called(call))
        streamed = yield from self._send("a tool call, streamed", with_tool.updated(stream=True))
        self._note("a tool call, streamed", *_called(_against_whole(streamed, call)))

        history = _after_call(call, history_field(plain, server.engine))
        after = yield from self._send("the turn after the call", with_tool.updated(messages=history))
        is_lost = any(finding.code == "history-dropped" for finding in after.findings)
        doubt = "The template drops the reasoning before the call." if is_lost else ""
        self._note("the turn after the call", after, doubt)

        self._note("cut off", *_cut_off((yield from self._send("cut off", usual.set("max_tokens", _FEW_TOKENS)))))

    def _note(self, check: str, sent: Try, doubt: str = "") -> None:
        self._keep(Trial(check, doubt=doubt or sent.doubt), sent)


def _split(sent: Try) -> Split:
    return NativeParser(sent.trace).read().split


def _without(sent: Try, *codes: str) -> Try:
    return sent._replace(findings=[finding for finding in sent.findings if finding.code not in codes])


def _refuses_switch(on: Try) -> bool:
    signature = signature_of(on.trace.ending.error)
    return signature is not None and signature.name in ("thinking-switch-refused", "thinking-setting-refused")


def _thinking_on(on: Try, has_switch: bool) -> tuple[Try, str]:
    if not has_switch:
        return _without(on, "server-error"), "The server takes no thinking switch for this model."
    return on, "" if _split(on).reasoning else "The reply has no reasoning. This model may not think."


def _thinking_off(off: Try, on: Try) -> tuple[Try, str]:
    """Judges the "thinking off" check, and returns the try to report and any doubt about it.

    Many models always think, so a switch that their template ignores is a doubt and not a fault.
    """
    if _split(off).reasoning and not off.warnings:
        return off, "The model still thinks. It has no switch, or one that only lowers its effort."
    is_ignored = off.trace.prompt.text is None or off.trace.prompt.text == on.trace.prompt.text
    if not is_ignored or "thinking-switch" not in off.codes or not _split(off).answer:
        return off, ""
    why = "The prompt is unknown" if off.trace.prompt.text is None else "The switch changes nothing in the prompt"
    return _without(off, "thinking-switch"), f"{why}, and the model still thinks. It may always do so."


def _against_whole(streamed: Try, whole: Try) -> Try:
    """Returns `streamed`, with one more finding if the server split it differently from `whole`.

    Some servers write another output in spite of the seed, so the splits are compared only if the raw outputs match.
    """

    def parts(split: Split) -> object:
        return split.reasoning, split.answer, [(call.name, call.arguments) for call in split.calls]

    is_same = all(each.trace.tokens for each in (streamed, whole)) and streamed.trace.text == whole.trace.text
    if streamed.warnings or whole.warnings or not is_same or parts(_split(streamed)) == parts(_split(whole)):
        return streamed
    return streamed._replace(findings=[_STREAM_DIFFERS, *streamed.findings])


def _called(sent: Try) -> tuple[Try, str]:
    return sent, "" if _split(sent).calls else "The model answered without calling the tool."


def _after_call(call: Try, reasoning_field: str) -> list[Fields]:
    """A history that ends with a constructed call and its result. It keeps the reasoning of `call`, if it had any."""
    function = {"name": _TOOL["name"], "arguments": json.dumps({"city": "Paris"})}
    turn = {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"id": _CALL_ID, "type": "function", "function": function}],
    }
    reasoning = _split(call).reasoning
    thought = {reasoning_field: reasoning} if reasoning else {}
    return [_SYSTEM, _WEATHER, turn | thought, {"role": "tool", "tool_call_id": _CALL_ID, "content": "Sunny, 21 °C."}]


def _cut_off(sent: Try) -> tuple[Try, str]:
    """Judges the "cut off" check, and returns the try to report and any doubt about it.

    The check sets a tiny token limit on purpose, so findings that only report that limit are left out.
    """
    if sent.trace.ending.finish_reason == "length":
        return _without(sent, *_OF_A_LIMIT), ""
    return sent, f"It ended by itself within {_FEW_TOKENS} tokens, or the server does not report the cut."
