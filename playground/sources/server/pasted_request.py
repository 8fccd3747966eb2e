"""The requests in a paste: JSON, a `curl` command, or rows of a log. Of an address only the route is read."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from playground import limits
from playground.sources.paste.commands import bodies_sent
from playground.sources.paste.scan import Scan
from playground.sources.protocols.update import Fields, at, fields_of, first, items_of
from playground.sources.server.whole_request import ROUTES, Protocol, WholeRequest, protocol_of_route
from playground.validation import parse_json

_LOOKS_LIKE_ONE = re.compile(
    r"""[\s\ufeff]*(?:```\w*\s*)?(?:[$>]\s*)?"""
    r"""(?:curl(?:\.exe)?\s.*\s(?:-d|--data|--json)|\{.*["'](?:messages|input)\\?["']\s*:)""",
    re.DOTALL,
)
_ROUTE = re.compile(rf"""(?:{"|".join(ROUTES.values())})(?=[/?\s"'\\]|$)""")
# What a client's own log keeps beside the body.
_NOT_SENT = ("extra_body", "extra_headers", "headers", "api_key", "api_base", "base_url", "timeout")
_BLOCKS_OF_MESSAGES = ("tool_use", "tool_result", "thinking", "redacted_thinking")


class PastedRequest(NamedTuple):
    line: int
    request: WholeRequest


def looks_like_request(text: str) -> bool:
    """And not like a question, which may begin with JSON too."""
    return bool(_LOOKS_LIKE_ONE.match(text))


def requests_in(paste: str, protocol: Protocol | None = None) -> list[PastedRequest]:
    """`protocol` is for a request that names no route. Failing both, its fields tell."""
    text = paste.lstrip("\ufeff").replace("\r\n", "\n")
    found: list[PastedRequest] = []
    if bodies := bodies_sent(text):
        route = _ROUTE.search(text.replace(bodies[0], ""))
        protocol = protocol_of_route(route[0]) if route else protocol
        found = [PastedRequest(1, each) for each in _inside(parse_json(bodies[0], "The command's body"), protocol)]
    else:
        whole = (data for data in Scan(text) if not data.damage)
        found = [PastedRequest(data.line, each) for data in whole for each in _inside(data.value, protocol)]
    if not found:
        if text.lstrip().startswith("{"):
            parse_json(text, "The request")
        raise ValueError(
            "There is no request here. Give JSON with `messages` or `input`, a curl command that holds such a body, "
            "or a row of a log."
        )
    return found


def _inside(value: object, protocol: Protocol | None, depth: int = 0) -> Iterator[WholeRequest]:
    if isinstance(value, str) and value.startswith("{"):
        value = [data.value for data in Scan(value) if not data.damage]
    fields = fields_of(value)
    if _is_request(fields):
        body = {name: field for name, field in fields.items() if name not in _NOT_SENT}
        body = json.loads(json.dumps(body | fields_of(fields.get("extra_body")), default=str))
        yield WholeRequest(protocol or _protocol_of(body), body)
    elif depth < limits.NESTING_DEPTH:
        route = _ROUTE.search(str(first(fields, "route", "path", "url")))
        for inner in [field for name, field in fields.items() if name != "response"] or items_of(value):
            yield from _inside(inner, protocol_of_route(route[0]) if route else protocol, depth + 1)


def _is_request(fields: Fields) -> bool:
    match fields:
        case {"messages": [{"role": _}, *_]}:
            return True
        case {"input": str() | [dict(), *_]}:
            return "output" not in fields
    return False


def _protocol_of(body: Fields) -> Protocol:
    if "messages" not in body:
        return "responses"
    if body.keys() & {"options", "think", "keep_alive", "format"}:
        return "ollama"
    blocks = (block for message in body["messages"] for block in items_of(at(message, "content")))
    is_anthropic = (
        body.keys() & {"system", "stop_sequences", "output_config"}
        or at(body, "thinking", "budget_tokens")
        or any(at(tool, "input_schema") for tool in items_of(body.get("tools")))
        or any(at(block, "type") in _BLOCKS_OF_MESSAGES for block in blocks)
    )
    return "messages" if is_anthropic else "chat"
