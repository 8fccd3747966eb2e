"""Markers that may be only text: one inside a call's argument, or a call's opener that a thought merely mentions.

Only what follows can tell, so the state machine holds the text from such a marker on until a `Lookahead` can say.
"""

import re
from functools import cache
from typing import NamedTuple

from playground import limits
from playground.parsing.calls.syntax import call_syntaxes

_REACH = 2 * limits.MARKER_CHARACTERS  # no match of a lookahead's pattern is longer than this


class MarkerReading(NamedTuple):
    is_text: bool
    until: float  # every such marker before this position is read the same way


class Lookahead:
    """Searches the coming text for `evidence` of whether a marker is real, and holds that text until it is found.

    A match of the group `text` means that the marker is only text, and a match of `marker` that it is real. A match of
    neither group is skipped.
    """

    def __init__(self, evidence: re.Pattern[str], position: int) -> None:
        self.evidence = evidence
        self.held = list[str]()
        self._window = ""
        self._position = position

    def feed(self, text: str, start: int = 0) -> MarkerReading | None:
        window = self._window + text if self._window else text
        passed = start
        self._position -= start
        for found in self.evidence.finditer(window, start):
            if found.lastgroup:
                return MarkerReading(found.lastgroup == "text", self._position + found.end())
            passed = found.end()
        kept = max(passed, len(window) - _REACH)
        self._window = window[kept:]
        self._position += kept
        self.held.append(text[start:])
        return None


@cache
def mention_evidence(opener: str, closers: tuple[str, ...]) -> re.Pattern[str]:
    """A pattern for signs that a thought only mentions a call's opener: a later closer, or prose after the opener."""
    prose = re.escape(opener) + r"[\w.-]{0,64}(?:\s{1,8}[^\s\[{<]|[^\s\w.\-\[{<])"
    return re.compile(f"(?P<text>{'|'.join([*map(re.escape, closers), prose])})")


class _Quote(NamedTuple):
    end: re.Pattern[str]  # its group `end` ends the quote
    evidence: re.Pattern[str]


def _string(quote: str, escape: str = "") -> _Quote:
    """The patterns for a string delimited by `quote`.

    A marker counts as quoted only if JSON punctuation follows the next quote. Otherwise the string was left open, and
    that quote begins another string.
    """
    end = re.escape(quote)
    punctuation = r",:)\]}"
    evidence = rf"(?P<text>{end}\s{{0,64}}[{punctuation}])|(?P<marker>{end}(?:\s{{0,64}}[^\s{punctuation}]|\s{{65}}))"
    return _Quote(re.compile(f"{escape}(?P<end>{end})", re.DOTALL), re.compile(escape + evidence, re.DOTALL))


def _tagged(opener: str, closer: str) -> _Quote:
    end = rf"(?P<end>{re.escape(closer)}(?=\s*(?:{re.escape(closer[0])}|\Z)))"
    return _Quote(re.compile(end), re.compile(f"(?P<text>{re.escape(closer)})|(?P<marker>{re.escape(opener)})"))


@cache
def _quotes() -> tuple[dict[str, _Quote], re.Pattern[str]]:
    """The quotes of all syntaxes, keyed by opener, and a pattern that finds any such opener or a bracket."""
    quotes = {quote: _string(quote, r"\\.|") for quote in "\"'"}
    for syntax in call_syntaxes():
        if syntax.quote:
            quotes[syntax.quote] = _string(syntax.quote)
        # Where a tag is named for its argument, the whole call counts as one quote.
        for template in (syntax.calls if syntax.item_key else syntax.arguments)[:1]:
            quotes[template.lead] = _tagged(template.lead, template.closer)
    return quotes, re.compile("|".join([*map(re.escape, sorted(quotes, key=len, reverse=True)), r"[][{}]"]))


class CallScanner:
    """Follows the quotes and brackets of one call. It reads only when asked, so most tokens cost nothing."""

    def __init__(self, parts: list[str]) -> None:
        """`parts` is the call's text, which grows."""
        self._parts = parts
        self._read = 0
        self._quote: _Quote | None = None
        self._depth = 0
        self._has_object = False

    @property
    def evidence(self) -> re.Pattern[str] | None:
        """Inside a quote, the `Lookahead` pattern that tells whether a marker here is only text.

        None outside quotes.
        """
        self._catch_up()
        return self._quote.evidence if self._quote else None

    @property
    def complete(self) -> bool:
        """Whether the call's JSON object has closed."""
        self._catch_up()
        return self._has_object and not self._depth and not self._quote

    def _catch_up(self) -> None:
        text = "".join(self._parts[self._read :])
        at = 0
        (quotes, openers) = _quotes()
        self._read = len(self._parts)
        while found := (self._quote.end if self._quote else openers).search(text, at):
            at = found.end()
            if self._quote:
                self._quote = None if found.lastgroup else self._quote
            elif found[0] in quotes:
                self._quote = quotes[found[0]]
            else:
                self._depth += 1 if found[0] in "[{" else -1
                self._has_object |= found[0] == "{"
