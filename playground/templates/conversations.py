"""Sample conversations to render with a template. Each part has unique words, so it can be found in the prompt."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from playground.templates.sandbox import Chat, ChatMessage

SYSTEM = "Keep to the harbour's own tables."
QUESTION = "When is high tide?"
THOUGHT = "The table lists two tides"
ANSWER = "Just after noon"
NEXT_QUESTION = "And tomorrow?"
NEXT_THOUGHT = "It comes later each day"
NEXT_ANSWER = "Close to one"
CALL_THOUGHT = "I should look this up"


class MarkedCall(NamedTuple):
    id: str  # Mistral's templates demand nine letters or digits
    name: str
    arguments: dict[str, Any]
    result: str

    @property
    def mark(self) -> str:
        """A word that occurs only in this call's arguments. Its name would not do, being in the list of tools too."""
        return str(next(iter(self.arguments.values())))


TIDE = MarkedCall("call00001", "get_tide", {"port": "Oban", "days": 2}, "High water 12:10")
# The quotes in its arguments expose a template that writes JSON without escaping.
WIND = MarkedCall("call00002", "get_wind", {"port": "Mallaig", "days": 3, "spot": 'the "old" pier'}, "Westerly force 4")
TOOL_DESCRIPTION = "Tide times for a port."

_PARAMETERS = {
    "type": "object",
    "properties": {
        "port": {"type": "string", "description": "The port's name."},
        "days": {"type": "integer", "description": "How many days."},
        "spot": {"type": "string", "description": "Where in the port."},
    },
    "required": ["port", "days"],
}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": description, "parameters": _PARAMETERS}}
    for name, description in [(TIDE.name, TOOL_DESCRIPTION), (WIND.name, "The wind at a port.")]
]
# Renderings are compared, so the time that a template prints must not move between them.
_TIME = time.time()


class ThoughtPlace(NamedTuple):
    """Where in a message its reasoning goes."""

    kind: Literal["field", "part", "inline"]
    name: str  # the field's name, the part's type, or for `inline` the opener
    closer: str = ""

    def __str__(self) -> str:
        if self.kind == "field":
            return f"`{self.name}`"
        if self.kind == "part":
            return f"a part of `content` whose type is `{self.name}`"
        return f"`content`, before `{self.closer}`"


@dataclass(frozen=True)
class Dialect:
    """The form in which messages are given to a template. The defaults are those of vLLM, SGLang and transformers."""

    content_as_parts: bool = False
    arguments_as_string: bool = False
    no_content: str | None = ""  # the `content` of a turn that has only calls
    thought_place: ThoughtPlace = ThoughtPlace("field", "reasoning_content")  # noqa: RUF009
    keywords: Mapping[str, Any] = field(default_factory=dict)

    def question(self) -> Chat:
        return self._chat(self._said("user", QUESTION))

    def with_system(self) -> Chat:
        return self._chat(self._said("system", SYSTEM), self._said("user", QUESTION))

    def answered(self, thought: str = THOUGHT) -> Chat:
        return self._chat(self._said("user", QUESTION), self.turn(thought, ANSWER))

    def asked_again(self, thought: str = THOUGHT) -> Chat:
        return self._chat(*self.answered(thought).messages, self._said("user", NEXT_QUESTION))

    def answered_again(self) -> Chat:
        return self._chat(*self.asked_again().messages, self.turn(NEXT_THOUGHT, NEXT_ANSWER))

    def with_tools(self) -> Chat:
        return self._chat(self._said("user", QUESTION), tools=True)

    def called(self, *calls: MarkedCall, thought: str = CALL_THOUGHT) -> Chat:
        turn = {**self.turn(thought, ""), "tool_calls": [self._call(call) for call in calls]}
        return self._chat(self._said("user", QUESTION), turn, tools=True)

    def with_results(self, *calls: MarkedCall, thought: str = CALL_THOUGHT) -> Chat:
        results = [{**self._said("tool", call.result), "tool_call_id": call.id, "name": call.name} for call in calls]
        return self._chat(*self.called(*calls, thought=thought).messages, *results, tools=True)

    def answered_after_call(self) -> Chat:
        return self._chat(*self.with_results(TIDE).messages, self.turn(THOUGHT, ANSWER), tools=True)

    def _chat(self, *messages: ChatMessage, tools: bool = False) -> Chat:
        is_finished = messages[-1]["role"] == "assistant"
        return Chat(messages, TOOLS if tools else None, self.keywords, not is_finished, _TIME)

    def _said(self, role: str, text: str) -> dict[str, Any]:
        return {"role": role, "content": [{"type": "text", "text": text}] if self.content_as_parts else text}

    def turn(self, thought: str, text: str) -> dict[str, Any]:
        kind, name, closer = self.thought_place
        if thought and kind == "inline":
            return self._said("assistant", f"{name}\n{thought}\n{closer}\n\n{text}")
        if thought and kind == "part":
            parts = [{"type": name, name: thought}, {"type": "text", "text": text}]
            return {"role": "assistant", "content": parts if text else parts[:1]}
        turn = self._said("assistant", text)
        if not text and not self.content_as_parts:
            turn["content"] = self.no_content
        return turn | {name: thought} if thought else turn

    def _call(self, call: MarkedCall) -> dict[str, Any]:
        arguments = json.dumps(call.arguments) if self.arguments_as_string else call.arguments
        return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
