"""Splits a text that holds both a prompt and its output, as `generate()` returns them."""

import re
from bisect import bisect_left
from functools import cache
from itertools import accumulate

from playground.parsing.registry import turns
from playground.sources.suggest import markers_in_use
from playground.trace import Trace, TraceBuilder, text_of

_START_OR_PADDING = re.compile(r"<[|｜][^<>\s]{1,40}[|｜]>|<(?:s|bos|pad|unk|seed:bos|BOS_TOKEN)>|\[gMASK\]|\]~!b\[")
# What is left of the turns' openers where special tokens were skipped.
_BARE_FIRST_TURN = re.compile(r"(?:system|user)\n")
_TAIL_CHARACTERS = 100  # enough for an assistant's opener and an empty block
_BARE_TURN = re.compile(r"\n(?:assistant|model)\n")


def split_off_prompt(trace: Trace) -> None:
    """Move what stands before the last assistant's turn to the prompt. A prompt that the user gave is kept."""
    text = None if trace.server else trace.text
    if not text or any(unread.certain for unread in trace.output.unread):
        return
    tokens = trace.tokens
    given = trace.prompt.text or ""
    start = len(given) if given and text.startswith(given) and _opens_a_prompt(given) else _output_start(text)
    if not start:
        return
    is_only_prompt = not markers_in_use().sub("", text[start:]).strip()  # a template may open or close the block
    if is_only_prompt:
        start = len(text)
        TraceBuilder(trace).set_coverage(only_prompt=True, start_seen=True, end_seen=True, gaps=[])
    elif gaps := trace.coverage.gaps:
        TraceBuilder(trace).set_coverage(gaps=[gap - start for gap in gaps if gap >= start])
    prompt = text[:start]
    prompt_tokens = None
    if tokens:
        edge = bisect_left([0, *accumulate(len(token.text) for token in tokens)], start)
        TraceBuilder(trace).set_output(tokens=tokens[edge:])
        prompt = text_of(tokens[:edge])
        prompt_tokens = None if trace.output.retokenised else tokens[:edge]
    if trace.output.untokenised_text is not None:
        TraceBuilder(trace).set_output(untokenised_text=text[len(prompt) :])
    if given in ("", prompt):
        TraceBuilder(trace).set_prompt(text=prompt, tokens=prompt_tokens or trace.prompt.tokens)
    TraceBuilder(trace).remark("only a prompt" if is_only_prompt else "the prompt split off")
    TraceBuilder(trace).set_output(unread=[])


def _opens_a_prompt(text: str) -> bool:
    """Whether the text begins as a prompt does, with a turn opener or a start token. Outputs do not begin so."""
    text = text.lstrip()
    if turn := _turn_openers().match(text):
        return turn.lastgroup == "other" or not markers_in_use().match(text)
    return bool(_BARE_FIRST_TURN.match(text) or (_START_OR_PADDING.match(text) and not markers_in_use().match(text)))


def _output_start(text: str) -> int | None:
    """Returns where the output starts, or None if the text holds no prompt.

    That is after the first assistant opener that follows the last turn of anyone else. A later opener would be wrong
    for Harmony, where each message of the output has one.
    """
    if not _opens_a_prompt(text):
        return len(text) if _ends_as_a_prompt(text) else None
    start = None
    after_other = True
    for turn in _turn_openers().finditer(text):
        if turn.lastgroup == "assistant" and after_other:
            start = turn.end()
        after_other = turn.lastgroup == "other"
    bare = [turn.end() for turn in _BARE_TURN.finditer(text)] if _has_bare_turns(text.lstrip()) else []
    if after_other and _turn_openers().search(text):
        return len(text)  # the assistant's turn is still to come
    return start or max(bare, default=None)


def _ends_as_a_prompt(text: str) -> bool:
    """Whether the text ends with an empty assistant turn, as a prompt does even if its start was not copied."""
    tail = text[-_TAIL_CHARACTERS:]
    if "<" not in tail:  # as in most outputs, and quick to tell
        return False
    last = max(_turn_openers().finditer(tail), key=re.Match.end, default=None)
    if last is None or last.lastgroup != "assistant" or markers_in_use().sub("", tail[last.end() :]).strip():
        return False
    has_user = any(turn.lastgroup == "other" for turn in _turn_openers().finditer(text))
    return has_user and not markers_in_use().match(text.lstrip())


def _has_bare_turns(text: str) -> bool:
    return bool(_BARE_FIRST_TURN.match(text)) and "\nuser\n" in f"\n{text}"


@cache
def _turn_openers() -> re.Pattern[str]:
    assistant, other = ("|".join(map(re.escape, each)) for each in (turns().assistant_openers, turns().other_openers))
    return re.compile(rf"(?P<assistant>(?:{assistant})\n{{0,2}})|(?P<other>{other})")
