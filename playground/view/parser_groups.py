"""The parsers that the page offers: by family, and those that fit the trace on screen."""

import json
from collections.abc import Iterable
from functools import cache

from playground.engines.environments import TITLES, engine_hint, engine_lanes, engine_parser_names
from playground.lanes import find_parser
from playground.parsing.calls.decode import syntax_in
from playground.parsing.calls.syntax import syntaxes_of
from playground.parsing.format import Format
from playground.parsing.lane import Lane
from playground.parsing.native import NATIVE
from playground.parsing.registry import DATA, builtin_format, builtin_formats, is_builtin, normalise, parser_names
from playground.trace import Trace
from playground.view.patches import Json

_OTHERS = "Other models"


@cache
def _families() -> dict[str, list[str]]:
    """Each family's title, and how the names of its formats begin."""
    return dict(json.loads((DATA / "families.json").read_bytes()))


def _family_of(format: Format | None) -> str:
    return next(
        (title for title, stems in _families().items() if format and format.name.startswith(tuple(stems))), _OTHERS
    )


def parser_groups() -> list[Json]:
    """In each family our formats come first, then their other names, then the engines' own code."""
    groups: dict[str, list[str]] = {title: [] for title in (*_families(), _OTHERS)}
    own = {normalise(format.name): format for format in builtin_formats()}
    aliases = [name for name in parser_names() if normalise(name) not in own]
    with_tools = [
        lane for format in own.values() for syntax in syntaxes_of(format.name) for lane in engine_lanes(format, syntax)
    ]
    engines = sorted({*engine_parser_names(), *(lane for lane in with_tools if ":none+" not in lane)})
    for name in (*(format.name for format in own.values()), *aliases, *engines):
        groups[_family_of(find_parser(name, Trace()).format)].append(name)
    found: list[Json] = [{"label": title, "names": names} for title, names in groups.items()]
    return [*found, {"label": "The engines' own code", "names": [], "hint": engine_hint()}]


def fitting_parsers(trace: Trace, lanes: Iterable[Lane]) -> Json:
    """The trace's family, its names to put first, and each engine's lane for it."""
    format = builtin_format(trace.parser) if trace.parser and is_builtin(trace.parser) else None
    names = [NATIVE] * bool(trace.server)
    if format is None or not format.reasoning_markers:
        return {"family": None, "names": names, "engines": []}
    syntax = syntax_in([call for lane in lanes for call in lane.calls[:1]])
    engines = engine_lanes(format, syntax) if trace.text else []
    titled = [(TITLES[lane.partition(":")[0]], lane) for lane in engines if "@" not in lane]
    return {"family": _family_of(format), "names": [*names, format.name, *engines], "engines": titled}
