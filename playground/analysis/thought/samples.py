"""Samples summed up: which answers came how often, and how long each thought was."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from playground.analysis.thought.answers import answer_of, opens_with_statement, value_of
from playground.analysis.thought.values import Value, grouped, told_apart
from playground.lanes import lead_lane
from playground.parsing.lane import Lane, Split
from playground.trace import Trace
from playground.wording import counted

_LONGEST_WITHOUT_A_FULL_STOP = 500
_ENDS_A_SENTENCE = re.compile(r"[.!?。！？]\W*$|(?:\*\*|```)$")
_GOES_ON = re.compile(r"\b(?:[Ww]ait|[Hh]mm|[Ll]et me|[Ll]et's|But|[Mm]aybe)\b")


@dataclass(frozen=True)
class Sample:
    trace: Trace
    answer: str
    reasoning_tokens: int | None
    value: Value | None
    unfinished: bool  # its answer might have gone on
    is_bare_thought: bool = False  # what its parser took for an answer is a cut-off thought with no marker


@dataclass(frozen=True)
class Group:
    value: Value | None  # None for the samples that gave no value, which may differ from each other
    samples: list[Sample]


@dataclass(frozen=True)
class Tally:
    groups: list[Group]  # the most frequent value first, and those with no value last
    sentence: str


def samples_of(trace: Trace) -> list[Trace]:
    """Returns the samples from the same job as `trace`, in order, or [] if `trace` is not a sample."""
    if trace.provenance.sample is None:
        return []
    family = trace.family
    links = trace.trace_set.links
    first = trace.index - trace.provenance.sample + 1
    samples: list[Trace] = []
    for index in range(max(first, 0), len(family)):
        if family[index].provenance.sample != index - first + 1 or links[index] != links[trace.index]:
            break
        samples.append(family[index])
    return samples if any(each is trace for each in samples) else [trace]


def sample_of(trace: Trace, lane: Lane | None = None) -> Sample:
    split = (lane or lead_lane(trace, trace.parser or "none")).split
    finish_reason = trace.ending.finish_reason
    # a finished paste may have no finish reason
    is_running = finish_reason is None and trace.provenance.origin == "generated"
    answer = answer_of(split)
    unfinished = is_running or finish_reason in ("length", "stopped", "error")
    if _may_be_a_thought(trace, split):
        text = answer or split.reasoning
        if not unfinished and _ends_with_its_value(text):
            answer = text
        elif unfinished or (finish_reason is None and _breaks_off(answer)):
            return Sample(trace, answer, split.reasoning_tokens, None, unfinished=True, is_bare_thought=True)
    return Sample(trace, answer, split.reasoning_tokens, value_of(answer, unfinished), unfinished)


def _may_be_a_thought(trace: Trace, split: Split) -> bool:
    """Whether the supposed answer could be a thought whose opener was in a prompt that we do not have."""
    is_start_known = trace.prompt.text is not None or trace.request.thinking is False
    is_split = split.boundaries or split.calls or (trace.server and split.reasoning)
    return not (is_start_known or is_split or opens_with_statement(split.answer))


def _ends_with_its_value(text: str) -> bool:
    """Whether the text ends with an explicit final value. A thought names values too, but goes on after them."""
    text = text.rstrip()
    if text.endswith("</answer>"):
        return True
    last_paragraph = text[-_LONGEST_WITHOUT_A_FULL_STOP:].rpartition("\n\n")[2]
    value = value_of(last_paragraph)
    if value is None or _GOES_ON.search(last_paragraph):
        return False
    return value.is_choice or value.how in ("boxed", "stated")


def _breaks_off(answer: str) -> bool:
    """Whether the answer is long and stops in the middle of a sentence."""
    answer = answer.rstrip()
    if len(answer) <= _LONGEST_WITHOUT_A_FULL_STOP or answer.startswith(("{", "[")):
        return False
    return not _ENDS_A_SENTENCE.search(answer[-20:])


def tally(traces: Sequence[Trace], lanes: Sequence[Lane] | None = None) -> Tally:
    """Groups traces by their final value. Each is read with its own parser, unless `lanes` gives the readings."""
    samples = [sample_of(trace, lanes[number] if lanes else None) for number, trace in enumerate(traces)]
    values, places = grouped(told_apart([sample.value for sample in samples]))
    groups = [
        Group(value, [sample for sample, its in zip(samples, places, strict=True) if its == place])
        for place, value in [*enumerate(values), (None, None)]
    ]
    groups = sorted((each for each in groups if each.samples), key=lambda each: (not each.value, -len(each.samples)))
    return Tally(groups, _sentence(groups, len(samples)))


def _sentence(groups: list[Group], total: int) -> str:
    valued = [len(group.samples) for group in groups if group.value]
    if not valued:
        return "No sample gave a final value to compare."
    if valued == [total]:
        return f"All {total:,} samples gave the same answer." if total > 1 else "There is one sample."
    found = f"{counted(total, 'sample')} gave {counted(len(valued), 'answer')}"
    if sum(valued) == total:
        return f"{found}."
    if len(valued) > 1:
        same = f"{len(valued):,} different answers"
    else:
        same = "the same answer" if valued[0] > 1 else "an answer"
    return f"{sum(valued):,} of {total:,} samples gave {same}, and {total - sum(valued):,} gave no final value."
