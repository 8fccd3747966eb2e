"""The list of adapters, and the one way to call them."""

from collections.abc import Sequence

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
from playground.sources.protocols.adapter import Adapter
from playground.sources.protocols.errors import why_no_response
from playground.sources.protocols.update import Update, fields_of
from playground.validation import explain

# They are tried in this order, and the first that knows the data reads it.
PROTOCOLS: tuple[Adapter, ...] = (
    openai_chat.ADAPTER,
    openai_responses.ADAPTER,
    anthropic.ADAPTER,
    ollama.ADAPTER,
    raw_generation.ADAPTER,
    gemini.ADAPTER,
    bedrock.ADAPTER,
    cohere.ADAPTER,
)
# Adds the adapters whose data could also be part of something else, such as a turn in a request's history.
ADAPTERS = (*PROTOCOLS, langchain.ADAPTER, fragments.ADAPTER)

PROTOCOL_TITLES = {adapter.protocol: adapter.title for adapter in ADAPTERS if adapter.title}


def updates_of(value: object, adapters: Sequence[Adapter] = ADAPTERS) -> list[Update]:
    """Returns an update for each choice of a response or event. Other data raises an `InputError` saying what it is."""
    data = fields_of(value)
    try:
        for adapter in adapters:
            if (updates := adapter.read(data)) is not None:
                return updates
    except ValidationError as error:
        raise InputError(f"The response is malformed at {explain(error)}.") from None
    raise why_no_response(data)
