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
    """Maps each family's title to the prefixes of its formats' names."""
    return dict(json.loads((DATA / "families.json").read_bytes()))


def _family_of(format: Format | None) -> str:
    return next(
        (title for title, stems in _families().items() if format and format.name.startswith(tuple(stems))), _OTHERS
    )


def parser_groups() -> list[Json]:
    """Every parser, grouped by model family, for the page's menu.

    The menu lists only a group's `formats` or its `usual` parser, while its search covers all `names`. In `names`, our
    formats come first, then their aliases, then the engines' parsers.
    """
    formats = [format.name for format in builtin_formats()]
    spellings = set(map(normalise, formats))
    aliases = [name for name in parser_names() if normalise(name) not in spellings]
    families: dict[str, list[str]] = {title: [] for title in (*_families(), _OTHERS)}
    for name in (*formats, *aliases, *_engine_names()):
        families[_family_of(find_parser(name, Trace()).format)].append(name)

    groups: list[Json] = []
    for title, names in families.items():
        own = [name for name in names if name in formats]
        usual = None if title == _OTHERS else own[0]
        groups.append({"label": title, "names": names, "formats": own, "usual": usual})
    groups[-1]["hint"] = engine_hint()
    return groups


def _engine_names() -> list[str]:
    """Each installed engine's reasoning parsers, alone and with each tool parser that goes with them."""
    names = set(engine_parser_names())
    for format in builtin_formats():
        for syntax in syntaxes_of(format.name):
            names.update(lane for lane in engine_lanes(format, syntax) if ":none+" not in lane)
    return sorted(names)


def fitting_parsers(trace: Trace, lanes: Iterable[Lane]) -> Json:
    """The parsers that suit this trace: its family, the names to list first, and each engine's matching parser."""
    format = builtin_format(trace.parser) if trace.parser and is_builtin(trace.parser) else None
    names = [NATIVE] if trace.server else []
    if format is None or not format.reasoning_markers:
        return {"family": None, "names": names, "engines": []}
    syntax = syntax_in([call for lane in lanes for call in lane.calls[:1]])
    engines = engine_lanes(format, syntax) if trace.text else []
    titled = [(TITLES[lane.partition(":")[0]], lane) for lane in engines if "@" not in lane]
    return {"family": _family_of(format), "names": [*names, format.name, *engines], "engines": titled}
