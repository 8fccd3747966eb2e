"""The conversation with a server: find out what it is, ask it, and pass on the data of its stream."""

from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx
from httpx_sse import EventSource

from playground import limits
from playground.sources.paste.scan import Scan
from playground.sources.protocols.adapters import updates_of
from playground.sources.protocols.errors import ServerError
from playground.sources.server.bodies import Body, base_body, extensions
from playground.sources.server.endpoint import BAD_URL, Endpoint, ServerRequest

DONE = "[DONE]"

_OWNERS = {"vllm": "vllm", "sglang": "sglang", "llamacpp": "llama.cpp", "library": "ollama"}
_ADVICE = {401: " Check the key.", 403: " Check the key.", 404: " Check the URL and the model's name."}


class Opening(NamedTuple):
    """What is known before the first chunk."""

    model: str
    engine: str | None
    chat: bool
    prompt: str | None
    prompt_ids: list[int] | None


class Refusal(ValueError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


async def converse(request: ServerRequest, endpoint: Endpoint, send: Callable[[object], None]) -> None:
    """`send` gets an `Opening`, and then the data of each event, `DONE` included. A failure raises `ValueError`."""
    silence = limits.SERVER_SILENCE_SECONDS
    try:
        async with httpx.AsyncClient(headers=endpoint.headers, timeout=silence, follow_redirects=False) as http:
            await _Conversation(http, endpoint, send).run(request)
    except httpx.TimeoutException:
        raise ValueError(f"{endpoint.name} was silent for {silence} seconds, which is the limit.") from None
    except (httpx.ConnectError, httpx.ProxyError) as error:
        raise ValueError(f"Cannot connect to {endpoint.name}: {error}. Check that the server is running.") from None
    except httpx.InvalidURL:
        raise ValueError(BAD_URL) from None
    except httpx.HTTPError as error:
        raise ValueError(f"{endpoint.name} dropped the connection ({type(error).__name__}).") from None


class _Conversation:
    def __init__(self, http: httpx.AsyncClient, endpoint: Endpoint, send: Callable[[object], None]) -> None:
        self._http, self._endpoint, self._send = http, endpoint, send

    async def run(self, request: ServerRequest) -> None:
        model, engine = await self._identify(request.model)
        prompt, prompt_ids = request.raw_prompt, None
        if engine == "llama.cpp":
            prompt, prompt_ids = await self._llama_prompt(base_body(request, model, engine))
            request = replace(request, raw_prompt=prompt) if request.prefer_ids else request
        chat = request.raw_prompt is None
        self._send(Opening(model, engine, chat, prompt, prompt_ids))

        path = self._endpoint.api_path + ("/chat/completions" if chat else "/completions")
        if engine == "llama.cpp" and not chat:
            path = f"{self._endpoint.root_path}/completion"
        for extension in extensions(engine, chat):
            try:
                async for value in self._data(path, extension | base_body(request, model, engine)):
                    self._send(value)
                return
            except Refusal as refusal:
                if not extension or refusal.status not in (400, 422):
                    raise

    async def _identify(self, model: str | None) -> tuple[str, str | None]:
        model = (model or "").strip()
        try:
            listing = await self._ask(f"{self._endpoint.api_path}/models")
        except Refusal:
            if not model:
                raise
            return model, None
        match listing:
            case {"data": [{"id": str(first)} as entry, *_]}:
                return model or first, _OWNERS.get(str(entry.get("owned_by")))
        if not model:
            raise ValueError(f"{self._endpoint.name} lists no model. Check the URL, or name the model.")
        return model, None

    async def _llama_prompt(self, body: Body) -> tuple[str | None, list[int] | None]:
        """llama.cpp sends no prompt with a stream, and renders and tokenises one on request."""
        root, prompt, ids = self._endpoint.root_path, body.get("prompt"), None
        with suppress(Refusal):
            if prompt is None:
                prompt = (await self._ask(f"{root}/apply-template", body)).get("prompt")
            asked = {"model": body["model"], "content": prompt, "add_special": True}
            ids = (await self._ask(f"{root}/tokenize", asked)).get("tokens")
        are_ids = isinstance(ids, list) and all(type(token_id) is int for token_id in ids)
        return (prompt, ids if are_ids else None) if isinstance(prompt, str) else (None, None)

    async def _ask(self, path: str, body: Body | None = None) -> dict[str, Any]:
        values = [value async for value in self._data(path, body)]
        return next((value for value in values if isinstance(value, dict)), {})

    async def _data(self, path: str, body: Body | None) -> AsyncIterator[object]:
        # httpx logs each URL, so a query, which may hold a key, is added below it.
        target = quote(f"{path}?{self._endpoint.query}", safe="%/?&=+:,;@").encode()
        options = {"target": target} if self._endpoint.query else {}
        method, url = "GET" if body is None else "POST", self._endpoint.name + path
        async with self._http.stream(method, url, json=body, extensions=options) as response:
            if not response.is_success:
                raise await self._refusal(response)
            async for event in _events(response):
                for found in Scan(event):
                    yield found.value
                if event.rstrip().endswith(DONE):
                    yield DONE
                    return

    async def _refusal(self, response: httpx.Response) -> Refusal:
        status = response.status_code
        message = f"{self._endpoint.name} answered {status} {httpx.codes.get_reason_phrase(status)}."
        if 300 <= status < 400:
            return Refusal(status, f"{message} Redirects are not followed, so that the key goes nowhere else.")
        said = (await anext(_events(response), "")).strip()
        for found in islice(Scan(said), 1):
            try:
                updates_of(found.value)
            except ValueError as error:
                said = str(error) if isinstance(error, ServerError) else said
        return Refusal(status, f"{message}{_ADVICE.get(status, '')} {'' if said.startswith('<') else said}")


async def _events(response: httpx.Response) -> AsyncIterator[str]:
    """Each server-sent event, as one line. A body that is no stream comes whole."""
    headers = {"content-type": response.headers.get("content-type", "")}
    bounded = httpx.Response(response.status_code, headers=headers, content=_bounded(response))
    if "text/event-stream" not in headers["content-type"]:
        yield (await bounded.aread()).decode(errors="replace")
        return
    async for event in EventSource(bounded).aiter_sse():
        yield "data: " + event.data.replace("\n", " ")


async def _bounded(response: httpx.Response) -> AsyncIterator[bytes]:
    received = 0
    async for data in response.aiter_bytes():
        received += len(data)
        if received > limits.SERVER_REPLY_BYTES:
            raise ValueError(f"The server sent more than the limit of {limits.SERVER_REPLY_BYTES:,} bytes.")
        yield data
    yield b"\n\n"  # which ends the last event, if the server did not
