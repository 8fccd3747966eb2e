"""Reading a trace with a format, a chunk at a time. Reading it whole is one chunk and a finish."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from playground.errors import InputError
from playground.parsing.calls.decode import DecodedCall, decode_calls
from playground.parsing.calls.syntax import ARGUMENTS, OBJECT, OBJECTS, syntaxes_after
from playground.parsing.calls.tools import schemas_of
from playground.parsing.format import Format
from playground.parsing.lane import Boundary, Lane, Split, TokenIndex, boundary_at
from playground.parsing.markers import Spelling
from playground.parsing.registry import builtin_format, is_builtin, meaning_note
from playground.parsing.start import Start, start_of
from playground.parsing.state_machine import Delta, StateMachine
from playground.parsing.states import BETWEEN, SILENT, recipient_of, states_for
from playground.trace import Token, Trace
from playground.trace.record import REPLACEMENT


class Reader:
    """Parses one output incrementally. `trace` gives the prompt and vocabulary, and the caller feeds tokens or text."""

    def __init__(self, format: Format, trace: Trace, start: Start | None = None) -> None:
        self.format = format
        self.start = start or start_of(format, trace)
        self.index = None if trace.tokens is None else TokenIndex()
        self._schemas = schemas_of(trace.request.tools)
        self._added_ids = set(trace.tokenizer.added_tokens.values())
        spelling, states = states_for(format, trace, by_id=self.index is not None)
        self.notes = _notes(format, self.start, spelling)
        self.machine = StateMachine(format, spelling, states, self.start.state, self.start.header)

    def feed_tokens(self, tokens: Sequence[Token]) -> Delta:
        index = self.index
        assert index is not None
        first = len(index.ends)
        added = self._added_ids
        index.extend(tokens)
        for number, token in enumerate(tokens, first):
            if token.id not in added:
                continue
            if (offset := token.text.rfind(token.piece)) >= 0:
                self.machine.added_at[index.ends[number] - token.partial - len(token.text) + offset] = token.piece
        return self.machine.feed(tokens[0].text if len(tokens) == 1 else "".join([token.text for token in tokens]))

    def finish(self) -> Delta:
        return self.machine.finish(REPLACEMENT if self.index and self.index.partial else "")

    @property
    def in_reasoning(self) -> bool:
        return self.machine.state.role == "reasoning"

    @property
    def content_start(self) -> int | None:
        edge = self.machine.content
        if self.index is None:
            return None
        if edge is None:
            return 0 if self._answers_from_the_start() else None
        return self.index.first_after(edge.position) if edge.after_marker else self.index.first_at(edge.position)

    def _answers_from_the_start(self) -> bool:
        no_block_ahead = self.start.block == "closed" or not self.format.reasoning_markers
        return no_block_ahead and self.machine.state.name == self.start.state

    def boundaries(self, first: int = 0) -> list[Boundary]:
        return [boundary_at(*mark, self.index) for mark in self.machine.marks[first:]]

    def lane(self) -> Lane:
        machine = self.machine
        spans = self.machine.spans()
        calls = list(self._decoded_calls())
        split = Split(
            parser=self.format.name,
            reasoning=machine.reasoning.text,
            answer=machine.answer.text,
            tool_calls=[call.pane.text for call in machine.calls],
            reasoning_tokens=self.index.count(spans, "reasoning") if self.index else None,
            content_start=self.content_start,
            boundaries=self.boundaries(),
            calls=[decoded.call for decoded in calls],
        )
        return Lane(split, spans, self.start.block, self.start.assumed, self.in_reasoning, self.notes, calls=calls)

    def _decoded_calls(self) -> Iterator[DecodedCall]:
        machine = self.machine
        messages = self.format.messages
        for raw in machine.calls:
            recipient = (messages and recipient_of(messages, raw.header)) or ""
            name = recipient.removeprefix("functions.")
            known = syntaxes_after(raw.opener, self.format.name)
            syntaxes = [*known, ARGUMENTS] if name else [*known, OBJECT, OBJECTS]
            closed = raw is not machine.calls[-1] or machine.state.role != "tool_call"
            # A built-in tool such as Harmony's `python` takes free text, and so may a format of the user's own.
            may_be_free = name == recipient if messages else not known
            for decoded in decode_calls(raw.pane.text, syntaxes, self._schemas, name or None, closed):
                placed = decoded.at(raw.start + decoded.start, raw.start + decoded.end)
                yield replace(placed, stops_at=None) if may_be_free and decoded.syntax is None else placed


def read_with(format: Format, trace: Trace) -> Lane:
    """One format's reading of a trace's raw output."""
    if trace.tokens is None and trace.output.untokenised_text is None:
        return Lane(Split(format.name), error=_why_no_output(trace))
    lane = _read(Reader(format, trace), trace)
    # The markers that do not show that the output began in reasoning. If the start was assumed, call markers do not.
    neutral = ("end_of_turn", "tool_opener", "tool_closer") if lane.assumed_start else ("end_of_turn",)
    in_doubt = lane.unclosed or (lane.assumed_start and lane.start == "open")
    if in_doubt and _is_chat_content(trace) and all(b.kind in neutral for b in lane.split.boundaries):
        return _read(Reader(format, trace, Start(BETWEEN if format.messages else SILENT, "silent")), trace)
    return lane


def _read(reader: Reader, trace: Trace) -> Lane:
    if trace.tokens is None:
        reader.machine.feed(trace.output.untokenised_text or "")
    else:
        reader.feed_tokens(trace.tokens)
    reader.finish()
    return reader.lane()


def _is_chat_content(trace: Trace) -> bool:
    """Whether the output is a chat server's `content`. With no marker that is an answer, even after an open prompt.

    The server may have removed an empty reasoning block.
    """
    return (
        trace.server is not None and trace.server.api == "chat" and (trace.tokens is None or trace.output.retokenised)
    )


def _why_no_output(trace: Trace) -> str:
    if trace.output.undecoded_ids is not None:
        return "These token IDs need the model's tokenizer. Name the model to read them."
    return "There is no raw output to read: the server sent only its own split."


def _notes(format: Format, start: Start, spelling: Spelling) -> list[str]:
    notes = [f"Known faulty, for demonstration. {format.known_fault}"] if format.known_fault else []
    if note := meaning_note(format):
        notes.append(note)
    if is_builtin(format.name) and format is not builtin_format(format.name):
        notes.append("This is the trace's own format, not the built-in one of the same name.")
    if start.assumed:
        place = "inside" if start.block == "open" else "outside"
        notes.append(f"The prompt is unknown, so the output is assumed to start {place} reasoning.")
    if not spelling.by_id:
        return notes
    markers = format.reasoning_markers
    missing = [marker for marker in markers if not any(map(spelling.token_parts, spelling.forms(marker)))]
    if missing:
        lacks = f"This vocabulary has no token for {' or '.join(missing[:2])}"
        if format.requires_tokens:
            raise InputError(f"{lacks}, and {format.name} refuses to run without them.")
        notes.append(f"{lacks}, so {'such markers are' if missing[1:] else 'it is'} matched as text.")
    return notes
