"""What a template makes of a training row, which a trainer renders whole and as it stands."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from playground.templates.conversations import ThoughtPlace
from playground.templates.derive import Block, find_block, find_ending
from playground.templates.sandbox import Chat, ChatMessage, JinjaTemplate
from playground.templates.study import REASONING_FIELDS, Study, study_of

# These marks go around each thought, with its number. They are plain letters, which no template escapes.
_BEGINS = "zqthoughtbegins{}zq"
_ENDS = "zqthoughtends{}zq"
_MARK = re.compile(r"zqthought(begins|ends)(\d+)zq")
_USUAL_BLOCK = Block("<think>", "</think>")
_MARKER_RUN_CHARACTERS = 400


class Training(NamedTuple):
    """Says that a trace is a turn of a training row, and how to render that row. It is pickled for the workers."""

    template: JinjaTemplate
    ends_row: bool = True  # whether it is the last turn, with which the row is rendered once
    messages: Sequence[ChatMessage] = ()  # the whole row as it is stored, where that is a conversation
    keywords: Mapping[str, Any] | None = None  # the row's own `chat_template_kwargs`

    @property
    def study(self) -> Study:
        return study_of(self.template)


class RowThought(NamedTuple):
    turn: int  # among the assistant's, from 1
    place: ThoughtPlace


@dataclass(frozen=True)
class RenderedRow:
    turns: int
    lost: list[RowThought]
    doubled: dict[str, int]  # each marker that comes twice in a row, and the first turn where it does
    in_answer: list[RowThought]  # thoughts between markers that are not this template's


def render_row(study: Study, chat: Chat, row_block: Block | None) -> RenderedRow:
    """Renders a training row and reports what became of its thoughts. `row_block` has the markers that the row uses.

    Raises `TemplateRaised` if the template does.
    """
    own_block = find_block(study)
    blocks = [block for block in dict.fromkeys([own_block, row_block, _USUAL_BLOCK]) if block]
    marker = _ThoughtMarker(study, blocks)
    text = study.template.render(replace(chat, messages=[marker.marked(message) for message in chat.messages]))
    edges = {(found[1], int(found[2])): found for found in _MARK.finditer(text)}
    lost = []
    doubled: dict[str, int] = {}
    in_answer = []
    for number, thought in enumerate(marker.thoughts):
        begin = edges.get(("begins", number))
        end = edges.get(("ends", number))
        if not (begin and end):
            lost.append(thought)
        elif own_block and thought.place.kind == "inline" and not _is_same_marker(thought.place.closer, own_block):
            in_answer.append(thought)
        elif twice := _doubled_around(text, begin.start(), end.end(), own_block):
            doubled.setdefault(twice, thought.turn)
    doubled |= _doubled_end(study, chat, text)
    # A row may hold one thought in two places, of which the template rightly reads one.
    kept_turns = {thought.turn for thought in set(marker.thoughts) - set(lost)}
    return RenderedRow(marker.turns, [each for each in lost if each.turn not in kept_turns], doubled, in_answer)


def _is_same_marker(closer: str, block: Block) -> bool:
    return closer in block.closer or block.closer in closer


class _ThoughtMarker:
    """Puts unique marks around each thought of a row, since a thought's own text may occur in the row twice."""

    def __init__(self, study: Study, blocks: list[Block]) -> None:
        self._blocks = blocks
        own_fields = [place.name for place in study.thought_places if place.kind == "field"]
        self._fields = list(dict.fromkeys([*own_fields, *REASONING_FIELDS]))
        self.thoughts: list[RowThought] = []
        self.turns = 0

    def marked(self, message: ChatMessage) -> ChatMessage:
        if message.get("role") != "assistant":
            return message
        self.turns += 1
        marked = dict(message)
        for name in self._fields:
            if isinstance(message.get(name), str):
                marked[name] = self._around(message[name], ThoughtPlace("field", name))
        content = message.get("content")
        if isinstance(content, str):
            marked["content"] = self._inline(content)
        elif isinstance(content, list):
            marked["content"] = [self._part(part) if isinstance(part, dict) else part for part in content]
        return marked

    def _part(self, part: dict[str, Any]) -> dict[str, Any]:
        kind = part.get("type")
        if kind in REASONING_FIELDS:
            key = kind if kind in part else "text"
            if isinstance(part.get(key), str):
                return part | {key: self._around(part[key], ThoughtPlace("part", kind))}
        return part | {"text": self._inline(part["text"])} if isinstance(part.get("text"), str) else part

    def _inline(self, content: str) -> str:
        for opener, closer, _ in self._blocks:
            thought, found, answer = content.partition(closer)
            is_quoted = thought.endswith("`") or (opener and thought.lstrip().find(opener) > 0)
            if found and not is_quoted:
                return self._around(thought, ThoughtPlace("inline", opener, closer)) + closer + answer
        return content

    def _around(self, thought: str, place: ThoughtPlace) -> str:
        """Returns the thought with marks around its words, inside any reasoning markers that it has."""
        words = thought.strip()
        for opener, closer, _ in self._blocks:
            words = words.removeprefix(opener).removesuffix(closer).strip()
        if not words:
            return thought
        number = len(self.thoughts)
        self.thoughts.append(RowThought(self.turns, place))
        before, _, after = thought.rpartition(words)
        return f"{before}{_BEGINS.format(number)}{words}{_ENDS.format(number)}{after}"


def _doubled_around(text: str, start: int, end: int, block: Block | None) -> str | None:
    """Returns a marker that stands next to a thought beyond its one opener and one closer, or None."""
    if block is None:
        return None
    before = text[max(start - _MARKER_RUN_CHARACTERS, 0) : start].rstrip().removesuffix(block.opener).rstrip()
    after = text[end : end + _MARKER_RUN_CHARACTERS].lstrip().removeprefix(block.closer).lstrip()
    markers = filter(None, (block.opener, block.closer))
    return next((marker for marker in markers if before.endswith(marker) or after.startswith(marker)), None)


def _doubled_end(study: Study, chat: Chat, text: str) -> Mapping[str, int]:
    end = find_ending(study).end_of_turn
    replies: Sequence[object] = [each.get("content") for each in chat.messages if each.get("role") == "assistant"]
    for turn, reply in enumerate(replies if end else (), 1):
        if isinstance(reply, str) and reply.rstrip().endswith(end):
            return {end: turn} if re.search(rf"{re.escape(end)}\s*{re.escape(end)}", text) else {}
    return {}
