"""The recorder's proxy, as an ASGI app. It copies bodies without parsing them, so no body can make it fail."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import httpx

from playground import limits
from playground.sources.recorder.capture import Capture, Headers, Message
from playground.sources.server.endpoint import Endpoint

Event = dict[str, Any]
Receive = Callable[[], Awaitable[Event]]
Send = Callable[[Event], Awaitable[None]]

# Hop-by-hop headers, which describe a single connection and are not forwarded.
_PER_CONNECTION = {b"host", b"connection", b"keep-alive", b"te", b"trailer", b"upgrade", b"expect"}
_PER_CONNECTION |= {b"proxy-authorization", b"proxy-connection"}
# Node's fetch sends Sec-Fetch-Mode too, but only a browser sends these.
_FROM_A_BROWSER = {b"origin", b"sec-fetch-site"}
_LOOPBACK = re.compile(rb"(?:localhost|127\.0\.0\.1)(?::\d+)?", re.IGNORECASE)


class Forwarder:
    """Forwards each request to `upstream`. `keep` is called with each POST however it ended, and must not block."""

    def __init__(self, upstream: Endpoint, keep: Callable[[Capture], None]) -> None:
        self._upstream = upstream
        self._keep = keep
        # How long to wait is the client's choice. A connection is not reused, since the server may be closing it.
        timeout = httpx.Timeout(None, connect=limits.SERVER_SILENCE_SECONDS)
        self._http = httpx.AsyncClient(timeout=timeout, limits=httpx.Limits(max_keepalive_connections=0))

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        if _may_be_from_a_page(scope["headers"]):
            return await _refuse(send, 403, "It takes no request from a web page, or for a host other than 127.0.0.1.")
        if not scope["raw_path"].startswith(b"/"):
            return await _refuse(send, 400, "It is no HTTP proxy. Give its address as the client's base URL.")
        capture = self._begin(scope)
        was_sent = asyncio.Event()
        body = _RequestBody(receive, capture.request, was_sent)
        relay = asyncio.create_task(self._relay(scope["method"], capture, body, send))
        hang_up = asyncio.create_task(_until_hang_up(receive, was_sent))
        try:
            await asyncio.wait([relay, hang_up], return_when=asyncio.FIRST_COMPLETED)
        finally:
            hang_up.cancel()
            capture.client_left = relay.cancel()  # cancelling closes the upstream connection, which stops generation
            if scope["method"] == "POST" and (was_sent.is_set() or capture.status_code or capture.failure):
                self._keep(capture)

    def _begin(self, scope: Event) -> Capture:
        """Returns the capture of a new request, with the upstream's route, query and credentials.

        The recorder stands for the server's root, so a client's `/v1` reaches an upstream's `/api/v1`.
        """
        upstream = self._upstream
        path = scope["raw_path"].decode("latin-1")
        route = path if path.startswith(f"{upstream.root_path}/") else upstream.root_path + path
        query = "&".join(filter(None, [scope["query_string"].decode("latin-1"), upstream.query]))
        login = {name.lower().encode(): value.encode() for name, value in upstream.headers.items()}
        headers = [*(header for header in _end_to_end(scope["headers"]) if header[0] not in login), *login.items()]
        return Capture(route, query, Message(headers))

    async def _relay(self, method: str, capture: Capture, body: "_RequestBody", send: Send) -> None:
        name = self._upstream.name
        query = f"?{capture.query}" if capture.query else ""
        try:
            url = httpx.URL(name + capture.route + query)
            request = httpx.Request(method, url, headers=[(b"Host", url.netloc), *capture.request.headers], stream=body)
            response = await self._http.send(request, stream=True)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            capture.failure = f"No answer from {name}: {_cause(error)}."
            await body.read_rest()
            return await _refuse(send, 502, capture.failure)
        try:
            capture.status_code = response.status_code
            capture.response.headers = response.headers.raw
            headers = _end_to_end(response.headers.raw)
            await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
            async for piece in response.aiter_raw():
                await send({"type": "http.response.body", "body": piece, "more_body": True})
                capture.response.add(piece)
            await send({"type": "http.response.body"})
        except httpx.HTTPError as error:  # the response is left unfinished, so the client's connection drops too
            capture.failure = f"{name} dropped the connection: {_cause(error)}."
        finally:
            await response.aclose()


class _RequestBody(httpx.AsyncByteStream):
    def __init__(self, receive: Receive, copy: Message, was_sent: asyncio.Event) -> None:
        self._receive = receive
        self._copy = copy
        self._was_sent = was_sent

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while not self._was_sent.is_set():
            event = await self._receive()
            if event["type"] == "http.disconnect":
                raise asyncio.CancelledError  # half a request must not pass for a whole one
            self._copy.add(event["body"])
            if not event["more_body"]:
                self._was_sent.set()
            yield event["body"]

    async def read_rest(self) -> None:
        """Reads the rest of the body, so that a request which reached no server is still logged whole."""
        async for _ in self:
            pass


async def _until_hang_up(receive: Receive, was_sent: asyncio.Event) -> None:
    await was_sent.wait()
    await receive()


def _may_be_from_a_page(headers: Headers) -> bool:
    """Whether the request may come from a web page: it has a browser's headers, or its host is not loopback.

    A page can point its own domain at loopback (DNS rebinding), and then sends that domain as the host.
    """
    named = dict(headers)
    return bool(named.keys() & _FROM_A_BROWSER) or not _LOOPBACK.fullmatch(named.get(b"host", b""))


def _end_to_end(headers: Headers) -> Headers:
    return [(name, value) for name, value in headers if name.lower() not in _PER_CONNECTION]


def _cause(error: Exception) -> str:
    """Describes an error. For a fault in our own request it gives only the type, since the text may quote a header."""
    is_ours = isinstance(error, httpx.LocalProtocolError | httpx.InvalidURL)
    return type(error).__name__ if is_ours else str(error).rstrip(".") or type(error).__name__


async def _refuse(send: Send, status: int, message: str) -> None:
    body = json.dumps({"error": {"message": f"reasoning-playground record: {message}", "type": "proxy_error"}})
    await send({"type": "http.response.start", "status": status, "headers": [(b"content-type", b"application/json")]})
    await send({"type": "http.response.body", "body": body.encode()})
