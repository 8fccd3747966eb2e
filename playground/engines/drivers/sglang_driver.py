"""SGLang's reasoning parser, set up by its chat endpoint's own rules."""

import ast
import logging
import sys
import types
from functools import cache, partial
from pathlib import Path
from typing import Any

from .common import BaseRequest, Panes

_SERVER_RULES = ("_get_reasoning_from_request", "_patch_reasoning_skip_special_tokens")


def version() -> str:
    import sglang.srt.parser.reasoning_parser

    return str(sglang.__version__)


def names() -> list[str]:
    from sglang.srt.parser.reasoning_parser import ReasoningParser

    return list(ReasoningParser.DetectorMap)


def _source(path: str) -> ast.Module:
    import sglang

    return ast.parse((Path(sglang.__file__).parent / "srt" / path).read_bytes())


@cache
def _server_rules() -> types.ModuleType:
    """The server's functions that decide the start state and detokenising, read from SGLang's own files.

    Importing those files would need torch and the GPU kernels, which these functions never touch.
    """
    from sglang.srt.parser import reasoning_parser

    detection = _source("parser/template_detection.py").body
    body = [node for node in detection if not (isinstance(node, ast.ImportFrom) and "sglang" in str(node.module))]
    endpoint = ast.walk(_source("entrypoints/openai/serving_chat.py"))
    body += [node for node in endpoint if isinstance(node, ast.FunctionDef) and node.name in _SERVER_RULES]
    rules = sys.modules["sglang_server_rules"] = types.ModuleType("sglang_server_rules")
    vars(rules).update(vars(reasoning_parser) | vars(rules), logger=logging.getLogger("sglang"))
    exec(compile(ast.Module(body, []), "sglang server rules", "exec"), vars(rules))
    return rules


@cache
def _template_rules(template: str | None) -> Any:
    return _server_rules().detect_reasoning_pattern(template)


class _Server(types.SimpleNamespace):
    """A server with every other option unset."""

    def __getattr__(self, option: str) -> None:
        return None


class Request(BaseRequest):
    def __init__(self, name: str, tokenizer: Any, prompt_ids: list[int], template_kwargs: dict[str, Any]) -> None:
        from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest
        from sglang.srt.parser.reasoning_parser import ReasoningParser
        from tokenizers.decoders import DecodeStream

        effort = template_kwargs.get("reasoning_effort")
        request = ChatCompletionRequest(messages=[{"role": "user", "content": ""}], model="model")
        request.chat_template_kwargs, request.reasoning_effort = template_kwargs or None, effort
        request._response_parser_prefix = tokenizer.decode(prompt_ids)

        template = tokenizer.chat_template
        always, config = _template_rules(template.get("default") if isinstance(template, dict) else template)
        server = _Server(
            reasoning_parser=name,
            template_manager=_Server(reasoning_config=config),
            _reasoning_detector=ReasoningParser(name, True, tokenizer=tokenizer).detector,
        )
        rules = _server_rules()
        rules._patch_reasoning_skip_special_tokens(server, request)
        forced = always or rules._get_reasoning_from_request(server, request)
        self.parser_for = partial(ReasoningParser, name, force_reasoning=forced, request=request, tokenizer=tokenizer)
        self.parser = self.parser_for(stream_reasoning=True)

        # The server knows these from the model's type.
        by_template = any("ResponseTemplate" in base.__name__ for base in type(self.parser.detector).__mro__)
        self.skip = request.skip_special_tokens and not by_template and name not in ("gpt-oss", "gemma4")
        self.backend = tokenizer.backend_tokenizer
        self.stream, self.unfinished = DecodeStream(skip_special_tokens=self.skip), list[int]()

    def whole(self, ids: list[int], stopped: bool) -> Panes:
        text = self.backend.decode(self._trim(ids, stopped), skip_special_tokens=self.skip)
        reasoning, content = self.timed(self.parser_for(stream_reasoning=False).parse_non_stream, text)
        return reasoning or "", content or "", []

    def delta(self, ids: list[int], last: bool, stopped: bool) -> Panes:
        parts = [self.timed(self.parser.parse_stream_chunk, self._decode(self._trim(ids, stopped), last))]
        if last:
            parts.append(self.timed(self.parser.parse_stream_end))
        return "".join(part[0] or "" for part in parts), "".join(part[1] or "" for part in parts), []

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
