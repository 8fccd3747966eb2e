"""What the user supplies beside an output: the prompt, the tokenizer and the thinking switch."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from playground.errors import InputError
from playground.hub import load_vocabulary
from playground.trace import Alternative, Token, Trace, TraceBuilder, text_of
from playground.trace.server import TokenScore
from playground.vocabulary import Vocabulary, as_id

_SAMPLES = 32
_SAMPLE_LENGTH = 6


def as_ids(values: Any) -> list[int]:
    """A flat list from a list, an array, a tensor, a batch of one, or one ID."""
    values = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(values, int):
        return [as_id(values)]
    if not isinstance(values, Iterable) or isinstance(values, bytes | bytearray | dict):
        raise InputError(f"Expected text or token IDs, not {type(values).__name__}.")
    values = list(values)
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    return [as_id(value) for value in values]


def attach(
    trace: Trace, prompt: str | Iterable[int] | None = None, tokenizer: object = None, thinking: bool | None = None
) -> None:
    if thinking is not None:
        TraceBuilder(trace).set_request(thinking=thinking)
    if prompt is not None:
        if not isinstance(prompt, str) and tokenizer is None:
            raise InputError("A prompt of token IDs needs the model's tokenizer.")
        text, ids = (prompt, None) if isinstance(prompt, str) else (None, as_ids(prompt))
        if text is None or text != trace.prompt.text:
            TraceBuilder(trace).set_prompt(text=text, tokens=None, undecoded_ids=ids)
            TraceBuilder(trace).settle(None)  # its early answers were for the old prompt
    if tokenizer is not None:
        _apply_vocabulary(trace, load_vocabulary(tokenizer))


def _apply_vocabulary(trace: Trace, vocabulary: Vocabulary) -> None:
    """Turn IDs into text and text into IDs. Tokens that the trace already has are never replaced."""
    tokens = None if trace.tokens else _decode_output(trace, vocabulary)
    decode_prompt(trace, vocabulary)
    if trace.tokens:
        return
    vocabulary.stamp(trace)
    if tokens is not None:
        TraceBuilder(trace).decoded_output(tokens)
    elif trace.output.untokenised_text is not None:
        TraceBuilder(trace).set_output(tokens=vocabulary.encode(trace.output.untokenised_text), retokenised=True)


def decode_prompt(trace: Trace, vocabulary: Vocabulary) -> None:
    if trace.prompt.undecoded_ids is not None:
        tokens = vocabulary.decode(trace.prompt.undecoded_ids)
        _check_fit(vocabulary, tokens, [trace.prompt.text or ""])
        TraceBuilder(trace).decoded_prompt(tokens)


def _decode_output(trace: Trace, vocabulary: Vocabulary) -> list[Token] | None:
    if trace.output.undecoded_ids is None:
        return None
    tokens = vocabulary.decode(trace.output.undecoded_ids)
    if trace.server is None:
        return tokens
    _check_fit(vocabulary, tokens, [trace.server.reasoning, trace.server.content])
    return with_scores(vocabulary, tokens, trace.server.scores)


def with_scores(vocabulary: Vocabulary, tokens: list[Token], scores: Sequence[TokenScore]) -> list[Token]:
    if len(scores) != len(tokens):
        return tokens
    return [
        replace(token, probability=score.probability, alternatives=_alternatives(vocabulary, score))
        for token, score in zip(tokens, scores, strict=True)
    ]


def _alternatives(vocabulary: Vocabulary, score: TokenScore) -> tuple[Alternative, ...]:
    alternatives = []
    for token_id, probability in score.alternatives:
        with suppress(ValueError):  # a model may have padding IDs that the tokenizer lacks
            alternatives.append(Alternative(token_id, vocabulary.label(token_id), probability))
    return tuple(alternatives)


def _check_fit(vocabulary: Vocabulary, tokens: list[Token], sent: list[str]) -> None:
    """Raises `InputError` unless at least half of the samples taken from `sent` occur in the decoded tokens.

    A server trims and strips its text, so an exact match cannot be required.
    """
    samples = [
        text[start : start + _SAMPLE_LENGTH]
        for text in map(str.strip, sent)
        for start in range(0, len(text) - _SAMPLE_LENGTH + 1, len(text) // _SAMPLES + 1)
    ] or [text.strip() for text in sent if text.strip()]
    decoded = text_of(tokens)
    if 2 * sum(sample in decoded for sample in samples) < len(samples):
        raise InputError(
            f"{vocabulary.name or 'This tokenizer'} does not fit these token IDs: it reads them as {decoded[:40]!r}, "
            f"and the text beside them is {''.join(sent)[:40]!r}. Name the model that the server ran."
        )
