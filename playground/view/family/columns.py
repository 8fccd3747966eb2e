"""The data for one trace's column in the side-by-side view."""

from typing import NamedTuple

from playground.analysis.thought.samples import Sample, sample_of
from playground.parsing.lane import Lane, Role
from playground.parsing.native import shown_text
from playground.trace import Trace
from playground.view.describe import heading_of
from playground.view.patches import Json
from playground.view.state import View
from playground.view.text.blocks import PaneBlock, PaneBlocks
from playground.wording import counted

_SHOWN_CHARACTERS = 120
_RENDERED_CHARACTERS = 100_000  # the rest stays plain, since rendering it would take seconds


class ColumnPiece(NamedTuple):
    """A stretch of a column. The pieces' texts join to the trace's whole output."""

    start: int
    role: Role
    text: str
    html: str | None


def column_of(view: View, trace: Trace) -> Json:
    lane = view.reading_of(trace)
    sample = sample_of(trace, lane)
    facts = [
        f"thought for {counted(*length_of(sample, lane))}" if lane.split.reasoning else "no reasoning",
        sample.value and f"answered {shortened(sample.value.text)}",
        "not ended" if is_growing(trace) else heading_of(trace)["ending"],
    ]
    return {
        "facts": [*filter(None, facts)],
        "prompt": next(each.index for each in trace.family if _asked(each) == _asked(trace)),
        "tokens": None if trace.tokens is None else len(trace.tokens),
        "characters": len(shown_text(trace)),
        "pieces": _pieces(shown_text(trace), lane),
    }


def is_growing(trace: Trace) -> bool:
    return trace.provenance.origin in ("generated", "server") and trace.ending.finish_reason is None


def length_of(sample: Sample, lane: Lane) -> tuple[int, str]:
    """The thought's length and its unit: "token" if the tokens are known, or else "character"."""
    if sample.reasoning_tokens is None:
        return len(lane.split.reasoning), "character"
    return sample.reasoning_tokens, "token"


def shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"


def _asked(trace: Trace) -> object:
    return trace.prompt.text or (trace.request.messages, trace.request.thinking)


def _pieces(text: str, lane: Lane) -> list[ColumnPiece]:
    pieces = []
    for span in lane.spans:
        start = span.start
        part = text[span.start : span.end]
        for block in _blocks(part) if span.role in ("reasoning", "answer") else [PaneBlock(part, None)]:
            pieces.append(ColumnPiece(start, span.role, block.text, block.html or None))
            start += len(block.text)
    return pieces


def _blocks(text: str) -> list[PaneBlock]:
    blocks = PaneBlocks(room=_RENDERED_CHARACTERS)
    blocks.extend(text)
    return blocks.rows(0, final=True)
