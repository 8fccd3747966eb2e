"""Hugging Face transformers, called from Python. It is not a server, so this class only words the fixes."""

from playground.parsing.format import Switch
from playground.sources.server.engine import Advice, Engine

_PARSE_RESPONSE = "call `tokenizer.parse_response` with the prompt as `prefix`"


class Transformers(Engine):
    name = "transformers"
    title = "transformers"
    rank = 200
    advice = Advice(
        higher_limit="raise `max_new_tokens`",
        larger_context="use a model with a longer context",
        higher_server_limits="raise `max_new_tokens` in the generation config",
        without_budget="`max_new_tokens` bounds the whole output, so a budget takes a `LogitsProcessor` of your own",
        no_stop="leave out `stop_strings`",
        sampling="pass `do_sample=True` with the card's `temperature`, `top_p` and `top_k`",
        thinking_off="pass {} to `apply_chat_template`",
        whole_response="call `tokenizer.parse_response` on the whole output",
        keep_special_tokens="decode with `skip_special_tokens=False`",
        raw_output="keep the IDs that `generate` returns, and decode with `skip_special_tokens=False`",
        grammar_after_reasoning="generate up to the closer first, and apply the grammar to a second call",
        reasoning_parser=_PARSE_RESPONSE,
        tool_parser=_PARSE_RESPONSE,
    )

    def spell_switch(self, switch: Switch, protocol: str | None) -> str:
        return f"{switch.keywords[0]}={switch.off!r}"


ENGINE = Transformers()
