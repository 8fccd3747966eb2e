"""The raw output behind a server's split, in whatever way its engine offers, and with no tokenizer of our own."""

import re
from functools import cache

from playground.parsing.registry import builtin_format, sound_formats
from playground.sources.protocols.update import fields_of
from playground.sources.server.connection import Connection, Waiting
from playground.sources.server.identity import Identity
from playground.sources.server.prompts import ids_in
from playground.sources.server.tokenizer import ServerTokenizer
from playground.sources.server.whole_request import WholeRequest
from playground.sources.suggest import suggest_parser
from playground.trace import Token, Trace, TraceBuilder, text_of
from playground.trace.record import REPLACEMENT, is_cut_off

_SAMPLING = "seed temperature top_p top_k min_p presence_penalty frequency_penalty repeat_penalty stop"
_TAG = re.compile(r"<[^<>\s]+>")


def repeats_generation(engine: str | None) -> bool:
    """Whether the raw output can cost a second generation."""
    return engine in ("llama.cpp", "ollama")


class RawOutput:
    def __init__(self, connection: Connection, server: Identity) -> None:
        self._connection = connection
        self._server = server
        self._root = connection.endpoint.root_path
        self._tokenizer = ServerTokenizer(connection.look_up, self._root, server)

    def add_to(self, trace: Trace, request: WholeRequest, token_total: int | None) -> Waiting[None]:
        """What cannot be had, or does not fit the reply, is left out."""
        engine = self._server.engine
        if engine is None or trace.server is None:
            return
        if repeats_generation(engine) and trace.prompt.text is not None and trace.output.undecoded_ids is None:
            yield from self._generate_again(trace, request, token_total)
        if engine == "ollama" and not request.get("stop") and (stops := (yield from self._modelfile_stops())):
            TraceBuilder(trace).set_request(settings=trace.request.settings | {"stop": stops})
        if ids := trace.prompt.undecoded_ids:
            tokens = yield from self._spell(ids)
            if tokens and trace.prompt.text in (None, text_of(tokens)):
                TraceBuilder(trace).decoded_prompt(tokens)
        if trace.output.undecoded_ids and (tokens := (yield from self._spell(trace.output.undecoded_ids))):
            _give_tokens(trace, tokens)
        parser = suggest_parser(trace)
        TraceBuilder(trace).describe(parser=parser)
        for marker in builtin_format(parser).reasoning_markers if trace.tokens else ():
            if len(ids := (yield from self._tokenizer.tokenize(marker)) or []) == 1:
                TraceBuilder(trace).set_tokenizer(added_tokens=trace.tokenizer.added_tokens | {marker: ids[0]})

    def _generate_again(self, trace: Trace, request: WholeRequest, token_total: int | None) -> Waiting[None]:
        """With no parser, from the same prompt and seed. It counts only if it holds what the first reply did."""
        server = trace.server
        model = self._server.model
        assert server
        given = request.body | fields_of(request.body.get("options"))
        sampling = {name: given[name] for name in _SAMPLING.split() if given.get(name) is not None}
        sampling |= {"stop": [stop]} if isinstance(stop := sampling.get("stop"), str) else {}
        limit = request.get("max_tokens")
        body = {"model": model, "prompt": trace.prompt.text, "stream": False}
        if self._server.engine == "ollama":
            options = {"temperature": 1, "top_p": 1} if request.protocol == "chat" else {}  # the defaults of `/v1`
            options |= fields_of(request.body.get("options")) | sampling | ({"num_predict": limit} if limit else {})
            asked = body | {"raw": True, "think": False, "options": options}
            reply = yield from self._connection.look_up(f"{self._root}/api/generate", asked)
            text = reply.get("response")
            ids = None
            count = reply.get("eval_count")
        else:
            asked = body | sampling | {"return_tokens": True} | ({"n_predict": limit} if limit else {})
            reply = yield from self._connection.look_up(f"{self._root}/completion", asked)
            ids = ids_in(reply)
            count = reply.get("tokens_predicted")
            text = (yield from self._tokenizer.detokenize(ids)) if ids else None
        if not isinstance(text, str):
            return
        if token_total in (None, count) and server.reasoning.strip() in text and server.content.strip() in text:
            TraceBuilder(trace).set_output(untokenised_text=text, undecoded_ids=ids, token_seconds=[])
            TraceBuilder(trace).remark("raw output from a second generation with the same seed")
        else:
            TraceBuilder(trace).remark("no raw output since a second generation differed")

    def _modelfile_stops(self) -> Waiting[list[str]]:
        """Those that are words. The others are the template's own tags, which only end a turn."""
        shown = yield from self._connection.look_up(f"{self._root}/api/show", {"model": self._server.model})
        stops = re.findall(r'^stop +"(.*)"$', str(shown.get("parameters")), re.MULTILINE)
        return [stop for stop in stops if not re.fullmatch(r"[<\[].*[>\]]", stop)]

    def _spell(self, ids: list[int]) -> Waiting[list[Token] | None]:
        distinct = list(dict.fromkeys(ids))
        pieces = yield from self._tokenizer.detokenize_each([[one] for one in distinct])
        if pieces is None or (text := (yield from self._tokenizer.detokenize(ids))) is None:
            return None
        return _cut(text, ids, dict(zip(distinct, pieces, strict=True)))


def _cut(text: str, ids: list[int], pieces: dict[int, str]) -> list[Token] | None:
    """Tokens that join to `text`. Those that split characters share what lies between their neighbours."""
    tokens: list[Token] = []
    position = 0
    broken = False
    for number, token_id in enumerate(ids):
        piece = pieces[token_id]
        following = pieces[ids[number + 1]] if number + 1 < len(ids) else None
        if REPLACEMENT not in piece:
            own = piece if text.startswith(piece, position) or number else piece.removeprefix(" ")
            broken = False
        elif following is not None and REPLACEMENT in following:
            own = "" if broken else piece.partition(REPLACEMENT)[0]
            broken = True
            tokens.append(Token(token_id, piece, own, partial=True))
            position += len(own)
            continue
        else:
            ending = piece.rpartition(REPLACEMENT)[2]
            end = len(text) if following is None else text.find(ending + following, position + 1) + len(ending)
            own = text[position:end]
            broken = False
        tokens.append(Token(token_id, piece, own))
        position += len(own)
    return tokens if text_of(tokens) == text else None


def _give_tokens(trace: Trace, tokens: list[Token]) -> None:
    """No server lists its added tokens, so a token that is a whole marker, or that ended the turn, counts as one."""
    assert trace.server
    if len(scores := trace.server.scores) == len(tokens):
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
