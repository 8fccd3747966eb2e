"""Which parsers read back the turns that a template writes: ours, and each installed engine's."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from playground.engines.environments import INSTALLABLE, engine_lanes
from playground.engines.parser import EngineParser
from playground.parsing.calls.syntax import call_syntaxes
from playground.parsing.lane import Lane, Split
from playground.templates.conversations import TIDE, MarkedCall
from playground.templates.diff import token_diff
from playground.templates.fit import Fit
from playground.templates.review import TemplateFinding
from playground.templates.round_trip import WrittenTurn, written_turns
from playground.templates.sandbox import JinjaTemplate
from playground.templates.study import Study
from playground.trace import ToolCall, Trace
from playground.vocabulary import Vocabulary

_OWN_PARSER = "The server reads its replies with a parser of its own, which `probe` tries."


@dataclass(frozen=True)
class ReadBack:
    parser: str
    lost: list[str]  # the parts of the first turn that it did not read back
    not_run: str | None = None  # why the parser could not run


def read_back(
    study: Study, fit: Fit, with_engines: bool, vocabulary: Vocabulary | None = None
) -> tuple[list[ReadBack], list[TemplateFinding]]:
    """Returns what each parser reads back of the template's turns, and findings for what is lost.

    Without the model's vocabulary, engines run on stand-in tokens.
    """
    written = [turn.put_to(fit.format) for turn in written_turns(study) if not (fit.never_thinks and turn.reasoning)]
    format = fit.syntax.added_to(fit.format) if fit.syntax else fit.format
    unread = [turn for turn in written if turn.calls and fit.syntax is None and turn.lost_by(format)]
    findings = [_unknown_syntax(turn) for turn in unread[:1]]
    written = [turn for turn in written if turn not in unread]
    if not any(turn.reasoning or turn.calls for turn in written):
        return [], findings

    readings = {format.name: [(turn, turn.read_by(format)) for turn in written]}
    names = engines_that_read(fit, vocabulary) if with_engines else []
    with ThreadPoolExecutor() as pool:  # each engine takes seconds to start
        read = pool.map(lambda name: list(_engine_readings(name, written, fit, vocabulary)), names)
        readings |= zip(names, read, strict=True)
    results = [_result(name, lanes) for name, lanes in readings.items() if lanes]
    sound = [result.parser for result in results if not result.lost and not result.not_run]
    for result in results:
        if result.lost:
            turn, lane = next(pair for pair in readings[result.parser] if pair[0].lost_in(pair[1].split))
            # If any parser reads everything, one engine's failure is no fault of the template.
            findings.append(_loss(result.parser, turn, lane.split, sound, warns=not sound))
    if not isinstance(study.template, JinjaTemplate):
        findings = [replace(finding, severity="info", fix=_OWN_PARSER) for finding in findings]
    return results, findings


def engines_that_read(fit: Fit, vocabulary: Vocabulary | None) -> list[str]:
    """Returns the lanes of the installed serving engines that have a parser for this format."""
    if fit.format.suffixed and vocabulary is None:  # engines need the vocabulary to spell such markers
        return []
    return [name for name in engine_lanes(fit.family, fit.syntax) if name.startswith(INSTALLABLE)]


def _engine_readings(
    name: str, written: list[WrittenTurn], fit: Fit, vocabulary: Vocabulary | None
) -> Iterator[tuple[WrittenTurn, Lane]]:
    """Yields each turn with the engine's reading of it, skipping turns that the lane has no parser for."""
    for turn in written:
        if turn.thinking and not turn.reasoning:  # the template dropped the thought that the model would write
            continue
        served = turn.as_served(fit.format)
        trace = _in_tokens(served.trace(), vocabulary) if vocabulary else served.trace()
        parser = EngineParser(name, trace)
        reads_thoughts = parser.format is not None and bool(parser.format.reasoning_markers)
        lacks_a_parser = (turn.calls and not parser.parses_calls) or (
            fit.format.reasoning_markers and not reads_thoughts
        )
        if turn.prompt is not None and not lacks_a_parser:
            yield turn, parser.read()


def _in_tokens(trace: Trace, vocabulary: Vocabulary) -> Trace:
    trace = trace.with_output(tokens=vocabulary.encode(trace.text or ""), untokenised_text=None)
    trace = trace.with_prompt(tokens=vocabulary.encode(trace.prompt.text or ""))
    vocabulary.stamp(trace)
    return trace


def _result(parser: str, lanes: list[tuple[WrittenTurn, Lane]]) -> ReadBack:
    if error := next((lane.error for _, lane in lanes if lane.error), None):
        return ReadBack(parser, [], error)
    return ReadBack(parser, next(filter(None, (turn.lost_in(lane.split) for turn, lane in lanes)), []))


def _loss(parser: str, turn: WrittenTurn, split: Split, sound: list[str], warns: bool) -> TemplateFinding:
    message = (
        f"Where the template writes {turn.title}, `{parser}` does not read back {' or '.join(turn.lost_in(split))}."
    )
    fix = "No parser that was tried does. Look at the template's markers, and at how it quotes arguments."
    if sound:
        fix = (
            f"`{sound[-1]}` reads it all. This matters where a model writes as its template does, as after fine-tuning."
        )
    sent = _fields(turn.reasoning, turn.answer, turn.calls)
    read = _fields(split.reasoning, split.answer, split.calls)
    diff = token_diff(("what was written", sent), ("what was read", read))
    return TemplateFinding("round-trip", "warning" if warns else "info", message, fix, diff)


def _fields(reasoning: str, answer: str, calls: Sequence[MarkedCall | ToolCall]) -> str:
    lines = [f"reasoning: {reasoning}", f"answer: {answer}"]
    lines += [f"call: {call.name} {json.dumps(call.arguments, sort_keys=True)}" for call in calls]
    return "\n".join(lines)


def _unknown_syntax(turn: WrittenTurn) -> TemplateFinding:
    diff = token_diff(("", ""), (turn.title, turn.output))
    opener = next((syntax.opener for syntax in call_syntaxes() if syntax.opener and syntax.opener in turn.output), None)
    fault = _fault_of_json(turn.output.partition(opener)[2].lstrip()) if opener else None
    if fault:
        message = f"Where it writes {turn.title}, what follows `{opener}` {fault}."
        return TemplateFinding("round-trip", "warning", message, "It should write arguments through `tojson`.", diff)
    message = "It writes calls in a syntax that no parser here knows, so they were not read back."
    fix = "llama.cpp derives a parser of calls from the template."
    return TemplateFinding("round-trip", "info", message, fix, diff)


def _fault_of_json(call: str) -> str | None:
    if not call.startswith(("{", "[{")):
        return None
    try:
        data, _ = json.JSONDecoder().raw_decode(call)
    except (json.JSONDecodeError, RecursionError):
        return "looks like JSON, and is not"
    arguments = data.get("arguments") if isinstance(data, dict) else None
    return (
        "has other arguments than it was given" if isinstance(arguments, dict) and arguments != TIDE.arguments else None
    )
