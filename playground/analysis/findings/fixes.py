"""Words each fix for the controls that the user has. The steps come from each `Engine` and each `Adapter`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from playground.analysis.findings.controls import COMMANDS, Controls
from playground.analysis.quoting import code, listed
from playground.parsing.calls.syntax import CallSyntax
from playground.parsing.format import Format
from playground.parsing.registry import builtin_format
from playground.sources.protocols.adapters import ADAPTERS, PROTOCOL_TITLES
from playground.sources.server.engine import Advice, Engine
from playground.sources.server.engine_kinds import NamedParserEngine
from playground.sources.server.engines import ENGINES, engine_called
from playground.sources.server.switches import WITHOUT_SWITCH, always_thinks, switch_of

# One step of a fix, worded for each engine and keyed by the engine's name. A step keyed by the protocol wins.
Remedy = dict[str, str]
# The key of the step for a run that we generated. That step has `Controls` fields in braces. Most remedies lack one.
OWN_RUN = "own run"

# Where the engine is unknown, fixes are worded for these, since only they need a parser's name.
_WITH_NAMED_PARSERS = [engine for engine in ENGINES.values() if isinstance(engine, NamedParserEngine)]
_HOSTED = {adapter.protocol for adapter in ADAPTERS if adapter.is_hosted}


def _on_v1(engine: Engine) -> str:
    """The key of a step for the `/v1` routes of an engine that also has an API of its own."""
    return f"{engine.name} /v1"


def remedy_from(step: Callable[[Advice], str]) -> Remedy:
    remedy = {}
    for engine in ENGINES.values():
        remedy[engine.name] = step(engine.advice)
        if engine.advice_on_v1 and step(engine.advice_on_v1) != step(engine.advice):
            remedy[_on_v1(engine)] = step(engine.advice_on_v1)
    return remedy


NO_STOP = remedy_from(lambda advice: advice.no_stop) | {OWN_RUN: "{stop_in_answer}"}
KEEP_SPECIAL_TOKENS = remedy_from(lambda advice: advice.keep_special_tokens)
RAW_OUTPUT = remedy_from(lambda advice: advice.raw_output)
UNPARSED_OUTPUT = remedy_from(lambda advice: advice.unparsed_output or advice.raw_output)
ENFORCE_TOOL_CHOICE = remedy_from(lambda advice: advice.enforce_tool_choice or advice.raw_output)
OWN_TEMPLATE = remedy_from(lambda advice: advice.own_template)
SAMPLING = remedy_from(lambda advice: advice.sampling) | {OWN_RUN: "{sampling}"}
WHOLE_RESPONSE = remedy_from(lambda advice: advice.whole_response)
ONE_TOKEN_A_DELTA = remedy_from(lambda advice: advice.one_token_a_delta or advice.whole_response)
GRAMMAR_AFTER_REASONING = remedy_from(lambda advice: advice.grammar_after_reasoning) | {
    OWN_RUN: "{schema_after_reasoning}"
}
LARGER_CONTEXT = remedy_from(lambda advice: advice.larger_context) | {OWN_RUN: "{budget}"}
HIGHER_SERVER_LIMITS = remedy_from(lambda advice: advice.higher_server_limits)
_HIGHER_LIMIT = remedy_from(lambda advice: advice.higher_limit) | {
    **{adapter.protocol: adapter.higher_limit for adapter in ADAPTERS if adapter.higher_limit},
    OWN_RUN: "{higher_limit}, or {budget}",
}
_WITHOUT_BUDGET = remedy_from(lambda advice: advice.without_budget) | {OWN_RUN: "{budget}"}
_REASONING_PARSER = remedy_from(lambda advice: advice.reasoning_parser)
_TOOL_PARSER = remedy_from(lambda advice: advice.tool_parser)


@dataclass(frozen=True)
class Fixes:
    """Words the fixes for one trace. They name our controls for a run that we made, and otherwise the engine's."""

    engine: str | None
    format: Format
    protocol: str | None = None
    controls: Controls = COMMANDS
    model: str | None = None
    from_server: bool = False  # if set, a `protocol` of None means chat completions, and not unknown
    is_own_run: bool = False
    thinking_was_off: bool = False

    def for_engine(self, engine: str | None) -> "Fixes":
        return replace(self, engine=self.engine or engine)

    def advise(self, advice: str, *remedies: Remedy) -> str:
        if self.is_own_run and not self.engine:
            return self._advise_own_run(advice, remedies)
        protocol = self.protocol if self.protocol in PROTOCOL_TITLES else ""
        titles_by_step: dict[str, list[str]] = {}
        if by_protocol := [remedy[protocol] for remedy in remedies if protocol in remedy]:
            titles_by_step["; ".join(by_protocol)] = [PROTOCOL_TITLES[protocol]]
        if by_engine := [remedy for remedy in remedies if protocol not in remedy]:
            for engine in self._engines_addressed():
                step = "; ".join(self._step(remedy, engine) for remedy in by_engine)
                titles_by_step.setdefault(step, []).append(engine.title)
        return " ".join([advice, *(f"{' and '.join(titles)}: {step}." for step, titles in titles_by_step.items())])

    def _advise_own_run(self, advice: str, remedies: Sequence[Remedy]) -> str:
        steps = [remedy[OWN_RUN].format(**self.controls._asdict()) for remedy in remedies if OWN_RUN in remedy]
        return f"{advice} Here: {'; '.join(steps)}." if steps else advice

    def _engines_addressed(self) -> Sequence[Engine]:
        if self.engine:
            return [ENGINES[self.engine]]
        return [] if self.protocol in _HOSTED else _WITH_NAMED_PARSERS

    def _step(self, remedy: Remedy, engine: Engine) -> str:
        on_v1 = remedy.get(_on_v1(engine))
        if on_v1 is None or self.protocol == engine.own_protocol:
            return remedy[engine.name]
        if self.from_server:
            return on_v1
        return f"{remedy[engine.name]}; on the `/v1` routes, {on_v1}"

    def parser(self, formats: Sequence[Format] = (), exact: bool = False) -> Remedy:
        """Returns the steps to turn on the reasoning parser for the first of `formats` that each engine has.

        `formats` defaults to the trace's own. With `exact`, an engine's parser that differs in details does not count.
        """
        # Some engines turn their parser on with the thinking switch, which this user turned off on purpose.
        remedy = dict(OWN_TEMPLATE if self.thinking_was_off else _REASONING_PARSER)
        for engine in _WITH_NAMED_PARSERS:
            names = [name for format in formats or [self.format] for name in engine.reasoning_parsers(format)]
            if exact:
                names = [name for name in names if builtin_format(f"{name}@{engine.name}") in formats]
            if not formats and not self.format.reasoning_markers:
                # A server that split the output under an alias shows neither markers nor a model.
                step = f"start with the {code(engine.reasoning_flag)} that {self.controls.model_check} names"
            elif names:
                step = f"start with {code(f'{engine.reasoning_flag} {names[0]}')}"
            else:
                step = "no built-in parser does this, so split the raw output in the client"
            remedy[engine.name] = step
        return remedy

    def tool_parser(self, syntax: CallSyntax | None) -> Remedy:
        """Returns the steps to turn on each engine's tool parser for `syntax`."""
        remedy = dict(_TOOL_PARSER)
        for engine in _WITH_NAMED_PARSERS:
            if syntax is None:
                step = f"start with {code(engine.tool_flags)} and the name that {self.controls.model_check} gives"
            elif names := syntax.tool_parsers(engine.name):
                step = f"start with {code(f'{engine.tool_flags} {names[0]}')}"
            else:
                step = "no built-in tool parser reads this syntax, so read the raw output in the client"
            remedy[engine.name] = step
        return remedy

    def comparison(self) -> str:
        """Returns a sentence on how to compare the engines' own parsers, or "" if none has this format."""
        lanes = [
            f"{engine.name}:{name}"
            for engine in _WITH_NAMED_PARSERS
            for name in engine.reasoning_parsers(self.format)[:1]
        ]
        if not lanes:
            return ""
        flags = code(" ".join(f"--parser {lane}" for lane in lanes))
        how = self.controls.comparison.format(flags=flags, names=listed([code(lane) for lane in lanes]))
        return f" To see what the engines do, {how}."

    def more_tokens(self) -> Remedy:
        remedy = dict(_HIGHER_LIMIT)
        for name, step in self._budget_steps().items():
            remedy[name] += f", or {step}"
        if in_messages := engine_called(self.engine).advice.higher_limit_in_messages:
            remedy["messages"] = in_messages
        if not self.format.exit_text:
            remedy[OWN_RUN] = "{higher_limit}"
        return remedy

    def budget(self) -> Remedy:
        remedy = _WITHOUT_BUDGET | self._budget_steps()
        if in_messages := engine_called(self.engine).advice.budget_in_messages:
            remedy["messages"] = in_messages
        return remedy

    def _budget_steps(self) -> Remedy:
        steps = {name: engine.budget_step(self.format) for name, engine in ENGINES.items()}
        return {name: step for name, step in steps.items() if step}

    def thinking_off(self) -> Remedy:
        switch = switch_of(self.format, self.model)
        if not self.format.reasoning_markers and not always_thinks(self.model):
            return dict.fromkeys(ENGINES, f"use the thinking switch that {self.controls.model_check} names")
        if switch is None:
            what = "model" if always_thinks(self.model) else "format"
            return dict.fromkeys([*ENGINES, OWN_RUN], f"this {what} has no thinking switch, so leave thinking on")
        caveat = ""
        lacking = WITHOUT_SWITCH.get(self.format.name.partition("@")[0])
        if lacking and not self.model:
            caveat += f" (but not with {lacking}, where there is no switch)"
        if switch.only_lowers:
            caveat += ", which shortens the thought, since this model cannot skip it"
        by_one_keyword = switch.model_copy(update={"keywords": switch.keywords[:1]})

        def step(engine: Engine, protocol: str | None) -> str:
            setting = code(engine.spell_switch(by_one_keyword, protocol), whole=True)
            return engine.advice.thinking_off.format(setting) + caveat

        common_protocol = self.protocol if self.protocol in PROTOCOL_TITLES else None  # not an engine's own
        remedy = {OWN_RUN: "{run_without_thinking}" + caveat}
        for engine in ENGINES.values():
            remedy[engine.name] = step(engine, engine.own_protocol or common_protocol)
            if engine.own_protocol:
                remedy[_on_v1(engine)] = step(engine, common_protocol)
        return remedy
