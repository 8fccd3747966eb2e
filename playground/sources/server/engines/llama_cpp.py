"""llama.cpp's `llama-server`. It derives its reasoning parser and its tool parser from the chat template."""

import re
import shlex
from collections.abc import Mapping
from typing import ClassVar

from playground import limits
from playground.parsing.calls.syntax import CallSyntax
from playground.parsing.format import Format, Switch
from playground.parsing.registry import builtin_formats
from playground.sources.protocols.update import Fields, at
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
    ids_in,
    short_name,
)
from playground.sources.server.engine_kinds import (
    Capacity,
    IdEngine,
    Messages,
    Stretch,
    chat_to_render,
    positive_count,
)
from playground.sources.server.switches import keyword_fields
from playground.sources.server.whole_request import WholeRequest

# a chat reply carries token IDs only inside its logprobs
_LOGPROBS: Fields = {"logprobs": True, "top_logprobs": ALTERNATIVES}


class LlamaCpp(IdEngine):
    name = "llama.cpp"
    title = "llama.cpp"
    rank = 3
    address = "localhost:8080"
    signs = Signs(
        owner="llamacpp",
        version_at=("/props", "build_info"),
        reply_fields=frozenset({"timings", "stop_type", "id_slot", "tokens_predicted"}),
        response_id=re.compile(r"resp_(?=.*[A-Z])[A-Za-z0-9]{32}"),  # other servers write hexadecimal
        log=re.compile(r"\b(?:srv|slot) {1,20}[\w()]{1,40}: "),
    )
    advice = Advice(
        larger_context="raise `--ctx-size`",
        higher_server_limits="raise `--ctx-size` or `--n-predict`",
        budget_in_messages="send `thinking.budget_tokens`",  # that route ignores `thinking_budget_tokens`
        sampling="send the card's `temperature`, `top_p`, `top_k` and `presence_penalty`, or set `dry_multiplier`",
        keep_special_tokens="start with `--special`, or list the markers in `preserved_tokens`",
        raw_output='call `/completion` with `"return_tokens": true`',
        unparsed_output=(
            'get the prompt from `/apply-template`, and send it to `/completion` with `"return_tokens": true`'
        ),
        enforce_tool_choice='it reads only `"auto"`, `"none"` and `"required"`, so offer a forced tool alone',
        grammar_after_reasoning=(
            "send `response_format` to the chat endpoint, not a `grammar` or `json_schema` to `/completion`"
        ),
        reasoning_parser="start with `--jinja --reasoning-format deepseek` and the model's own chat template",
        tool_parser="start with `--jinja` and the model's own chat template, from which it derives its parser",
        own_template="start with `--jinja`, and the model's own template or one in `--chat-template-file`",
    )
    reasoning_fields = ("reasoning_content",)
    renamed_settings: ClassVar[Mapping[str, str]] = {"repetition_penalty": "repeat_penalty"}
    parser_on: ClassVar[Fields] = {"reasoning_format": "deepseek"}
    tokenize_field = "content"
    ignores_model_name = True
    hides_cut_in_responses = True
    regenerates = True
    needs_gguf = True
    stretch_tokens = 32  # streams omit the IDs of tokens that end inside a character; unstreamed replies do not

    def chat_extras(self) -> tuple[Fields, ...]:
        return (WITH_USAGE | _LOGPROBS | {"timings_per_token": True},)

    def observing_fields(self, request: WholeRequest) -> Fields:
        return {} if request.streams else _LOGPROBS

    def completion(self, prompt: str, settings: Fields) -> Post:
        """Uses llama.cpp's own `/completion` route, because its `/v1/completions` gives no IDs."""
        markers = sorted({marker for format in builtin_formats() for marker in format.reasoning_markers})
        ids = {"return_tokens": True, "n_probs": ALTERNATIVES, "preserved_tokens": markers}
        return Post("/completion", super().completion(prompt, settings).body, (ids,))

    def switch_fields(self, switch: Switch, thinking: bool, protocol: str | None) -> Fields:
        """Switches thinking with `chat_template_kwargs`, the only field that llama.cpp passes on to the template."""
        if protocol == "ollama":
            return super().switch_fields(switch, thinking, protocol)
        return keyword_fields(switch, thinking)

    def budget_step(self, format: Format) -> str:
        return "send `thinking_budget_tokens`, unless the server's `--reasoning-budget` overrides it"

    def serve_command(self, model: str, format: Format, syntax: CallSyntax | None) -> str:
        command = ["llama-server", "-m", gguf_file(model) or f"{short_name(model)}.gguf", "--jinja"]
        if format.reasoning_markers:
            command += ["--reasoning-format", "deepseek"]
        return shlex.join(command)

    def chat_template(self, ask: Ask) -> Waiting[str | None]:
        template = (yield from ask("/props", None)).get("chat_template")
        return template if isinstance(template, str) and template else None

    def prompt_of(self, ask: Ask, request: WholeRequest) -> Waiting[RenderedPrompt]:
        if request.protocol != "chat":
            return RenderedPrompt()
        return (yield from self.prompt_of_question(ask, request.body))

    def prompt_of_question(self, ask: Ask, body: Fields) -> Waiting[RenderedPrompt]:
        prompt = body.get("prompt")
        if prompt is None:
            prompt = (yield from ask("/apply-template", body)).get("prompt")
        if not isinstance(prompt, str):
            return RenderedPrompt()
        tokenized = yield from ask("/tokenize", {"content": prompt, "add_special": True})
        return RenderedPrompt(prompt, ids_in(tokenized))

    def regenerate(self, ask: Ask, prompt: str, request: WholeRequest) -> Waiting[Regenerated]:
        body = request.sampling | {"prompt": prompt, "stream": False, "return_tokens": True}
        if limit := request.get("max_tokens"):
            body["n_predict"] = limit
        reply = yield from ask("/completion", body)
        return Regenerated(ids=ids_in(reply), token_total=reply.get("tokens_predicted"))

    def capacity(self, ask: Ask, listed: Fields) -> Waiting[Capacity]:
        """Allows at most one row for each of the server's slots. More rows would evict each other's caches."""
        props = yield from ask("/props", None)
        slots = positive_count(props.get("total_slots")) or 1
        length = positive_count(at(props, "default_generation_settings", "n_ctx"))
        return Capacity(length, min(slots, limits.SERVER_ROWS))

    def render(self, ask: Ask, messages: Messages, variables: Fields) -> Waiting[RenderedPrompt]:
        text = (yield from ask("/apply-template", chat_to_render(messages, variables))).get("prompt")
        return RenderedPrompt(text if isinstance(text, str) else None)

    def start_token(self, ask: Ask) -> Waiting[int | None]:
        """Returns the BOS token that the tokenizer adds, if any.

        llama.cpp leaves that token out of rendered prompts.
        """
        ids = ids_in((yield from ask("/tokenize", {"content": "", "add_special": True})))
        return ids[0] if ids else None

    def continuation(self, ids: list[int], settings: Fields, most: int) -> Post:
        """Builds an unstreamed `/completion` request.

        `cache_prompt` saves the next request from rereading the prompt.
        """
        body = {"prompt": ids, "n_predict": most, "return_tokens": True, "n_probs": ALTERNATIVES, "cache_prompt": True}
        return Post("/completion", self.sampling(settings) | body)

    def read_stretch(self, reply: Fields, finish_reason: str | None) -> Stretch:
        milliseconds = at(reply, "timings", "predicted_per_token_ms")
        seconds = milliseconds / 1000 if isinstance(milliseconds, float) else 0.0
        if finish_reason != "limit":
            return Stretch("stop", seconds)
        is_context_full = reply.get("truncated")
        return Stretch("length" if is_context_full else None, seconds)

    def explain_refusal(self, said: str, model: str) -> str | None:
        if "Failed to parse input" not in said:  # this error has no code, so its text is matched
            return None
        return (
            "llama.cpp refuses to return output that is not whole characters. "
            "A branch must not begin inside one, and a lower temperature makes stray bytes rarer."
        )


ENGINE = LlamaCpp()
