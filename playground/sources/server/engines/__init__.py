"""The engines that we know, one to a file. A file here that sets `ENGINE` is found with no other edit."""

import importlib
import pkgutil
from functools import lru_cache

from playground.errors import InputError
from playground.sources.protocols.update import Fields
from playground.sources.server.engine import Engine
from playground.sources.server.engine_kinds import JobEngine
from playground.trace import Trace

UNKNOWN_ENGINE = Engine()


def _find_engines() -> dict[str, Engine]:
    modules = [importlib.import_module(f"{__name__}.{file.name}") for file in pkgutil.iter_modules(__path__)]
    engines: list[Engine] = [module.ENGINE for module in modules]
    return {engine.name: engine for engine in sorted(engines, key=lambda engine: engine.rank)}


ENGINES = _find_engines()
JOB_ENGINES = {name: engine for name, engine in ENGINES.items() if isinstance(engine, JobEngine)}
_JOB_TITLES = [engine.title for engine in JOB_ENGINES.values()]
JOB_ENGINE_TITLES = f"{', '.join(_JOB_TITLES[:-1])} or {_JOB_TITLES[-1]}"
# The order in which engines' signs are tried. A later engine often embeds an earlier one, as Ollama does llama.cpp, and
# so shows the signs of both.
_LAST_FIRST = list(reversed(ENGINES.values()))


def engine_called(name: str | None) -> Engine:
    """Returns the engine with exactly this name, or `UNKNOWN_ENGINE`."""
    return ENGINES.get(name or "", UNKNOWN_ENGINE)


@lru_cache(maxsize=32)
def engine_named(words: str) -> str | None:
    """Returns the longest engine name that `words` begins with, or None. Ignores case, punctuation and digits."""
    if words in ENGINES:
        return words
    names = [name for name in ENGINES if _letters(words).startswith(_letters(name))]
    return max(names, key=lambda name: len(_letters(name)), default=None)


def known_engine(words: str) -> str:
    if name := engine_named(words):
        return name
    raise InputError(f"Unknown engine {words!r:.60}. Choose from {', '.join(ENGINES)}.")


def engine_behind(trace: Trace) -> JobEngine | None:
    """Returns the engine that generated the trace, or None if it is not one that runs jobs."""
    replied = trace.server and trace.server.engine
    for engine in JOB_ENGINES.values():
        if engine.name == replied or engine.runner == trace.provenance.runner:
            return engine
    return None


def engine_of_reply(fields: Fields) -> str | None:
    """Names the engine that sent a completion, or returns None. `fields` merges the reply's and its choice's fields."""
    if fingerprint := fields.get("system_fingerprint"):
        start = str(fingerprint).partition("-")[0]
        for engine in _LAST_FIRST:
            if engine.signs.fingerprint == start:
                return engine.name
    names = fields.keys()
    for engine in _LAST_FIRST:
        if not names.isdisjoint(engine.signs.reply_fields):
            return engine.name
    if fingerprint and fingerprint == fields.get("model"):
        return next((engine.name for engine in _LAST_FIRST if engine.signs.fingerprint_is_model), None)
    return None


def engine_of_response_id(response_id: object) -> str | None:
    for engine in _LAST_FIRST:
        if engine.signs.response_id and engine.signs.response_id.fullmatch(str(response_id)):
            return engine.name
    return None


def engine_of_log(text: str) -> str | None:
    for engine in _LAST_FIRST:
        if engine.signs.log and engine.signs.log.search(text):
            return engine.name
    return None


def _letters(words: str) -> str:
    return "".join(filter(str.isalpha, words.lower()))
