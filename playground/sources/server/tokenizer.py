"""A server's own tokenizer, through its routes."""

from collections.abc import Callable, Sequence

from playground.sources.protocols.update import Fields
from playground.sources.server.connection import Waiting
from playground.sources.server.identity import Identity
from playground.sources.server.prompts import ids_in

_SEPARATOR = "Qz7Qz"


class ServerTokenizer:
    """Each method gives None where the server does not say."""

    def __init__(self, ask: Callable[[str, Fields], Waiting[Fields]], root_path: str, server: Identity) -> None:
        self._ask = ask
        self._root = root_path
        self._server = server
        self._separator: list[int] | None = None

    def tokenize(self, text: str) -> Waiting[list[int] | None]:
        field = "content" if self._server.engine == "llama.cpp" else "prompt"
        asked = {"model": self._server.model, field: text, "add_special_tokens": False}
        return ids_in((yield from self._ask(f"{self._root}/tokenize", asked)))

    def detokenize(self, ids: list[int]) -> Waiting[str | None]:
        asked: Fields = {"model": self._server.model, "tokens": ids, "skip_special_tokens": False}
        reply = yield from self._ask(f"{self._root}/detokenize", asked)
        return next((text for name in ("prompt", "text", "content") if isinstance(text := reply.get(name), str)), None)

    def detokenize_each(self, runs: Sequence[Sequence[int]]) -> Waiting[list[str] | None]:
        """The runs go between separators, so that one request does for any number of them."""
        separator = self._separator = self._separator or (yield from self.tokenize(_SEPARATOR))
        if not separator:
            return None
        spaced = yield from self.detokenize(separator * 2 + [i for run in runs for i in (*run, *separator)])
        parts = (spaced or "").split(_SEPARATOR)[1:-1]
        if len(parts) != len(runs) + 1:
            return None
        padding, *texts = parts  # SentencePiece puts a space before the separator
        return [text.removesuffix(padding) for text in texts]
