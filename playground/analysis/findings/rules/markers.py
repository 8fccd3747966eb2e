"""Markers in the wrong place: another format's, quoted ones, doubled ones and leaked ones."""

from itertools import pairwise

from playground.analysis.findings.evidence import PANES, Evidence, Place
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.fixes import RAW_OUTPUT
from playground.analysis.findings.marker_search import MarkerMatch, is_between_quotes, is_prose, markers_of, wrappers_of
from playground.analysis.findings.rule import MARKERS, MISREAD, SPLIT, rule
from playground.analysis.quoting import code
from playground.parsing.format import Format
from playground.parsing.lane import Span
from playground.parsing.registry import sound_formats

_LAST_LINE = 2_000
_BY_ID = "A parser that matches token IDs can tell a marker from its letters; one that matches text cannot."


@rule(MARKERS, needs={"output"}, about="loose tags")
def wrong_parser(seen: Evidence) -> Finding | None:
    if seen.format.answer_prefix:  # such a format leaves the block in the answer on purpose
        return None
    strays = [m for m in seen.matches if m.role in PANES and not m.literal and m.marker not in seen.markers]
    if not strays:
        return None
    was_split = bool(seen.lane.split.reasoning) and not seen.lane.unclosed
    signs = {format.name: _sign_of(format, strays, was_split) for format in sound_formats()}
    fitting = _best_first(seen, [format for format in sound_formats() if signs.get(format.name)])
    sign = signs[fitting[0].name] if fitting else None
    if sign is None:
        return None
    message = f"The {sign.role} holds {code(sign.marker)}, a marker of {code(fitting[0].name)} that {seen.reader} "
    fix = seen.fixes.advise(f"Parse it with {code(fitting[0].name)}.", seen.fixes.parser(fitting))
    return seen.finding("wrong-parser", message + "did not split at.", fix, sign, warn=True)


def _sign_of(format: Format, strays: list[MarkerMatch], was_split: bool) -> MarkerMatch | None:
    """Returns a stray marker that points to `format`: a pane's leading opener, or a closer if nothing was split."""
    openers = format.messages.header_openers if format.messages else format.openers
    closers = format.messages.body_openers if format.messages else format.closers
    opener = next((stray for stray in strays if stray.marker in openers and stray.leading), None)
    closer = next((stray for stray in strays if stray.marker in closers), None)
    if any(map(is_prose, openers)):
        return opener if closer and not was_split else None
    return opener or (None if was_split else closer)


def _best_first(seen: Evidence, formats: list[Format]) -> list[Format]:
    """Ranks formats by how many of the markers they explain. Keeps those with the best one's reasoning markers."""
    used = {match.marker for match in seen.matches if not match.literal}
    ranked = sorted(formats, key=lambda format: (-len(used & markers_of(format)), format.name != seen.trace.parser))
    return [format for format in ranked if format.reasoning_markers == ranked[0].reasoning_markers]


@rule(MARKERS, needs={"output"}, about="loose tags", explained_by=MISREAD - {"harmony-header"})
def missed_marker(seen: Evidence) -> Finding | None:
    """Reports a marker of the right format that the server or parser left in a pane, and did not split at."""
    strays = seen.strays(seen.markers) if seen.format.messages else seen.strays(seen.closers, "reasoning")
    if not strays or (seen.meant and not seen.misread):
        return None
    message = f"{seen.reader} left {code(strays[0].marker)} in the {strays[0].role} instead of splitting there."
    fix = seen.fixes.advise("Use the parser of this model's format.", seen.fixes.parser())
    return seen.finding("wrong-parser", message, fix, strays[0], warn=True)


@rule(MARKERS, needs={"output"}, about="loose tags")
def answer_wrapper(seen: Evidence) -> Finding | None:
    """Reports a wrapper tag left at either end of the answer. A tag in the middle is the answer's own, as in HTML."""
    if not any(match.role == "answer" for match in seen.matches):
        return None
    families = [format for format in (seen.format, *sound_formats()) if wrappers_of(format)]
    wrappers = {wrapper for format in families for wrapper in wrappers_of(format)}
    first = next((m for m in seen.matches if m.marker in wrappers and m.role == "answer" and not m.quoted), None)
    if first is None or first.spelled or not _frames_answer(seen, first, tuple(wrappers)):
        return None
    wrapper = first.marker
    owners = [format for format in families if wrapper in wrappers_of(format)]
    is_own = owners[0] is seen.format
    if not is_own:
        owners = _best_first(seen, owners)
    asked_for = wrapper in (seen.trace.prompt.text or "") or wrapper in str(seen.trace.request.messages)
    is_xml = seen.lane.split.answer.removeprefix(wrapper).lstrip().startswith("<")
    message = f"The answer holds {code(wrapper)}, which {code(owners[0].name)} writes around an answer."
    advice = "Use the family's own parser, and if it still leaks the tag, strip it in the client."
    fix = seen.fixes.advise(advice, seen.fixes.parser(owners[:1]))
    return seen.finding("answer-wrapper", message, fix, first, warn=is_own or not (asked_for or is_xml))


def _frames_answer(seen: Evidence, stray: MarkerMatch, wrappers: tuple[str, ...]) -> bool:
    answer = seen.lane.split.answer
    if stray.leading:
        return not stray.mentioned or answer.endswith(wrappers)
    is_last = answer.endswith(stray.marker) and answer.count(stray.marker) == 1
    return is_last and (not stray.mentioned or stray.marker in wrappers_of(seen.format))


@rule(SPLIT, needs={"output"})
def split_at_quotation(seen: Evidence) -> Finding | None:
    at = _quoted_closer(seen)
    if at is None:
        return None
    closer = code(seen.closers[0]) if seen.closers else "closer"
    ended = "ended" if seen.meant or seen.strays(seen.closers, "answer") else "seems to have ended"
    message = f"Reasoning {ended} at a {closer} that the model only quoted, so the rest is in the answer."
    fix = seen.fixes.advise(f"{_BY_ID} The IDs show which this was.", RAW_OUTPUT)
    if seen.trace.tokens and not seen.trace.output.retokenised and not seen.misread:
        fix = "The model quoted it with the marker's own token, so every parser splits here. Keep it out of prompts."
    return seen.finding("literal-marker", message, fix, at, warn=not seen.assumed)


def _quoted_closer(seen: Evidence) -> Place | None:
    closes_again = seen.strays(seen.closers, "answer")
    matches = seen.matches if _may_have_taken_a_quotation(seen) else []
    taken = next((m for m in matches if m.marker in seen.closers and m.role not in PANES), None)
    if taken and seen.lane.split.reasoning:
        return taken if taken.quoted or taken.spelled or (taken.mentioned and closes_again) else None
    if not seen.chat or not _splits_a_quotation(seen.chat.reasoning, seen.chat.content, bool(closes_again)):
        return None
    edge = seen.end_of_sent_reasoning  # the server removed the closer that stood here
    return Span("marker", edge - 1, edge + 1, "") if edge else None


def _may_have_taken_a_quotation(seen: Evidence) -> bool:
    """A quick check for whether the split could be at a quoted closer. It spares most outputs the marker search."""
    if seen.has_loose_tag or seen.trace.tokens or (seen.meant and seen.lane is not seen.meant):
        return True
    return any(is_between_quotes(seen.text, closer.start, closer.end) for closer in seen.boundaries("closer"))


def _splits_a_quotation(reasoning: str, content: str, closes_again: bool) -> bool:
    """Whether the split between the two fields falls inside a quotation, or in the middle of a sentence."""
    before = reasoning[-_LAST_LINE:].rstrip().rpartition("\n")[2]
    after = content.lstrip()[:2]
    if not before or not after:
        return False
    if after[0] in '`"' and after != "``":
        return before.count(after[0]) % 2 == 1 and (before[-1] == after[0] or not after[1:].isalnum())
    if is_between_quotes(before + after, len(before), len(before)):
        return closes_again or before.endswith(("“", "‘", "«", "「", "(", " '"))
    return closes_again and before[-1].isalnum() and (after[0].islower() or after[0] in ",.;)")


@rule(MARKERS, needs={"output"}, about="loose tags", explained_by={"literal-marker"})
def literal_marker(seen: Evidence) -> Finding | None:
    found = [m for m in seen.matches if m.marker in seen.markers and m.literal and m.role in (*PANES, "lost")]
    if not found:
        return None
    closers = [m for m in found if m.marker in seen.closers and m.spelled and not (m.quoted or m.mentioned)]
    if closers and seen.ends_in_reasoning:
        message = f"The model spelled {code(closers[0].marker)} in ordinary tokens, so the block never closed."
        fix = f"{_BY_ID} Check that the tokenizer is the model's own, and that no logit bias bans the marker's token."
        return seen.finding("literal-marker", message, fix, closers[0], warn=not seen.assumed)
    how = "spelled in ordinary tokens" if found[0].spelled else "quoted"
    message = f"{code(found[0].marker)} is {how} in the output, where it is text and no marker."
    return seen.finding("literal-marker", message, _BY_ID + seen.fixes.comparison(), found[0], warn=seen.misread)


@rule(
    MARKERS,
    needs={"output"},
    about="markers",
    explained_by={"literal-marker", "thinking-switch", "duplicated-reasoning", "run-on", "loop"},
)
def repeated_marker(seen: Evidence) -> Finding | None:
    fix = (
        "Check that the template and any prefill do not write the marker too. "
        "A parser that drops only the first leaves the second in a pane: strip it in the client."
    )
    strays = seen.strays([*seen.openers, *seen.closers], "answer") + seen.strays(seen.openers, "reasoning")
    had_block = seen.lane.split.reasoning or (seen.boundaries("closer") and not seen.misread)
    if seen.unsplit and seen.meant is None:
        return None  # the whole block is in `content`, so its markers have not come again
    if strays and (had_block or strays[0].marker in seen.openers):
        stray = strays[0]
        where = "again" if had_block else "after the answer has begun"
        message = f"{code(stray.marker)} comes {where}, and is left in the {stray.role}."
        # A rollout's text may go on after a call, with the tool's result and the model's next turn.
        is_next_turn = seen.trace.server is None and any(call.start < stray.start for call in seen.lane.calls)
        warn = (stray.role == "answer" or stray.leading) and not is_next_turn
        return seen.finding("repeated-marker", message, fix, stray, warn=warn)

    taken = seen.boundaries("opener", "closer")
    in_prompt = (
        {"open": "opener", "closed": "closer"}.get(seen.start.block) if seen.trace.prompt.text is not None else None
    )
    if taken and taken[0].kind == in_prompt:
        message = f"The output repeats the {code(taken[0].text)} that the prompt already wrote."
        return seen.finding("repeated-marker", message, fix, taken[0], warn=False)
    if again := next((second for first, second in pairwise(taken) if first.kind == second.kind), None):
        return seen.finding("repeated-marker", f"{code(again.text)} comes twice in a row.", fix, again, warn=False)
    return None
