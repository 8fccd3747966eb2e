"""Finds the requests in a paste: JSON, `curl`, raw HTTP, Python or log rows. Only the route of a URL is used."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from playground import limits
from playground.errors import InputError
from playground.parsing.calls.tools import checked_tools
from playground.sources.door import open_input
from playground.sources.paste.commands import Command, commands_in
from playground.sources.paste.scan import Scan
from playground.sources.protocols.update import Fields, at, fields_of, first, items_of
from playground.sources.redaction import without_credentials
from playground.sources.server.python_call import PythonCall, python_calls
from playground.sources.server.whole_request import ROUTES, Protocol, WholeRequest, protocol_of_route
from playground.validation import parse_json

# Matches an object's key in JSON, Python or JavaScript. Text looks like a request if it has both a payload key, such as
# `messages`, and a setting key, such as `model`.
_KEY = r"""[{{(,]\s{{0,200}}\\?["']?(?:{})\\?["']?\s{{0,9}}[:=]"""
_PAYLOAD = re.compile(_KEY.format("messages|inputs?|prompt|contents|input_ids|text"))
_SETTING = re.compile(_KEY.format("model|role|parts|stream|temperature|max_\\w*tokens|n_predict|sampling_params"))
_OPENS_WITH_PAYLOAD = re.compile(
    r"""[\s\ufeff]*(?:```\w*\s*)?\{.*["'](?:messages|inputs?|prompt|contents)\\?["']\s*:""", re.DOTALL
)
_CURL = re.compile(
    r"""[\s\ufeff]*(?:```\w*\s*)?(?:[$>]\s*)?curl(?:\.exe)?\s(?:.*\s)?(?:-[sSNvikLf]{0,6}d|--data|--json)""", re.DOTALL
)
_REQUEST_LINE = re.compile(r"^[ \t>\ufeff]{0,9}POST[ \t]+((?:https?:/)?/\S*)", re.MULTILINE)
_CLIENT_CALL = re.compile(r"\.(?:completions|responses|messages)\.(?:create|parse|stream)\(\s*(?:\w+\s*=|\{|\*\*)")
_OTHER_ROUTE = re.compile(r"(?<!chat)/(?:completions?|(?:api/)?generate|embeddings?|api/embed)(?![\w/])")
_SENDABLE = "chat completions, `/v1/responses`, `/v1/messages` and Ollama's `/api/chat`"
_ROUTE = re.compile(rf"""(?:{"|".join(ROUTES.values())})(?=[/?\s"'\\]|$)""")
# Fields that a client logs along with the body, but does not send as part of it.
_NOT_SENT = ("extra_body", "extra_headers", "extra_query", "api_base", "base_url", "timeout")
_BLOCKS_OF_MESSAGES = ("tool_use", "tool_result", "thinking", "redacted_thinking")


class PastedRequest(NamedTuple):
    line: int
    request: WholeRequest


def looks_like_request(text: str) -> bool:
    """Whether the text looks like an API request, even a broken one, and so should not be sent as a question."""
    if _OPENS_WITH_PAYLOAD.match(text) or _CURL.match(text) or _REQUEST_LINE.search(text) or _CLIENT_CALL.search(text):
        return True
    return bool(_PAYLOAD.search(text) and _SETTING.search(text))


def requests_in(paste: str, protocol: Protocol | None = None) -> list[PastedRequest]:
    """Returns the requests in a paste, or raises `InputError` if it has none.

    A request's protocol comes from its route, or else from `protocol`, or else is guessed from its fields.
    """
    text = re.sub(r"\r\n?", "\n", open_input(paste).text.lstrip("\ufeff"))
    commands = list(commands_in(text))
    has_bodies = any(command.body for command in commands)
    is_json = text.lstrip().startswith(("{", "["))
    calls = [] if has_bodies or is_json else python_calls(text)
    if has_bodies:
        found = [PastedRequest(command.line, each) for command in commands for each in _sent_by(command, protocol)]
    elif calls:
        found = [PastedRequest(call.line, each) for call in calls for each in _made_by(call, protocol)]
    elif _CLIENT_CALL.search(text) and not is_json:
        raise InputError("This call cannot be read. Give it as Python with nothing around it, or give its JSON body.")
    else:  # a command may still name the route of a here-document
        addresses = [*(command.rest for command in commands), *_REQUEST_LINE.findall(text)]
        protocol = next(filter(None, map(_protocol_addressed, addresses)), protocol)
        whole = (data for data in Scan(text) if not data.damage)
        found = [PastedRequest(data.line, each) for data in whole for each in _inside(data.value, protocol)]
    if not found:
        if text.lstrip().startswith("{"):
            parse_json(text, "The request")
        raise InputError(
            f"There is no request here that can be sent. Those of {_SENDABLE} can, with `messages` or `input`: "
            "as JSON, a curl command, raw HTTP, a Python call or a row of a log."
        )
    return found


def tools_in(text: str, name: str) -> list[dict[str, Any]]:
    """Returns the tools in `text`: a list of tools, one tool, or a pasted request. Errors call the input `name`."""
    try:
        return checked_tools(parse_json(text, name), name)
    except InputError:
        if not looks_like_request(text) or text.lstrip().startswith("["):
            raise
    tools = requests_in(text)[0].request.body.get("tools")
    if not tools:
        raise InputError(f"{name} holds a request with no tools.")
    return checked_tools(tools, name)


def _sent_by(command: Command, protocol: Protocol | None) -> Iterator[WholeRequest]:
    if command.variable:
        raise InputError(f"The command's body uses the shell's variable {command.variable}. Put in its value.")
    if command.body:
        body = parse_json(command.body, "The command's body")
        yield from _inside(body, _protocol_addressed(command.rest) or protocol)


def _made_by(call: PythonCall, protocol: Protocol | None) -> Iterator[WholeRequest]:
    """Yields the requests that a Python call makes. OpenAI's and Anthropic's method names give the route."""
    body = call.body
    named = _protocol_addressed(call.target) or _protocol_addressed("/" + call.target.replace(".", "/") + "/")
    if call.target == "chat" or call.target.endswith(".chat"):  # Ollama's client, which streams only when asked to
        named = "ollama"
        body = {"stream": False} | body
    elif call.target.endswith(".stream"):
        body = body | {"stream": True}
    return _inside(body, named or protocol)


def _protocol_addressed(address: str) -> Protocol | None:
    """Returns the protocol of the route in `address`, if any. Raises for a route we cannot send, as `/embeddings`."""
    protocol = _protocol_named(address)
    if protocol:
        return protocol
    if other := _OTHER_ROUTE.search(address):
        raise InputError(f"This request is for `{other[0]}`. Only those of {_SENDABLE} can be sent.")
    return None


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
