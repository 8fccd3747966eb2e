"""Where output starts: the state in which the prompt's last turn leaves the model."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from playground.parsing.format import Format
from playground.parsing.markers import Spelling
from playground.parsing.registry import turns
from playground.parsing.state_machine import StateMachine
from playground.parsing.states import BETWEEN, CALL, HEADER, OPEN, SILENT, build_states
from playground.trace import Trace


class Start(NamedTuple):
    state: str
    block: Literal["open", "closed", "silent"]
    assumed: bool = False
    header: str = ""  # a message header that the prompt left unfinished, or that of a call which it began
    open_at: int | None = None  # where in the prompt the text of its open block begins


def start_of(format: Format, trace: Trace) -> Start:
    """The state in which the output starts, from the prompt, or else the thinking switch or the format's default.

    A prompt that closed the block gives the same state as a prompt with no marker, since an opener may reopen it.
    """
    if not format.reasoning_markers:
        return Start(SILENT, "silent")
    if format.ignores_prompt or (trace.prompt.text is None and trace.request.thinking is None and not format.messages):
        return Start(OPEN if format.start == "open" else SILENT, format.start, assumed=not format.ignores_prompt)
    if trace.prompt.text is not None:
        return _after_prompt(format, _Prompt(format, trace, trace.prompt.text))
    if format.messages:
        return Start(BETWEEN, "silent")
    return Start(OPEN, "open") if trace.request.thinking else Start(SILENT, "closed")


class _Prompt:
    """A prompt's text, in which markers are found by their own tokens where its IDs are known."""

    def __init__(self, format: Format, trace: Trace, text: str) -> None:
        self.text = text
        self.spelling = Spelling(
            format, trace.tokenizer.added_tokens, trace.tokenizer.end_of_turn, by_id=trace.prompt.tokens is not None
        )
        self._added = trace.tokenizer.added_tokens
        self.added_at: dict[int, str] = {}
        position = 0
        for token in trace.prompt.tokens or ():
            if self._added.get(token.piece) == token.id:
                self.added_at[position + token.text.rfind(token.piece)] = token.piece
            position += len(token.text)

    def last(self, markers: Iterable[str]) -> tuple[int, int]:
        """The range of the last of `markers`, or (-1, -1)."""
        found = ((self._last_start(form), len(form)) for marker in markers for form in self.spelling.forms(marker))
        return max(((start, start + length) for start, length in found if start >= 0), default=(-1, -1))

    def own(self, turn_markers: list[str]) -> list[str]:
        """The turn markers that the prompt has and the vocabulary knows. If it knows none, all that the prompt has.

        Another family's markers in a prompt are only quoted text.
        """
        present = [marker for marker in turn_markers if marker in self.text]
        return [marker for marker in present if any(token in marker for token in self._added)] or present

    def _last_start(self, marker: str) -> int:
        start = self.text.rfind(marker)
        while start >= 0 and not self.spelling.stands_at(marker, start, self.added_at):
            start = self.text.rfind(marker, 0, start)
        return start


def _after_prompt(format: Format, prompt: _Prompt) -> Start:
    turn = _last_turn(format, prompt)
    first = OPEN if format.always_thinks else SILENT
    if format.messages:
        first = BETWEEN
    machine = StateMachine(format, prompt.spelling, build_states(format, prompt.spelling), first)
    machine.added_at = {position - turn: piece for position, piece in prompt.added_at.items()}
    machine.finish(prompt.text[turn:])

    state = machine.state
    marks = machine.marks
    if state.role == "reasoning":
        open_at = turn + max((start + len(text) for _, text, start in marks), default=0)
        return Start(state.name if format.messages else OPEN, "open" if marks else "silent", open_at=open_at)
    if format.messages:
        header = "".join(machine.header) if state.name in (HEADER, CALL) else ""
        return Start(state.name, "silent" if state.role == "marker" else "closed", header=header)
    closed = bool(marks) or prompt.last(format.closers)[0] >= turn
    return Start(state.name if state.role == CALL else SILENT, "closed" if closed else "silent")


def _last_turn(format: Format, prompt: _Prompt) -> int:
    """Where to begin parsing the prompt for the start state: normally, the start of the last assistant turn."""
    known = turns()
    own = prompt.own([*known.assistant_openers, *known.other_openers])
    assistant_start, assistant_end = prompt.last(marker for marker in own if marker in known.assistant_openers)
    other_start, other_end = prompt.last(marker for marker in own if marker in known.other_openers)
    _, ended = prompt.last(prompt.spelling.end_of_turn)
    if other_start > assistant_start and other_end >= ended:
        return len(prompt.text)  # the last turn is not the model's

    opener_start, opener_end = prompt.last(format.openers)
    if opener_end == len(prompt.text.rstrip()) and opener_start >= max(assistant_end, ended):
        return opener_start
    if assistant_start >= 0 and assistant_end > ended:
        return assistant_end
    return _turn_of_unknown_template(format, prompt, max(ended, 0))


def _turn_of_unknown_template(format: Format, prompt: _Prompt, floor: int) -> int:
    """As `_last_turn`, with no known assistant opener. A marker counts only where a template would put it."""
    text = prompt.text
    if format.messages:
        header_start, _ = prompt.last(format.messages.header_openers)
        return header_start if header_start >= floor else len(text)
    closer_start, closer_end = prompt.last(format.closers)
    if closer_end == len(text.rstrip()) and closer_start >= floor:
        return closer_start
    label_start, label_end = prompt.last(turns().assistant_labels)
    if label_start >= floor:
        return label_end
    opener_start, _ = prompt.last(format.openers)
    if opener_start == floor or (opener_start > floor and text[opener_start - 1] == "\n"):
        return opener_start
    return len(text)
