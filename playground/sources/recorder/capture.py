"""The copy of a request and its response that is collected while they are forwarded."""

from dataclasses import dataclass, field
from datetime import datetime

import httpx

from playground import limits
from playground.errors import InputError

Headers = list[tuple[bytes, bytes]]


@dataclass
class Message:
    """A request or a response, as it was on the wire."""

    headers: Headers = field(default_factory=list)
    pieces: list[bytes] = field(default_factory=list)
    size: int = 0

    def add(self, piece: bytes) -> None:
        self.size += len(piece)
        if self.size <= limits.RECORDED_BYTES:
            self.pieces.append(piece)

    def text(self) -> str:
        """Returns the body, uncompressed and decoded. Raises `InputError` if it is damaged or over the size limit."""
        plain = Message()
        try:
            for piece in httpx.Response(200, headers=self.headers, content=iter(self.pieces)).iter_bytes():
                plain.add(piece)
                if max(self.size, plain.size) > limits.RECORDED_BYTES:
                    break
        except httpx.DecodingError as error:
            raise InputError(f"it cannot be uncompressed: {error}") from None
        if max(self.size, plain.size) > limits.RECORDED_BYTES:
            raise InputError(f"it is larger than the limit of {limits.RECORDED_BYTES:,} bytes")
        return b"".join(plain.pieces).decode("utf-8-sig", errors="replace")


@dataclass
class Capture:
    route: str
    query: str
    request: Message
    response: Message = field(default_factory=Message)
    status_code: int | None = None
    failure: str | None = None
    client_left: bool = False
    began: datetime = field(default_factory=lambda: datetime.now().astimezone())
