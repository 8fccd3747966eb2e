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
from playground.sources.protocols.errors import ServerError
from playground.sources.server.bodies import question_post, whole_post, with_thinking
from playground.sources.server.client import Client, connect, updates_in
from playground.sources.server.connection import DONE, Arrival, Connection, Dropped
from playground.sources.server.endpoint import Endpoint, ServerRequest
from playground.sources.server.engine import Post, Waiting
from playground.sources.server.whole_request import WholeRequest
from playground.sources.suggest import suggest_parser
from playground.trace import Provenance, Trace, TraceBuilder
from playground.vocabulary import Decoder

__all__ = ["ServerRequest", "ServerRun"]


class ServerRun:
    """Iterate to fill `trace`. It yields after each delta, and four times a second while the server is silent.

    A failure before any output raises `InputError`. One after it is the trace's `error`.
    """

    def __init__(self, request: ServerRequest, tokenizer: object = None, client: Client | None = None) -> None:
        """A caller that sends many requests gives its `client`, in place of the request's URL and key."""
        self._request = request
        self._client = client
        self._connection = client.connection if client else Connection(Endpoint(request.url, request.key))
        if request.raw_prompt is None and not request.messages and not request.whole:
            raise InputError("There is nothing to send: give a message or a raw prompt.")
        self._vocabulary = None if tokenizer is None else load_vocabulary(tokenizer)
        self._decoder = self._vocabulary and Decoder(self._vocabulary)
        self.trace = Trace(provenance=Provenance(origin="server", model=request.model or None))
        self._build = TraceBuilder(self.trace)
        self._build.set_request(settings={name: value for name, value in request.options.items() if value is not None})
        if request.raw_prompt is None:
            self._build.set_request(messages=list(request.messages), thinking=request.options.get("thinking"))
        self.failure: InputError | None = None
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
        """The number of output tokens, as the server counted them."""
        return self._reply.sampled.total

    def _run(self) -> Waiting[None]:
        try:
            with closing(self._converse()) as steps:
                for _ in steps:
                    yield
                    if self._closed.is_set():
                        return
        except InputError as failure:
            # After the output has ended, a failure is recorded only if the server itself reported it.
            if self.trace.ending.finish_reason in (None, "error") or isinstance(failure, ServerError):
                self.failure = failure
                self._build.end(finish_reason="error", error=self._connection.endpoint.anonymous(str(failure)))
                if not self._reply.server.chunks:
                    raise InputError(self._connection.endpoint.safe(str(failure))) from None
        finally:
            self._finish()

    def _converse(self) -> Waiting[None]:
        request = self._request
        started = time.monotonic()
        model = request.model
        if not model and request.whole:
            model = str(request.whole.body.get("model") or "")
        client = self._client or (yield from connect(self._connection, model))
        self._build.describe(model=client.model)
        self._build.set_reply(engine=client.engine.name or None)
        if request.whole:
            post = yield from self._prepare_whole(request.whole, client)
        else:
            post = yield from self._prepare_question(client)
        self._build.describe(parser=suggest_parser(self.trace))
        yield from self._follow(client, post, started)

    def _prepare_question(self, client: Client) -> Waiting[Post]:
        request = self._request
        self._build.set_prompt(text=request.raw_prompt)
        post = question_post(request, client.model, client.engine)
        prompt = yield from client.engine.prompt_of_question(client.look_up, post.body)
        if prompt.text is not None:
            self._build.set_prompt(text=prompt.text, undecoded_ids=prompt.ids)
            if request.prefer_ids:
                request = replace(request, raw_prompt=prompt.text)
                post = question_post(request, client.model, client.engine)
        self._build.set_reply(api="chat" if request.raw_prompt is None else "completion")
        return post

    def _prepare_whole(self, whole: WholeRequest, client: Client) -> Waiting[Post]:
        whole = whole.addressed_to(client.model, client.engine.ignored_fields)
        if (thinking := self._request.options.get("thinking")) is not None:
            whole = with_thinking(whole, client.engine, thinking)
        if known := read_request({"stream": whole.streams} | whole.body):
            known.apply_to(self.trace)
        prompt = yield from client.engine.prompt_of(client.look_up, whole)
        if prompt.text is not None:
            self._build.set_prompt(text=prompt.text, undecoded_ids=prompt.ids)
        return whole_post(whole, client.engine)

    def _follow(self, client: Client, post: Post, started: float) -> Waiting[None]:
        trace = self.trace
        name = self._connection.endpoint.name
        saw_done = False
        with closing(client.send(post)) as arrivals:
            for arrival in arrivals:
                if arrival:
                    saw_done = arrival.data is DONE
                    self._reply.closed |= saw_done
                    self._take(arrival)
                    new_tokens = len(self._reply.sampled.ids) - len(trace.output.token_seconds)
                    self._build.time_tokens(new_tokens, round(arrival.time - started, 4))
                yield
        if trace.ending.finish_reason is None and not self._reply.server.chunks:
            raise InputError(f"{name} sent no output. Check that the URL is an OpenAI-compatible API.")
        if trace.ending.finish_reason is None and self._reply.streamed and not saw_done:
            raise Dropped(f"{name} ended the stream before the output was finished.")
        self._has_ended = True

    def _take(self, arrival: Arrival) -> None:
        reply = self._reply
        updates = updates_in(arrival.data)
        if not updates:
            return
        for update in updates:
            if update.index == 0:
                reply.add(update)
        reply.flush()
        self._show_ids()
        if self.trace.ending.error:
            raise ServerError(self.trace.ending.error)

    def _show_ids(self) -> None:
        """Puts the IDs received so far on the trace. Clears them if the server has skipped some, or still may."""
        trace = self.trace
        sampled = self._reply.sampled
        if sampled.has_gaps or sampled.may_skip or not sampled.ids:
            self._build.set_output(tokens=None, undecoded_ids=None)
            return
        if self._vocabulary and self._decoder:
            with suppress(InputError):  # `_finish` says that the tokenizer does not fit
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
        except InputError as misfit:
            self._build.set_tokenizer(name=None, added_tokens={}, special_ids=[], end_of_turn=[])
            self._build.describe(note=f"{trace.note}. {misfit}")
        self._build.describe(parser=suggest_parser(trace))
