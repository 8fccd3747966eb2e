"""Gemini's `generateContent`. A stream's chunks have the same shape, and its SDK spells the keys in snake case."""

from playground.sources.protocols.adapter import Adapter
from playground.sources.protocols.message import SUMMARISED, Blocks
from playground.sources.protocols.update import Fields, Update, at, fields_of, first, items_of

_NUMBERED_REASONS = {0: None, 1: "STOP", 2: "MAX_TOKENS", 3: "SAFETY", 4: "RECITATION"}  # as its first SDK prints
_OF_NO_CONTENT = {"thought", "thoughtSignature", "thought_signature"}


def read(response: Fields) -> list[Update] | None:
    has_ended = first(response, "finishReason", "finish_reason")
    if at(response, "content", "role") == "model" and (at(response, "content", "parts") or has_ended):
        return [_candidate({}, response, 0)]  # a candidate alone
    candidates = [fields_of(candidate) for candidate in items_of(response.get("candidates"))]
    if any(at(each, "content", "parts") or first(each, "finishReason", "finish_reason") for each in candidates):
        return [_candidate(response, candidate, number) for number, candidate in enumerate(candidates)]
    if at(response, "promptFeedback", "blockReason") or at(response, "prompt_feedback", "block_reason"):
        return [_candidate(response, {"finishReason": "SAFETY"}, 0)]
    return [] if "usageMetadata" in response else None


def _candidate(response: Fields, candidate: Fields, number: int) -> Update:
    found = Blocks()
    for part in map(fields_of, items_of(at(candidate, "content", "parts"))):
        if isinstance(part.get("text"), str):
            found.add("reasoning" if part.get("thought") else "content", part["text"])
        elif call := fields_of(first(part, "functionCall", "function_call")):
            found.add(
                "tool_calls", {"id": call.get("id"), "name": call.get("name"), "arguments": call.get("args") or {}}
            )
        else:
            found.others += [key for key, value in part.items() if value and key not in _OF_NO_CONTENT]
    finish = first(candidate, "finishReason", "finish_reason")
    finish = _NUMBERED_REASONS.get(finish, "OTHER") if isinstance(finish, int) else finish
    said = first(candidate, "finishMessage", "finish_message")
    if any(name == "reasoning" for name, _ in found.blocks):
        found.remarks.append(SUMMARISED)
    return Update(
        **found.fields(between_thoughts=""),
        **_totals(response),
        protocol="gemini",
        may_open=True,
        response_id=first(response, "responseId", "response_id"),
        index=candidate.get("index") or number,
        model=first(response, "modelVersion", "model_version"),
        partial=finish is None,
        finish_reason=finish,
        error=said if str(finish).startswith("MALFORMED") else None,
    )


def _totals(response: Fields) -> Fields:
    """Returns the token counts. Gemini counts thoughts apart from the rest of the output, so the two are added."""
    usage = fields_of(first(response, "usageMetadata", "usage_metadata"))
    thoughts = first(usage, "thoughtsTokenCount", "thoughts_token_count")
    counts = [thoughts, first(usage, "candidatesTokenCount", "candidates_token_count")]
    return {
        "token_total": sum(count for count in counts if isinstance(count, int)) or None,
        "prompt_total": first(usage, "promptTokenCount", "prompt_token_count"),
        "reasoning_total": thoughts,
    }


ADAPTER = Adapter(
    read,
    protocol="gemini",
    title="Gemini",
    is_hosted=True,
    finish_reasons={
        "length": ("max_tokens",),
        "content_filter": ("safety", "recitation", "blocklist", "prohibited_content", "spii", "model_armor"),
        None: ("finish_reason_unspecified",),
    },
    higher_limit="raise `maxOutputTokens`, or lower `thinkingConfig.thinkingBudget`",
    place_of_reasoning="in the parts that came, with their `thoughtSignature`",
)
