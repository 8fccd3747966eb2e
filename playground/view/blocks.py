"""A pane's text as Markdown blocks. A finished block is rendered once; the unfinished tail is shown as text."""

import re
from typing import NamedTuple

from playground.view.markdown import render

_LONGEST_BLOCK = 3_000
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,}|\$\$\s*$|\\\[\s*$)")
_JSON_LINE = re.compile(r"""^[ \t]*(\{\s*"|\[\s*["{])""", re.MULTILINE)
_JSON_STRING = re.compile(r"""\s*"([^"\\\n]|\\.)*("\s*|\\?)""")  # whole, or as far as one block holds it
_JSON_END = re.compile(r"""["\]}][ \t\r]*\n\s*\n\Z""")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class Block(NamedTuple):
    text: str
    html: str | None


class Blocks:
    def __init__(self) -> None:
        self.finished: list[Block] = []
        self._text = ""  # the whole lines of the block in hand
        self._line = ""
        self._fence = ""  # the opener of the code or maths that we are inside
        self._carried_fence = ""  # a long fence goes on from the block before
        self._after_blank = False
        self._in_json = False  # it goes on from the block before

    def extend(self, text: str) -> None:
        for piece in _LINE.findall(text):
            if self._after_blank and not self._line and not piece[0].isspace():
                self._end_block()
            line, self._line = self._line + piece, ""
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

    def rows(self, first: int, final: bool) -> list[Block]:
        tail = self._text + self._line
        return self.finished[first:] + ([self._block(tail) if final else Block(tail, None)] if tail else [])

    def _add_line(self, line: str) -> None:
        self._text += line
        if not self._fence:
            self._fence = opener[1].strip() if (opener := _FENCE.match(line)) else ""
        elif line.rstrip().endswith(self._fence.replace("[", "]")):
            self._fence = ""
        self._after_blank = not self._fence and line.isspace()
        if len(self._text) > _LONGEST_BLOCK:
            self._end_block()

    def _end_block(self) -> None:
        if self._text:
            self.finished.append(self._block(self._text))
            self._in_json = self._is_json(self._text) and not _JSON_END.search(self._text)
        self._text, self._carried_fence, self._after_blank = "", self._fence, False

    def _is_json(self, text: str) -> bool:
        """Markdown would eat its backslashes and stars, except inside a code fence."""
        if self._carried_fence or any(map(_FENCE.match, text.splitlines())):
            return False
        return self._in_json or bool(_JSON_LINE.search(text) or _JSON_STRING.fullmatch(text))

    def _block(self, text: str) -> Block:
        if self._is_json(text):
            return Block(text, None)
        return Block(text, render(f"{self._carried_fence}\n{text}" if self._carried_fence else text))


def blocks_of(text: str) -> list[Block]:
    blocks = Blocks()
    blocks.extend(text)
    return blocks.rows(0, final=True)
