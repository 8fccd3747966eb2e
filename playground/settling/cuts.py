"""At which tokens to cut a thought."""

from bisect import bisect_left
from typing import NamedTuple

from playground.analysis.thought.steps import Step, reasoning_ranges, steps_of
from playground.parsing.lane import Lane, TokenIndex
from playground.trace import Trace


class StepEnd(NamedTuple):
    token: int  # a cut before this token keeps the whole step
    number: int  # from 1, as the viewer counts
    step: Step


def step_ends_of(trace: Trace, lane: Lane) -> list[StepEnd]:
    tokens = trace.tokens or []
    ends = []
    index = TokenIndex(tokens)
    closings = {end for _, end in reasoning_ranges(lane.spans)}
    for number, step in enumerate(steps_of(trace.text or "", lane.spans, index), 1):
        first = step.token_start or 0
        end = step.token_end or 0
        # A thought's last token may hold the start of its closer, or be cut off inside a character.
        while end > first and (tokens[end - 1].partial or (step.end in closings and index.ends[end - 1] > step.end)):
            end -= 1
        if end > first:
            ends.append(StepEnd(end, number, step))
    return ends


def cuts_of(trace: Trace, lane: Lane, points: int) -> list[int]:
    """Returns up to `points` cuts: the step ends nearest to equal shares of the thought, ending with its last step."""
    steps = step_ends_of(trace, lane)
    ends = [step.token for step in steps]
    if len(ends) <= points:
        return ends
    start = steps[0].step.token_start or 0
    chosen = [-1]
    for left in range(points, 1, -1):
        target = start + (ends[-1] - start) * (points - left + 1) / points
        nearest = bisect_left(ends, target)
        if nearest > 0 and target - ends[nearest - 1] < ends[nearest] - target:
            nearest -= 1
        chosen.append(min(max(nearest, chosen[-1] + 1), len(ends) - left))
    return [*(ends[place] for place in chosen[1:]), ends[-1]]


def coarse_to_fine(cuts: list[int]) -> list[int]:
    """Orders the cuts as last, middle, quarters and so on, so that even a stopped run spans the thought."""
    order = [len(cuts)]
    gaps = [(0, len(cuts))]
    for low, high in gaps:
        if high - low > 1:
            middle = (low + high) // 2
            order.append(middle)
            gaps += [(low, middle), (middle, high)]
    return [cuts[place - 1] for place in order]
