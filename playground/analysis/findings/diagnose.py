"""What went wrong in a trace: every rule, in the order that causes come before their symptoms."""

import os
from collections.abc import Callable

from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.fixes import known_engine
from playground.analysis.findings.rules import answer, calls, ending, markers, prompt, transport
from playground.lanes import find_parser
from playground.parsing.custom import parser_name
from playground.parsing.format import Format
from playground.trace import Trace

Rule = Callable[[Evidence], Finding | None]

_MISREAD = {"special-tokens-stripped", "chunk-boundary", "harmony-header", "literal-marker", "wrong-parser"}
_NO_ANSWER = _MISREAD | {"structured-output", "thinking-switch", "stop-string", "tool-in-reasoning"}

# Each rule, and the codes of earlier warnings that would already explain what it sees.
RULES: dict[Rule, set[str]] = {
    transport.special_tokens_stripped: set(),
    transport.marker_across_chunks: set(),
    transport.stream_differs: set(),
    markers.wrong_parser: set(),
    ending.structured_output: set(),
    markers.split_at_quotation: set(),
    prompt.thinking_switch: set(),
    prompt.prompt_opened: set(),
    prompt.stale_history_marker: set(),
    calls.harmony_header: set(),
    calls.tool_in_reasoning: set(),
    markers.literal_marker: {"literal-marker"},
    markers.missed_marker: _MISREAD - {"harmony-header"},
    markers.repeated_marker: {"literal-marker", "thinking-switch"},
    markers.answer_wrapper: set(),
    transport.unsplit_content: {"chunk-boundary", "prompt-opened", "stale-history-marker", "wrong-parser"},
    ending.stop_string: _NO_ANSWER,
    ending.thinking_budget: set(),
    ending.out_of_tokens: set(),
    ending.unclosed_reasoning: _NO_ANSWER,
    answer.empty_answer: _NO_ANSWER,
    transport.field_name: set(),
}


def diagnose(
    trace: Trace, parser: str | os.PathLike[str] | Format | None = None, engine: str | None = None
) -> list[Finding]:
    """The findings of one parser's reading, warnings first. A parser that cannot read the trace raises `ValueError`.

    `parser` is by default the trace's own. Fixes are worded for `engine`: by default that of an engine's lane or of
    the trace's server, and failing those, both vLLM and SGLang.
    """
    if not isinstance(trace, Trace):
        raise ValueError(f"diagnose takes a trace, not {type(trace).__name__}. Make one with read_trace().")
    if not isinstance(parser, Format):
        parser = trace.parser or "none" if parser is None else parser_name(parser)
    engine = None if engine is None else known_engine(str(engine))
    if _has_not_begun(trace):
        return []
    seen = Evidence(find_parser(parser, trace), engine)
    findings: list[Finding] = []
    for rule, explained_by in RULES.items():
        explained = any(found.severity == "warning" and found.code in explained_by for found in findings)
        if not explained and (finding := rule(seen)):
            findings.append(finding)
    return sorted(findings, key=lambda finding: finding.severity != "warning")


def _has_not_begun(trace: Trace) -> bool:
    server = trace.server
    replied = server and (server.reasoning or server.content or server.tool_calls)
    is_over = trace.finish_reason not in (None, "stopped") or (server is not None and trace.origin == "pasted")
    return not (trace.text or trace.undecoded_ids or replied or is_over)
