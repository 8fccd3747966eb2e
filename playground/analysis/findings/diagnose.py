"""What went wrong in a trace: every rule, in the order that causes come before their symptoms."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

from playground.analysis.findings.controls import COMMANDS, Controls
from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.fixes import known_engine
from playground.analysis.findings.rules import (
    answer,
    calls,
    content,
    ending,
    errors,
    headers,
    malformed_calls,
    markers,
    prompt,
    repetition,
    request,
    source,
    transport,
)
from playground.analysis.findings.scope import Scope, scope_of
from playground.analysis.findings.verdict import NOT_BEGUN, State, Verdict, verdict_of
from playground.errors import InputError
from playground.lanes import find_parser
from playground.parsing.custom import parser_name
from playground.parsing.format import Format
from playground.trace import Trace

Rule = Callable[[Evidence], Finding | list[Finding] | None]

_MISREAD = {"special-tokens-stripped", "chunk-boundary", "harmony-header", "literal-marker", "wrong-parser"}
_NO_ANSWER = _MISREAD | {"structured-output", "thinking-switch", "stop-string", "tool-in-reasoning"}
_NO_ANSWER |= {"server-parse-error", "loop"}
_LOST_CALL = {"tool-in-reasoning", "tool-in-content", "malformed-call"}
_IN_CONTENT = {"chunk-boundary", "prompt-opened", "stale-history-marker", "wrong-parser", "special-tokens-stripped"}

# Each rule, and the codes of earlier warnings that would already explain what it sees.
RULES: dict[Rule, set[str]] = {
    source.unread_input: set(),
    errors.reported_error: set(),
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
    malformed_calls.malformed_calls: set(),
    malformed_calls.missing_call: _LOST_CALL,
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
    ending.cut_off: {"loop", "unclosed-reasoning", "empty-answer", "malformed-call", "server-parse-error"},
    request.tool_choice_ignored: _LOST_CALL | {"unclosed-reasoning", "cut-off", "loop", "server-parse-error"},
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
    request.tool_choice_ignored,
    malformed_calls.malformed_calls,
    malformed_calls.missing_call,
}


@dataclass
class Diagnosis:
    findings: list[Finding]
    verdict: Verdict
    seen: Evidence | None  # None where the output has not begun

    @property
    def scope(self) -> Scope:
        """Worded only when it is asked for, which the rows of a log never do."""
        return scope_of(self.seen) if self.seen else Scope()


def diagnose(
    trace: Trace, parser: str | os.PathLike[str] | Format | None = None, engine: str | None = None
) -> list[Finding]:
    """The findings of one parser's reading, warnings first. A parser that cannot read the trace raises `ValueError`.

    `parser` is by default the trace's own. Fixes are worded for `engine`: by default that of an engine's lane or of
    the trace's server, and failing those, both vLLM and SGLang.
    """
    return diagnosis_of(trace, parser, engine).findings


def verdict(trace: Trace, parser: str | os.PathLike[str] | Format | None = None) -> State:
    """Whether one trace is `sound`, `faulty` or `unknown`. Having no warning is not enough to be sound."""
    return diagnosis_of(trace, parser).verdict.state


def diagnosis_of(
    trace: Trace,
    parser: str | os.PathLike[str] | Format | None = None,
    engine: str | None = None,
    controls: Controls = COMMANDS,
) -> Diagnosis:
    if not isinstance(trace, Trace):
        raise InputError(f"A diagnosis takes a trace, not {type(trace).__name__}. Make one with read_trace().")
    if not isinstance(parser, Format):
        parser = trace.parser or "none" if parser is None else parser_name(parser)
    engine = None if engine is None else known_engine(str(engine))
    if _has_not_begun(trace):
        return Diagnosis([], NOT_BEGUN, None)
    seen = Evidence(find_parser(parser, trace), engine, controls)
    findings = _findings(seen)
    return Diagnosis(findings, verdict_of(seen, findings), seen)


def findings_as_data(diagnoses: dict[int, Diagnosis]) -> list[dict[str, Any]]:
    """For `diagnose --json` and the /diagnose route. Of several traces, each finding gives the index of its own."""
    return [
        asdict(finding) | ({"trace": index} if len(diagnoses) > 1 else {})
        for index, diagnosis in diagnoses.items()
        for finding in diagnosis.findings
    ]


def _findings(seen: Evidence) -> list[Finding]:
    if errors.has_only_an_error(seen.trace):
        return list(filter(None, [errors.reported_error(seen)]))
    findings: list[Finding] = []
    warned: set[str] = set()
    for rule, explained_by in _rules(seen.is_unread, seen.lacks_ending, seen.has_markers):
        if warned and warned & explained_by:
            continue
        if found := rule(seen):
            found = found if isinstance(found, list) else [found]
            findings += found
            warned.update(finding.code for finding in found if finding.severity == "warning")
    return sorted(findings, key=lambda finding: finding.severity != "warning")


@cache
def _rules(is_unread: bool, lacks_ending: bool, has_markers: bool) -> list[tuple[Rule, set[str]]]:
    skipped = {*(_NEED_THE_ENDING if lacks_ending else ()), *(() if has_markers else _NEED_A_MARKER)}
    return [(rule, RULES[rule]) for rule in ([source.unread_input] if is_unread else RULES) if rule not in skipped]


def _has_not_begun(trace: Trace) -> bool:
    server = trace.server
    replied = server and (server.reasoning or server.content or server.tool_calls)
    is_over = trace.ending.finish_reason not in (None, "stopped") or (
        server is not None and trace.provenance.origin == "pasted"
    )
    return not (trace.text or trace.output.undecoded_ids or replied or is_over)
