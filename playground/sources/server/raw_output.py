"""Gets the raw output behind a server's parsed reply, using the server's own routes and no local tokenizer."""

import re
from functools import cache

from playground.parsing.registry import builtin_format, sound_formats
from playground.sources.server.client import Client
from playground.sources.server.connection import if_offered
from playground.sources.server.engine import Regenerated, Waiting
from playground.sources.server.whole_request import WholeRequest
from playground.sources.suggest import suggest_parser
from playground.trace import Token, Trace, TraceBuilder, text_of
from playground.trace.record import REPLACEMENT, is_cut_off

_TAG = re.compile(r"<[^<>\s]+>")


def add_raw_output(client: Client, trace: Trace, request: WholeRequest, token_total: int | None) -> Waiting[None]:
    """Adds the raw output and the tokens to `trace`.

    Skips whatever the server cannot give or does not fit the reply.
    """
    engine = client.engine
    if not engine.name or trace.server is None:
        return
    build = TraceBuilder(trace)
    if engine.regenerates and trace.prompt.text is not None and trace.output.undecoded_ids is None:
        again = yield from engine.regenerate(client.look_up, trace.prompt.text, request)
        yield from _take_if_same(client, trace, again, token_total)
    if not request.get("stop"):
        stops = yield from engine.own_stops(client.look_up)
        if stops:
            build.set_request(settings=trace.request.settings | {"stop": stops})
    if trace.prompt.undecoded_ids:
        tokens = yield from if_offered(_spell(client, trace.prompt.undecoded_ids))
        if tokens and trace.prompt.text in (None, text_of(tokens)):
            build.decoded_prompt(tokens)
    if trace.output.undecoded_ids:
        tokens = yield from if_offered(_spell(client, trace.output.undecoded_ids))
        if tokens:
            _give_tokens(trace, tokens)
    parser = suggest_parser(trace)
    build.describe(parser=parser)
    for marker in builtin_format(parser).reasoning_markers if trace.tokens else ():
        ids = yield from if_offered(client.tokenize(marker))
        if ids and len(ids) == 1:
            build.set_tokenizer(added_tokens=trace.tokenizer.added_tokens | {marker: ids[0]})


def _take_if_same(client: Client, trace: Trace, again: Regenerated, token_total: int | None) -> Waiting[None]:
    """Uses a second generation as the raw output, if it contains the first reply's text and has as many tokens."""
    server = trace.server
    assert server
    text = (yield from if_offered(client.detokenize(again.ids))) if again.ids else again.text
    if text is None:
        return
    build = TraceBuilder(trace)
    if token_total in (None, again.token_total) and server.reasoning.strip() in text and server.content.strip() in text:
        build.set_output(untokenised_text=text, undecoded_ids=again.ids, token_seconds=[])
        build.remark("raw output from a second generation with the same seed")
    else:
        build.remark("no raw output since a second generation differed")


def _spell(client: Client, ids: list[int]) -> Waiting[list[Token] | None]:
    distinct = list(dict.fromkeys(ids))
    pieces = yield from client.detokenize_each([[one] for one in distinct])
    if pieces is None:
        return None
    text = yield from client.detokenize(ids)
    return None if text is None else _cut(text, ids, dict(zip(distinct, pieces, strict=True)))


def _cut(text: str, ids: list[int], pieces: dict[int, str]) -> list[Token] | None:
    """Splits `text` into one token for each ID, or returns None if the pieces do not add up to `text`.

    A piece that holds part of a character shows U+FFFD. In a run of such pieces, the last gets all the text up to the
    next whole token.
    """
    tokens: list[Token] = []
    position = 0
    in_character = False
    for number, token_id in enumerate(ids):
        piece = pieces[token_id]
        following = pieces[ids[number + 1]] if number + 1 < len(ids) else None
        if REPLACEMENT not in piece:
            own = piece if text.startswith(piece, position) or number else piece.removeprefix(" ")
            in_character = False
        elif following is not None and REPLACEMENT in following:
            own = "" if in_character else piece.partition(REPLACEMENT)[0]
            in_character = True
            tokens.append(Token(token_id, piece, own, partial=True))
            position += len(own)
            continue
        else:
            ending = piece.rpartition(REPLACEMENT)[2]
            end = len(text) if following is None else text.find(ending + following, position + 1) + len(ending)
            own = text[position:end]
            in_character = False
        tokens.append(Token(token_id, piece, own))
        position += len(own)
    return tokens if text_of(tokens) == text else None


def _give_tokens(trace: Trace, tokens: list[Token]) -> None:
    """Sets the trace's output tokens, and infers the tokenizer's added tokens, which no server lists.

    A token counts as added if it is a whole marker, or a tag that ended the turn.
    """
    assert trace.server
    scores = trace.server.scores
    if len(scores) == len(tokens):
        tokens = [
            Token(token.id, token.piece, token.text, token.partial, score.probability)
            for token, score in zip(tokens, scores, strict=True)
        ]
    build = TraceBuilder(trace)
    build.decoded_output(tokens)
    known = [*(trace.prompt.tokens or ()), *tokens]
    added = {token.text: token.id for token in known if token.text in _markers()}
    last = tokens[-1]
    if not is_cut_off(trace) and _TAG.fullmatch(last.text) and last.text not in _markers():
        added[last.text] = last.id
        build.set_tokenizer(end_of_turn=[last.text])
    build.set_tokenizer(added_tokens=added)


@cache
def _markers() -> set[str]:
    formats = sound_formats()
    tools = {marker for format in formats for tool in format.tools for marker in (tool.opener, tool.closer) if marker}
    return tools | {marker for format in formats for marker in format.reasoning_markers}
