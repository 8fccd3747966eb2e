"""Where any two traces of a set part, in room that grows only with the number of traces.

In sorted order, what two traces share is the least that any neighbours between them share.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from playground.parsing.native import shown_text
from playground.trace import Trace

_LONGEST_WORD = 24
_BEGUN_WORD = re.compile(r"[^\W\u0e00-\U0010ffff]*\Z")  # in the scripts that put spaces between words


class Parting(NamedTuple):
    token: int | None  # the first that differs; None unless both traces have tokens
    position: int  # the code points that they share


class Chain(NamedTuple):
    order: list[int]  # indexes in the set
    partings: list[Parting]  # of each trace in that order from the next


def parting_of(left: Trace, right: Trace) -> Parting:
    if left.tokens is None or right.tokens is None:
        return _parting_of_texts(left, right)
    token = _shared(_spelling(left), _spelling(right))
    return Parting(token, sum(len(each.text) for each in left.tokens[:token]))


def chains_of(traces: Sequence[Trace]) -> list[Chain]:
    """The first chain that holds both traces of a pair tells where they part."""
    by_tokens = sorted((each for each in traces if each.tokens is not None), key=_spelling)
    chains = [(by_tokens, parting_of)]
    if len(by_tokens) < len(traces):
        chains.append((sorted(traces, key=shown_text), _parting_of_texts))
    return [Chain([each.index for each in order], [part(*pair) for pair in pairwise(order)]) for order, part in chains]


def _parting_of_texts(left: Trace, right: Trace) -> Parting:
    """At the start of a word, unless the texts are the same."""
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
