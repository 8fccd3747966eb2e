"""Writing a trace and its lanes into the viewer's data."""

from collections.abc import Iterable, Mapping, Sequence

from playground import limits
from playground.analysis.compare import first_difference
from playground.analysis.findings.sight import has_only_an_error
from playground.parsing.lane import Boundary, Lane, Span, TokenIndex
from playground.parsing.native import shown_text
from playground.sources.conversations.history import question_of
from playground.trace import Trace
from playground.view.describe import earlier_reasoning, heading_of
from playground.view.drawing.calls import call_rows
from playground.view.drawing.cells import cells_of, chunk_edges, token_cells
from playground.view.drawing.conversation import conversation_rows
from playground.view.drawing.counts import Counts
from playground.view.drawing.outline import draw_outline, folds_in
from playground.view.patches import Json, ViewerData
from playground.view.text.blocks import Fold, PaneBlocks


def draw_frame(data: ViewerData, trace: Trace) -> None:
    """Draws everything that does not depend on a parser: the cells, prompt, conversation and heading."""
    unit, cells = cells_of(trace)
    data.splice("cells", 0, cells)
    data.splice("chunkEdges", 0, chunk_edges(trace))
    data.splice("prompt", 0, token_cells(trace.prompt.tokens or ()))
    data.splice("conversation", 0, conversation_rows(trace))
    # copied, since another thread appends a server's IDs
    data.splice("undecodedIds", 0, list(trace.output.undecoded_ids or ()))
    data.set(
        heading=heading_of(trace),
        prompt={
            "text": trace.prompt.text,
            "ids": trace.prompt.undecoded_ids,
            "notes": earlier_reasoning(trace),
            "question": question_of(trace) if trace.prompt.text is None else None,
        },
        unit=unit,
        grammarStart=trace.output.grammar_start,
        fork=trace.fork,
        error=trace.ending.error,
        onlyError=has_only_an_error(trace),
    )


def draw_lanes(data: ViewerData, trace: Trace, lanes: Mapping[str, Lane | None], lead: Lane, room: int | None) -> None:
    """Draws the lanes, and the panes of the lead lane.

    A lane is None if it has not been read yet. `room` is how many characters of each pane are rendered right away.
    """
    text = shown_text(trace)
    summaries = []
    for number, (name, lane) in enumerate(lanes.items()):
        draw_marks(data, number, lane.spans if lane else [], lane.split.boundaries if lane else [])
        summaries.append(_summary(name, lane, lead, text) if lane else {"name": name, "pending": True})
    for number in range(len(lanes), limits.LANES + 1):
        draw_marks(data, number, [], [])
    loops = folds_in(lead.split.reasoning, text, draw_outline(data, lead.spans))
    data.splice("folds", 0, _draw_pane(data, "reasoning", lead.split.reasoning, loops, room))
    _draw_pane(data, "answer", lead.split.answer, (), room)
    data.splice("calls", 0, lead.split.tool_calls)
    data.set(
        lanes=summaries,
        lead=next((number for number, lane in enumerate(lanes.values()) if lane is lead), 0),
        thinking=False,
        decodedCalls={"rows": call_rows(lead.calls, text), "total": len(lead.calls)},
        counts=Counts(trace, TokenIndex(trace.tokens) if trace.tokens else None).update(lead.spans),
    )


def _draw_pane(data: ViewerData, name: str, text: str, folds: Iterable[Fold], room: int | None) -> list[Fold]:
    """Draws one pane, and returns its folds as ranges of blocks.

    Blocks that were rendered during the stream keep their HTML, so they are not sent again.
    """
    blocks = PaneBlocks(room, {block.text: block.html for block in data.lists.get(name, ()) if block.html})
    placed = blocks.fold(text, folds)
    data.splice(name, 0, blocks.rows(0, final=True))
    return placed


def _summary(name: str, lane: Lane, lead: Lane, text: str) -> Json:
    comparable = not lane.error and not lead.error
    return {
        "name": name,
        "version": lane.version,
        "notes": lane.notes,
        "error": lane.error,
        "contentStart": lane.split.content_start,
        "differsAt": first_difference(lead, lane, text) if comparable else None,
        "faults": [fault._replace(text=fault.text[:80]) for fault in lane.faults[:5]],
    }


def draw_marks(
    data: ViewerData,
    number: int,
    spans: Sequence[Span],
    boundaries: Sequence[Boundary],
    first: tuple[int, int] = (0, 0),
) -> None:
    data.splice(f"spans{number}", first[0], [(span.start, span.end, span.role, span.why) for span in spans])
    data.splice(f"boundaries{number}", first[1], [(found.start, found.end, found.kind) for found in boundaries])
