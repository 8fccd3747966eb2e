"""How each family writes a call. A syntax is data: literal text with placeholders, which both reads and writes."""

import json
import re
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from playground.parsing.format import Format, ToolMarkers
from playground.parsing.registry import DATA, normalise

_WORDS = {
    "name": r"(?P<name>[^\s<>\"'(){}\[\],]{1,256})",
    "key": r"(?P<key>[^\s<>\"/](?:[^<>\"\n]{0,254}[^\s<>\"])?)",
    "id": r"[\w-]{1,64}",
    "type": r"(?P<type>[^<>\"\n]{1,64})",
    "is_string": r"(?P<is_string>true|false)",
}
_PLACEHOLDER = re.compile(rf"\{{({'|'.join(_WORDS)})\}}")
_BODY = re.compile(r"\{(object|json|tags|keywords|braces|value)\}")
# Fields that tie a syntax to models and engines. `extends` does not inherit them.
_OWN_FIELDS = ("formats", "vllm", "sglang")


class Template:
    """Text before and after a body, such as a call's arguments or an argument's value."""

    def __init__(self, text: str) -> None:
        self.before, self.body, self.after = _BODY.split(text)
        self.lead = _PLACEHOLDER.split(self.before)[0].strip()  # the literal text that it begins with
        self.closer = self.after.strip()

    @cached_property
    def head(self) -> re.Pattern[str]:
        # If the head ends with the name, require `<`, `{`, `(` or the end next. Otherwise any word would pass for a
        # name.
        ahead = r"(?=\s*(?:[<{(]|\Z))" if self.before.rstrip().endswith("{name}") else ""
        return re.compile(_pattern(self.before) + ahead)

    @cached_property
    def tail(self) -> re.Pattern[str]:
        return re.compile(_pattern(self.after))

    def fill(self, body: str, **words: str) -> str:
        before, after = (_PLACEHOLDER.sub(lambda found: words[found[1]], part) for part in (self.before, self.after))
        return before + body + after


def _pattern(template: str) -> str:
    """The regular expression for a template. Whitespace between tags and words is optional, since models vary it."""
    parts = re.split(r"(\{\w+\})|\s+|(?<=>)|(?=<)", template)
    return r"\s*".join(
        _WORDS.get(part[1:-1], re.escape(part)) if part[0] == "{" else re.escape(part) for part in parts if part
    )


@dataclass(frozen=True, eq=False)
class CallSyntax:
    """How one model family writes tool calls. docs/calls.md describes the fields."""

    name: str
    title: str
    call: list[str]
    argument: list[str] | None = None
    opener: str | None = None
    header: str | None = None
    closer: str | None = None
    between: str | None = None
    bracketed: bool = False
    parallel: bool = True
    name_key: str = "name"
    arguments_keys: list[str] | None = None
    id_key: str | None = None
    item_key: str | None = None
    quote: str | None = None
    formats: tuple[str, ...] = ()
    vllm: tuple[str, ...] = ()
    sglang: tuple[str, ...] = ()

    @cached_property
    def calls(self) -> list[Template]:
        return [*map(Template, self.call)]

    @cached_property
    def arguments(self) -> list[Template]:
        return [*map(Template, self.argument or ())]

    @property
    def keys_of_arguments(self) -> list[str]:
        return self.arguments_keys or ["arguments"]

    def added_to(self, format: Format) -> Format:
        """The format with this syntax's markers, if it lacks them and can take them."""
        if self.opener is None or format.messages or any(tool.opener == self.opener for tool in format.tools):
            return format
        markers = ToolMarkers(opener=self.opener, closer=self.closer, ends_with_arguments=self.closer is None)
        return format.model_copy(update={"tools": (*format.tools, markers)})

    def tool_parsers(self, engine: str) -> tuple[str, ...]:
        return {"vllm": self.vllm, "sglang": self.sglang}.get(engine, ())


# Generic JSON syntaxes, for calls that servers return and for calls in custom formats.
OBJECT = CallSyntax("object", "JSON", ["{object}"])
OBJECTS = CallSyntax("objects", "a JSON list", ["{object}"], between=", ", bracketed=True)
ARGUMENTS = CallSyntax("arguments", "JSON", ["{json}"])


@cache
def call_syntaxes() -> list[CallSyntax]:
    entries: dict[str, dict[str, Any]] = {}
    for entry in json.loads((DATA / "calls.json").read_bytes()):
        base = entries[entry.pop("extends")] if "extends" in entry else {}
        entries[entry["name"]] = base | entry | {field: tuple(entry.get(field, ())) for field in _OWN_FIELDS}
    return [CallSyntax(**entry) for entry in entries.values()]


def syntaxes_of(format: str) -> list[CallSyntax]:
    """The call syntaxes that the models of a format write."""
    return [syntax for syntax in call_syntaxes() if format.partition("@")[0] in syntax.formats]


@cache
def syntaxes_after(opener: str | None, format: str = "") -> list[CallSyntax]:
    """The syntaxes that can follow `opener`, or follow a message header if `opener` is None.

    The format's own come first. Of syntaxes that differ only in name, formats and engines, the first is kept.
    """
    fitting = [syntax for syntax in call_syntaxes() if syntax.opener == opener]
    own = [syntax for syntax in syntaxes_of(format) if syntax in fitting]
    distinct: dict[str, CallSyntax] = {}
    for syntax in own + fitting if opener else own:
        distinct.setdefault(repr(replace(syntax, name="", formats=(), vllm=(), sglang=())), syntax)
    return list(distinct.values())


def syntax_read_by(engine: str, tool_parser: str) -> CallSyntax | None:
    reading = (s for s in call_syntaxes() if normalise(tool_parser) in map(normalise, s.tool_parsers(engine)))
    return next(reading, None)
