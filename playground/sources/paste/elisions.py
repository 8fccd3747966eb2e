"""Where someone left text out of a copy, and said so: with a line of dots, or with a remark such as `[truncated]`."""

import re

from playground.sources.suggest import markers_in_use
from playground.trace import Trace, TraceBuilder

_LEAVES_OUT = r"(?i:omitted|truncated|snip(?:ped)?\b|elided|trimmed|skipped|省略|\bmore (?:lines|chunks|tokens))"
_REMARK = rf"[\[(<（](?=[^][()<>\n]{{0,60}}{_LEAVES_OUT})[^][()<>\n]{{1,100}}[])>）]"
DOTS_LINE = rf"(?-x:^[ \t>]{{0,20}}(?:data: ?|// ?|# ?)?(?:[\[(<]? ?(?:\.\.\.|…|⋮)[^\n{{<\"']{{0,100}}|{_REMARK}\.*$))"
# Matches elisions in a model's text. It is stricter, since the model may write dots or such a remark itself.
_IN_TEXT = re.compile(
    rf"^[ \t]{{0,20}}(?:\[?(?:\.\.\.+|…+)\]?|{_REMARK})[ \t]{{0,9}}$"
    rf"|(?:\.\.\.|…) ?{_REMARK}(?: ?\.\.\.)?|(?<!\w)\[(?:\.\.\.|…)\]|{_REMARK}(?=\s{{0,9}}\Z)"
    rf"|\A(?:\.\.\.|…)|^(?:\.\.\.|…)(?=.{{0,40}}{_LEAVES_OUT}).{{1,80}}$",
    re.MULTILINE,
)
_DOTS_FOR_A_VALUE = re.compile(r"(?:\.\.\.|…)[\s\"\]}]{0,9}\Z|\A\{? ?(?:\.\.\.|…)|[,:\[] ?(?:\.\.\.|…) ?[,\]}]")


def note_elisions(trace: Trace) -> None:
    """Records each elision in the trace's coverage. The marks stay in the text: the model may have written them."""
    server = trace.server
    if server and server.chunks:
        return
    build = TraceBuilder(trace)
    texts = [piece.text for piece in server.pieces] if server else [trace.text or ""]
    gaps = []
    offset = 0
    for number, text in enumerate(texts):
        if server and server.pieces[number].field == "arguments" and _DOTS_FOR_A_VALUE.search(text):
            gaps.append(offset)
        first = len(text) - len(text.lstrip())
        last = len(text.rstrip())
        for start, end in _marks(text):
            if not server and start <= first:
                build.set_coverage(start_seen=False)
            elif not server and end >= last:
                build.set_coverage(end_seen=False)
            else:
                gaps.append(offset + start)
        offset += len(text)
    if gaps:
        build.set_coverage(gaps=gaps)


def _marks(text: str) -> list[tuple[int, int]]:
    """Returns the range of each elision. In a code fence, dots are code unless they end the text."""
    marks = []
    fences = 0
    position = 0
    for mark in _IN_TEXT.finditer(text):
        fences += text.count("```", position, mark.start())
        position = mark.start()
        if fences % 2 == 0 or len(text) - mark.end() < 2:
            marks.append(mark.span())
    is_open_thought = markers_in_use().match(text.lstrip()) and len(markers_in_use().findall(text)) == 1
    if is_open_thought and text.rstrip().endswith(("...", "…")):
        marks.append((len(text.rstrip()) - 1, len(text)))
    return marks
