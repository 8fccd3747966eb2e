"""Compares the samples of an edited step with as many samples that kept the step as it was."""

from collections.abc import Sequence
from typing import NamedTuple

from playground.analysis.thought.grading import grade_of
from playground.analysis.thought.samples import Tally, samples_of
from playground.analysis.thought.values import Value
from playground.trace import Trace

_VALUE_CHARACTERS = 40


class Sides(NamedTuple):
    before: list[Trace]
    after: list[Trace]


def sides_of(trace: Trace) -> Sides | None:
    """Returns both sides of the edit that `trace` is a sample of, or None.

    In a set, the edit's samples come first, and those that kept the step come right after them.
    """
    edit = trace.provenance.edit
    own = samples_of(trace)
    if edit is None or len(own) < 2:
        return None
    neighbour = own[0].index - 1 if edit.kind == "kept" else own[-1].index + 1
    if not 0 <= neighbour < len(trace.family):
        return None
    others = samples_of(trace.family[neighbour])
    sides = sides_among([*own, *others])
    return sides if sides and len(others) == len(own) else None


def sides_among(traces: Sequence[Trace]) -> Sides | None:
    edited = [(each, each.provenance.edit) for each in traces if each.provenance.edit]
    before = [each for each, edit in edited if edit.kind == "kept"]
    after = [each for each, edit in edited if edit.kind != "kept"]
    return Sides(before, after) if before and after else None


def what_changed(sides: Sides, both: Tally, gold: Value | None) -> str:
    """Says how many samples on each side were right, or with no `gold`, gave the answer that was commonest before.

    `both` is the tally of the two sides together.
    """
    edit = sides.after[0].provenance.edit
    assert edit is not None
    before = {id(trace) for trace in sides.before}
    counts = []
    for group in both.groups:
        earlier = len([sample for sample in group.samples if id(sample.trace) in before])
        if group.value:
            counts.append((group.value, earlier, len(group.samples) - earlier))
    if not counts:
        return both.sentence
    if gold:
        what = "were right"
        counts = [each for each in counts if grade_of(each[0], gold) == "right"]
    else:
        counts = [max(counts, key=lambda each: each[1:])]
        what = f"answered {counts[0][0].text:.{_VALUE_CHARACTERS}}"
    total = len(sides.after)
    earlier = sum(count for _, count, _ in counts)
    later = sum(count for _, _, count in counts)
    as_it_was = f"With step {edit.step:,} as it was, {earlier:,} of {total:,} {what}."
    return f"{as_it_was} With it {edit.kind}, {later:,} of {total:,}."
