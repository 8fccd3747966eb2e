"""Each engine's layout of logprobs, as the entries of OpenAI's chat layout."""

from itertools import zip_longest
from typing import Any

from playground.sources.protocols.update import items_of


def logprob_entries(fields: dict[str, Any]) -> tuple[Any, ...]:
    has_any = fields.get("logprobs") or fields.get("completion_probabilities") or fields.get("output_token_logprobs")
    return tuple(_entries(fields)) if has_any else ()


def _entries(fields: dict[str, Any]) -> list[Any]:
    match fields:
        case {"logprobs": {"content": list(entries)}} | {"completion_probabilities": list(entries)}:
            return entries
        case {"logprobs": {"tokens": list(tokens), "token_logprobs": list(logprobs)} as table}:  # completions
            return [
                {"token": token, "logprob": logprob, "top_logprobs": _from_mapping(top)}
                for token, logprob, top in zip_longest(tokens, logprobs, items_of(table.get("top_logprobs")))
            ]
        case {"output_token_logprobs": list(rows)}:  # SGLang's /generate
            return [
                _from_row(row) | {"top_logprobs": [_from_row(other) for other in items_of(top)]}
                for row, top in zip_longest(rows, items_of(fields.get("output_top_logprobs")))
            ]
        case {"logprobs": list(steps), "token_ids": list(ids)}:  # vLLM's CompletionOutput
            return [_from_step(token_id, step) for token_id, step in zip(ids, steps, strict=False)]
        case {"logprobs": list(entries), "done": _}:  # Ollama
            return entries
    return []


def _from_mapping(top: object) -> list[dict[str, Any]]:
    return [{"token": token, "logprob": logprob} for token, logprob in top.items()] if isinstance(top, dict) else []


def _from_row(row: object) -> dict[str, Any]:
    return dict(zip(("logprob", "id", "token"), items_of(row), strict=False))


def _from_step(token_id: object, step: object) -> dict[str, Any]:
    candidates = {
        key: {"token": f"token_id:{key}", "logprob": candidate.get("logprob")}
        for key, candidate in (step.items() if isinstance(step, dict) else ())
        if isinstance(candidate, dict)
    }
    return candidates.get(str(token_id), {}) | {"top_logprobs": list(candidates.values())}
