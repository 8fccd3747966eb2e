"""Every marker that some format knows, so that the viewer can keep each one whole and in sight."""

import re
from functools import cache

from playground.parsing.registry import builtin_formats, turns


@cache
def marker_pattern() -> str:
    markers = set(turns().end_of_turn)
    for format in builtin_formats():
        markers |= {*format.reasoning_markers, *format.wrappers, *format.answer_openers}
        markers |= {marker for tool in format.tools for marker in (tool.opener, tool.closer) if marker}
    tags = sorted((marker for marker in markers if not marker[0].isalnum()), key=len, reverse=True)
    return "|".join([*map(re.escape, tags), r"<[|｜][^\s<>]{1,40}[|｜]>"])
