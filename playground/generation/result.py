"""A finished run as plain data, for `generate --json` and the /generate route."""

from dataclasses import asdict
from typing import Any

from playground.parsing.lane import Lane
from playground.trace import Trace


def result_of(trace: Trace, lane: Lane, tokens: bool = False) -> dict[str, Any]:
    result = asdict(lane.split)
    for name in ("prompt_ids", "output_ids", "finish_reason", "stop_reason", "grammar_start", "retokenised"):
        result[name] = getattr(trace, name)
    return result | ({"tokens": [asdict(token) for token in trace.tokens or ()]} if tokens else {})
