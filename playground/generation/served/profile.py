"""The base class for the profile of a served model. `by_ids.py` and `by_text.py` each subclass it."""

import random
from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from playground.errors import InputError
from playground.generation.rows import RowFinish
from playground.generation.settings import Settings
from playground.models.profile import Profile
from playground.models.runners.choice import ChosenToken
from playground.sampling import SAMPLING
from playground.sources.protocols.update import Fields
from playground.sources.server.client import Client
from playground.sources.server.connection import Refusal
from playground.sources.server.engine_kinds import Capacity, JobEngine
from playground.sources.suggest import suggest_parser
from playground.templates.sandbox import STAND_IN_EOS, JinjaTemplate
from playground.trace import Prompt, Provenance, TokenizerFacts, Trace

ASKED = "Hello"
ANSWERED = "Said earlier"
# The server's rendering of this chat reveals the model's markers, and the token that ends its turn.
SAMPLE_CHAT = [
    {"role": "user", "content": ASKED},
    {"role": "assistant", "content": ANSWERED},
    {"role": "user", "content": ASKED},
]
# A stand-in template that names these fields, so that messages keep them. The server applies its own template.
FIELDS_READ = "message.reasoning_content message.tool_calls"
SERVERS_DEFAULTS = {"do_sample": True, **dict.fromkeys(SAMPLING)}  # unset values are left to the server


class NewTokens(NamedTuple):
    """The tokens that have just arrived. `choices` is empty while the server is silent."""

    choices: list[ChosenToken]
    finish: RowFinish | None = None  # the server ended the output after the last of them
    pace: float = 0.0  # seconds per token, if they arrived in one batch


@dataclass(frozen=True, eq=False)
class ServedProfile(Profile, ABC):
    client: Client
    engine: JobEngine  # the same object as `client.engine`
    capacity: Capacity
    served_template: str = ""  # the server's Jinja template, if it shows one

    @property
    def context_length(self) -> int | None:
        return self.capacity.context_length

    @cached_property
    def jinja(self) -> JinjaTemplate | None:
        """The server's template, for analysis only: the server renders the prompts itself."""
        tokens = (("bos_token", ""), ("eos_token", next(iter(self.vocabulary.end_of_turn), STAND_IN_EOS)))
        return JinjaTemplate(self.served_template, self.name, tokens) if self.served_template else None

    def learn(self, ids: list[int]) -> None:
        """Fetch the texts of these IDs ahead of use. Does nothing where the whole vocabulary is local."""

    def sample(self, so_far: Trace, settings: Settings, most: int) -> Generator[NewTokens, None, None]:
        """Yield up to `most` tokens that continue the trace. If they end early with no finish, call this again."""
        try:
            yield from self._sample(so_far, _sampling_fields(settings, len(so_far.tokens or ())), most)
        except Refusal as refusal:
            if plainer := self.engine.explain_refusal(str(refusal), self.name):
                raise InputError(plainer) from None
            raise

    @abstractmethod
    def _sample(self, so_far: Trace, sampling: Fields, most: int) -> Generator[NewTokens, None, None]: ...

    def rendered_sample(self) -> str:
        """`SAMPLE_CHAT` as the server renders it, or "" if the model has no template."""
        with suppress(Refusal):
            return self.render(SAMPLE_CHAT)
        return ""


def parser_shown_by(model: str, rendered_sample: str, added_tokens: dict[str, int]) -> str:
    """Infer the parser from the end of the rendered sample chat, for a server that shows no Jinja template."""
    return suggest_parser(
        Trace(
            provenance=Provenance(model=model),
            prompt=Prompt(text=rendered_sample.rpartition(ASKED)[2]),
            tokenizer=TokenizerFacts(added_tokens=added_tokens),
        )
    )


def _sampling_fields(settings: Settings, written: int) -> Fields:
    # Each request of a row gets its own seed. Otherwise the row would repeat its random draws after every pause.
    seed = random.Random(f"{settings.seed} {written}").getrandbits(31) if written else (settings.seed or 0) % 2**31
    return settings.model_dump(include=set(SAMPLING), exclude_none=True) | {"seed": seed}
