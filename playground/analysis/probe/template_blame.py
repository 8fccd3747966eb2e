"""Whether a fault that looks like the parser's or the server's is the chat template's."""

from dataclasses import replace

from playground.analysis.findings.finding import Finding
from playground.analysis.probe.trial import Try
from playground.analysis.quoting import code
from playground.parsing.calls.syntax import call_syntaxes
from playground.parsing.registry import sound_formats
from playground.sources.failures.signatures import signature_of

# Findings that the chat template may cause, because a server that exposes its template builds its parsers from it.
UNSPLIT_THOUGHT = {"reasoning-in-content", "prompt-opened", "wrong-parser"}
UNSPLIT = UNSPLIT_THOUGHT | {"tool-in-content"}
_NO_TEMPLATE = "{{ .Prompt }}"  # what Ollama shows where a built-in renderer and parser do the work


def blamed_on_template(finding: Finding, failed: Try, template: str | None) -> Finding | None:
    """The finding if the chat template is to blame for it, or else None.

    If the evidence is a leaked marker that the template never writes, the message gains a sentence that says so.
    """
    if finding.code == "server-error":
        signature = signature_of(failed.trace.ending.error)
        has_raised = signature and (signature.fault == "template" or signature.name == "template-raised")
        return finding if has_raised else None
    if finding.code not in UNSPLIT or not template or template.strip() == _NO_TEMPLATE:
        return None
    if finding.code in UNSPLIT_THOUGHT:
        markers = [closer for format in sound_formats() for closer in format.closers]
    else:
        markers = [syntax.opener for syntax in call_syntaxes() if syntax.opener]
    content = failed.trace.server.content if failed.trace.server else ""
    leaked = [marker for marker in markers if marker in content]
    if not leaked or any(marker in template for marker in leaked):
        return None
    cause = f"The served template never writes {code(leaked[0])}, and the server builds its parser from the template."
    return replace(finding, message=f"{finding.message} {cause}")
