"""Linking each request of a log to the replies that its history repeats.

Every reply is filed under a few keys. Each turn of a later history looks up the same keys, and takes the reply that
it is most like. So conversations may interleave, be retried or be cut, and the work grows only with the log's size.
"""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from playground import limits
from playground.parsing.calls.returned import returned_calls
from playground.parsing.reader import read_with
from playground.parsing.registry import builtin_format
from playground.sources.conversations import losses
from playground.sources.conversations.history import turns_of
from playground.sources.conversations.turns import Call, Turn
from playground.sources.suggest import markers_in_use, suggest_parser
from playground.trace import Loss, Output, Trace, TraceBuilder
from playground.trace.record import is_cut_off

_REPLIES_FOR_A_KEY = 8  # each key keeps only its latest replies
_RANDOM_ID_CHARACTERS = 8
# Roughly what the bookkeeping takes, counted as characters.
_SIZE_OF_A_REPLY = 1_500
_SIZE_OF_A_LOSS = 100


class Exchange(NamedTuple):
    """The parts of a trace that linking needs. It is small, and can be built in a worker process."""

    history: list[Turn]
    reply: Turn
    is_whole: bool  # the reply was finished, and all of it was seen


class Placing(NamedTuple):
    """An exchange's position in the log's conversations."""

    conversation: int  # from 1, in the order that they begin
    turn: int  # the number of its reply within the conversation, from 1
    continues: bool  # whether its history repeats a reply in the log
    losses: list[Loss] | None  # None if linking found nothing beyond what the request shows by itself


def exchange_of(trace: Trace) -> Exchange | None:
    server = trace.server
    if not (trace.request.messages or (server and server.tool_calls)):  # a call may be answered in a later request
        return None
    if trace.coverage.only_prompt:
        return Exchange(turns_of(trace.request), Turn("assistant"), is_whole=False)
    if server is None or server.api != "chat":
        return None
    reply = Turn("assistant", [server.content], [server.reasoning])
    if not server.reasoning and markers_in_use().search(server.content):  # the server left the reasoning in the content
        content = Trace(provenance=trace.provenance, output=Output(untokenised_text=server.content))
        split = read_with(builtin_format(suggest_parser(content)), content).split
        reply = Turn("assistant", [split.answer], [split.reasoning])
    ids = [label.id or "" for label in server.call_labels]
    calls = returned_calls(trace)
    for place, call in enumerate(calls[: limits.CHECKED_CALLS]):
        reply.calls.append(Call(ids[place] if place < len(ids) else "", call.name or "", call.sent or ""))
    has_every_call = len(calls) == len(reply.calls) and all(call.name for call in calls)
    is_all_seen = trace.coverage.is_whole and not any(unread.certain for unread in trace.output.unread)
    return Exchange(turns_of(trace.request), reply, is_whole=has_every_call and is_all_seen and not is_cut_off(trace))


class _Context(NamedTuple):
    """Hashes of the history before a turn. They omit system text, IDs and reasoning, which clients often change."""

    whole: int = 0
    last: int = 0  # hashes only the previous turn, so it still matches if earlier turns are dropped

    def after(self, turn: Turn) -> "_Context":
        if turn.role == "system":
            return self
        last = hash((turn.gist, *(result.text for result in turn.results)) if turn.role == "assistant" else turn.text)
        return _Context(hash((self.whole, last)), last)


@dataclass(eq=False)
class _Reply:
    turn: Turn
    is_whole: bool
    context: _Context
    serial: int
    conversation: int
    number: int  # in its conversation
    losses: frozenset[int]  # hashes of the losses that its request had
    is_continued: bool = False
    size: int = field(init=False)

    def __post_init__(self) -> None:
        turn = self.turn
        characters = len(turn.text) + len(turn.reasoning) + sum(len(call.arguments) for call in turn.calls)
        self.size = _SIZE_OF_A_REPLY + 2 * characters + _SIZE_OF_A_LOSS * len(self.losses)


class _Step(NamedTuple):
    """An assistant's turn in a history, with the reply that it repeats, if the log has it."""

    number: int
    turn: Turn
    is_in_loop: bool
    reply: _Reply | None
    is_in_doubt: bool = False  # it may repeat another reply with the same calls, which the log lacks


class Linker:
    """Links each exchange to earlier replies. Give it a log's exchanges in order.

    Past `limits.LINKED_CHARACTERS`, it forgets the least recently used replies.
    """

    def __init__(self) -> None:
        self._by_key: dict[Hashable, list[_Reply]] = {}
        self._by_use: OrderedDict[_Reply, None] = OrderedDict()
        self._size = 0
        self._serials = count()
        self._conversations = count(1)

    def link(self, trace: Trace) -> Trace:
        """Records in the trace what its request lost."""
        exchange = exchange_of(trace)
        found = self.place(exchange).losses if exchange else None
        if found is not None:
            TraceBuilder(trace).set_request(losses=found)
        return trace

    def place(self, exchange: Exchange) -> Placing:
        steps, context = self._steps(exchange.history)
        parent = next((step.reply for step in reversed(steps) if step.reply), None)
        found = list(_losses(steps, parent))
        serial = next(self._serials)
        if parent:
            parent.is_continued = True
        conversation = parent.conversation if parent else next(self._conversations)
        number = (parent.number if parent else len(steps)) + 1
        marks = frozenset(mark for mark, _ in found)
        self._keep(_Reply(exchange.reply, exchange.is_whole, context, serial, conversation, number, marks))
        lost = [loss for _, loss in found]
        is_news = parent is not None and lost != losses.own_losses(exchange.history)
        return Placing(conversation, number, parent is not None, lost if is_news else None)

    def _steps(self, history: list[Turn]) -> tuple[list[_Step], _Context]:
        """The assistant's turns, and the context of the reply that is to follow them."""
        contexts = []
        context = _Context()
        for turn in history:
            if turn.role == "assistant":
                contexts.append(context)
            context = context.after(turn)
        steps: list[_Step] = []
        taken: set[_Reply | None] = set()
        for (number, turn, is_in_loop), before in zip(losses.assistants_turns(history), contexts, strict=True):
            reply = self._reply_behind(turn, before)
            if steps and _is_rest_of(steps[-1], turn, reply):
                steps[-1] = steps[-1]._replace(turn=_joined(steps[-1].turn, turn))
                continue
            if reply and reply in taken:  # it looks like an earlier turn, which explains any words that differ
                reply = self._reply_after(steps[-1].reply, turn, before, taken)
                is_in_doubt = False
            else:
                is_in_doubt = reply is not None and _may_be_another(reply.turn, turn)
            steps.append(_Step(number, turn, is_in_loop, reply, is_in_doubt))
            taken.add(reply)
        return steps, context

    def _reply_behind(self, turn: Turn, context: _Context) -> _Reply | None:
        return self._most_alike(self._candidates(turn, context), turn, context)

    def _reply_after(
        self, previous: _Reply | None, turn: Turn, context: _Context, taken: set[_Reply | None]
    ) -> _Reply | None:
        """The reply that followed `previous`, unless `turn` is more like another that is not yet taken."""
        left = {reply for reply in self._candidates(turn, context) if reply not in taken}
        if previous is None or not left:
            return None
        most = max(_likeness(reply.turn, turn) for reply in left)
        place = (previous.conversation, previous.number + 1)
        following = {reply for reply in left if (reply.conversation, reply.number) == place}
        return self._most_alike({reply for reply in following if _likeness(reply.turn, turn) == most}, turn, context)

    def _candidates(self, turn: Turn, context: _Context) -> set[_Reply]:
        return {reply for key in _keys(turn, context) for reply in self._by_key.get(key, ())}

    def _most_alike(self, candidates: set[_Reply], turn: Turn, context: _Context) -> _Reply | None:
        likeness = {reply: _likeness(reply.turn, turn) for reply in candidates}
        alike = [reply for reply in candidates if likeness[reply] >= _likeness_needed(reply.context, context)]
        if not alike:
            return None
        # Break ties by context, then prefer a reply not yet continued (for identical conversations), then the latest
        # (for retries).
        best = max(alike, key=lambda one: (likeness[one], one.context == context, not one.is_continued, one.serial))
        self._by_use.move_to_end(best)
        return best

    def _keep(self, reply: _Reply) -> None:
        for key in _keys(reply.turn, reply.context):
            self._by_key[key] = [*self._by_key.get(key, ()), reply][-_REPLIES_FOR_A_KEY:]
        self._by_use[reply] = None
        self._size += reply.size
        while self._size > limits.LINKED_CHARACTERS:
            old, _ = self._by_use.popitem(last=False)
            self._size -= old.size
            for key in _keys(old.turn, old.context):
                if others := [other for other in self._by_key.pop(key, ()) if other is not old]:
                    self._by_key[key] = others


def _keys(turn: Turn, context: _Context) -> Iterator[Hashable]:
    gist = hash(turn.gist)
    yield context.whole
    yield context.whole, gist
    yield context.last, gist
    yield gist
    if turn.bare_reasoning:
        yield hash(turn.bare_reasoning)
    yield from filter(_is_random, _ids(turn))


def _ids(turn: Turn) -> set[str]:
    return {*(call.id for call in turn.calls), *(result.call_id for result in turn.results)} - {""}


def _is_random(call_id: str) -> bool:
    """Whether a call's ID looks unique. Counted IDs, such as `call_0` or `functions.search:0`, are reused."""
    return ":" not in call_id and len(call_id.removeprefix("call_")) >= _RANDOM_ID_CHARACTERS


def _likeness_needed(sent_after: _Context, returned_after: _Context) -> int:
    """Returns the least `_likeness` that makes a match: 1 if both follow the same turn, and otherwise 2."""
    return 1 if sent_after.last == returned_after.last else 2


def _likeness(sent: Turn, returned: Turn) -> int:
    """Scores how surely `returned` is a copy of `sent`. Parts that differ lose points, and missing parts do not."""
    if not (returned.calls or returned.bare_text or returned.bare_reasoning or returned.results):
        return 1 if sent.calls else 0
    points = 0
    sent_ids = _ids(sent)
    returned_ids = _ids(returned)
    if sent_ids and returned_ids:
        points += -1 if sent_ids.isdisjoint(returned_ids) else 4
    if sent.calls and sent.bare_calls == returned.bare_calls:
        points += 2
    elif _share_a_tool_or_arguments(sent, returned) or (sent.calls and returned.results and not returned.calls):
        points += 1
    if sent.bare_reasoning and returned.bare_reasoning:
        points += 3 if returned.bare_reasoning.endswith(sent.bare_reasoning) else -1
    if sent.bare_text and returned.bare_text:
        points += 2 if returned.bare_text.endswith(sent.bare_text) else -1
    return points


def _may_be_another(sent: Turn, returned: Turn) -> bool:
    """Whether `returned` is in other words than `sent`, with no unique ID to show that they are one turn.

    Two runs of one question often make the same call under the same counted ID.
    """
    if any(map(_is_random, _ids(sent) & _ids(returned))):
        return False
    if sent.bare_reasoning and returned.bare_reasoning:
        return _are_unrelated(sent.bare_reasoning, returned.bare_reasoning)
    return _are_unrelated(sent.bare_text, returned.bare_text)


def _are_unrelated(one: str, other: str) -> bool:
    return one not in other and other not in one


def _share_a_tool_or_arguments(sent: Turn, returned: Turn) -> bool:
    parts = {part for call in sent.bare_calls for part in call} - {"{}"}
    return any(part in parts for call in returned.bare_calls for part in call)


def _is_rest_of(step: _Step, turn: Turn, reply: _Reply | None) -> bool:
    """Whether `turn` holds more calls of `step`'s reply. Some clients split a reply into one message for each call."""
    if step.reply is None or not turn.calls or reply not in (None, step.reply):
        return False
    sent = step.reply.turn
    return len(step.turn.calls) < len(sent.calls) and set(turn.bare_calls) <= set(sent.bare_calls)


def _joined(turn: Turn, rest: Turn) -> Turn:
    return replace(turn, calls=turn.calls + rest.calls, results=turn.results + rest.results)


def _losses(steps: list[_Step], parent: _Reply | None) -> Iterator[tuple[int, Loss]]:
    """Yields (hash, loss) for each loss. The hash finds the same loss in a later request, even if its turn moved."""
    known = parent.losses if parent else frozenset()
    is_old = parent is not None  # the request that led to `parent` had this turn too
    for step in steps:
        is_old = is_old and step.reply is not parent
        for loss in _losses_of_step(step):
            where = step.reply.serial if step.reply else step.turn.gist
            mark = hash((where, loss.kind, loss.tool, loss.sent, loss.returned))
            if is_old and mark in known:
                yield mark, replace(loss, is_new=False)
            elif not (is_old and losses.saves_room(loss, step.turn)):
                yield mark, loss


def _losses_of_step(step: _Step) -> Iterator[Loss]:
    number, turn, is_in_loop, reply, is_in_doubt = step
    if reply is None or not reply.is_whole:
        yield from losses.alone(number, turn, is_in_loop)
        return
    if turn.is_stored:
        turn = replace(reply.turn, results=turn.results)
    differences: list[Loss] = []
    if is_in_loop and (reply.turn.calls or turn.results):
        differences += losses.lost_reasoning(number, reply.turn, turn)
    differences += losses.changed_calls(number, reply.turn, turn)
    if is_in_doubt:
        yield from (replace(loss, is_certain=False) for loss in differences)
        yield from losses.unpaired(number, turn)
        return
    yield from differences
    yield from (replace(loss, is_certain=True) for loss in losses.unpaired(number, turn))
