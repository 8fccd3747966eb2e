"""One choice of a server's reply, put together from its updates. Pastes and live streams both come this way."""

import json
from dataclasses import dataclass, replace

from playground.sources.exchanges.hidden_cut import reveal_cut
from playground.sources.exchanges.sampled import Sampled
from playground.sources.protocols.update import CallPart, Update
from playground.trace import Chunk, ServerReply, Trace
from playground.trace.server import ENGINE_TITLES, PROTOCOL_TITLES
from playground.trace.unread import Unread
from playground.wording import counted

# Each finish reason of the chat API, and what other protocols call it. Any other is kept as it is.
_SYNONYMS = {
    "stop": "eos word end_turn stop_sequence complete",
    "length": "limit max_tokens max_output_tokens model_length model_context_window_exceeded",
    "tool_calls": "function_call tool_use tool_call",
    "content_filter": "refusal safety recitation blocklist prohibited_content spii model_armor content_filtered "
    "guardrail_intervened",
    "abort": "timeout",
    "error": "",
    None: "none unknown finish_reason_unspecified",
}
_FULL_CONTEXT = ("model_length", "model_context_window_exceeded")
_FINISH_REASONS = {name: reason for reason, names in _SYNONYMS.items() for name in [str(reason), *names.split()]}
_DIFFERS = Unread(
    "part",
    "The deltas do not add up to the response that ends the stream: the server's stream differs from its whole, "
    "or the copy lacks some. Only the deltas were read.",
)


def finish_reason_of(spelled: str | None) -> str | None:
    return (spelled and _FINISH_REASONS.get(spelled.lower(), spelled)) or None


def _count(claimed: int) -> int | None:
    """None for one that a trace file could not hold."""
    return claimed if 0 < claimed < 2**32 else None


@dataclass
class _Call:
    pieces: list[str]
    if_empty: str
    closing: str


class Reply:
    """`add` each update. The trace's text is up to date after `flush`, and the rest of it after `finish`."""

    def __init__(self, trace: Trace, server: ServerReply) -> None:
        self.trace, self.server = trace, server
        trace.server = server
        self.sampled = Sampled()
        self.streamed = False
        self._updates = 0
        self._token_limit: int | None = None
        self._prompt_total = 0
        self._previous_content = ""
        self._flushed = 0
        self._begun: set[str] = set()  # the fields that have text
        self._new_paragraph: set[str] = set()
        self._remarks: dict[str, None] = {}
        self._calls: list[_Call] = []
        self._open_calls: dict[int, _Call] = {}  # by the server's index

    def add(self, update: Update) -> None:
        self._updates += 1
        self.streamed |= update.partial
        if update.repeats:
            update = self._after_what_came(update) if update.repeats == "so_far" else self._what_did_not_come(update)
        self._add_facts(update)
        if update.new_paragraph in self._begun:
            self._new_paragraph.add(update.new_paragraph)
        reasoning, content = self._spaced("reasoning", update.reasoning), self._spaced("content", update.content)
        calls = "".join([self._add_call(call) for call in update.tool_calls])
        reason = finish_reason_of(update.finish_reason)
        if self._open_calls and (reason or not self.streamed):
            calls += self._close_calls()
        token_count = self.sampled.add(update, self.streamed)
        if reasoning or content or calls or (token_count and not self.trace.finish_reason):
            self.server.chunks.append(Chunk(reasoning, content, calls, token_count or None))
        if reason:
            self.trace.finish_reason = reason
            self.trace.context_full = update.finish_reason in _FULL_CONTEXT
            self.trace.stop_reason = None if update.stop_reason == "" else update.stop_reason

    def flush(self) -> None:
        """Text is joined only when someone looks, so that a long paste is joined once."""
        server, fresh = self.server, self.server.chunks[self._flushed :]
        self._flushed = len(server.chunks)
        server.reasoning += "".join([chunk.reasoning for chunk in fresh])
        server.content += "".join([chunk.content for chunk in fresh])
        if self._calls and any(chunk.tool_call for chunk in fresh):
            server.tool_calls = ["".join(call.pieces) for call in self._calls]
        self.trace.untokenised_text = None if server.reasoning or server.tool_calls else server.content

    def finish(self) -> Trace:
        self.flush()
        trace, server, sampled = self.trace, self.server, self.sampled
        remarks = [self._shape(), *self._remarks]
        if sampled.ids and sampled.are_whole(trace):
            trace.undecoded_ids, server.scores = sampled.ids, sampled.scores()
            trace.untokenised_text = trace.untokenised_text or None
            remarks += ["no ID sent for the token that ended it"] if sampled.missing else []
        elif sampled.ids:
            trace.undecoded_ids = None
            server.chunks = [replace(chunk, token_count=None) for chunk in server.chunks]
            remarks.append("token IDs left out because some are missing")
        raw = sampled.spelled_text() if trace.untokenised_text is None else None
        if raw and server.reasoning.strip() in raw and server.content.strip() in raw:
            trace.untokenised_text = raw
            remarks.append("raw output taken from its logprobs")
        if server.content or server.tool_calls:  # a block that came first did not know of them
            trace.unread = [replace(unread, extent="part") for unread in trace.unread]
        server.chunks = server.chunks if self.streamed else []
        trace.note = ", ".join(remarks)
        if trace.finish_reason == "length":
            server.prompt_total = _count(self._prompt_total)
        if sampled.total and (server.protocol == "responses" or trace.finish_reason == "length"):
            server.token_total = _count(sampled.total)
            reveal_cut(trace, self._token_limit or trace.settings.get("max_tokens"))
        return trace

    def _shape(self) -> str:
        server = self.server
        by_engine = f"{ENGINE_TITLES.get(server.engine or '', 'OpenAI-style')} {server.api}"
        shape = PROTOCOL_TITLES.get(server.protocol or "", by_engine)
        if not self.streamed:
            return f"{shape} response"
        cut_off = self.trace.finish_reason in (None, "error")
        return f"{shape} stream, {counted(self._updates, 'chunk')}{', cut off' * cut_off}"

    def _after_what_came(self, update: Update) -> Update:
        before, self._previous_content, ids = self._previous_content, update.content, update.token_ids or []
        if not (len(ids) == update.token_total if ids else update.content.startswith(before)):
            return update
        new = {
            "content": update.content[len(before) :],
            "token_ids": ids[len(self.sampled.ids) :],
            "logprobs": update.logprobs[len(self.sampled.logprobs) :],
        }
        return update.model_copy(update=new)

    def _what_did_not_come(self, update: Update) -> Update:
        """The deltas are what a client shows, so an event that repeats them only fills a field that had none."""
        if update.repeats == "whole":
            self.flush()
            for field in self._begun:
                streamed, whole = ("".join(getattr(each, field).split()) for each in (self.server, update))
                self.trace.unread += [_DIFFERS] * (whole not in ("", streamed) and _DIFFERS not in self.trace.unread)
        return update.model_copy(update=dict.fromkeys(self._begun, "") | ({"tool_calls": ()} if self._calls else {}))

    def _spaced(self, field: str, text: str) -> str:
        if not text:
            return text
        self._begun.add(field)
        if field not in self._new_paragraph:
            return text
        self._new_paragraph.remove(field)
        return f"\n\n{text}"

    def _add_facts(self, update: Update) -> None:
        trace, server = self.trace, self.server
        trace.model = trace.model or update.model
        trace.prompt = trace.prompt or update.prompt or None
        trace.error = trace.error or update.error
        server.protocol, self._token_limit = update.protocol, update.token_limit or self._token_limit
        self._prompt_total = update.prompt_total or self._prompt_total
        if update.prompt_ids and trace.prompt_tokens is None:
            trace.undecoded_prompt_ids = update.prompt_ids
        if update.engine and server.engine in (None, "vllm"):  # the others have taken up some of vLLM's fields
            server.engine = update.engine
        if update.reasoning:
            server.api, server.reasoning_field = "chat", server.reasoning_field or update.reasoning_field
        if update.empty_fields or server.empty_reasoning_fields:
            empty = dict.fromkeys([*server.empty_reasoning_fields, *update.empty_fields])
            server.empty_reasoning_fields = [name for name in empty if name != server.reasoning_field]
        if update.remarks:
            self._remarks |= dict.fromkeys(update.remarks)
        if update.unread and not trace.unread:
            trace.unread += update.unread

    def _add_call(self, part: CallPart) -> str:
        """A call reads as `{"name": ..., "arguments": ...}`, and grows as its arguments arrive."""
        index = part.index if part.index is not None else len(self._open_calls) - (not part.name)
        text = part.arguments or ""
        opening, closing = ('{"input": "', '"}}') if part.is_free_text else ("", "}")
        text = json.dumps(text, ensure_ascii=False)[1:-1] if part.is_free_text else text
        if index not in self._open_calls:
            if part.may_be_servers:
                return ""
            self._calls.append(self._open_calls.setdefault(index, _Call([], part.if_empty, closing)))
            text = f'{{"name": {json.dumps(part.name or "", ensure_ascii=False)}, "arguments": {opening}{text}'
        call = self._open_calls[index]
        call.pieces.append(text)
        call.if_empty = "" if part.arguments else call.if_empty
        return text

    def _close_calls(self) -> str:
        calls, self._open_calls = self._open_calls.values(), {}
        for call in calls:
            call.pieces.append(call.if_empty + call.closing)
        return "".join(call.pieces[-1] for call in calls)
