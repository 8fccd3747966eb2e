"""One protocol: how to read it, and how to word a fix for it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from playground.sources.protocols.update import Fields, Update


@dataclass(frozen=True)
class Adapter:
    # Takes a whole response or one event of a stream. It returns None for data of another protocol, and an empty
    # list for an event of its own that says nothing.
    read: Callable[[Fields], list[Update] | None]
    protocol: str = ""  # what `read` puts in each `Update.protocol`, and so in the trace. Empty for the chat API.
    title: str | None = None  # None for an engine's own API, which goes by the engine's title
    is_hosted: bool = False  # none of our engines serves it, so a fix leaves their flags out

    # Each of the chat API's finish reasons, with this protocol's words for it in lower case. None is "not finished".
    finish_reasons: Mapping[str | None, tuple[str, ...]] = field(default_factory=dict)

    higher_limit: str | None = None  # how to allow more tokens. It completes "TITLE: ...".
    place_of_reasoning: str | None = None  # where a client sends earlier reasoning back, such as "in `thinking`"
