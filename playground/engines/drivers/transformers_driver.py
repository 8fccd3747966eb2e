"""The response parser of transformers, through the functions that `transformers serve` calls."""

import ast
from importlib import metadata, util
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .common import BaseRequest, Panes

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


class Request(BaseRequest):
    def __init__(self, name: str, tokenizer: Any, prompt_ids: list[int], template_kwargs: dict[str, Any]) -> None:
        from transformers.cli.serving import utils

        # An added token that the chat template names cannot be faked by its letters. A stand-in has no template.
        tokenizer.chat_template = tokenizer.chat_template or " ".join(tokenizer.get_added_vocab())
        self.serve: Any = utils
        self.tokenizer, self.config, self.prompt_ids = tokenizer, SimpleNamespace(model_type=name), prompt_ids
        self.parser = self.serve.build_response_parser(tokenizer, self.config, prompt_ids)
        if self.parser is None:
            raise ValueError("this tokenizer has no response_template")
        self.events, self.calls = list(self.parser.initial_events), 0

    def whole(self, ids: list[int], stopped: bool) -> Panes:
        parse = self.serve.parse_assistant_message
        content, reasoning, calls = self.timed(parse, self.tokenizer, self.config, ids, self.prompt_ids)
        self.call_names = tuple(call.name for call in calls or ())
        return reasoning or "", content, [call.arguments for call in calls or ()]

    def delta(self, ids: list[int], last: bool, stopped: bool) -> Panes:
        events, self.events = self.events + self.timed(self.parser.feed, ids), []
        if last:
            events += self._last_events()
        reasoning, answer, calls = "", "", []
        for item in self.serve.response_events_to_chunks(events):
            if isinstance(item, self.serve.ReasoningText):
                reasoning += item
            elif isinstance(item, str):
                answer += item
            else:
                calls.append(item.arguments)
                self.call_names += (item.name,)
        earlier, self.calls = self.calls, self.calls + len(calls)
        return reasoning, answer, [""] * earlier + calls if calls else []

    def _last_events(self) -> list[Any]:
        try:
            return list(self.timed(self.parser.finalize)[1])
        except (ValueError, RuntimeError):  # the server logs these, and ends the stream
            return []
