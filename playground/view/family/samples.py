"""The summary of a trace's samples: which answers came how often, and how long each thought was."""

from collections.abc import Callable, Sequence

from playground.analysis.thought.edits import sides_among, sides_of, what_changed
from playground.analysis.thought.grading import gold_of
from playground.analysis.thought.samples import Sample, sample_of, samples_of, tally
from playground.analysis.thought.values import Value
from playground.parsing.lane import Lane
from playground.trace import Trace
from playground.view.family.columns import is_growing, length_of, shortened
from playground.view.patches import Json

Reading = Callable[[Trace], Lane]


def alike(trace: Trace) -> list[Trace]:
    """The traces to count together with this one.

    They are the samples before and after an edit, the samples of its job, or pasted responses to an identical request.
    """
    if sides := sides_of(trace):
        return [*sides.after, *sides.before]
    if trace.provenance.origin != "pasted" or not (trace.request.messages or trace.prompt.text):
        return samples_of(trace)
    return [each for each in trace.family if _request(each) == _request(trace)]


def samples_summary(traces: Sequence[Trace], read: Reading) -> Json | None:
    """The viewer's summary of the samples that have ended, grouped by answer. None for fewer than two traces."""
    if len(traces) < 2:
        return None
    first = traces[0]
    ended = [each for each in traces if not is_growing(each)]
    lanes = {each.index: read(each) for each in ended}
    counted = tally(ended, [*lanes.values()])
    source = None if first.parent is None or first.fork is None else first.family[first.parent]
    original = source and sample_of(source, read(source)).value

    gold = gold_of(first)

    def row(sample: Sample) -> Json:
        length, unit = length_of(sample, lanes[sample.trace.index])
        found = {"value": sample.value and shown_value(sample.value), "answer": shortened(sample.answer)}
        return {"member": sample.trace.index, "length": length, "unit": unit, **found}

    groups: list[Json] = [
        {
            "value": group.value and shown_value(group.value),
            "isRight": bool(gold and group.value and gold.equals(group.value)),
            "isOriginal": bool(original and group.value and original.equals(group.value)),
            "samples": sorted(map(row, group.samples), key=lambda each: each["length"]),
        }
        for group in counted.groups
    ]
    growing = [each.index for each in traces if each.index not in lanes]
    notes = []
    if source and first.fork:
        gave = f", which answered {shortened(original.text)}" if original else ""
        kept = f"{first.fork:,} tokens" if first.fork > 1 else "token"
        notes.append(f"They keep the first {kept} of trace {source.index + 1}{gave}.")
    if all(each.request.settings.get("temperature") == 0 for each in traces):
        notes.append("At temperature 0, samples repeat each other. Set a temperature to see them vary.")
    sides = sides_among(traces)
    sentence = what_changed(sides, counted, gold) if sides else counted.sentence
    return {
        "sentence": f"{len(ended):,} of {len(traces):,} samples have ended." if growing else sentence,
        "sides": sides and [_side("Before the edit", sides.before), _side("After the edit", sides.after)],
        "notes": notes,
        "groups": groups,
        "growing": growing,
        "numbers": {str(each.index): each.provenance.sample or each.index + 1 for each in traces},
        "total": len(traces),
    }


def _side(title: str, traces: list[Trace]) -> Json:
    return {"title": title, "members": [each.index for each in traces]}


def shown_value(value: Value) -> Json:
    return {"text": shortened(value.text), "how": value.how}


def _request(trace: Trace) -> object:
    return (
        trace.provenance.origin,
        trace.provenance.model,
        trace.prompt.text,
        trace.request.messages,
        trace.request.tools,
        trace.request.thinking,
        trace.request.settings,
    )
