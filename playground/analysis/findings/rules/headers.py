"""Message headers that are unusual or malformed."""

import re

from playground.analysis.findings.evidence import Evidence, Place
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.marker_search import sound_twin
from playground.analysis.findings.rule import MARKERS, rule
from playground.analysis.quoting import code, listed
from playground.parsing.format import Messages
from playground.parsing.reader import read_with
from playground.parsing.registry import builtin_formats
from playground.trace import Output, Trace


@rule(MARKERS, needs={"middle"}, explained_by={"run-on"})
def harmony_header(seen: Evidence) -> Finding | None:
    messages = seen.format.messages
    if messages is None or not messages.channel_prefix:
        return None
    # With no raw output, any header that shows is one that the server left in a field.
    reading = seen.meant or read_with(seen.format, Trace(output=Output(untokenised_text=seen.text)))
    body_ends = {span.end for span in reading.spans if span.role in ("reasoning", "answer", "tool_call")}
    quoted = {match.start for match in seen.matches if match.literal}
    unusual = None
    for header in reading.split.boundaries:
        if header.kind != "header" or (seen.meant is None and header.start in quoted):
            continue
        if header.start == 0 and "start" in seen.unseen:
            continue
        text = (seen.start.header if header.start == 0 else "") + header.text
        cut_off = header.end == len(seen.text) and not text.endswith(tuple(messages.body_openers))
        in_body = bool(seen.meant) and header.start in body_ends
        fault = None if cut_off else _fault(messages, text, in_body)
        if fault:
            return _header_finding(seen, header, text, fault, warn=True)
        oddity = "is cut off" if cut_off else _oddity(messages, text, header.start == 0)
        if oddity and not unusual:
            unusual = _header_finding(seen, header, text, oddity, warn=seen.misread or seen.meant is None)
    return unusual


def _channels(messages: Messages, header: str) -> list[str]:
    return re.findall(rf"{re.escape(messages.channel_prefix or '')}\s*(\w*)", header)


def _fault(messages: Messages, header: str, inside_body: bool) -> str | None:
    channels = _channels(messages, header)
    if inside_body:
        return "begins before the last message has ended"
    if not header.endswith(tuple(messages.body_openers)):
        return "has no body"
    if len(channels) != 1:
        return "names more than one channel" if channels else "names no channel"
    return None if channels[0] in messages.channels else f"names the unknown channel {code(channels[0])}"


def _oddity(messages: Messages, header: str, first: bool) -> str | None:
    """Describes what is unusual in a valid header, or returns None. It may trip a parser that expects one form."""
    channel = _channels(messages, header)[0]
    role, _, rest = header.partition(messages.channel_prefix or "")
    recipient = messages.recipient_prefix
    if recipient and recipient in role:
        return "names its recipient before its channel"
    if recipient and recipient in rest:
        return "makes a tool call on the reasoning channel" if messages.channels[channel] == "reasoning" else None
    if rest.removeprefix(channel) not in messages.body_openers:
        return "has more than the channel's name before the body"
    return "comes first, with no reasoning before it" if first and messages.channels[channel] == "answer" else None


def _header_finding(seen: Evidence, at: Place, header: str, what: str, warn: bool) -> Finding:
    advice = "A parser that expects one exact header can lose the answer here, or never start a grammar."
    if seen.meant:
        faulty = [format for format in builtin_formats() if format.known_fault and sound_twin(format) is seen.format]
        missing = [code(f.name) for f in faulty if read_with(f, seen.trace).split.answer != seen.meant.split.answer]
        advice += f" {listed(missing)} does." if missing else ""
    advice += f"{seen.fixes.comparison()} Use a release that reads the header as a whole."
    fix = seen.fixes.advise(advice, seen.fixes.parser())
    return seen.finding("harmony-header", f"The header {code(header.strip())} {what}.", fix, at, warn=warn)
