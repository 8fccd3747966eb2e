"""SGLang's reasoning and tool parsers, run by its chat endpoint's own rules."""

import __future__

import ast
import json
import logging
import sys
import types
from functools import cache, partial
from importlib import util
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

from .common import BaseRequest, Panes, Setup

_SERVER_RULES = ("_get_reasoning_from_request", "_patch_reasoning_skip_special_tokens")
_CALL_RULES = ("_process_tool_calls", "_check_for_unstreamed_tool_args", "_incomplete_tool_call_indices")


def version() -> str:
    import sglang.srt.parser.reasoning_parser

    return str(sglang.__version__)


def names() -> list[str]:
    from sglang.srt.parser.reasoning_parser import ReasoningParser

    return list(ReasoningParser.DetectorMap)


def tool_names() -> list[str]:
    return list(_tool_parsers().FunctionCallParser.ToolCallParserEnum)


@cache
def _tool_parsers() -> Any:
    """Import SGLang's tool parsers. A missing xgrammar is mocked: it needs torch, and only constrains sampling."""
    import sglang.srt.entrypoints.openai.protocol  # noqa: F401 (it must find xgrammar missing, if it is)

    if util.find_spec("xgrammar") is None:
        sys.modules |= {"xgrammar": MagicMock(), "xgrammar.structural_tag": MagicMock()}
    from sglang.srt.function_call import function_call_parser

    return function_call_parser


def _source(path: str) -> ast.Module:
    import sglang

    return ast.parse((Path(sglang.__file__).parent / "srt" / path).read_bytes())


def _endpoint_functions(wanted: tuple[str, ...]) -> list[ast.stmt]:
    endpoint = ast.walk(_source("entrypoints/openai/serving_chat.py"))
    return [node for node in endpoint if isinstance(node, ast.FunctionDef) and node.name in wanted]


@cache
def _server_rules() -> types.ModuleType:
    """The server's functions that decide the start state and detokenising, read from SGLang's own files.

    Importing those files would need torch and the GPU kernels, which these functions never touch.
    """
    from sglang.srt.parser import reasoning_parser

    detection = _source("parser/template_detection.py").body
    body = [node for node in detection if not (isinstance(node, ast.ImportFrom) and "sglang" in str(node.module))]
    body += _endpoint_functions(_SERVER_RULES)
    rules = sys.modules["sglang_server_rules"] = types.ModuleType("sglang_server_rules")
    vars(rules).update(vars(reasoning_parser) | vars(rules), logger=logging.getLogger("sglang"))
    exec(compile(ast.Module(body, []), "sglang server rules", "exec"), vars(rules))
    return rules


@cache
def _call_rules() -> Any:
    """The server's functions that extract calls and finish a stream's last call, read as in `_server_rules`."""
    from sglang.srt.entrypoints.openai import protocol
    from sglang.srt.function_call import core_types

    wire = _Server(internal_content=lambda *_, **__: None, response_id=str)
    rules = vars(protocol) | vars(core_types) | vars(_tool_parsers())
    rules |= {"json": json, "chat_encoding_adapters": _Server(OPENAI_CHAT_WIRE=wire)}
    module = ast.Module(_endpoint_functions(_CALL_RULES), [])
    exec(compile(module, "sglang server rules", "exec", __future__.annotations.compiler_flag), rules)
    return types.SimpleNamespace(**rules)


@cache
def _template_rules(template: str | None) -> Any:
    return _server_rules().detect_reasoning_pattern(template)


class _Server(types.SimpleNamespace):
    """A stand-in for SGLang's server objects, on which any attribute that was not set is None."""

    def __getattr__(self, option: str) -> None:
        return None


class SglangRequest(BaseRequest):
    def __init__(self, setup: Setup, tokenizer: Any, prompt_ids: list[int]) -> None:
        from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest
        from tokenizers.decoders import DecodeStream

        super().__init__()
        messages = [{"role": "user", "content": ""}]
        self.request = request = ChatCompletionRequest(messages=messages, model="model", tools=setup.tools)
        request.chat_template_kwargs = setup.template_kwargs or None
        request.reasoning_effort = setup.template_kwargs.get("reasoning_effort")
        request._response_parser_prefix = prefix = tokenizer.decode(prompt_ids)
        self.server = _Server(
            reasoning_parser=setup.reasoning_parser,
            tool_call_parser=setup.tool_parser,
            tokenizer_manager=_Server(tokenizer=tokenizer),
            _process_tool_call_id=lambda *_: "call",
        )
        self.parser = self._reasoning_parser(setup.reasoning_parser, tokenizer) if setup.reasoning_parser else None
        self.tool_parser: Any = setup.tool_parser and _tool_parsers().FunctionCallParser(
            request.tools, setup.tool_parser, tokenizer=tokenizer, prefix=prefix
        )

        self.skip = request.skip_special_tokens and not setup.tools
        self.backend = tokenizer.backend_tokenizer
        self.stream = DecodeStream(skip_special_tokens=self.skip)
        self.unfinished = list[int]()

    def _reasoning_parser(self, name: str, tokenizer: Any) -> Any:
        from sglang.srt.parser.reasoning_parser import ReasoningParser

        server = self.server
        request = self.request
        rules = _server_rules()
        template = tokenizer.chat_template
        always, config = _template_rules(template.get("default") if isinstance(template, dict) else template)
        server.template_manager = _Server(reasoning_config=config)
        server._reasoning_detector = detector = ReasoningParser(name, True, tokenizer=tokenizer).detector
        rules._patch_reasoning_skip_special_tokens(server, request)
        # For these parsers the real server keeps special tokens, which it decides from the model's type.
        if name in ("gpt-oss", "gemma4") or any("ResponseTemplate" in kind.__name__ for kind in type(detector).__mro__):
            request.skip_special_tokens = False
        options = {"tool_call_parser_active": True} if server.tool_call_parser else {}
        forced = always or rules._get_reasoning_from_request(server, request)
        self.parser_for = partial(
            ReasoningParser, name, force_reasoning=forced, request=request, tokenizer=tokenizer, **options
        )
        return self.parser_for(stream_reasoning=True)

    def whole(self, ids: list[int], stopped: bool) -> Panes:
        reasoning = ""
        content = self.backend.decode(self._trim(ids, stopped), skip_special_tokens=self.skip)
        if self.parser:
            self.parser = self.parser_for(stream_reasoning=False)
            reasoning, content = (part or "" for part in self.timed(self.parser.parse_non_stream, content))
        if not self._reads_calls():
            return reasoning, content, []
        request = self.request
        finish = {"type": "stop" if stopped else "length"}
        arguments = content, request.tools, finish, request.tool_choice, 0, request._response_parser_prefix
        calls, content, _ = self.timed(_call_rules()._process_tool_calls, self.server, *arguments)
        parts = ((call.index, call.function.name, call.function.arguments) for call in calls or ())
        return reasoning, content or "", self.calls(parts)

    def delta(self, ids: list[int], last: bool, stopped: bool) -> Panes:
        reasoning = ""
        content = self._decode(self._trim(ids, stopped), last)
        if self.parser:
            parts = [self.timed(self.parser.parse_stream_chunk, content)]
            if last:
                parts.append(self.timed(self.parser.parse_stream_end))
            reasoning, content = ("".join(text or "" for text in pane) for pane in zip(*parts, strict=True))
        if not self._reads_calls():
            return reasoning, content, []
        finish = {"type": "stop" if stopped else "length"} if last else None
        segments = self.timed(self.tool_parser.parse_stream_segments, content, finished=last, finish_reason=finish)
        calls = [(call.tool_index, call.name, call.parameters) for _, found in segments for call in found]
        return (
            reasoning,
            "".join(text or "" for text, _ in segments),
            self.calls(calls + self._unstreamed() if last else calls),
        )

    def _reads_calls(self) -> bool:
        """Whether to run the tool parser: there is one, and a response template's answer has not begun."""
        return bool(self.tool_parser) and not (self.parser and getattr(self.parser.detector, "answer_started", False))

    def _unstreamed(self) -> list[tuple[int, None, str]]:
        arguments = self.server, self.tool_parser, {"meta_info": {"id": "replay"}}, self.request, 0, 0
        if not (event := _call_rules()._check_for_unstreamed_tool_args(*arguments)):
            return []
        [call] = json.loads(event.removeprefix("data: "))["choices"][0]["delta"]["tool_calls"]
        return [(call["index"], None, call["function"]["arguments"])]

    def _trim(self, ids: list[int], stopped: bool) -> list[int]:
        """The server drops the token that stopped the output, unless its tool parser needs it."""
        return ids[:-1] if stopped and self.backend.id_to_token(ids[-1]) != "<|call|>" else ids

    def _decode(self, ids: list[int], last: bool) -> str:
        texts = []
        for token_id in ids:
            text = self.stream.step(self.backend, token_id)
            self.unfinished = [] if text else [*self.unfinished, token_id]
            texts.append(text or "")
        if last:
            texts.append(self.backend.decode(self.unfinished, skip_special_tokens=self.skip))
        return "".join(texts)


begin_request = SglangRequest
