"""Converting a server's reply to and from its layout in a trace file.

Every version holds the joined fields, and the text of each chunk by field. Version 7 also saves the pieces, but only if
they cannot be rebuilt from those. So an older file has its pieces rebuilt here, and is saved again unchanged.
"""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel, ConfigDict

from playground.trace.server import Piece, ServerReply, whole_pieces

_CHUNK_TEXTS = ("reasoning", "content", "tool_call")
_OPEN_CALLS = 64  # the most unfinished calls that a chunk's text is matched against, to keep the work linear


class _Chunk(BaseModel):
    model_config = ConfigDict(defer_build=True)

    reasoning: str = ""
    content: str = ""
    tool_call: str = ""


class _Fields(BaseModel):
    model_config = ConfigDict(defer_build=True)

    reasoning: str = ""
    content: str = ""
    tool_calls: list[str] = []
    chunks: list[_Chunk] = []


def opened_reply(saved: object) -> object:
    """Convert a reply from the file's layout to the fields of `ServerReply`, which validates them."""
    if not isinstance(saved, dict):
        return saved
    fields = _Fields.model_validate(saved)
    chunks = [{key: chunk[key] for key in chunk if key not in _CHUNK_TEXTS} for chunk in saved.get("chunks", ())]
    return {"pieces": _pieces_of(fields)} | saved | {"chunks": chunks}


def saved_reply(reply: ServerReply, data: dict[str, Any]) -> dict[str, Any]:
    """Convert `data`, the dumped fields of `reply`, to the file's layout.

    `reasoning` and `content` are joined again from the pieces, since during a stream they can lag behind.
    """
    pieces = list(reply.pieces)
    texts: list[dict[str, str]] = [{} for _ in reply.chunks]
    for piece in pieces:
        if piece.chunk is not None and piece.text:
            key = piece.field if piece.call is None else "tool_call"
            texts[piece.chunk][key] = texts[piece.chunk].get(key, "") + piece.text
    counts = [{} if chunk.token_count is None else asdict(chunk) for chunk in reply.chunks]
    data = {key: value for key, value in data.items() if key != "pieces"}
    if texts:
        data["chunks"] = [text | count for text, count in zip(texts, counts, strict=False)]
    for name in ("reasoning", "content"):
        if joined := _joined(pieces, name):
            data[name] = joined
    if _pieces_of(_Fields.model_validate(data)) != pieces:
        data["pieces"] = [
            {key: value for key, value in piece._asdict().items() if value is not None} for piece in pieces
        ]
    return data


def contradictions_in(reply: ServerReply) -> Iterator[str]:
    for name in ("reasoning", "content"):
        if _joined(reply.pieces, name) != getattr(reply, name):
            yield f"server.pieces: they do not spell the {name}"
    for piece in reply.pieces:
        if piece.chunk is not None and piece.chunk >= len(reply.chunks):
            yield "server.pieces: one is in no chunk of the stream"
        if (piece.call is None) != (piece.field in ("reasoning", "content")):
            yield "server.pieces: the parts of a call, and no others, must give its number"


def _joined(pieces: list[Piece], field: str) -> str:
    return "".join([piece.text for piece in pieces if piece.field == field])


def _pieces_of(fields: _Fields) -> list[Piece]:
    """Rebuild the pieces from the chunks. If the chunks do not add up to the joined fields, each field is one piece."""
    calls = _Calls(fields.tool_calls)
    pieces = []
    for number, chunk in enumerate(fields.chunks):
        if chunk.reasoning:
            pieces.append(Piece("reasoning", chunk.reasoning, number))
        if chunk.content:
            pieces.append(Piece("content", chunk.content, number))
        pieces += [Piece("call", text, number, call) for call, text in calls.parts_of(chunk.tool_call)]
    joined = _joined(pieces, "reasoning"), _joined(pieces, "content")
    if fields.chunks and calls.are_spent and joined == (fields.reasoning, fields.content):
        return pieces
    return whole_pieces(fields.reasoning, fields.content, fields.tool_calls)


class _Calls:
    """Works out which call each chunk's `tool_call` text belongs to, which a saved chunk does not record.

    Each part of the text goes to the unfinished call whose next characters match it the longest.
    """

    def __init__(self, calls: list[str]) -> None:
        self._calls = calls
        self._spent: dict[int, int] = {0: 0} if calls else {}  # characters matched so far, by unfinished call
        self._next = 1

    @property
    def are_spent(self) -> bool:
        return not self._spent

    def parts_of(self, text: str) -> Iterator[tuple[int, str]]:
        start = 0
        while start < len(text) and 0 < len(self._spent) <= _OPEN_CALLS:
            shared = {call: self._shared(call, text, start) for call in self._spent}
            call = max(shared, key=shared.__getitem__)
            if not shared[call]:
                return
            yield call, text[start : start + shared[call]]
            start += shared[call]
            self._spend(call, shared[call])

    def _shared(self, call: int, text: str, start: int) -> int:
        spent = self._spent[call]
        ahead = self._calls[call][spent : spent + len(text) - start]
        return next((count for count, letter in enumerate(ahead) if letter != text[start + count]), len(ahead))

    def _spend(self, call: int, count: int) -> None:
        if call == self._next - 1 and self._next < len(self._calls):
            self._spent[self._next] = 0
            self._next += 1
        self._spent[call] += count
        if self._spent[call] == len(self._calls[call]):
            del self._spent[call]
