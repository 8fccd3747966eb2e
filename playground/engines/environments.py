"""Which engines this user has, and where. Only the command line adds to the list."""

import json
import sys
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

from playground.cache import cache_home
from playground.files import write_text
from playground.parsing.calls.syntax import CallSyntax
from playground.parsing.format import Format

TITLES = {"vllm": "vLLM", "sglang": "SGLang", "transformers": "transformers"}
INSTALLABLE = ("vllm", "sglang")
NO_PARSER = "none"  # before the + of a tool parser that runs alone
_SETUP = "reasoning-playground engines install"


@dataclass(frozen=True)
class Environment:
    engine: str
    tag: str  # what follows `@` in a lane's name: a release's version, or the user's label
    python: str
    checkout: str | None = None
    own: bool = False  # the user's own environment or checkout, which may change at any time
    version: str = field(default="", compare=False)
    names: list[str] = field(default_factory=list, compare=False)
    tool_names: list[str] = field(default_factory=list, compare=False)

    @property
    def title(self) -> str:
        return f"{TITLES[self.engine]} {self.version}" + (f" ({self.tag})" if self.own else "")

    @property
    def lanes(self) -> list[str]:
        pattern = lane_name(self, "{}")
        return [pattern.format(name) for name in sorted(self.names)]

    @property
    def summary(self) -> dict[str, object]:
        return {
            "engine": self.engine,
            "version": self.version,
            "tag": self.tag,
            "lanes": self.lanes,
            "tool_parsers": sorted(self.tool_names),
        }

    @property
    def record(self) -> Path:
        return home() / f"{self.engine}@{self.tag}.json"

    def save(self) -> None:
        write_text(self.record, json.dumps(asdict(self)))


def home() -> Path:
    return cache_home() / "engines"


@cache
def _transformers() -> Environment:
    from playground.engines.drivers import transformers_driver as driver

    return Environment("transformers", driver.version(), sys.executable, version=driver.version(), names=driver.names())


def environments_of(engine: str) -> list[Environment]:
    """An engine's environments: releases, newest install first, then the user's own. The first is the default."""
    if engine == "transformers":
        return [_transformers()]
    records = sorted(home().glob(f"{engine}@*.json"), key=lambda path: -path.stat().st_mtime_ns)
    return sorted(filter(None, map(_read_record, records)), key=lambda environment: environment.own)


def _read_record(path: Path) -> Environment | None:
    """Read an environment's record, or None if it is damaged.

    It then counts as not installed, and can be reinstalled.
    """
    try:
        return Environment(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def find_environment(engine: str, tag: str) -> Environment | None:
    return next((environment for environment in environments_of(engine) if tag.lower() in ("", environment.tag)), None)


def all_environments() -> list[Environment]:
    return [environment for engine in TITLES for environment in environments_of(engine)]


def lane_name(environment: Environment, parser: str) -> str:
    tag = "" if environment == environments_of(environment.engine)[0] else f"@{environment.tag}"
    return f"{environment.engine}:{parser}{tag}"


def engine_parser_names() -> list[str]:
    """Every engine lane that is available. Starts no worker."""
    return [lane for environment in all_environments() for lane in environment.lanes]


def engine_lanes(format: Format, syntax: CallSyntax | None = None) -> list[str]:
    """Each installed engine's lane for a format's models, with its tool parser for `syntax` if it has one."""
    lanes = []
    for found in all_environments():
        names = {"vllm": format.vllm, "sglang": format.sglang, "transformers": (format.name,)}[found.engine]
        parser = next((name for name in names[:1] if name in found.names), None)
        if tool_parsers := syntax and syntax.tool_parsers(found.engine):
            parser = f"{parser or NO_PARSER}+{tool_parsers[0]}"
        lanes += [lane_name(found, parser)] if parser else []
    return lanes


def engine_hint() -> str | None:
    """How to add the engines that are missing."""
    missing = [engine for engine in INSTALLABLE if not environments_of(engine)]
    if not missing:
        return None
    commands = " and ".join(f"`{_SETUP} {engine}`" for engine in missing)
    return f"To add the parsers of {' and '.join(TITLES[engine] for engine in missing)} as lanes, run {commands}."


def how_to_add(engine: str, tag: str) -> str:
    if not tag:
        return f"{TITLES[engine]} is not installed. Run `{_SETUP} {engine}`."
    if engine not in INSTALLABLE:
        return f"The transformers lanes use the app's own version. Leave out @{tag:.40}."
    option = f"--version {tag:.40}" if tag[0].isdigit() else f"--python PATH --label {tag:.40}"
    return f"{TITLES[engine]} has no environment named {tag:.40}. Run `{_SETUP} {engine} {option}`."
