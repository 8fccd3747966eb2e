"""vLLM's parser and detokeniser, called in the order in which its chat endpoint calls them."""

from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from .common import BaseRequest, Panes, Setup


def version() -> str:
    import vllm.parser

    return str(vllm.__version__)


def names() -> list[str]:
    from vllm.reasoning import ReasoningParserManager

    return list(ReasoningParserManager.list_registered())


def tool_names() -> list[str]:
    from vllm.tool_parsers import ToolParserManager

    return list(ToolParserManager.list_registered())


@lru_cache(maxsize=8)
def _as_served(tokenizer: Any) -> Any:
    from vllm.tokenizers.hf import get_cached_tokenizer

    return get_cached_tokenizer(tokenizer)


class VllmRequest(BaseRequest):
    def __init__(self, setup: Setup, tokenizer: Any, prompt_ids: list[int]) -> None:
        from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
        from vllm.parser import ParserManager
        from vllm.v1.engine.detokenizer import IncrementalDetokenizer

        super().__init__()
        name, tool_parser, tools, template_kwargs = setup
        tokenizer = _as_served(tokenizer)
        # The server takes its Harmony path from the model's type. That path drops calls unless it has a tool parser.
        harmony = (name == "openai_gptoss" or tool_parser == "openai") and "<|channel|>" in tokenizer.get_vocab()
        tool_parser = tool_parser or ("openai" if harmony else None)
        self.auto_tools = tool_parser is not None
        parser_class = ParserManager.get_parser(
            reasoning_parser_name=name,
            tool_parser_name=tool_parser,
            enable_auto_tools=self.auto_tools,
            is_harmony=harmony,
        )
        offer = {"tools": tools} if tools else {}
        request = ChatCompletionRequest(
            messages=[], model="model", chat_template_kwargs=template_kwargs or None, **offer
        )

        # One instance adjusts the request, which can change detokenising, and another parses.
        adjuster, self.parser = (
            parser_class(tokenizer, request.tools, chat_template_kwargs=template_kwargs) for _ in range(2)
        )
        adjuster.set_prompt_token_ids(prompt_ids)
        self.request = adjuster.adjust_request(request)
        self.prompt_ids = prompt_ids
        sampling = self.request.to_sampling_params(1, {})
        self.detokenizer = IncrementalDetokenizer.from_new_request(
            tokenizer, SimpleNamespace(request_id="replay", prompt_token_ids=prompt_ids, sampling_params=sampling)
        )

    def whole(self, ids: list[int], stopped: bool) -> Panes:
        self.detokenizer.update(ids, stopped)
        text = self.detokenizer.get_next_output_text(True, False)
        self.parser.set_prompt_token_ids(self.prompt_ids)
        reasoning, content, calls = self.timed(
            self.parser.parse, text, self.request, enable_auto_tools=self.auto_tools, model_output_token_ids=ids
        )
        parts = ((index, call.name, call.arguments) for index, call in enumerate(calls or ()))
        return reasoning or "", content or "", self.calls(parts)

    def delta(self, ids: list[int], last: bool, stopped: bool) -> Panes:
        self.detokenizer.update(ids, stopped)
        text = self.detokenizer.get_next_output_text(last, True)
        message = self.timed(self.parser.parse_delta, text, ids, self.request, self.prompt_ids, finished=last)
        if message is None:
            return "", "", []
        parts = (
            (call.index, call.function.name, call.function.arguments) for call in message.tool_calls if call.function
        )
        return message.reasoning or "", message.content or "", self.calls(parts)


begin_request = VllmRequest
