"""Ollama. It has an API of its own, and `/v1` routes that silently ignore that API's `think` and `options`."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from playground.errors import InputError
from playground.gguf_models.source import find_source
from playground.parsing.calls.syntax import CallSyntax
from playground.parsing.format import Format, Switch
from playground.sources.protocols.update import Fields, at, fields_of
from playground.sources.server.engine import (
    ALTERNATIVES,
    WITH_USAGE,
    Advice,
    Ask,
    Post,
    Regenerated,
    RenderedPrompt,
    Signs,
    Waiting,
    gguf_file,
    short_name,
)
from playground.sources.server.engine_kinds import Capacity, Messages, TextEngine
from playground.sources.server.switches import effort_fields
from playground.sources.server.whole_request import WholeRequest

# Ollama's built-in (renderer, parser) for each (format, call syntax). For other models, Ollama reads the template.
_BUILT_IN = {
    ("qwen3", "qwen3_coder"): ("qwen3.5", "qwen3.5"),
    ("none", "qwen3_coder"): ("qwen3-coder", "qwen3-coder"),
    ("nemotron_v3", "qwen3_coder"): ("nemotron-3-nano", "nemotron-3-nano"),
    ("deepseek_v3", "deepseek_v31"): ("deepseek3.1", "deepseek3"),
    ("glm45", "glm47"): ("glm-4.7", "glm-4.7"),
    ("glm47", "glm47"): ("glm-4.7", "glm-4.7"),
    ("gemma4", "gemma4"): ("gemma4", "gemma4"),
    ("none", "functiongemma"): ("functiongemma", "functiongemma"),
    ("olmo3", "olmo3"): ("olmo3-think", "olmo3-think"),
    ("none", "olmo3"): ("olmo3", "olmo3"),
    ("lfm2", "lfm2"): ("lfm2-thinking", "lfm2-thinking"),
    ("none", "lfm2"): ("lfm2", "lfm2"),
    ("poolside_v1", "poolside_v1"): ("laguna", "laguna"),
    ("cohere_command4", "cohere_command4"): ("cohere", "cohere"),
    ("muse_glimmer", "muse_glimmer"): ("glimmer", "glimmer"),
}
_MESSAGE_FIELDS = {"reasoning_content": "thinking", "name": "tool_name"}
_OPTION_NAMES = {"max_tokens": "num_predict", "repetition_penalty": "repeat_penalty"}
_SPARE_TOKENS = 16


class Ollama(TextEngine):
    name = "ollama"
    title = "Ollama"
    rank = 4
    address = "localhost:11434"
    signs = Signs(
        owner="library",  # the namespace of Ollama's own models; other models are owned by their publisher
        version_at=("/api/version", "version"),
        version_route_is_unique=True,
        fingerprint="fp_ollama",
        response_id=re.compile(r"resp_\d{4,6}"),
        log=re.compile(r"source=\w{1,40}\.go:|ollama\._types"),
    )
    own_protocol = "ollama"
    advice = Advice(
        higher_limit="raise `num_predict` and `num_ctx` in `options`",
        larger_context="raise `num_ctx` in the Modelfile, or `OLLAMA_CONTEXT_LENGTH`",
        higher_server_limits=(
            "raise `num_ctx` or `num_predict` in the Modelfile, and on `/v1` send a limit only as `max_tokens`"
        ),
        without_budget="there is no budget, but `think` sets a level for models that have levels",
        higher_limit_in_messages="raise `max_tokens`",  # Ollama accepts `budget_tokens` but ignores it
        no_stop="leave `stop` out of `options` and the Modelfile",
        sampling=(
            "put the card's `temperature`, `top_p` and `top_k` in `options`, and check that `num_ctx` holds it all"
        ),
        keep_special_tokens=(
            "call `/api/chat` with the model's own template, so that Ollama splits before it drops them"
        ),
        raw_output='call `/api/generate` with the rendered prompt, `"raw": true` and `"think": false`',
        enforce_tool_choice=(
            "it does not read `tool_choice`, so offer only the tools that may be called, and ask in the prompt"
        ),
        grammar_after_reasoning='drop `format`, or send `"think": false` with it',
        reasoning_parser='send `"think": true`, with the model\'s own template',
        tool_parser="use a model whose Modelfile has the family's `PARSER`, or a template that renders `.ToolCalls`",
        own_template="use the model's own `TEMPLATE` in its Modelfile",
    )
    advice_on_v1 = replace(
        advice,
        higher_limit="raise `max_tokens`, and the context with `OLLAMA_CONTEXT_LENGTH` or the Modelfile's `num_ctx`",
        without_budget="there is no budget, but `reasoning_effort` sets a level for models that have levels",
        no_stop="leave `stop` out of the request and the Modelfile",
        sampling="send the card's `temperature` and `top_p`, and set `top_k` and a large `num_ctx` in the Modelfile",
        grammar_after_reasoning='drop `response_format`, or send `"reasoning_effort": "none"` with it',
        reasoning_parser='send `"reasoning_effort": "medium"`, with the model\'s own template',
    )
    reasoning_fields = ("reasoning", "thinking")
    own_reasoning_field = "thinking"
    ignored_fields = ("max_completion_tokens", "n_predict")
    ignores_tool_choice = True
    hides_cut_in_responses = True
    templates_completions = True
    regenerates = True
    needs_gguf = True
    switch_keyword = "think"
    how_to_replace_template = (
        "Mend the `TEMPLATE` of its Modelfile, or name a `RENDERER` there, and create the model again."
    )
    when_cut_short = ", as it does when a model repeats a token 30 times"

    def chat_extras(self) -> tuple[Fields, ...]:
        """Asks for logprobs but no alternatives, which cannot be shown because Ollama sends no token IDs."""
        return (WITH_USAGE | {"logprobs": True},)

    def completion(self, prompt: str, settings: Fields) -> Post:
        return Post("/api/generate", self._raw_body(prompt, settings), ({"logprobs": True},))

    def takes_switch(self, model: str) -> bool:
        """Always true: Ollama reads its own thinking field whatever the model's template does."""
        return True

    def switch_fields(self, switch: Switch, thinking: bool, protocol: str | None) -> Fields:
        """Switches thinking with the protocol's own field, since no Ollama route takes `chat_template_kwargs`."""
        return effort_fields(switch, thinking, protocol, on_in_messages="enabled")

    def history_fields(self, replied_in: str | None) -> tuple[str, ...]:
        """Returns only `replied_in`, if known: each Ollama API reads reasoning from the field that it replies in."""
        return (replied_in,) if replied_in in self.reasoning_fields else self.reasoning_fields

    def serve_command(self, model: str, format: Format, syntax: CallSyntax | None) -> str:
        source = find_source(model)
        if source and source.manifest:
            return shlex.join(["ollama", "run", model])
        name = short_name(model)
        lines = [f"FROM {gguf_file(model) or f'./{name}.gguf'}"]
        if built_in := _BUILT_IN.get((format.name, syntax.name if syntax else "")):
            renderer, parser = built_in
            lines += [f"RENDERER {renderer}", f"PARSER {parser}"]
        for_printf = "".join(line.replace("\\", "\\\\").replace("%", "%%") + r"\n" for line in lines)
        modelfile = f"{name}.Modelfile"
        write = f"{shlex.join(['printf', for_printf])} > {shlex.quote(modelfile)}"
        create = shlex.join(["ollama", "create", name.lower(), "-f", modelfile])
        return " && ".join([write, create, shlex.join(["ollama", "run", name.lower()])])

    def chat_template(self, ask: Ask) -> Waiting[str | None]:
        """Returns the model's template, which may be in Go's template language and not Jinja."""
        template = (yield from ask("/api/show", {})).get("template")
        return template if isinstance(template, str) and template else None

    def prompt_of(self, ask: Ask, request: WholeRequest) -> Waiting[RenderedPrompt]:
        if request.protocol not in ("chat", self.own_protocol):
            return RenderedPrompt()
        # A release that does not know `_debug_render_only` generates, so it is allowed one token.
        only_render = request.set("max_tokens", 1).updated(stream=False, stream_options=None, _debug_render_only=True)
        prompt = at((yield from ask(request.route, only_render.body)), "_debug_info", "rendered_template")
        return RenderedPrompt(prompt if isinstance(prompt, str) else None)

    def regenerate(self, ask: Ask, prompt: str, request: WholeRequest) -> Waiting[Regenerated]:
        options: Fields = {"temperature": 1, "top_p": 1} if request.protocol == "chat" else {}  # the defaults of `/v1`
        options |= fields_of(request.body.get("options")) | request.sampling
        if limit := request.get("max_tokens"):
            options["num_predict"] = limit
        reply = yield from ask("/api/generate", self._raw_body(prompt, options) | {"stream": False})
        text = reply.get("response")
        return Regenerated(text if isinstance(text, str) else None, token_total=reply.get("eval_count"))

    def own_stops(self, ask: Ask) -> Waiting[list[str]]:
        """Returns the Modelfile's stop strings, except for tags such as `<|im_end|>`, which only end a turn."""
        shown = yield from ask("/api/show", {})
        stops = re.findall(r'^stop +"(.*)"$', str(shown.get("parameters")), re.MULTILINE)
        return [stop for stop in stops if not re.fullmatch(r"[<\[].*[>\]]", stop)]

    def capacity(self, ask: Ask, listed: Fields) -> Waiting[Capacity]:
        """Returns no context length, which Ollama chooses only when it loads a model, and one row, its default."""
        yield from ()
        return Capacity(None, 1)

    def render(self, ask: Ask, messages: Messages, variables: Fields) -> Waiting[RenderedPrompt]:
        body = {
            "messages": [_own_message(message) for message in messages],
            "tools": variables.get("tools"),
            "think": variables.get("think"),
            "truncate": False,
        }
        prompt = yield from self.prompt_of(ask, WholeRequest("ollama", body))
        if prompt.text is None:
            raise InputError("This release of Ollama does not show its prompts, which a job needs. Upgrade it.")
        return prompt

    def continuation(self, text: str, settings: Fields, most: int) -> Post:
        # We end the row by our own count of tokens. Ollama's count may run ahead of ours, so its limit is set well
        # above.
        body = self._raw_body(text, settings | {"max_tokens": 2 * most + _SPARE_TOKENS}) | {
            "stream": True,
            "truncate": False,  # otherwise Ollama silently drops the start of a long thought
            "shift": False,  # otherwise it does the same once the context is full
            "logprobs": True,
            "top_logprobs": ALTERNATIVES,
        }
        return Post("/api/generate", body)

    def weights_key(self, ask: Ask) -> Waiting[str]:
        """Returns the Modelfile, which names the weights by their hash."""
        return str((yield from ask("/api/show", {})).get("modelfile"))

    def gguf_metadata(self, ask: Ask) -> Waiting[Fields]:
        return fields_of((yield from ask("/api/show", {"verbose": True})).get("model_info"))

    def explain_refusal(self, said: str, model: str) -> str | None:
        if "context length" not in said:  # this error has no code, so its text is matched
            return None
        return (
            f"The prompt and the output so far do not fit the context that Ollama gives {model}. "
            "Raise `num_ctx` in its Modelfile, or start Ollama with a larger OLLAMA_CONTEXT_LENGTH."
        )

    def _raw_body(self, prompt: str, settings: Fields) -> Fields:
        """Builds an `/api/generate` body. `raw` skips the chat template, and `"think": false` keeps the markers."""
        options = {_OPTION_NAMES.get(name, name): value for name, value in settings.items()}
        return {"prompt": prompt, "raw": True, "think": False, "options": options}


def _own_message(message: Mapping[str, Any]) -> Fields:
    return {_MESSAGE_FIELDS.get(name, name): value for name, value in message.items()}


ENGINE = Ollama()
