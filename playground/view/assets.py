"""Loads the viewer's code and the examples: from inside the package in a wheel, or beside it in a checkout."""

import json
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent / "assets"


def read_asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")


def script_json(value: object) -> str:
    """JSON that cannot end the script element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


@cache
def viewer_module(entry: str) -> str:
    """A JavaScript expression that loads the viewer from memory, and gives a promise of the module `entry`."""
    root = ASSETS / "viewer"
    scripts = sorted(root.rglob("*.js"))
    modules = {path.relative_to(root).as_posix(): path.read_text(encoding="utf-8") for path in scripts}
    styles = "\n".join(path.read_text(encoding="utf-8") for path in sorted(root.rglob("*.css")))
    return _loading(modules, styles, entry)


def dom_module() -> str:
    """Like `viewer_module`, but loads only `dom.js`, for a component outside the viewer."""
    return _loading({"dom.js": read_asset("viewer/dom.js")}, "", "dom.js")


def _loading(modules: dict[str, str], styles: str, entry: str) -> str:
    arguments = ", ".join(map(script_json, (modules, styles, entry)))
    return f"(() => {{ {read_asset('load.js')}\nreturn load({arguments}); }})()"
