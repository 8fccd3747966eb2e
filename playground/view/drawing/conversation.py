"""The conversation that led to a trace, a row for each turn, with each loss where it happened."""

from collections.abc import Iterator

from playground.analysis.findings.rules.history import is_fault, losses_that_matter, what_happened
from playground.sources.conversations.history import turns_of
from playground.sources.conversations.losses import results_by_call
from playground.sources.conversations.turns import Turn
from playground.sources.redaction import Redactor
from playground.trace import Loss, Trace
from playground.view.patches import Json

_SHOWN_CHARACTERS = 8_000  # of each text


def conversation_rows(trace: Trace) -> list[Json]:
    """A row for each turn of the request's history.

    Empty if the history has no assistant turn. API keys are redacted, because the rows can be shared and a typed
    history may still hold some.
    """
    turns = turns_of(trace.request)
    if not any(turn.role == "assistant" for turn in turns):
        return []
    by_turn: dict[int, list[Loss]] = {}
    for loss in losses_that_matter(trace):
        by_turn.setdefault(loss.turn, []).append(loss)
    redactor = Redactor()
    rows: list[Json] = []
    number = 0
    for turn in turns:
        if turn.role != "assistant":
            rows.append({"role": turn.role, "parts": [_part("text", turn.text, redactor)], "losses": []})
            continue
        number += 1
        parts = [_part(kind, text, redactor, name) for kind, name, text in _contents(turn)]
        losses = [_mark(loss, trace, redactor) for loss in by_turn.get(number, ())]
        rows.append({"role": turn.role, "turn": number, "parts": parts, "losses": losses})
    return rows


def _contents(turn: Turn) -> Iterator[tuple[str, str, str]]:
    """The kind, the name and the text of each part. A result follows its own call."""
    if turn.is_stored:
        yield "remark", "", "The server keeps this turn, and the request refers to it."
    if turn.reasoning.strip():
        yield "thought", "", turn.reasoning
    elif turn.has_sealed_reasoning:
        yield "remark", "", "Its reasoning was sent back sealed."
    if turn.text.strip():
        yield "text", "", turn.text
    answered, strays = results_by_call(turn)
    for place, call in enumerate(turn.calls):
        yield "call", call.name, call.arguments
        if place in answered:
            yield "result", "", answered[place].text
    for result in strays:
        yield "result", result.call_id or result.name, result.text


def _part(kind: str, text: str, redactor: Redactor, name: str = "") -> Json:
    return {"kind": kind, "name": _shown(name, redactor), "text": _shown(text, redactor)}


def _mark(loss: Loss, trace: Trace, redactor: Redactor) -> Json:
    said = what_happened(loss)
    is_gone = loss.kind in ("reasoning-dropped", "call-removed")
    return {
        "message": _shown(f"{said[0].upper()}{said[1:]}.", redactor),
        "isFault": is_fault(loss, trace),
        "gone": _shown(loss.sent, redactor) if is_gone else "",
    }


def _shown(text: str, redactor: Redactor) -> str:
    """The text with API keys redacted, and then shortened.

    Shortening first could leave part of a key that the redactor no longer recognises.
    """
    text = redactor.text(text).strip()
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    return f"{text[:_SHOWN_CHARACTERS]}\n[… {len(text) - _SHOWN_CHARACTERS:,} more characters]"
