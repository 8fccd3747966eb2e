"""The fields of a request that turn thinking on and off. What we send and what we advise both come from here."""

import re
from typing import Any

from playground.parsing.format import Format, Switch

Fields = dict[str, Any]

# Checkpoints that always think, in families that otherwise have a switch. Some parsers obey the switch though the
# template does not, and then leave the thought in the answer.
_ALWAYS_THINKS = re.compile(
    r"(?<!no-)(?<!non-)(?<![a-z])thinking|qwq|magistral|ministral.*reasoning|glm-?5[._]3(?!\d)", re.IGNORECASE
)
WITHOUT_SWITCH = {
    "qwen3": "QwQ or Qwen3's Thinking models",
    "kimi_k2": "Kimi-K2-Thinking",
    "mistral": "Magistral or Ministral 3",
    **dict.fromkeys(("glm45", "glm47"), "GLM-5.3"),
}
_MISTRAL = re.compile(r"(?:mi|mini|magi|dev|code|math)stral|(?:mi|pi|vo)xtral", re.IGNORECASE)
_EFFORTS = ("none", "low", "medium", "high")  # those that the protocols' own fields take


def always_thinks(model: str | None) -> bool:
    return bool(_ALWAYS_THINKS.search((model or "").rstrip("/").rpartition("/")[2]))


def switch_of(format: Format, model: str | None) -> Switch | None:
    return None if always_thinks(model) else format.switch


def is_mistral(model: str) -> bool:
    """With Mistral's own tokenizer, vLLM refuses `chat_template_kwargs`, whatever is in them."""
    return bool(_MISTRAL.search(model))


def is_effort(switch: Switch) -> bool:
    """Engines read an effort from the request itself, since they serve gpt-oss and Mistral with no template."""
    return switch.keywords[0] == "reasoning_effort" and switch.off in _EFFORTS


def switch_fields(switch: Switch, thinking: bool, engine: str | None, protocol: str | None = None) -> Fields:
    """`protocol` is `responses`, `messages` or `ollama`. Any other counts as chat completions."""
    value = switch.on if thinking else switch.off
    effort = value if is_effort(switch) else "medium" if thinking else "none"
    if protocol == "ollama":
        return {"think": effort if switch.only_lowers else thinking}
    # llama.cpp passes nothing else to the template. Ollama, and SGLang's Messages API, have no such field.
    has_keywords = engine != "ollama" and (engine, protocol) != ("sglang", "messages")
    if engine == "llama.cpp" or (has_keywords and not is_effort(switch)):
        return {"chat_template_kwargs": dict.fromkeys(switch.keywords, value)}
    if protocol == "responses":
        return {"reasoning": {"effort": effort}}
    if protocol != "messages":
        return {"reasoning_effort": effort}
    if effort == "none":
        return {"thinking": {"type": "disabled"}}
    if is_effort(switch):
        return {"output_config": {"effort": effort}}
    return {"thinking": {"type": "enabled" if engine == "ollama" else "adaptive"}}
