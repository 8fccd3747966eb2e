"""Finds where any two traces of a set first differ, with data that grows only linearly with their number.

The traces are sorted, and only neighbours are compared. The common prefix of any two traces is then the shortest common
prefix of the neighbouring pairs between them.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from playground.parsing.native import shown_text
from playground.trace import Trace

_LONGEST_WORD = 24
_BEGUN_WORD = re.compile(r"[^\W\u0e00-\U0010ffff]*\Z")  # an unfinished word, in scripts that put spaces between words


class Parting(NamedTuple):
    token: int | None  # the first token that differs; None unless both traces have tokens
    position: int  # the length of the common prefix, in code points


class Chain(NamedTuple):
    order: list[int]  # indexes in the set
    partings: list[Parting]  # `partings[n]` is between `order[n]` and `order[n + 1]`


def parting_of(left: Trace, right: Trace) -> Parting:
    if left.tokens is None or right.tokens is None:
        return _parting_of_texts(left, right)
    token = _shared(_spelling(left), _spelling(right))
    return Parting(token, sum(len(each.text) for each in left.tokens[:token]))


def chains_of(traces: Sequence[Trace]) -> list[Chain]:
    """The traces sorted by tokens and, if some have no tokens, a second chain of all of them sorted by text.

    To find where two traces part, use the first chain that holds both.
    """
    by_tokens = sorted((each for each in traces if each.tokens is not None), key=_spelling)
    chains = [(by_tokens, parting_of)]
    if len(by_tokens) < len(traces):
        chains.append((sorted(traces, key=shown_text), _parting_of_texts))
    return [Chain([each.index for each in order], [part(*pair) for pair in pairwise(order)]) for order, part in chains]


def _parting_of_texts(left: Trace, right: Trace) -> Parting:
    """Where two traces' texts first differ, moved back to the start of that word."""
    text = shown_text(left)
    other = shown_text(right)
    if text == other:
        return Parting(None, len(text))
    shared = _shared(text, other)
    word = _BEGUN_WORD.search(text, max(shared - _LONGEST_WORD, 0), shared)
    return Parting(None, word.start() if word else shared)


def _spelling(trace: Trace) -> list[tuple[int, str]]:
    return [(token.id, token.text) for token in trace.tokens or ()]


def _shared(left: Sequence[object], right: Sequence[object]) -> int:
    differing = (place for place, (ours, theirs) in enumerate(zip(left, right, strict=False)) if ours != theirs)
    return next(differing, min(len(left), len(right)))
