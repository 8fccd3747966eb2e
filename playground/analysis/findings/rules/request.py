"""What a request asked of a server, and the prompt or the answer lacks."""

import json
from typing import Any

from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.fixes import ENFORCE_TOOL_CHOICE, OWN_TEMPLATE
from playground.analysis.findings.rule import DEMANDS, IN_CONTENT, LOST_CALL, NO_ANSWER, PROMPT, rule
from playground.analysis.findings.schemas import misfit
from playground.analysis.quoting import code, listed
from playground.sources.protocols.message import ALL_REASONING_FIELDS, text_in
from playground.sources.protocols.update import at, fields_of, first
from playground.sources.server.engines import engine_called
from playground.trace import Trace

_SAMPLE = 60  # how many of a text's first characters are looked for in the prompt


@rule("earlier turns", needs={"request"}, about="chat")
def history_dropped(seen: Evidence) -> Finding | None:
    """Reports reasoning that the client sent back, but that does not reach the prompt.

    Only turns since the user's last message count, because templates drop earlier reasoning on purpose.
    """
    trace = seen.trace
    engine = engine_called(seen.fixes.engine)
    if not seen.chat or seen.chat.protocol or not trace.request.messages:
        return None
    prompt = _whole_prompt(trace)
    read = engine.history_fields(seen.chat.reasoning_field)
    for message in _current_loop(trace.request.messages):
        texts = {field: text_in(message.get(field)).strip() for field in ALL_REASONING_FIELDS}
        sent = {field: text for field, text in texts.items() if text}
        if not sent or (prompt is not None and any(_shows(prompt, text) for text in sent.values())):
            continue
        what = f"The reasoning that was sent back in {listed([*map(code, sent)])}"
        if read and sent.keys().isdisjoint(read):
            fate = "never reaches the model" if prompt is None else "is not in the prompt"
            said = f"{what} {fate}: {engine.title} does not read that field."
            return seen.finding("history-dropped", said, f"Send it back in {code(read[0])}.", warn=True)
        if prompt is not None:
            fix = "If the model should see its earlier steps, check the field's name and the chat template."
            return seen.finding("history-dropped", f"{what} is not in the prompt.", fix, warn=False)
    return None


@rule(PROMPT, needs={"request", "prompt"}, about="chat")
def tools_dropped(seen: Evidence) -> Finding | None:
    prompt = _whole_prompt(seen.trace) if seen.chat and seen.schemas else None
    if (
        prompt is None
        or seen.trace.request.settings.get("tool_choice") == "none"
        or any(n in prompt for n in seen.schemas)
    ):
        return None
    fix = seen.fixes.advise("The chat template does not render tools.", OWN_TEMPLATE)
    return seen.finding("tools-dropped", "The request offers tools, but the prompt names none of them.", fix, warn=True)


@rule(
    DEMANDS,
    needs={"request", "start", "middle", "end", "content"},
    about="chat",
    explained_by=NO_ANSWER | IN_CONTENT | {"reasoning-in-content", "answer-wrapper", "tool-in-content"},
)
def schema_ignored(seen: Evidence) -> Finding | None:
    asked = fields_of(seen.trace.request.settings.get("response_format"))
    if (
        not seen.chat
        or asked.get("type") not in ("json_schema", "json_object")
        or seen.trace.ending.finish_reason != "stop"
    ):
        return None
    if seen.has_call or seen.trace.output.unread or not seen.chat.content.strip():
        return None
    fault = _fault_of_json(seen.chat.content, fields_of(at(asked, "json_schema", "schema")))
    if not fault:
        return None
    fix = "The server did not enforce it. Look in its log for a schema that it could not compile, and simplify that."
    at_answer = next(iter(seen.spans("answer")), None)
    return seen.finding(
        "schema-ignored", f"The request has a schema, but the answer {fault}.", fix, at_answer, warn=True
    )


@rule(
    DEMANDS,
    needs={"request", "answer", "tool_calls"},
    about="server",
    explained_by=LOST_CALL | {"unclosed-reasoning", "cut-off", "loop", "server-parse-error"},
)
def tool_choice_ignored(seen: Evidence) -> Finding | None:
    choice = seen.trace.request.settings.get("tool_choice")
    if choice is None or seen.interrupted or seen.trace.output.unread:
        return None
    # A choice is a word, or an object with a type and perhaps a name, as each protocol spells it.
    mode = at(choice, "allowed_tools", "mode") or first(fields_of(choice), "mode", "type") or choice
    wanted = at(choice, "function", "name") or at(choice, "custom", "name") or at(choice, "name")
    others = [call.name for call in seen.lane.split.calls if wanted and call.name and call.name != wanted]
    may_go_on = seen.chat and seen.chat.chunks and "finish" in seen.unseen
    if others:
        message = f"The request's `tool_choice` names {code(str(wanted))}, but the reply calls {code(others[0])}."
    elif str(mode).lower() == "none" and seen.chat and seen.chat.tool_calls:
        message = "The request's `tool_choice` forbids calls, but the reply holds one."
    elif (wanted or str(mode).lower() in ("required", "any")) and not (seen.has_call or may_go_on):
        message = "The request's `tool_choice` demands a call, but the reply holds none."
    else:
        return None
    fix = seen.fixes.advise("The server did not enforce it, or its parser lost the call.", ENFORCE_TOOL_CHOICE)
    return seen.finding("tool-choice-ignored", message, fix, seen.last_word, warn=True)


def _fault_of_json(text: str, schema: dict[str, Any]) -> str | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):  # a number of too many digits raises a plain ValueError
        return "is not JSON"
    wrong = misfit(value, schema)
    return f"does not fit it: {code(wrong.why)}" if wrong else None


def _current_loop(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    start = max((number for number, message in enumerate(messages) if message.get("role") == "user"), default=0)
    return [message for message in messages[start:] if message.get("role") == "assistant"]


def _whole_prompt(trace: Trace) -> str | None:
    """Returns the prompt's text if it holds the first user message. Otherwise None, since its start may be missing."""
    asked = next((text_in(turn.get("content")) for turn in trace.request.messages if turn.get("role") == "user"), "")
    return (
        trace.prompt.text
        if trace.prompt.text is not None and asked.strip() and _shows(trace.prompt.text, asked)
        else None
    )


def _shows(prompt: str, text: str) -> bool:
    return text.strip().partition("\n")[0].strip()[:_SAMPLE] in prompt
