"""What happened on the way from the model: chunks, fields and detokenising."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from playground.analysis.compare import first_difference
from playground.analysis.findings.evidence import Evidence, Place
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.fixes import KEEP_SPECIAL_TOKENS, ONE_TOKEN_A_DELTA, WHOLE_RESPONSE
from playground.analysis.findings.marker_search import markers_of
from playground.analysis.findings.rule import MARKERS, rule
from playground.analysis.quoting import code, listed
from playground.parsing.format import Format
from playground.parsing.lane import Span
from playground.parsing.native import delta_edges
from playground.parsing.registry import sound_formats
from playground.sources.server.engines import ENGINES
from playground.wording import counted

_CHUNK_SIZES = (1, 2, 3, 5)
_SPECIAL_TOKEN = re.compile(r"<[^<>]*>")


@rule("chunk edges", needs={"output"}, about="stream")
def marker_across_chunks(seen: Evidence) -> Finding | None:
    if not (seen.trace.server and seen.trace.server.chunks):
        return None
    markers = seen.markers | markers_of(seen.format)
    edges = set(delta_edges(seen.trace) or ())
    used: list[Place] = [m for m in seen.matches if m.marker in markers and not m.literal]
    for at in (*used, *_closers_across_fields(seen)):
        if cuts := [edge for edge in range(at.start + 1, at.end) if edge in edges]:
            pieces = listed([code(seen.text[start:end]) for start, end in pairwise([at.start, *cuts, at.end])])
            effect = "the server passed it on as text" if seen.chat else "a parser that reads one at a time misses it"
            message = f"{code(seen.text[at.start : at.end])} arrived in the deltas {pieces}, and {effect}."
            advice = "Hold back text that may begin a marker until the next delta, or parse the joined text."
            fix = seen.fixes.advise(advice, WHOLE_RESPONSE)
            return seen.finding("chunk-boundary", message, fix, at, warn=bool(seen.chat))
    return None


def _closers_across_fields(seen: Evidence) -> Iterator[Span]:
    """A closer that begins at the end of a server's reasoning, and ends in its content."""
    edge = seen.end_of_sent_reasoning
    for closer in seen.closers if edge else ():
        if (start := seen.text.find(closer, max(edge - len(closer) + 1, 0), edge + len(closer) - 1)) >= 0:
            yield Span("marker", start, start + len(closer), "")


@rule(None, needs={"output"})
def stream_differs(seen: Evidence) -> Finding | None:
    for size in _CHUNK_SIZES if seen.parser.needs_checking else ():
        streamed = seen.parser.read(size)
        if (position := first_difference(seen.lane, streamed, seen.text)) is not None:
            effect = f"fails with {code(streamed.error)}" if streamed.error else "splits otherwise than on the whole"
            message = f"At {counted(size, 'token')} a delta, {seen.reader} {effect}."
            at = None if streamed.error else Span("lost", position, min(position + 1, len(seen.text)), "")
            remedy = WHOLE_RESPONSE if size == 1 else ONE_TOKEN_A_DELTA
            fix = seen.fixes.advise("Avoid that chunking, and report the fault to the engine.", remedy)
            return seen.finding("chunk-boundary", message, fix, at, warn=True)
    return None


@rule(None, needs={"output"}, about="server")
def field_name(seen: Evidence) -> Finding | None:
    server = seen.trace.server
    if server is None or not server.reasoning_field or not server.reasoning.strip():
        return None
    at = next(iter(seen.spans("reasoning")), None)
    return seen.finding(
        "field-name", *_about_field(server.reasoning_field, tuple(server.empty_reasoning_fields)), at, warn=False
    )


def _senders_by_field() -> dict[str, list[str]]:
    """Returns, for each reasoning field, the titles of the engines that reply in it."""
    senders: dict[str, list[str]] = {}
    for engine in ENGINES.values():
        if engine.reasoning_fields:
            title = f"{engine.title}'s `/v1` routes" if engine.own_protocol else engine.title
            senders.setdefault(engine.reasoning_fields[0], []).append(title)
        if engine.own_reasoning_field:
            senders.setdefault(engine.own_reasoning_field, []).append(f"{engine.title}'s own API")
    return senders


@lru_cache(maxsize=32)
def _about_field(field: str, empty: tuple[str, ...]) -> tuple[str, str]:
    """Returns the message and fix for `field-name`. They are cached, being the same for every response of a log."""
    senders = _senders_by_field()
    if empty:
        others = f"the {listed([code(name) for name in empty])} beside it is empty"
    else:
        others = f"a client that reads {' or '.join(code(n) for n in senders if n != field)} gets none"
    habits = "; ".join(f"{code(name)} in {listed(titles)}" for name, titles in senders.items())
    fix = f"Read {code(field)}, or the first of these that is not empty: {habits}."
    return f"Reasoning is in {code(field)}, and {others}.", fix


@rule(MARKERS, needs={"output"})
def special_tokens_stripped(seen: Evidence) -> Finding | None:
    server = seen.trace.server
    returned = server.reasoning + server.content if server else seen.text
    taken = seen.boundaries("opener", "closer", "header")[:2]
    if any(boundary.text in returned for boundary in taken):
        return None
    if remains := _remains(seen.format, returned):
        start = seen.text.find(remains)
        message = f"{code(remains)} is what is left of a marker whose special tokens were dropped before parsing."
        at = Span("marker", start, start + len(remains), "") if start >= 0 else None
        return seen.finding("special-tokens-stripped", message, _keep_them(seen), at, warn=True)

    closer = next((boundary for boundary in taken if boundary.kind == "closer"), None)
    if (
        server
        and seen.meant
        and closer
        and seen.trace.tokenizer.added_tokens.get(closer.text) in seen.trace.tokenizer.special_ids
    ):
        meant = seen.meant.split
        merged = any(meant.reasoning in field and meant.answer in field for field in (server.reasoning, server.content))
        if merged and meant.reasoning and meant.answer and meant.answer not in meant.reasoning:
            message = f"{code(closer.text)} is a special token, and was dropped from the text before it was split."
            return seen.finding("special-tokens-stripped", message, _keep_them(seen), closer, warn=True)
    return None


def _keep_them(seen: Evidence) -> str:
    return seen.fixes.advise("Keep special tokens until the output is split.", KEEP_SPECIAL_TOKENS)


def _remains(own: Format, text: str) -> str | None:
    """Returns what is left of a marker whose special tokens were stripped, such as "assistantfinal", or None."""
    anywhere, at_start = _remains_of(own.openers, tuple(own.messages.channels.items()) if own.messages else ())
    for pattern in anywhere if "assistant" in text else ():
        if match := pattern.search(text):
            return match[0].strip()
    match = at_start.match(text)
    return match[0].strip() if match else None


@lru_cache(maxsize=64)
def _remains_of(
    openers: tuple[str, ...], own_channels: tuple[tuple[str, str], ...]
) -> tuple[list[re.Pattern[str]], re.Pattern[str]]:
    """Returns patterns for stripped markers: a list to search anywhere, and one to match at the start of the text.

    At the start, another format's channel counts only if it is a reasoning channel.
    """
    known = [channel for format in sound_formats() if format.messages for channel in format.messages.channels.items()]
    channels = "|".join(dict.fromkeys(re.escape(name) for name, _ in (*own_channels, *known)))
    first = {name for name, _ in own_channels} | {name for name, pane in known if pane == "reasoning"}
    words = {_SPECIAL_TOKEN.sub("", opener) for opener in openers} - {"", *openers}
    anywhere = [
        rf"assistant(?<![`'\">…]assistant)(?:{channels})(?:(?=[\w{{\[#]|\*\*\w)| to=)",
        rf"assistant(?<=[\w.!?。！？]assistant)(?:{channels})",
    ]
    at_start = [rf"\s*(?:assistant)?{re.escape(name)}(?=[A-Z{{][^\s(=]*\s)" for name in sorted(first)]
    at_start += [rf"{re.escape(word)}(?=\n|[A-Z])" for word in sorted(words)]
    return [re.compile(pattern) for pattern in anywhere], re.compile("|".join(at_start))
