"""Rules for what a server sends around the text: call indices, the finish reason, and a stream's closing event."""

from collections import Counter
from itertools import pairwise

from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.fixes import WHOLE_RESPONSE
from playground.analysis.findings.rule import ENDING, STREAM, rule
from playground.analysis.quoting import code
from playground.parsing.lane import Span
from playground.trace import ServerReply

# The protocols in which one event has the finish reason, and it says whether a call came. None is chat completions.
_STRICT_PROTOCOLS = (None, "messages")
_SERVERS_FAULT = "The fault is the server's, or a proxy's."


@rule(STREAM, needs={"output"}, about="stream")
def call_index(seen: Evidence) -> Finding | None:
    server = seen.trace.server
    if server is None or server.protocol is not None or not server.call_labels:
        return None
    indices = Counter(label.index for label in server.call_labels)
    shared = next((index for index, count in indices.items() if index is not None and count > 1), None)
    if shared is not None:
        message = f"{indices[shared]:,} calls share the index {shared}, so a client glues their arguments together."
        advice = "In the client, begin a new call at each new `id`."
    elif None in indices:
        message = "A streamed call has no `index`, so a strict client rejects it, and others glue it to the last."
        advice = "In the client, begin a new call at each new `id` or name."
    elif seen.trace.coverage.is_whole and _is_scattered(seen):
        message = "The deltas of one call have different indices, so a client takes them for several broken calls."
        advice = "In the client, add a delta that has no name to the call before it."
    elif not seen.trace.coverage.gaps and any(label.later_id for label in server.call_labels):
        message = "The deltas of one call have different IDs, so a client may take them for several broken calls."
        advice = "In the client, join deltas by their `index`, and keep the first `id`."
    elif _begins_at_another_index(seen, server):
        message = f"The first call has the index {server.call_labels[0].index}, and clients count calls from 0."
        advice = "In the client, keep calls in a map by their index, not in a list."
    else:
        return None
    fix = seen.fixes.advise(f"{_SERVERS_FAULT} {advice}", WHOLE_RESPONSE)
    return seen.finding("call-index", message, fix, next(reversed(seen.spans("tool_call")), None), warn=True)


def _begins_at_another_index(seen: Evidence, server: ServerReply) -> bool:
    """Whether the first call's index is not 0. A positive one counts only if the copy surely has the first call."""
    index = server.call_labels[0].index or 0
    has_first = server.pieces[0].call is None and not seen.unseen & {"start", "middle"}
    return index < 0 or (index > 0 and has_first)


@rule(None, needs={"output"}, about="calls")
def unjoined_deltas(seen: Evidence) -> Finding | None:
    """A whole message in which each delta of a stream became a call of its own."""
    if seen.chat is None or "stream" in seen.subjects or not _is_scattered(seen):
        return None
    message = "A call is followed by nameless pieces of arguments, so the deltas of a stream were never joined."
    advice = "A client joins them by their `index`, which likeliest the server left out. Paste the stream to see."
    fix = seen.fixes.advise(advice, WHOLE_RESPONSE)
    return seen.finding("call-index", message, fix, next(reversed(seen.spans("tool_call")), None), warn=True)


def _is_scattered(seen: Evidence) -> bool:
    """Whether a named call with unfinished arguments is followed by a nameless one, as if one call had been split."""
    calls = seen.lane.split.calls
    return any(first.name and first.arguments is None and not second.name for first, second in pairwise(calls))


@rule(STREAM, needs={"output"}, about="stream")
def early_finish(seen: Evidence) -> Finding | None:
    server = seen.trace.server
    if server is None or server.protocol not in _STRICT_PROTOCOLS or not server.finishes:
        return None
    first = server.finishes[0]
    last = server.finishes[-1]
    late = _text_after(server, first.chunk_count)
    if late:
        message = f"The finish reason {code(first.reason)} comes before the reply's end, so a client drops the rest."
    elif first.reason != last.reason and last.reason != "error":
        message = f"The stream gives two finish reasons, {code(first.reason)} and then {code(last.reason)}."
    elif len(server.finishes) > 1 and last.reason != "error":
        message = f"The finish reason {code(first.reason)} comes more than once, and a client may act on each."
    else:
        return None
    advice = "In the client, read to the stream's end, and judge by what came."
    fix = seen.fixes.advise(f"{_SERVERS_FAULT} {advice}", WHOLE_RESPONSE)
    at = late if seen.text == server.text else None
    return seen.finding("finish-reason", message, fix, at, warn=bool(late) or first.reason != last.reason)


def _text_after(server: ServerReply, chunk_count: int) -> Span | None:
    """Returns the span of the first text that came after `chunk_count` chunks, or None."""
    if chunk_count >= len(server.chunks):
        return None
    start = 0
    for piece in server.pieces:
        if piece.chunk is not None and piece.chunk >= chunk_count and piece.text.strip():
            return Span("answer", start, start + len(piece.text), "")
        start += len(piece.text)
    return None


@rule(STREAM, needs={"middle", "end"}, about="stream")
def no_finish(seen: Evidence) -> Finding | None:
    server = seen.trace.server
    if server is None or server.protocol not in _STRICT_PROTOCOLS or not server.closed:
        return None
    # A copy that begins after the last text may begin after the finish reason too.
    if seen.trace.ending.finish_reason or seen.trace.ending.error or ("start" in seen.unseen and not server.pieces):
        return None
    message = "The stream closes with no finish reason, so a client cannot tell whether the reply is whole."
    advice = f"{_SERVERS_FAULT} Its log may show an error at that moment."
    return seen.finding("broken-stream", message, seen.fixes.advise(advice, WHOLE_RESPONSE), seen.last_word, warn=True)


@rule(ENDING, needs={"finish"}, about="chat", explained_by={"finish-reason"})
def stop_beside_call(seen: Evidence) -> Finding | None:
    """Reports a reply that holds a call but finishes with `stop`. That is right only if the request forced the call."""
    chat = seen.chat
    if not (chat and chat.tool_calls and seen.trace.ending.finish_reason == "stop"):
        return None
    request = seen.trace.request
    choice = request.settings.get("tool_choice")
    is_left_to_model = choice in (None, "auto") or (isinstance(choice, dict) and choice.get("type") == "auto")
    if chat.protocol not in _STRICT_PROTOCOLS or not is_left_to_model:
        return None
    message = "The reply holds a call, but its finish reason says that the turn is over, so an agent stops here."
    fix = f"{_SERVERS_FAULT} In the client, run the calls that came, whatever the finish reason."
    is_known = bool(request.messages or choice)
    if not is_known:
        fix = f"That is right if `tool_choice` forced the call: paste the request too. If it did not: {fix}"
    return seen.finding("finish-reason", message, fix, next(iter(seen.spans("tool_call")), None), warn=is_known)


@rule(None, needs={"request", "usage", "end"}, about="chat", explained_by={"finish-reason"})
def hidden_limit(seen: Evidence) -> Finding | None:
    """Reports an unfinished reply that used every token allowed, though its finish reason is not `length`."""
    limit = seen.trace.request.settings.get("max_tokens")
    finish = seen.trace.ending.finish_reason
    written = seen.chat.token_total if seen.chat else None
    if finish not in ("stop", "tool_calls") or type(limit) is not int or not written or not 1 < limit <= written:
        return None
    if (seen.has_answer or seen.has_call) and not any(call.is_cut_off for call in seen.lane.calls):
        return None
    message = f"The output took all {limit:,} tokens allowed and is unfinished, but its finish reason is not `length`."
    fix = seen.fixes.advise("The server hides the cut. Allow more tokens.", seen.fixes.more_tokens())
    return seen.finding("finish-reason", message, fix, seen.last_word, warn=True)
