"""vLLM's parser and detokeniser, called in the order in which its chat endpoint calls them."""

from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from .common import BaseRequest, Panes


def version() -> str:
    import vllm.parser

    return str(vllm.__version__)


def names() -> list[str]:
    from vllm.reasoning import ReasoningParserManager

    return list(ReasoningParserManager.list_registered())


@lru_cache(maxsize=8)
def _as_served(tokenizer: Any) -> Any:
    from vllm.tokenizers.hf import get_cached_tokenizer

    return get_cached_tokenizer(tokenizer)


class Request(BaseRequest):
    def __init__(self, name: str, tokenizer: Any, prompt_ids: list[int], template_kwargs: dict[str, Any]) -> None:
        from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
        from vllm.parser import ParserManager
        from vllm.v1.engine.detokenizer import IncrementalDetokenizer

        tokenizer = _as_served(tokenizer)
        # The server takes its Harmony path from the model's type. That path drops calls unless it has a tool parser.
        self.harmony = name == "openai_gptoss" and "<|channel|>" in tokenizer.get_vocab()
        parser_class = ParserManager.get_parser(
            reasoning_parser_name=name,
            tool_parser_name="openai" if self.harmony else None,
            enable_auto_tools=self.harmony,
            is_harmony=self.harmony,
        )
        request = ChatCompletionRequest(messages=[], model="model", chat_template_kwargs=template_kwargs or None)

        # One instance adjusts the request, which can change detokenising, and another parses.
        adjuster, self.parser = (parser_class(tokenizer, None, chat_template_kwargs=template_kwargs) for _ in range(2))
        adjuster.set_prompt_token_ids(prompt_ids)
        self.request, self.prompt_ids = adjuster.adjust_request(request), prompt_ids
        sampling = self.request.to_sampling_params(1, {})
        self.detokenizer = IncrementalDetokenizer.from_new_request(
            tokenizer, SimpleNamespace(request_id="replay", prompt_token_ids=prompt_ids, sampling_params=sampling)
        )

    def whole(self, ids: list[int], stopped: bool) -> Panes:
        self.detokenizer.update(ids, stopped)
        text = self.detokenizer.get_next_output_text(True, False)
        self.parser.set_prompt_token_ids(self.prompt_ids)
        reasoning, content, calls = self.timed(
            self.parser.parse, text, self.request, enable_auto_tools=self.harmony, model_output_token_ids=ids
        )
        self.call_names = tuple(call.name for call in calls or ())
        return reasoning or "", content or "", [call.arguments for call in calls or ()]

    def delta(self, ids: list[int], last: bool, stopped: bool) -> Panes:
        self.detokenizer.update(ids, stopped)
        text = self.detokenizer.get_next_output_text(last, True)
        message = self.timed(self.parser.parse_delta, text, ids, self.request, self.prompt_ids, finished=last)
        if message is None:
            return "", "", []
        # A call arrives in parts: its list has a place for each call so far.
        calls = [""] * max((call.index + 1 for call in message.tool_calls), default=0)
        for call in message.tool_calls:
            calls[call.index] += (call.function and call.function.arguments) or ""
            if call.function and call.function.name:
                self.call_names += (call.function.name,)
        return message.reasoning or "", message.content or "", calls
