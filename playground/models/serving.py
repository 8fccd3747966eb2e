"""The syntax in which a model writes tool calls, which decides the tool parser that serves it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from playground.models.profile import Profile
from playground.parsing.calls.decode import syntax_in
from playground.parsing.calls.syntax import CallSyntax, call_syntaxes, syntaxes_of
from playground.parsing.calls.tools import as_chat_tools
from playground.parsing.calls.write import write_calls
from playground.parsing.format import Format
from playground.parsing.reader import read_with
from playground.trace import Output, Trace

_QUESTION = "When is high tide?"
_NAME = "get_tide"
_ARGUMENTS = {"port": "Oban"}
_TOOLS = as_chat_tools(
    {_NAME: {"type": "object", "properties": {"port": {"type": "string", "description": "A port."}}}}
)
_TOOLS[0]["function"]["description"] = "Tide times."


def syntax_of(profile: Profile, format: Format) -> CallSyntax | None:
    """The one in which the template writes a call, or failing that, the format's own whose opener the model has."""
    own = syntaxes_of(format.name)
    for turn in _rendered_calls(profile):
        shown = [syntax for syntax in (*own, *call_syntaxes()) if _shows(syntax, turn)]
        # Some differ only in their newlines, and yet have tool parsers of their own.
        exact = (syntax for syntax in shown if write_calls(syntax, [(_NAME, _ARGUMENTS)]) in turn)
        if found := next(exact, None) or next(filter(None, (_read(turn, format, syntax) for syntax in shown)), None):
            return found
    known = profile.template or "\n".join(profile.vocabulary.added_tokens)
    shown = [syntax for syntax in own if syntax.header or _shows(syntax, known)]
    return next(iter(shown or (own[-1:] if profile.template is None else ())), None)


def _shows(syntax: CallSyntax, text: str) -> bool:
    return syntax.opener is not None and syntax.opener in text


def _read(turn: str, format: Format, syntax: CallSyntax) -> CallSyntax | None:
    """The syntax of the call after that one's opener. Reasoning is left aside, since the template may open a block."""
    calls = read_with(syntax.added_to(Format(name=format.name)), Trace(output=Output(untokenised_text=turn))).calls
    return (
        syntax_in(calls) if [(each.call.name, each.call.arguments) for each in calls] == [(_NAME, _ARGUMENTS)] else None
    )


def _rendered_calls(profile: Profile) -> Iterator[str]:
    """Some templates take arguments as an object, and some as a string of JSON."""
    for arguments in _ARGUMENTS, json.dumps(_ARGUMENTS):
        call = {"id": "call00000", "type": "function", "function": {"name": _NAME, "arguments": arguments}}
        messages: list[dict[str, Any]] = [
            {"role": "user", "content": _QUESTION},
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "call00000", "name": _NAME, "content": "At noon."},
        ]
        with suppress(ValueError):
            yield profile.render(messages, None, _TOOLS).partition(_QUESTION)[2]
