"""Whether a trace has a thought to cut short, and at which tokens to cut it."""

from bisect import bisect_left

from playground.analysis.thought.steps import reasoning_ranges, steps_of
from playground.lanes import lead_lane
from playground.parsing.lane import Lane, TokenIndex
from playground.parsing.registry import turns
from playground.sources.suggest import markers_in_use
from playground.trace import Trace


def has_bare_question(trace: Trace) -> bool:
    """People give the question as the prompt. No chat template writes a prompt with no marker of any kind."""
    if not trace.prompt.text or trace.provenance.origin != "pasted" or trace.prompt.tokens:
        return False
    known = turns()
    markers = [*known.assistant_openers, *known.other_openers, *known.assistant_labels, *trace.tokenizer.added_tokens]
    return not (
        markers_in_use().search(trace.prompt.text) or any(each in trace.prompt.text for each in markers if each.strip())
    )


def thought_of(trace: Trace, parser: str | None = None) -> Lane:
    """A bare question says nothing of whether the output starts inside reasoning, so it is left out."""
    return lead_lane(
        trace.with_prompt(text=None) if has_bare_question(trace) else trace, parser or trace.parser or "none"
    )


def why_not(trace: Trace, lane: Lane | None = None) -> str | None:
    """What keeps a trace from being settled, whatever the model and the prompt."""
    lane = lane or thought_of(trace)
    return lane.error or (None if lane.split.reasoning.strip() else "This trace has no reasoning to cut short.")


def cuts_of(trace: Trace, lane: Lane, points: int) -> list[int]:
    """The step ends that lie nearest to equal shares of the thought. The last is the end of its last step."""
    tokens = trace.tokens or []
    ends = []
    index = TokenIndex(tokens)
    closings = {end for _, end in reasoning_ranges(lane.spans)}
    steps = steps_of(trace.text or "", lane.spans, index)
    for step in steps:
        first = step.token_start or 0
        end = step.token_end or 0
        # A thought's last token may hold the start of its closer, or be cut off inside a character.
        while end > first and (tokens[end - 1].partial or (step.end in closings and index.ends[end - 1] > step.end)):
            end -= 1
        ends += [end] * (end > first)
    if len(ends) <= points:
        return ends
    start = steps[0].token_start or 0
    chosen = [-1]
    for left in range(points, 1, -1):
        target = start + (ends[-1] - start) * (points - left + 1) / points
        after = bisect_left(ends, target)
        nearest = after - (after > 0 and target - ends[after - 1] < ends[after] - target)
        chosen.append(min(max(nearest, chosen[-1] + 1), len(ends) - left))
    return [*(ends[place] for place in chosen[1:]), ends[-1]]


def coarse_to_fine(cuts: list[int]) -> list[int]:
    """The last, the middle, the quarters and so on: however few are run, they span the thought."""
    order = [len(cuts)]
    gaps = [(0, len(cuts))]
    for low, high in gaps:
        if high - low > 1:
            order.append(middle := (low + high) // 2)
            gaps += [(low, middle), (middle, high)]
    return [cuts[place - 1] for place in order]
