"""One choice of a server's reply, put together from its updates. Pastes and live streams both come this way."""

import json
from dataclasses import replace

from playground.sources.protocols.sampled import Sampled
from playground.sources.protocols.wire import CallPart, Update
from playground.trace import Chunk, ServerReply, Trace
from playground.trace.server import ENGINE_TITLES
from playground.wording import counted

_FINISH_REASONS = {"eos": "stop", "word": "stop", "limit": "length", "function_call": "tool_calls", "none": None}


class Reply:
    """`add` each update. The trace's text is up to date after `flush`, and the rest of it after `finish`."""

    def __init__(self, trace: Trace, server: ServerReply) -> None:
        self.trace, self.server = trace, server
        trace.server = server
        self.sampled = Sampled()
        self._streamed = False
        self._updates = 0
        self._previous_content = ""
        self._flushed = 0
        self._calls: list[list[str]] = []
        self._open_calls: dict[int, list[str]] = {}  # by the server's index

    def add(self, update: Update) -> None:
        self._updates += 1
        self._streamed |= update.partial
        update = self._only_new(update)
        self._add_facts(update)
        calls = "".join(self._add_call(call) for call in update.tool_calls)
        reason = _FINISH_REASONS.get(update.finish_reason or "none", update.finish_reason)
        if reason or not self._streamed:
            calls += self._close_calls()
        token_count = self.sampled.add(update, self._streamed)
        if update.reasoning or update.content or calls or (token_count and not self.trace.finish_reason):
            self.server.chunks.append(Chunk(update.reasoning, update.content, calls, token_count or None))
        if reason:
            self.trace.finish_reason = reason
            self.trace.stop_reason = None if update.stop_reason == "" else update.stop_reason

    def flush(self) -> None:
        """Text is joined only when someone looks, so that a long paste is joined once."""
        server, fresh = self.server, self.server.chunks[self._flushed :]
        self._flushed = len(server.chunks)
        server.reasoning += "".join(chunk.reasoning for chunk in fresh)
        server.content += "".join(chunk.content for chunk in fresh)
        if any(chunk.tool_call for chunk in fresh):
            server.tool_calls = ["".join(pieces) for pieces in self._calls]
        self.trace.untokenised_text = None if server.reasoning or server.tool_calls else server.content

    def finish(self) -> Trace:
        self.flush()
        trace, server, sampled = self.trace, self.server, self.sampled
        remarks = [self._shape()]
        if sampled.ids and sampled.are_whole(trace):
            trace.undecoded_ids, server.scores = sampled.ids, sampled.scores()
            trace.untokenised_text = trace.untokenised_text or None
            remarks += ["no ID sent for the token that ended it"] if sampled.missing else []
        elif sampled.ids:
            trace.undecoded_ids = None
            server.chunks = [replace(chunk, token_count=None) for chunk in server.chunks]
            remarks.append("token IDs left out because the server skips some")
        raw = sampled.spelled_text() if trace.untokenised_text is None else None
        if raw and server.reasoning.strip() in raw and server.content.strip() in raw:
            trace.untokenised_text = raw
            remarks.append("raw output taken from its logprobs")
        server.chunks = server.chunks if self._streamed else []
        trace.note = ", ".join(remarks)
        return trace

    def _shape(self) -> str:
        shape = f"{ENGINE_TITLES.get(self.server.engine or '', 'OpenAI-style')} {self.server.api}"
        if not self._streamed:
            return f"{shape} response"
        cut_off = self.trace.finish_reason in (None, "error")
        return f"{shape} stream, {counted(self._updates, 'chunk')}{', cut off' * cut_off}"

    def _only_new(self, update: Update) -> Update:
        """Unless it is told otherwise, SGLang's /generate repeats in each chunk all that came before."""
        if not update.may_repeat:
            return update
        before, self._previous_content = self._previous_content, update.content
        if not (len(update.ids) == update.token_total if update.ids else update.content.startswith(before)):
            return update
        new = {
            "content": update.content[len(before) :],
            "ids": update.ids[len(self.sampled.ids) :],
            "logprobs": update.logprobs[len(self.sampled.logprobs) :],
        }
        return update.model_copy(update=new)

    def _add_facts(self, update: Update) -> None:
        trace, server = self.trace, self.server
        trace.model = trace.model or update.model
        trace.prompt = trace.prompt or update.prompt or None
        if update.prompt_ids and trace.prompt_tokens is None:
            trace.undecoded_prompt_ids = update.prompt_ids
        if update.engine and server.engine in (None, "vllm"):  # the others have taken up some of vLLM's fields
            server.engine = update.engine
        if update.reasoning:
            server.api, server.reasoning_field = "chat", server.reasoning_field or update.reasoning_field
        empty = dict.fromkeys([*server.empty_reasoning_fields, *update.empty_fields])
        server.empty_reasoning_fields = [name for name in empty if name != server.reasoning_field]

    def _add_call(self, call: CallPart) -> str:
        """A call reads as `{"name": ..., "arguments": ...}`, and grows as its arguments arrive."""
        index = call.index if call.index is not None else len(self._open_calls) - (not call.name)
        text = call.arguments or ""
        if index not in self._open_calls:
            text = f'{{"name": {json.dumps(call.name or "", ensure_ascii=False)}, "arguments": {text}'
            self._calls.append(self._open_calls.setdefault(index, []))
        self._open_calls[index].append(text)
        return text

    def _close_calls(self) -> str:
        calls, self._open_calls = self._open_calls, {}
        for pieces in calls.values():
            pieces.append("}")
        return "}" * len(calls)
