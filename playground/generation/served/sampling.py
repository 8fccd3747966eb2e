"""Having a server go on from token IDs, in the way that gives every new ID back."""

import random
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import NamedTuple

from playground.errors import InputError
from playground.generation.rows import RowFinish
from playground.generation.served.server import Server
from playground.generation.settings import SAMPLING, Settings
from playground.models.runners.choice import ALTERNATIVES, ChosenToken
from playground.sources.exchanges.sampled import score_of
from playground.sources.protocols.adapters import updates_of
from playground.sources.protocols.errors import NoResponse, ServerError
from playground.sources.protocols.update import Fields, Logprob, Update, at
from playground.sources.server.connection import Refusal
from playground.trace.record import REPLACEMENT

_STRETCH = 32  # tokens in one request to llama.cpp
_ENDINGS = {"stop": RowFinish("stop"), "length": RowFinish("length")}


class Sampled(NamedTuple):
    """The tokens that have come. There are none while the server is silent."""

    choices: list[ChosenToken]
    finish: RowFinish | None = None  # the server ended the output after the last of them
    pace: float = 0.0  # the seconds that each took, where they came together


def sample(
    server: Server, ids: list[int], written: int, settings: Settings, most: int
) -> Generator[Sampled, None, None]:
    """Up to `most` tokens, or fewer with no finish: then ask again. The last `written` of `ids` are output."""
    body = sampling_fields(settings, written)
    body |= {"top_k": -1} if body.get("top_k") == 0 else {}  # SGLang refuses 0
    body |= {"model": server.identity.model, "prompt": ids}
    if server.is_llama:
        yield from _stretch(server, body, most)
        return
    body |= {"max_tokens": most, "stream": True, "return_token_ids": True}
    try:
        yield from _stream(server, body | {"logprobs": ALTERNATIVES, "return_tokens_as_token_ids": True})
    except Refusal as refusal:  # it can be started so that it gives no logprobs
        if refusal.status != 400:
            raise
        yield from _stream(server, body)


def sampling_fields(settings: Settings, written: int) -> Fields:
    # With one seed for all its requests, a row would make the same draws after every pause.
    seed = random.Random(f"{settings.seed} {written}").getrandbits(31) if written else (settings.seed or 0) % 2**31
    return settings.model_dump(include=set(SAMPLING), exclude_none=True) | {"seed": seed}


def _stream(server: Server, body: Fields) -> Iterator[Sampled]:
    """The newest token is held back, since the word that it was the last may come after it."""
    connection = server.connection
    choices = list[ChosenToken]()
    caught_up = 0.0
    try:
        with closing(connection.events(f"{connection.endpoint.api_path}/completions", body)) as events:
            for event in events:
                for update in updates_in(event.data) if event else ():
                    choices += _choices(update)
                    if finish := _ENDINGS.get(update.finish_reason or ""):
                        yield _ended(choices, finish)
                        return
                    if update.finish_reason:
                        raise InputError(update.error or f"The server ended the output with {update.finish_reason!r}.")
                # What came while the caller was busy goes together, so that its new IDs are spelled in one request.
                if event is None or event.arrived > caught_up:
                    yield Sampled(choices[:-1])
                    choices = choices[-1:]
                    caught_up = time.monotonic()
        raise InputError(f"{connection.endpoint.name} ended the stream before the output was finished.")
    except ValueError:
        if choices:
            yield Sampled(choices)
        raise


def _stretch(server: Server, body: Fields, most: int) -> Iterator[Sampled]:
    """llama.cpp's streams leave out the IDs inside a character, and its whole replies do not. Its cache joins them up.

    It cannot begin inside a character either, so a stretch that ends in one is asked for again, longer.
    """
    body |= {"repeat_penalty": body.pop("repetition_penalty")} if "repetition_penalty" in body else {}
    body |= {"return_tokens": True, "n_probs": ALTERNATIVES, "cache_prompt": True}
    count = min(_STRETCH, most)
    while True:
        reply = yield from _whole(server, body | {"n_predict": count})
        update = next(iter(updates_in(reply)), Update())
        is_last = update.finish_reason != "limit" or reply.get("truncated")
        if is_last or count == most or not update.content.endswith(REPLACEMENT):
            break
        count = min(count + count // 4, most)
    finish = RowFinish("length" if update.finish_reason == "limit" else "stop") if is_last else None
    pace = at(reply, "timings", "predicted_per_token_ms")
    yield _ended(_choices(update), finish)._replace(pace=pace / 1000 if isinstance(pace, float) else 0.0)


def _whole(server: Server, body: Fields) -> Generator[Sampled, None, Fields]:
    connection = server.connection
    try:
        with closing(connection.events(f"{connection.endpoint.root_path}/completion", body)) as events:
            for event in events:
                if event and isinstance(event.data, dict):
                    return event.data
                yield Sampled([])
    except Refusal as refusal:
        if "Failed to parse input" not in str(refusal):
            raise
        raise InputError(
            "llama.cpp refuses to return output that is not whole characters. "
            "A branch must not begin inside one, and a lower temperature makes stray bytes rarer."
        ) from None
    return {}


def _ended(choices: list[ChosenToken], finish: RowFinish | None) -> Sampled:
    if not choices:
        raise InputError("The server ended the output without sending a token.")
    return Sampled(choices, finish)


def updates_in(data: object) -> list[Update]:
    try:
        return updates_of(data)
    except NoResponse as other:  # a keep-alive, unless it is an error
        if isinstance(other, ServerError):
            raise
        return []


def _choices(update: Update) -> list[ChosenToken]:
    """llama.cpp scores only the last token of a character, so scores are paired with IDs from the end."""
    ids = update.token_ids or []
    entries = list(update.logprobs)
    if update.content and update.token_ids is None:
        raise InputError("The server sends no token IDs with its output, which a job needs. Upgrade it.")
    choices = []
    for token_id in reversed(ids):
        score = score_of(entries.pop() if entries and entries[-1].token_id in (token_id, None) else Logprob())
        likeliest = sorted(score.alternatives, key=lambda other: -other[1])[:ALTERNATIVES]
        choices.append(ChosenToken(token_id, score.probability, alternatives=likeliest))
    return choices[::-1]
