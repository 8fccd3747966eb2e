"""The ribbon's cells: a trace's tokens, or where it has none, its stream's chunks or its words."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from playground.parsing.lane import TokenIndex
from playground.parsing.native import chunk_texts, delta_edges, shown_text
from playground.trace import Token, Trace, text_of
from playground.view.text.markers import marker_pattern

_LONGEST_IN_WORDS = 1_000_000  # characters
_PARTS = 250_000


class RibbonCell(NamedTuple):
    """One cell of the ribbon.

    The viewer reads the fields by index. Positions are sent as lengths, which take fewer digits than offsets.
    """

    text: str
    advance: int  # code points from this cell's start to the next cell's start
    extent: int  # code points to this cell's end: more than `advance` if it shares a character with the next
    id: int | None = None
    piece: str | None = None  # only for a token inside a character, which has no text of its own to show
    forced: int = 0  # 0 or 1, which is shorter in JSON than a boolean
    probability: float | None = None
    entropy: float | None = None
    closer_probability: float | None = None


def token_cells(tokens: Sequence[Token]) -> list[RibbonCell]:
    """A cell for each token. If `tokens` is a slice of a longer list, the first and last cells may be inexact."""
    index = TokenIndex(tokens)
    text = text_of(tokens)
    edges = pairwise([*index.starts, len(text)])
    return [
        RibbonCell(
            text[start:following],
            following - start,
            end - start,
            token.id,
            token.piece if token.partial else None,
            int(token.forced),
            token.probability,
            token.entropy,
            token.closer_probability,
        )
        for token, (start, following), end in zip(tokens, edges, index.ends, strict=True)
    ]


def cells_of(trace: Trace) -> tuple[str, list[RibbonCell]]:
    """The ribbon's unit ("token", "chunk", "word" or "part") and its cells.

    The cells' texts join to the text that the lanes' positions refer to.
    """
    if trace.tokens is not None:
        return "token", token_cells(trace.tokens)
    text = shown_text(trace)
    if not text and trace.output.undecoded_ids:
        return "token", [RibbonCell("", 0, 0, token_id) for token_id in trace.output.undecoded_ids]
    unit, parts = _parts_of(text, trace)
    if unit == "chunk" and trace.server and trace.server.chunk_probabilities:
        known: dict[int | None, float | None] = dict(enumerate(trace.server.chunk_probabilities))
        numbers = dict.fromkeys(piece.chunk for piece in trace.server.pieces if piece.text)
        scored = zip(parts, map(known.get, numbers), strict=True)
        return unit, [RibbonCell(part, len(part), len(part), probability=probability) for part, probability in scored]
    return unit, [RibbonCell(part, len(part), len(part)) for part in parts]


def chunk_edges(trace: Trace) -> list[int]:
    """The character positions at which the server began each delta after the first.

    Empty for a trace without tokens, whose cells already are the deltas.
    """
    chunks = trace.server.chunks if trace.server and trace.tokens else []
    counts = [chunk.token_count or 0 for chunk in chunks]
    if chunks and not trace.output.retokenised and all(counts):
        starts = TokenIndex(trace.tokens or ()).starts
        return [starts[first] for first in accumulate(counts[:-1]) if first < len(starts)]
    edges = delta_edges(trace) if chunks else None
    return sorted(set(edges) - {0, len(shown_text(trace))}) if edges else []


def _parts_of(text: str, trace: Trace) -> tuple[str, list[str]]:
    chunks = chunk_texts(trace.server.pieces) if trace.server and trace.server.chunks else []
    if chunks and "".join(chunks) == text:
        return "chunk", chunks
    if len(text) > _LONGEST_IN_WORDS:  # a cell for each word would make the data many times the size of a huge paste
        size = len(text) // _PARTS
        return "part", [text[start : start + size] for start in range(0, len(text), size)]
    return "word", re.findall(rf"(?s){marker_pattern()}|\n{{1,8}}| ?\w{{1,24}}|.", text)


def details_of(token: Token) -> dict[str, Any]:
    """The details of a token that only the inspector shows."""
    return {"piece": token.piece, "alternatives": token.alternatives}
