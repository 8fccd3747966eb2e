"""vLLM."""

import json
import re
import shlex
from dataclasses import replace

from playground.parsing.format import Format
from playground.sources.protocols.update import Fields
from playground.sources.server.engine import ALTERNATIVES, WITH_USAGE, Post, Signs
from playground.sources.server.engine_kinds import NamedParserEngine
from playground.sources.server.whole_request import WholeRequest

# vLLM asks its parser for the opener and the closer, and refuses a budget where the parser gives none.
PARSERS_WITHOUT_MARKERS = {
    *("openai_gptoss", "hunyuan_a13b", "granite", "muse", "musespark", "muse_glimmer"),
    *("deepseek_v3", "poolside_v1"),  # they have markers only within a request that turns thinking on
}


class Vllm(NamedParserEngine):
    name = "vllm"
    title = "vLLM"
    rank = 1
    address = "localhost:8000"
    command = "vllm serve"
    tool_flags = "--enable-auto-tool-choice --tool-call-parser"
    signs = Signs(
        owner="vllm",
        version_at=("/version", "version"),
        reply_fields=frozenset(
            {"stop_reason", "prompt_logprobs", "kv_transfer_params", "token_ids", "prompt_token_ids"}
        ),
        reply_fields_are_shared=True,
        fingerprint="vllm",
        log=re.compile(r"[/\\]vllm[/\\]|\((?:APIServer|EngineCore)\w{0,9} pid="),
    )
    advice = replace(
        NamedParserEngine.advice,
        larger_context="raise `--max-model-len`",
        higher_server_limits="raise `--max-model-len`, or `max_new_tokens` in `--override-generation-config`",
        raw_output='send `"return_token_ids": true`, or call `/v1/completions` with `"skip_special_tokens": false`',
        grammar_after_reasoning="leave `enable_in_reasoning` false in `--structured-outputs-config`",
    )
    reasoning_fields = ("reasoning", "reasoning_content")

    def chat_extras(self) -> tuple[Fields, ...]:
        ids = WITH_USAGE | {"return_token_ids": True}
        logprobs = {"logprobs": True, "top_logprobs": ALTERNATIVES, "return_tokens_as_token_ids": True}
        return (ids | logprobs | {"return_prompt_text": True}, ids)

    def observing_fields(self, request: WholeRequest) -> Fields:
        return {"return_token_ids": True, "return_prompt_text": True}

    def completion(self, prompt: str, settings: Fields) -> Post:
        post = super().completion(prompt, settings)
        [ids] = post.extras
        return post._replace(extras=(ids | {"logprobs": ALTERNATIVES, "return_tokens_as_token_ids": True}, ids))

    def budget_step(self, format: Format) -> str:
        parsers = self.reasoning_parsers(format)
        knows_markers = parsers and parsers[0] not in PARSERS_WITHOUT_MARKERS
        opener = _opener(format)
        needs = self.reasoning_flag
        if not knows_markers and opener and format.exit_text:
            config = json.dumps({"reasoning_start_str": opener, "reasoning_end_str": format.exit_text})
            # A backtick in a user's format would end the quotation, so it gets JSON's escape.
            needs = shlex.join(["--reasoning-config", config.replace("`", r"\u0060")])
        return f"send `thinking_token_budget`, which needs `{needs}`"


def _opener(format: Format) -> str | None:
    """The text with which a thought begins: a marker, or the header of a message."""
    messages = format.messages
    if not messages:
        return next(iter(format.openers), None)
    body = next(iter(messages.body_openers))
    headers = [marker for marker, pane in messages.body_openers.items() if pane == "reasoning"]
    for prefix, panes in (messages.channel_prefix, messages.channels), (messages.recipient_prefix, messages.recipients):
        headers += [f"{prefix}{name}{body}" for name, pane in panes.items() if pane == "reasoning"]
    return next(iter(headers), None)


ENGINE = Vllm()
