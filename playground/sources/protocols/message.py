"""An assistant's message, which most protocols and clients share: its fields, and its blocks of content."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from playground.sources.protocols.update import Excerpt, Fields, UpdateField, at, fields_of, first, items_of
from playground.trace.unread import Unread

# The engines' own names come first.
REASONING_FIELDS = ("reasoning", "reasoning_content", "thinking")
ALL_REASONING_FIELDS = (
    *REASONING_FIELDS,
    "reasoning_text",
    "reasoningContent",
    "thinking_content",
    "reasoning_details",
)
MESSAGE_FIELDS = {"role", "content", "refusal", "tool_calls", "function_call", *ALL_REASONING_FIELDS}
_MEDIA = ("audio", "images")
_THOUGHT_WORDS = ("think", "thought", "analysis", "reasoning")

PARAGRAPH = "\n\n"
ENCRYPTED = "with encrypted reasoning"
SUMMARISED = "with only a summary of its reasoning"

_TEXT_BLOCKS = {"text", "output_text", "refusal"}
_THOUGHT_BLOCKS = {"thinking", "reasoning", "reasoning_content"}
_CALL_BLOCKS = {"tool_use", "tool_call", "function_call"}
_TEXT_KEYS = ("text", "thinking", "reasoning", "reasoning_content", "content", "refusal", "summary")


def read_message(message: Fields) -> Fields:
    """The fields of an `Update` that a message, or a delta of one, fills."""
    content = first(message, "content", "refusal")
    read = read_blocks(content) if isinstance(content, list) else {"content": "" if content is None else content}
    present = [name for name in ALL_REASONING_FIELDS if name in message]
    for name in present:
        if reasoning := text_in(message[name]):
            read |= {"reasoning": reasoning, "reasoning_field": name}
            break
    if calls := message.get("tool_calls") or message.get("function_call"):  # `function_call` is the API's older field
        read["tool_calls"] = [read_call(call) for call in calls] if isinstance(calls, list) else [read_call(calls)]
    if not message.keys() <= MESSAGE_FIELDS and not read.get("reasoning"):
        read["unread"] = [*read.get("unread", ()), *_unread_fields(message)]
    medium = None if content else next(filter(message.get, _MEDIA), None)
    if medium:
        read["unread"] = [Unread("answer", f"The field `{medium}` may be the answer, and was not read.", certain=False)]
    read["empty_fields"] = [name for name in present if name in REASONING_FIELDS and not message[name]]
    read["has_content_field"] = "content" in message
    if isinstance(message, Excerpt):
        shown = {"reasoning": bool(present), "content": "content" in message, "tool_calls": "tool_calls" in message}
        read["unseen_fields"] = [name for name, is_shown in shown.items() if not is_shown and not read.get(name)]
    return read


def read_call(call: object) -> object:
    if not isinstance(call, dict):
        return call  # which `Update` refuses
    label = {"index": call.get("index"), "id": first(call, "call_id", "id")}
    if "function" in call and "id" in call and not label["id"]:
        label["id"] = ""  # it was sent empty, which is not the same as left out of the copy
    if custom := fields_of(call.get("custom")):
        return label | {"name": custom.get("name"), "arguments": custom.get("input"), "is_free_text": True}
    function = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = first(function, "arguments", "args", "input")
    name = first(function, "name", "function")
    return label | {"name": name, "arguments": arguments, "may_lack_arguments": arguments is None}


@dataclass
class Blocks:
    """A message's blocks, in order, each under the field of an `Update` that it fills."""

    blocks: list[tuple[UpdateField, Any]] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # the types of images, and of work that the server did itself
    remarks: list[str] = field(default_factory=list)

    def add(self, name: UpdateField, block: object) -> None:
        if block != "":
            self.blocks.append((name, block))

    def fields(self, between_thoughts: str = PARAGRAPH, between_texts: str = "") -> Fields:
        """Joins the blocks into an `Update`'s fields. With no text or call, an unread block is noted as the answer."""
        between = {"reasoning": between_thoughts, "content": between_texts}
        parts: dict[str, list[Any]] = {"reasoning": [], "content": [], "tool_calls": []}
        order = []
        for name, block in self.blocks:
            is_text = name in between
            parts[name].append(between[name] + block if is_text and parts[name] else block)
            order.append((name, len(parts[name][-1]) if is_text else 1))
        what = "A block of the type `{}` is neither text, reasoning nor a call, and was not read."
        extent: Literal["part", "answer"] = "part" if parts["content"] or parts["tool_calls"] else "answer"
        return {
            "reasoning": "".join(parts["reasoning"]),
            "content": "".join(parts["content"]),
            "tool_calls": parts["tool_calls"],
            "order": order,
            "remarks": self.remarks,
            "unread": [Unread(extent, what.format(_plain(kind)), certain=False) for kind in self.others[:1]],
        }


def read_blocks(blocks: Sequence[Any]) -> Fields:
    """Reads blocks that name their `type`, as Anthropic, Mistral, Cohere, LangChain and tracing tools write them."""
    found = Blocks()
    for block in blocks:
        kind = str(block.get("type", "text" if "text" in block else None)) if isinstance(block, dict) else "text"
        if kind == "redacted_thinking" or at(block, "redacted") is True:
            found.remarks.append(ENCRYPTED)
        elif kind in _TEXT_BLOCKS:
            found.add("content", text_in(block))
        elif kind in _THOUGHT_BLOCKS:
            found.add("reasoning", text_in(block))
        elif kind in _CALL_BLOCKS:
            found.add("tool_calls", read_call(block | {"index": None}))
        else:
            found.others.append(kind)
    return found.fields()


def text_in(value: object) -> str:
    """The text of a block, however deep its protocol nests it."""
    if isinstance(value, dict):
        return next(filter(None, (text_in(value.get(key)) for key in _TEXT_KEYS)), "")
    return value if isinstance(value, str) else "".join(map(text_in, items_of(value)))


def _plain(name: str) -> str:
    """Returns a key or type from the input, shortened and sanitised for use in a message."""
    return "".join(letter if letter.isalnum() or letter in "_.-" else "?" for letter in name[:40]) or "?"


def _unread_fields(message: Fields) -> list[Unread]:
    """Notes a field that may hold reasoning under a client's or a proxy's own name, and so was not read."""
    fields = message | fields_of(message.get("provider_specific_fields"))
    names = [name for name in fields if any(word in name.lower() for word in _THOUGHT_WORDS)]
    return [
        Unread("part", f"The field `{_plain(name)}` may hold reasoning, and was not read.", certain=False)
        for name in names
        if " " in text_in(fields[name])
    ][:1]
