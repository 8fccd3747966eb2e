"""What a template does to ordinary conversations: what raises, what it drops, and where its prefix changes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple

from playground.parsing.registry import turns
from playground.templates import conversations as marks
from playground.templates.conversations import TIDE, WIND, Dialect
from playground.templates.derive import dialect_with_thoughts, find_block
from playground.templates.diff import Cutter, TokenDiff, common_length, pieces_of, token_diff
from playground.templates.fit import Fit
from playground.templates.sandbox import Chat, JinjaTemplate, TemplateRaised
from playground.templates.study import Study

_IN_PYTHON = "It fails in Python's Jinja, which trainers, vLLM and SGLang run. llama.cpp has its own."
_ON_PURPOSE = "The template means to refuse this, so do not send it."
_PLACE = re.compile(r"(token|character|line) \d+")
_FOR_TRAINING = "It does not hurt serving. To fine-tune on thoughts, train with a copy of the template that keeps them."


@dataclass(frozen=True)
class TemplateFinding:
    """Like a trace's finding, but it points at a difference between two renderings."""

    code: str
    severity: Literal["warning", "info"]
    message: str
    fix: str
    diff: TokenDiff | None = None

    @property
    def gist(self) -> str:
        """The message without its position, so that two templates with the same fault compare equal."""
        return _PLACE.sub("", self.message)


class ConversationStep(NamedTuple):
    """An ordinary conversation, the shorter one that it grows from, and the words that it should then show."""

    title: str
    chat: Chat
    earlier_title: str
    earlier: Chat | None
    shows: dict[str, str]  # each part's name, and the words that show it was rendered


def steps_of(dialect: Dialect, calling: Dialect | None) -> list[ConversationStep]:
    """Returns the conversations to render. Those with calls use the dialect `calling`, and are left out if None."""
    question = ConversationStep("a question", dialect.question(), "", None, {"the user's message": marks.QUESTION})

    def step(title: str, chat: Chat, earlier: ConversationStep, shows: dict[str, str]) -> ConversationStep:
        return ConversationStep(title, chat, earlier.title, earlier.chat, shows)

    answered = step("a finished turn", dialect.answered(), question, {"the answer": marks.ANSWER})
    history = {
        "the first question": marks.QUESTION,
        "the answer": marks.ANSWER,
        "the next question": marks.NEXT_QUESTION,
    }
    steps = [
        question,
        step("a system message", dialect.with_system(), question, {"the system text": marks.SYSTEM}),
        answered,
        step("a second question", dialect.asked_again(), answered, history),
    ]
    if calling is None:
        return steps
    tools = step("a question with tools", calling.with_tools(), question, {})
    called = step("a call", calling.called(TIDE), tools, {"the call": TIDE.mark})
    loop = {"the call": TIDE.mark, "the result": TIDE.result}
    result = step("a call and its result", calling.with_results(TIDE), called, loop)
    second = {"the second call": WIND.mark, "the second result": WIND.result}
    return [
        *steps,
        tools,
        called,
        result,
        step("two calls and their results", calling.with_results(TIDE, WIND), result, second),
        step("an answer after a call", calling.answered_after_call(), result, {"the answer": marks.ANSWER}),
    ]


class Review:
    """Renders ordinary conversations with a template, and reports its faults.

    `cut` is the model's tokenizer. Without one, diffs are of tags and words, and places are in characters.
    """

    def __init__(self, study: Study, fit: Fit, cut: Cutter | None = None) -> None:
        self._study = study
        self._fit = fit
        self._cut = cut
        self._use_another = study.template.how_to_replace
        # A server that renders for us mends the messages first, and nobody trains with its template.
        self._is_jinja = isinstance(study.template, JinjaTemplate)
        self._dialect = dialect_with_thoughts(study)
        self._has_thoughts = bool(study.thought_places or find_block(study))
        # A thought in the content of a call's turn is no ordinary message, so such a template gets none.
        self.steps = steps_of(self._dialect, study.dialect if study.offers_calls else None)

    def findings(self) -> list[TemplateFinding]:
        return [
            *self._errors(),
            *self._drops(),
            *self._missing_header(),
            *self._dropped_thoughts(),
            *self._demands_of_calls(),
            *self._prefix_changes(),
        ]

    def diffs(self) -> list[TokenDiff]:
        """Each conversation against the one that it grows from, and thinking on against off."""
        found = [self._diff_of(step) for step in self.steps]
        if self._study.switch:
            on, off = (self._question_with(thinking) for thinking in (True, False))
            found.insert(1, self.diff(("thinking on", on), ("thinking off", off)))
        return [diff for diff in found if diff]

    def earlier_reasoning(self) -> str:
        """Returns a sentence on whether reasoning that is sent back reaches the model again."""
        in_loop = self._study.calling and marks.CALL_THOUGHT in self._study.text(self._dialect.with_results(TIDE))
        if _keeps_old_thought(self._study, self._dialect):
            return "It is kept on every turn." if in_loop or not self._study.calling else "It is kept after an answer."
        if marks.THOUGHT in self._study.text(self._dialect.asked_again()):
            kept = "It is kept for the model's latest turn, and dropped before that."
        elif in_loop:
            kept = "It is kept within a tool loop, and dropped at the next question."
        else:
            kept = "It is dropped."
        keyword = keyword_that_keeps_thoughts(self._study)
        return f"{kept} {keyword} keeps it." if keyword else kept

    def diff(self, before: tuple[str, Chat], after: tuple[str, Chat]) -> TokenDiff | None:
        """Returns the diff of two titled conversations, or None if the second does not render."""
        old = self._study.text(before[1])
        new = self._study.text(after[1])
        return token_diff((before[0], old), (after[0], new), self._cut or pieces_of) if new else None

    def _diff_of(self, step: ConversationStep) -> TokenDiff | None:
        return self.diff((step.earlier_title or step.title, step.earlier or step.chat), (step.title, step.chat))

    def _question_with(self, thinking: bool) -> Chat:
        return replace(self._dialect, keywords=self._study.keywords_for(thinking)).question()

    def _takes_one_call(self, step: ConversationStep) -> bool:
        """Whether the step has two calls, though the model makes only one in a turn, so its template may refuse."""
        syntax = self._fit.syntax
        return WIND.mark in step.shows.values() and syntax is not None and not syntax.parallel

    def _errors(self) -> Iterator[TemplateFinding]:
        said = set()
        for step in self.steps:
            error = self._study.render(step.chat)
            if isinstance(error, TemplateRaised) and str(error) not in said:
                said.add(str(error))
                fix = _ON_PURPOSE if error.on_purpose else f"{_IN_PYTHON} {self._use_another}"
                severity: Literal["warning", "info"] = "info" if self._takes_one_call(step) else "warning"
                yield TemplateFinding("template-error", severity, f"It raises on {step.title}: {_quoted(error)}.", fix)

    def _drops(self) -> Iterator[TemplateFinding]:
        reported: set[str] = set()
        for step in self.steps:
            text = self._study.render(step.chat)
            if not isinstance(text, str):
                continue
            missing = {part: words for part, words in step.shows.items() if words not in text}
            # Where the first call is lost, it is no news that the second is.
            known = reported | {second for first, second in _SECOND_OF.items() if first in reported}
            parts = [part for part, words in missing.items() if words not in known]
            reported.update(missing.values())
            if not parts:
                continue
            message = f"Given {step.title}, it leaves out {' and '.join(parts)}, and does not raise."
            if self._takes_one_call(step):
                fix = "This model makes one call in a turn. Put each call in a turn of its own."
                yield TemplateFinding("template-drops", "info", message, fix, self._diff_of(step))
            else:
                yield TemplateFinding("template-drops", "warning", message, self._use_another, self._diff_of(step))
        if self._study.calling and not self._study.lists_tools and self._study.text(self._dialect.with_tools()):
            message = "It writes calls, but not the request's `tools`, so the model is not told what it can call."
            yield TemplateFinding("template-drops", "info", message, "Describe the tools in the system message.")

    def _missing_header(self) -> Iterator[TemplateFinding]:
        prompt = self._study.after_question(self._dialect.question())
        head, answer, _ = self._study.after_question(self._dialect.answered(thought="")).partition(marks.ANSWER)
        headers = [header for header in turns().assistant_openers if header in head]
        if answer and headers and self._study.text(self._dialect.question()) and headers[0] not in prompt:
            message = f"Its prompt lacks `{headers[0]}`, with which it opens the model's finished turns."
            fix = f"It should write that when `add_generation_prompt` is true. {self._use_another}"
            diff = self.diff(("a question", self._dialect.question()), ("a finished turn", self._dialect.answered()))
            yield TemplateFinding("template-drops", "warning", message, fix, diff)

    def _dropped_thoughts(self) -> Iterator[TemplateFinding]:
        if not self._has_thoughts:
            return
        place = self._dialect.thought_place
        by_title = {step.title: step for step in self.steps}
        last_turns = [(by_title["a finished turn"], marks.THOUGHT, marks.ANSWER)]
        if self._study.calling and self._study.thought_places:
            last_turns.append((by_title["a call"], marks.CALL_THOUGHT, TIDE.mark))
        for step, thought, sequel in last_turns:
            text = self._study.text(step.chat)
            if self._is_jinja and sequel in text and thought not in text:
                message = f"Given {step.title}, it drops the reasoning in {place}, though that turn is the last."
                yield TemplateFinding("template-drops", "warning", message, _FOR_TRAINING, self._diff_of(step))
                return
        loop = by_title.get("a call and its result")
        if loop and len(last_turns) > 1 and self._study.text(loop.chat) and not self._study.keeps_thought_in_loop:
            message = "Within a tool loop it drops the thought before a call, so the model goes on without it."
            fix = "Sending the reasoning back changes nothing under this template."
            yield TemplateFinding("template-drops", "info", message, fix, self._diff_of(loop))

    def _demands_of_calls(self) -> Iterator[TemplateFinding]:
        """Reports a template that needs a call's arguments, or its turn's empty `content`, in one particular form.

        Clients send arguments as a string and content as null. Servers and trainers pass on an object and "".
        """
        dialect = self._study.dialect
        if not (self._study.calling and self._is_jinja):
            return
        other = replace(dialect, arguments_as_string=not dialect.arguments_as_string)
        result = self._study.render(other.with_results(TIDE))
        raises = isinstance(result, TemplateRaised)
        code = "template-error" if raises else "template-drops"
        trouble = f"raises {_quoted(result)}" if isinstance(result, TemplateRaised) else "drops them"
        if dialect.arguments_as_string:
            message = f"Given a call's arguments as an object, as servers and trainers give them, it {trouble}."
            yield TemplateFinding(
                code, "warning", message, f"It should pass them through `tojson`. {self._use_another}"
            )
        elif self._study.text(dialect.with_results(TIDE)) and (raises or TIDE.mark not in str(result)):
            message = f"Given a call's arguments as a string of JSON, it {trouble}."
            yield TemplateFinding(code, "info", message, _DECODE_ARGUMENTS)
        elif '\\"' + TIDE.mark in str(result):
            message = "Given a call's arguments as a string of JSON, it quotes them a second time."
            diff = self.diff(("an object", dialect.with_results(TIDE)), ("a string", other.with_results(TIDE)))
            yield TemplateFinding("round-trip", "info", message, _DECODE_ARGUMENTS, diff)
        if dialect.no_content is None:
            with_text = replace(dialect, no_content="").with_results(TIDE)
            message = "It leaves out a call unless that turn's `content` is null. An empty string is enough to lose it."
            diff = self.diff(("null", dialect.with_results(TIDE)), ("an empty string", with_text))
            yield TemplateFinding("template-drops", "warning", message, self._use_another, diff)

    def _prefix_changes(self) -> Iterator[TemplateFinding]:
        growths = [_FINISHED, _ASKED_AGAIN]
        if self._change_in(_ASKED_AGAIN, self._dialect) is None:
            growths.append(_ANSWERED_AGAIN)
        if self._study.calling:
            growths += [_RESULT, _BARE_RESULT]
        said = set()
        for growth in growths:
            dialect = self._study.dialect if growth.last_word == TIDE.mark else self._dialect
            place = self._change_in(growth, dialect)
            if place is None or growth.message in said:
                continue
            said.add(growth.message)
            fix = "Many templates mean to. A server reads that part again, and training sees other text than serving."
            if keyword := self._keyword_that_keeps(growth):
                fix = f"{keyword} in `chat_template_kwargs` keeps the prefix."
            diff = self.diff((growth.titles[0], growth.earlier(dialect)), (growth.titles[1], growth.later(dialect)))
            yield TemplateFinding("prefix-changes", "info", f"{growth.message}, from {place}.", fix, diff)

    def _change_in(self, growth: "_Growth", dialect: Dialect) -> str | None:
        """Where the later rendering first departs from the earlier. How a last turn ends does not count."""
        earlier = self._study.text(growth.earlier(dialect))
        later = self._study.text(growth.later(dialect))
        if growth.last_word:
            earlier = "".join(earlier.partition(growth.last_word)[:2]) if growth.last_word in earlier else ""
        if not later or later.startswith(earlier):
            return None
        if self._cut:
            return f"token {common_length(self._cut(earlier), self._cut(later))}"
        pieces = pieces_of(earlier)
        return f"character {len(''.join(pieces[: common_length(pieces, pieces_of(later))]))}"

    def _keyword_that_keeps(self, growth: "_Growth") -> str | None:
        def keeps(dialect: Dialect) -> bool:
            return bool(self._study.text(growth.later(dialect))) and self._change_in(growth, dialect) is None

        return _keyword_that(self._study, keeps)


@lru_cache(maxsize=4)  # every row of a dataset may ask
def keyword_that_keeps_thoughts(study: Study) -> str | None:
    return _keyword_that(study, lambda dialect: _keeps_old_thought(study, dialect))


def _keeps_old_thought(study: Study, dialect: Dialect) -> bool:
    return all(marks.THOUGHT in study.text(chat) for chat in (dialect.asked_again(), dialect.answered_again()))


def _keyword_that(study: Study, helps: Callable[[Dialect], bool]) -> str | None:
    """Returns a keyword setting for which `helps` is true, or None. One that changes a first prompt is skipped."""
    usual = dialect_with_thoughts(study)
    prompt = study.after_question(usual.question())
    for keyword in study.keywords:
        for value in (True, False):
            dialect = replace(usual, keywords={**usual.keywords, keyword: value})
            if helps(dialect) and study.after_question(dialect.question()) == prompt:
                return f'`"{keyword}": {str(value).lower()}`'
    return None


class _Growth(NamedTuple):
    """A conversation and its sequel, whose rendering should begin with that of the first."""

    message: str
    titles: tuple[str, str]
    earlier: Callable[[Dialect], Chat]
    later: Callable[[Dialect], Chat]
    last_word: str = ""


_FINISHED = _Growth(
    "A finished turn does not begin with the prompt that it answered",
    ("a question", "a finished turn"),
    Dialect.question,
    Dialect.answered,
)
_ASKED_AGAIN = _Growth(
    "A second question changes how the first turn is written",
    ("a finished turn", "a second question"),
    Dialect.answered,
    Dialect.asked_again,
    marks.ANSWER,
)
_ANSWERED_AGAIN = _Growth(
    "A second answer changes how the first turn is written",
    ("a second question", "a second answer"),
    Dialect.asked_again,
    Dialect.answered_again,
    marks.NEXT_QUESTION,
)
_RESULT = _Growth(
    "A tool's result changes how the call's turn is written",
    ("a call", "a call and its result"),
    lambda dialect: dialect.called(TIDE),
    lambda dialect: dialect.with_results(TIDE),
    TIDE.mark,
)
_BARE_RESULT = _RESULT._replace(
    titles=("a call with no thought", "that call and its result"),
    earlier=lambda dialect: dialect.called(TIDE, thought=""),
    later=lambda dialect: dialect.with_results(TIDE, thought=""),
)
_SECOND_OF = {TIDE.mark: WIND.mark, TIDE.result: WIND.result}
_DECODE_ARGUMENTS = "Servers decode them first. For training, or for `apply_chat_template`, decode them yourself."


def _quoted(error: TemplateRaised) -> str:
    said = error.said.replace("`", "'")
    return f"“{said}”" if error.line is None else f"“{said}” at line {error.line}"
