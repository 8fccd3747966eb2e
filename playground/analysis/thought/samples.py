"""Samples summed up: which answers came how often, and how long each thought was."""

from collections.abc import Sequence
from dataclasses import dataclass

from playground.analysis.thought.answers import Value, answer_of, grouped, told_apart, value_of
from playground.lanes import lead_lane
from playground.parsing.lane import Lane
from playground.trace import Trace
from playground.wording import counted


@dataclass(frozen=True)
class Sample:
    trace: Trace
    answer: str
    reasoning_tokens: int | None
    value: Value | None
    unfinished: bool  # its answer might have gone on


@dataclass(frozen=True)
class Group:
    value: Value | None  # None for the samples that gave no value, which may differ from each other
    samples: list[Sample]


@dataclass(frozen=True)
class Tally:
    groups: list[Group]  # the most frequent value first, and those with no value last
    sentence: str


def samples_of(trace: Trace) -> list[Trace]:
    """Those of the same job, which joined the set together, numbered from 1. Empty for a trace that is no sample."""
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
    is_running = (
        trace.ending.finish_reason is None and trace.provenance.origin == "generated"
    )  # a paste may never get a finish reason
    answer = answer_of(split)
    unfinished = is_running or trace.ending.finish_reason in ("length", "stopped", "error")
    return Sample(trace, answer, split.reasoning_tokens, value_of(answer, unfinished), unfinished)


def tally(traces: Sequence[Trace], lanes: Sequence[Lane] | None = None) -> Tally:
    """Each trace is read with its own parser, unless `lanes` has its reading."""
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
    same = f"{len(valued):,} different answers" if valued[1:] else "the same answer" if valued[0] > 1 else "an answer"
    return f"{sum(valued):,} of {total:,} samples gave {same}, and {total - sum(valued):,} gave no final value."
