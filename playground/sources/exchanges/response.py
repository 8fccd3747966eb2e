"""One response: which events belong to it, and what its copy lacks."""

from collections.abc import Iterator
from contextlib import suppress

from playground.sources.exchanges.reply import Reply
from playground.sources.paste.mending import Damage
from playground.sources.paste.scan import Found
from playground.sources.protocols.adapters import updates_of
from playground.sources.protocols.errors import NoResponse, ServerError
from playground.sources.protocols.message import MESSAGE_FIELDS, text_in
from playground.sources.protocols.update import Update, fields_of
from playground.sources.siblings import choice_title
from playground.trace import Trace, TraceBuilder
from playground.trace.unread import Unread

_REMARKS = {Damage.TRIMMED: "trimmed", Damage.SYNTAX: "its syntax mended", Damage.CUT: "cut off"}
_UNREAD = {
    Damage.GARBLED: Unread("answer", "Some of the data does not parse, so a field may be missing or cut short."),
    Damage.OUTPUT_TRIMMED: Unread("answer", "Some of the message's blocks or calls were left out of the copy."),
    Damage.BARE_QUOTES: Unread("part", "A string holds unescaped quotes, so where it ends is a guess.", certain=False),
}
_NO_REASONING = Unread("part", "The copy is trimmed, and may have left out the reasoning.", certain=False)
_NO_CONTENT = Unread("answer", "The copy lacks the answer's field, so it does not show whether there was an answer.")
_INTERLEAVED = Unread("answer", "The chunks of several responses seem to be mixed, and were read as one.")


class Response:
    def __init__(self, found: Found, updates: list[Update]) -> None:
        self.line = found.line
        self._first = updates[0]
        self._replies: dict[int, Reply] = {}
        self._unfinished: set[int] = set()
        self._ids: set[object] = set()
        self._last_id: object = None
        self._events = 0  # those with an ID
        self._damage = Damage.NONE
        self._unread: list[Unread] = []
        self._gap: int | None = None  # the line of damage that no event has yet followed
        self._has_hole = False
        self._add(found, updates)

    def take(self, found: Found, part: list[Update] | ValueError) -> bool:
        """Take `part` if it belongs to this response, which only a stream allows."""
        if self._unfinished and (delta := self._as_bare_delta(found.value)):
            part = delta
        elif not self._first.partial:
            return False
        if isinstance(part, list):
            if belongs := self._belongs(part[0]):
                self._add(found, part)
            return belongs
        if not self._unfinished:
            return False
        if isinstance(part, ServerError):
            while self._unfinished:
                trace = self._replies[self._unfinished.pop()].trace
                TraceBuilder(trace).end(finish_reason="error", error=str(part))
        elif not isinstance(part, NoResponse) or text_in(found.value):  # other data amid a stream is a keep-alive
            self._gap = self._gap or found.line
        return True

    def finish(self) -> Iterator[Trace]:
        for index, reply in sorted(self._replies.items()):
            reply.sampled.has_gaps |= self._has_hole
            trace = reply.finish()
            TraceBuilder(trace).describe(title=choice_title(index) if len(self._replies) > 1 else None)
            if self._damage or self._unread or not self._first.has_content_field:
                remarks = [remark for damage, remark in _REMARKS.items() if damage in self._damage]
                remarks = [remark for remark in remarks if remark not in str(trace.note)]
                TraceBuilder(trace).remark(*remarks)
                unread = [*self._lacks(reply), *self._unread, *trace.output.unread]
                TraceBuilder(trace).set_output(unread=list(dict.fromkeys(unread)))
            yield trace

    def _lacks(self, reply: Reply) -> Iterator[Unread]:
        """A server may leave out a `content` that is null, but then it says how the output ended."""
        server = reply.server
        finish = reply.trace.ending.finish_reason
        if Damage.CUT in self._damage and (finish is None or Damage.CUT_IN_OUTPUT in self._damage):
            is_empty = self._first.has_content_field and not (server.content or server.tool_calls)
            yield Unread("part" if is_empty and server.reasoning else "answer", "The copy is cut off before its end.")
        elif not (self._first.has_content_field or reply.streamed or server.tool_calls):
            yield from [_NO_CONTENT] if Damage.TRIMMED in self._damage or finish is None else ()
        if Damage.TRIMMED in self._damage and not server.reasoning and server.content:
            yield _NO_REASONING
        yield from (unread for damage, unread in _UNREAD.items() if damage in self._damage)

    def _as_bare_delta(self, value: object) -> list[Update] | None:
        """As `jq .choices[0].delta` prints a stream: one field at a time, and a role only at first."""
        sent = [key for key, field in fields_of(value).items() if field is not None]
        if (self._first.partial or not self._first.content) and len(sent) == 1 and sent[0] in MESSAGE_FIELDS:
            with suppress(ValueError):
                return updates_of({"delta": value, "finish_reason": None})
        return None

    def _belongs(self, event: Update) -> bool:
        first = self._first
        if event.opens or event.protocol != first.protocol or len({event.model, first.model} - {None, ""}) > 1:
            return False
        is_same = not event.response_id or not self._ids or event.response_id in self._ids
        has_new_ids = len(self._ids) == self._events  # some servers give every chunk an ID of its own
        if self._unfinished:
            return is_same or (has_new_ids and event.partial)
        # After its end, a stream may still send its totals, or begin another choice.
        adds_text = event.content or event.reasoning or event.tool_calls
        if adds_text and (event.index in self._replies or not is_same):
            return False
        return event.partial and bool(event.token_total or (is_same and event.response_id) or event.protocol)

    def _add(self, found: Found, updates: list[Update]) -> None:
        if self._gap:
            what = f"The stream is damaged or shortened at line {self._gap}, so its text has a hole."
            self._unread += [Unread("part", what)] * (not self._has_hole)
            self._has_hole = True
            self._gap = None
        if response_id := updates[0].response_id:
            self._unread += [_INTERLEAVED] * (response_id in self._ids and response_id != self._last_id)
            self._ids.add(response_id)
            self._last_id = response_id
            self._events += 1
        if found.damage:
            self._damage |= found.damage
        for update in updates:
            if update.index not in self._replies:
                self._replies[update.index] = Reply(Trace(), update.api)
            reply = self._replies[update.index]
            # With several choices, the count of tokens is their sum.
            reply.add(update.model_copy(update={"token_total": None}) if len(self._replies) > 1 else update)
            (self._unfinished.discard if reply.trace.ending.finish_reason else self._unfinished.add)(update.index)
