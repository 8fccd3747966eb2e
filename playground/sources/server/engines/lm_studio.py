"""LM Studio. Its API shows neither prompts nor token IDs, so it runs no jobs."""

import json
from collections.abc import Mapping
from typing import ClassVar

from playground.parsing.format import Switch
from playground.sources.server.engine import Advice, Engine, Signs

_LONGER_CONTEXT = "load the model with a longer context, as with `lms load --context-length`"


class LmStudio(Engine):
    name = "lmstudio"
    title = "LM Studio"
    address = "localhost:1234"
    signs = Signs(owner="organization_owner", fingerprint_is_model=True)
    advice = Advice(
        larger_context=_LONGER_CONTEXT,
        higher_server_limits=_LONGER_CONTEXT,
        thinking_off="put {} at the top of the model's prompt template",
        raw_output="watch `lms log stream --source model --filter input,output` while you send it again",
        enforce_tool_choice='it reads only `"auto"`, `"none"` and `"required"`, so offer a forced tool alone',
        reasoning_parser="turn on the separate `reasoning_content` under App Settings, Developer",
        tool_parser="use the model's own prompt template, and update LM Studio and its runtime",
        own_template="use the model's own prompt template, in its settings under My Models",
    )
    renamed_settings: ClassVar[Mapping[str, str]] = {"repetition_penalty": "repeat_penalty"}

    def spell_switch(self, switch: Switch, protocol: str | None) -> str:
        """Returns a Jinja line for the template, since LM Studio does not pass `chat_template_kwargs` on to it."""
        return f"{{%- set {switch.keywords[0]} = {json.dumps(switch.off)} %}}"


ENGINE = LmStudio()
