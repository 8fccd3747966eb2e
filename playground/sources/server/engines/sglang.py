"""SGLang."""

import re
from dataclasses import replace

from playground.parsing.format import Format, Switch
from playground.sources.protocols.update import Fields
from playground.sources.server.engine import WITH_USAGE, Ask, Signs, Waiting
from playground.sources.server.engine_kinds import Capacity, NamedParserEngine
from playground.sources.server.switches import effort_fields
from playground.sources.server.whole_request import WholeRequest

# SGLang refuses `return_token_ids` in a chat stream, so these fields ask for the IDs.
_IDS_IN_CHAT: Fields = {"return_input_ids_in_sglext": True, "return_output_ids_in_sglext": True}


class Sglang(NamedParserEngine):
    name = "sglang"
    title = "SGLang"
    rank = 2
    address = "localhost:30000"
    command = "python -m sglang.launch_server --model-path"
    signs = Signs(
        owner="sglang",
        version_at=("/server_info", "version"),
        reply_fields=frozenset({"matched_stop", "meta_info", "sglext"}),
        log=re.compile(r"[/\\]sglang[/\\]"),
    )
    advice = replace(
        NamedParserEngine.advice,
        larger_context="raise `--context-length`",
        higher_server_limits="raise `--context-length`",
        higher_limit_in_messages="raise `max_tokens`",  # SGLang accepts `budget_tokens` but ignores it
        raw_output='send `"separate_reasoning": false` and `"return_token_ids": true`, unstreamed',
        grammar_after_reasoning='on `/generate`, also send `"require_reasoning": true`',
    )
    reasoning_fields = ("reasoning_content",)
    ignores_model_name = True

    def chat_extras(self) -> tuple[Fields, ...]:
        return (WITH_USAGE | _IDS_IN_CHAT,)

    def observing_fields(self, request: WholeRequest) -> Fields:
        return _IDS_IN_CHAT

    def switch_fields(self, switch: Switch, thinking: bool, protocol: str | None) -> Fields:
        if protocol == "messages":  # that route has no `chat_template_kwargs`
            return effort_fields(switch, thinking, protocol)
        return super().switch_fields(switch, thinking, protocol)

    def budget_step(self, format: Format) -> str:
        # Without SGLANG_MAX_THINK_TOKENS, about half of SGLang's parsers accept a request's budget and ignore it.
        return (
            "start with `--enable-strict-thinking` and `SGLANG_MAX_THINK_TOKENS=N` in the environment, "
            'which `"custom_params": {"thinking_budget": N}` in a request overrides'
        )

    def capacity(self, ask: Ask, listed: Fields) -> Waiting[Capacity]:
        """Subtracts one from the context length, since SGLang reserves the last position."""
        length, rows = yield from super().capacity(ask, listed)
        return Capacity(length - 1 if length else None, rows)


ENGINE = Sglang()
