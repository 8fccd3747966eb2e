"""What a template does, found by rendering marked conversations: how it takes messages, thoughts and its switch."""

import re
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import permutations
from typing import Any

from playground import limits
from playground.parsing.format import Format, Switch
from playground.parsing.infer import infer_parser
from playground.parsing.registry import builtin_format, builtin_formats
from playground.templates.conversations import (
    ANSWER,
    CALL_THOUGHT,
    QUESTION,
    THOUGHT,
    TIDE,
    TOOL_DESCRIPTION,
    Dialect,
    ThoughtPlace,
)
from playground.templates.diff import TAG
from playground.templates.sandbox import (
    Chat,
    ChatTemplate,
    JinjaTemplate,
    TemplateRaised,
    TemplateStopped,
    TemplateWords,
)

REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking", "thoughts")
# A template prints these too, and they hold no thought.
_OTHER_FIELDS = {"role", "content", "name", "id", "tool_calls", "tool_call_id", "function_call", "refusal", "recipient"}
_GIVEN_VARIABLES = {"messages", "tools", "documents", "add_generation_prompt", "bos_token", "eos_token"}
_ABOUT_THINKING = re.compile("think|reason|thought", re.IGNORECASE)
_MOST_TRIED = 150  # of each kind of word in a template


class Study:
    """What one template does, found by rendering. Each fact is computed lazily, and may raise `TemplateStopped`."""

    def __init__(self, template: ChatTemplate) -> None:
        self.template = template
        self._rendered: dict[str, str | TemplateRaised] = {}
        self._seconds = 0.0
        self._stopped: str | None = None

    def render(self, chat: Chat) -> str | TemplateRaised:
        key = repr(chat)
        if key not in self._rendered:
            self._rendered[key] = self._render_anew(chat)
        return self._rendered[key]

    def text(self, chat: Chat) -> str:
        """Returns the rendering, or "" if the template raises."""
        rendered = self.render(chat)
        return rendered if isinstance(rendered, str) else ""

    def after_question(self, chat: Chat) -> str:
        return self.text(chat).partition(QUESTION)[2]

    def _render_anew(self, chat: Chat) -> str | TemplateRaised:
        if self._seconds > limits.TEMPLATE_STUDY_SECONDS:
            self._stopped = f"The template took over {limits.TEMPLATE_STUDY_SECONDS} s on a few short conversations."
        if self._stopped:
            raise TemplateStopped(self._stopped)
        began = time.monotonic()
        try:
            return self.template.render(chat)
        except TemplateRaised as error:
            return error
        except TemplateStopped as error:
            self._stopped = str(error)
            raise
        finally:
            if self._rendered:  # the first may wait for a server to load its model
                self._seconds += time.monotonic() - began

    @cached_property
    def words(self) -> TemplateWords:
        try:
            return self.template.words()
        except TemplateRaised:  # it does not compile, which every rendering will say
            return TemplateWords()

    @cached_property
    def keywords(self) -> list[str]:
        """The variables that a request could set."""
        return [name for name in self.words.variables if name not in _GIVEN_VARIABLES][:_MOST_TRIED]

    @cached_property
    def plain(self) -> Dialect:
        """The simplest dialect that the template takes: content as a string, or if need be as a list of parts."""
        as_parts = Dialect(content_as_parts=True)
        if QUESTION not in self.text(Dialect().question()) and QUESTION in self.text(as_parts.question()):
            return as_parts
        return Dialect()

    @cached_property
    def takes_a_question(self) -> bool:
        """Whether the template renders a question, with or without tools. If not, nothing else is worth trying."""
        return bool(self.text(self.plain.question()) or self.text(self.plain.with_tools()))

    @cached_property
    def calling(self) -> Dialect | None:
        """The first dialect in which the template writes a call, or None."""
        for as_string in (False, True):
            for no_content in ("", None):
                dialect = replace(self.plain, arguments_as_string=as_string, no_content=no_content)
                # Some refuse a turn with no thought, and others a result.
                chats = [dialect.with_results(TIDE, thought=""), dialect.with_results(TIDE), dialect.called(TIDE)]
                if any(TIDE.mark in self.text(chat) for chat in chats):
                    return dialect
        return None

    @cached_property
    def lists_tools(self) -> bool:
        prompt = self.text(self.plain.with_tools())
        return TOOL_DESCRIPTION in prompt or TIDE.name in prompt

    @cached_property
    def offers_calls(self) -> bool:
        """Whether the template is meant to take calls: it lists tools, mentions `tool_calls` or writes a call."""
        mentions_calls = "tool_calls" in (*self.words.attributes, *self.words.literals)
        return self.lists_tools or mentions_calls or self.calling is not None

    @cached_property
    def switch(self) -> Switch | None:
        """The template's thinking switch, or None. It is found by rendering, since a named keyword may be ignored."""
        default = self.text(self.plain.question())
        if not default:
            return None
        for switch in self._possible_switches():
            on = self._prompt_with(switch.keywords[0], switch.on)
            off = self._prompt_with(switch.keywords[0], switch.off)
            if on and off and on != off:
                # Left unset, a level of effort may be a third value, which still thinks.
                return switch.model_copy(update={"default": default != off})
        return None

    def _prompt_with(self, keyword: str, value: object) -> str:
        return self.text(replace(self.plain, keywords={keyword: value}).question())

    def _possible_switches(self) -> Iterator[Switch]:
        if self.template.known_switch:
            yield self.template.known_switch
        yield from self._named_switches([builtin_format(infer_parser(template=self.template.text))])
        named = self._named_switches(builtin_formats())
        # Families use `reasoning_effort` with different values. Try first those whose off value is in this template.
        yield from (switch for switch in named if switch.off in self.words.literals and not switch.only_lowers)
        yield from named
        for keyword in self.keywords:
            values: list[Any] = [True, False, *self.words.compared.get(keyword, ())[:4]]
            for on, off in permutations(values, 2):
                if self._ends_thought(self._prompt_with(keyword, on), self._prompt_with(keyword, off), keyword):
                    yield Switch(keywords=(keyword,), on=on, off=off)
        for keyword in filter(_ABOUT_THINKING.search, self.keywords):
            if keyword.startswith(("enable_", "use_")):
                yield Switch(keywords=(keyword,))

    def _named_switches(self, formats: list[Format]) -> list[Switch]:
        """Returns the switches of `formats` whose keyword the template mentions."""
        switches = [format.switch for format in formats if format.switch]
        return [
            switch.model_copy(update={"keywords": (keyword,)})
            for switch in switches
            for keyword in switch.keywords
            if keyword in self.keywords
        ]

    def _ends_thought(self, on: str, off: str, keyword: str) -> bool:
        """Whether the first prompt leaves the model where its thought goes, and the second where its answer does."""
        on = on.partition(QUESTION)[2].strip()
        off = off.partition(QUESTION)[2].strip()
        if not on or not off or on == off:
            return False
        places = self._places_of_thought(self._with_calls)
        if not places:
            return bool(_ABOUT_THINKING.search(keyword)) and off.startswith(on) and len(TAG.findall(off[len(on) :])) > 1
        turn = self.after_question(replace(self.plain, thought_place=places[0]).answered())
        before_thought, _, rest = turn.partition(THOUGHT)
        closer = next(iter(rest.partition(ANSWER)[0].split()), None)
        if closer is None or closer in on or not before_thought.strip().startswith(on):
            return False
        return closer in off or (on == before_thought.strip() and on.startswith(off))

    def keywords_for(self, thinking: bool) -> dict[str, Any]:
        switch = self.switch
        return {switch.keywords[0]: switch.on if thinking else switch.off} if switch else {}

    @property
    def _with_calls(self) -> Dialect:
        return self.calling or self.plain

    @cached_property
    def _thinking(self) -> Dialect:
        is_off = self.switch is not None and not self.switch.default
        return replace(self._with_calls, keywords=self.keywords_for(True) if is_off else {})

    @cached_property
    def thought_places(self) -> list[ThoughtPlace]:
        """The fields or parts of a message from which it writes a thought, on some turn."""
        return self._places_of_thought(self._thinking) if self.takes_a_question else []

    def _places_of_thought(self, dialect: Dialect) -> list[ThoughtPlace]:
        usual = [ThoughtPlace("field", name) for name in REASONING_FIELDS]
        if places := [place for place in usual if self._writes_thought(replace(dialect, thought_place=place))]:
            return places
        words = dict.fromkeys([*self.words.attributes, *self.words.literals])
        names = [word for word in words if word.isidentifier() and word not in _OTHER_FIELDS][:_MOST_TRIED]
        others = [ThoughtPlace("field", name) for name in names]
        others += [ThoughtPlace("part", name) for name in names if _ABOUT_THINKING.search(name)]
        return [place for place in others if self._writes_thought(replace(dialect, thought_place=place))][:1]

    def _writes_thought(self, dialect: Dialect) -> bool:
        """Whether the template writes the thought before the answer or call, and not just in a dump of the message."""
        chats = [(dialect.answered(), THOUGHT, ANSWER)]
        if self.calling:
            chats.append((dialect.with_results(TIDE), CALL_THOUGHT, TIDE.mark))
        for chat, thought, sequel in chats:
            before, _, after = self.after_question(chat).partition(thought)
            if sequel in after and not before.rstrip().endswith(("'", '"')):
                return True
        return False

    @cached_property
    def cuts_content_at(self) -> str | None:
        """The marker before which the template drops an earlier answer's text, to remove an inline thought. Or None."""
        literals = [literal.strip() for literal in self.words.literals] if self.takes_a_question else []
        markers = [literal for literal in literals if len(literal) > 2 and not literal.isidentifier()]
        for marker in sorted(markers, key=len)[:_MOST_TRIED]:  # a longer text may hold the marker
            dialect = replace(self._thinking, thought_place=ThoughtPlace("inline", "", marker))
            history = self.after_question(dialect.answered_again())  # some templates do not cut the latest answer
            if ANSWER in history and THOUGHT not in history:
                return marker
        return None

    @cached_property
    def dialect(self) -> Dialect:
        """The dialect that shows the most of the template: thinking on, and calls and thoughts as it takes them."""
        if not self.thought_places:
            return self._thinking
        return replace(self._thinking, thought_place=self.thought_places[0])

    @cached_property
    def keeps_thought_in_loop(self) -> bool:
        return bool(self.thought_places) and CALL_THOUGHT in self.text(self.dialect.with_results(TIDE))


@lru_cache(maxsize=16)
def study_of(template: JinjaTemplate) -> Study:
    return Study(template)
