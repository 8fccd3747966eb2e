"""The calls that a server or an engine returned. Each is decoded on its own, from its arguments exactly as sent."""

import json
import re
from dataclasses import dataclass, replace

from playground.parsing.calls.decode import DecodedCall, decode_calls, decode_returned
from playground.parsing.calls.syntax import ARGUMENTS
from playground.trace import Piece, ToolCall, Trace
from playground.trace.server import call_text

# Matches a call as files before version 7 hold it. The last brace was added by us, not sent by the server.
_SAVED_CALL = re.compile(r'\{"name": (?P<name>"[^"\\\x00-\x1f]*"), "arguments": (?P<arguments>.*)\}', re.DOTALL)


@dataclass(frozen=True)
class ReturnedCall:
    name: str | None  # None: `sent` holds the name too
    sent: str | None  # its arguments; None where the protocol leaves out those of a call that takes none
    start: int = 0  # of `sent`, in the reply's text
    end: int = 0
    is_free_text: bool = False

    @property
    def text(self) -> str:
        """The call's text, as `Split.tool_calls` lists it."""
        if self.name is None:
            return (self.sent or "").strip()
        if self.is_free_text:
            return call_text(self.name, json.dumps({"input": self.sent}, ensure_ascii=False))
        return call_text(self.name, "{}" if self.sent is None else self.sent.strip())

    def decoded(self) -> DecodedCall:
        """Decode the call from only the text that was sent, so that its offsets map to positions in the reply."""
        sent = self.sent or ""
        if self.name is None:
            decoded = decode_returned(sent.strip())
        elif self.is_free_text:
            call = ToolCall(self.name, {"input": sent}, sent)
            return DecodedCall(call, ARGUMENTS, self.start, self.end, arguments={"input": (0, len(sent))})
        else:
            decoded = decode_calls("{}" if self.sent is None else sent.strip(), [ARGUMENTS], {}, self.name or None)[0]
        return decoded.at(self.start + len(sent) - len(sent.lstrip()), self.end)

    def as_call(self, decoded: DecodedCall) -> ToolCall:
        return replace(decoded.call, text=self.text)


def returned_calls(trace: Trace) -> list[ReturnedCall]:
    if trace.server is None or not trace.server.tool_calls:
        return []
    placed: dict[int, list[tuple[int, Piece]]] = {}
    position = 0
    for piece in trace.server.pieces:
        if piece.call is not None:
            placed.setdefault(piece.call, []).append((position, piece))
        position += len(piece.text)
    has_ended = not trace.server.chunks or trace.ending.finish_reason not in (None, "error", "stopped")
    return [_returned(parts, has_ended) for parts in placed.values()]


def _returned(parts: list[tuple[int, Piece]], has_ended: bool) -> ReturnedCall:
    name = "".join([piece.text for _, piece in parts if piece.field == "name"])
    body = [(position, piece) for position, piece in parts if piece.field != "name"]
    end = parts[-1][0] + len(parts[-1][1].text)
    if not body:  # in a stream that broke off, the arguments may have been still to come
        return ReturnedCall(name, None if has_ended else "", end, end)
    start, first = body[0]
    sent = "".join([piece.text for _, piece in body])
    if first.field != "call":
        return ReturnedCall(name, sent, start, end, is_free_text=first.field == "input")
    saved = _SAVED_CALL.fullmatch(sent) if has_ended else None
    if saved:
        return ReturnedCall(saved["name"][1:-1], saved["arguments"], start + saved.start("arguments"), end - 1)
    return ReturnedCall(None, sent, start, end)
