"""A pane's text as Markdown blocks. A finished block is rendered once; the unfinished tail is shown as text."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from playground.view.text.json_text import JsonFound, find_json
from playground.view.text.markdown import render

_LONGEST_BLOCK = 3_000
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,}|\$\$\s*$|\\\[\s*$)")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class PaneBlock(NamedTuple):
    text: str
    html: str | Literal[False] | None  # None: show as plain text. False: not rendered until it comes into sight.


class Fold(NamedTuple):
    """The repeats of a loop after its first copy, as a range of a pane's characters or blocks."""

    start: int
    end: int
    repeats: int


class PaneBlocks:
    def __init__(self, room: int | None = None, known: Mapping[str, str] | None = None) -> None:
        """Only the first `room` characters are rendered. Later blocks get HTML only if `known` has it, by text."""
        self.finished: list[PaneBlock] = []
        self._room = room
        self._known = known or {}
        self._text = ""  # the complete lines of the current block
        self._line = ""
        self._fence = ""  # the opening fence of the code or maths block that is still open
        self._carried_fence = ""  # a fence left open by the previous block
        self._carried_json = ""  # a prefix that reopens JSON left open by the previous block
        self._after_blank = False

    def extend(self, text: str) -> None:
        for piece in _LINE.findall(text):
            if self._after_blank and not self._line and not piece[0].isspace():
                self._end_block()
            line = self._line + piece
            self._line = ""
            start = 0
            while len(line) - start > _LONGEST_BLOCK:
                cut = line.rfind(" ", start, start + _LONGEST_BLOCK) + 1 or start + _LONGEST_BLOCK
                self._text += line[start:cut]
                self._end_block()
                start = cut
            if line.endswith("\n"):
                self._add_line(line[start:])
            else:
                self._line = line[start:]

    def cut(self) -> int:
        """Ends the current block, and returns the number of finished blocks."""
        self._text = self._text + self._line
        self._line = ""
        self._end_block()
        return len(self.finished)

    def rows(self, first: int, final: bool) -> list[PaneBlock]:
        tail = self._text + self._line
        return self.finished[first:] + (
            [self._block(tail, self._json_in(tail)) if final else PaneBlock(tail, None)] if tail else []
        )

    def _add_line(self, line: str) -> None:
        self._text += line
        if not self._fence:
            if opener := _FENCE.match(line):
                self._fence = opener[1].strip()
        elif line.rstrip().endswith(self._fence.replace("[", "]")):
            self._fence = ""
        self._after_blank = not self._fence and line.isspace()
        if len(self._text) > _LONGEST_BLOCK:
            self._end_block()

    def _end_block(self) -> None:
        if self._text:
            found = self._json_in(self._text)
            self.finished.append(self._block(self._text, found))
            self._carried_json = found.opening
            self._room = self._room and max(self._room - len(self._text), 0)
        self._text = ""
        self._carried_fence = self._fence
        self._after_blank = False

    def _json_in(self, text: str) -> JsonFound:
        is_fenced = self._carried_fence or any(map(_FENCE.match, text.splitlines()))
        return JsonFound() if is_fenced else find_json(self._carried_json + text)

    def _block(self, text: str, found: JsonFound) -> PaneBlock:
        if found.has_strings:
            return PaneBlock(text, None)
        if self._carried_fence:
            return PaneBlock(text, render(f"{self._carried_fence}\n{text}"))
        return PaneBlock(text, self._known.get(text, False) if self._room == 0 else render(text))

    def fold(self, text: str, folds: Iterable[Fold]) -> list[Fold]:
        """Adds a whole text, giving each fold its own blocks. Returns the folds as ranges of blocks."""
        position = 0
        placed = []
        for start, end, repeats in folds:
            self.extend(text[position:start])
            first = self.cut()
            self.extend(text[start:end])
            placed.append(Fold(first, self.cut(), repeats))
            position = end
        self.extend(text[position:])
        return placed
