"""A format as a table of states: the role of text in each, and the markers that leave it."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from playground.parsing.calls.quoting import mention_evidence
from playground.parsing.format import Format, Messages, ToolMarkers
from playground.parsing.lane import Kind, Role
from playground.parsing.markers import Spelling
from playground.trace import Trace

# The first six states are "blank": they have seen only whitespace since they were entered.
OPEN = "open"
SILENT = "silent"
CLOSED = "closed"
CALLED = "called"
AFTER_CALL = "after call"
BETWEEN = "between"
REASONING = "reasoning"
ANSWER = "answer"
HEADER = "header"
CALL = "tool_call"
NEITHER = "neither"

Search = Callable[..., re.Match[str] | None]


class Move(NamedTuple):
    kind: Kind
    to: str | None  # the next state; None stays in this one, or after a tool closer goes to `then`
    then: str = AFTER_CALL  # the state to enter when the call ends
    unless: re.Pattern[str] | None = None  # evidence, further on, that the marker was only mentioned


BRACKET = Move("tool_closer", CALL)  # a `}` or `]`, which is no marker but may complete a call's JSON


class State:
    opener: str | None = None  # in a call's state, the opener of that call

    def __init__(
        self, name: str, role: Role, why: str, moves: dict[str, Move], spelling: Spelling, on_text: str | None = None
    ) -> None:
        self.name = name
        self.role = role
        self.why = why
        self.on_text = on_text
        self.moves = {form: move for marker, move in moves.items() for form in spelling.forms(marker)}
        self.by_beginning = _by_beginning(tuple(self.moves))
        self.find_candidate, self.searches = _searches(tuple(self.moves), blank=bool(on_text))
        # A marker that is one token arrives whole, so no text need wait for the rest of it.
        self.prefixes = _prefixes(tuple(marker for marker in self.moves if not spelling.is_token(marker)))
        self.longest_marker = max(map(len, self.moves), default=0)
        self.has_tool_closer = any(move.kind == "tool_closer" and move is not BRACKET for move in moves.values())


@lru_cache(maxsize=256)
def _by_beginning(markers: tuple[str, ...]) -> dict[str, list[str]]:
    """The markers that may stand at a text, longest first, by its first two characters or else by its first."""
    by_beginning: dict[str, list[str]] = {}
    for marker in sorted(markers, key=len, reverse=True):
        by_beginning.setdefault(marker[:2], []).append(marker)
    for beginning, group in by_beginning.items():
        if len(beginning) == 2:
            group += by_beginning.get(beginning[0], ())  # a marker of one character
    return by_beginning


@lru_cache(maxsize=256)
def _searches(markers: tuple[str, ...], blank: bool) -> tuple[Search, list[Search]]:
    """A search for the next character that may change the state, and the same as one search for each such character.

    The first is quicker on a token. The others are on a long text, since `re` skips ahead to a single character.
    """
    groups = [list(group) for _, group in groupby(sorted(markers), itemgetter(0))]
    patterns = [r"\S"] if blank else [_initial_of(group) for group in groups]
    any_of_them = re.compile("|".join(patterns) or "(?!)")  # with no patterns, it matches nothing
    return any_of_them.search, [re.compile(pattern).search for pattern in patterns]


def _initial_of(markers: list[str]) -> str:
    """A pattern for the character that these markers begin with."""
    initial = re.escape(markers[0][0])
    if any(len(marker) == 1 for marker in markers):
        return initial
    # Maths is full of `<` and `[`, so also require a marker's second character, or the end of the text.
    seconds = "".join(sorted({re.escape(marker[1]) for marker in markers}))
    return f"{initial}(?![^{seconds}])"


@lru_cache(maxsize=256)
def _prefixes(markers: tuple[str, ...]) -> frozenset[str]:
    return frozenset(marker[:length] for marker in markers for length in range(1, len(marker)))


def build_states(format: Format, spelling: Spelling) -> dict[str, State]:
    states = _message_states(format.messages, spelling) if format.messages else _block_states(format, spelling)
    return {state.name: state for state in states}


def states_for(format: Format, trace: Trace, by_id: bool) -> tuple[Spelling, dict[str, State]]:
    """The spelling and states for a format and a trace's vocabulary.

    Cached: building them is slower than a short parse.
    """
    return _shared_states(
        format, tuple(trace.tokenizer.added_tokens.items()), tuple(trace.tokenizer.end_of_turn), by_id
    )


@lru_cache(maxsize=32)
def _shared_states(
    format: Format, added: tuple[tuple[str, int], ...], end_of_turn: tuple[str, ...], by_id: bool
) -> tuple[Spelling, dict[str, State]]:
    spelling = Spelling(format, dict(added), end_of_turn, by_id)
    return spelling, build_states(format, spelling)


def _moves(markers: Collection[str], kind: Kind, to: str | None) -> dict[str, Move]:
    return dict.fromkeys(markers, Move(kind, to))


def _block_states(format: Format, spelling: Spelling) -> Iterable[State]:
    ends = _moves(spelling.end_of_turn, "end_of_turn", None)
    opens = _moves(format.openers, "opener", OPEN)
    closes = _moves(format.closers, "closer", CLOSED)
    calls = {tool.opener: Move("tool_opener", f"{CALL} {tool.opener}") for tool in format.tools}

    in_reasoning = ends | closes | _moves(format.answer_openers, "wrapper", ANSWER)
    for tool in format.tools:
        if tool.in_reasoning != "text":
            doubted = tool.in_reasoning == "ends_unless_mentioned"
            in_reasoning[tool.opener] = calls[tool.opener]._replace(
                then=CALLED if tool.ends_reasoning else REASONING,
                unless=mention_evidence(tool.opener, format.closers) if doubted else None,
            )
    in_answer = ends | calls | _moves((*format.wrappers, *format.answer_openers), "wrapper", ANSWER)
    if format.repeats:
        in_reasoning |= opens
        in_answer |= opens | closes

    yield State(OPEN, "reasoning", "inside the reasoning block", in_reasoning | opens, spelling, REASONING)
    yield State(REASONING, "reasoning", "inside the reasoning block", in_reasoning, spelling)
    yield State(SILENT, "answer", "no reasoning block is open", in_answer | opens | closes, spelling, ANSWER)
    yield State(CLOSED, "answer", "no reasoning block is open", in_answer | closes, spelling, ANSWER)
    yield State(ANSWER, "answer", "no reasoning block is open", in_answer, spelling)
    after_call = _moves([tool.closer for tool in format.tools if tool.closer], "tool_closer", None) | in_answer
    yield State(AFTER_CALL, "answer", "no reasoning block is open", after_call, spelling, ANSWER)
    # When a call ends reasoning, the reasoning's closer may still follow that call and any further ones.
    more_calls = {opener: move._replace(then=CALLED) for opener, move in calls.items()}
    yield State(CALLED, "answer", "no reasoning block is open", after_call | closes | more_calls, spelling, ANSWER)
    for tool in format.tools:
        yield _call_state(tool, ends | {tool.opener: calls[tool.opener]}, spelling)


def _call_state(tool: ToolMarkers, moves: dict[str, Move], spelling: Spelling) -> State:
    if tool.closer:
        moves = moves | {tool.closer: Move("tool_closer", None)}
    elif tool.ends_with_arguments:
        moves = moves | dict.fromkeys("}]", BRACKET)
    state = State(f"{CALL} {tool.opener}", "tool_call", "inside a tool call", moves, spelling)
    state.opener = tool.opener
    return state


def _message_states(messages: Messages, spelling: Spelling) -> Iterable[State]:
    ends = _moves(spelling.end_of_turn, "end_of_turn", BETWEEN) | _moves(messages.body_closers, "message_end", BETWEEN)
    headers = _moves(messages.header_openers, "header", HEADER)
    bodies = _moves(messages.body_openers, "header", None)
    leads = _moves(messages.header_leads, "header", HEADER)
    # A marker that names its own pane starts a block even where the model left out the header.
    blocks = {marker: bodies[marker] for marker, pane in messages.body_openers.items() if pane}
    in_body = ends | headers | blocks

    yield State(BETWEEN, "marker", "whitespace between messages", ends | headers | leads | bodies, spelling, ANSWER)
    yield State(HEADER, "marker", "part of a message header", ends | bodies, spelling)
    yield State(REASONING, "reasoning", "its header names a reasoning message", in_body, spelling)
    yield State(ANSWER, "answer", "no header makes it reasoning or a call", in_body, spelling)
    yield State(CALL, "tool_call", "its header names a tool", in_body, spelling)
    yield State(NEITHER, "marker", "its header sends it to neither pane", in_body, spelling)


def route(messages: Messages, header: str, body_opener: str) -> str:
    """The pane that a complete header sends its body to."""
    if pane := messages.body_openers[body_opener]:
        return pane
    if (recipient := recipient_of(messages, header)) is not None:
        return messages.recipients.get(recipient, CALL)
    return messages.channels.get(_word_after(messages.channel_prefix, header, r"\w*") or "", messages.otherwise)


def recipient_of(messages: Messages, header: str) -> str | None:
    return _word_after(messages.recipient_prefix, header, r"[\w.:/@-]*")


def _word_after(prefix: str | None, header: str, word: str) -> str | None:
    words: list[str] = re.findall(rf"{re.escape(prefix)}\s*({word})", header) if prefix else []
    return words[-1] if words else None
