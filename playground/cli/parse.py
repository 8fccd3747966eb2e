"""`parse`: one parser's split."""

from dataclasses import asdict

from playground.cli import options
from playground.cli.display import show_lane, show_source, show_tally
from playground.cli.terminal import show, show_json, styled
from playground.lanes import lead_lane
from playground.parsing.lane import Boundary
from playground.trace import Trace

_BOUNDARIES_SHOWN = 40


@options.takes_input
def parse(given: options.Input, parser: options.Parser = None, as_json: options.AsJson = False) -> None:
    """Split a model's output into reasoning, answer and tool calls."""
    trace = given.trace()
    name = options.parser_for(trace, parser)
    lane = lead_lane(trace, name).or_raise()
    if as_json:
        show_json(asdict(lane.split))
        return
    show_source(trace, lane.split.parser)
    show_lane(lane)
    _show_boundaries(lane.split.boundaries, trace.output_ids or [])
    if trace.provenance.sample is not None:
        _show_samples(trace, name)


def _show_samples(trace: Trace, parser: str) -> None:
    from playground.analysis.thought.samples import samples_of, tally  # the comparing of answers is slow to import

    samples = samples_of(trace)
    if len(samples) > 1:
        show_tally(tally(samples, [lead_lane(each, parser) for each in samples]))


def _show_boundaries(boundaries: list[Boundary], ids: list[int]) -> None:
    if boundaries:
        show(styled("Boundaries", bold=True))
    for boundary in boundaries[:_BOUNDARIES_SHOWN]:
        place = f"characters {boundary.start}:{boundary.end}"
        if boundary.token_start is not None:
            first = boundary.token_start
            end = boundary.token_end
            place += f" · tokens {first}:{end} · IDs {ids[first:end]}"
        show(f"  {boundary.kind:<12}", styled(repr(boundary.text), "cyan"), styled(f"  {place}", dim=True))
    if len(boundaries) > _BOUNDARIES_SHOWN:
        show(f"  and {len(boundaries) - _BOUNDARIES_SHOWN:,} more, which --json lists")
