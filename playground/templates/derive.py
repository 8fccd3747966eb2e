"""Derives a format from a chat template, by comparing its renderings with and without a thought."""

import re
from dataclasses import replace
from typing import NamedTuple

from pydantic import ValidationError

from playground import limits
from playground.parsing.calls.syntax import CallSyntax
from playground.parsing.format import Format, ToolMarkers
from playground.parsing.registry import sound_formats, turns
from playground.templates.conversations import (
    ANSWER,
    CALL_THOUGHT,
    NEXT_QUESTION,
    THOUGHT,
    TIDE,
    Dialect,
    ThoughtPlace,
)
from playground.templates.diff import TAG, common_length, pieces_of
from playground.templates.study import Study

DERIVED = "derived"
_SHORTEST_OPENER = 3  # a shorter one would turn up in ordinary answers
_LONGEST_CALL = 2_000  # characters; the sample call is only a name and two short arguments
_AROUND_JSON = re.compile(r"(?P<opener>[^{]*?)\s*(?:\[\s*)?\{.*\}(?:\s*\])?\s*(?P<closer>.*)", re.DOTALL)


class Block(NamedTuple):
    """The markers of a thought, and those that follow it before the answer."""

    opener: str  # empty where the thought begins with the turn
    closer: str
    answer_openers: tuple[str, ...] = ()


class TurnEnding(NamedTuple):
    wrappers: tuple[str, ...]
    end_of_turn: str


def find_block(study: Study) -> Block | None:
    """Returns the markers around the template's thoughts, or None if it shows no sign of a thought."""
    return _written_block(study) if study.thought_places else _mentioned_block(study)


def dialect_with_thoughts(study: Study) -> Dialect:
    """Returns a dialect whose thoughts reach the template: inline in the content, if it reads no reasoning field."""
    block = None if study.thought_places else find_block(study)
    if block is None:
        return study.dialect
    return replace(study.dialect, thought_place=ThoughtPlace("inline", block.opener, block.closer))


def _written_block(study: Study) -> Block | None:
    dialect = study.dialect
    head, has_thought, rest = study.after_question(dialect.answered()).partition(THOUGHT)
    to_answer = rest.partition(ANSWER)[0]
    call_turn = study.after_question(dialect.called(TIDE)) or study.after_question(dialect.with_results(TIDE))
    call_head, _, rest = call_turn.partition(CALL_THOUGHT)
    to_call = rest.partition(TIDE.name)[0] if TIDE.mark in rest else ""
    lead = _lead_of_answer(study)
    if has_thought:
        # A closer follows the thought whether an answer or a call comes next, and a bare answer does not have it.
        closer = _first_marker(_shared_start([to_answer, to_call or to_answer])) or _first_marker(to_answer)
        closer = closer.removesuffix(lead).strip() or closer
        before_answer = to_answer.partition(closer)[2] if closer else ""
    else:
        head = call_head
        first_tag = TAG.match(to_call.lstrip())
        closer = first_tag[0] if first_tag else _first_marker(to_call)
        before_answer = "" if closer in lead else lead
    if not closer:
        return None
    opener = _beyond_header(study, head) or _beyond_header(study, _prompt(study, True)) or _last_tag(head)
    return Block(opener, closer, _markers_in(before_answer))


def _mentioned_block(study: Study) -> Block | None:
    """Finds the markers of a template that renders no thought.

    The clues are the empty block that turns thinking off, an opener in the prompt, and the marker at which the template
    cuts earlier turns.
    """
    on = _prompt(study, True)
    off = _prompt(study, False)
    opener = _beyond_header(study, on)
    empty_block = _tags_or_lines(_beyond_header(study, off)) if on != off else []
    closer = study.cuts_content_at or (empty_block[-1] if empty_block and empty_block[-1] != opener else "")
    known = (format.closers[0] for format in sound_formats() if opener in format.openers)
    closer = closer or next(known, "")
    if not closer:
        return None
    opener = opener.partition(closer)[0].strip()
    if not opener and len(empty_block) > 1:
        opener = empty_block[0]
    twin = closer.replace("/", "", 1)
    if twin != closer and (not opener or twin in opener):
        opener = twin
    return Block(opener, closer)


def _prompt(study: Study, thinking: bool) -> str:
    """Returns the prompt from the end of the user's turn, skipping any word that a switch added, such as `/nothink`."""
    prompt = study.after_question(replace(study.dialect, keywords=study.keywords_for(thinking)).question())
    first_tag = TAG.match(study.after_question(study.dialect.answered()))
    return prompt[max(prompt.find(first_tag[0]), 0) :] if first_tag else prompt


def _before_bare_answers(study: Study) -> list[str]:
    chats = [study.dialect.answered(thought=""), study.dialect.asked_again(thought="")]
    written = [study.after_question(chat) for chat in chats]
    return [text.partition(ANSWER)[0] for text in written if ANSWER in text]


def _beyond_header(study: Study, head: str) -> str:
    """What `head` has after the part with which every turn of the model begins."""
    others = [_prompt(study, True), _prompt(study, False), *_before_bare_answers(study)]
    header = _shared_start([head, *filter(None, others)])
    return head[len(header) :].strip()


def _lead_of_answer(study: Study) -> str:
    """What opens an answer that has no thought before it."""
    return next((_beyond_header(study, head) for head in _before_bare_answers(study)), "")


def _last_tag(head: str) -> str:
    """Returns the tag that ends `head`, unless it is a turn's header. It finds an opener that every turn has."""
    last = "".join(pieces_of(head.rstrip())[-1:])
    is_header = any(last in opener for opener in turns().assistant_openers)
    return last if TAG.fullmatch(last) and not is_header else ""


def find_ending(study: Study) -> TurnEnding:
    """What follows an answer: the markers that wrap it, and then the one that ends the turn."""
    last = study.after_question(study.dialect.answered()).partition(ANSWER)[2]
    earlier = study.after_question(study.dialect.asked_again()).partition(ANSWER)[2].partition(NEXT_QUESTION)[0]
    known = [end for end in (*turns().end_of_turn, *study.template.end_of_turn) if end in last]
    if known:
        end = min(known, key=last.index)
        return TurnEnding(_markers_in(last.partition(end)[0]), end)
    closing = _shared_start([last, earlier]).strip() or last.strip()
    if not closing:  # the next turn's header ends this one
        first = "".join(pieces_of(earlier.lstrip())[:1])
        return TurnEnding((), first if TAG.fullmatch(first) else "")
    end = _tags_or_lines(closing)[-1]
    return TurnEnding(_markers_in(closing.removesuffix(end)), end)


def derive_format(study: Study, syntax: CallSyntax | None) -> Format | None:
    """Returns the template's format, or None if it has no usable markers. `syntax` is its call syntax, if known."""
    block = find_block(study)
    if block is None:
        return None
    ending = find_ending(study)
    tool = _tool_markers(study, syntax, block, ending)
    taken = {block.opener, block.closer, ending.end_of_turn, tool.opener if tool else ""}
    answer_openers = [marker for marker in dict.fromkeys(block.answer_openers) if marker not in taken]
    taken.update(answer_openers)
    wrappers = list(ending.wrappers)
    ends = [ending.end_of_turn]
    after_call = _after_call(study, tool, ending)
    if after_call and wrappers and wrappers[-1].endswith(after_call):  # both kinds of turn end with it
        wrappers[-1:] = [wrappers[-1].removesuffix(after_call), after_call]
    elif TAG.fullmatch(after_call) and after_call not in taken:
        ends.append(after_call)
    wrappers = [marker for marker in dict.fromkeys(wrappers) if marker and marker not in taken]
    ends = [end for end in ends if end not in ("", block.closer, *wrappers, *turns().end_of_turn)]
    prompt = study.after_question(study.plain.question())
    is_closed = block.closer in prompt.rpartition(block.opener)[2] if block.opener else block.closer in prompt
    try:
        return Format(
            name=DERIVED,
            openers=(block.opener,) if block.opener else (),
            closers=(block.closer,),
            answer_openers=tuple(answer_openers),
            wrappers=tuple(wrappers),
            tools=(tool,) if tool else (),
            end_of_turn=tuple(ends),
            start="open" if block.opener in prompt and not is_closed else "silent",
            always_thinks=not block.opener,
            switch=study.switch,
            way_out=_way_out(study),
        )
    except ValidationError:
        return None


def _after_call(study: Study, tool: ToolMarkers | None, ending: TurnEnding) -> str:
    """What stands between a call's closer and the end of its turn."""
    turn = study.after_question(study.dialect.called(TIDE)).partition(TIDE.mark)[2]
    rest = turn.partition(tool.closer)[2] if tool and tool.closer else ""
    return (rest.partition(ending.end_of_turn)[0] if ending.end_of_turn else rest).strip()


def _way_out(study: Study) -> str | None:
    """All that the template writes between a thought and its answer, with its newlines."""
    return study.after_question(study.dialect.answered()).partition(THOUGHT)[2].partition(ANSWER)[0] or None


def _tool_markers(study: Study, syntax: CallSyntax | None, block: Block, ending: TurnEnding) -> ToolMarkers | None:
    """Returns the markers around a call: those of a known `syntax`, or else those around the rendered sample call."""
    if syntax and syntax.opener:
        return ToolMarkers(opener=syntax.opener, closer=syntax.closer, ends_with_arguments=syntax.closer is None)
    turn = study.after_question(study.dialect.called(TIDE))
    before_call = turn.partition(TIDE.name)[0]  # a closer may be the header of every message too
    call = turn[before_call.rfind(block.closer) :].removeprefix(block.closer)
    if block.closer not in before_call:
        call = _beyond_header(study, turn)
    for marker in (*block.answer_openers, *ending.wrappers):
        call = call.lstrip().removeprefix(marker)
    if ending.end_of_turn:
        call = call.partition(ending.end_of_turn)[0]
    if TIDE.mark not in call or len(call) > _LONGEST_CALL:
        return None
    found = _AROUND_JSON.fullmatch(call.strip())
    tags = TAG.findall(call)
    if found and found["opener"] and TIDE.name not in found["opener"]:
        opener = found["opener"]
        closer = found["closer"]
    elif len(tags) > 1 and call.strip().startswith(tags[0]) and call.strip().endswith(tags[-1]):
        opener = tags[0].partition(TIDE.name)[0].rstrip("\"' ")  # as in <function name="get_tide">
        closer = tags[-1]
    else:
        return None
    if opener == closer or len(opener) < _SHORTEST_OPENER or max(len(opener), len(closer)) > limits.MARKER_CHARACTERS:
        return None
    return ToolMarkers(opener=opener, closer=closer or None, ends_with_arguments=not closer)


def _shared_start(texts: list[str]) -> str:
    """Returns the texts' common prefix.

    Unless it is one of the texts whole, it never ends inside a tag or a word, or between the two as in `<|open|>think`.
    """
    shortest = min(texts, key=len)
    if all(text.startswith(shortest) for text in texts):
        return shortest
    pieces = pieces_of(shortest)
    length = min(common_length(pieces, pieces_of(text)) for text in texts)
    is_word_next = all("".join(pieces_of(text)[length : length + 1]).isalnum() for text in texts)
    if length and is_word_next and TAG.fullmatch(pieces[length - 1]):
        length -= 1
    return "".join(pieces[:length])


def _markers_in(gap: str) -> tuple[str, ...]:
    """Returns each line of `gap` as one marker. Adjacent tags stay together, since a marker may be several tokens."""
    return tuple(line.strip() for line in gap.splitlines() if line.strip())


def _first_marker(gap: str) -> str:
    return next(iter(_markers_in(gap)), "")


def _tags_or_lines(text: str) -> list[str]:
    """Returns the text's tags if it holds nothing else, and otherwise its lines."""
    return list(_markers_in(text)) if TAG.sub("", text).strip() else TAG.findall(text)
