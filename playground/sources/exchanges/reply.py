"""One choice of a server's reply, put together from its updates. Pastes and live streams both come this way."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from playground.parsing.calls.returned import returned_calls
from playground.sources.exchanges.calls import Calls
from playground.sources.exchanges.hidden_cut import reveal_cut
from playground.sources.exchanges.sampled import Sampled
from playground.sources.protocols.adapters import ADAPTERS, PROTOCOL_TITLES
from playground.sources.protocols.update import Update, blocks_of
from playground.sources.server.engines import ENGINES, engine_called
from playground.trace import Chunk, Piece, ServerReply, Trace, TraceBuilder
from playground.trace.server import Finish
from playground.trace.unread import Unread
from playground.wording import counted

# Each finish reason of the chat API, and what engines and datasets also call it.
_SYNONYMS: Mapping[str | None, tuple[str, ...]] = {
    "stop": ("eos", "eos_token", "word"),
    "length": ("limit", "model_length"),
    "tool_calls": ("function_call",),
    "content_filter": (),
    "abort": (),
    "error": (),
    None: ("unknown",),
}
# Every protocol's words count everywhere, since a dataset or a gateway passes them on without naming the protocol.
_FINISH_REASONS = {
    word: reason
    for synonyms in (_SYNONYMS, *(adapter.finish_reasons for adapter in ADAPTERS))
    for reason, words in synonyms.items()
    for word in (str(reason).lower(), *words)
}
_FULL_CONTEXT = ("model_length", "model_context_window_exceeded")
_UNCOUNTED = Chunk()
_DIFFERS = Unread(
    "part",
    "The deltas do not add up to the response that ends the stream: the server's stream differs from its whole, "
    "or the copy lacks some. Only the deltas were read.",
)


def finish_reason_of(spelled: str | None) -> str | None:
    """Returns the chat API's name for a finish reason. An unknown word is returned unchanged."""
    return (spelled and _FINISH_REASONS.get(spelled.lower(), spelled)) or None


def _count(claimed: int) -> int | None:
    """Returns a server's token count, or None if it is not positive or is too large for a trace file."""
    return claimed if 0 < claimed < 2**32 else None


def _grown(calls: list[str], fresh: list[Piece]) -> list[str]:
    """Returns `calls` with the `fresh` pieces appended. Each call is its name followed by its arguments so far."""
    parts = {number: [text] for number, text in enumerate(calls)}
    for piece in fresh:
        if piece.call is not None:
            parts.setdefault(piece.call, []).append(f"{piece.text} " if piece.field == "name" else piece.text)
    return ["".join(texts) for texts in parts.values()]


def _is_one_token(update: Update, pieces: list[Piece]) -> bool:
    """Whether the update has one logprob, and it is for the update's own text.

    A server's parser may hold text back, and then a chunk's logprobs belong to other text.
    """
    if len(update.logprobs) != 1 or len(pieces) != 1:
        return False
    return (update.logprobs[0].token or "").strip() == pieces[0].text.strip()


class Reply:
    """Builds a trace from a reply's updates. `add` each one; `flush` updates the text, and `finish` all the rest."""

    def __init__(self, trace: Trace, api: Literal["chat", "completion"] = "chat") -> None:
        self.trace = trace
        self._build = TraceBuilder(trace)
        self._build.set_reply(api=api)
        self.sampled = Sampled()
        self.streamed = False
        self.closed = False  # the stream's closing event has come
        self._updates = 0
        self._token_limit: int | None = None
        self._prompt_total = 0
        self._probabilities: dict[int, float | None] = {}  # by chunk
        self._previous_content = ""
        self._flushed = 0
        self._length = 0  # characters in all the pieces so far
        self._begun: set[str] = set()  # the fields that have text
        self._new_paragraph: set[str] = set()
        self._remarks: dict[str, None] = {}
        self._calls = Calls()
        self._finishes: list[Finish] = []
        self._reasoning_total = 0

    @property
    def server(self) -> ServerReply:
        assert self.trace.server
        return self.trace.server

    def add(self, update: Update) -> None:
        self._updates += 1
        self.streamed |= update.partial
        if update.repeats:
            update = self._after_what_came(update) if update.repeats == "so_far" else self._what_did_not_come(update)
        self._add_facts(update)
        if update.new_paragraph in self._begun:
            self._new_paragraph.add(update.new_paragraph)
        pieces = self._pieces_of(update)
        for piece in pieces:
            self._length += len(piece.text)
        reason = finish_reason_of(update.finish_reason)
        self.closed |= update.closes
        token_count = self.sampled.add(update, self.streamed)
        if update.logprobs and not token_count and _is_one_token(update, pieces):
            self._probabilities[len(self.server.chunks)] = update.logprobs[0].probability
        if pieces or (token_count and not self.trace.ending.finish_reason):
            self._build.add_chunk(Chunk(token_count) if token_count else _UNCOUNTED, pieces)
        if reason:
            self._finishes.append(Finish(reason, len(self.server.chunks)))
            self._build.end(
                finish_reason=reason,
                context_full=update.finish_reason in _FULL_CONTEXT,
                stop_reason=None if update.stop_reason == "" else update.stop_reason,
            )

    def leave_gap(self) -> None:
        """Records that the pasted copy omits some chunks at this point."""
        self.sampled.has_gaps = True
        self._build.add_gap(self._length)

    def flush(self) -> None:
        """Appends the new pieces to the trace's text. `add` does not, so that a long paste is joined only once."""
        server = self.server
        fresh = server.pieces[self._flushed :]
        self._flushed = len(server.pieces)
        reasoning = server.reasoning + "".join([piece.text for piece in fresh if piece.field == "reasoning"])
        content = server.content + "".join([piece.text for piece in fresh if piece.field == "content"])
        tool_calls = _grown(server.tool_calls, fresh) if self._calls else []
        self._build.set_reply(reasoning=reasoning, content=content, tool_calls=tool_calls)
        raw = None if reasoning or tool_calls else content
        if raw != self.trace.output.untokenised_text:
            self._build.set_output(untokenised_text=raw)

    def finish(self) -> Trace:
        self.flush()
        trace = self.trace
        build = self._build
        build.describe(note=", ".join([self._shape(), *self._remarks]))
        self._keep_raw_output()
        if trace.output.unread and (self.server.content or self.server.tool_calls):
            # A block before the answer was marked as hiding the whole answer. There is one, so it hides only a part.
            build.set_output(unread=[replace(unread, extent="part") for unread in trace.output.unread])
        chunks = self.server.chunks if self.streamed else []
        probabilities = [*map(self._probabilities.get, range(len(chunks)))] if self._probabilities else []
        tool_calls = [call.text for call in returned_calls(trace)] if self._calls else []
        build.set_reply(
            chunks=chunks,
            chunk_probabilities=probabilities,
            tool_calls=tool_calls,
            call_labels=self._calls.labels,
            finishes=self._finishes if self.streamed else [],
            closed=self.closed and self.streamed,
            token_total=_count(self.sampled.total or 0),
            prompt_total=_count(self._prompt_total),
            reasoning_total=_count(self._reasoning_total),
        )
        reveal_cut(trace, self._token_limit or trace.request.settings.get("max_tokens"))
        return trace

    def _keep_raw_output(self) -> None:
        """Stores the IDs if none is missing, and the logprobs' text if it contains the server's fields."""
        trace = self.trace
        build = self._build
        sampled = self.sampled
        if sampled.ids and sampled.are_whole(trace):
            build.set_output(undecoded_ids=sampled.ids, untokenised_text=trace.output.untokenised_text or None)
            build.set_reply(scores=sampled.scores())
            if sampled.missing:
                build.remark("no ID sent for the token that ended it")
        elif sampled.ids:
            build.set_output(undecoded_ids=None)
            build.set_reply(chunks=[_UNCOUNTED] * len(self.server.chunks))
            build.remark("token IDs left out because some are missing")
        raw = sampled.spelled_text() if trace.output.untokenised_text is None else None
        if raw and self.server.reasoning.strip() in raw and self.server.content.strip() in raw:
            build.set_output(untokenised_text=raw)
            build.remark("raw output taken from its logprobs")

    def _shape(self) -> str:
        server = self.server
        title = ENGINES[server.engine].title if server.engine in ENGINES else "OpenAI-style"
        shape = f"{title} {server.api}"
        if server.protocol and server.protocol not in ENGINES:
            shape = PROTOCOL_TITLES.get(server.protocol, server.protocol)
        if not self.streamed:
            return f"{shape} response"
        stream = f"{shape} stream, {counted(self._updates, 'chunk')}"
        return f"{stream}, cut off" if self.trace.ending.finish_reason in (None, "error") else stream

    def _after_what_came(self, update: Update) -> Update:
        before = self._previous_content
        self._previous_content = update.content
        ids = update.token_ids or []
        if not (len(ids) == update.token_total if ids else update.content.startswith(before)):
            return update
        new = {
            "content": update.content[len(before) :],
            "token_ids": ids[len(self.sampled.ids) :],
            "logprobs": update.logprobs[len(self.sampled.logprobs) :],
        }
        return update.model_copy(update=new)

    def _what_did_not_come(self, update: Update) -> Update:
        """Reduces an event that repeats earlier deltas to the fields that had no delta.

        A client shows the deltas, so they win. If the repeat differs from them, the trace notes that.
        """
        if update.repeats == "whole" and self.trace.coverage.is_whole:
            self.flush()
            for field in self._begun:
                streamed = "".join(getattr(self.server, field).split())
                whole = "".join(getattr(update, field).split())
                if whole not in ("", streamed):
                    self._build.leave_unread([_DIFFERS])
        calls = self._calls.unsent(update.tool_calls, are_all=update.repeats == "whole")
        return update.model_copy(update={**dict.fromkeys(self._begun, ""), "tool_calls": calls})

    def _pieces_of(self, update: Update) -> list[Piece]:
        chunk = len(self.server.chunks) if self.streamed else None
        pieces: list[Piece] = []
        for field, block in blocks_of(update):
            if field == "tool_calls":
                for part in block:
                    pieces += self._calls.add(part, chunk)
            elif block:
                pieces.append(Piece(field, self._spaced(field, block), chunk))
        return pieces

    def _spaced(self, field: str, text: str) -> str:
        self._begun.add(field)
        if field not in self._new_paragraph:
            return text
        self._new_paragraph.remove(field)
        return f"\n\n{text}"

    def _add_facts(self, update: Update) -> None:
        trace = self.trace
        build = self._build
        self._token_limit = update.token_limit or self._token_limit
        self._prompt_total = update.prompt_total or self._prompt_total
        self._reasoning_total = update.reasoning_total or self._reasoning_total
        if update.model and not trace.provenance.model:
            build.describe(model=update.model)
        if update.prompt and not trace.prompt.text:
            build.set_prompt(text=update.prompt)
        if update.prompt_ids and trace.prompt.tokens is None:
            build.set_prompt(undecoded_ids=update.prompt_ids)
        if update.error and not trace.ending.error:
            build.end(error=update.error)
        if update.remarks:
            self._remarks |= dict.fromkeys(update.remarks)
        if update.unread and not trace.output.unread:
            build.leave_unread(update.unread)
        self._add_server_facts(update)

    def _add_server_facts(self, update: Update) -> None:
        """Records the protocol, engine and reasoning field. Every chunk repeats them, so only changes are written."""
        server = self.server
        engine = server.engine
        if update.engine and (engine is None or engine_called(engine).signs.reply_fields_are_shared):
            engine = update.engine
        api = server.api
        field = server.reasoning_field
        if update.reasoning:
            api = "chat"
            field = field or update.reasoning_field
        empty = server.empty_reasoning_fields
        if update.empty_fields or empty:
            empty = [name for name in dict.fromkeys([*empty, *update.empty_fields]) if name != field]
        known = (server.protocol, server.engine, server.api, server.reasoning_field, server.empty_reasoning_fields)
        if (update.protocol, engine, api, field, empty) != known:
            self._build.set_reply(
                protocol=update.protocol, engine=engine, api=api, reasoning_field=field, empty_reasoning_fields=empty
            )
