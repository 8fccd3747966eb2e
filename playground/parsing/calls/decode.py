"""From the text between a call's markers to its name and arguments. What does not decode is None, never a guess."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from pydantic_core import from_json

from playground import limits
from playground.parsing.calls.literals import Cursor, CutOff, KeyValue, Stop, as_dict
from playground.parsing.calls.syntax import ARGUMENTS, OBJECT, CallSyntax, Template, call_syntaxes
from playground.parsing.calls.tools import Schemas, Shape, typed
from playground.trace import ToolCall

_BROKEN_CALLS = 64  # after this many broken calls in a section, the rest of it counts as one broken call
_OPTIONAL_NEWLINE = re.compile(r"(?:\r?\n)?")


@dataclass(frozen=True)
class DecodedCall:
    """A call with the details of its decoding. `stops_at` and `arguments` are offsets in the call's own text."""

    call: ToolCall
    syntax: CallSyntax | None  # None: the text begins like no call that we know
    start: int  # in the output, whose text differs from `call.text` if an engine or a server rewrote the call
    end: int
    stops_at: int | None = None
    why: str = ""
    arguments: dict[str, tuple[int, int]] = field(default_factory=dict)
    repeated: str | None = None  # the name of an argument given more than once; its last value is used
    is_cut_off: bool = False  # decoding failed only because the text ended early

    def at(self, start: int, end: int) -> "DecodedCall":
        return replace(self, start=start, end=end)


def syntax_in(calls: Sequence[DecodedCall]) -> CallSyntax | None:
    """The syntax of the first call that is written in a model family's syntax, or None."""
    return next((call.syntax for call in calls if call.syntax in call_syntaxes()), None)


def decode_returned(text: str, name: str | None = None) -> DecodedCall:
    """Decode a call from a server or an engine: `{"name": ..., "arguments": ...}`, or just arguments given `name`."""
    return decode_calls(text, [ARGUMENTS if name else OBJECT], {}, name)[0]


def decode_calls(
    text: str, syntaxes: Sequence[CallSyntax], schemas: Schemas, name: str | None = None, closed: bool = True
) -> list[DecodedCall]:
    """Decode the calls in `text`, with the first syntax that reads all of it, or else the one that reads furthest.

    `name` is the tool's name, where a message's header gave it.
    """
    why = "it begins like no call that we know" if text else "it ends before it has begun"
    unknown = DecodedCall(ToolCall(name, None, text), None, 0, len(text), 0, why, is_cut_off=not text)
    best = [unknown]
    furthest = 0
    for syntax in syntaxes:
        found = list(_Section(text, syntax, schemas, name, closed).calls())
        reach = next((each.start + each.stops_at for each in found if each.stops_at is not None), None)
        if found and reach is None:
            return found
        if found and (reach or 0) > furthest:
            best = found
            furthest = reach or 0
    return best


class _Section:
    """The calls between one pair of markers, read in one syntax."""

    def __init__(self, text: str, syntax: CallSyntax, schemas: Schemas, name: str | None, closed: bool) -> None:
        self._text = text
        self._syntax = syntax
        self._schemas = schemas
        self._closed = closed
        self._given_name = name
        self._name = name
        self._cursor = Cursor(text, quote=syntax.quote)

    def calls(self) -> Iterator[DecodedCall]:
        cursor = self._cursor
        syntax = self._syntax
        broken = 0
        if syntax.bracketed and (not cursor.take("[") or cursor.take("]")):
            return
        while True:
            start = cursor.skip_space()
            try:
                members = self._furthest(start)
                end = cursor.at
                more = self._has_more()
                arguments = _storable(as_dict(members), members[0].start if members else start)
            except Stop as stop:
                broken += 1
                cursor.at = self._next_call(max(stop.at, start + 1)) if broken < _BROKEN_CALLS else len(self._text)
                text = self._text[start : cursor.at].rstrip()
                text = text.removesuffix("]") if syntax.bracketed and stop.at < len(self._text) - 1 else text
                call = ToolCall(self._name, None, text)
                at = min(stop.at - start, len(text))
                yield DecodedCall(
                    call, syntax, start, start + len(text), at, stop.why, is_cut_off=isinstance(stop, CutOff)
                )
                more = not cursor.at_end
            else:
                places = {member.key: (member.start - start, member.end - start) for member in members}
                call = ToolCall(self._name, arguments, self._text[start:end].rstrip())
                repeated = next((each.key for each in members if places[each.key][0] != each.start - start), None)
                yield DecodedCall(call, syntax, start, start + len(call.text), arguments=places, repeated=repeated)
            if not more:
                return

    def _has_more(self) -> bool:
        cursor = self._cursor
        syntax = self._syntax
        if syntax.bracketed:
            separated = cursor.take(",")
            if not cursor.take("]"):
                if separated:
                    return True
                raise cursor.lacks("`,` or `]`")
        elif syntax.between is not None:
            return not cursor.at_end
        if not cursor.at_end:
            raise Stop(cursor.at, "text follows the end of the call")
        return False

    def _next_call(self, at: int) -> int:
        lead = self._syntax.calls[0].lead
        found = self._text.find(lead, at) if lead.startswith(("<", "]")) and self._syntax.between is not None else -1
        return found if found >= 0 else len(self._text)

    def _furthest(self, start: int) -> list[KeyValue]:
        failures = []
        for template in self._syntax.calls:
            self._cursor.at = start
            self._name = self._given_name
            try:
                return self._call(template)
            except Stop as stop:
                failures.append((stop, self._name))
        furthest, self._name = max(failures, key=lambda failure: failure[0].at)
        raise furthest

    def _call(self, template: Template) -> list[KeyValue]:
        cursor = self._cursor
        if not (head := cursor.match(template.head)):
            lead = template.lead
            raise cursor.lacks(f"`{lead}`" if lead and not cursor.take(lead) else "a tool's name and arguments")
        if "name" in head.groupdict() and head.end("name") == len(self._text) and not self._closed:
            raise cursor.lacks("its name is complete")
        self._name = head.groupdict().get("name") or self._name
        if template.body == "object":
            members = self._object()
        elif template.body == "json":
            members = self._json_members()
        elif template.body == "tags":
            members = self._tags(Shape(self._schemas.get(self._name or "")), 0)
        elif template.body == "keywords":
            members = cursor.members("(", "=", cursor.literal)
        else:
            members = cursor.members("{", ":", cursor.literal)
        if template.closer:
            cursor.skip_space()
            if not cursor.match(template.tail):
                raise cursor.lacks(f"`{template.closer}`")
        elif template.body == "tags" and not self._closed and cursor.at_end:  # more tags could have followed
            raise cursor.lacks("its closer")
        if not self._name:
            raise Stop(head.start(), "it names no tool")
        return members

    def _json_members(self) -> list[KeyValue]:
        cursor = self._cursor
        start = cursor.skip_space()
        if not self._text.startswith("{", start):
            raise cursor.lacks("a JSON object")
        cursor.json()  # only to refuse invalid JSON with its cause, since `members` is more lenient
        cursor.at = start
        return cursor.members("{", ":", cursor.json)

    def _object(self) -> list[KeyValue]:
        """Read `{"name": ..., "arguments": ...}` and return the arguments.

        A leading name is kept even if the rest fails.
        """
        cursor = self._cursor
        syntax = self._syntax
        start = self._cursor.skip_space()
        if begun := _leading_name(syntax.name_key, syntax.id_key).match(self._text, start):
            self._name = Cursor(begun[1]).json() or None
        members = {member.key: member for member in self._json_members()}
        name = members.pop(syntax.name_key, None)
        if name is None or not isinstance(name.value, str) or not name.value:
            raise Stop(name.value_start if name else start + 1, f'`"{syntax.name_key}"` should name the tool')
        self._name = name.value
        end = cursor.at
        given = next((members[key] for key in syntax.keys_of_arguments if key in members), None)
        if given is None:
            if other := next((members[key] for key in members if key not in (syntax.id_key, "id", "type")), None):
                raise Stop(other.start, f'`"{syntax.keys_of_arguments[0]}"` should stand here')
            return []
        if isinstance(given.value, str):  # a string of JSON, as in the OpenAI API
            return [KeyValue(key, value, *given[2:]) for key, value in _object_in(given).items()]
        cursor.at = given.value_start
        arguments = self._json_members()
        cursor.at = end
        return arguments

    def _tags(self, shape: Shape, depth: int) -> list[KeyValue]:
        cursor = self._cursor
        members = list[KeyValue]()
        while True:
            start = cursor.skip_space()
            for form in self._syntax.arguments:
                if head := cursor.match(form.head):
                    break
            else:
                return members
            words = head.groupdict()
            value = self._tagged_value(form, words, shape.part(words["key"]), depth)
            members.append(KeyValue(words["key"], value, start, head.end(), cursor.at))

    def _tagged_value(self, form: Template, words: dict[str, str], shape: Shape, depth: int) -> Any:
        cursor = self._cursor
        item_key = self._syntax.item_key
        closer = form.closer.replace("{key}", words["key"])
        if form.before.endswith("\n"):
            cursor.match(_OPTIONAL_NEWLINE)
        start = cursor.at
        may_nest = item_key and depth < limits.NESTING_DEPTH
        children = self._tags(shape, depth + 1) if may_nest else []
        if children:
            cursor.expect(closer)
            is_list = all(child.key == item_key for child in children) and shape.types != {"object"}
            return [child.value for child in children] if is_list else as_dict(children)
        end = self._end_of_value(start, form, closer)
        text = self._text[start:end]
        cursor.at = end + len(closer)
        if form.after.startswith("\n") and text.endswith("\n"):
            text = text[:-1].removesuffix("\r" if self._text[start - 2] == "\r" else "")
        types = shape.types
        if declared := words.get("type") or words.get("is_string"):
            types = {"string"} if declared in ("string", "true") else {"any other"}
        if item_key and not text and types in ({"array"}, {"object"}):
            return [] if "array" in types else {}
        return typed(text, types)

    def _end_of_value(self, start: int, form: Template, closer: str) -> int:
        """The position of the closer that ends the value at `start`.

        Values have no escapes, so they may contain the closer. Nested opener and closer pairs are skipped, and a closer
        followed by another tag or by the end of the text is preferred.
        """
        depth = 0
        opened = None
        for found in _value_edges(form.lead if not self._syntax.item_key else "", closer).finditer(self._text, start):
            if found.lastgroup == "opener":
                if form.head.match(self._text, found.start()):
                    depth += 1
                    opened = opened or found.start()
            elif depth:
                depth -= 1
            elif found.lastgroup == "last":
                return found.start()
        if opened:
            raise Stop(opened, f"`{closer}` should stand here")
        if (first := self._text.find(closer, start)) >= 0:
            return first
        raise CutOff(len(self._text), f"it ends before `{closer}`")


@lru_cache(maxsize=256)
def _value_edges(opener: str, closer: str) -> re.Pattern[str]:
    last = rf"(?P<last>{re.escape(closer)}(?=\s*(?:{re.escape(closer[0])}|\Z)))|(?P<quoted>{re.escape(closer)})"
    return re.compile(f"{last}|(?P<opener>{re.escape(opener)})" if opener else last)


@lru_cache
def _leading_name(name_key: str, id_key: str | None) -> re.Pattern[str]:
    string = r'"[^"\\\x00-\x1f]*(?:\\["\\/][^"\\\x00-\x1f]*)*"'
    return re.compile(rf'\{{\s*(?:"{id_key or "id"}"\s*:\s*{string}\s*,\s*)?"{name_key}"\s*:\s*({string})')


def _object_in(string: KeyValue) -> dict[str, Any]:
    try:
        value = json.loads(string.value)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise Stop(string.value_start, "this string should hold a JSON object")
    return value


def _storable(arguments: dict[str, Any], at: int) -> dict[str, Any]:
    """Return `arguments` if they can be written as JSON and read back. Otherwise raise `Stop`."""
    try:
        from_json(json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode())
    except (ValueError, RecursionError):
        raise Stop(at, "JSON cannot hold these arguments: infinity, half a character or too deep a nesting") from None
    return arguments
