"""What every engine's driver needs: a tokenizer, a base for its request, and the loop that feeds deltas."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

Panes = tuple[str, str, list[str]]  # reasoning, answer, tool calls


def stand_in_backend(spec: dict[str, Any]) -> Any:
    """A byte-level tokenizer that holds only the given pieces and added tokens, each at its own ID."""
    from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers

    vocab = spec["pieces"] | spec["added"]
    missing = sorted(set(pre_tokenizers.ByteLevel.alphabet()) - set(vocab))
    vocab |= {letter: token_id for token_id, letter in enumerate(missing, max(vocab.values(), default=0) + 1)}
    backend = Tokenizer(models.WordPiece(vocab, unk_token="?", continuing_subword_prefix=""))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    special = set(spec["special"])
    backend.add_tokens([AddedToken(text, special=i in special, normalized=False) for text, i in spec["added"].items()])
    return backend


def load_tokenizer(spec: str | dict[str, Any]) -> Any:
    """Load a tokenizer from a folder, a Hub ID or a stand-in's vocabulary, without running any model code."""
    from transformers import PreTrainedTokenizerFast

    if isinstance(spec, str):
        return PreTrainedTokenizerFast.from_pretrained(spec)
    return PreTrainedTokenizerFast(tokenizer_object=stand_in_backend(spec))


class Setup(NamedTuple):
    """The server's flags, and what the client sent."""

    reasoning_parser: str | None
    tool_parser: str | None
    tools: list[dict[str, Any]] | None
    template_kwargs: dict[str, Any]


class BaseRequest:
    """The base of each engine's request. It records what deltas do not carry: the parser's time and calls' names."""

    def __init__(self) -> None:
        self.seconds = 0.0  # inside the parser's own calls
        self.call_names: list[str] = []
        self._places: dict[int, int] = {}

    def calls(self, parts: Iterable[tuple[int, str | None, str | None]]) -> list[str]:
        """The text that a delta's (index, name, arguments) parts add to each call. Names are joined in `call_names`."""
        added: dict[int, str] = {}
        for index, name, arguments in parts:
            place = self._places.setdefault(index, len(self._places))
            if place == len(self.call_names):
                self.call_names.append("")
            self.call_names[place] += name or ""
            added[place] = added.get(place, "") + (arguments or "")
        return [added.get(place, "") for place in range(max(added, default=-1) + 1)]

    def timed(self, call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        began = time.perf_counter()
        result = call(*args, **kwargs)
        self.seconds += time.perf_counter() - began
        return result


def replay(request: Any, ids: list[int], cuts: list[int] | None, stopped: bool) -> Iterator[Panes]:
    """Yield what a client would get for each delta, or once if `cuts` is None.

    `stopped` says that the last ID ended the turn.
    """
    if cuts is None:
        yield request.whole(ids, stopped)
        return
    for start, end in pairwise([0, *cuts, len(ids)]):
        last = end == len(ids)
        yield request.delta(ids[start:end], last, stopped and last)
