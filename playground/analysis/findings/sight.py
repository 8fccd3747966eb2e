"""What the input shows of an exchange. What it does not show is unseen, which is not the same as absent."""

from typing import Literal, get_args

from playground.trace import Trace

Fact = Literal[
    "output",  # any part of the output
    "start",
    "middle",  # nothing is left out between the start and the end
    "end",
    "reasoning",  # these three are the fields of a server's message
    "content",
    "tool_calls",
    "answer",  # the place where an answer or a call would be, so that their absence is meaningful
    "finish",  # a finish reason, an error or an end of turn
    "usage",
    "request",
    "prompt",
]
FACTS: frozenset[Fact] = frozenset(get_args(Fact))
WHOLE_OUTPUT: frozenset[Fact] = frozenset({"start", "middle", "end", "reasoning", "content", "tool_calls"})
_OF_THE_OUTPUT: frozenset[Fact] = WHOLE_OUTPUT | {"output", "answer", "finish", "usage"}


def unseen_in(trace: Trace, has_end_of_turn: bool) -> frozenset[Fact]:
    if trace.output.is_unread:
        return FACTS
    coverage = trace.coverage
    request = trace.request
    unseen: set[Fact] = set(coverage.unseen_fields)
    if coverage.only_prompt or has_only_an_error(trace):
        unseen |= _OF_THE_OUTPUT
    if not coverage.start_seen:
        unseen.add("start")
    if coverage.gaps:
        unseen.add("middle")
    if not coverage.end_seen:
        unseen.add("end")
    if is_damaged(trace):
        unseen |= {"middle", "end"}
    if unseen and ("end" in unseen or "content" in unseen or _may_hide_the_answer(trace)):
        unseen.add("answer")
    if not (trace.ending.finish_reason or trace.ending.error or has_end_of_turn):
        unseen.add("finish")
    if trace.server is None or trace.server.token_total is None:
        unseen.add("usage")
    if not (request.messages or request.tools or request.settings):
        unseen.add("request")
    if trace.prompt.text is None:
        unseen.add("prompt")
    return frozenset(unseen)


def _may_hide_the_answer(trace: Trace) -> bool:
    """Whether the part missing from the copy could hold the answer.

    A server sends the answer after the reasoning, and calls last. In raw text, any gap may hold a closer.
    """
    coverage = trace.coverage
    server = trace.server
    if server is None or trace.text:
        return bool(coverage.gaps)
    if not server.pieces:
        return bool(coverage.gaps) or not coverage.start_seen
    return bool(server.chunks) and max(coverage.gaps, default=-1) >= len(server.text)


def is_damaged(trace: Trace) -> bool:
    """Whether some unknown part of the answer could not be read."""
    unread = trace.output.unread
    return bool(unread) and any(each.extent == "answer" for each in unread)


def has_only_an_error(trace: Trace) -> bool:
    """Whether the server sent an error and no output at all."""
    server = trace.server
    if not trace.ending.error or server is None:
        return False
    return not (trace.text or trace.output.undecoded_ids or server.pieces)
