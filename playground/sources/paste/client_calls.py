"""The Python call that made a request, pasted above what it printed."""

import re
from itertools import islice

from playground.sources.paste.literals import read_call
from playground.sources.paste.mending import mend

_CALL = re.compile(
    r"""^[^\n"'#]{0,120}\.(?:completions|responses|messages)\.(?=create\(\s*\w+=)""",
    re.MULTILINE,
)
_MOST_CALLS = 8
_LONGEST_CALL = 20_000


def arguments_sent(paste: str) -> list[object]:
    """The keywords of each call. A variable's value is unknown, and so None."""
    calls = islice(_CALL.finditer(paste), _MOST_CALLS) if ".create(" in paste else ()
    sources = [paste[call.end() : call.end() + _LONGEST_CALL] for call in calls]
    try:
        return [read_call(source[: mend(source).end]) for source in sources]
    except ValueError:
        return []
