"""The process that runs templates. It is started as a script, and imports nothing of the package.

It reads one JSON job from each line of its input, and writes one JSON reply for each. Templates get what transformers
gives them, since that is what their authors write for.
"""

import json
import signal
import sys
import traceback
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

_LONGEST_LITERAL = 128
_LONGEST_ERROR = 1_000


class Raised(TemplateError):
    """The template's own call of `raise_exception`."""


class GenerationTag(Extension):
    """`{% generation %}` marks the text that a trainer learns from, and changes none of it."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body, lineno=line)


def _raise(message: object) -> NoReturn:
    raise Raised(str(message))


def _to_json(
    value: object, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    """The `tojson` filter. It replaces Jinja's own, which sorts keys and escapes HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


_JINJA = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=[GenerationTag, loopcontrols])
_JINJA.filters["tojson"] = _to_json
_JINJA.globals["raise_exception"] = _raise


@lru_cache(maxsize=8)
def _compiled(text: str) -> Template:
    return _JINJA.from_string(text)


def _render(job: dict[str, Any]) -> dict[str, Any]:
    now = datetime.fromtimestamp(job["time"])
    parts = []
    length = 0
    for part in _compiled(job["template"]).generate({"strftime_now": now.strftime} | job["variables"]):
        parts.append(part)
        length += len(part)
        if length > job["characters"]:
            return {"limit": "characters"}
    return {"text": "".join(parts)}


def _list_words(job: dict[str, Any]) -> dict[str, Any]:
    tree = _JINJA.parse(job["template"])
    values = [node.value for node in tree.find_all(nodes.Const)]
    literals = [value for value in values if isinstance(value, str) and len(value) <= _LONGEST_LITERAL]
    compared: dict[str, list[str]] = defaultdict(list)
    for comparison in tree.find_all(nodes.Compare):
        if isinstance(comparison.expr, nodes.Name):
            strings = [node.value for node in comparison.find_all(nodes.Const) if node.value in literals]
            compared[comparison.expr.name] += strings
    return {
        "variables": [node.name for node in tree.find_all(nodes.Name) if node.ctx == "load"],
        "attributes": [node.attr for node in tree.find_all(nodes.Getattr)],
        "literals": literals,
        "compared": compared,
    }


def _failure(error: Exception) -> dict[str, Any]:
    if isinstance(error, TemplateSyntaxError):
        return {"error": str(error.message)[:_LONGEST_ERROR], "line": error.lineno, "on_purpose": False}
    # Jinja rewrites the traceback, so that these frames have the template's own line numbers.
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<template>"]
    said = str(error) or type(error).__name__
    return {"error": said[:_LONGEST_ERROR], "line": lines[-1] if lines else None, "on_purpose": type(error) is Raised}


def _answer(job: dict[str, Any]) -> dict[str, Any]:
    if sys.platform != "win32":
        # Nothing handles this signal, so it ends the process even in the middle of one huge multiplication.
        signal.setitimer(signal.ITIMER_PROF, job["seconds"])
    try:
        return _render(job) if "variables" in job else _list_words(job)
    except MemoryError:
        return {"limit": "memory"}
    except Exception as error:  # a template is a program, and may raise anything
        return _failure(error)


def _serve(most_bytes: int) -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # macOS refuses this limit
            resource.setrlimit(resource.RLIMIT_AS, (most_bytes, most_bytes))
    for line in sys.stdin.buffer:
        print(json.dumps(_answer(json.loads(line))), flush=True)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
