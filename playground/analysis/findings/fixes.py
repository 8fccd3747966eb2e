"""Each remedy, as the flag or setting of each engine. docs/findings.md names the versions that these are from."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from playground.analysis.findings.budgets import budget_steps
from playground.analysis.findings.controls import COMMANDS, Controls
from playground.analysis.quoting import code, listed
from playground.errors import InputError
from playground.parsing.format import Format
from playground.parsing.registry import builtin_format
from playground.sources.server.switches import WITHOUT_SWITCH, always_thinks, switch_fields, switch_of
from playground.trace.server import ENGINE_TITLES, PROTOCOL_TITLES

ENGINES = ENGINE_TITLES  # every remedy is worded for each
_USUAL = ("vllm", "sglang")
_HOSTED = ("gemini", "bedrock", "cohere")  # protocols that no engine of ours serves

# By engine. Where a protocol has a step of its own, that one is given instead.
Remedy = dict[str, str]
_OLLAMA_V1 = "ollama /v1"  # these routes silently ignore `think` and `options`
OWN_RUN = "own run"  # a step for a run that we made, as a template over `Controls`. Most remedies have none.

_HIGHER_LIMIT: Remedy = dict.fromkeys(ENGINES, "raise `max_tokens`") | {
    "ollama": "raise `num_predict` and `num_ctx` in `options`",
    _OLLAMA_V1: "raise `max_tokens`, and the context with `OLLAMA_CONTEXT_LENGTH` or the Modelfile's `num_ctx`",
    "transformers": "raise `max_new_tokens`",
    "responses": "raise `max_output_tokens`, or lower `reasoning.effort`",
    "messages": "raise `max_tokens`, or lower `thinking.budget_tokens`",
    "gemini": "raise `maxOutputTokens`, or lower `thinkingConfig.thinkingBudget`",
    "bedrock": "raise `inferenceConfig.maxTokens`",
    "cohere": "raise `max_tokens`, or lower `thinking.token_budget`",
    OWN_RUN: "{higher_limit}, or {budget}",
}
_NO_BUDGET: Remedy = {
    "ollama": "there is no budget, but `think` sets a level for models that have levels",
    _OLLAMA_V1: "there is no budget, but `reasoning_effort` sets a level for models that have levels",
    "transformers": "`max_new_tokens` bounds the whole output, so a budget takes a `LogitsProcessor` of your own",
    OWN_RUN: "{budget}",
}
NO_STOP: Remedy = dict.fromkeys(ENGINES, "leave `stop` out of the request") | {
    "ollama": "leave `stop` out of `options` and the Modelfile",
    _OLLAMA_V1: "leave `stop` out of the request and the Modelfile",
    "transformers": "leave out `stop_strings`",
    OWN_RUN: "{stop_in_answer}",
}
KEEP_SPECIAL_TOKENS: Remedy = dict.fromkeys(_USUAL, "send `skip_special_tokens=False` with the request") | {
    "llama.cpp": "start with `--special`, or list the markers in `preserved_tokens`",
    "ollama": "call `/api/chat` with the model's own template, so that Ollama splits before it drops them",
    "transformers": "decode with `skip_special_tokens=False`",
}
RAW_OUTPUT: Remedy = {
    "vllm": 'send `"return_token_ids": true`, or call `/v1/completions` with `"skip_special_tokens": false`',
    "sglang": 'send `"separate_reasoning": false` and `"return_token_ids": true`, unstreamed',
    "llama.cpp": 'call `/completion` with `"return_tokens": true`',
    "ollama": 'call `/api/generate` with the rendered prompt, `"raw": true` and `"think": false`',
    "transformers": "keep the IDs that `generate` returns, and decode with `skip_special_tokens=False`",
}
# A chat request would run the parser that failed again.
UNPARSED_OUTPUT: Remedy = RAW_OUTPUT | {
    "llama.cpp": 'get the prompt from `/apply-template`, and send it to `/completion` with `"return_tokens": true`',
    **dict.fromkeys(_USUAL, 'send the rendered prompt to `/v1/completions` with `"skip_special_tokens": false`'),
}
SAMPLING: Remedy = dict.fromkeys(_USUAL, "send the card's `temperature`, `top_p`, `top_k` and `presence_penalty`") | {
    "llama.cpp": "send the card's `temperature`, `top_p`, `top_k` and `presence_penalty`, or set `dry_multiplier`",
    "ollama": "put the card's `temperature`, `top_p` and `top_k` in `options`, and check that `num_ctx` holds it all",
    _OLLAMA_V1: "send the card's `temperature` and `top_p`, and set `top_k` and a large `num_ctx` in the Modelfile",
    "transformers": "pass `do_sample=True` with the card's `temperature`, `top_p` and `top_k`",
    OWN_RUN: "{sampling}",
}
WHOLE_RESPONSE: Remedy = dict.fromkeys(ENGINES, 'send `"stream": false`') | {
    "transformers": "call `tokenizer.parse_response` on the whole output"
}
ONE_TOKEN_A_DELTA: Remedy = WHOLE_RESPONSE | dict.fromkeys(
    _USUAL, 'send `"stream": false`, or keep `--stream-interval` at 1 and speculative decoding off'
)
GRAMMAR_AFTER_REASONING: Remedy = {
    "vllm": "leave `enable_in_reasoning` false in `--structured-outputs-config`",
    "sglang": 'on `/generate`, also send `"require_reasoning": true`',
    "llama.cpp": "send `response_format` to the chat endpoint, not a `grammar` or `json_schema` to `/completion`",
    "ollama": 'drop `format`, or send `"think": false` with it',
    _OLLAMA_V1: 'drop `response_format`, or send `"reasoning_effort": "none"` with it',
    "transformers": "generate up to the closer first, and apply the grammar to a second call",
    OWN_RUN: "{schema_after_reasoning}",
}
_PARSER_FROM_TEMPLATE: Remedy = {
    "llama.cpp": "start with `--jinja --reasoning-format deepseek` and the model's own chat template",
    "ollama": 'send `"think": true`, with the model\'s own template',
    _OLLAMA_V1: 'send `"reasoning_effort": "medium"`, with the model\'s own template',
    "transformers": "call `tokenizer.parse_response` with the prompt as `prefix`",
}


@lru_cache(maxsize=32)
def engine_named(name: str) -> str | None:
    """Case, punctuation and a version after the name do not matter."""
    letters = "".join(filter(str.isalpha, name.lower()))
    return next((engine for engine in ENGINES if letters.startswith(engine.replace(".", ""))), None)


def known_engine(name: str) -> str:
    if engine := engine_named(name):
        return engine
    raise InputError(f"Unknown engine {name!r:.60}. Choose from {', '.join(ENGINES)}.")


def _names_in(engine: str, format: Format) -> tuple[str, ...]:
    return {"vllm": format.vllm, "sglang": format.sglang}.get(engine, ())


@dataclass(frozen=True)
class Fixes:
    """Words a fix for the controls that the user has: ours, their engine's, or with none known, vLLM's and SGLang's."""

    engine: str | None
    format: Format
    protocol: str | None = None
    controls: Controls = COMMANDS
    model: str | None = None
    from_server: bool = False  # so that no protocol means chat completions, and not that it is unknown
    is_own_run: bool = False

    def for_engine(self, engine: str | None) -> "Fixes":
        return replace(self, engine=self.engine or engine)

    def advise(self, advice: str, *remedies: Remedy) -> str:
        if self.is_own_run and not self.engine:
            return self._advise_own_run(advice, remedies)
        protocol = self.protocol if self.protocol in PROTOCOL_TITLES else ""
        own = [remedy[protocol] for remedy in remedies if protocol in remedy]
        others = [remedy for remedy in remedies if protocol not in remedy]
        steps: dict[str, list[str]] = {"; ".join(own): [PROTOCOL_TITLES[protocol]]} if own else {}
        engines = (self.engine,) if self.engine else () if protocol in _HOSTED else _USUAL
        for engine in engines if others else ():
            steps.setdefault("; ".join(self._step(remedy, engine) for remedy in others), []).append(ENGINES[engine])
        return " ".join([advice, *(f"{' and '.join(titles)}: {step}." for step, titles in steps.items())])

    def _advise_own_run(self, advice: str, remedies: Sequence[Remedy]) -> str:
        steps = [remedy[OWN_RUN].format(**self.controls._asdict()) for remedy in remedies if OWN_RUN in remedy]
        return f"{advice} Here: {'; '.join(steps)}." if steps else advice

    def parser(self, formats: Sequence[Format] = (), exact: bool = False) -> Remedy:
        """Select the first of `formats` that the engine has; by default, the trace's own.

        An engine's parser for the same family may differ in details, which `exact` does not allow.
        """
        if not formats and not self.format.reasoning_markers:
            # A server that split the output under an alias shows neither markers nor a model.
            step = f"start with the `--reasoning-parser` that {self.controls.model_check} names"
            return _PARSER_FROM_TEMPLATE | dict.fromkeys(_USUAL, step)
        remedy = dict(_PARSER_FROM_TEMPLATE)
        for engine in _USUAL:
            names = [name for format in formats or [self.format] for name in _names_in(engine, format)]
            names = [name for name in names if not exact or builtin_format(f"{name}@{engine}") in formats]
            lacking = "no built-in parser does this, so split the raw output in the client"
            remedy[engine] = f"start with {code('--reasoning-parser ' + names[0])}" if names else lacking
        return remedy

    def comparison(self) -> str:
        """How to see what the engines' own parsers do."""
        lanes = [f"{engine}:{name}" for engine in _USUAL for name in _names_in(engine, self.format)[:1]]
        flags = code(" ".join(f"--parser {lane}" for lane in lanes))
        names = listed([code(lane) for lane in lanes])
        how = self.controls.comparison.format(flags=flags, names=names)
        return f" To see what the engines do, {how}." if lanes else ""

    def more_tokens(self) -> Remedy:
        remedy = _HIGHER_LIMIT | {e: f"{_HIGHER_LIMIT[e]}, or {step}" for e, step in budget_steps(self.format).items()}
        if self.engine in ("sglang", "ollama"):  # they accept `budget_tokens`, and ignore it
            remedy["messages"] = "raise `max_tokens`"
        if not self.format.exit_text:
            remedy[OWN_RUN] = "{higher_limit}"
        return remedy

    def budget(self) -> Remedy:
        remedy = _NO_BUDGET | budget_steps(self.format)
        if self.engine == "llama.cpp":  # its Messages API ignores the field of its other routes
            remedy["messages"] = "send `thinking.budget_tokens`"
        return remedy

    def thinking_off(self) -> Remedy:
        switch = switch_of(self.format, self.model)
        if not self.format.reasoning_markers and not always_thinks(self.model):
            return dict.fromkeys(ENGINES, f"use the thinking switch that {self.controls.model_check} names")
        if switch is None:
            what = "model" if always_thinks(self.model) else "format"
            return dict.fromkeys([*ENGINES, OWN_RUN], f"this {what} has no thinking switch, so leave thinking on")
        lacking = None if self.model else WITHOUT_SWITCH.get(self.format.name.partition("@")[0])
        caveat = f" (but not with {lacking}, where there is no switch)" if lacking else ""
        caveat += ", which shortens the thought, since this model cannot skip it" * switch.only_lowers

        def send(engine: str, protocol: str | None) -> str:
            fields = switch_fields(switch.model_copy(update={"keywords": switch.keywords[:1]}), False, engine, protocol)
            return f"send {code(json.dumps(fields)[1:-1], whole=True)}"

        own_protocol = None if self.protocol == "ollama" else self.protocol
        steps = {engine: send(engine, own_protocol) for engine in ENGINES} | {
            "ollama": send("ollama", "ollama"),
            _OLLAMA_V1: send("ollama", own_protocol),
            "transformers": f"pass {code(f'{switch.keywords[0]}={switch.off!r}')} to `apply_chat_template`",
            OWN_RUN: "{run_without_thinking}",
        }
        return {engine: step + caveat for engine, step in steps.items()}

    def _step(self, remedy: Remedy, engine: str) -> str:
        if engine != "ollama" or _OLLAMA_V1 not in remedy or self.protocol == "ollama":
            return remedy[engine]
        return (
            remedy[_OLLAMA_V1] if self.from_server else f"{remedy[engine]}; on the `/v1` routes, {remedy[_OLLAMA_V1]}"
        )
