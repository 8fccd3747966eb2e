"""Which limit ended an output for its length: the request's, the server's own, or the context.

They all have one finish reason, and raising the wrong one does nothing.
"""

from playground.analysis.findings.cutoffs import Cutoff
from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.fixes import HIGHER_SERVER_LIMITS, LARGER_CONTEXT
from playground.sources.server.engines import engine_named
from playground.trace.server import ServerReply

_LESS_ROOM = "Shorten the prompt or the thought, or enlarge the context."
_CONTEXT_UNIT = 1024  # contexts are set to multiples of this
_SLACK = 2  # how far an engine's count of tokens may be from the limit that it hit


def limit_of(seen: Evidence, advice: str) -> Cutoff:
    """Returns the limit that ended the output, with its fix. `advice` is used if that is the request's own limit."""
    trace = seen.trace
    fixes = seen.fixes
    if trace.ending.context_full:
        fixes = fixes.for_engine(engine_named(trace.provenance.runner or ""))  # a job's context is its server's
        return Cutoff("A full context", fixes.advise(f"No token limit helps. {_LESS_ROOM}", LARGER_CONTEXT))
    server = trace.server or ServerReply()
    allowed = trace.request.settings.get("max_tokens")
    written = server.token_total
    if type(allowed) is int and written and written + _SLACK < allowed:
        counts = f"The request allows {allowed:,} tokens and got {written:,}, so allowing more does not help."
        return Cutoff("The context, or a limit of the server's own,", fixes.advise(counts, HIGHER_SERVER_LIMITS))
    context = _context_reached(server)
    if allowed is None and context:
        counts = f"The prompt and the output take about {context:,} tokens, which is likely the whole context."
        return Cutoff("A full context, it seems,", fixes.advise(f"{counts} {_LESS_ROOM}", LARGER_CONTEXT))
    if allowed is None and trace.server and trace.request.messages and server.protocol != "langchain":
        fix = fixes.advise("The request names no token limit.", HIGHER_SERVER_LIMITS)
        return Cutoff("The context, or a limit of the server's own,", fix)
    return Cutoff("The token limit", fixes.advise(advice, fixes.more_tokens()))


def _context_reached(server: ServerReply) -> int | None:
    """Returns the context's size if the counts suggest that it filled, or else None.

    A token limit leaves a round number of output tokens. A full context leaves a round total with the prompt.
    """
    written = server.token_total
    read = server.prompt_total
    if not written or not read or written % 64 == 0 or written % 50 == 0:
        return None
    nearest = round((read + written) / _CONTEXT_UNIT) * _CONTEXT_UNIT
    return nearest if nearest and abs(read + written - nearest) <= _SLACK else None
