"""`parse` and `StreamParser`: the library's way into the parsers."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from playground.errors import InputError
from playground.hub import architectures_of, chat_template, load_vocabulary, model_name
from playground.lanes import find_parser, lead_lane
from playground.parsing.calls.tools import checked_tools
from playground.parsing.custom import parser_name
from playground.parsing.infer import infer_parser
from playground.parsing.lane import Split
from playground.parsing.reader import Reader
from playground.parsing.registry import normalise
from playground.parsing.state_machine import Delta
from playground.sources.attach import as_ids, attach
from playground.sources.suggest import markers_in_use
from playground.trace import Output, Piece, Provenance, ServerReply, Trace, TraceBuilder
from playground.vocabulary import Decoder


def parse(
    output: str | Iterable[int] | Trace,
    parser: str | os.PathLike[str] | None = None,
    prompt: str | Iterable[int] | None = None,
    tokenizer: object = None,
    thinking: bool | None = None,
    native_reasoning: str | None = None,
    tools: Iterable[Mapping[str, Any]] | None = None,
) -> Split:
    """Split a whole output: text, token IDs or a trace. Bad input raises `ValueError`."""
    _check_types(thinking=(thinking, bool), native_reasoning=(native_reasoning, str))
    if isinstance(output, Trace):
        trace = replace(output)
    elif isinstance(output, str):
        trace = Trace(output=Output(untokenised_text=output))
    else:
        trace = Trace(output=Output(undecoded_ids=as_ids(output)))
    attach(trace, prompt, tokenizer, thinking)
    if tools is not None:
        TraceBuilder(trace).set_request(tools=checked_tools(tools, "tools"))
    parser = _choose(parser, trace, tokenizer)
    return _split(trace, parser) if native_reasoning is None else _split_beside(native_reasoning, trace, parser)


def _split(trace: Trace, parser: str) -> Split:
    return lead_lane(trace, parser).or_raise().split


def _check_types(**arguments: tuple[object, type]) -> None:
    for name, (value, kind) in arguments.items():
        if value is not None and not isinstance(value, kind):
            raise InputError(f"{name} takes a {kind.__name__}, not {type(value).__name__}.")


def _choose(parser: object, trace: Trace, tokenizer: object) -> str:
    """The name of the parser to use: the caller's, else the trace's own, else the one that fits the tokenizer."""
    return trace.parser or _infer(trace, tokenizer) if parser is None else parser_name(parser)


def _infer(trace: Trace, tokenizer: object) -> str:
    architectures: list[str] = []
    template = getattr(tokenizer, "chat_template", None)
    model = str(getattr(tokenizer, "name_or_path", ""))
    if isinstance(tokenizer, str | os.PathLike):
        model = model_name(os.fspath(tokenizer))
        architectures = architectures_of(model)
        template = chat_template(model)
    parser = infer_parser(architectures, trace.tokenizer.added_tokens, str(template or ""), model)
    # The template shows no format, but the output has reasoning markers, so infer again without the template.
    if parser == "none" and markers_in_use().search(trace.text or ""):
        return infer_parser(architectures, trace.tokenizer.added_tokens)
    return parser


def _split_beside(reasoning: str, trace: Trace, parser: str) -> Split:
    """Split an output whose reasoning a server already sent in a separate field.

    An output given as text is taken as the server's `content`. One given as IDs is taken as the whole raw output.
    """
    if trace.server and trace.server.api == "chat":
        pieces = [Piece("reasoning", reasoning), *(each for each in trace.server.pieces if each.field != "reasoning")]
        return _split(replace(trace, server=replace(trace.server, reasoning=reasoning, pieces=pieces)), parser)
    if not reasoning.strip():
        return _split(replace(trace, server=ServerReply(content=trace.text or "")), parser)
    if normalise(parser) == "disabled":  # this parser ignores the server's reasoning field
        return _split(trace, parser)
    own = Split(parser, answer=trace.output.untokenised_text or "")
    if trace.output.untokenised_text is None:
        own = _split(trace, parser)
        if all(boundary.kind == "end_of_turn" for boundary in own.boundaries):
            own = _split(trace, "none")
    reply = ServerReply(reasoning=reasoning, content=own.answer)
    return replace(
        _split(Trace(provenance=Provenance(formats=trace.provenance.formats), server=reply), parser),
        tool_calls=own.tool_calls,
        calls=own.calls,
    )


class StreamParser:
    """Split an output as it arrives. Joined, the deltas equal the strings that `parse` gives."""

    def __init__(
        self,
        parser: str | os.PathLike[str] | None = None,
        prompt: str | Iterable[int] | None = None,
        tokenizer: object = None,
        thinking: bool | None = None,
    ) -> None:
        _check_types(thinking=(thinking, bool))
        vocabulary = None if tokenizer is None else load_vocabulary(tokenizer)
        self._decoder = Decoder(vocabulary) if vocabulary else None
        self._trace = Trace(output=Output(tokens=[] if vocabulary else None))
        attach(self._trace, prompt, vocabulary, thinking)
        parser = _choose(parser, self._trace, tokenizer)
        format = find_parser(parser, self._trace).stream_format
        if format is None:
            raise InputError(f"StreamParser runs built-in and custom formats. Use parse() for {parser}.")
        self._reader = Reader(format, self._trace)
        self._taking: type | None = None  # the type of the chunks, str or list, set by the first non-empty chunk
        self._finished = False
        self._feed_text = self._reader.machine.feed

    def feed(self, chunk: str | Iterable[int] | int) -> Delta:
        """Take the next text or token IDs, and return the text that they add to each pane."""
        ready: Any = chunk if type(chunk) is self._taking else self._admit(chunk)
        if self._taking is not list:
            return self._feed_text(ready)
        if ready and type(ready[0]) is list:  # a batch of one
            ready = as_ids(ready)
        return self._reader.feed_tokens(self._decoder.decode(ready))  # type: ignore[union-attr]

    def finish(self) -> Delta:
        """End the output, and release any text that was waiting to become a marker."""
        if self._finished:
            return Delta()
        self._finished = True
        self._taking = None
        return self._reader.finish()

    @property
    def content_start(self) -> int | None:
        """The token at which content starts, so far. None while reasoning goes on, and for text."""
        return self._reader.content_start

    def _admit(self, chunk: str | Iterable[int] | int) -> str | list[int]:
        if self._finished:
            raise InputError("This stream has finished. Make a new StreamParser for the next output.")
        ready = str(chunk) if isinstance(chunk, str) else as_ids(chunk)
        if not ready:
            return [] if self._taking is list else ""
        if self._taking not in (None, type(ready)):
            raise InputError("A stream takes text or token IDs, not both.")
        if isinstance(ready, list) and self._decoder is None:
            raise InputError("Token IDs need a tokenizer. Pass tokenizer= to StreamParser.")
        if self._taking is None and isinstance(ready, str) and self._decoder:
            self._reader = Reader(self._reader.format, self._trace.with_output(tokens=None), self._reader.start)
            self._feed_text = self._reader.machine.feed
        self._taking = type(ready)
        return ready
