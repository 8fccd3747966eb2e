"""Reports an error from a server or a client: its cause if a signature matches, and otherwise its text."""

from playground.analysis.findings.controls import Controls
from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.fixes import UNPARSED_OUTPUT, WHOLE_RESPONSE
from playground.analysis.findings.rule import rule
from playground.analysis.findings.sight import has_only_an_error
from playground.analysis.quoting import code
from playground.sources.failures.excerpt import quotation
from playground.sources.failures.signatures import Fault, Signature, recognise

_ORDINARY_ENDINGS = (None, "stop", "length", "tool_calls")
_WHOSE: dict[Fault, str] = {
    "client": "The fault is in the client's request.",
    "setup": "The fault is in how the model is set up.",
    "server": "The fault is the server's, or a proxy's.",
    "template": "The fault is in the chat template, or in the engine that runs it.",
    "model": "The fault is the model's.",
    "model or parser": "The fault is the model's, or the parser's.",
    "unclear": "The error does not show whose fault it is.",
}
_REMEDIES = {"unparsed output": UNPARSED_OUTPUT, "whole response": WHOLE_RESPONSE}
_WHAT_NEXT = "Paste the server's log from that moment, or the request with its reply as `curl` prints it."


@rule(None, needs=())
def reported_error(seen: Evidence) -> Finding | None:
    trace = seen.trace
    said = trace.ending.error or trace.ending.finish_reason  # some servers name a failure in the finish reason
    if said in _ORDINARY_ENDINGS or trace.server is None:
        return None
    known = recognise(str(said))
    if known is None and not has_only_an_error(trace):
        return None  # it cut an output short, which the rules in ending.py report
    words = quotation(str(said), known).replace("`", "'")
    quoted = code(words, whole=True) + ("" if words.endswith(".") else ".")
    if known is None:
        message = f"This is an error whose cause we do not know: {quoted}"
        return seen.finding("server-error", message, _WHAT_NEXT, warn=True)
    signature = known.signature
    remedies = [_REMEDIES[signature.remedy]] if signature.remedy else []
    advice = f"{_WHOSE[signature.fault]} {fix_of(signature, seen.fixes.controls)}"
    fix = seen.fixes.for_engine(signature.engine).advise(advice, *remedies)
    return seen.finding(signature.code, f"{signature.cause} The error says {quoted}", fix, warn=True)


def fix_of(signature: Signature, controls: Controls) -> str:
    return signature.fix.replace("{model_check}", controls.model_check)
