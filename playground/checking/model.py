"""How to serve a model's reasoning and tool calls, worked out from its tokenizer and chat template alone."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Any

from playground.checking.source import CheckedSource
from playground.gguf_models.source import find_source
from playground.parsing.calls.syntax import CallSyntax, syntaxes_of
from playground.parsing.custom import format_data
from playground.parsing.format import Format, Switch
from playground.parsing.markers import Spelling
from playground.parsing.registry import builtin_format
from playground.parsing.start import start_of
from playground.sources.server.engine_kinds import NamedParserEngine
from playground.sources.server.engines import ENGINES
from playground.sources.server.switches import always_thinks, is_effort, switch_of
from playground.templates.conversations import QUESTION
from playground.templates.derive import find_ending
from playground.templates.diff import pieces_of
from playground.templates.sandbox import STAND_IN_EOS
from playground.templates.study import Study
from playground.trace import Prompt, Trace
from playground.vocabulary import Vocabulary

_ANY_MODEL = "MODEL"
_PROMPT_TAIL = 64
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
    token_ids: list[int]  # empty where there is no tokenizer
    special: bool  # whether `skip_special_tokens` would erase all or part of the marker


@dataclass(frozen=True)
class PromptCheck:
    thinking: bool | None  # None where the template has no switch
    start: str
    ending: str


@dataclass(frozen=True)
class ModelCheck:
    source: CheckedSource
    switch: Switch | None
    markers: list[MarkerCheck]
    prompts: list[PromptCheck]  # empty where there is no chat template, or it takes no question
    end_of_turn: dict[str, int | None]
    serving: dict[str, str | None]  # each engine's command, by its name; None where it has no parser that fits
    syntax: CallSyntax | None

    @property
    def format(self) -> Format:
        return self.source.fit.format

    def as_json(self) -> dict[str, Any]:
        """The check as JSON data. Each engine's serve command is a top-level key, such as `llama_cpp`."""
        switch = self.switch
        return {
            "model": self.source.name,
            "parser": self.format.name,
            "derived_format": format_data(self.format) if self.source.fit.is_derived else None,
            "switch": switch and {"keyword": switch.keywords[0], **switch.model_dump(exclude={"keywords"})},
            "markers": [asdict(marker) for marker in self.markers],
            "prompts": [asdict(prompt) for prompt in self.prompts],
            "end_of_turn": self.end_of_turn,
            "calls": self.syntax.name if self.syntax else None,
            **{name.replace(".", "_"): command for name, command in self.serving.items()},
        }

    def rows(self) -> list[tuple[str, str]]:
        """The check as (label, answer) rows of plain text."""
        format = self.format
        rows = [("Checked" if self.source.kind == "template" else "Model", self.source.name)]
        if self.source.caution:
            rows.append(("Caution", self.source.caution))
        if not format.reasoning_markers:
            rows.append(("Parser", "none. Nothing shows that this model thinks, so it needs no parser."))
            return rows + self._serving_rows() if self.syntax else rows
        rows += [("Parser", self._parser_answer()), ("Thinking switch", self._switch_answer())]
        rows += self._prompt_rows(format)
        if self._may_not_think(format):
            rows.append(("Caution", _MAY_NOT_THINK))
        if self.source.vocabulary:
            rows += [(f"Marker {marker.text}", _tokens_answer(marker.token_ids)) for marker in self.markers]
        else:
            rows.append(("Markers", "  ".join(marker.text for marker in self.markers)))
        if self.source.vocabulary and self.source.kind != "server":  # a server does not say which are special
            rows.append(("Skipping special tokens", self._skipping_answer()))
        ends = (text if token_id is None else f"{text} {token_id}" for text, token_id in self.end_of_turn.items())
        rows.append(("End of turn", ", ".join(ends) or "The model names no end-of-turn token."))
        return rows + self._serving_rows()

    def _parser_answer(self) -> str:
        fit = self.source.fit
        if not fit.is_derived:
            return f"{fit.format.name}. {fit.format.description}"
        if fit.family.reasoning_markers:
            return f"{fit.format.name}. It is {fit.family.name}, with more markers derived from the template."
        return f"{fit.format.name}. No built-in format fits, so this one was derived from the template."

    @property
    def commands(self) -> dict[str, str | None]:
        return {ENGINES[name].title: command for name, command in self.serving.items()}

    def _serving_rows(self) -> list[tuple[str, str]]:
        syntax = self.syntax
        calls = (
            f"They are written as {syntax.title}." if syntax else "Its template shows none in a syntax that we know."
        )
        rows = [("Tool calls", calls)]
        rows += [(engine, command or "It has no parser for this format.") for engine, command in self.commands.items()]
        if self.source.kind == "model" and not find_source(self.source.name):
            titles = " and ".join(ENGINES[name].title for name in self.serving if ENGINES[name].needs_gguf)
            rows.append(("GGUF", f"{titles} take a GGUF file of the model. Put in the name of yours."))
        return rows + _limits(_served_format(self.source), syntax, self.serving)

    def _switch_answer(self) -> str:
        switch = self.switch
        if switch is None:
            return "The template has none." if self.prompts else "The model has none that we know of."
        default = "on" if switch.default else "off"
        on, off = (json.dumps({switch.keywords[0]: value}) for value in (switch.on, switch.off))
        if self.source.template and self.source.template.known_switch:
            return f"Send {on} for on, or {off} {'to shorten it' if switch.only_lowers else 'for off'}."
        if not is_effort(switch):
            return f"Set chat_template_kwargs to {on} for on, or {off} for off. It is {default} by default."
        where = "reasoning_effort in the request (for llama.cpp, in chat_template_kwargs)"
        if switch.only_lowers:
            return f'Thinking cannot be turned off. Set {where} to "{switch.off}" to shorten it.'
        return f'Set {where} to "{switch.on}" for on, or "{switch.off}" for off. It is {default} by default.'

    def _may_not_think(self, format: Format) -> bool:
        """Whether the format assumes that output starts as reasoning, though nothing shows that this model thinks.

        A template that only renders earlier thoughts is no evidence.
        """
        is_silent = [prompt.start for prompt in self.prompts] == ["silent"] and not always_thinks(self.source.name)
        return is_silent and format.start == "open" and not (format.always_thinks or format.signs)

    def _prompt_rows(self, format: Format) -> list[tuple[str, str]]:
        labels = {None: "Template", True: "Template, thinking on", False: "Template, thinking off"}
        starts = _STARTS | ({"silent": "writes no marker, and the model always thinks"} if format.always_thinks else {})
        rows = [(labels[p.thinking], f"It {starts[p.start]}. The prompt ends {p.ending!r}") for p in self.prompts]
        return rows if self.source.template else [("Template", "The model has no chat template.")]

    def _skipping_answer(self) -> str:
        if erased := [marker.text for marker in self.markers if marker.special]:
            return f"It would erase {', '.join(erased)}. Set skip_special_tokens to false to see them in text."
        return "It erases no marker."


def check_model(source: CheckedSource) -> ModelCheck:
    study = source.study
    syntax = _syntax(source)
    # If a model has no template, engines build its prompt in their own code, which takes the family's switch.
    switch = study.switch if study else switch_of(source.fit.format, source.name)
    return ModelCheck(
        source=source,
        switch=switch,
        markers=_check_markers(source),
        prompts=_check_prompts(source, study) if study else [],
        end_of_turn=_ends_of_turn(source),
        serving=_serve_commands(source, syntax),
        syntax=syntax,
    )


def _syntax(source: CheckedSource) -> CallSyntax | None:
    """The model's tool-call syntax: the one that its template writes.

    Failing that, one of its family's syntaxes, preferably one whose opener is in the template or the added tokens.
    """
    if source.fit.syntax:
        return source.fit.syntax
    own = syntaxes_of(source.fit.family.name)
    added_tokens = source.vocabulary.added_tokens if source.vocabulary else {}
    known = source.template.text if source.template else "\n".join(added_tokens)
    shown = [syntax for syntax in own if syntax.header or (syntax.opener and syntax.opener in known)]
    return next(iter(shown or (own[-1:] if source.template is None else ())), None)


def _ends_of_turn(source: CheckedSource) -> dict[str, int | None]:
    if source.vocabulary:
        return {text: _only_id(source.vocabulary, text) for text in source.vocabulary.end_of_turn}
    end = find_ending(source.study).end_of_turn if source.study else ""
    return {"the tokenizer's EOS" if end == STAND_IN_EOS else end: None} if end else {}


def _only_id(vocabulary: Vocabulary, text: str) -> int | None:
    ids = [token.id for token in vocabulary.encode(text)]
    return vocabulary.added_tokens.get(text, ids[0] if len(ids) == 1 else None)


def _check_markers(source: CheckedSource) -> list[MarkerCheck]:
    """How each of the format's markers is tokenised. Tool-call markers are included only if the model uses them."""
    format = source.fit.format
    vocabulary = source.vocabulary
    text = source.template.text if source.template else ""
    spelling = Spelling(format, vocabulary.added_tokens if vocabulary else {}, (), by_id=True)
    calls = [marker for tool in format.tools for marker in (tool.opener, tool.closer) if marker]
    used = [marker for marker in calls if marker in text or any(map(spelling.token_parts, spelling.forms(marker)))]
    special_ids = set(vocabulary.special_ids if vocabulary else ())
    checks = []
    for marker in (*format.reasoning_markers, *format.answer_openers, *format.wrappers, *used):
        for form in spelling.forms(marker):
            ids = [token.id for token in vocabulary.encode(form)] if vocabulary else []
            checks.append(MarkerCheck(form, ids, not special_ids.isdisjoint(ids)))
    return checks


def _check_prompts(source: CheckedSource, study: Study) -> list[PromptCheck]:
    checks = []
    for thinking in (True, False) if study.switch else (None,):
        prompt = study.text(replace(study.plain, keywords=study.keywords_for(bool(thinking))).question())
        trace = Trace(prompt=Prompt(text=prompt))
        if source.vocabulary:
            source.vocabulary.stamp(trace)
        if prompt:
            checks.append(PromptCheck(thinking, start_of(source.fit.format, trace).block, _ending_of(prompt)))
    return checks


def _ending_of(prompt: str) -> str:
    """What follows the question, or as much of its end as fits in whole tags and words."""
    ending = ""
    for piece in reversed(pieces_of(prompt.rpartition(QUESTION)[2] or prompt)):
        if ending and len(piece + ending) > _PROMPT_TAIL:
            break
        ending = piece + ending
    return ending


def _served_format(source: CheckedSource) -> Format:
    """The format to choose engines' parsers by: the built-in family, which engines know by name.

    If that family has no reasoning markers, it is the derived format, which still shows that the model thinks.
    """
    return source.fit.family if source.fit.family.reasoning_markers else source.fit.format


def _serve_commands(source: CheckedSource, syntax: CallSyntax | None) -> dict[str, str | None]:
    """Each engine's serve command, by engine name.

    Empty for a server, which is already running. For a template alone, only engines that take a parser's name are
    listed.
    """
    if source.kind == "server":
        return {}
    model = source.name if source.kind == "model" else _ANY_MODEL
    commands = {}
    for engine in ENGINES.values():
        command = engine.serve_command(model, _served_format(source), syntax)
        # An engine with named parsers is listed even with no command, which means that it has no parser that fits.
        if isinstance(engine, NamedParserEngine) or (command and source.kind == "model"):
            commands[engine.name] = command
    return commands


def _limits(format: Format, syntax: CallSyntax | None, commands: dict[str, str | None]) -> list[tuple[str, str]]:
    """Rows that warn where an engine lacks a reasoning or tool parser, or leaves wrapper tags in the answer."""
    rows = []
    for name, engine in ENGINES.items():
        if name not in commands or not isinstance(engine, NamedParserEngine):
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
