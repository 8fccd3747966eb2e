"""Which models have a thinking switch, and the two ways that a request can set it. Each engine chooses a way."""

import re

from playground.parsing.format import Format, Switch
from playground.sources.protocols.update import Fields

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
_USUAL_EFFORTS = Switch(keywords=("reasoning_effort",), on="medium", off="none")


def always_thinks(model: str | None) -> bool:
    return bool(_ALWAYS_THINKS.search((model or "").rstrip("/").rpartition("/")[2]))


def switch_of(format: Format, model: str | None) -> Switch | None:
    return None if always_thinks(model) else format.switch


def is_mistral(model: str) -> bool:
    """Whether the name is a Mistral model's. With Mistral's tokenizer, vLLM refuses any `chat_template_kwargs`."""
    return bool(_MISTRAL.search(model))


def is_effort(switch: Switch) -> bool:
    """Whether the switch is a `reasoning_effort` level, which goes in the request and not in template keywords.

    Engines serve gpt-oss and Mistral with no template.
    """
    return switch.keywords[0] == "reasoning_effort" and switch.off in _EFFORTS


def keyword_fields(switch: Switch, thinking: bool) -> Fields:
    """Returns the fields that switch thinking through the chat template's variables."""
    return {"chat_template_kwargs": dict.fromkeys(switch.keywords, switch.on if thinking else switch.off)}


def effort_fields(switch: Switch, thinking: bool, protocol: str | None, on_in_messages: str = "adaptive") -> Fields:
    """Returns the fields that switch thinking through the protocol's own setting. The default is chat completions."""
    levels = switch if is_effort(switch) else _USUAL_EFFORTS
    effort = levels.on if thinking else levels.off
    match protocol:
        case "ollama":
            return {"think": effort if switch.only_lowers else thinking}
        case "responses":
            return {"reasoning": {"effort": effort}}
        case "messages" if effort == "none":
            return {"thinking": {"type": "disabled"}}
        case "messages" if is_effort(switch):
            return {"output_config": {"effort": effort}}
        case "messages":
            return {"thinking": {"type": on_in_messages}}
    return {"reasoning_effort": effort}
