"""What kept the output from us: input that could not be read, or a server whose own parser failed."""

from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.fixes import UNPARSED_OUTPUT
from playground.analysis.quoting import code
from playground.sources.protocols.errors import parser_failure_of
from playground.wording import printable

_FIXES = {
    "all": "Paste the server's response or stream as it came, or the model's raw output alone.",
    "answer": "Paste the whole response, unedited.",
    "part": "Paste the whole response, unedited, and on its own.",
}


def unread_input(seen: Evidence) -> Finding | None:
    if not seen.trace.output.unread:
        return None
    unread = max(seen.trace.output.unread, key=lambda each: each.certain)
    message = " ".join(printable(unread.what).split()) + " Nothing was checked." * seen.is_unread
    fix = _FIXES[unread.extent]
    if not unread.certain:
        fix = f"If that {'is wrong' if unread.extent == 'all' else 'matters'}, {fix[0].lower()}{fix[1:]}"
    return seen.finding("unread-input", message, fix, warn=unread.certain)


def server_parse_error(seen: Evidence) -> Finding | None:
    trace = seen.trace
    said = trace.ending.error or trace.ending.finish_reason
    failure = None if said in (None, "stop", "length", "tool_calls") else parser_failure_of(str(said))
    if failure is None:
        return None
    message = f"The server's own parser failed on the model's output, and said {code(failure.said)}."
    advice = (
        "Likeliest, the token limit cut a call or a header short; or the model wrote a syntax that its template or "
        "parser does not expect. The unparsed output will tell."
    )
    fix = seen.fixes.for_engine(failure.engine).advise(advice, UNPARSED_OUTPUT)
    return seen.finding("server-parse-error", message, fix, warn=True)
