"""A trace as Markdown, to paste into a bug report."""

import re
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version

from playground.analysis.compare import Comparison, compare
from playground.analysis.findings.diagnose import diagnosis_of
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.rules.history import without_quotes
from playground.analysis.quoting import code, without_folders
from playground.errors import InputError
from playground.parsing.format import Format
from playground.parsing.lane import Lane
from playground.parsing.native import NATIVE
from playground.trace import Trace
from playground.wording import printable

# A GitHub comment holds 65,536 characters. With these limits, a report of eight lanes fits in one.
_TEXT_CHARACTERS = 6_000
_PANE_CHARACTERS = 800
_IDS = 1_000


def markdown_summary(
    trace: Trace, parsers: Sequence[str | Format], *, include_prompt: bool, engine: str | None = None
) -> str:
    """A Markdown report of the trace: its facts, findings, splits and raw text.

    The findings use the first parser. A chat server's own split is always included. Text from the trace appears only
    inside code spans and fences.
    """
    parsers = list(parsers) or [trace.parser or "none"]
    comparison = compare(trace, parsers)
    lanes = comparison.lanes
    if trace.server and trace.server.api == "chat" and not any(lane.by_server for lane in lanes):
        lanes = [*compare(trace, [NATIVE]).lanes, *lanes]

    blocks = ["## Reasoning parser report", _facts(trace)]
    blocks += ["### Findings", _findings(trace, parsers[0], engine, include_prompt)]
    blocks += ["### Splits", _verdict(comparison), *(block for lane in lanes for block in _split(lane))]
    if include_prompt:
        blocks += _raw("Prompt", trace.prompt.text, trace.prompt_ids)
    blocks += _raw("Output", trace.text, trace.output_ids, " (re-tokenised from text)" * trace.output.retokenised)
    return "\n\n".join(block for block in blocks if block) + "\n"


def _facts(trace: Trace) -> str:
    facts = {
        "Model": trace.provenance.model and without_folders(trace.provenance.model),
        "Tokenizer": trace.tokenizer.name
        and without_folders(trace.tokenizer.name) + " (a stand-in)" * trace.tokenizer.is_stand_in,
        "Source": trace.provenance.origin,
        "Server": trace.server and trace.server.engine,
        "Thinking": None if trace.request.thinking is None else "on" if trace.request.thinking else "off",
        "Finish reason": trace.ending.finish_reason,
        "Stop reason": trace.ending.stop_reason,
        "Reasoning Playground": _own_version(),
    }
    return "\n".join(f"- {name}: {code(str(value))}" for name, value in facts.items() if value)


def _own_version() -> str | None:
    try:
        return version("reasoning-playground")
    except PackageNotFoundError:  # run from a checkout
        return None


def _findings(trace: Trace, parser: str | Format, engine: str | None, include_prompt: bool) -> str:
    try:
        diagnosis = diagnosis_of(trace, parser, engine)
    except InputError as error:
        return f"The trace could not be diagnosed:\n\n{_fenced(str(error))}"
    # The scope's "read as" line is left out, because it can include a saved trace's note, which may be any text.
    verdict = f"Verdict: **{diagnosis.verdict.state}**. {diagnosis.verdict.headline}"
    scope = diagnosis.scope
    summary = " ".join(filter(None, [verdict, scope.checked, scope.unseen]))
    findings = diagnosis.findings if include_prompt else map(without_quotes, diagnosis.findings)
    return "\n\n".join(filter(None, ["\n".join(map(_finding, findings)), summary]))


def _finding(finding: Finding) -> str:
    place = f" ({finding.place})" if finding.place else ""
    return f"- **{finding.severity}** `{finding.code}`{place}: {finding.message}\n  - Fix: {finding.fix}"


def _verdict(comparison: Comparison) -> str:
    names = ", ".join(code(lane.split.parser) for lane in comparison.lanes)
    if len(comparison.lanes) < 2 or any(lane.error for lane in comparison.lanes):
        return ""
    return f"{names} agree." if comparison.agree else f"{names} first differ at {comparison.place}."


def _split(lane: Lane) -> list[str]:
    split = lane.split
    heading = f"#### {code(split.parser)}" + (f" {code(lane.version)}" if lane.version else "")
    if lane.error:
        return [heading, _fenced(lane.error, _PANE_CHARACTERS)]
    blocks = [heading]
    if split.reasoning_tokens is not None:
        content = "" if split.content_start is None else f"; content starts at token {split.content_start}"
        blocks.append(f"Reasoning tokens: {split.reasoning_tokens}{content}.")
    panes = {"Reasoning": split.reasoning, "Answer": split.answer}
    if split.tool_calls:
        panes["Tool calls"] = "\n".join(split.tool_calls)
    for name, text in panes.items():
        blocks += [f"{name}:", _fenced(text, _PANE_CHARACTERS)] if text else [f"{name}: empty."]
    return blocks


def _raw(name: str, text: str | None, ids: list[int] | None, remark: str = "") -> list[str]:
    blocks = [] if text is None else [f"### {name}", _fenced(text)]
    if ids:
        shown = [*map(str, ids[: _IDS // 2]), f"… {len(ids) - _IDS:,} left out …", *map(str, ids[-_IDS // 2 :])]
        listing = ", ".join(shown if len(ids) > _IDS else map(str, ids))
        blocks += [f"### {name} token IDs{remark}", f"```text\n[{listing}]\n```"]
    return blocks


def _fenced(text: str, most: int = _TEXT_CHARACTERS) -> str:
    """The text in a Markdown code fence that it cannot close. A text longer than `most` loses its middle."""
    if len(text) > most:
        text = f"{text[: most // 2]}\n[… {len(text) - most:,} characters left out …]\n{text[-most // 2 :]}"
    text = printable(text)
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}text\n{text}\n{fence}"
