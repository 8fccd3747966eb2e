"""The response parser of transformers, through the functions that `transformers serve` calls."""

import ast
from importlib import metadata, util
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .common import BaseRequest, Panes, Setup

OWN_TEMPLATE = "response_template"


def version() -> str:
    return metadata.version("transformers")


def names() -> list[str]:
    """The model types that have a template. Read from the source, since importing it would load torch."""
    package = util.find_spec("transformers")
    assert package and package.origin
    for node in ast.parse((Path(package.origin).parent / "cli" / "serving" / "utils.py").read_bytes()).body:
        match node:
            case ast.Assign([ast.Name("_RESPONSE_TEMPLATE_FALLBACKS")], ast.Dict(keys)):
                return [OWN_TEMPLATE, *(name for key in keys if key for name in ast.literal_eval(key))]
    return [OWN_TEMPLATE]


def tool_names() -> list[str]:
    return []  # a response template reads calls too


class TransformersRequest(BaseRequest):
    def __init__(self, setup: Setup, tokenizer: Any, prompt_ids: list[int]) -> None:
        from transformers.cli.serving import utils

        super().__init__()
        # An added token is matched by its ID only if the chat template names it. A stand-in has no template, so give it
        # one that names them all.
        tokenizer.chat_template = tokenizer.chat_template or " ".join(tokenizer.get_added_vocab())
        self.serve: Any = utils
        self.tokenizer = tokenizer
        self.prompt_ids = prompt_ids
        self.config = SimpleNamespace(model_type=setup.reasoning_parser)
        self.tools = {"tools": setup.tools} if setup.tools else {}
        self.parser = self.serve.build_response_parser(tokenizer, self.config, prompt_ids, **self.tools)
        if self.parser is None:
            raise ValueError("this tokenizer has no response_template")
        self.events = list(self.parser.initial_events)

    def whole(self, ids: list[int], stopped: bool) -> Panes:
        parse = self.serve.parse_assistant_message
        content, reasoning, calls = self.timed(parse, self.tokenizer, self.config, ids, self.prompt_ids, **self.tools)
        return reasoning or "", content, self._whole_calls(calls or [])

    def delta(self, ids: list[int], last: bool, stopped: bool) -> Panes:
        events = self.events + self.timed(self.parser.feed, ids)
        self.events = []
        if last:
            events += self._last_events()
        reasoning = ""
        answer = ""
        calls = []
        for item in self.serve.response_events_to_chunks(events):
            if isinstance(item, self.serve.ReasoningText):
                reasoning += item
            elif isinstance(item, str):
                answer += item
            else:
                calls.append(item)
        return reasoning, answer, self._whole_calls(calls)

    def _whole_calls(self, calls: list[Any]) -> list[str]:
        return self.calls((n, call.name, call.arguments) for n, call in enumerate(calls, len(self.call_names)))

    def _last_events(self) -> list[Any]:
        try:
            return list(self.timed(self.parser.finalize)[1])
        except (ValueError, RuntimeError):  # the server logs these, and ends the stream
            return []


begin_request = TransformersRequest
