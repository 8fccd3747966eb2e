"""A live server as the source of a trace."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace

from playground.errors import InputError
from playground.hub import load_vocabulary
from playground.sources.attach import attach, decode_prompt, with_scores
from playground.sources.exchanges.reply import Reply
from playground.sources.exchanges.request import read_request
from playground.sources.protocols.adapters import updates_of
from playground.sources.protocols.errors import NoResponse, ServerError
from playground.sources.server.bodies import RAW_ROUTES, Body, base_body, extensions, observers, with_thinking
from playground.sources.server.connection import DONE, Connection, Dropped, Event, Refusal, Waiting
from playground.sources.server.endpoint import Endpoint, ServerRequest
from playground.sources.server.identity import Identity, identify
from playground.sources.server.prompts import llama_prompt, ollama_prompt
from playground.sources.server.whole_request import WholeRequest
from playground.sources.suggest import suggest_parser
from playground.trace import Provenance, Trace, TraceBuilder
from playground.vocabulary import Decoder

__all__ = ["ServerRequest", "ServerRun"]

Plan = tuple[str, Body, list[Body]]  # a path, a body, and the sets of fields to try adding


class ServerRun:
    """Iterate to fill `trace`. It yields after each delta, and four times a second while the server is silent.

    A failure before any output raises `ValueError`. One after it is the trace's `error`.
    """

    def __init__(
        self,
        request: ServerRequest,
        tokenizer: object = None,
        connection: Connection | None = None,
        server: Identity | None = None,
    ) -> None:
        """`connection` and `server` are for a caller that sends many requests."""
        self._request = request
        self._server = server
        self._connection = connection or Connection(Endpoint(request.url, request.key))
        if request.raw_prompt is None and not request.messages and not request.whole:
            raise InputError("There is nothing to send: give a message or a raw prompt.")
        self._vocabulary = None if tokenizer is None else load_vocabulary(tokenizer)
        self._decoder = self._vocabulary and Decoder(self._vocabulary)
        self.trace = Trace(provenance=Provenance(origin="server", model=request.model or None))
        self._build = TraceBuilder(self.trace)
        self._build.set_request(settings={name: value for name, value in request.options.items() if value is not None})
        if request.raw_prompt is None:
            self._build.set_request(messages=list(request.messages), thinking=request.options.get("thinking"))
        self.failure: ValueError | None = None
        self._reply = Reply(self.trace)
        self._closed = threading.Event()
        self._has_ended = False
        self._steps = self._run()

    def __iter__(self) -> Iterator[None]:
        return self._steps

    def close(self) -> None:
        """Hang up, so that the server stops too. The trace keeps what arrived. Any thread may call this."""
        self._closed.set()
        with suppress(ValueError):  # another thread is inside the iteration, and ends it at its next step
            self._steps.close()

    @property
    def token_total(self) -> int | None:
        """By the server's own count."""
        return self._reply.sampled.total

    def _run(self) -> Waiting[None]:
        try:
            with closing(self._converse()) as steps:
                for _ in steps:
                    yield
                    if self._closed.is_set():
                        return
        except ValueError as failure:
            # Once the output has ended, only what the server itself reports still counts.
            if self.trace.ending.finish_reason in (None, "error") or isinstance(failure, ServerError):
                self.failure = failure
                self._build.end(finish_reason="error", error=self._connection.endpoint.anonymous(str(failure)))
                if not self._reply.server.chunks:
                    raise InputError(self._connection.endpoint.safe(str(failure))) from None
        finally:
            self._finish()

    def _converse(self) -> Waiting[None]:
        request = self._request
        trace = self.trace
        started = time.monotonic()
        model = request.model or (str(request.whole.body.get("model") or "") if request.whole else None)
        server = self._server or (yield from identify(self._connection, model))
        self._build.describe(model=server.model)
        self._build.set_reply(engine=server.engine)
        plan = self._plan_whole(request.whole, server) if request.whole else self._plan_question(server)
        path, body, additions = yield from plan
        self._build.describe(parser=suggest_parser(trace))
        for addition in additions:
            try:
                return (yield from self._follow(path, addition | body, started))
            except Refusal as refusal:
                if not addition or refusal.status not in (400, 422):
                    raise

    def _plan_question(self, server: Identity) -> Waiting[Plan]:
        request = self._request
        trace = self.trace
        endpoint = self._connection.endpoint
        self._build.set_prompt(text=request.raw_prompt)
        body = base_body(request, server.model, server.engine)
        if server.engine == "llama.cpp":
            prompt, ids = yield from llama_prompt(self._connection, body)
            self._build.set_prompt(text=prompt, undecoded_ids=ids)
            request = replace(request, raw_prompt=trace.prompt.text) if request.prefer_ids else request
        chat = request.raw_prompt is None
        self._build.set_reply(api="chat" if chat else "completion")
        own_route = RAW_ROUTES.get(server.engine or "")
        raw = endpoint.root_path + own_route if own_route else f"{endpoint.api_path}/completions"
        body = base_body(request, server.model, server.engine)
        return endpoint.path_for("chat") if chat else raw, body, extensions(server.engine, chat)

    def _plan_whole(self, whole: WholeRequest, server: Identity) -> Waiting[Plan]:
        trace = self.trace
        whole = whole.addressed_to(server.model, server.engine)
        if (thinking := self._request.options.get("thinking")) is not None:
            whole = with_thinking(whole, server.engine, thinking)
        if known := read_request({"stream": whole.streams} | whole.body):
            known.apply_to(trace)
        if server.engine == "llama.cpp" and whole.protocol == "chat":
            prompt, ids = yield from llama_prompt(self._connection, whole.body)
            self._build.set_prompt(text=prompt, undecoded_ids=ids)
        elif server.engine == "ollama" and whole.protocol in ("chat", "ollama"):
            prompt = yield from ollama_prompt(self._connection, whole)
            self._build.set_prompt(text=prompt)
        return self._connection.endpoint.path_for(whole.protocol), whole.body, observers(server.engine, whole)

    def _follow(self, path: str, body: Body, started: float) -> Waiting[None]:
        trace = self.trace
        name = self._connection.endpoint.name
        last = None
        with closing(self._connection.events(path, body)) as events:
            for event in events:
                if event:
                    self._take(last := event)
                    new_tokens = len(self._reply.sampled.ids) - len(trace.output.token_seconds)
                    self._build.time_tokens(new_tokens, round(event.arrived - started, 4))
                yield
        if trace.ending.finish_reason is None and not self._reply.server.chunks:
            raise InputError(f"{name} sent no output. Check that the URL is an OpenAI-compatible API.")
        if trace.ending.finish_reason is None and self._reply.streamed and not (last and last.data is DONE):
            raise Dropped(f"{name} ended the stream before the output was finished.")
        self._has_ended = True

    def _take(self, event: Event) -> None:
        reply = self._reply
        try:
            updates = updates_of(event.data)
        except NoResponse as other:  # a keep-alive, unless it is an error
            if isinstance(other, ServerError):
                raise
            return
        for update in updates:
            if update.index == 0:
                reply.add(update)
        reply.flush()
        self._show_ids()
        if self.trace.ending.error:
            raise ServerError(self.trace.ending.error)

    def _show_ids(self) -> None:
        """IDs show as they come, unless they may yet prove incomplete. At a gap, they are taken back."""
        trace = self.trace
        sampled = self._reply.sampled
        if sampled.has_gaps or sampled.may_skip or not sampled.ids:
            self._build.set_output(tokens=None, undecoded_ids=None)
            return
        if self._vocabulary and self._decoder:
            with suppress(ValueError):  # `_finish` says that the tokenizer does not fit
                decode_prompt(trace, self._vocabulary)
                if trace.tokens is None:
                    self._vocabulary.stamp(trace)
                tokens = trace.tokens or []
                new = self._decoder.decode(sampled.ids[len(tokens) :])
                tokens += with_scores(self._vocabulary, new, sampled.scores(len(tokens)))
                self._build.set_output(tokens=tokens, untokenised_text=None)
                return
        self._decoder = None
        self._build.set_output(tokens=None, undecoded_ids=sampled.ids)

    def _finish(self) -> None:
        trace = self.trace
        self._build.end(finish_reason=trace.ending.finish_reason or (None if self._has_ended else "stopped"))
        self._build.set_output(tokens=None)
        self._reply.finish()
        if trace.output.undecoded_ids is None or not any(chunk.token_count for chunk in self._reply.server.chunks):
            self._build.set_output(token_seconds=[])
        try:
            attach(trace, tokenizer=self._vocabulary)
        except ValueError as misfit:
            self._build.set_tokenizer(name=None, added_tokens={}, special_ids=[], end_of_turn=[])
            self._build.describe(note=f"{trace.note}. {misfit}")
        self._build.describe(parser=suggest_parser(trace))
