"""What went wrong in a trace: every rule, in the order that causes come before their symptoms."""

import os
from collections.abc import Callable
from functools import cache

from playground.analysis.findings.controls import COMMANDS, Controls
from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.fixes import known_engine
from playground.analysis.findings.rules import (
    answer,
    calls,
    content,
    ending,
    headers,
    malformed_calls,
    markers,
    prompt,
    repetition,
    request,
    source,
    transport,
)
from playground.analysis.findings.verdict import Verdict, verdict_of
from playground.lanes import find_parser, lead_lane
from playground.parsing.custom import parser_name
from playground.parsing.format import Format
from playground.parsing.lane import Lane
from playground.trace import Trace

Rule = Callable[[Evidence], Finding | None]

_MISREAD = {"special-tokens-stripped", "chunk-boundary", "harmony-header", "literal-marker", "wrong-parser"}
_NO_ANSWER = _MISREAD | {"structured-output", "thinking-switch", "stop-string", "tool-in-reasoning"}
_NO_ANSWER |= {"server-parse-error", "loop"}
_IN_CONTENT = {"chunk-boundary", "prompt-opened", "stale-history-marker", "wrong-parser", "special-tokens-stripped"}

# Each rule, and the codes of earlier warnings that would already explain what it sees.
RULES: dict[Rule, set[str]] = {
    source.unread_input: set(),
    source.server_parse_error: set(),
    request.history_dropped: set(),
    request.tools_dropped: set(),
    repetition.loop: set(),
    content.duplicated_reasoning: set(),
    transport.special_tokens_stripped: set(),
    transport.marker_across_chunks: set(),
    transport.stream_differs: set(),
    markers.wrong_parser: set(),
    ending.structured_output: set(),
    markers.split_at_quotation: set(),
    prompt.thinking_switch: {"duplicated-reasoning"},
    prompt.prompt_opened: set(),
    prompt.stale_history_marker: set(),
    headers.harmony_header: set(),
    calls.quoted_opener: {"literal-marker"},
    calls.tool_in_content: set(),
    calls.tool_in_reasoning: {"tool-in-content"},
    malformed_calls.malformed_call: set(),
    malformed_calls.missing_call: {"tool-in-reasoning", "tool-in-content", "malformed-call"},
    markers.literal_marker: {"literal-marker"},
    markers.missed_marker: _MISREAD - {"harmony-header"},
    markers.repeated_marker: {"literal-marker", "thinking-switch", "duplicated-reasoning"},
    markers.answer_wrapper: set(),
    content.block_in_content: _IN_CONTENT,
    content.unknown_block: _IN_CONTENT,
    content.thought_without_markers: _IN_CONTENT | {"reasoning-in-content", "loop"},
    content.leaked_token: _IN_CONTENT | {"reasoning-in-content", "tool-in-content", "answer-wrapper"},
    ending.stop_string: _NO_ANSWER,
    ending.thinking_budget: set(),
    ending.out_of_tokens: {"loop"},
    ending.unclosed_reasoning: _NO_ANSWER,
    answer.empty_answer: _NO_ANSWER,
    answer.only_a_call: _NO_ANSWER | {"tool-in-content", "malformed-call"},
    request.schema_ignored: _NO_ANSWER | _IN_CONTENT | {"reasoning-in-content", "answer-wrapper", "tool-in-content"},
    transport.field_name: set(),
}
# Most responses hold no marker, and a log has many.
_NEED_A_MARKER = {
    *(markers.wrong_parser, markers.literal_marker, markers.missed_marker, markers.repeated_marker),
    *(markers.answer_wrapper, prompt.prompt_opened, content.block_in_content),
}
# They would blame the output for what only its copy lacks.
_NEED_THE_ENDING = {
    ending.stop_string,
    ending.out_of_tokens,
    ending.unclosed_reasoning,
    answer.empty_answer,
    answer.only_a_call,
    malformed_calls.malformed_call,
    malformed_calls.missing_call,
}


def diagnose(
    trace: Trace, parser: str | os.PathLike[str] | Format | None = None, engine: str | None = None
) -> list[Finding]:
    """The findings of one parser's reading, warnings first. A parser that cannot read the trace raises `ValueError`.

    `parser` is by default the trace's own. Fixes are worded for `engine`: by default that of an engine's lane or of
    the trace's server, and failing those, both vLLM and SGLang.
    """
    seen = _evidence(trace, parser, engine, COMMANDS)
    return _findings(seen) if seen else []


def diagnose_with_verdict(
    trace: Trace, parser: str | Format | None, engine: str | None, controls: Controls = COMMANDS
) -> tuple[list[Finding], Verdict | None]:
    """There is no verdict on an output that has not begun."""
    seen = _evidence(trace, parser, engine, controls)
    findings = _findings(seen) if seen else []
    return findings, verdict_of(seen, findings) if seen else None


def diagnose_with_lane(trace: Trace, parser: str | Format, engine: str | None) -> tuple[list[Finding], Lane]:
    """Also the reading that was diagnosed, which need then not be made again."""
    seen = _evidence(trace, parser, engine, COMMANDS)
    return (_findings(seen), seen.lane) if seen else ([], lead_lane(trace, parser))


def _evidence(
    trace: Trace, parser: str | os.PathLike[str] | Format | None, engine: str | None, controls: Controls
) -> Evidence | None:
    if not isinstance(trace, Trace):
        raise ValueError(f"diagnose takes a trace, not {type(trace).__name__}. Make one with read_trace().")
    if not isinstance(parser, Format):
        parser = trace.parser or "none" if parser is None else parser_name(parser)
    engine = None if engine is None else known_engine(str(engine))
    return None if _has_not_begun(trace) else Evidence(find_parser(parser, trace), engine, controls)


def _findings(seen: Evidence) -> list[Finding]:
    findings: list[Finding] = []
    warned: set[str] = set()
    for rule, explained_by in _rules(seen.is_unread, seen.lacks_ending, seen.has_markers):
        if not (warned and warned & explained_by) and (finding := rule(seen)):
            findings.append(finding)
            warned.update([finding.code] * (finding.severity == "warning"))
    return sorted(findings, key=lambda finding: finding.severity != "warning")


@cache
def _rules(is_unread: bool, lacks_ending: bool, has_markers: bool) -> list[tuple[Rule, set[str]]]:
    skipped = {*(_NEED_THE_ENDING if lacks_ending else ()), *(() if has_markers else _NEED_A_MARKER)}
    return [(rule, RULES[rule]) for rule in ([source.unread_input] if is_unread else RULES) if rule not in skipped]


def _has_not_begun(trace: Trace) -> bool:
    server = trace.server
    replied = server and (server.reasoning or server.content or server.tool_calls)
    is_over = trace.finish_reason not in (None, "stopped") or (server is not None and trace.origin == "pasted")
    return not (trace.text or trace.undecoded_ids or replied or is_over)
