"""Two renderings side by side, token by token."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

Cutter = Callable[[str], list[str]]  # from a text to the texts of its tokens

# A tag in any kind of brackets, such as <|im_end|>, [THINK], ◁think▷ or 【思考】.
TAG = re.compile(r"<[^<>\n]{1,60}>|\[[^\[\]\s\"'{}]{1,60}\]|[◁【〈《「『〔⟦⟨«‹][^\s]{1,60}?[▷】〉》」』〕⟧⟩»›]")
_PIECE = re.compile(rf"{TAG.pattern}|\w+|\n+|[^\S\n]+|.")
# difflib takes quadratic time. Past this many tokens, all between the common start and end shows as one change.
_MOST_ALIGNED = 3_000


def pieces_of(text: str) -> list[str]:
    """Tags, words and spaces, which stand in for tokens where there is no tokenizer."""
    return _PIECE.findall(text)


def common_length(first: Sequence[str], second: Sequence[str]) -> int:
    differing = (place for place, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(first), len(second)))


class TokenRun(NamedTuple):
    kind: Literal["same", "removed", "added"]
    tokens: list[str]


@dataclass(frozen=True)
class TokenDiff:
    before: str  # what each side is, in words
    after: str
    runs: list[TokenRun]


def token_diff(before: tuple[str, str], after: tuple[str, str], cut: Cutter = pieces_of) -> TokenDiff:
    """Returns the diff of two texts, by token. Each side is a (title, text) pair."""
    old = cut(before[1])
    new = cut(after[1])
    start = common_length(old, new)
    end = common_length(old[start:][::-1], new[start:][::-1])
    runs = [
        TokenRun("same", old[:start]),
        *_aligned(old[start : len(old) - end], new[start : len(new) - end]),
        TokenRun("same", old[len(old) - end :]),
    ]
    return TokenDiff(before[0], after[0], [run for run in runs if run.tokens])


def _aligned(old: list[str], new: list[str]) -> list[TokenRun]:
    if max(len(old), len(new)) > _MOST_ALIGNED:
        return [TokenRun("removed", old), TokenRun("added", new)]
    runs = []
    old_at = 0
    new_at = 0
    for old_start, new_start, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
        shared = old[old_start : old_start + size]
        if size and not "".join(shared).strip():
            continue  # matching only spaces would break one change into many
        runs += [TokenRun("removed", old[old_at:old_start]), TokenRun("added", new[new_at:new_start])]
        runs.append(TokenRun("same", shared))
        old_at = old_start + size
        new_at = new_start + size
    return runs
