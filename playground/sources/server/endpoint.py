"""A request to an OpenAI-compatible server, and the server's address. Keys are sent but never shown or saved."""

import base64
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

from playground import limits
from playground.errors import InputError
from playground.sources.redaction import Redactor
from playground.sources.server.whole_request import ROUTES, WholeRequest, protocol_of_route

BAD_URL = "The server's URL must look like http://localhost:8000/v1."

_ROUTE = re.compile(rf"(?:{'|'.join(ROUTES.values())}|/completions?|/models)?/*$")
# Matches names of query parameters that may hold a secret. It matches more than `is_credential` does, since a wrong
# guess here only hides a word of an error message.
_MAY_BE_SECRET = re.compile("key|token|secret|pass|auth|sig|code|credential|session", re.IGNORECASE)
_LONGEST_SETTING = 19  # characters, as in 2025-04-01-preview. A longer value in a query may be a key, by any name.


@dataclass(frozen=True)
class ServerRequest:
    url: str = field(repr=False)
    key: str | None = field(default=None, repr=False)
    model: str | None = None  # by default, the first that the server lists
    messages: list[dict[str, Any]] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)  # OpenAI's sampling fields, and `thinking`
    raw_prompt: str | None = None  # goes to the completion endpoint, in place of the messages
    # For an engine that gives either its own split or every ID: have it render the messages, and ask for the IDs.
    prefer_ids: bool = False
    whole: WholeRequest | None = None  # is sent as it is, in place of the messages. Only `thinking` applies.


class Endpoint:
    """A server's address and credentials. The URL may be given with or without its scheme, `/v1` or a whole route."""

    def __init__(self, url: str, key: str | None) -> None:
        url = url.strip()
        key = (key or "").strip()
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or not url.isprintable() or " " in url:
            raise InputError(BAD_URL)
        if not (key.isascii() and key.isprintable()):
            raise InputError("The key holds a line break or a character outside ASCII. Copy it again.")

        self.name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        self._host = parts.hostname or ""
        path = _ROUTE.sub("", parts.path, count=1)
        is_base = re.search(r"/v\d", path) or parts.path.rstrip("/").endswith(("/completions", "/responses"))
        self.api_path = path if is_base else f"{path}/v1"
        self.root_path = path.removesuffix("/v1")
        self.query = parts.query
        self.protocol = protocol_of_route(parts.path)
        user = unquote(parts.username or "")
        password = unquote(parts.password or "")
        login = base64.b64encode(f"{user}:{password}".encode()).decode() if user or password else ""
        self.headers = {"Authorization": f"Bearer {key}" if key else f"Basic {login}"} if key or login else {}
        self._key = key
        secrets = {key, login, user, password}
        for name, value in parse_qsl(parts.query, keep_blank_values=True):
            if _MAY_BE_SECRET.search(name) or len(value or name) > _LONGEST_SETTING:
                secrets |= {value or name, quote(value, safe=""), quote_plus(value)}
        self._secrets = frozenset(secrets)

    def path_of(self, route: str) -> str:
        """Returns the URL path of a route such as `/v1/models`, allowing for this server's prefix and API version."""
        if route.startswith("/v1/"):
            return self.api_path + route.removeprefix("/v1")
        return self.root_path + route

    def headers_for(self, path: str) -> dict[str, str]:
        headers = self.headers | {"Content-Type": "application/json"}
        if path == self.path_of("/v1/messages"):
            headers |= {"anthropic-version": "2023-06-01"} | ({"x-api-key": self._key} if self._key else {})
        return headers

    def safe(self, message: str) -> str:
        """Returns `message` as one bounded, printable line with secrets removed. A server's error may repeat a key."""
        message = Redactor(self._secrets).error(message)
        return "".join(filter(str.isprintable, " ".join(message.split())))[: limits.ERROR_CHARACTERS]

    def anonymous(self, message: str) -> str:
        """As `safe`, and with no address: for a trace or a report, which people share."""
        host = rf"\[?{re.escape(self._host)}\]?"
        # A name such as `vllm` is also a word, so it counts only in a URL, with a port or in quotes.
        forms = [rf"https?://{host}(?::\d+)?", rf"{host}:\d+", rf"(?<='){host}(?=')"]
        if not self._host.isalpha():
            forms.append(host)
        address = re.compile(rf"(?<![\w.-])(?:{'|'.join(forms)})(?![\w-]|\.\w)", re.IGNORECASE)
        return self.safe(address.sub(lambda found: "the server" if found.start() else "The server", message))
