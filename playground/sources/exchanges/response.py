"""One response: which events belong to it, and what its copy lacks."""

from collections.abc import Iterator
from contextlib import suppress

from playground.errors import InputError
from playground.sources.exchanges.reply import Reply
from playground.sources.paste.literals import Damage
from playground.sources.paste.scan import Found, Mark
from playground.sources.protocols.adapters import updates_of
from playground.sources.protocols.errors import NoResponse, ServerError
from playground.sources.protocols.message import MESSAGE_FIELDS, text_in
from playground.sources.protocols.update import Update, UpdateField, fields_of
from playground.sources.siblings import choice_title
from playground.sources.suggest import markers_in_use
from playground.trace import Trace, TraceBuilder
from playground.trace.unread import Unread

_LINES_OF_TWO_EVENTS = 6  # each has its name, its data and a blank line
_DELTA_CHARACTERS = 16  # a first record this short may be a delta, and not a whole message
_REMARKS = {Damage.TRIMMED: "trimmed", Damage.SYNTAX: "its syntax mended", Damage.CUT: "cut off"}
_UNREAD = {
    Damage.GARBLED: Unread("answer", "Some of the data does not parse, so a field may be missing or cut short."),
    Damage.OUTPUT_TRIMMED: Unread("answer", "Some of the message's blocks or calls were left out of the copy.", False),
    Damage.BARE_QUOTES: Unread("part", "A string holds unescaped quotes, so where it ends is a guess.", certain=False),
}
_INTERLEAVED = Unread("answer", "The chunks of several responses seem to be mixed, and were read as one.")


class Response:
    def __init__(self, found: Found, updates: list[Update], above: Mark | None = None) -> None:
        self.line = found.line
        self._first = updates[0]
        self._above = above
        self._is_inner = found.is_inner
        self._replies: dict[int, Reply] = {}
        self._unfinished: set[int] = set()
        self._ids: set[object] = set()
        self._last_id: object = None
        self._events = 0  # how many events had an ID
        self._damage = Damage.NONE
        self._unread: list[Unread] = []
        self._gap: Found | None = None  # an ellipsis or damaged data since the last event
        self._is_done = False
        self._repeats_role = False  # a chunk after the first looked as if it were the first
        self._add(found, updates)

    def is_remnant_before(self, found: Found, updates: list[Update]) -> bool:
        """Whether this is only the end of a chunk, where the copy of a stream begins in the middle of a line."""
        return self._is_inner and updates[0].partial and found.line - self.line <= _LINES_OF_TWO_EVENTS

    def take_mark(self, found: Found) -> None:
        if found.value in (Mark.DOTS, Mark.WORDS) and self._first.partial:
            self._gap = self._gap or found
        elif found.value is Mark.DONE and not self._is_done:
            self._is_done = True
            if self._unfinished:
                self._leave_gap()

    def take(self, found: Found, part: list[Update] | ValueError) -> bool:
        """Adds `part` to this response if it belongs here, and returns whether it did.

        Only a stream takes more parts.
        """
        delta = self._as_bare_delta(found.value) if self._unfinished else None
        if delta:
            part = delta
        elif not self._first.partial:
            return False
        if isinstance(part, list):
            belongs = self._belongs(part[0])
            if belongs:
                self._add(found, part)
            return belongs
        if not self._unfinished:
            return False
        if isinstance(part, ServerError):
            while self._unfinished:
                trace = self._replies[self._unfinished.pop()].trace
                TraceBuilder(trace).end(finish_reason="error", error=str(part))
        elif not isinstance(part, NoResponse) or text_in(found.value):  # other data amid a stream is a keep-alive
            self._gap = self._gap or found
        return True

    def finish(self) -> Iterator[Trace]:
        for index, reply in sorted(self._replies.items()):
            reply.closed |= self._is_done
            trace = reply.finish()
            build = TraceBuilder(trace)
            if len(self._replies) > 1:
                build.describe(title=choice_title(index))
            start_seen = self._shows_start(reply)
            end_seen = self._shows_end(reply)
            unseen_fields = self._unseen_fields(reply)
            if not (start_seen and end_seen) or unseen_fields:
                build.set_coverage(start_seen=start_seen, end_seen=end_seen, unseen_fields=unseen_fields)
            if self._damage or self._unread:
                remarks = [remark for damage, remark in _REMARKS.items() if damage in self._damage]
                build.remark(*(remark for remark in remarks if remark not in str(trace.note)))
                build.leave_unread([unread for damage, unread in _UNREAD.items() if damage in self._damage])
                build.leave_unread(self._unread)
            yield trace

    def _shows_start(self, reply: Reply) -> bool:
        """Whether the copy includes the start of the reply.

        Where a first chunk looks like any other, the text must have at least as many characters as the server counted
        tokens. With no count, a raw completion that holds tags must begin with a marker.
        """
        if not self._first.may_open or self._above is Mark.RECORDED:
            return reply.trace.coverage.start_seen
        server = reply.server
        if self._above is Mark.DOTS:
            return False
        if not reply.streamed:
            return bool(server.pieces) or not self._is_done
        if any(not (call.name or call.id) for call in self._first.tool_calls):  # the middle of a call
            return False
        if not (self._first.content or self._first.reasoning):
            return bool(server.pieces) or not self._first.finish_reason
        if server.token_total:
            return len(server.text) >= server.token_total
        is_raw = server.api == "completion" and "<" in server.content
        return not is_raw or bool(markers_in_use().match(server.content.lstrip()))

    def _shows_end(self, reply: Reply) -> bool:
        has_ended = bool(reply.trace.ending.finish_reason)
        if reply.streamed:
            is_closed = reply.closed and not reply.trace.coverage.gaps  # with a gap, the finish reason may be in it
            return has_ended or is_closed or self._above is Mark.RECORDED
        return Damage.CUT_IN_OUTPUT not in self._damage

    def _unseen_fields(self, reply: Reply) -> list[UpdateField]:
        """Returns the fields that the copy does not show.

        A missing `content` is one of them, unless the reply has calls or a finish reason: servers may omit a null.
        """
        if reply.streamed:
            return []
        unseen = list(self._first.unseen_fields)
        is_told = self._first.has_content_field or reply.server.tool_calls or reply.trace.ending.finish_reason
        return unseen if is_told or "content" in unseen else [*unseen, "content"]

    def _leave_gap(self) -> None:
        if self._gap is None:
            return
        if not isinstance(self._gap.value, Mark) and not any(
            reply.sampled.has_gaps for reply in self._replies.values()
        ):
            what = f"The stream is damaged at line {self._gap.line}, so its text has a hole."
            self._unread.append(Unread("part", what))
        for reply in self._replies.values():
            reply.leave_gap()
        self._gap = None

    def _as_bare_delta(self, value: object) -> list[Update] | None:
        """Reads an object with one message field, as `jq .choices[0].delta` prints, as a delta. Otherwise None."""
        sent = [key for key, field in fields_of(value).items() if field is not None]
        may_be_a_delta = self._first.partial or len(self._first.content + self._first.reasoning) <= _DELTA_CHARACTERS
        if may_be_a_delta and len(sent) == 1 and sent[0] in MESSAGE_FIELDS:
            with suppress(InputError):
                return updates_of({"delta": value, "finish_reason": None})
        return None

    def _belongs(self, event: Update) -> bool:
        first = self._first
        if event.opens or event.protocol != first.protocol or len({event.model, first.model} - {None, ""}) > 1:
            return False
        is_same = not event.response_id or not self._ids or event.response_id in self._ids
        has_new_ids = len(self._ids) == self._events  # some servers give every chunk an ID of its own
        if self._is_done and self._above is not Mark.RECORDED:  # a recorder adds what cut the stream short
            return False
        if self._unfinished:
            return is_same or (has_new_ids and event.partial)
        # After its end, a stream may still send its totals, or begin another choice.
        adds_text = event.content or event.reasoning or event.tool_calls
        if adds_text and (event.index in self._replies or not is_same):
            # Text after a finish reason belongs here only if it has this stream's ID: the reason came too early.
            is_again = event == first or (event.may_open and not self._repeats_role)
            return event.partial and event.response_id in self._ids and not is_again
        if event.may_open and not event.token_total and not self._repeats_role and event.index in self._replies:
            return False
        return event.partial and bool(event.token_total or (is_same and event.response_id) or event.protocol)

    def _add(self, found: Found, updates: list[Update]) -> None:
        if self._unfinished:
            self._leave_gap()
            self._repeats_role |= updates[0].may_open
        if response_id := updates[0].response_id:
            if response_id in self._ids and response_id != self._last_id:
                self._unread.append(_INTERLEAVED)
            self._ids.add(response_id)
            self._last_id = response_id
            self._events += 1
        if found.damage:
            self._damage |= found.damage
        for update in updates:
            reply = self._replies.get(update.index)
            if reply is None:
                reply = Reply(Trace(), update.api)
                self._replies[update.index] = reply
                is_first = update.opens or update.may_open or not update.partial
                if not is_first and self._above is not Mark.RECORDED:
                    TraceBuilder(reply.trace).set_coverage(start_seen=False)
            # With several choices, the count of tokens is their sum.
            reply.add(update.model_copy(update={"token_total": None}) if len(self._replies) > 1 else update)
            (self._unfinished.discard if reply.trace.ending.finish_reason else self._unfinished.add)(update.index)
