"""Request guards. Without them Gradio would fetch any URL, read a body of any size, and at times skip the login."""

import re
from collections.abc import Iterator
from typing import Any, NoReturn

import gradio as gr
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from playground.ui.routes import ROUTES

# The allowed routes: those that the page, `gradio_client` and curl need. Gradio's other routes are blocked, since some
# serve files and URLs by name.
_PAGE_ROUTES = r"|config|login|logout|theme\.css|favicon\.ico|robots\.txt|manifest\.json|(assets|static|svelte)/.+"
_API_ROUTES = (
    r"info|openapi\.json|app_id|startup-events|login_check|heartbeat/[^/]+|queue/(join|data)|cancel|reset"
    rf"|component_server|upload|upload_progress|call/(v2/)?({'|'.join(ROUTES)})(/\w+)?"
)
_ALLOWED = re.compile(rf"/({_PAGE_ROUTES}|gradio_api/({_API_ROUTES}))/?")
# The routes that need no login: the login page's own files, and the route by which Gradio starts itself.
_BEFORE_LOGIN = re.compile(
    r"/(|login|logout|theme\.css|favicon\.ico|robots\.txt|manifest\.json|(assets|static|svelte)/.+"
    r"|gradio_api/startup-events)/?"
)
_ESCAPING_FACTOR = 4  # a body may be this many times the upload limit, since JSON escapes text


class Page(gr.Blocks):
    """Blocks that refuse anything shaped like a Gradio file in arguments or results, except a real upload.

    Gradio would fetch or copy such a file, however deeply it is nested.
    """

    def __init__(self, most_values: int | None = None, **settings: Any) -> None:
        """`most_values` limits the values in an event's arguments. Gradio blocks other visitors while it walks them."""
        super().__init__(**settings)
        self._most_values = most_values

    async def preprocess_data(self, block_fn: Any, inputs: list[Any], *args: Any, **kwargs: Any) -> Any:
        # The count starts below zero, so that only the values nested inside the arguments count.
        for count, value in enumerate(_values_in(inputs), -len(inputs)):
            if self._most_values and count > self._most_values:
                _refuse(f"The arguments hold more than this app's limit of {self._most_values:,} IDs or other values.")
            if _is_file(value) and value["path"] not in self.upload_file_set:
                _refuse("This app takes an uploaded file, never a URL or a path.")
        left_out = [None] * (len(block_fn.inputs) - len(inputs))  # a curl caller may omit optional arguments
        return await super().preprocess_data(block_fn, [*inputs, *left_out], *args, **kwargs)

    async def postprocess_data(self, block_fn: Any, predictions: Any, *args: Any, **kwargs: Any) -> Any:
        if any(map(_is_file, _values_in(predictions))):
            _refuse("The result cannot be sent, since Gradio would take an object in it for a file to fetch.")
        return await super().postprocess_data(block_fn, predictions, *args, **kwargs)


def _refuse(message: str) -> NoReturn:
    raise gr.Error(message, print_exception=False)


def _values_in(data: object) -> Iterator[Any]:
    waiting = [data]
    while waiting:
        value = waiting.pop()
        yield value
        if isinstance(value, dict):
            waiting += value.values()
        elif isinstance(value, list | tuple):
            waiting += value


def _is_file(value: object) -> bool:
    """Whether Gradio would take this for a file. It crashes on a `meta` that is not an object, so that counts too."""
    if not isinstance(value, dict) or not isinstance(value.get("path"), str) or "meta" not in value:
        return False
    return not isinstance(value["meta"], dict) or value["meta"].get("_type") == "gradio.FileData"


class RequestGuard:
    def __init__(self, app: ASGIApp, upload_bytes: int) -> None:
        self._app = app
        self._body_bytes = _ESCAPING_FACTOR * upload_bytes
        self._too_large = f"The request is larger than this app's limit of {upload_bytes:,} bytes."

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        received = 0
        is_refused = False

        async def refuse(status: int, message: str) -> None:
            nonlocal is_refused
            is_refused = True
            await _refusal(scope, status, message)(scope, receive, send)

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            return {"type": "http.disconnect"} if received > self._body_bytes else message

        async def send_unless_refused(message: Message) -> None:
            if message["type"] == "http.response.start" and received > self._body_bytes:
                await refuse(413, self._too_large)
            elif not is_refused:
                await send(message)

        route = scope["path"].removeprefix(scope.get("root_path", "").rstrip("/")) or "/"
        if not _ALLOWED.fullmatch(route):
            await refuse(404, f"This app has no such route. Its API routes are {', '.join(ROUTES)}.")
        elif not (_BEFORE_LOGIN.fullmatch(route) or await scope["app"].is_authenticated(Request(scope))):
            await refuse(401, "You are not logged in. Log in again.")
        elif int(headers.get("content-length", 0)) > self._body_bytes:
            await refuse(413, self._too_large)
        else:
            try:
                await self._app(scope, receive_within_limit, send_unless_refused)
            except TypeError as error:  # Gradio raises this for an unknown or missing named argument
                if "/call/v2/" not in scope["path"]:
                    raise
                await refuse(422, str(error))


def _refusal(scope: Scope, status: int, message: str) -> JSONResponse:
    """The response for a refused request.

    `gradio_client` shows a message only for a failed validation, so its calls get the refusal in that form.
    """
    if Headers(scope=scope).get("x-gradio-user") == "api" and scope["path"].endswith("/queue/join"):
        fault = {"__type__": "validate", "is_valid": False, "parameter_name": "request", "message": message}
        return JSONResponse({"detail": [fault]}, 422)
    return JSONResponse({"detail": message}, status)
