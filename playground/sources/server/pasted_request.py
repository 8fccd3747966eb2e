"""The requests in a paste: JSON, a `curl` command, or rows of a log. Of an address only the route is read."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from playground import limits
from playground.sources.credentials import without_credentials
from playground.sources.paste.commands import Command, commands_in
from playground.sources.paste.scan import Scan
from playground.sources.protocols.update import Fields, at, fields_of, first, items_of
from playground.sources.server.whole_request import ROUTES, Protocol, WholeRequest, protocol_of_route
from playground.validation import parse_json

_LOOKS_LIKE_ONE = re.compile(
    r"""[\s\ufeff]*(?:```\w*\s*)?(?:[$>]\s*)?"""
    r"""(?:curl(?:\.exe)?\s(?:.*\s)?(?:-[sSNvikLf]{0,6}d|--data|--json)|\{.*["'](?:messages|input)\\?["']\s*:)""",
    re.DOTALL,
)
_ROUTE = re.compile(rf"""(?:{"|".join(ROUTES.values())})(?=[/?\s"'\\]|$)""")
# What a client's own log keeps beside the body.
_NOT_SENT = ("extra_body", "extra_headers", "extra_query", "api_base", "base_url", "timeout")
_BLOCKS_OF_MESSAGES = ("tool_use", "tool_result", "thinking", "redacted_thinking")


class PastedRequest(NamedTuple):
    line: int
    request: WholeRequest


def looks_like_request(text: str) -> bool:
    """And not like a question, which may begin with JSON too."""
    return bool(_LOOKS_LIKE_ONE.match(text))


def requests_in(paste: str, protocol: Protocol | None = None) -> list[PastedRequest]:
    """`protocol` is for a request that names no route. Failing both, its fields tell."""
    text = re.sub(r"\r\n?", "\n", paste.lstrip("\ufeff"))
    commands = list(commands_in(text))
    if any(command.body for command in commands):
        found = [PastedRequest(command.line, each) for command in commands for each in _sent_by(command, protocol)]
    else:  # a command may still name the route of a here-document
        protocol = next(filter(None, (_protocol_named(command.rest) for command in commands)), protocol)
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


def _sent_by(command: Command, protocol: Protocol | None) -> Iterator[WholeRequest]:
    if command.variable:
        raise ValueError(f"The command's body uses the shell's variable {command.variable}. Put in its value.")
    if command.body:
        yield from _inside(parse_json(command.body, "The command's body"), _protocol_named(command.rest) or protocol)


def _protocol_named(text: str) -> Protocol | None:
    route = _ROUTE.search(text)
    return protocol_of_route(route[0]) if route else None


def _inside(value: object, protocol: Protocol | None, depth: int = 0) -> Iterator[WholeRequest]:
    if isinstance(value, str) and value.startswith("{"):
        value = [data.value for data in Scan(value) if not data.damage]
    fields = fields_of(value)
    if _can_be_sent(fields):
        body = {name: field for name, field in fields.items() if name not in _NOT_SENT}
        body = json.loads(json.dumps(without_credentials(body | fields_of(fields.get("extra_body"))), default=str))
        yield WholeRequest(protocol or _protocol_of(body), body)
    elif depth < limits.NESTING_DEPTH:
        protocol = _protocol_named(str(first(fields, "route", "path", "url"))) or protocol
        for inner in [field for name, field in fields.items() if name != "response"] or items_of(value):
            yield from _inside(inner, protocol, depth + 1)


def _can_be_sent(fields: Fields) -> bool:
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
