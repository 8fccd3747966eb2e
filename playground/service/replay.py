"""A finished trace, played again as a stream."""

import time
from dataclasses import replace

from playground.service.activity import Stream
from playground.trace import Token, Trace

_SLOWEST, _FASTEST = 30, 2_000  # tokens a second
_USUAL_SECONDS = 20
_STEP_SECONDS = 0.02


def replay(original: Trace) -> Stream:
    """A replay that is stopped stays as a branch, so that neither it nor the original is lost."""
    if not original.tokens:
        raise ValueError("Only a trace with tokens can be replayed.")
    tokens: list[Token] = []
    played = replace(original, tokens=tokens, token_seconds=[], server=None, error=None)
    played.finish_reason = played.stop_reason = None
    rate = min(max(len(original.tokens) / _USUAL_SECONDS, _SLOWEST), _FASTEST)
    started = time.monotonic()
    try:
        while len(tokens) < len(original.tokens):
            due = int((time.monotonic() - started) * rate) + 1
            played.token_seconds += original.token_seconds[len(tokens) : due]
            tokens += original.tokens[len(tokens) : due]
            yield played
            time.sleep(_STEP_SECONDS)
    except GeneratorExit:
        played.finish_reason = "stopped"
        original.trace_set.add(played, parent=original, fork=len(tokens))
        raise
    yield original
