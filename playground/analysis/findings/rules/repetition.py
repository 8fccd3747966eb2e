"""An output that repeats itself."""

import re
from collections.abc import Iterator

from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.fixes import SAMPLING
from playground.analysis.findings.marker_search import in_code
from playground.analysis.findings.rule import rule
from playground.analysis.quoting import code
from playground.analysis.thought.loops import (
    Loop,
    final_circle,
    final_counter,
    final_loops,
    inner_loops,
    short_final_loop,
)
from playground.parsing.lane import Span
from playground.parsing.registry import turns

_PLACES = {"reasoning": "reasoning", "answer": "answer", "tool_call": "tool call"}
_SPECIAL_REPEATS = 6
_LONGEST_TOKEN = 40
_LAST_LINE = 120
_SHORT_COPY = 200
# Matches a sign that the copy stops though the loop goes on: dots, or a remark such as "(repeats forever)".
_AND_SO_ON = re.compile(
    r"(?:(?:\.\.\.+|…+)\s*)?(?:(?:[(\[（]|\.\.\.|…)(?P<remark>[^\n]{0,40}"
    r"(?:repeat|forever|infinite|indefinite|endless|loop|and so on|continues|重复)[^\n]{0,60})|\.\.\.|…)\Z",
    re.IGNORECASE,
)
# Matches a run of reserved tokens, such as <unused12>, which no model was trained to write.
_RESERVED_TOKEN = r"<(?:unused|\|reserved_(?:special_token_)?|SPECIAL_)\d+\|?>\s?"
# The first is written out, since a pattern that begins with a group is tried at every character.
_RESERVED_TOKENS = re.compile(rf"{_RESERVED_TOKEN}(?:{_RESERVED_TOKEN}){{2,}}")
_ADVICE = (
    "More tokens would only make it longer. Sample as the model's card says: greedy decoding and a low temperature "
    "cause most loops."
)
_BROKEN_WEIGHTS = " One token over and over more often means broken numbers: try another quantisation or dtype."


@rule("loops", needs={"output"})
def loop(seen: Evidence) -> Finding | None:
    found = _marker_loop(seen) or _final_loop(seen) or _loop_in_a_short_copy(seen)
    span, repeated = found or next(_inner_loops(seen), (None, None))
    if span is None or repeated is None:
        return None
    what = f"{'counts on from' if repeated.counts else 'repeats'} {code(repeated.unit.strip() or repeated.unit)}"
    how_often = f"{repeated.repeats:,} times" if found else "for a long stretch"
    may_be_meant = bool(found) and _may_be_asked_for(seen, span, repeated)
    then = "never gets out" if found else "then goes on"
    if may_be_meant:
        then = "may have been asked to"
    message = f"The {_PLACES.get(span.role, 'output')} {what} {how_often}, and {then}."
    is_one_token = len(repeated.unit) == 1 or repeated.has_special_token
    fix = seen.fixes.advise(_ADVICE + _BROKEN_WEIGHTS if is_one_token else _ADVICE, SAMPLING)
    return seen.finding("loop", message, fix, repeated, warn=bool(found) and not may_be_meant)


def _may_be_asked_for(seen: Evidence, span: Span, loop: Loop) -> bool:
    """Whether the user may have asked for the repetition: in an answer that ended normally, or a count from 0 or 1."""
    if span.role != "answer" or seen.trace.ending.finish_reason == "length":
        return False
    if loop.counts:
        return (
            not loop.has_words and seen.text.startswith(("0", "1,", "1 ", "1\n"), loop.start) and loop.repeats <= 1_000
        )
    return _has_ended(seen, span) and not loop.has_special_token and _could_be_ordered(loop)


def _could_be_ordered(loop: Loop) -> bool:
    if loop.has_words:
        return loop.repeats <= 100
    return loop.unit.isdigit() and loop.repeats <= 1_000


def _has_ended(seen: Evidence, span: Span) -> bool:
    is_over = seen.trace.ending.finish_reason in ("stop", "tool_calls") or bool(seen.boundaries("end_of_turn"))
    return is_over and span.role != "reasoning"


def _marker_loop(seen: Evidence) -> tuple[Span, Loop] | None:
    """Finds a final loop made of markers, which lie in no pane and so are missed by `_final_loop`."""
    if len(seen.lane.spans) < _SPECIAL_REPEATS:
        return None
    last = seen.boundaries("opener", "closer", "tool_opener")[-_SPECIAL_REPEATS:]
    for each in final_loops(seen.text, 0, len(seen.text)) if len(last) == _SPECIAL_REPEATS else ():
        if each.start <= last[0].start and each.repeats >= _SPECIAL_REPEATS:
            return Span("marker", each.start, each.end, ""), each
    return None


def _final_loop(seen: Evidence) -> tuple[Span, Loop] | None:
    """Finds a loop that ends the output. If the model ended its answer itself, only a longer loop counts."""
    span = _last_written(seen)
    if span is None:
        return None
    has_ended = _has_ended(seen, span)
    is_cut = seen.trace.ending.finish_reason == "length" or span.role == "reasoning"
    loops = [*final_loops(seen.text, span.start, span.end)]
    counter = None if has_ended else final_counter(seen.text, span.start, span.end)
    if counter:
        loops.append(counter)
    # A slice of a stream may end anywhere, so a repetition at its end is weaker evidence.
    is_slice = "end" in seen.unseen and "stream" in seen.subjects
    for each in loops:
        is_all = each.start <= span.start + 2 and "start" not in seen.unseen
        if each.has_special_token:
            is_fault = each.repeats >= _SPECIAL_REPEATS and not _is_padding(seen, each)
        elif has_ended and each.has_words:
            is_fault = _is_long(each)
        else:
            is_fault = _is_endless(each, is_suspect=(is_cut or is_all) and not is_slice)
        if is_fault or _fills_a_copy(seen, span, each):
            return span, each
    return None


def _last_written(seen: Evidence) -> Span | None:
    for span in reversed(seen.lane.spans):
        if span.role in _PLACES and not seen.text[span.start : span.end].isspace():
            return span
    return None


def _fills_a_copy(seen: Evidence, span: Span, loop: Loop) -> bool:
    """Whether bare text ends in a long run of one sign, or is little but one sentence, three times over."""
    if "finish" not in seen.unseen or seen.trace.server or span.role != "answer" or loop.is_layout or loop.counts:
        return False
    if not any(map(str.isalnum, loop.unit)):
        return loop.repeats >= 25
    return loop.has_words and len(loop.unit) >= 30 and loop.end - loop.start >= 0.75 * len(seen.text)


def _loop_in_a_short_copy(seen: Evidence) -> tuple[Span, Loop] | None:
    """Finds a loop of which only a few repeats were pasted, either alone or before a mark such as "..."."""
    text = seen.text.rstrip()
    mark = _AND_SO_ON.search(text[-_LAST_LINE:]) if text.endswith(("..", "…", ")", "]", "）")) else None
    if "stream" in seen.subjects or not (mark or (len(text) <= _SHORT_COPY and "finish" in seen.unseen)):
        return None
    span = next((span for span in reversed(seen.lane.spans) if span.role in _PLACES), None)
    if span is None:
        return None
    end = len(text[: len(text) - len(mark[0])].rstrip()) if mark else len(text)
    found = short_final_loop(text, span.start, end)
    if found is None or found.is_layout or _is_padding(seen, found):
        return None
    is_all = found.start <= span.start + len(found.unit)
    if mark and mark["remark"]:
        is_fault = found.repeats >= 3 or (found.has_words and found.size >= 30)
    elif found.has_special_token:
        is_fault = found.repeats >= 3 and bool(mark or is_all)
    elif mark and found.has_words and len(found.unit) >= 15:
        is_fault = found.repeats >= 3
    else:
        has_digit = any(map(str.isdigit, found.unit))
        is_fault = is_all and found.repeats >= 8 and found.size >= 16 and not has_digit
    return (span, found) if is_fault else None


@rule("loops", needs={"output"}, explained_by={"loop"})
def circling(seen: Evidence) -> Finding | None:
    """The same few sentences, in no fixed order. An output that ended by itself got out of them."""
    if "finish" not in seen.unseen and seen.trace.ending.finish_reason != "length":
        return None
    span = next((span for span in reversed(seen.lane.spans) if span.role in ("reasoning", "answer")), None)
    found = span and final_circle(seen.text, span.start, span.end)
    if not span or not found or in_code(seen.text, found.start):
        return None
    message = f"The {span.role} ends going round a few sentences, and says {code(found.unit)} {found.repeats} times."
    return seen.finding("loop", message, seen.fixes.advise(_ADVICE, SAMPLING), found, warn=True)


@rule("loops", needs={"output"}, explained_by={"loop"})
def reserved_tokens(seen: Evidence) -> Finding | None:
    text = seen.text
    split = seen.lane.split
    found = _RESERVED_TOKENS.search(text) if ">" in split.answer or ">" in split.reasoning else None
    if found is None or in_code(text, found.start()):
        return None
    message = f"The output has a run of tokens that no model was trained to write: {code(found[0].strip())}."
    fix = "That most often means broken numbers: try another quantisation or dtype, and the model's own template."
    return seen.finding("loop", message, fix, Span("answer", *found.span(), ""), warn=True)


def _is_padding(seen: Evidence, loop: Loop) -> bool:
    """Whether the loop is the padding that follows the end of turn in a batch's row."""
    before = seen.text[max(loop.start - _LONGEST_TOKEN, 0) : loop.start + _LONGEST_TOKEN]
    is_after_end = any(token in before for token in (*turns().end_of_turn, "</s>", "<eos>"))
    return is_after_end and loop.has_special_token and seen.chat is None


def _inner_loops(seen: Evidence) -> Iterator[tuple[Span, Loop]]:
    for span in seen.lane.spans:
        if span.role not in _PLACES:
            continue
        for each in inner_loops(seen.text, span.start, span.end):
            if _is_long(each) and not _is_padding(seen, each):
                yield span, each


def _is_long(loop: Loop) -> bool:
    return loop.repeats >= 5 and loop.size >= 800 and not loop.is_layout


def _is_endless(loop: Loop, is_suspect: bool) -> bool:
    """Whether a loop is too long to be deliberate. The thresholds are lower if the output `is_suspect`."""
    if loop.is_layout:
        return loop.size >= (2_000 if loop.is_row or "|" in loop.unit or not is_suspect else 300)
    if loop.counts:
        if loop.has_words:
            return loop.repeats >= 12 and (is_suspect or loop.repeats >= 30 or loop.size >= 3_000)
        return loop.repeats >= (50 if is_suspect else 100)
    if loop.has_words:
        stammers = loop.repeats >= 8 and "\n" not in loop.unit and loop.size >= (40 if is_suspect else 100)
        return stammers or (loop.repeats >= 4 and loop.size >= (100 if is_suspect else 300))
    # Ollama ends an output at the thirtieth repeat of a token.
    return loop.size >= (30 if is_suspect and not any(map(str.isdigit, loop.unit)) else 256)
