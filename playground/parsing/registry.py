"""The built-in formats, and the names that lead to them."""

import difflib
import json
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from playground.errors import InputError
from playground.parsing.format import Format

DATA = Path(__file__).parent / "data"
# Fields that tie a built-in format to engines and models. `extends` does not inherit them.
ENGINE_FIELDS = {"vllm", "sglang", "architectures", "signs"}
# Engine parsers that read their patterns from a tokenizer, and so have no format, each with the lane to use instead.
_ENGINE_ONLY = {"hf": "vllm:hf", "response_template": "sglang:response_template"}


class Turns(NamedTuple):
    """Tokens that frame a turn. They belong to models, not to parsers."""

    assistant_openers: list[str]
    other_openers: list[str]
    assistant_labels: list[str]  # plain words, which count only in a template with no known opener
    end_of_turn: list[str]


@cache
def turns() -> Turns:
    return Turns(**json.loads((DATA / "turns.json").read_bytes()))


def normalise(name: str) -> str:
    return name.strip().lower().replace("-", "_")


@cache
def _entries() -> dict[str, dict[str, Any]]:
    """Each format's data by canonical name, with `extends` filled in from an earlier entry."""
    entries: dict[str, dict[str, Any]] = {}
    for entry in json.loads((DATA / "formats.json").read_bytes()):
        base = entries[entry.pop("extends")] if "extends" in entry else {}
        entries[entry["name"]] = {key: value for key, value in base.items() if key not in ENGINE_FIELDS} | entry
    return entries


@cache
def _canonical_names() -> dict[str, str]:
    """Map every name and alias to a canonical name.

    An alias goes to the first format that lists it, unless it is a format's own name.
    """
    names: dict[str, str] = {}
    for engine in ("vllm", "sglang"):
        for name, entry in _entries().items():
            for alias in map(normalise, entry.get(engine, ())):
                names.setdefault(alias, name)
                if f"{alias}@{engine}" not in names or alias == normalise(name):
                    names[f"{alias}@{engine}"] = name
    return names | {normalise(name): name for name in _entries()}


@cache
def _format(name: str) -> Format:
    return Format.model_validate(_entries()[name])


def builtin_formats() -> list[Format]:
    return [_format(name) for name in _entries()]


@cache
def sound_formats() -> list[Format]:
    """The built-in formats, except those that exist to demonstrate a fault."""
    return [format for format in builtin_formats() if not format.known_fault]


def parser_names() -> list[str]:
    """Every built-in parser's canonical name, and its aliases."""
    aliases = {alias for entry in _entries().values() for alias in (*entry.get("vllm", ()), *entry.get("sglang", ()))}
    return sorted(aliases | set(_entries()))


def is_builtin(name: str) -> bool:
    return normalise(name) in _canonical_names()


@lru_cache(maxsize=256)
def builtin_format(name: str) -> Format:
    if canonical := _canonical_names().get(normalise(name)):
        return _format(canonical)
    if lane := _ENGINE_ONLY.get(normalise(name).partition("@")[0]):
        raise InputError(f"That parser reads patterns from a tokenizer, so only its engine runs it. Use {lane}.")
    near = difflib.get_close_matches(name[:64].strip().lower(), parser_names(), n=3, cutoff=0.5)
    advice = f"Did you mean {' or '.join(near)}?" if near else "parser_names() lists the known ones."
    raise InputError(f"Unknown parser {name!r:.80}. {advice}")


@lru_cache(maxsize=256)
def meaning_note(format: Format) -> str | None:
    """A note on which engine's meaning this format has, if vLLM and SGLang use its name for different formats."""
    bare, _, engine = normalise(format.name).partition("@")
    names = _canonical_names()
    in_vllm = names.get(f"{bare}@vllm")
    in_sglang = names.get(f"{bare}@sglang")
    if not in_vllm or not in_sglang or in_vllm == in_sglang:
        return None
    if engine:
        return f"This is SGLang's meaning of the name; {in_vllm} takes vLLM's."
    return f"This is vLLM's meaning of the name; {bare}@sglang takes SGLang's."
