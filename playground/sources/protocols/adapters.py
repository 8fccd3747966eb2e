"""The list of adapters, and the one way to call them."""

from collections.abc import Callable, Sequence

from pydantic import ValidationError

from playground.errors import InputError
from playground.sources.protocols import (
    anthropic,
    bedrock,
    cohere,
    fragments,
    gemini,
    langchain,
    ollama,
    openai_chat,
    openai_responses,
    raw_generation,
)
from playground.sources.protocols.errors import why_no_response
from playground.sources.protocols.update import Fields, Update, fields_of
from playground.validation import explain

# It returns None for data of another protocol, and no update for an event of its own that says nothing.
Adapter = Callable[[Fields], list[Update] | None]

PROTOCOLS: tuple[Adapter, ...] = (
    openai_chat.read,
    openai_responses.read,
    anthropic.read,
    ollama.read,
    raw_generation.read,
    gemini.read,
    bedrock.read,
    cohere.read,
)
# These could be a part of something else, such as a turn in a request's history.
ADAPTERS = (*PROTOCOLS, langchain.read, fragments.read)


def updates_of(value: object, adapters: Sequence[Adapter] = ADAPTERS) -> list[Update]:
    """One for each choice of a response or event. Anything else raises a `ValueError` that says what it is."""
    data = fields_of(value)
    try:
        for adapter in adapters:
            if (updates := adapter(data)) is not None:
                return updates
    except ValidationError as error:
        raise InputError(f"The response is malformed at {explain(error)}.") from None
    raise why_no_response(data)
