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
# A later engine often has an earlier one's fields or code inside it, as Ollama has llama.cpp's. So it is tried first.
_LAST_FIRST = list(reversed(ENGINES.values()))


def engine_called(name: str | None) -> Engine:
    """By the exact name that a trace holds."""
    return ENGINES.get(name or "", UNKNOWN_ENGINE)


@lru_cache(maxsize=32)
def engine_named(words: str) -> str | None:
    """The engine whose name the words begin with, or the longest such. Case, punctuation and a version are ignored."""
    if words in ENGINES:
        return words
    names = [name for name in ENGINES if _letters(words).startswith(_letters(name))]
    return max(names, key=lambda name: len(_letters(name)), default=None)


def known_engine(words: str) -> str:
    if name := engine_named(words):
        return name
    raise InputError(f"Unknown engine {words!r:.60}. Choose from {', '.join(ENGINES)}.")


def engine_behind(trace: Trace) -> JobEngine | None:
    """That of the server which wrote the trace, if it is one that runs jobs."""
    replied = trace.server and trace.server.engine
    for engine in JOB_ENGINES.values():
        if engine.name == replied or engine.runner == trace.provenance.runner:
            return engine
    return None


def engine_of_reply(fields: Fields) -> str | None:
    """`fields` are those of a chat or text completion, together with those of its choice."""
    if fingerprint := fields.get("system_fingerprint"):
        start = str(fingerprint).partition("-")[0]
        for engine in _LAST_FIRST:
            if engine.signs.fingerprint == start:
                return engine.name
    for engine in _LAST_FIRST:
        if not fields.keys().isdisjoint(engine.signs.reply_fields):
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
