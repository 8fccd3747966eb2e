"""A finished run as plain data, for `generate --json` and the /generate route."""

from dataclasses import asdict
from typing import Any

from playground.parsing.lane import Lane
from playground.trace import Trace


def result_of(trace: Trace, lane: Lane, tokens: bool = False) -> dict[str, Any]:
    result = asdict(lane.split) | {
        "prompt_ids": trace.prompt_ids,
        "output_ids": trace.output_ids,
        "finish_reason": trace.ending.finish_reason,
        "stop_reason": trace.ending.stop_reason,
        "grammar_start": trace.output.grammar_start,
        "retokenised": trace.output.retokenised,
    }
    if tokens:
        result["tokens"] = [asdict(token) for token in trace.tokens or ()]
    return result
