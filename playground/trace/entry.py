"""A trace as its file holds it: one flat entry, with the fields of all its parts side by side."""

from dataclasses import field, fields, make_dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator

from playground.trace.parts import Coverage, Ending, Output, Prompt, Provenance, RecordedRequest, TokenizerFacts
from playground.trace.saved_reply import opened_reply
from playground.trace.server import ServerReply
from playground.trace.settling import Settling

_PARTS = {
    "provenance": Provenance,
    "request": RecordedRequest,
    "prompt": Prompt,
    "output": Output,
    "coverage": Coverage,
    "tokenizer": TokenizerFacts,
    "ending": Ending,
}
# Fields whose key in the file differs from their name.
_SAVED_AS = {
    ("prompt", "text"): "prompt",
    ("prompt", "tokens"): "prompt_tokens",
    ("prompt", "undecoded_ids"): "undecoded_prompt_ids",
    ("tokenizer", "name"): "tokenizer",
    ("tokenizer", "is_stand_in"): "stand_in_vocabulary",
}
# Maps each key of an entry to the part of the trace and the field that it comes from.
_KEYS = {
    _SAVED_AS.get((part, each.name), each.name): (part, each) for part, kind in _PARTS.items() for each in fields(kind)
}

# The flat dataclass that pydantic validates and dumps, so that its errors name the keys as the file has them.
TraceEntry: Any = make_dataclass(
    "TraceEntry",
    [
        *(
            (key, each.type, field(default=each.default, default_factory=each.default_factory))
            for key, (_, each) in _KEYS.items()
        ),
        ("server", Annotated[ServerReply | None, BeforeValidator(opened_reply)], None),
        ("settling", Settling | None, None),
    ],
)


def entry_fields(trace: Any) -> dict[str, Any]:
    """A trace's fields, by their keys in the file."""
    flat = {key: getattr(getattr(trace, part), each.name) for key, (part, each) in _KEYS.items()}
    return flat | {"server": trace.server, "settling": trace.settling}


def parts_of(entry: TraceEntry) -> dict[str, Any]:
    """The arguments that make an entry into a `Trace`."""
    values: dict[str, dict[str, Any]] = {part: {} for part in _PARTS}
    for key, (part, each) in _KEYS.items():
        values[part][each.name] = getattr(entry, key)
    parts = {part: kind(**values[part]) for part, kind in _PARTS.items()}
    return parts | {"server": entry.server, "settling": entry.settling}
