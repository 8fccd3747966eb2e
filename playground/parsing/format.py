"""The schema of a reasoning format. A format is data: literal markers, never patterns or code."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from playground import limits
from playground.errors import InputError


def _without_outer_space(marker: str) -> str:
    if marker != marker.strip():
        raise InputError("a marker cannot start or end with whitespace: newlines around a tag are no part of it")
    return marker


def _printable(name: str) -> str:
    name = name.strip()
    if not name or not name.isprintable():
        raise InputError("it must be one line of printable characters")
    return name


Marker = Annotated[str, Field(min_length=1, max_length=limits.MARKER_CHARACTERS), AfterValidator(_without_outer_space)]
Markers = Annotated[tuple[Marker, ...], Field(max_length=limits.MARKERS_PER_LIST)]
Pane = Literal["reasoning", "answer", "tool_call", "neither"]


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class ToolMarkers(_Data):
    opener: Marker
    closer: Marker | None = None  # with none, a call runs to the next call or the end
    ends_with_arguments: bool = False  # with no closer, the call ends where its JSON closes
    # What the opener does inside reasoning: nothing, end it, end it unless the thought goes on, or interrupt it.
    in_reasoning: Literal["text", "ends", "ends_unless_mentioned", "interrupts"] = "text"

    @property
    def ends_reasoning(self) -> bool:
        return self.in_reasoning in ("ends", "ends_unless_mentioned")


class Switch(_Data):
    """The chat template's keyword that turns thinking on and off."""

    keywords: Annotated[tuple[str, ...], Field(min_length=1)]
    on: bool | int | str = True
    off: bool | int | str = False
    default: bool = True

    @property
    def only_lowers(self) -> bool:
        """Whether "off" only lowers the reasoning effort, so that the model still thinks."""
        return self.off == "low"


class Messages(_Data):
    """Output made of messages, each a header that picks a pane and then a body."""

    header_openers: Markers  # begin a header anywhere, even inside a body
    header_leads: Markers = ()  # begin a header only between messages
    # The markers that end a header, each with its body's pane. None lets the recipient decide, and then the channel.
    body_openers: Annotated[dict[Marker, Pane | None], Field(min_length=1, max_length=limits.MARKERS_PER_LIST)]
    body_closers: Markers
    recipient_prefix: Marker | None = None
    recipients: dict[str, Pane] = {}  # any other recipient is a tool
    channel_prefix: Marker | None = None
    channels: dict[str, Pane] = {}
    otherwise: Pane = "answer"

    @property
    def reasoning_header(self) -> str:
        """What a model writes between the opening of its turn and its thought."""
        body = next(iter(self.body_openers))
        headers = {f"{self.channel_prefix}{name}{body}": pane for name, pane in self.channels.items()}
        headers |= {f" {self.recipient_prefix}{name}{body}": pane for name, pane in self.recipients.items()}
        return next((header for header, pane in headers.items() if pane == "reasoning"), body)


class Format(_Data):
    name: Annotated[str, Field(min_length=1, max_length=64), AfterValidator(_printable)]
    description: str = ""

    openers: Markers = ()
    closers: Markers = ()
    wrappers: Markers = ()  # framing around the answer
    answer_openers: Markers = ()  # wrappers that also end reasoning
    tools: Annotated[tuple[ToolMarkers, ...], Field(max_length=limits.MARKERS_PER_LIST)] = ()
    messages: Messages | None = None
    end_of_turn: Markers = ()  # extra end-of-turn markers, too common in ordinary text for turns.json
    suffixed: bool = False  # the vocabulary may spell `<think>` as `<think:X>`

    start: Literal["open", "silent"] = "silent"  # assumed where the prompt is unknown
    always_thinks: bool = False  # a prompt with no marker still leaves the block open
    repeats: bool = False  # blocks may reopen after the answer has begun
    switch: Switch | None = None
    way_out: str | None = None  # what a thinking budget writes to leave reasoning; the first closer by default

    answer_prefix: str = ""
    drops_native_reasoning: bool = False

    known_fault: str | None = None
    ignores_prompt: bool = False
    requires_tokens: bool = False

    # `vllm` and `sglang` are each engine's parser names for this family, best first. `infer_parser` recognises the
    # family by `architectures` and `signs`.
    vllm: tuple[str, ...] = ()
    sglang: tuple[str, ...] = ()
    architectures: tuple[str, ...] = ()  # prefixes of class names
    signs: tuple[str, ...] = ()  # text that its chat template always holds

    @model_validator(mode="after")
    def _check_markers(self) -> "Format":
        if self.messages and (self.openers or self.closers or self.tools or self.wrappers or self.answer_openers):
            raise InputError("a format has either messages or openers, closers, wrappers and tools, not both")
        if not self.closers and (self.openers or self.start == "open" or self.always_thinks):
            raise InputError("a format that opens reasoning needs a closer")
        framing = [*self.openers, *self.closers, *self.wrappers, *self.answer_openers]
        framing += [tool.opener for tool in self.tools]
        framing += self.end_of_turn
        if self.messages:
            framing += [*self.reasoning_markers, *self.messages.header_leads]
        if any(tool.closer == tool.opener for tool in self.tools):
            raise InputError("a tool call's opener and closer must differ")
        if twice := next((marker for marker in framing if framing.count(marker) > 1), None):
            raise InputError(f"the marker {twice} has two meanings")
        return self

    def __str__(self) -> str:
        return self.name

    def __hash__(self) -> int:
        """Hash by name, so that a format can be a cache key although some of its fields are dicts."""
        return hash(self.name)

    @property
    def reasoning_markers(self) -> tuple[str, ...]:
        """The markers that separate reasoning from answer."""
        if self.messages:
            return (*self.messages.header_openers, *self.messages.body_openers, *self.messages.body_closers)
        return (*self.openers, *self.closers)

    @property
    def exit_text(self) -> str | None:
        """The text to force in order to end reasoning: `way_out`, or else the first closer.

        A `way_out` with no marker that ends reasoning is ignored. That happens when `extends` replaces the closers.
        """
        exits = [*(self.reasoning_markers if self.messages else self.closers), *self.answer_openers]
        exits += [tool.opener for tool in self.tools if tool.ends_reasoning]
        if self.way_out and any(marker in self.way_out for marker in exits):
            return self.way_out
        return self.closers[0] if self.closers else None
