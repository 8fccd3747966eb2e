"""Errors whose cause we know. They are data, in signatures.toml, and are matched by their letters alone."""

import re
import string
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

import tomli
from pydantic import BaseModel, ConfigDict, Field

from playground.sources.failures.cleaning import cleaned

Fault = Literal["client", "setup", "server", "template", "model", "model or parser", "unclear"]

_GAP_LETTERS = 160  # the most that `...` stands for
_SHORT_GAP_LETTERS = 40  # the most that `~` stands for
_SEARCHED_CHARACTERS = 100_000
_AS_WRITTEN = re.compile(r" & `([^`]+)`")
_LETTER = re.compile("[A-Za-z]")
_NOT_LETTERS = bytes(byte for byte in range(128) if chr(byte) not in string.ascii_letters)


class Signature(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    source: str = Field(alias="from")
    code: str
    fault: Fault
    cause: str
    fix: str
    words: tuple[str, ...] = ()  # wordings that only this error has
    in_errors: tuple[str, ...] = ()  # wordings that count only in text that is known to be an error
    engine: str | None = None  # set where only one engine says this
    remedy: Literal["unparsed output", "whole response"] | None = None  # a step that is worded for each engine


class Recognised(NamedTuple):
    signature: Signature
    text: str  # the error, cleaned
    places: list[tuple[int, int]]  # of each part of the wording, in that text


class _Wording(NamedTuple):
    signature: Signature
    anchor: str  # letters that every match has, so that most patterns are never compiled or run
    parts: list[str]  # patterns, which must all match
    as_written: list[str]  # texts that the error must also have, punctuation included


@cache
def signatures() -> list[Signature]:
    entries = tomli.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    choices = {name: f"({'|'.join(phrases)})" for name, phrases in entries.pop("phrases").items()}
    for entry in entries.values():
        entry["in_errors"] = [wording.format_map(choices) for wording in entry.get("in_errors", ())]
    return [Signature(name=name, **entry) for name, entry in entries.items()]


def recognise(text: str, is_error: bool = True) -> Recognised | None:
    """Returns the first signature that matches, or None. Unless `is_error`, wordings in `in_errors` do not count."""
    text = _ends_of(cleaned(text))
    letters = text.encode("ascii", "ignore").translate(None, _NOT_LETTERS).lower().decode()
    for signature, anchor, parts, as_written in _wordings(is_error):
        matches = _all_of(parts, letters) if anchor in letters else []
        if matches and all(written in text for written in as_written):
            return Recognised(signature, text, [_place_of(match, text) for match in matches])
    return None


def signature_of(error: str | None) -> Signature | None:
    known = recognise(error) if error else None
    return known.signature if known else None


def _ends_of(text: str) -> str:
    """Shortens a very long error to its start and its end, which hold the first cause and the final message."""
    half = _SEARCHED_CHARACTERS // 2
    return text if len(text) <= _SEARCHED_CHARACTERS else f"{text[:half]}\n{text[-half:]}"


def _all_of(parts: list[str], letters: str) -> list[re.Match[str]]:
    matches = []
    for part in parts:
        match = re.search(part, letters)
        if match is None:
            return []
        matches.append(match)
    return matches


def _place_of(match: re.Match[str], text: str) -> tuple[int, int]:
    """Converts a match in the letters-only string to its range in `text`."""
    letters = list(islice(_LETTER.finditer(text), match.start(), match.end()))
    return letters[0].start(), letters[-1].end()


@cache
def _wordings(is_error: bool) -> list[_Wording]:
    wordings = []
    for signature in signatures():
        for words in signature.words + signature.in_errors if is_error else signature.words:
            wordings.append(_wording(signature, words))
    return wordings


def _wording(signature: Signature, words: str) -> _Wording:
    squeezed = re.sub(r"[^a-z(|)&…~]", "", _AS_WRITTEN.sub("", words).lower().replace("...", "…"))
    anchor = max(re.split(r"\([^)]*\)|[&…~]", squeezed), key=len)
    pattern = squeezed.replace("…", f".{{0,{_GAP_LETTERS}}}?").replace("~", f".{{0,{_SHORT_GAP_LETTERS}}}?")
    return _Wording(signature, anchor, pattern.split("&"), _AS_WRITTEN.findall(words))
