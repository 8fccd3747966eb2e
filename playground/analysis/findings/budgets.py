"""How each engine sets a thinking budget."""

import json
import shlex

from playground.analysis.quoting import code
from playground.parsing.format import Format

# vLLM asks its parser for the two markers, and refuses a budget where these give none.
VLLM_NEEDS_MARKERS = {
    *("openai_gptoss", "hunyuan_a13b", "granite", "muse", "musespark", "muse_glimmer"),
    *("deepseek_v3", "poolside_v1"),  # they have markers only within a request that turns thinking on
}
# Without the variable, about half of SGLang's parsers accept a request's budget and ignore it.
_SGLANG = (
    "start with `--enable-strict-thinking` and `SGLANG_MAX_THINK_TOKENS=N` in the environment, "
    'which `"custom_params": {"thinking_budget": N}` in a request overrides'
)


def budget_steps(format: Format) -> dict[str, str]:
    """For the engines that can force the closer."""
    needs = shlex.join(vllm_flags(format)) or "--reasoning-parser"
    return {
        "vllm": f"send `thinking_token_budget`, which needs {code(needs, whole=True)}",
        "sglang": _SGLANG,
        "llama.cpp": "send `thinking_budget_tokens`, unless the server's `--reasoning-budget` overrides it",
    }


def vllm_flags(format: Format) -> list[str]:
    """What a budget needs beside the parser."""
    is_known = format.vllm and format.vllm[0] not in VLLM_NEEDS_MARKERS
    if is_known or not (opener := _opener(format)) or not format.exit_text:
        return []
    return ["--reasoning-config", json.dumps({"reasoning_start_str": opener, "reasoning_end_str": format.exit_text})]


def _opener(format: Format) -> str | None:
    if not (messages := format.messages):
        return next(iter(format.openers), None)
    body = next(iter(messages.body_openers))
    headers = [marker for marker, pane in messages.body_openers.items() if pane == "reasoning"]
    for prefix, panes in (messages.channel_prefix, messages.channels), (messages.recipient_prefix, messages.recipients):
        headers += [f"{prefix}{name}{body}" for name, pane in panes.items() if pane == "reasoning"]
    return next(iter(headers), None)
