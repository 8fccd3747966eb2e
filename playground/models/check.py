"""How to serve a model's reasoning and tool calls, worked out from its tokenizer and chat template alone."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from playground.gguf_models.source import find_source
from playground.models.profile import Profile, load_profile
from playground.models.serving import syntax_of
from playground.parsing.calls.syntax import CallSyntax, call_syntaxes
from playground.parsing.format import Format, Switch
from playground.parsing.markers import Spelling
from playground.parsing.registry import builtin_format
from playground.parsing.start import start_of
from playground.sources.server.engine_kinds import NamedParserEngine
from playground.sources.server.engines import ENGINES
from playground.sources.server.switches import always_thinks, is_effort, switch_of
from playground.trace import Prompt, Trace

_QUESTION = [{"role": "user", "content": "Hello"}]
_PROMPT_TAIL = 48
_MAY_NOT_THINK = (
    "Its template does not show that it thinks. If it answers at once, leave out --reasoning-parser, "
    "or vLLM returns every answer as reasoning."
)
_STARTS = {
    "open": "opens the block, so the output has no opener",
    "closed": "closes the block, so the output is answer",
    "silent": "leaves it to the model to open a block",
}


@dataclass(frozen=True)
class MarkerCheck:
    text: str
    token_ids: list[int]
    special: bool  # skipping special tokens would erase it, or a part of it


@dataclass(frozen=True)
class PromptCheck:
    thinking: bool | None  # None where the template has no switch
    start: str
    ending: str


@dataclass(frozen=True)
class ModelCheck:
    model: str
    parser: str
    switch: dict[str, Any] | None
    markers: list[MarkerCheck]
    prompts: list[PromptCheck]  # empty where there is no chat template
    end_of_turn: dict[str, int | None]
    serving: dict[str, str | None]  # each engine's command, by its name; None where it has no parser that fits
    calls: str | None  # the name of its syntax of tool calls

    def as_json(self) -> dict[str, Any]:
        """Each engine's command has a key of its own, such as `llama_cpp`."""
        data = asdict(self)
        commands = data.pop("serving")
        return data | {name.replace(".", "_"): command for name, command in commands.items()}

    def rows(self) -> list[tuple[str, str]]:
        """Labelled answers in plain text."""
        format = builtin_format(self.parser)
        if not format.reasoning_markers:
            rows = [
                ("Model", self.model),
                ("Parser", "none. Nothing shows that this model thinks, so it needs no parser."),
            ]
            if self.calls:
                rows += self._serving_rows(format)
            return rows
        ends = (text if token_id is None else f"{text} {token_id}" for text, token_id in self.end_of_turn.items())
        return [
            ("Model", self.model),
            ("Parser", f"{self.parser}. {format.description}"),
            ("Thinking switch", self._switch_answer()),
            *self._prompt_rows(format),
            *[("Caution", _MAY_NOT_THINK)] * self._may_not_think(format),
            *((f"Marker {marker.text}", _tokens_answer(marker.token_ids)) for marker in self.markers),
            ("Skipping special tokens", self._skipping_answer()),
            ("End of turn", ", ".join(ends) or "The model names no end-of-turn token."),
            *self._serving_rows(format),
        ]

    @property
    def commands(self) -> dict[str, str | None]:
        return {ENGINES[name].title: command for name, command in self.serving.items()}

    def _serving_rows(self, format: Format) -> list[tuple[str, str]]:
        syntax = next((syntax for syntax in call_syntaxes() if syntax.name == self.calls), None)
        calls = (
            f"They are written as {syntax.title}." if syntax else "Its template shows none in a syntax that we know."
        )
        needs_a_file = [("GGUF", "The last two commands take a GGUF file of the model. Put in the name of yours.")]
        return [
            ("Tool calls", calls),
            *((engine, command or "It has no parser for this format.") for engine, command in self.commands.items()),
            *([] if find_source(self.model) else needs_a_file),
            *_limits(format, syntax, self.serving),
        ]

    def _switch_answer(self) -> str:
        if self.switch is None:
            return "The template has none." if self.prompts else "The model has none that we know of."
        switch = Switch(keywords=(self.switch["keyword"],), on=self.switch["on"], off=self.switch["off"])
        default = "on" if self.switch["default"] else "off"
        if not is_effort(switch):
            on, off = (json.dumps({switch.keywords[0]: value}) for value in (switch.on, switch.off))
            return f"Set chat_template_kwargs to {on} for on, or {off} for off. It is {default} by default."
        where = "reasoning_effort in the request (for llama.cpp, in chat_template_kwargs)"
        if switch.only_lowers:
            return f'Thinking cannot be turned off. Set {where} to "{switch.off}" to shorten it.'
        return f'Set {where} to "{switch.on}" for on, or "{switch.off}" for off. It is {default} by default.'

    def _may_not_think(self, format: Format) -> bool:
        """A template that only keeps earlier thoughts does not tell."""
        is_silent = [prompt.start for prompt in self.prompts] == ["silent"] and not always_thinks(self.model)
        return is_silent and format.start == "open" and not (format.always_thinks or format.signs)

    def _prompt_rows(self, format: Format) -> list[tuple[str, str]]:
        labels = {None: "Template", True: "Template, thinking on", False: "Template, thinking off"}
        starts = _STARTS | ({"silent": "writes no marker, and the model always thinks"} if format.always_thinks else {})
        rows = [(labels[p.thinking], f"It {starts[p.start]}. The prompt ends {p.ending!r}") for p in self.prompts]
        return rows or [("Template", "The model has no chat template.")]

    def _skipping_answer(self) -> str:
        if erased := [marker.text for marker in self.markers if marker.special]:
            return f"It would erase {', '.join(erased)}. Set skip_special_tokens to false to see them in text."
        return "It erases no marker."


def check_model(model: str, trust_remote_code: bool = False) -> ModelCheck:
    """Downloads no weights. A model that cannot be read raises `InputError`."""
    profile = load_profile(model, trust_remote_code)
    format = builtin_format(profile.parser)
    vocabulary = profile.vocabulary
    modes: list[bool | None] = []
    if profile.template is not None:
        modes = [True, False] if profile.switch else [None]
    syntax = syntax_of(profile, format)
    return ModelCheck(
        model=profile.name,
        parser=format.name,
        switch=_switch_data(profile, format),
        markers=_check_markers(profile, format),
        prompts=[_check_prompt(profile, format, thinking) for thinking in modes],
        end_of_turn={text: vocabulary.tokenizer.token_to_id(text) for text in vocabulary.end_of_turn},
        serving=_serve_commands(profile.name, format, syntax),
        calls=syntax.name if syntax else None,
    )


def _switch_data(profile: Profile, format: Format) -> dict[str, Any] | None:
    """For a model with no template, engines have an encoder of their own, which reads the family's switch."""
    switch = switch_of(format, profile.name) if profile.template is None else profile.switch
    if switch is None:
        return None
    return {"keyword": switch.keywords[0], "on": switch.on, "off": switch.off, "default": switch.default}


def _check_markers(profile: Profile, format: Format) -> list[MarkerCheck]:
    """Every reasoning marker, and those others that this model shows any sign of using."""
    vocabulary = profile.vocabulary
    spelling = Spelling(format, vocabulary.added_tokens, (), by_id=True)
    calls = [marker for tool in format.tools for marker in (tool.opener, tool.closer) if marker]
    used = [m for m in calls if m in (profile.template or "") or any(map(spelling.token_parts, spelling.forms(m)))]
    checks = []
    for marker in (*format.reasoning_markers, *format.answer_openers, *format.wrappers, *used):
        for form in spelling.forms(marker):
            ids = [token.id for token in vocabulary.encode(form)]
            checks.append(MarkerCheck(form, ids, any(token_id in vocabulary.special_ids for token_id in ids)))
    return checks


def _check_prompt(profile: Profile, format: Format, thinking: bool | None) -> PromptCheck:
    prompt = profile.render(_QUESTION, thinking)
    trace = Trace(prompt=Prompt(text=prompt))
    profile.vocabulary.stamp(trace)
    return PromptCheck(thinking, start_of(format, trace).block, prompt[-_PROMPT_TAIL:])


def _serve_commands(model: str, format: Format, syntax: CallSyntax | None) -> dict[str, str | None]:
    commands = {}
    for engine in ENGINES.values():
        command = engine.serve_command(model, format, syntax)
        if command or isinstance(engine, NamedParserEngine):  # for these, having no command means having no parser
            commands[engine.name] = command
    return commands


def _limits(format: Format, syntax: CallSyntax | None, commands: dict[str, str | None]) -> list[tuple[str, str]]:
    """Where a command lacks one of the two parsers, or its reasoning parser leaves tags in the answer."""
    rows = []
    for name, engine in ENGINES.items():
        if not isinstance(engine, NamedParserEngine):
            continue
        parsers = engine.reasoning_parsers(format)
        if commands[name] and format.reasoning_markers and not parsers:
            rows.append((f"{engine.title}'s limit", "It has no reasoning parser for this format."))
        elif commands[name] and syntax and not syntax.tool_parsers(name):
            rows.append((f"{engine.title}'s tools", "It has no tool parser for this syntax."))
        theirs = builtin_format(f"{parsers[0]}@{name}") if parsers else format
        if kept := [wrapper for wrapper in format.wrappers if wrapper not in theirs.wrappers]:
            rows.append((f"{engine.title}'s limit", f"Its parser leaves {' and '.join(kept)} in the content."))
    return rows


def _tokens_answer(ids: list[int]) -> str:
    if len(ids) == 1:
        return f"One token, {ids[0]}."
    return f"{len(ids)} tokens, {ids}. Text beside it may change how it is cut."
