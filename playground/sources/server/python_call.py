"""The request that a pasted Python call would send. The code is parsed, and never run."""

import ast
import re
import textwrap
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from playground.errors import InputError
from playground.sources.protocols.update import Fields

_FENCE = re.compile(r"^[ \t]*```.*$", re.MULTILINE)
_LONGEST = 200_000  # characters, since a syntax tree takes hundreds of times the memory of its source
_PAYLOADS = {"messages", "input", "prompt", "contents"}
# Arguments that may be left out if their value is unknown: a client does not send them, or, as with `model`, we use the
# server's own.
_DISPENSABLE = {"model", "api_key", "api_base", "base_url", "extra_headers", "extra_query", "timeout"}


class PythonCall(NamedTuple):
    line: int
    target: str  # the function's name, or for a plain POST its address
    body: Fields


def python_calls(text: str) -> list[PythonCall]:
    """Returns the API calls in Python source, or [] for other text. Raises `InputError` if a body cannot be known."""
    if len(text) > _LONGEST:
        return []
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as for an unknown escape in a string
            tree = ast.parse(textwrap.dedent(_FENCE.sub("", text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    try:
        return list(_Program(tree).calls())
    except RecursionError:
        raise InputError("The call is nested too deeply to read. Give its JSON body.") from None


class _Program:
    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree
        uses = Counter(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
        # A variable that is set once and read once cannot have been changed in between.
        self._constants: dict[str, ast.expr] = {}
        for node in ast.walk(tree):
            match node:
                case ast.Assign(targets=[ast.Name(name)], value=value) if uses[name] == 2:
                    self._constants[name] = value

    def calls(self) -> Iterator[PythonCall]:
        for node in ast.walk(self._tree):
            if not isinstance(node, ast.Call):
                continue
            function = ast.unparse(node.func)
            keywords = {keyword.arg: keyword.value for keyword in node.keywords}
            if function.endswith(".post") and "json" in keywords:
                address = " ".join(ast.unparse(self._resolved(each)) for each in node.args[:1])
                yield PythonCall(node.lineno, address, self._body(keywords["json"], "json"))
            elif keywords.keys() & _PAYLOADS or (function.endswith(".create") and None in keywords):
                yield PythonCall(node.lineno, function, self._keywords(node))

    def _keywords(self, call: ast.Call) -> Fields:
        body: Fields = {}
        for keyword in call.keywords:
            if keyword.arg is None:
                body |= self._body(keyword.value, f"**{ast.unparse(keyword.value)}")
                continue
            try:
                body[keyword.arg] = self._value(keyword.value, keyword.arg)
            except InputError:
                if keyword.arg not in _DISPENSABLE:
                    raise
        return body

    def _body(self, node: ast.expr, name: str) -> Fields:
        value = self._value(node, name)
        return value if isinstance(value, dict) else {}

    def _value(self, node: ast.expr, name: str) -> object:
        node = self._resolved(node)
        match node:
            case ast.List(items) | ast.Tuple(items):
                return [self._value(item, name) for item in items]
            case ast.Dict(keys, values) if all(isinstance(key, ast.Constant) for key in keys):
                pairs = zip(filter(None, keys), values, strict=True)
                return {str(ast.literal_eval(key)): self._value(value, name) for key, value in pairs}
        try:
            return ast.literal_eval(node)
        except (ValueError, TypeError):
            unknown = ast.unparse(node)[:40]
            raise InputError(f"The call's `{name}` depends on `{unknown}`. Put in its value.") from None

    def _resolved(self, node: ast.expr) -> ast.expr:
        """The expression that a variable was set to. Each is looked up only once, so `a = b; b = a` cannot loop."""
        while isinstance(node, ast.Name) and node.id in self._constants:
            node = self._constants.pop(node.id)
        return node
