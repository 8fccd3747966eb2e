"""HTTP to one server. Each request has a thread of its own, so that a silent server never blocks its caller."""

import asyncio
import json
import queue
import threading
import time
from collections.abc import AsyncIterator, Callable, Generator
from contextlib import closing, suppress
from functools import cache
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import httpx

from playground import limits
from playground.errors import InputError
from playground.sources.protocols.errors import ServerError, why_no_response
from playground.sources.protocols.update import Fields, fields_of
from playground.sources.server.endpoint import BAD_URL, Endpoint
from playground.sources.server.engine import Waiting

T = TypeVar("T")

DONE = "[DONE]"

_HEARTBEAT_SECONDS = 0.25
_ADVICE = {401: " Check the key.", 403: " Check the key.", 404: " Check the URL and the model's name."}
_KEEP_ALIVES = ("", "ping", "keep-alive", "keepalive")
_certificates = cache(httpx.create_ssl_context)  # loading them takes longer than a request to loopback


class Arrival(NamedTuple):
    """The data of one event of a stream, or of a whole reply."""

    time: float
    data: object


class Unreachable(InputError):
    """The server cannot be reached, or stays silent. No other request would fare better."""


class Dropped(InputError):
    """The reply broke off, and the server gave no reason."""


class Refusal(InputError):
    """The server answered with a status other than success."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Connection:
    def __init__(self, endpoint: Endpoint, patience: float | None = None) -> None:
        """`patience` is how many seconds the server may be silent, in place of the limits."""
        self.endpoint = endpoint
        self._patience = patience

    def events(self, path: str, body: Fields | None) -> Generator[Arrival | None, None, None]:
        """Sends a request and yields each event's data up to `DONE`, or None while waiting. Failures raise
        `InputError`.
        """
        inbox: queue.SimpleQueue[Arrival | BaseException | None] = queue.SimpleQueue()
        hung_up = threading.Event()

        def deliver(data: object) -> None:
            inbox.put(Arrival(time.monotonic(), data))

        async def listen() -> None:
            task = asyncio.create_task(self._request(path, body, deliver))
            while not task.done() and not hung_up.is_set():
                await asyncio.wait([task], timeout=_HEARTBEAT_SECONDS / 2)
            inbox.put(task.exception() if task.done() else None)

        threading.Thread(target=lambda: asyncio.run(listen()), daemon=True).start()
        try:
            while True:
                try:
                    received = inbox.get(timeout=_HEARTBEAT_SECONDS)
                except queue.Empty:
                    yield None
                    continue
                if received is None:
                    return
                if isinstance(received, BaseException):
                    raise received
                yield received
        finally:
            hung_up.set()

    def ask(self, path: str, body: Fields | None = None) -> Waiting[Fields]:
        with closing(self.events(path, body)) as events:
            for event in events:
                if event:
                    return fields_of(event.data)
                yield None
        return {}

    def wait(self, waiting: Waiting[T]) -> T:
        """Blocks until the server has answered. An error's message holds no key."""
        try:
            while True:
                next(waiting)
        except StopIteration as end:
            result: T = end.value
            return result
        except InputError as error:
            error.args = (self.endpoint.safe(str(error)),)
            raise

    async def _request(self, path: str, body: Fields | None, send: Callable[[object], None]) -> None:
        endpoint = self.endpoint
        name = self.endpoint.name
        is_whole = body is not None and not body.get("stream")  # then the server is silent until it has finished
        silence = self._patience or (limits.SERVER_WHOLE_SECONDS if is_whole else limits.SERVER_SILENCE_SECONDS)
        # httpx logs each URL, and a query may hold a key. So the query goes straight to the transport, as its target.
        target = {"target": quote(f"{path}?{endpoint.query}", safe="%/?&=+:,;@").encode()} if endpoint.query else {}
        method = "GET" if body is None else "POST"
        content = None if body is None else json.dumps(body)
        try:
            http = httpx.AsyncClient(headers=endpoint.headers_for(path), timeout=silence, verify=_certificates())
        except (ValueError, httpx.InvalidURL):  # its message would quote the proxy's address, with any password
            raise Unreachable("The proxy that the environment names cannot be used. Check its URL.") from None
        try:
            async with http, http.stream(method, name + path, content=content, extensions=target) as response:
                if not response.is_success:
                    raise await self._refusal(response)
                async for data in _data(response):
                    send(data)
        except httpx.TimeoutException:
            raise Unreachable(f"{name} was silent for {silence:g} seconds, which is the limit.") from None
        except (httpx.ConnectError, httpx.ProxyError) as error:
            raise Unreachable(f"Cannot connect to {name}: {error}. Check that the server is running.") from None
        except (httpx.InvalidURL, UnicodeError):  # the second is for a host that is no valid international name
            raise Unreachable(BAD_URL) from None
        except httpx.HTTPError as error:
            raise Dropped(f"{name} dropped the connection ({type(error).__name__}).") from None

    async def _refusal(self, response: httpx.Response) -> Refusal:
        status = response.status_code
        message = f"{self.endpoint.name} answered {status} {httpx.codes.get_reason_phrase(status)}."
        if 300 <= status < 400:
            return Refusal(status, f"{message} Redirects are not followed, so that the key goes nowhere else.")
        said = (await _bounded(response).aread()).decode(errors="replace").strip()
        words = _error_in(said) if said and not said.startswith("<") else ""
        return Refusal(status, f"{message}{_ADVICE.get(status, '')} {words}")


def if_offered(waiting: Waiting[T]) -> Waiting[T | None]:
    """Returns the result of `waiting`, or None if the server refuses it, as for a route that the server lacks."""
    try:
        return (yield from waiting)
    except Unreachable:
        raise
    except InputError:
        return None


def _error_in(text: str) -> ServerError:
    error = why_no_response(fields_of(_json(text)))
    return error if isinstance(error, ServerError) else ServerError(text or "(no message)")


def _json(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


async def _data(response: httpx.Response) -> AsyncIterator[object]:
    """Each event's JSON. Any other text is raised as the server's error, unless it is a web page or a keep-alive."""
    async for kind, whole in _texts(_bounded(response)):
        if kind == "error":
            raise ServerError(_error_in(whole).said)
        data = _json(whole)
        if isinstance(data, dict):
            yield data
            continue
        for text in _run_together(whole):
            if text == DONE:
                yield DONE
                return
            data = _json(text)
            is_web_page = kind == "body" and text.startswith("<")
            if isinstance(data, dict):
                yield data
            elif text.startswith("{"):
                raise Dropped(f"The server sent data that is cut off or is not JSON: {text[:200]}")
            elif kind != "ping" and text.lower() not in _KEEP_ALIVES and not is_web_page:
                raise ServerError(text)


def _run_together(text: str) -> list[str]:
    """Splits text into events, for a stream sent without its content type or without blank lines between events."""
    lines = [line for line in text.split("\n") if not line.startswith(("event:", ":"))]
    are_events = text.startswith(("data:", "event:", ":")) or (lines and _json(lines[0]))
    return [line.removeprefix("data:").strip() for line in lines] if are_events else [text]


async def _texts(response: httpx.Response) -> AsyncIterator[tuple[str, str]]:
    """Each event's kind and text. A body that is no stream comes whole."""
    content_type = response.headers["content-type"]
    if "text/event-stream" in content_type:
        async for event in _sent_events(_lines(response)):
            yield event
    elif "ndjson" in content_type:
        async for line in _lines(response):
            yield "line", line.strip()
    else:
        yield "body", (await response.aread()).decode(errors="replace").strip()


async def _sent_events(lines: AsyncIterator[str]) -> AsyncIterator[tuple[str, str]]:
    """Parses server-sent events into (kind, text). Also accepts JSON with no `data:` prefix, and `error:` lines."""
    kind = "message"
    is_bare = False
    data: list[str] = []
    async for line in lines:
        name, _, value = line.partition(":")
        if name == "event":
            kind = value.strip()
        elif name == "data":
            data.append(value.removeprefix(" "))
        elif name != "error" and (is_bare or line.startswith(("{", DONE))):
            data.append(line)
            is_bare = True
        is_whole_bare_line = is_bare and len(data) == 1 and line.rstrip().endswith(("}", DONE))
        if not line or name == "error" or is_whole_bare_line:
            if data or kind == "error":
                yield kind, "\n".join(data).strip()
            kind = "message"
            data = []
            is_bare = False
        if name == "error":
            yield "error", value.strip()


async def _lines(response: httpx.Response) -> AsyncIterator[str]:
    """Yields the body's lines. httpx's `aiter_lines` would also split at U+2028, which JSON may hold unescaped."""
    pending = bytearray()
    async for data in response.aiter_bytes():
        *ends, rest = data.split(b"\n")
        for end in ends:
            yield (pending + end).decode("utf-8-sig", errors="replace").removesuffix("\r")
            pending.clear()
        pending += rest


def _bounded(response: httpx.Response) -> httpx.Response:
    async def content() -> AsyncIterator[bytes]:
        received = 0
        async for data in response.aiter_bytes():
            received += len(data)
            if received > limits.SERVER_REPLY_BYTES:
                raise InputError(f"The server sent more than the limit of {limits.SERVER_REPLY_BYTES:,} bytes.")
            yield data
        yield b"\n\n"  # ends the last event, in case the server did not

    headers = {"content-type": response.headers.get("content-type", "")}
    return httpx.Response(response.status_code, headers=headers, content=content())
