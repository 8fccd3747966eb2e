"""The edges of the model's turn: output that runs past its end, and the template's own text in an answer."""

import re
from collections.abc import Callable
from functools import cache

from playground.analysis.findings.call_search import any_sign
from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.marker_search import in_code, is_spoken_of
from playground.analysis.findings.rule import MARKERS, MISREAD, rule
from playground.analysis.findings.tags import ends_of_turn, template_tokens
from playground.analysis.quoting import code
from playground.analysis.thought.loops import SPECIAL_TOKEN
from playground.parsing.lane import Span
from playground.parsing.markers import MarkerSet
from playground.parsing.quick_search import QuickSearch

_TRIED = 8  # tokens, since an answer about templates may show thousands
_LOOKED_AHEAD = 400
_LAST_TOKEN = 40
# A start-of-text token, or the opening quote of a value: what follows is a prompt that someone printed or wrote.
_BEFORE_A_PROMPT = re.compile(r"""(?:<s>|<bos>|<.begin.of.\w+.>|[=:(] ?f?["']{1,3})\s?\Z""")
_NAME_OF_A_TOKEN = re.compile(r"[<|][</|]{0,2}(?:im_(?:end|start)|(?:end|start)_of_turn|eot_id|endoftext)[|>]{1,2}\Z")
# What is left of a role's header where special tokens were skipped.
_BARE_HEADER = re.compile(r"\s*(?P<role>(?:assistant|model)(?=\r?\n)|(?i:assistant):|### Response:)")
_ANY_ROLE = QuickSearch(r"assistant\n|\nmodel\n|\nHuman:|\n### Instruction:")
_BARE_TURNS = re.compile(r"(?<![^\n.!?。])(?P<role>user)\n(?s:.){1,2000}?(?<![^\n.!?。？])(?:assistant|model)\n")
# Matches "assistant" joined to the end of a sentence. After other text it must occur twice, since once it may end a
# name such as "homeassistant".
_GLUED_HEADER = re.compile(
    r"(?:(?<=\w[.!?。！？])|(?<=\S)(?<!home)(?=assistant\n\n(?s:.){1,2000}?\Sassistant\n\n))(?P<role>assistant)\n\n?\S"
)
_LABELLED_TURN = re.compile(r"^(?P<role>Human:|### Instruction:)", re.MULTILINE)
# A dialogue that was asked for begins the answer, or follows a heading or a colon.
_DIALOGUE = re.compile(r"(?:\A|[^.!?。\s]\s+)(?:Human:|### Instruction:)")


@cache
def _turn_tokens() -> MarkerSet:
    return MarkerSet(template_tokens())


def _used_token(seen: Evidence, is_wanted: Callable[[Evidence, Span], bool]) -> Span | None:
    """The first wanted token of a template that the model used, and did not merely show. Its own markers are none."""
    text = seen.text
    if not seen.has_loose_tag:
        return None
    tried = 0
    for span in seen.lane.spans:
        if span.role not in ("reasoning", "answer", "end_of_turn"):
            continue
        for found in _turn_tokens().finditer(text, span.start, span.end):
            start = found.start()
            end = found.end()
            is_shown = is_spoken_of(text, start, end) or in_code(text, start) or seen.is_spelled(found[0], start)
            token = Span(span.role, start, end, "")
            if not is_shown and not _has_another_meaning(seen, found[0]) and is_wanted(seen, token):
                return token
            tried += 1
            if tried == _TRIED:
                return None
    return None


def _has_another_meaning(seen: Evidence, token: str) -> bool:
    if token == "</s>":
        return "<s>" in seen.text
    return token.startswith(tuple(seen.markers))


@rule(MARKERS, needs={"output"}, explained_by=MISREAD)
def run_on(seen: Evidence) -> Finding | None:
    at = _used_token(seen, _ends_the_turn) or _bare_turn(seen)
    if at is None:
        return None
    token = seen.text[at.start : at.end]
    if token in ends_of_turn() or at.role == "end_of_turn":
        message = f"The output goes on past {code(token)}, which should have ended it."
        advice = "Add that token's ID to `eos_token_id` in `generation_config.json`, or to the request's stop IDs"
    else:
        message = f"The output goes on into a turn of its own making, at {code(token)}."
        advice = "Check that `eos_token_id` in `generation_config.json` has the template's end of turn"
    fix = f"{advice}, and that `ignore_eos` is off. A GGUF file has its own EOS, and a fine-tune must be trained on it."
    return seen.finding("run-on", message, fix, at, warn=not _may_be_anothers(seen, at))


def _ends_the_turn(seen: Evidence, token: Span) -> bool:
    """Whether the token should have ended the turn, and more than padding follows it.

    A token that opens another role's turn counts only once the model has said something.
    """
    text = seen.text[token.start : token.end]
    following = seen.text[token.end : token.end + _LOOKED_AHEAD]
    # The last token in sight may be cut in two, and its half would pass for a word.
    words = SPECIAL_TOKEN.sub("", following)
    if len(following) == _LOOKED_AHEAD:
        words = words.rpartition("<")[0] if "<" in words else words
    # Padding follows with nothing between, so the same token on further lines was written by the model.
    if not any(map(str.isalnum, words)) and not following.startswith(f"\n{text}\n{text}"):
        return False
    if text in ends_of_turn() or token.role == "end_of_turn":
        return True
    return bool(seen.text[: token.start].strip()) and not _begins_a_pane(seen, token)


def _bare_turn(seen: Evidence) -> Span | None:
    answer = seen.lane.split.answer
    if not _ANY_ROLE.finds(answer):
        return None
    start = seen.spans("answer")[0].start if seen.spans("answer") else 0
    found = _BARE_TURNS.search(seen.text, start + 1) or _GLUED_HEADER.search(seen.text, start)
    if found is None and not _DIALOGUE.search(answer):
        found = _LABELLED_TURN.search(seen.text, start + 1)
    if found is None or in_code(seen.text, found.start()) or seen.has_gap_in(*found.span()):
        return None
    return Span("answer", *found.span("role"), "")


def _may_be_anothers(seen: Evidence, at: Span) -> bool:
    """Whether, in pasted text, what follows may not be the model's: a tool's result, a remark or a terminal's line."""
    trace = seen.trace
    if trace.provenance.origin != "pasted" or trace.server or (trace.tokens and not trace.output.retokenised):
        return False
    if _BEFORE_A_PROMPT.search(seen.text[max(at.start - _LAST_TOKEN, 0) : at.start]):
        return True
    if any(call.start < at.start for call in seen.lane.calls) or any_sign().occur_in(seen.text[: at.start]):
        return True
    following = seen.text[at.end :]
    if at.role != "end_of_turn" or not following.startswith(("\n", "\r")):
        return False
    return not (_turn_tokens().occur_in(following) or following.lstrip().startswith(("Human:", "User:", "user\n")))


def _begins_a_pane(seen: Evidence, token: Span) -> bool:
    first = next((span for span in seen.spans(token.role) if seen.text[span.start : span.end].strip()), None)
    return first is not None and not seen.text[first.start : token.start].strip()


@rule(MARKERS, needs={"output"}, explained_by=MISREAD | {"run-on", "tool-in-content"})
def template_leak(seen: Evidence) -> Finding | None:
    at = _used_token(seen, _is_no_end_of_turn) or _bare_header(seen)
    if at is None or _may_be_anothers(seen, at):
        return None
    if seen.chat is None and not seen.text[at.end :].strip():
        return None  # some models stop by writing the next role's token, and raw output keeps it
    text = seen.text[at.start : at.end]
    if _begins_a_pane(seen, at):
        message = f"The {at.role} begins with {code(text)}, a header that the chat template should have written."
        fix = "Check that the prompt ends with the assistant's header, as `add_generation_prompt=True` makes it, and "
        fix += "that the template is the model's own."
    else:
        message = f"The {at.role} holds {code(text)}, which is the chat template's text."
        fix = "Check that the template is the model's own, and that the model's end of turn stops the output."
    # A label such as "Assistant:" may be a chat program's, or the first line of a dialogue that was asked for.
    return seen.finding("template-leak", message, fix, at, warn=not text.endswith(":"))


def _is_no_end_of_turn(seen: Evidence, token: Span) -> bool:
    return token.role != "end_of_turn" and seen.text[token.start : token.end] not in ends_of_turn()


def _bare_header(seen: Evidence) -> Span | None:
    answer = seen.lane.split.answer
    if "start" in seen.unseen or not _BARE_HEADER.match(answer):
        return None
    for span in seen.spans("answer"):
        found = _BARE_HEADER.match(seen.text, span.start, span.end)
        if found and not seen.has_gap_in(0, found.end()):
            return Span("answer", *found.span("role"), "")
    return None


@rule(MARKERS, needs={"output"}, explained_by=MISREAD | {"run-on", "template-leak", "loop"})
def bent_token(seen: Evidence) -> Finding | None:
    """No vocabulary has such a token, so it is a fault in raw output too."""
    text = seen.text.rstrip()
    found = _NAME_OF_A_TOKEN.search(text, max(len(text) - _LAST_TOKEN, 0)) if text.endswith((">", "|")) else None
    if found is None or text.endswith(tuple(template_tokens())) or is_spoken_of(text, *found.span()):
        return None
    message = f"The output ends with {code(found[0])}, which is a template's token, misspelled in ordinary ones."
    fix = "Check that the template is the model's own, and that the tokenizer knows its tokens as special ones."
    return seen.finding("template-leak", message, fix, Span("answer", *found.span(), ""), warn=True)
