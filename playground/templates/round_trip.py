"""The round trip: a template writes a turn, and a parser should read back what went into it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from playground.parsing.calls.decode import syntax_in
from playground.parsing.calls.syntax import CallSyntax, call_syntaxes, syntaxes_of
from playground.parsing.calls.write import write_calls
from playground.parsing.format import Format
from playground.parsing.lane import Lane, Split
from playground.parsing.reader import read_with
from playground.parsing.registry import turns
from playground.templates.conversations import ANSWER, CALL_THOUGHT, QUESTION, THOUGHT, TIDE, TOOLS, WIND, MarkedCall
from playground.templates.derive import dialect_with_thoughts, find_block, find_ending
from playground.templates.diff import TAG, common_length, pieces_of
from playground.templates.sandbox import Chat
from playground.templates.study import Study
from playground.trace import Trace
from playground.trace.parts import Output, Prompt, RecordedRequest, TokenizerFacts


@dataclass(frozen=True)
class WrittenTurn:
    """A turn as a model that was trained on the template would write it, and what it holds."""

    title: str
    prompt: str | None  # None where the prompt asks for a thought that the template then leaves out of the turn
    output: str
    thinking: bool | None
    end_of_turn: str
    reasoning: str = ""
    answer: str = ""
    calls: tuple[MarkedCall, ...] = ()

    def trace(self) -> Trace:
        return Trace(
            request=RecordedRequest(tools=TOOLS if self.calls else None, thinking=self.thinking),
            prompt=Prompt(self.prompt),
            output=Output(untokenised_text=self.output),
            tokenizer=TokenizerFacts(end_of_turn=[self.end_of_turn] if self.end_of_turn else []),
        )

    def lost_in(self, split: Split) -> list[str]:
        """The parts that did not come back as they went in."""
        written = [(call.name, call.arguments) for call in self.calls]
        is_whole = {
            "the reasoning": split.reasoning == self.reasoning,
            "the answer": split.answer == self.answer,
            "the calls": [(call.name, call.arguments) for call in split.calls] == written,
        }
        return [part for part, whole in is_whole.items() if not whole]

    def lost_by(self, format: Format) -> list[str]:
        return self.lost_in(self.read_by(format).split)

    def put_to(self, format: Format) -> "WrittenTurn":
        """Returns the turn for `format` to read. If that always thinks, a turn with no thought gets thinking off."""
        has_closer = any(closer in self.output for closer in format.closers)
        if format.always_thinks and self.thinking is None and not has_closer:
            return replace(self, prompt=None, thinking=False)
        return self

    def read_by(self, format: Format) -> Lane:
        trace = self.put_to(format).trace()
        if format.suffixed:  # such a format finds its markers' spelling in the vocabulary
            tags = TAG.findall(f"{self.prompt}{self.output}")
            trace = trace.with_tokenizer(added_tokens={tag: number for number, tag in enumerate(tags)})
        return read_with(format, trace)

    def as_served(self, format: Format) -> "WrittenTurn":
        """Returns the turn as a server's parser sees it: with no end of turn, unless that is syntax as in Harmony."""
        output = self.output.rstrip()
        for end in () if format.messages else (self.end_of_turn, *turns().end_of_turn, *format.end_of_turn):
            output = output.removesuffix(end).rstrip()
        return replace(self, output=output)


def written_turns(study: Study) -> list[WrittenTurn]:
    """Returns the sample turns as the template writes them. Each expects back only the parts that were written."""
    dialect = dialect_with_thoughts(study)
    thinking = True if study.switch else None
    made = [_turn(study, "an answer", dialect.question(), dialect.answered(), thinking)]
    if study.switch and not study.switch.only_lowers:
        off = replace(dialect, keywords=study.keywords_for(False))
        made.append(_turn(study, "an answer with thinking off", off.question(), off.answered(thought=""), False))
    if study.calling:
        thought = CALL_THOUGHT if study.thought_places else ""
        made.append(_turn(study, "a call", dialect.with_tools(), dialect.called(TIDE, thought=thought), thinking))
        both = _turn(study, "two calls", dialect.with_tools(), dialect.called(TIDE, WIND, thought=thought), thinking)
        made.append(both if both and len(both.calls) == 2 else None)
    return [turn for turn in made if turn]


def _turn(study: Study, title: str, asked: Chat, finished: Chat, thinking: bool | None) -> WrittenTurn | None:
    before, question, opening = study.text(asked).partition(QUESTION)
    turn = study.after_question(finished)
    shared = opening
    if not turn.startswith(opening):  # the prompt writes something that a finished turn lacks
        pieces = pieces_of(opening)
        shared = "".join(pieces[: common_length(pieces, pieces_of(turn))])
    output = turn.removeprefix(shared)
    calls = tuple(call for call in (TIDE, WIND) if call.mark in output)
    answer = ANSWER if ANSWER in output else ""
    if not question or not (calls or answer):
        return None
    reasoning = next((thought for thought in (THOUGHT, CALL_THOUGHT) if thought in output), "")
    block = find_block(study)
    ending = find_ending(study)
    # In a template with no reasoning block, the first marker after an answer ends the turn.
    end_of_turn = ending.wrappers[0] if ending.wrappers and block is None else ending.end_of_turn
    output = _until_end(output, output.rfind(calls[-1].mark if calls else answer), end_of_turn)

    prompt: str | None = before + question + shared
    if block and block.opener in opening.removeprefix(shared) and block.opener not in output and thinking is not False:
        prompt = before + question + opening if reasoning else None
    if thinking is False and block and block.closer in opening.removeprefix(shared):
        # The prompt has closed the block, so the model does not, however a finished turn is written.
        prompt = before + question + opening
        output = output.rpartition(block.closer)[2]
    if prompt is None:
        thinking = False
    return WrittenTurn(title, prompt, output, thinking, end_of_turn, reasoning, answer, calls)


def _until_end(output: str, last_word: int, end_of_turn: str) -> str:
    """Cuts the output after its end of turn, where a model stops but a template may go on to the next header."""
    ends = filter(None, [*turns().end_of_turn, end_of_turn])
    stops = [output.index(end, last_word) + len(end) for end in ends if end in output[last_word:]]
    return output[: min(stops, default=len(output))]


def syntax_written(written: Sequence[WrittenTurn], family: Format) -> CallSyntax | None:
    """Returns the known syntax that reads back the template's call, or None. `family` decides between equal ones."""
    turn = next((turn for turn in written if turn.calls), None)
    if turn is None:
        return None
    own = syntaxes_of(family.name)
    if family.messages:
        return next(iter(own), None) if "the calls" not in turn.lost_by(family) else None
    shown = [syntax for syntax in (*own, *call_syntaxes()) if syntax.opener and syntax.opener in turn.output]
    call = (TIDE.name, TIDE.arguments)
    # Prefer an exact match: some syntaxes differ only in newlines, yet have their own tool parsers.
    if exact := next((syntax for syntax in shown if write_calls(syntax, [call]) in turn.output), None):
        return exact
    for syntax in shown:
        read = read_with(syntax.added_to(Format(name=family.name)), turn.trace()).calls
        if [(each.call.name, each.call.arguments) for each in read] == [call]:
            return syntax_in(read)
    return None
