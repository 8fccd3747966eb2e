"""The ribbon's cells: a trace's tokens, or where it has none, its stream's chunks or its words."""

import re
from typing import Any, NamedTuple

from playground.parsing.native import shown_text
from playground.trace import Token, Trace
from playground.view.markers import marker_pattern

_LONGEST_IN_WORDS = 1_000_000  # characters
_PARTS = 250_000


class Cell(NamedTuple):
    """assets/viewer/cells.js reads these by position."""

    text: str
    id: int | None = None
    piece: str | None = None  # only for a token inside a character, which has no text of its own to show
    forced: bool = False
    probability: float | None = None
    entropy: float | None = None
    closer_probability: float | None = None


def token_cell(token: Token) -> Cell:
    measures = (token.probability, token.entropy, token.closer_probability)
    return Cell(token.text, token.id, token.piece if token.partial else None, token.forced, *measures)


def cells_of(trace: Trace) -> tuple[str, list[Cell]]:
    """What one cell is, and the cells. Their texts join to the text that lanes count in."""
    if trace.tokens is not None:
        return "token", [token_cell(token) for token in trace.tokens]
    text = shown_text(trace)
    if not text and trace.undecoded_ids:
        return "token", [Cell("", token_id) for token_id in trace.undecoded_ids]
    deltas = trace.server.chunks if trace.server else []
    chunks = [joined for chunk in deltas if (joined := chunk.reasoning + chunk.content + chunk.tool_call)]
    if chunks and "".join(chunks) == text:
        return "chunk", [Cell(chunk) for chunk in chunks]
    if len(text) > _LONGEST_IN_WORDS:  # or a huge paste would send the browser many times its own size
        size = len(text) // _PARTS
        return "part", [Cell(text[start : start + size]) for start in range(0, len(text), size)]
    return "word", [Cell(word) for word in re.findall(rf"(?s){marker_pattern()}|\n{{1,8}}| ?\w{{1,24}}|.", text)]


def details_of(token: Token) -> dict[str, Any]:
    """What only the inspector shows of a token."""
    return {"piece": token.piece, "alternatives": token.alternatives}
