"""A live server as the source of a trace."""

import asyncio
import queue
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import suppress

from playground.hub import load_vocabulary
from playground.sources.attach import attach, decode_prompt, with_scores
from playground.sources.exchanges.reply import Reply
from playground.sources.protocols.adapters import updates_of
from playground.sources.protocols.errors import NoResponse, ServerError
from playground.sources.server.client import DONE, Opening, converse
from playground.sources.server.endpoint import Endpoint, ServerRequest
from playground.sources.suggest import suggest_parser
from playground.trace import ServerReply, Trace
from playground.vocabulary import Decoder

__all__ = ["ServerRequest", "ServerRun"]

_HEARTBEAT_SECONDS = 0.25
_END = object()


class ServerRun:
    """Iterate to fill `trace`. It yields after each delta, and four times a second while the server is silent."""

    def __init__(self, request: ServerRequest, tokenizer: object = None) -> None:
        self._request, self._endpoint = request, Endpoint(request.url, request.key)
        if request.raw_prompt is None and not request.messages:
            raise ValueError("There is nothing to send: give a message or a raw prompt.")
        self._vocabulary = None if tokenizer is None else load_vocabulary(tokenizer)
        self._decoder = self._vocabulary and Decoder(self._vocabulary)
        self.trace = Trace(origin="server", model=request.model or None)
        self.trace.settings = {name: value for name, value in request.options.items() if value is not None}
        if request.raw_prompt is None:
            self.trace.messages, self.trace.thinking = list(request.messages), request.options.get("thinking")
        self._reply = Reply(self.trace, ServerReply())
        self._events: queue.SimpleQueue[tuple[float, object]] = queue.SimpleQueue()
        self._closed = threading.Event()
        self._steps = self._run()

    def __iter__(self) -> Iterator[None]:
        return self._steps

    def close(self) -> None:
        """Hang up, so that the server stops too. The trace keeps what arrived. Any thread may call this."""
        self._closed.set()
        with suppress(ValueError):  # another thread is inside the iteration, and ends it at its next step
            self._steps.close()

    def _run(self) -> Generator[None, None, None]:
        started = time.monotonic()
        threading.Thread(target=lambda: asyncio.run(self._listen()), daemon=True).start()
        try:
            yield from self._follow(started)
        except ValueError as failure:
            message = self._endpoint.safe(str(failure))
            if self.trace.finish_reason is None:
                self.trace.finish_reason, self.trace.error = "error", message
                if not self._reply.server.chunks:
                    raise ValueError(message) from None
        finally:
            self._closed.set()
            self._finish()

    async def _listen(self) -> None:
        """The connection has a thread of its own, so that a silent server never blocks `close`."""

        def send(event: object) -> None:
            self._events.put((time.monotonic(), event))

        conversation = asyncio.create_task(converse(self._request, self._endpoint, send))
        while not conversation.done() and not self._closed.is_set():
            await asyncio.wait([conversation], timeout=_HEARTBEAT_SECONDS / 2)
        failure = conversation.exception() if conversation.done() else None
        send(_END if failure is None else ValueError(str(failure)))

    def _follow(self, started: float) -> Iterator[None]:
        while not self._closed.is_set():
            with suppress(queue.Empty):
                arrived, event = self._events.get(timeout=_HEARTBEAT_SECONDS)
                if event is _END:
                    break
                self._take(event)
                new_tokens = len(self._reply.sampled.ids) - len(self.trace.token_seconds)
                self.trace.token_seconds += [round(arrived - started, 4)] * new_tokens
            yield
        if not self._closed.is_set() and self.trace.finish_reason is None:
            name = self._endpoint.name
            if self._reply.server.chunks:
                raise ValueError(f"{name} ended the stream before the output was finished.")
            raise ValueError(f"{name} sent no output. Check that the URL is an OpenAI-compatible API.")

    def _take(self, event: object) -> None:
        trace, reply = self.trace, self._reply
        if isinstance(event, ValueError):
            raise event
        if event is DONE and reply.server.chunks:
            trace.finish_reason = trace.finish_reason or "stop"
        if isinstance(event, Opening):
            trace.model, trace.prompt, trace.undecoded_prompt_ids = event.model, event.prompt, event.prompt_ids
            reply.server.engine, reply.server.api = event.engine, "chat" if event.chat else "completion"
            trace.parser = suggest_parser(trace)
            return
        try:
            for update in updates_of(event)[:1]:
                reply.add(update)
        except NoResponse as other:  # a keep-alive, unless it is an error
            if isinstance(other, ServerError):
                raise
        reply.flush()
        self._show_ids()

    def _show_ids(self) -> None:
        """IDs show as they come, unless they may yet prove incomplete. At a gap, they are taken back."""
        trace, sampled = self.trace, self._reply.sampled
        if sampled.has_gaps or sampled.may_skip or not sampled.ids:
            trace.tokens = trace.undecoded_ids = None
            return
        if self._vocabulary and self._decoder:
            with suppress(ValueError):  # `_finish` says that the tokenizer does not fit
                decode_prompt(trace, self._vocabulary)
                if trace.tokens is None:
                    self._vocabulary.stamp(trace)
                tokens = trace.tokens or []
                new = self._decoder.decode(sampled.ids[len(tokens) :])
                tokens += with_scores(self._vocabulary, new, sampled.scores(len(tokens)))
                trace.tokens, trace.untokenised_text = tokens, None
                return
        self._decoder, trace.tokens, trace.undecoded_ids = None, None, sampled.ids

    def _finish(self) -> None:
        trace = self.trace
        trace.finish_reason = trace.finish_reason or "stopped"
        trace.tokens = None
        self._reply.finish()
        if trace.undecoded_ids is None or not any(chunk.token_count for chunk in self._reply.server.chunks):
            trace.token_seconds = []
        try:
            attach(trace, tokenizer=self._vocabulary)
        except ValueError as misfit:
            trace.tokenizer, trace.added_tokens, trace.special_ids, trace.end_of_turn = None, {}, [], []
            trace.note = f"{trace.note}. {misfit}"
        trace.parser = suggest_parser(trace)
