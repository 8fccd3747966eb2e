"""A quick search for every tag that any rule knows. Most outputs have none, and can then skip those rules."""

from collections.abc import Iterable
from functools import cache, lru_cache

from playground.analysis.findings.call_search import call_signs
from playground.analysis.findings.marker_search import markers_of
from playground.parsing.format import Format
from playground.parsing.lane import Span
from playground.parsing.markers import MarkerSet
from playground.parsing.registry import sound_formats, turns

# What a template writes around a tool's result. A model that writes it is making the result up.
_RESULT_OPENERS = (
    "<tool_response>",
    "<|observation|>",
    "<｜tool▁outputs▁begin｜>",
    "[TOOL_RESULTS]",
    "<|tool_response>",
)
# These end a turn in some vocabularies. Parsers ignore them, since they may be HTML or another format's tags.
_AMBIGUOUS_ENDS = ("</s>", "<eos>", "<|end|>")


@cache
def ends_of_turn() -> frozenset[str]:
    return frozenset({*turns().end_of_turn, *_AMBIGUOUS_ENDS})


@cache
def template_tokens() -> frozenset[str]:
    known = turns()
    return frozenset({*ends_of_turn(), *known.assistant_openers, *known.other_openers, *_RESULT_OPENERS})


def has_loose_tag(text: str, spans: Iterable[Span], format: Format, own_markers: frozenset[str]) -> bool:
    """Whether any known tag lies outside the spans that were read as markers, or text follows the end of the turn."""
    tags = _all_tags(format, own_markers)
    has_ended = False
    for role, start, end, _, _ in spans:
        if role == "end_of_turn":
            has_ended = True
        elif has_ended or (role != "marker" and tags.occur_in(text[start:end])):
            return True
    return False


@lru_cache(maxsize=256)
def _all_tags(format: Format, own_markers: frozenset[str]) -> MarkerSet:
    markers = own_markers.union(markers_of(format), *map(markers_of, sound_formats()))
    return MarkerSet(markers.union(call_signs(), template_tokens()))
