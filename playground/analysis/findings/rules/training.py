"""A training row, as the chat template that it is trained with renders it. The advice is for a trainer."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.rule import rule
from playground.analysis.quoting import code, listed
from playground.templates.derive import Block, find_block
from playground.templates.review import keyword_that_keeps_thoughts
from playground.templates.sandbox import Chat, ChatMessage, TemplateRaised
from playground.templates.study import REASONING_FIELDS, Study
from playground.templates.training import RenderedRow, RowThought, Training, render_row

# Findings about serving, which are left out for a training row. Only the template reads that row, and no parser.
ABOUT_SERVING = {"field-name", "history-dropped", "reasoning-in-content", "prompt-opened", "wrong-parser"}
_ONE_ROW_A_TURN = "Make a row for each turn, which ends with that turn"
_A_COPY = "train with a copy of the template that keeps every thought"


@rule("what the template makes of the row", needs={"output"}, about="training row")
def rendered_row(seen: Evidence) -> list[Finding]:
    assert seen.training
    study = seen.training.study
    chat = _chat_of(seen, seen.training)
    row_block = Block(next(iter(seen.openers), ""), seen.closers[0]) if seen.closers else None
    try:
        row = render_row(study, chat, row_block)
    except TemplateRaised as error:
        message = f"The template raises on this row: {code(str(error))}."
        return [Finding("template-error", "warning", message, _fix_for_error(study, chat))]
    findings = [_doubled(marker, turn) for marker, turn in row.doubled.items()]
    if row.lost:
        findings.append(_lost(study, row))
    elif row.in_answer:
        findings.append(_in_answer(study, row.in_answer[0]))
    return findings


def _chat_of(seen: Evidence, training: Training) -> Chat:
    request = seen.trace.request
    # Templates need a question, so a row that lacks one gets a stand-in, which does not affect its answer.
    asked = request.messages or [{"role": "user", "content": "Hello"}]
    messages = training.messages or [*asked, _last_turn(seen, training.study)]
    switch = {} if request.thinking is None else training.study.keywords_for(request.thinking)
    return Chat(messages, request.tools, {**(training.keywords or {}), **switch}, generation_prompt=False)


def _last_turn(seen: Evidence, study: Study) -> ChatMessage:
    """Builds the row's assistant message. A thought from a separate column goes where the template reads it."""
    if seen.chat is None:
        return {"role": "assistant", "content": seen.trace.text or ""}
    turn: dict[str, Any] = {"role": "assistant", "content": seen.chat.content}
    if seen.chat.reasoning_field in REASONING_FIELDS:
        turn[str(seen.chat.reasoning_field)] = seen.chat.reasoning
    elif seen.chat.reasoning:
        turn = study.dialect.turn(seen.chat.reasoning, seen.chat.content)
    if seen.chat.tool_calls:
        functions = [{"name": call.name, "arguments": call.arguments or {}} for call in seen.lane.split.calls]
        turn["tool_calls"] = [{"id": "call00000", "type": "function", "function": each} for each in functions]
    return turn


def _fix_for_error(study: Study, chat: Chat) -> str:
    with suppress(TemplateRaised):
        study.template.render(replace(chat, messages=[*map(_with_decoded_arguments, chat.messages)]))
        return "Store each call's `arguments` as an object, not as a string of JSON."
    return "Mend the row or leave it out: a trainer would stop at it."


def _with_decoded_arguments(message: ChatMessage) -> ChatMessage:
    with suppress(KeyError, TypeError, json.JSONDecodeError, RecursionError):
        calls = [
            call | {"function": call["function"] | {"arguments": json.loads(call["function"]["arguments"])}}
            for call in message["tool_calls"]
        ]
        return {**message, "tool_calls": calls}
    return message


def _lost(study: Study, row: RenderedRow) -> Finding:
    turns = list(dict.fromkeys(str(thought.turn) for thought in row.lost))
    which = f" of {'turns' if turns[1:] else 'turn'} {listed(turns)}, of {row.turns}" if row.turns > 1 else ""
    message = f"The template drops the thought{which}, so the model would be trained without it."
    unread = [each.place for each in row.lost if each.place.kind != "inline" and each.place not in study.thought_places]
    if unread:
        message += f" It does not read {unread[0]}."
        fix = _where_to_put_thoughts(study)
    elif row.lost[-1].turn == row.turns:
        fix = _where_to_put_thoughts(study) if study.thought_places and row.lost[-1].place.kind == "inline" else ""
        fix = fix or f"It drops even the last turn's, so {_A_COPY}."
    elif keyword := keyword_that_keeps_thoughts(study):
        fix = f"{_ONE_ROW_A_TURN}, or give the trainer {keyword} in `chat_template_kwargs`."
    else:
        fix = f"{_ONE_ROW_A_TURN}, or {_A_COPY}."
    return Finding("template-drops", "warning", message, fix)


def _where_to_put_thoughts(study: Study) -> str:
    if study.thought_places:
        return f"Move each thought to {study.thought_places[0]}."
    if block := find_block(study):
        return f"Move each thought to the start of `content`, and end it with {code(block.closer)}."
    return "It has no place for a thought. Write each into `content` between markers, or use a reasoning model's."


def _in_answer(study: Study, thought: RowThought) -> Finding:
    message = f"{code(thought.place.closer)} is no marker of this template, so the thought would be trained as answer."
    return Finding("template-drops", "warning", message, _where_to_put_thoughts(study))


def _doubled(marker: str, turn: int) -> Finding:
    message = f"The template writes {code(marker)} beside the row's own in turn {turn}, so the model would learn both."
    fix = "Take the markers out of the row, and keep each thought in the one field that the template reads."
    return Finding("repeated-marker", "warning", message, fix)
